"""Slant-range correction: from a ping to its pose, its altitude, and its samples by ground range."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.limits import LONGEST_RANGE_M
from seafind_ros.core.records import SECOND_NS, Ping, Side
from seafind_ros.core.settings import Settings
from seafind_ros.geometry import transforms
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.sidescan.preprocessing.bottom import BottomTracker

HOLD_NS = SECOND_NS // 2  # so that the pose and altitude after a ping have come
MAX_WAITING = 400
NADIR = 0.4  # of the altitude: nearer than this, objects cast no shadow and samples are smeared


@dataclass(frozen=True)
class GroundRangePing:
    side: Side
    stamp_ns: int
    foot_m: Array  # east, north and up of the seabed under the sonar
    look_rad: float  # anticlockwise from east
    intensity: Array  # for each pixel of ground range; NaN at nadir and past the last sample
    altitude_m: float
    nadir_px: int
    heading_is_course: bool
    shared_sigma_m: float = 0.0  # from the mount, the clock and the heading


class SlantRangeCorrector:
    def __init__(self, settings: Settings, navigator: Navigator) -> None:
        self._settings = settings
        self._navigator = navigator
        self._waiting: deque[Ping] = deque()
        self.bottom = BottomTracker()
        self.unplaced = 0  # half pings with no pose, or no bottom

    def add(self, ping: Ping) -> list[GroundRangePing]:
        """Returns the earlier pings that have waited long enough for their navigation."""
        if self._step_m(ping) * (ping.first + len(ping.samples)) > LONGEST_RANGE_M:
            raise MessageError(f"a ping's range is over {LONGEST_RANGE_M:.0f} m")
        self._waiting.append(ping)
        ready = []
        while self._waiting and self._is_due(self._waiting[0], ping.stamp_ns):
            ready.append(self._waiting.popleft())
        return self._corrected(ready)

    def flush(self) -> list[GroundRangePing]:
        ready = list(self._waiting)
        self._waiting.clear()
        return self._corrected(ready)

    def _is_due(self, ping: Ping, now_ns: int) -> bool:
        has_pose = ping.stamp_ns <= (self._navigator.poses.newest_ns or 0)
        patience_ns = HOLD_NS if has_pose else self._settings.navigation.max_gap_s * SECOND_NS
        return abs(now_ns - ping.stamp_ns) >= patience_ns or len(self._waiting) > MAX_WAITING

    def _corrected(self, pings: list[Ping]) -> list[GroundRangePing]:
        corrected = [found for found in map(self._on_ground, pings) if found]
        self.unplaced += len(pings) - len(corrected)
        return corrected

    def _step_m(self, ping: Ping) -> float:
        if step_m := ping.step_m or self._settings.sidescan.range_m / (ping.first + len(ping.samples)):
            return step_m
        raise MessageError("a ping states no range or sample rate: set sidescan.range_m")

    def _on_ground(self, ping: Ping) -> GroundRangePing | None:
        if (pose := self._navigator.local_from_body(ping.stamp_ns)) is None:
            return None
        mount = self._navigator.sonar_mount(ping.frame_id)
        sonar = pose @ mount.body_from_sensor
        step_m = self._step_m(ping)
        stated_m = ping.altitude_m or self._altimeter_m(ping, pose, sonar)
        if not (altitude_m := self.bottom.altitude_m(ping, step_m, stated_m)):
            return None

        resolution_m = self._settings.sidescan.resolution_m
        intensity = _by_ground_range(ping, step_m, altitude_m, resolution_m)
        nadir_px = int(NADIR * altitude_m / resolution_m)
        intensity[:nadir_px] = np.nan
        if not np.isfinite(intensity).any():
            return None

        # Pitch swings the fan of sound ahead or astern. Roll only turns it in its own plane.
        forward = sonar[:3, 0]
        foot_m = sonar[:3, 3] + altitude_m * np.array([*(forward[2] * forward[:2]), -1])
        is_mirrored = forward[0] * sonar[1, 1] < forward[1] * sonar[0, 1]
        to_the_side_rad = np.pi / 2 if (ping.side == "left") != is_mirrored else -np.pi / 2
        look_rad = float(np.arctan2(forward[1], forward[0])) + to_the_side_rad
        shared_sigma_m = self._navigator.shared_sigma_m(ping, mount, len(intensity) * resolution_m / 2)
        return GroundRangePing(
            ping.side,
            ping.stamp_ns,
            foot_m,
            look_rad,
            intensity,
            altitude_m,
            nadir_px,
            self._navigator.heading_is_course(ping.stamp_ns),
            shared_sigma_m,
        )

    def _altimeter_m(self, ping: Ping, pose: Array, sonar: Array) -> float | None:
        """The sonar's height over the point that the altimeter measured."""
        if (seabed := self._navigator.seabed_in_body(ping.stamp_ns)) is None:
            return None
        altitude_m = float(sonar[2, 3] - transforms.apply(pose, seabed)[2])
        return altitude_m if altitude_m > 0 else None


def _by_ground_range(ping: Ping, step_m: float, altitude_m: float, resolution_m: float) -> Array:
    """The mean of the samples that fall in each pixel of a level seabed."""
    count = len(ping.samples)
    ground_m = resolution_m * np.arange(int((ping.first + count) * step_m / resolution_m) + 1)
    edges = np.hypot(ground_m, altitude_m) / step_m - ping.first
    integral = np.concatenate([[0], np.cumsum(ping.samples, dtype=float)])
    at_edges = np.interp(edges, np.arange(count + 1), integral, np.nan, np.nan)
    return (np.diff(at_edges) / np.diff(edges)).astype(np.float32)
