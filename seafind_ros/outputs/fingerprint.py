"""A digest of all that a dive's result depends on, by which a campaign knows that the result is still good."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from seafind_ros import __version__
from seafind_ros.core.settings import Settings, changed
from seafind_ros.outputs.ownership import is_result

# What a run leaves besides its results: locks and scratch folders, the density, and SQLite's journal.
BY_PRODUCTS = (".seafind-*", "density-*.npz", "dive.sqlite-journal")


def fingerprint(dive: Path, others: Sequence[Path | None], settings: Settings) -> str:
    """It covers the settings, and the size and time of each file of the dive, of `others`, and that a setting names."""
    roots = [dive, *_read_with(dive), *filter(None, others), *_named_files(settings.model_dump(), dive)]
    files = sorted({state for root in roots for state in _file_states(root, set())})
    decisive = changed(settings, {"inference.threads": 0})  # the number of threads changes no result
    return hashlib.sha256(repr((__version__, others, files, decisive)).encode()).hexdigest()


def _read_with(dive: Path) -> list[Path]:
    """What belongs to a dive though it lies outside the path that was given."""
    if dive.name == "metadata.yaml":  # it stands for its rosbag
        return [dive.parent]
    if re.fullmatch(r"i\d{8}_\d{6}.*", dive.name):  # an ACFR dive's images, with their poses in a folder beside them
        return [*dive.parent.glob("*/*.data"), *dive.parent.glob("*/*.calib")]
    return []


def _named_files(value: object, dive: Path) -> Iterator[Path]:
    """Any text among the settings may name a file, here or in the dive. So a new setting needs no mention here."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for part in value:
            yield from _named_files(part, dive)
    elif isinstance(value, str):
        # Path's own methods raise on text that cannot be a file's name.
        name = os.path.expanduser(value)  # noqa: PTH111
        yield from (path.resolve() for path in (Path(name), dive / name) if os.path.isfile(path))  # noqa: PTH113


def _file_states(path: Path, visited: set[Path]) -> Iterator[tuple[str, int, int]]:
    """Name, size and time of a file, or of each below a folder. Results may lie among them, and are passed over."""
    with suppress(OSError):  # the run itself reports an input that cannot be read
        if not path.is_dir():
            status = path.stat()
            yield str(path), status.st_size, status.st_mtime_ns
        elif path.resolve() not in visited:  # links may form a loop
            visited.add(path.resolve())
            for child in sorted(path.iterdir()):
                if not _is_output(child):
                    yield from _file_states(child, visited)


def _is_output(path: Path) -> bool:
    return any(fnmatch(path.name, pattern) for pattern in BY_PRODUCTS) or is_result(path)
