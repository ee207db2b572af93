"""The frames of a dive that training uses."""

from collections.abc import Callable, Container, Sequence, Sized
from pathlib import Path
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from seafind_ros.camera.mask import is_featureless
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError, MessageError
from seafind_ros.core.records import Frame
from seafind_ros.core.settings import Settings
from seafind_ros.sources.dive import open_dive
from seafind_ros.sources.folder import SUFFIXES
from seafind_ros.sources.labels import frame_key

MAX_FRAMES = 600

T = TypeVar("T")


class Photograph(NamedTuple):
    name: str
    pixels: Array
    size_px: tuple[int, int]  # of the original


def site_name(path: Path, frames: Sized) -> str:
    return f"{'/'.join(path.resolve().parts[-2:])} ({len(frames)} frames)"


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of the items, evenly spaced."""
    return [item for index, item in enumerate(items) if _is_sampled(index, len(items), count)]


def _is_sampled(index: int, total: int, count: int) -> bool:
    return index * count % total < count


def read_frames(
    path: Path,
    longest_px: int,
    settings: Settings,
    labelled: Container[str] = (),
    report: Callable[[str], None] = lambda _: None,
) -> list[Photograph]:
    """Left frames that show something, spread over the dive, and all that are `labelled`; none over `longest_px`.

    `report` hears of each part of the dive that cannot be read or was passed over.
    """
    dive = open_dive(path, settings)
    lefts = (record for record in dive.records(report) if isinstance(record, Frame) and record.side == "left")
    photographs = []
    for index, frame in enumerate(lefts):
        is_labelled = frame_key(frame.name) in labelled
        if not is_labelled and not _is_sampled(index, dive.frame_count, MAX_FRAMES):
            continue
        try:
            picture = frame.decode()
        except MessageError as error:
            raise DiveError(f"{path}: frame {frame.name}: {error}") from None
        if is_labelled or not is_featureless(picture.pixels):
            scale = min(longest_px / max(picture.pixels.shape), 1)
            pixels = cv2.resize(picture.pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            photographs.append(Photograph(frame.name, pixels, picture.size_px))
    for remark in dive.remarks:
        report(remark)
    if not photographs:
        raise DiveError(f"{path} has no frame that shows seabed")
    return photographs


def read_cutouts(folder: Path) -> list[Array]:
    """Photographs of single artificial objects as BGRA. One with no alpha channel fills its picture."""
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)
    cutouts = []
    for path in paths:
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED) if path.stat().st_size else None
        if pixels is None or pixels.dtype != np.uint8:
            raise DiveError(f"{path} is not a readable 8-bit image")
        cutouts.append(cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA))
    if not cutouts:
        raise DiveError(f"{folder} is not a folder of cut-outs: it holds no images")
    return cutouts
