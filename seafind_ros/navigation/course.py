"""Checks the stated heading against the course that the positions show.

A current sets a vehicle to one side on one leg and to the other on the way back. An error of the compass does not, so
it is repaired only once the vehicle has run straight in different directions.
"""

from cmath import rect
from dataclasses import dataclass, field
from math import degrees, radians

import numpy as np

from seafind_ros.geometry.transforms import angle_of, swapped

CHORD_M = 5.0
STRAIGHT_RAD = radians(8)  # the most that the heading changes along a chord that counts
CRAB_SIGMA_RAD, NOISE_RAD = radians(10), radians(3)  # from a current, and from one chord to the next
SETTLED_RAD = radians(1.5)  # the sigma of an offset that may be repaired
MIN_OFFSET_RAD, MAX_SCATTER_RAD = radians(3), radians(5)
MISFIT_RAD = radians(15)
MIN_CHORDS = 2


@dataclass
class _Fit:
    """Least squares for course less heading, as a fixed offset plus the crab that a steady current gives."""

    products: list[list[float]] = field(default_factory=lambda: np.zeros((4, 4)).tolist())
    offset_rad: float = 0.0  # where that is settled

    def add(self, course: complex, forward: complex) -> None:
        row = np.array([1, forward.real, forward.imag, angle_of(course / forward)])
        products = self.products + np.outer(row, row)
        self.products = products.tolist()
        normal = products[:3, :3] + np.diag([1e-6, 1, 1]) * (NOISE_RAD / CRAB_SIGMA_RAD) ** 2
        solution = np.linalg.solve(normal, products[:3, 3])
        sigma_rad = NOISE_RAD * np.linalg.inv(normal)[0, 0] ** 0.5
        scatter_rad = (max(products[3, 3] - solution @ products[:3, 3], 0) / self.chords) ** 0.5
        is_settled = sigma_rad < SETTLED_RAD and scatter_rad < MAX_SCATTER_RAD
        self.offset_rad = float(solution[0]) if is_settled and abs(solution[0]) > MIN_OFFSET_RAD + sigma_rad else 0.0

    @property
    def chords(self) -> float:
        return self.products[0][0]

    @property
    def misfit_rad(self) -> float:
        """Once the offset is taken out."""
        return self.rms_rad(self.offset_rad)

    def rms_rad(self, offset_rad: float = 0.0) -> float:
        """The root mean square of course less heading less this offset."""
        total, squares = self.products[0][3], self.products[3][3]
        mean_square = (squares - 2 * offset_rad * total) / max(self.chords, 1) + offset_rad**2
        return float(max(mean_square, 0) ** 0.5)


@dataclass
class CourseCheck:
    as_stated: _Fit = field(default_factory=_Fit)
    as_compass: _Fit = field(default_factory=_Fit)  # with the yaw read as clockwise from north
    start: tuple[complex, complex] | None = None  # the place and the heading at which the present chord began

    def add(self, place_m: complex, forward: complex, sideslip: complex | None) -> None:
        """`sideslip` is the vehicle's own velocity, as forward + i left, if it states one."""
        if self.start is None or abs(angle_of(forward / self.start[1])) > STRAIGHT_RAD:
            self.start = (place_m, forward)
            return
        chord_m = place_m - self.start[0]
        if abs(chord_m) < CHORD_M:
            return
        middle = (forward + self.start[1]) / abs(forward + self.start[1])
        self.start = (place_m, forward)
        if sideslip and abs(angle_of(chord_m / middle / sideslip)) < STRAIGHT_RAD:  # it knows that it goes sideways
            chord_m /= sideslip
        self.as_stated.add(chord_m, middle)
        self.as_compass.add(chord_m, swapped(middle))

    @property
    def is_compass(self) -> bool:
        """On lines out and back, a compass heading passes for a declination, but it needs no offset to fit."""
        stated, compass = self.as_stated, self.as_compass
        if stated.chords < MIN_CHORDS:
            return False
        fits = ((stated.misfit_rad, compass.misfit_rad), (stated.rms_rad(), compass.rms_rad()))
        return any(stated_rad > max(MISFIT_RAD, 3 * compass_rad) for stated_rad, compass_rad in fits)

    @property
    def _fit(self) -> _Fit:
        return self.as_compass if self.is_compass else self.as_stated

    def correction(self, forward: complex) -> complex:
        """The rotation about the vertical that repairs an attitude with this heading."""
        return rect(1, self._fit.offset_rad) * (swapped(forward) / forward if self.is_compass else 1)

    @property
    def sigma_rad(self) -> float:
        """What is left unexplained may be a current, or an error of heading."""
        misfit_rad = self._fit.misfit_rad
        return misfit_rad / 2 if misfit_rad > MAX_SCATTER_RAD else 0.0

    def remarks(self) -> dict[str, str]:
        remarks = {}
        if self.is_compass:
            remarks["compass"] = (
                "odometry's yaw is a compass heading, clockwise from north, as the course shows. It is read so"
            )
        if offset_deg := degrees(self._fit.offset_rad):
            remarks["declination"] = (
                f"the heading is {abs(offset_deg):.0f}° from the course in every direction, as an uncorrected "
                "declination makes it. That is taken out"
            )
        return remarks
