"""Open whatever a user calls a dive."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from seafind_ros.errors import DiveError
from seafind_ros.settings import TopicSettings
from seafind_ros.sources import bag, folder, xtf
from seafind_ros.sources.messages import Channel, Message


class Dive(Protocol):
    channels: set[Channel]
    frame_count: int  # of the left camera
    ping_count: int  # messages

    def messages(self) -> Iterator[tuple[int, Message]]:
        """Each message with the time it was recorded, in that order."""


def open_dive(path: Path, settings: TopicSettings) -> Dive:
    if (path / "metadata.yaml").is_file():
        return bag.Bag([path], settings)
    files = files_in(path)
    if bags := [file for file in files if file.suffix.lower() in bag.SUFFIXES]:
        return bag.Bag(bags, settings)
    if logs := [file for file in files if file.suffix.lower() == xtf.SUFFIX]:
        return xtf.Xtf(logs)
    if images := [file for file in files if file.suffix.lower() in folder.SUFFIXES]:
        return folder.Folder(images)
    raise DiveError(f"{path} is not a rosbag, an XTF file or a folder of images")


def files_in(path: Path) -> list[Path]:
    """A folder's files in natural order, without hidden ones; or the one file."""
    if not path.exists():
        raise DiveError(f"{path} does not exist")
    files = sorted(path.iterdir(), key=_natural) if path.is_dir() else [path]
    return [file for file in files if file.is_file() and not file.name.startswith(".")]


def _natural(path: Path) -> list[str | int]:
    """Sorts 2.tif before 10.tif."""
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(re.split(r"([0-9]+)", path.name))]
