"""A sensor's recent readings, to interpolate at another sensor's stamp."""

from bisect import bisect_left, bisect_right
from typing import Generic, TypeVar

from seafind_ros.core.records import SECOND_NS

T = TypeVar("T")
KEEP_NS = 60 * SECOND_NS
MAX_LATE_NS = 2 * SECOND_NS  # a reading this much older than the newest is not late: the clock was set back


class History(Generic[T]):
    def __init__(self, max_gap_s: float) -> None:
        self._max_gap_ns = max_gap_s * SECOND_NS
        self._stamps: list[int] = []
        self._values: list[T] = []

    @property
    def newest_ns(self) -> int | None:
        return self._stamps[-1] if self._stamps else None

    def add(self, stamp_ns: int, value: T) -> None:
        if self._stamps and stamp_ns < self._stamps[-1] - MAX_LATE_NS:
            self.clear()
        expired = bisect_left(self._stamps, stamp_ns - KEEP_NS)
        del self._stamps[:expired], self._values[:expired]
        same = slice(bisect_left(self._stamps, stamp_ns), bisect_right(self._stamps, stamp_ns))
        self._stamps[same] = [stamp_ns]
        self._values[same] = [value]

    def clear(self) -> None:
        del self._stamps[:], self._values[:]

    def around(self, stamp_ns: int) -> tuple[T, T, float] | None:
        """The readings either side of a stamp and how far between them it lies. Never extrapolates."""
        before = bisect_right(self._stamps, stamp_ns) - 1
        after = bisect_left(self._stamps, stamp_ns)
        if before < 0 or after == len(self._stamps):
            return None
        gap_ns = self._stamps[after] - self._stamps[before]
        if gap_ns > self._max_gap_ns:
            return None
        return self._values[before], self._values[after], (stamp_ns - self._stamps[before]) / max(gap_ns, 1)
