"""What lies in and below a dive's folder, and which of its pictures are no part of the survey."""

import csv
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from seafind_ros.core.errors import DiveError, MessageError
from seafind_ros.sources.images import ImageFile, stated_size_px
from seafind_ros.sources.names import natural_order, printable, words

MAX_FOLDERS = 20_000
SYSTEM_FOLDERS = ("__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found")
RESULT_MARKERS = ("dive.sqlite", "baseline.sqlite", "contacts.geojson", "changes.csv", "evaluation.png")
THUMBNAIL_WORDS = {"thumb", "thumbs", "thumbnail", "thumbnails", "thm", "preview", "previews"}
SETUP_WORDS = {"calib", "calibration", "chessboard", "checkerboard", "mask", "masks"}
MAX_COPY_SCALE = 0.75
MIN_COPY_CORRELATION = 0.95


@dataclass(frozen=True)
class Pictures:
    survey: list[Path]
    passed_over: dict[str, list[Path]]  # by what they were taken for


def is_hidden(name: str) -> bool:
    return name.startswith((".", "~$"))


def files_below(root: Path) -> tuple[list[Path], list[Path]]:
    """In natural order, without hidden ones; and the folders that could not be read."""
    files: list[Path] = []
    errors: list[OSError] = []
    visited = set(root.resolve().parents)  # a link back up would lead to other dives
    for folder, subfolders, names in os.walk(root, onerror=errors.append, followlinks=True):
        if Path(folder).resolve() in visited:  # through a link
            subfolders.clear()
            continue
        visited.add(Path(folder).resolve())
        if len(visited) > MAX_FOLDERS:
            raise DiveError(f"{root} holds over {MAX_FOLDERS:,} folders: give the folder of one dive")
        subfolders[:] = sorted(
            name for name in subfolders if not is_hidden(name) and name.lower() not in SYSTEM_FOLDERS
        )
        files += [Path(folder, name) for name in names if not is_hidden(name)]
    return sorted(files, key=natural_order), [Path(error.filename) for error in errors]


def sort_pictures(root: Path, images: list[Path], files: list[Path]) -> Pictures:
    """A rule that would leave nothing to search is not applied."""
    rules = {
        "earlier results": lambda left: _results(root, left, files),
        "set aside, in a folder whose name starts with _": lambda left: _set_aside(root, left),
        "thumbnails": lambda left: _thumbnails(root, left),
        "masks or calibration pictures": lambda left: _setup_pictures(root, left),
        "smaller copies": _smaller_copies,
    }
    survey = images
    passed_over = {}
    for reason, rule in rules.items():
        unwanted = rule(survey)
        if 0 < len(unwanted) < len(survey):
            passed_over[reason] = sorted(unwanted, key=natural_order)
            survey = [image for image in survey if image not in unwanted]
    return Pictures(survey, passed_over)


def _by_folder(images: Iterable[Path]) -> dict[Path, list[Path]]:
    folders = defaultdict[Path, list[Path]](list)
    for image in images:
        folders[image.parent].append(image)
    return folders


def _results(root: Path, images: list[Path], files: list[Path]) -> set[Path]:
    """The pictures in a subfolder of results, unless they are the frames that those results are of."""
    results = {image for image in images if image.name in RESULT_MARKERS}
    for folder in {file.parent for file in files if file.name in RESULT_MARKERS} - {root}:
        if within := [image for image in images if image.is_relative_to(folder)]:
            searched = _searched_names(folder / "frames.csv")
            results |= {image for image in within if printable(image.name) not in searched}
    return results


def _searched_names(table: Path) -> set[str]:
    try:
        with table.open(encoding="utf-8", errors="replace", newline="") as file:
            return {PurePosixPath(cells[0]).name for cells in csv.reader(file) if cells}
    except (OSError, csv.Error):
        return set()


def _set_aside(root: Path, images: list[Path]) -> set[Path]:
    return {image for image in images if any(part.startswith("_") for part in image.relative_to(root).parent.parts)}


def _thumbnails(root: Path, images: list[Path]) -> set[Path]:
    return {image for image in images if THUMBNAIL_WORDS.intersection(words(str(image.relative_to(root))))}


def _setup_pictures(root: Path, images: list[Path]) -> set[Path]:
    """A leg may be called calibration_run, so a name that says anything more does not count."""

    def is_setup(name: str) -> bool:
        own = {word for word in words(name) if not word.isdigit()}
        return bool(own & SETUP_WORDS) and own <= SETUP_WORDS | {"images", "camera", "left", "right"}

    return {image for image in images if any(map(is_setup, image.relative_to(root).with_suffix("").parts))}


def _smaller_copies(images: list[Path]) -> set[Path]:
    """The folders whose every name is also in another folder, which holds the same pictures at a larger size."""
    stems = {folder: {image.stem: image for image in own} for folder, own in _by_folder(images).items()}
    namesakes = defaultdict[str, list[Path]](list)
    for image in images:
        namesakes[image.stem].append(image)
    copies = set[Path]()
    for own in stems.values():
        sample = list(own.values())[len(own) // 2]
        largest = max(namesakes[sample.stem], key=lambda image: image.stat().st_size if image.exists() else 0)
        is_repeated = largest.parent != sample.parent and own.keys() <= stems[largest.parent].keys()
        if is_repeated and _is_smaller_copy(sample, largest):
            copies.update(own.values())
    return copies


def _is_smaller_copy(copy: Path, original: Path) -> bool:
    copy_px, original_px = stated_size_px(copy), stated_size_px(original)
    if not (copy_px and original_px and copy_px[0] <= MAX_COPY_SCALE * original_px[0]):
        return False
    try:
        pictures = [ImageFile(path, path.suffix)().pixels for path in (copy, original)]
    except MessageError:
        return False
    small, large = (cv2.resize(pixels, (32, 32), interpolation=cv2.INTER_AREA) for pixels in pictures)
    return bool(np.max(cv2.matchTemplate(small, large, cv2.TM_CCOEFF_NORMED)) > MIN_COPY_CORRELATION)
