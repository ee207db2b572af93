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
HEADINGS = 4


@dataclass(frozen=True)
class Plan:
    places_m: Array  # east and north in odometry, from the vehicle's own place on
    duration_s: float
    share: float  # of the contact's likely places that the camera will see


@dataclass(frozen=True)
class Planner:
    settings: RevisitSettings
    swath_m: float  # the width of the camera's footprint
    fence_m: Array | None = None  # a polygon in odometry that the vehicle must stay inside

    def plan(self, start: Pose, centre_m: Array, covariance_m2: Array, length_m: float) -> Plan:
        """Parallel lines over the uncertainty ellipse. Where time rules some out, the middle ones stay."""
        if not self._inside(np.array([start[0]])).all():
            raise ContactError("the vehicle is outside the geofence")
        if abs(complex(*centre_m) - start[0]) > self.settings.speed_m_s * self.settings.time_budget_s + self.swath_m:
            raise ContactError(f"the contact cannot be reached in {self.settings.time_budget_s:g} s")
        east, north = np.linalg.eigh(covariance_m2)[1][:, 1]
        headings = np.arctan2(north, east) + np.arange(HEADINGS) * pi / HEADINGS
        plans = [plan for h in headings if (plan := self._along(h, start, complex(*centre_m), covariance_m2, length_m))]
        if not plans:
            raise ContactError("no line over the contact fits the turn radius, the geofence and the time budget")
        return min(plans, key=lambda plan: (-round(plan.share, 2), plan.duration_s))

    def _along(
        self, heading: float, start: Pose, centre: complex, covariance_m2: Array, length_m: float
    ) -> Plan | None:
        axes = np.array([[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]])
        along_m, across_m = np.sqrt((axes @ covariance_m2 @ axes.T).diagonal())
        spacing_m, ahead = (1 - OVERLAP) * self.swath_m, np.exp(1j * heading)
        count = min(ceil((2 * SIGMAS * across_m + length_m) / spacing_m), MAX_LINES)
        lines = []  # each with the share that it sees; the middle ones first
        for offset_m in sorted((np.arange(count) - (count - 1) / 2) * spacing_m, key=abs):
            half_m = SIGMAS * along_m + (length_m + self.swath_m) / 2
            steps_m = np.linspace(-half_m, half_m, 2 * ceil(4 * half_m) + 1)
            kept = self._inside(centre + ahead * (steps_m + 1j * offset_m))
            # Only the stretch about the middle is flown, should the fence cut the line in pieces.
            kept &= np.cumsum(~kept) == np.cumsum(~kept)[len(kept) // 2]
            if kept.sum() > 1:
                ends_m, edges_m = steps_m[kept][[0, -1]], offset_m + np.array([-0.5, 0.5]) * spacing_m
                share = (np.diff(ndtr(ends_m / along_m)) * np.diff(ndtr(edges_m / across_m))).item()
                lines.append((share, *(centre + ahead * (ends_m + 1j * offset_m))))
        while lines:
            plan = self._flown(start, lines)
            if plan and plan.duration_s <= self.settings.time_budget_s:
                return plan
            fitting = int(len(lines) * self.settings.time_budget_s / plan.duration_s) + 1 if plan else 0
            lines = lines[: min(fitting, len(lines) - 1)]
        return None

    def _flown(self, pose: Pose, lines: list[tuple[float, complex, complex]]) -> Plan | None:
        """Always on to whichever line is the soonest reached, from either end."""
        legs, left, share = [], list(lines), 0.0
        while options := list(self._approaches(pose, left)):
            _, approach, line, end, heading = min(options, key=lambda option: option[0])
            legs += [approach, dubins.straight(approach[-1], end)]
            pose, share = (end, heading), share + line[0]
            left.remove(line)
        if not legs:
            return None
        path = np.concatenate(legs)
        path = path[np.abs(np.diff(path, prepend=np.inf)) > 1e-3]  # noqa: PLR2004
        return Plan(np.column_stack([path.real, path.imag]), dubins.length_m(path) / self.settings.speed_m_s, share)

    def _approaches(
        self, pose: Pose, lines: list[tuple[float, complex, complex]]
    ) -> Iterator[tuple[float, Array, tuple[float, complex, complex], complex, float]]:
        for line in lines:
            for first, last in (line[1:], line[:0:-1]):
                heading = float(np.angle(last - first))
                paths = dubins.paths(pose, (first, heading), self.settings.turn_radius_m)
                if (path := next((path for path in paths if self._inside(path).all()), None)) is not None:
                    yield dubins.length_m(path), path, line, last, heading

    def _inside(self, path: Array) -> Array:
        """With room for the straight between two places, which might otherwise cut a corner of the fence."""
        if self.fence_m is None:
            return np.ones(len(path), bool)
        fence = (self.fence_m - self.fence_m[0]).astype(np.float32)
        depths_m = [
            cv2.pointPolygonTest(fence, (at.real, at.imag), measureDist=True) for at in path - complex(*self.fence_m[0])
        ]
        return np.array(depths_m) >= dubins.STEP_M / 2
