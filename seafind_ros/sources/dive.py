"""Open whatever a user calls a dive. Each reader is imported only if it is needed, since they are slow to load."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from seafind_ros.core.errors import DiveError
from seafind_ros.core.progress import Progress
from seafind_ros.core.records import Frame, Ping, Record
from seafind_ros.core.settings import Settings
from seafind_ros.sources.calibration import is_calibration
from seafind_ros.sources.channels import Dive
from seafind_ros.sources.folder import SUFFIXES as IMAGES
from seafind_ros.sources.folder import Folder
from seafind_ros.sources.geotags import tables_among
from seafind_ros.sources.listing import files_below, is_hidden, sort_pictures
from seafind_ros.sources.log_formats import SUFFIXES as LOGS
from seafind_ros.sources.log_formats import first_format
from seafind_ros.sources.names import listed, natural_order, printable

BAGS = (".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd", ".bag.active")
VIDEOS = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".mpg", ".wmv")
_ACFR_IMAGE_FOLDER = re.compile(r"i\d{8}_\d{6}.*")


def open_dive(path: Path, settings: Settings, *, for_sidescan: bool = False) -> Dive:
    """One recording, with a remark on any other beside it. `for_sidescan` takes sonar logs before images."""
    if path.name == "metadata.yaml":
        path = path.parent
    own = files_in(path)
    root = path if path.is_dir() else path.parent
    files, unreadable = files_below(path) if path.is_dir() else (own, [])
    pictures = sort_pictures(root, _ending(files, IMAGES), files)
    log_format = first_format(own)
    logs = log_format.logs_among(own) if log_format else []

    dive: Dive
    if used := _ending(own, BAGS):
        dive = _open_bag(used, settings)
    elif log_format and (for_sidescan or not _is_camera_survey(pictures.survey, logs, files)):
        used = log_format.files_of(logs)
        dive = log_format.open(logs, settings)
    elif used := pictures.survey:
        others = [file for file in files if file.suffix.lower() not in IMAGES]
        dive = Folder(root, used, others + files_around(path), settings)
        dive.remarks += [f"not searched, as {why}: {listed(own, root)}" for why, own in pictures.passed_over.items()]
    elif used := _ending(files, VIDEOS):
        dive = _open_video(root, used, files + files_around(path), settings)
    else:
        below = _ending(files, (*BAGS, *LOGS))
        hint = f"; give one of the recordings below it: {listed(below, root)}" if below else ""
        raise DiveError(f"{printable(path)} is not a rosbag, a sonar log, a video, or a folder of images{hint}")

    if unread := sorted({*_ending(files, (*BAGS, *LOGS, *VIDEOS)), *pictures.survey} - set(used), key=natural_order):
        dive.remarks.append(f"not read, as a run takes one recording: {listed(unread, root)}")
    if unreadable:
        dive.remarks.append(f"these folders cannot be read: {listed(unreadable, root)}")
    return dive


def mosaics_in(path: Path) -> list[Path]:
    """What may be a sidescan mosaic: the one picture, or the TIFFs of a folder that holds no recording."""
    files = files_in(path)
    if _ending(files, BAGS) or first_format(files):
        return []
    return _ending(files, (".tif", ".tiff") if path.is_dir() else IMAGES)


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
        raise DiveError(f"{printable(path)} does not exist")
    files = sorted(path.iterdir(), key=natural_order) if path.is_dir() else [path]
    return [file for file in files if file.is_file() and not is_hidden(file.name)]


def _open_bag(files: list[Path], settings: Settings) -> Dive:
    from seafind_ros.sources.bag import Bag  # noqa: PLC0415

    return Bag(files, settings.topics)


def _open_video(root: Path, videos: list[Path], others: list[Path], settings: Settings) -> Dive:
    from seafind_ros.sources.video import Video  # noqa: PLC0415

    return Video(root, videos, others, settings)


def _is_camera_survey(images: list[Path], logs: list[Path], files: list[Path]) -> bool:
    """Whether these are more than the waterfalls and charts that lie beside sonar logs."""
    log_stems = tuple(log.stem for log in logs)
    frames = [image for image in images if not image.stem.startswith(log_stems)]
    return len(frames) > len(logs) or (bool(frames) and any(map(is_calibration, files)))


def files_around(path: Path) -> list[Path]:
    """What belongs to a dive, and lies outside the path that names it."""
    if not path.is_file():
        return _acfr_files_around(path)
    if _ending([path], VIDEOS):
        beside = files_in(path.parent)
        return tables_among(beside) + [file for file in beside if is_calibration(file)]
    log_format = first_format([path])
    return log_format.files_of(log_format.logs_among([path])) if log_format else []


def _acfr_files_around(path: Path) -> list[Path]:
    """An ACFR dive keeps its poses and calibration in a folder beside that of its images."""
    if not (path.is_dir() and _ACFR_IMAGE_FOLDER.fullmatch(path.resolve().name)):
        return []
    own = path.resolve()
    found = [file for pattern in ("[!._]*/*.data", "[!._]*/*.calib") for file in own.parent.glob(pattern)]
    return sorted((file for file in found if file.parent != own and not is_hidden(file.name)), key=natural_order)


def _ending(files: list[Path], suffixes: tuple[str, ...]) -> list[Path]:
    return [file for file in files if file.name.lower().endswith(suffixes)]
