"""Splits a binary log into its packets, and finds its place again after damage."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

LARGEST_PACKET_BYTES = 64 << 20
SEARCH_BYTES = 1 << 16


@dataclass(frozen=True)
class Framing:
    marker: bytes  # that starts every packet
    header_bytes: int
    size: Callable[[bytes], int]  # of a whole packet, from its header


class Damage:
    """What was skipped in one file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._skipped = 0
        self._first_cause = ""
        self.cut_at: int | None = None

    def skip(self, cause: str) -> None:
        self._skipped += 1
        self._first_cause = self._first_cause or cause

    def remarks(self) -> list[str]:
        remarks = []
        if self._skipped == 1:
            remarks.append(f"{self._path}: a damaged record was skipped: {self._first_cause}")
        elif self._skipped:
            remarks.append(
                f"{self._path}: {self._skipped} damaged records were skipped; the first: {self._first_cause}"
            )
        if self.cut_at is not None:
            remarks.append(f"{self._path} is cut short at byte {self.cut_at}; everything before the cut was used")
        return remarks


def packets(path: Path, start: int, framing: Framing, damage: Damage) -> Iterator[bytes]:
    """Every whole packet from byte `start` on."""
    with path.open("rb") as file:
        log = _Log(file, path.stat().st_size, framing)
        while start < log.size:
            following = log.next_packet(start)
            end = log.packet_end(start)
            # A packet that runs into the next one has a wrong length, or has lost some of its bytes.
            if end is not None and end <= following:
                yield log.read(start, end - start)
                start = end
            if start < following == log.size:
                damage.cut_at = start
            elif start < following:
                damage.skip(f"{following - start} bytes at byte {start} cannot be read")
            start = following


class _Log:
    def __init__(self, file: BinaryIO, size: int, framing: Framing) -> None:
        self._file = file
        self._framing = framing
        self.size = size

    def read(self, start: int, count: int) -> bytes:
        self._file.seek(start)
        return self._file.read(count)

    def packet_end(self, start: int) -> int | None:
        """None unless a packet can start here, and fits in the file."""
        header = self.read(start, self._framing.header_bytes)
        if len(header) < self._framing.header_bytes or not header.startswith(self._framing.marker):
            return None
        size = self._framing.size(header)
        if not len(header) <= size <= min(LARGEST_PACKET_BYTES, self.size - start):
            return None
        return start + size

    def next_packet(self, start: int) -> int:
        """Where the packet after this one starts, or the end of the file."""
        if end := self._confirmed_end(start):
            return end
        marker = self._framing.marker
        for block_start in range(start + 1, self.size, SEARCH_BYTES):
            block = self.read(block_start, SEARCH_BYTES + len(marker) - 1)
            offset = block.find(marker)
            while offset >= 0:
                if self._confirmed_end(block_start + offset):
                    return block_start + offset
                offset = block.find(marker, offset + 1)
        return self.size

    def _confirmed_end(self, start: int) -> int | None:
        """Samples can look like a header by chance, so a packet counts only if another, or nothing, follows it."""
        end = self.packet_end(start)
        if end is not None and self._framing.marker.startswith(self.read(end, len(self._framing.marker))):
            return end
        return None
