"""A short camera pattern over a contact."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, pi

import cv2
import numpy as np
from scipy.special import ndtr

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import ContactError
from seafind_ros.core.settings import RevisitSettings
from seafind_ros.mission import dubins
from seafind_ros.mission.dubins import Pose

SIGMAS = 2.8  # how far the pattern reaches from the contact
OVERLAP = 0.25  # of neighbouring lines' footprints
MAX_LINES = 25
HEADINGS = 4  # that are tried, from the ellipse's major axis round
SAME_POINT_M = 1e-3


@dataclass(frozen=True)
class Plan:
    places_m: Array  # east and north in odometry, from the vehicle's own position on
    duration_s: float
    coverage: float  # the probability that the camera will pass over the contact


@dataclass(frozen=True)
class _Line:
    ends: tuple[complex, complex]
    coverage: float


@dataclass(frozen=True)
class _Approach:
    line: _Line
    path: Array  # to one of the line's ends
    exit: Pose  # at its other end


@dataclass(frozen=True)
class Planner:
    settings: RevisitSettings
    swath_m: float  # the width of the camera's footprint
    fence_m: Array | None = None  # a polygon in odometry that the vehicle must stay inside

    def plan(self, start: Pose, centre_m: Array, covariance_m2: Array, length_m: float) -> Plan:
        """Parallel lines over the uncertainty ellipse. Where time rules some out, the middle ones stay."""
        position, centre = start[0], complex(*centre_m)
        if not self._inside(np.array([position])).all():
            raise ContactError("the vehicle is outside the geofence")
        if abs(centre - position) > self.settings.speed_m_s * self.settings.time_budget_s + self.swath_m:
            raise ContactError(f"the contact cannot be reached in {self.settings.time_budget_s:g} s")

        east, north = np.linalg.eigh(covariance_m2)[1][:, 1]  # the ellipse's major axis
        plans = []
        for heading in np.arctan2(north, east) + np.arange(HEADINGS) * pi / HEADINGS:
            lines = self._lines(heading, centre, covariance_m2, length_m)
            if plan := self._within_budget(start, lines):
                plans.append(plan)
        if not plans:
            raise ContactError("no line over the contact fits the turn radius, the geofence and the time budget")
        return min(plans, key=lambda plan: (-round(plan.coverage, 2), plan.duration_s))

    def _lines(self, heading: float, centre: complex, covariance_m2: Array, length_m: float) -> list[_Line]:
        """On this heading and inside the fence, the middle ones first."""
        axes = np.array([[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]])
        sigma_along_m, sigma_across_m = np.sqrt((axes @ covariance_m2 @ axes.T).diagonal())
        ahead = np.exp(1j * heading)
        spacing_m = (1 - OVERLAP) * self.swath_m
        count = min(ceil((2 * SIGMAS * sigma_across_m + length_m) / spacing_m), MAX_LINES)
        half_m = SIGMAS * sigma_along_m + (length_m + self.swath_m) / 2
        steps_m = np.linspace(-half_m, half_m, 2 * ceil(4 * half_m) + 1)

        lines = []
        for offset_m in sorted((np.arange(count) - (count - 1) / 2) * spacing_m, key=abs):
            flown = _middle_stretch(self._inside(centre + ahead * (steps_m + 1j * offset_m)))
            if flown.sum() > 1:
                ends_m = steps_m[flown][[0, -1]]
                edges_m = offset_m + np.array([-0.5, 0.5]) * spacing_m
                coverage = np.diff(ndtr(ends_m / sigma_along_m)) * np.diff(ndtr(edges_m / sigma_across_m))
                one_end, other_end = centre + ahead * (ends_m + 1j * offset_m)
                lines.append(_Line((one_end, other_end), coverage.item()))
        return lines

    def _within_budget(self, start: Pose, lines: list[_Line]) -> Plan | None:
        """Drop the outer lines until the rest can be flown in time."""
        budget_s = self.settings.time_budget_s
        while plan := self._route(start, lines):
            if plan.duration_s <= budget_s:
                return plan
            fitting = int(len(lines) * budget_s / plan.duration_s) + 1
            lines = lines[: min(fitting, len(lines) - 1)]
        return None

    def _route(self, pose: Pose, lines: list[_Line]) -> Plan | None:
        """Always go on to whichever line is the soonest reached, from either end."""
        legs = []
        remaining = list(lines)
        coverage = 0.0
        while approaches := list(self._approaches(pose, remaining)):
            nearest = min(approaches, key=lambda approach: dubins.length_m(approach.path))
            pose = nearest.exit
            legs += [nearest.path, dubins.straight(nearest.path[-1], pose[0])]
            coverage += nearest.line.coverage
            remaining.remove(nearest.line)
        if not legs:
            return None
        path = np.concatenate(legs)
        path = path[np.abs(np.diff(path, prepend=np.inf)) > SAME_POINT_M]
        return Plan(np.column_stack([path.real, path.imag]), dubins.length_m(path) / self.settings.speed_m_s, coverage)

    def _approaches(self, pose: Pose, lines: list[_Line]) -> Iterator[_Approach]:
        """The shortest path inside the fence to each end of each line, where there is one."""
        for line in lines:
            for first, last in (line.ends, line.ends[::-1]):
                heading = float(np.angle(last - first))
                for path in dubins.paths(pose, (first, heading), self.settings.turn_radius_m):
                    if self._inside(path).all():
                        yield _Approach(line, path, (last, heading))
                        break

    def _inside(self, path: Array) -> Array:
        """For each point. It leaves a margin, since the straight between two points might cut a corner of the fence."""
        if self.fence_m is None:
            return np.ones(len(path), bool)
        # OpenCV works in 32 bits, so all is measured from the fence's first corner.
        fence = (self.fence_m - self.fence_m[0]).astype(np.float32)
        points = path - complex(*self.fence_m[0])
        margins_m = [cv2.pointPolygonTest(fence, (point.real, point.imag), measureDist=True) for point in points]
        return np.array(margins_m) >= dubins.STEP_M / 2


def _middle_stretch(inside: Array) -> Array:
    """Where the fence cuts a line in pieces, only the piece about its middle is flown."""
    piece = np.cumsum(~inside)
    return inside & (piece == piece[len(piece) // 2])
