"""Notices a sensor that has fallen silent, and a clock that has jumped."""

import time
from dataclasses import dataclass

from seafind_ros.core.records import SECOND_NS, Altitude, Frame, Odometry, Ping, Record

SILENCE_S, PERIODS = 1.2, 2.5
LEAP_S = 3.0
LATE_S = 2.0  # a stamp that is older than the last by less may only have been overtaken
_NAMES: dict[tuple[type, str], tuple[str, str]] = {
    (Frame, "left"): ("frames", "no frames are arriving"),
    (Frame, "right"): ("right frames", "no right frames are arriving"),
    (Ping, "left"): ("port pings", "no port pings are arriving"),
    (Ping, "right"): ("starboard pings", "no starboard pings are arriving"),
    (Odometry, ""): ("odometry", "navigation is lost: no odometry is arriving"),
    (Altitude, ""): ("altitude", "no altitude is arriving: bottom lock is lost, or the altimeter is silent"),
}


@dataclass
class _Stream:
    heard_s: float
    stamp_ns: int
    period_s: float = 0.0


class DiveClock:
    """Steady seconds. While a player or a simulated vehicle keeps the dive's time, they pass only as that does."""

    def __init__(self) -> None:
        self._offset_s = 0.0
        self._dive_s: float | None = None
        self._followed_s = 0.0

    @property
    def is_following(self) -> bool:
        return self._dive_s is not None

    def now_s(self) -> float:
        if self.is_following:
            return self._followed_s
        return time.monotonic() + self._offset_s

    def follow(self, dive_s: float) -> None:
        if self._dive_s is None:
            self._followed_s = self.now_s()
        else:
            self._followed_s += max(dive_s - self._dive_s, 0)
        self._dive_s = dive_s

    def release(self) -> None:
        """Run on by the steady clock."""
        self._offset_s = self.now_s() - time.monotonic()
        self._dive_s = None


class Watch:
    """A sensor is missed only once it has been heard, and a slow one only after a few of its own periods."""

    def __init__(self, clock: DiveClock) -> None:
        self._clock = clock
        self._streams: dict[tuple[type, str], _Stream] = {}

    def add(self, record: Record) -> str:
        """Says so, if time has jumped."""
        if not isinstance(record, Frame | Ping | Odometry | Altitude):
            return ""
        key, now_s = (type(record), getattr(record, "side", "")), self._clock.now_s()
        stream = self._streams.setdefault(key, _Stream(now_s, record.stamp_ns))
        step_s, waited_s = (record.stamp_ns - stream.stamp_ns) / SECOND_NS, now_s - stream.heard_s
        stream.heard_s, stream.stamp_ns = now_s, record.stamp_ns
        leapt = stream.period_s and step_s > max(LEAP_S, PERIODS * stream.period_s) + waited_s
        if leapt or step_s < -LATE_S:
            return f"time jumped by {step_s:+.1f} s in the stamps of {_NAMES[key][0]}"
        # It lengthens only by steps, so that one outage does not hide the next.
        stream.period_s = min(max(step_s, 0), 1.5 * stream.period_s) or max(step_s, 0)
        return ""

    def has_heard(self, kind: type) -> bool:
        return any(heard is kind for heard, _ in self._streams)

    def is_silent(self, kind: type) -> bool:
        return all(self._overdue(stream) for (heard, _), stream in self._streams.items() if heard is kind)

    def troubles(self) -> list[str]:
        return [_NAMES[key][1] for key, stream in self._streams.items() if self._overdue(stream)]

    def _overdue(self, stream: _Stream) -> bool:
        return self._clock.now_s() - stream.heard_s > max(SILENCE_S, PERIODS * stream.period_s)
