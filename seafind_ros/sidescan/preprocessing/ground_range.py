"""From a ping to a line of seabed: its pose, its altitude, and its samples by ground range."""

from collections import deque
from dataclasses import dataclass
from statistics import median

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.limits import LONGEST_RANGE_M
from seafind_ros.core.records import SECOND_NS, Ping, Side
from seafind_ros.core.settings import Settings
from seafind_ros.navigation import frames
from seafind_ros.navigation.navigator import Navigator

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
    nadir_px: int


def track_bottom(samples: Array, start_m: float, step_m: float) -> float | None:
    """The slant range of the first return: the greatest rise from water that has been quiet for a while."""
    level = np.log(samples + 0.02 * samples.mean() + 1e-12)
    total = np.concatenate([[0], np.cumsum(level)])
    window = max(len(level) // 40, 3)
    at = np.arange(max(len(level) // 40, 4), int(0.7 * len(level)))
    after = (total[at + window] - total[at]) / window
    # The ringing of the near field is left out of the water before, but the far side of a shadow finds seabed there.
    before = np.maximum.reduce(
        [(total[at] - total[start]) / (at - start) for start in (at // 2, np.maximum(at - window, at // 2))]
    )
    rise = after - before
    return start_m + step_m * float(at[rise.argmax()]) if rise.max() > 0.1 else None  # noqa: PLR2004


class SlantRangeCorrector:
    def __init__(self, settings: Settings, navigator: Navigator) -> None:
        self._settings, self._navigator = settings, navigator
        self._waiting: deque[Ping] = deque()
        self._bottoms: deque[float] = deque(maxlen=15)
        self.unplaced = 0  # pings with no pose, or no bottom

    def add(self, ping: Ping) -> list[GroundRangePing]:
        if self._step_m(ping) * (ping.first + len(ping.samples)) > LONGEST_RANGE_M:
            raise MessageError(f"a ping's range is over {LONGEST_RANGE_M:.0f} m")
        self._waiting.append(ping)
        ready = 0
        for waiting in self._waiting:
            age_ns = abs(ping.stamp_ns - waiting.stamp_ns)
            lead_ns = waiting.stamp_ns - (self._navigator.poses.newest_ns or 0)
            patience_ns = HOLD_NS if lead_ns <= 0 else self._settings.navigation.max_gap_s * SECOND_NS
            if age_ns < patience_ns and len(self._waiting) - ready <= MAX_WAITING:
                break
            ready += 1
        return self.flush(ready)

    def flush(self, count: int | None = None) -> list[GroundRangePing]:
        lines = [self._line(self._waiting.popleft()) for _ in range(len(self._waiting) if count is None else count)]
        self.unplaced += lines.count(None)
        return [line for line in lines if line]

    def _step_m(self, ping: Ping) -> float:
        if step_m := ping.step_m or self._settings.sidescan.range_m / (ping.first + len(ping.samples)):
            return step_m
        raise MessageError("a ping states no range or sample rate: set sidescan.range_m")

    def _line(self, ping: Ping) -> GroundRangePing | None:
        if (pose := self._navigator.map_from_body(ping.stamp_ns)) is None:
            return None
        sonar, step_m = pose @ self._navigator.body_from_sonar(ping.frame_id), self._step_m(ping)
        if not (altitude_m := ping.altitude_m or self._altitude(ping, pose, sonar)):
            return None
        # Pitch swings the fan of sound ahead or astern. Roll only turns it in its own plane.
        forward = sonar[:3, 0]
        foot_m = sonar[:3, 3] + altitude_m * np.array([*(forward[2] * forward[:2]), -1])
        look_rad = float(np.arctan2(forward[1], forward[0])) + (np.pi / 2 if ping.side == "left" else -np.pi / 2)

        resolution_m, count = self._settings.sidescan.resolution_m, len(ping.samples)
        ground_m = resolution_m * np.arange(int((ping.first + count) * step_m / resolution_m) + 1)
        edges = np.hypot(ground_m, altitude_m) / step_m - ping.first
        total = np.interp(
            edges, np.arange(count + 1), np.concatenate([[0], np.cumsum(ping.samples, dtype=float)]), np.nan, np.nan
        )
        intensity = (np.diff(total) / np.diff(edges)).astype(np.float32)
        nadir_px = int(NADIR * altitude_m / resolution_m)
        intensity[:nadir_px] = np.nan
        return (
            GroundRangePing(ping.side, ping.stamp_ns, foot_m, look_rad, intensity, nadir_px)
            if np.isfinite(intensity).any()
            else None
        )

    def _altitude(self, ping: Ping, pose: Array, sonar: Array) -> float | None:
        seabed = self._navigator.seabed_in_body(ping.stamp_ns)
        if seabed is not None and (altitude_m := float(sonar[2, 3] - frames.apply(pose, seabed)[2])) > 0:
            return altitude_m
        step_m = self._step_m(ping)
        if bottom_m := track_bottom(ping.samples, ping.first * step_m, step_m):
            self._bottoms.append(bottom_m)
        return median(self._bottoms) if self._bottoms else None
