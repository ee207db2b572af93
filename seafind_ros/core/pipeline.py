"""What every sensor's pipeline is to the node and to the replay that drive it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from seafind_ros.core.records import Record
from seafind_ros.core.results import Result

Work = TypeVar("Work")
Report = Callable[[str], None]  # takes a fault that the pipeline lives through


@dataclass(frozen=True)
class Health:
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    figures: dict[str, object] = field(default_factory=dict)


class Pipeline(Protocol[Work]):
    """`add` and `flush` are quick, and go by stamps alone. A node runs `process` and `finish` on another thread."""

    @property
    def provider(self) -> str:
        """Where its networks run."""

    def add(self, record: Record) -> list[Work]:
        """Take any record, and return the work that it completes."""

    def flush(self) -> list[Work]:
        """Give up waiting for more records, when the sensor falls silent or the dive ends."""

    def process(self, work: Work, waited_s: float = 0.0) -> Sequence[Result]:
        """The results that are now decided, in order. `waited_s` is how long the work has been queued."""

    def finish(self) -> Sequence[Result]:
        """The results that were waiting to see what later work would show."""

    def end(self) -> str:
        """Store what the dive has taught. Returns why the whole dive was of no use, if so."""

    def remarks(self) -> list[str]:
        """What a reader of the whole dive's results should know."""

    def health(self) -> Health: ...

    def close(self) -> None: ...


class Faults:
    """What a run lived through, as one line."""

    def __init__(self) -> None:
        self._first, self._count = "", 0

    def add(self, text: str, *, gravest: bool = False) -> None:
        if gravest or not self._first:
            self._first = text
        self._count += 1

    def __str__(self) -> str:
        return f"{self._first} (and {self._count - 1} more)" if self._count > 1 else self._first
