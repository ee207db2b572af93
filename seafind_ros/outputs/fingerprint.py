"""A digest of all that a dive's result depends on, by which a campaign knows that the result is still good."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from seafind_ros import __version__
from seafind_ros.core.errors import DiveError
from seafind_ros.core.settings import Settings, changed
from seafind_ros.outputs.ownership import is_result
from seafind_ros.sources.dive import files_around
from seafind_ros.sources.listing import files_below

BY_PRODUCTS = ("density-*.npz", "dive.sqlite-journal")  # what a run leaves besides its results


def fingerprint(dive: Path, others: Sequence[Path | None], settings: Settings) -> str:
    """It covers the settings, and the size and time of each file of the dive, of `others`, and that a setting names."""
    if dive.name == "metadata.yaml":  # it stands for its rosbag
        dive = dive.parent
    roots = [dive, *files_around(dive), *filter(None, others), *_named_files(settings.model_dump(), dive)]
    files = set()
    for root in roots:
        for path in _input_files(root):
            with suppress(OSError):  # the run itself reports an input that cannot be read
                status = path.stat()
                files.add((str(path), status.st_size, status.st_mtime_ns))
    decisive = changed(settings, {"inference.threads": 0})  # the number of threads changes no result
    return hashlib.sha256(repr((__version__, others, sorted(files), decisive)).encode()).hexdigest()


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


def _input_files(root: Path) -> list[Path]:
    """The one file, or those below a folder. Results may lie among them, and are passed over."""
    if not root.is_dir():
        return [root]
    try:
        files, _ = files_below(root)
    except DiveError:  # the run will refuse it too
        return []
    return [file for file in files if not _is_output(file)]


def _is_output(path: Path) -> bool:
    try:
        return any(fnmatch(path.name, pattern) for pattern in BY_PRODUCTS) or is_result(path)
    except OSError:
        return False
