"""Open whatever a user calls a dive. Each reader is imported only if it is needed, since they are slow to load."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from seafind_ros.core.errors import DiveError
from seafind_ros.core.progress import Progress
from seafind_ros.core.records import Frame, Ping, Record
from seafind_ros.core.settings import Settings
from seafind_ros.sources.channels import Dive
from seafind_ros.sources.folder import SUFFIXES as IMAGES
from seafind_ros.sources.folder import Folder
from seafind_ros.sources.jsf import read_jsf
from seafind_ros.sources.logs import SonarLog

BAGS = (".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd", ".bag.active")
MAX_FOLDERS = 200  # that are searched below a dive's own


def open_dive(path: Path, settings: Settings) -> Dive:
    files = files_in(path.parent if path.name == "metadata.yaml" else path)
    if bags := _ending(files, BAGS):
        from seafind_ros.sources.bag import Bag  # noqa: PLC0415

        return Bag(bags, settings.topics)
    if logs := _ending(files, (".xtf",)):
        from seafind_ros.sources.xtf import read_xtf  # noqa: PLC0415

        return SonarLog(logs, read_xtf, settings)
    if logs := _ending(files, (".jsf",)):
        return SonarLog(logs, read_jsf, settings)

    # An ACFR dive keeps its images in one folder below, and its poses in another.
    below = {folder: files_in(folder) for folder in _folders(path)[:MAX_FOLDERS]}
    pictured = [path] if _ending(files, IMAGES) else [folder for folder in below if _ending(below[folder], IMAGES)]
    if len(pictured) > 1:
        raise DiveError(f"several folders hold images: {', '.join(map(str, pictured))}; give one of them")
    if not pictured:
        raise DiveError(f"{path} is not a rosbag, an XTF or JSF file, or a folder of images")
    own = files + below.get(pictured[0], [])
    around = [
        file for folder, found in below.items() if folder != pictured[0] for file in _ending(found, (".data", ".calib"))
    ]
    if path.is_dir() and re.fullmatch(r"i\d{8}_\d{6}.*", path.name):  # the images' own folder, within such a dive
        around += [
            file
            for folder in _folders(path.resolve().parent)
            for file in _ending(files_in(folder), (".data", ".calib"))
        ]
    others = [file for file in own if file.suffix.lower() not in IMAGES] + around
    return Folder(
        _ending(files if pictured == [path] else below[pictured[0]], IMAGES), list(dict.fromkeys(others)), settings
    )


def with_progress(dive: Dive, report: Callable[[str], None], progress: Progress, label: str) -> Iterator[Record]:
    """The dive's records, with a step of progress for each left frame and each ping."""
    steps = iter(progress(range(dive.frame_count + dive.ping_count), label))
    last_ping_ns = None
    for record in dive.records(report):
        if isinstance(record, Frame) and record.side == "left":
            next(steps, None)
        elif isinstance(record, Ping) and record.stamp_ns != last_ping_ns:
            last_ping_ns = record.stamp_ns
            next(steps, None)
        yield record
    list(steps)


def files_in(path: Path) -> list[Path]:
    """A folder's files in natural order, without hidden ones; or the one file."""
    if not path.exists():
        raise DiveError(f"{path} does not exist")
    files = sorted(path.iterdir(), key=_natural) if path.is_dir() else [path]
    return [file for file in files if file.is_file() and not file.name.startswith((".", "~$"))]


def _folders(path: Path) -> list[Path]:
    return sorted((folder for folder in path.glob("[!._]*") if folder.is_dir()), key=_natural)


def _ending(files: list[Path], suffixes: tuple[str, ...]) -> list[Path]:
    return [file for file in files if file.name.lower().endswith(suffixes)]


def _natural(path: Path) -> list[str | int]:
    """Sorts 2.tif before 10.tif."""
    return [int(part) if index % 2 else part.lower() for index, part in enumerate(re.split(r"([0-9]+)", path.name))]
