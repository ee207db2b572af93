"""A sensor's recent readings, to interpolate at another sensor's stamp."""

from bisect import bisect_left, bisect_right
from typing import Generic, TypeVar

from seafind_ros.core.records import SECOND_NS

T = TypeVar("T")
KEEP_NS = 60 * SECOND_NS
SET_BACK_NS = SECOND_NS // 4  # a reading this much older than the newest is not late: the clock was set back


class History(Generic[T]):
    def __init__(self, max_gap_s: float) -> None:
        self._max_gap_ns = max_gap_s * SECOND_NS
        self._stamps: list[int] = []
        self._values: list[T] = []

    @property
    def newest_ns(self) -> int | None:
        return self._stamps[-1] if self._stamps else None

    def add(self, stamp_ns: int, value: T) -> None:
        jumped = self._stamps and stamp_ns < self._stamps[-1] - SET_BACK_NS
        expired = len(self._stamps) if jumped else bisect_left(self._stamps, stamp_ns - KEEP_NS)
        del self._stamps[:expired], self._values[:expired]
        place = slice(bisect_left(self._stamps, stamp_ns), bisect_right(self._stamps, stamp_ns))
        self._stamps[place], self._values[place] = [stamp_ns], [value]

    def clear(self) -> None:
        del self._stamps[:], self._values[:]

    def around(self, stamp_ns: int) -> tuple[T, T, float] | None:
        """The readings either side of a stamp and how far between them it lies. Never extrapolates."""
        before, after = bisect_right(self._stamps, stamp_ns) - 1, bisect_left(self._stamps, stamp_ns)
        if before < 0 or after == len(self._stamps):
            return None
        gap = self._stamps[after] - self._stamps[before]
        if gap > self._max_gap_ns:
            return None
        return self._values[before], self._values[after], (stamp_ns - self._stamps[before]) / max(gap, 1)
