"""How long jobs report their progress, without knowing of terminals."""

from collections.abc import Callable, Iterable

Progress = Callable[[range, str], Iterable[int]]


def silent(steps: range, _label: str) -> Iterable[int]:
    return steps
