"""The tie between dead reckoning and the Earth, as a function of the distance run."""

from bisect import bisect_right
from dataclasses import dataclass
from math import hypot

import numpy as np
import pymap3d

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.boxes import EarthBox, SeabedBox, points

KNOT_SPACING_M = 5.0
WILD_SIGMAS = 5.0
WILD_FIXES_TO_BELIEVE = 3


@dataclass(frozen=True)
class Knot:
    """What to add to odometry to get metres east and north of the origin, after some distance run."""

    run_m: float
    east_m: float
    north_m: float
    filter_sigma_m: float
    # Fix errors persist for minutes, so averaging smooths the tie but is not trusted to beat one fix.
    sigma_m: float
    fixes: int


@dataclass(frozen=True)
class Anchor:
    """The tie at one moment."""

    origin: tuple[float, float]
    offset_m: Array
    sigma_m: float

    def geodetic(self, places_m: Array) -> Array:
        """Latitude and longitude for east and north in odometry, along the last axis."""
        east, north = (places_m[..., :2] + self.offset_m).T
        return np.array(pymap3d.enu2geodetic(east, north, np.zeros_like(east), *self.origin, 0)[:2]).T

    def reckoned(self, geodetic: Array) -> Array:
        """East and north in odometry, for rows of latitude and longitude."""
        return (
            np.column_stack(pymap3d.geodetic2enu(*geodetic.T, np.zeros(len(geodetic)), *self.origin, 0)[:2])
            - self.offset_m
        )

    def locate(self, box: SeabedBox) -> EarthBox:
        places_m = np.array([box.centre_m, *box.corners_m])
        centre, *corners = points(np.column_stack([self.geodetic(places_m), -places_m[:, 2]]))
        return EarthBox(centre, tuple(corners), hypot(box.sigma_m, self.sigma_m))


class Tie:
    """Fixes correct the tie as they come. Between two of them, the drift is spread along the track."""

    def __init__(self, drift: float) -> None:
        self._drift = drift
        self._wild: list[Array] = []
        self.origin: tuple[float, float] | None = None
        self.knots: list[Knot] = []

    def observe(self, run_m: float, at_m: Array, latitude: float, longitude: float, sigma_m: float) -> None:
        """Take in that the place `at_m` in odometry was at this latitude and longitude."""
        if self.origin is None:
            self.origin = (latitude, longitude)
            self.knots = [Knot(run_m, -float(at_m[0]), -float(at_m[1]), sigma_m, sigma_m, 1)]
            return
        last = self.knots[-1]
        run_m = max(run_m, last.run_m)
        seen = np.array(pymap3d.geodetic2enu(latitude, longitude, 0, *self.origin, 0)[:2]) - at_m[:2]
        surprise = seen - (last.east_m, last.north_m)
        # Drift is systematic: its sigma adds, not its variance.
        drifted_m = self._drift * (run_m - last.run_m)

        if hypot(*surprise) > WILD_SIGMAS * hypot(last.sigma_m + drifted_m, sigma_m):
            self._wild = [wild for wild in self._wild if hypot(*(wild - seen)) < WILD_SIGMAS * sigma_m] + [seen]
            if len(self._wild) < WILD_FIXES_TO_BELIEVE:
                return
            self._wild = []
            if last.fixes < WILD_FIXES_TO_BELIEVE and len(self.knots) == 1 and run_m - last.run_m < KNOT_SPACING_M:
                self.origin = None  # it was the first fix that was wild
                self.observe(run_m, at_m, latitude, longitude, sigma_m)
            else:
                self.knots.append(Knot(run_m, float(seen[0]), float(seen[1]), sigma_m, sigma_m, 1))
            return

        self._wild = []
        prior_m = last.filter_sigma_m + drifted_m
        gain = prior_m**2 / (prior_m**2 + sigma_m**2)
        east_m, north_m = (seen - (1 - gain) * surprise).tolist()
        stated_m = max(min(sigma_m, last.sigma_m + drifted_m), (1 - gain) * hypot(*surprise) / WILD_SIGMAS)
        if run_m // KNOT_SPACING_M == last.run_m // KNOT_SPACING_M:
            self.knots.pop()
        self.knots.append(Knot(run_m, east_m, north_m, sigma_m * gain**0.5, stated_m, last.fixes + 1))

    def offset(self, run_m: float) -> tuple[Array, float]:
        """The correction to odometry after this distance run, and its sigma in metres."""
        if not self.knots:
            return np.zeros(2), self._drift * run_m
        index = bisect_right(self.knots, run_m, key=lambda knot: knot.run_m)
        before, after = self.knots[max(index - 1, 0)], self.knots[min(index, len(self.knots) - 1)]
        share = 0.0 if before is after else (run_m - before.run_m) / (after.run_m - before.run_m)
        ends = ((before.east_m, after.east_m), (before.north_m, after.north_m), (before.sigma_m, after.sigma_m))
        *offset_m, sigma_m = (first + share * (last - first) for first, last in ends)
        return np.array(offset_m), sigma_m + self._drift * min(abs(run_m - before.run_m), abs(after.run_m - run_m))

    def anchor(self, run_m: float) -> Anchor | None:
        """The tie after this distance run, or None before any fix."""
        return Anchor(self.origin, *self.offset(run_m)) if self.origin else None
