"""Bottom tracking: the altitude that the echoes show, and whether they bear out the one that was stated."""

from collections import deque
from dataclasses import dataclass
from statistics import median

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.records import SECOND_NS, Ping, Side

MIN_RISE = 0.1  # in the logarithm of the samples
FURTHEST = 0.7  # of the range: how far the first return is looked for
# Rocks and slopes to one side echo before the seabed below does, but nothing delays its echo.
EARLIEST, LATEST = 0.75, 1.05  # of the altitude
SUPPORT = 0.5  # of the greatest rise
STEADY = 0.1  # of the altitude: the scatter of picks that follow a real seabed
RECENT_PICKS = 15
MIN_PICKS = 4
HOLD_NS = 2 * SECOND_NS  # how long the last good altitude stands in for a contradicted one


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

    def greatest_near(self, altitude_m: float) -> float:
        """Where the first return from this altitude can lie."""
        slack_m = 2 * (self.range_m[1] - self.range_m[0])
        near = (self.range_m >= EARLIEST * altitude_m - slack_m) & (self.range_m <= LATEST * altitude_m + slack_m)
        return float(self.height[near].max(initial=0))


class BottomTracker:
    def __init__(self) -> None:
        self._rises: dict[Side, Rise] = {}
        self._picks_m: deque[float] = deque(maxlen=RECENT_PICKS)
        self._good_m: float | None = None  # the last stated altitude that the echoes bore out
        self._good_ns = 0
        self.repicked = 0  # half pings whose stated altitude was not used

    def altitude_m(self, ping: Ping, step_m: float, stated_m: float | None) -> float | None:
        """`stated_m` is the ping's own altitude, or the altimeter's."""
        start_m = ping.first * step_m
        rise = Rise.of(ping.samples, start_m, step_m)
        if pick_m := rise.first_return_m:
            self._rises[ping.side] = rise
            self._picks_m.append(pick_m)
        if stated_m is None:
            return median(self._picks_m) if self._picks_m else None
        # A ping that starts beyond the seabed holds no first return.
        if stated_m < start_m or not self._is_locked() or self._bears_out(stated_m):
            self._good_m = stated_m
            self._good_ns = ping.stamp_ns
            return stated_m
        self.repicked += 1
        if self._good_m and abs(ping.stamp_ns - self._good_ns) <= HOLD_NS and self._bears_out(self._good_m):
            return self._good_m
        return median(self._picks_m)

    def _is_locked(self) -> bool:
        """Whether the picks follow something. In speckle alone they fall anywhere."""
        if len(self._picks_m) < MIN_PICKS:
            return False
        usual_m = median(self._picks_m)
        return median(abs(pick_m - usual_m) for pick_m in self._picks_m) < STEADY * usual_m

    def _bears_out(self, altitude_m: float) -> bool:
        """One side is enough, since a reef or a wake can hide the first return on the other."""
        return any(rise.greatest_near(altitude_m) >= SUPPORT * rise.height.max() for rise in self._rises.values())
