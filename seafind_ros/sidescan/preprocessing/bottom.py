"""Bottom tracking: the altitude that the echoes show, and whether they bear out the one that was stated."""

from collections import deque
from dataclasses import dataclass
from statistics import median

import numpy as np
from scipy.ndimage import maximum_filter1d

from seafind_ros.core.arrays import Array
from seafind_ros.core.records import SECOND_NS, SIDES, Ping

MIN_RISE = 0.1  # in the logarithm of the samples
FURTHEST = 0.7  # of the range: how far the first return is looked for
# Rocks and slopes to one side echo before the seabed below does, but nothing delays its echo.
EARLIEST, LATEST = 0.75, 1.05  # of the altitude
SUPPORT = 0.5  # of the greatest rise
SLACK_SAMPLES = 3
JUMP = 1.3  # the ratio of two altitudes in a row
STEADY, STEADY_SHARE = 0.1, 0.75  # picks follow a real seabed if this share lie within a tenth of their median
RECENT_PICKS = 7  # on each side
MIN_PICKS = 4
HOLD_NS = 3 * SECOND_NS  # how long the last good altitude stands in for a contradicted one


@dataclass(frozen=True)
class Rise:
    """How much louder a ping is just after each slant range than before it."""

    range_m: Array
    height: Array

    @classmethod
    def of(cls, samples: Array, start_m: float, step_m: float) -> "Rise":
        total = np.concatenate([[0], np.cumsum(np.log(samples + 0.02 * samples.mean() + 1e-12))])

        def mean(start: Array, end: Array) -> Array:
            return (total[end] - total[start]) / (end - start)

        window = max(len(samples) // 40, 3)
        at = np.arange(max(window, 4), int(FURTHEST * len(samples)))
        # The seabed goes on echoing, where a fish or the surface is soon over.
        after = np.minimum(mean(at, at + window), mean(at, at + np.maximum(window, at // 4)))
        # The near field's ringing is left out of the water before, but the far side of a shadow finds seabed there.
        before = np.maximum(mean(at // 2, at), mean(np.maximum(at - window, at // 2), at))
        return cls(start_m + step_m * at, after - before)

    @property
    def first_return_m(self) -> float | None:
        if self.height.max() <= MIN_RISE:
            return None
        return float(self.range_m[self.height.argmax()])

    def bears_out(self, altitude_m: float) -> bool:
        """Whether a strong rise lies where the first return from this altitude can."""
        slack_m = SLACK_SAMPLES * (self.range_m[1] - self.range_m[0])
        near = (self.range_m >= EARLIEST * altitude_m - slack_m) & (self.range_m <= LATEST * altitude_m + slack_m)
        is_peak = self.height == maximum_filter1d(self.height, 2 * SLACK_SAMPLES + 1)
        return bool(self.height[near & is_peak].max(initial=0) >= SUPPORT * self.height.max())


class _SideTracker:
    def __init__(self) -> None:
        self.rise: Rise | None = None  # of the last ping that had a first return
        self.picks_m: deque[float] = deque(maxlen=RECENT_PICKS)

    def add(self, rise: Rise) -> None:
        if pick_m := rise.first_return_m:
            self.rise = rise
            self.picks_m.append(pick_m)

    @property
    def is_locked(self) -> bool:
        """Whether the picks follow something. In speckle alone they fall anywhere."""
        if len(self.picks_m) < MIN_PICKS:
            return False
        usual_m = median(self.picks_m)
        steady = [abs(pick_m - usual_m) < STEADY * usual_m for pick_m in self.picks_m]
        return sum(steady) >= STEADY_SHARE * len(steady)


class BottomTracker:
    def __init__(self) -> None:
        self._sides = {side: _SideTracker() for side in SIDES}
        self._good_m: float | None = None  # the last stated altitude that was used
        self._good_ns = 0
        self.repicked = 0  # half pings whose stated altitude was not

    def altitude_m(self, ping: Ping, step_m: float, stated_m: float | None) -> float | None:
        """`stated_m` is the ping's own altitude, or the altimeter's."""
        start_m = ping.first * step_m
        self._sides[ping.side].add(Rise.of(ping.samples, start_m, step_m))
        if stated_m is None:
            return self._picked_m()
        if stated_m < start_m:  # the ping starts beyond the seabed, and holds no first return
            return stated_m

        recent_m = self._good_m if abs(ping.stamp_ns - self._good_ns) <= HOLD_NS else None
        if recent_m and self._is_false_jump(recent_m, stated_m):
            self.repicked += 1
            return recent_m
        if not self._bears_out(stated_m) and any(side.is_locked for side in self._sides.values()):
            self.repicked += 1
            return recent_m if recent_m and self._bears_out(recent_m) else self._picked_m()
        self._good_m = stated_m
        self._good_ns = ping.stamp_ns
        return stated_m

    def _is_false_jump(self, old_m: float, new_m: float) -> bool:
        """A jump is believed only if the echoes jump too."""
        if max(old_m, new_m) < JUMP * min(old_m, new_m):
            return False
        return self._bears_out(old_m) or not self._bears_out(new_m)

    def _bears_out(self, altitude_m: float) -> bool:
        """One side is enough, since a reef or a wake can hide the first return on the other."""
        return any(side.rise.bears_out(altitude_m) for side in self._sides.values() if side.rise)

    def _picked_m(self) -> float | None:
        """The seabed below echoes on both sides, so whatever echoes sooner on one side is not it."""
        locked = [side for side in self._sides.values() if side.is_locked]
        return max((median(side.picks_m) for side in locked or self._sides.values() if side.picks_m), default=None)
