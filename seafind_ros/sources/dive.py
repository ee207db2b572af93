"""Open whatever a user calls a dive."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from seafind_ros.errors import DiveError
from seafind_ros.settings import TopicSettings
from seafind_ros.sources import bag, folder
from seafind_ros.sources.messages import Channel, Message


class Dive(Protocol):
    channels: set[Channel]
    frame_count: int

    def messages(self) -> Iterator[tuple[int, Message]]:
        """Each message with the time it was recorded, in that order."""


def open_dive(path: Path, settings: TopicSettings) -> Dive:
    if not path.exists():
        raise DiveError(f"{path} does not exist")
    if (path / "metadata.yaml").is_file():
        return bag.Bag([path], settings)
    files = sorted(path.iterdir(), key=_natural) if path.is_dir() else [path]
    files = [file for file in files if file.is_file() and not file.name.startswith(".")]
    if bags := [file for file in files if file.suffix.lower() in bag.SUFFIXES]:
        return bag.Bag(bags, settings)
    if images := [file for file in files if file.suffix.lower() in folder.SUFFIXES]:
        return folder.Folder(images)
    raise DiveError(f"{path} is neither a rosbag nor a folder of images")


def _natural(path: Path) -> list[str | int]:
    """Sorts 2.tif before 10.tif."""
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(re.split(r"([0-9]+)", path.name))]
