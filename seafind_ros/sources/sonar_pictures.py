"""The sidescan pictures that a user names: files, or folders of them."""

from collections.abc import Sequence
from pathlib import Path

from seafind_ros.core.errors import DiveError
from seafind_ros.sources.dive import files_in
from seafind_ros.sources.folder import SUFFIXES
from seafind_ros.sources.listing import files_below
from seafind_ros.sources.names import printable


def find_pictures(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Each picture once, with those in subfolders; and the other files, and folders that could not be read."""
    pictures: dict[Path, Path] = {}
    others: list[Path] = []
    for path in paths:
        files, unreadable = files_below(path) if path.is_dir() else (files_in(path), [])
        own = [file for file in files if file.suffix.lower() in SUFFIXES]
        if not own:
            raise DiveError(f"{printable(path)} holds no images; for a sonar log or a rosbag, use seafind run")
        for file in own:
            pictures.setdefault(file.resolve(), file)
        others += [file for file in files if file.suffix.lower() not in SUFFIXES] + unreadable
    return list(pictures.values()), others
