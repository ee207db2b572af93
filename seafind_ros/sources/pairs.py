"""Which of a folder's pictures are the right camera's, and which left picture each belongs to."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from seafind_ros.core.records import Side
from seafind_ros.sources.names import words
from seafind_ros.sources.times import stamp_in_name

SIDE_WORDS: dict[str, Side] = {"left": "left", "l": "left", "right": "right", "r": "right"}
# Any other word in a folder's name, as in transect_right, makes it a part of the survey and not a camera.
CAMERA_WORDS = {"cam", "camera", "stereo", "image", "images", "img", "imgs", "frames", "photos", "raw", "rect", "color"}
ACFR_NAME = re.compile(r"(?P<shot>.*)_(?P<side>[lr])(?P<kind>[cm])16", re.IGNORECASE)  # colour or mono


@dataclass(frozen=True)
class Pairs:
    lefts: list[Path]  # or the only camera's pictures
    rights: dict[Path, Path]  # by their left picture
    unpaired: list[Path]  # the right camera's, without a left picture
    side: Side = "left"  # of the camera that took `lefts`


@dataclass(frozen=True)
class _Name:
    side: Side | None
    folder: tuple[str, ...]  # this and the stem are without the words for the side
    stem: tuple[str, ...]


def stereo_pairs(root: Path, images: list[Path], tolerance_ns: int, stated: Mapping[Path, Path]) -> Pairs:
    """By their names, or by the times in their names. `stated` has the pairs that a pose file lists."""
    names = {image: _name(image.relative_to(root)) for image in images}
    lefts = {image: name for image, name in names.items() if name.side == "left"}
    rights = {image: name for image, name in names.items() if name.side == "right"}
    by_name = {(name.folder, name.stem): image for image, name in rights.items()}
    partners = {left: by_name[key] for left, name in lefts.items() if (key := (name.folder, name.stem)) in by_name}
    partners = {**_by_time(lefts, rights, tolerance_ns), **partners, **stated}

    # A name that merely has "right" in it, where nothing is paired, is a picture like any other.
    paired = set(partners.values())
    stereo_folders = {image.parent for image in paired}
    unpaired = [image for image in rights if image not in paired and image.parent in stereo_folders]
    not_searched = paired.union(unpaired)
    searched = [image for image in images if image not in not_searched]
    return Pairs(searched, partners, unpaired, "right" if len(rights) == len(images) else "left")


def _name(path: Path) -> _Name:
    if acfr := ACFR_NAME.fullmatch(path.stem):
        return _Name(SIDE_WORDS[acfr["side"].lower()], path.parent.parts, (acfr["shot"].lower(),))
    sides: list[Side] = []
    folder: list[str] = []
    for part in path.parent.parts:
        own = words(part)
        if CAMERA_WORDS.issuperset(word for word in own if word not in SIDE_WORDS and not word.isdigit()):
            sides += [SIDE_WORDS[word] for word in own if word in SIDE_WORDS]
            own = [word for word in own if word not in SIDE_WORDS]
        folder.append(" ".join(own))
    stem = words(path.stem)
    sides += [SIDE_WORDS[word] for word in reversed(stem) if word in SIDE_WORDS]
    return _Name(sides[0] if sides else None, tuple(folder), tuple(word for word in stem if word not in SIDE_WORDS))


def _by_time(lefts: Mapping[Path, _Name], rights: Mapping[Path, _Name], tolerance_ns: int) -> dict[Path, Path]:
    """Two cameras that each stamp their own files differ by a few milliseconds."""
    timed = sorted((stamp_ns, image) for image in rights if (stamp_ns := stamp_in_name(image.name)))
    stamps_ns = [stamp_ns for stamp_ns, _ in timed]
    if len(set(stamps_ns)) < len(stamps_ns):
        return {}
    partners = {}
    for left in lefts:
        if stamp_ns := stamp_in_name(left.name):
            index = bisect_left(stamps_ns, stamp_ns - tolerance_ns)
            if index < len(timed) and stamps_ns[index] <= stamp_ns + tolerance_ns:
                partners[left] = timed[index][1]
    return partners
