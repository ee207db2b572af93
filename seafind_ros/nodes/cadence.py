"""Frames that never arrived, told from the gaps in the stamps of those that did."""

from collections import deque
from statistics import median

MIN_INTERVALS = 4
LONGEST_LOSS = 50  # frames; a longer gap is taken as the camera being switched off


class Cadence:
    def __init__(self) -> None:
        self._intervals_ns: deque[int] = deque(maxlen=30)
        self._announced_ns: deque[int] = deque(maxlen=1000)
        self._last_ns: int | None = None
        self.received = self.missing = 0

    def announce(self, stamp_ns: int) -> None:
        """A CameraInfo is small, so it gets through when most frames don't, and the gaps alone would show no rhythm."""
        self._announced_ns.append(stamp_ns)

    def add(self, stamp_ns: int) -> None:
        self.received += 1
        last_ns, self._last_ns = self._last_ns, stamp_ns
        if last_ns is None or stamp_ns <= last_ns:
            return
        if last_ns in self._announced_ns:
            self.missing += sum(last_ns < announced_ns < stamp_ns for announced_ns in self._announced_ns)
        elif len(self._intervals_ns) >= MIN_INTERVALS:
            # From the shorter intervals, which still show the camera's rate when half its frames are lost.
            period_ns = median(sorted(self._intervals_ns)[: len(self._intervals_ns) // 2])
            skipped = round((stamp_ns - last_ns) / period_ns) - 1
            self.missing += skipped if 0 < skipped <= LONGEST_LOSS else 0
        self._intervals_ns.append(stamp_ns - last_ns)
