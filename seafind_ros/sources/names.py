"""File names: their order, how they are shown, and which of them a table's rows mean."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath

from seafind_ros.core.errors import DiveError

MAX_LISTED = 3
# Python keeps each byte of a name that is not UTF-8 as one of these code points.
_RAW_BYTES = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}
_ESCAPED_BYTES = {code: f"%{byte:02X}" for code, byte in _RAW_BYTES.items()}

Parts = tuple[str, ...]


def natural_order(path: PurePath) -> list[list[str | int]]:
    """Sorts 2.tif before 10.tif, and a folder's own files before those of its subfolders."""
    return [*map(_numbered, path.parent.parts), [""], _numbered(path.name)]


def _numbered(name: str) -> list[str | int]:
    pieces = re.split(r"([0-9]+)", name.lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def words(name: str) -> list[str]:
    """In lower case. Digits, punctuation and a change to a capital all part words."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W\d_]", name)]


def printable(text: object) -> str:
    """With each byte that is not UTF-8 written as in a URL, so that it can be stored and shown."""
    return str(text).translate(_ESCAPED_BYTES)


def listed(paths: Sequence[Path], root: Path) -> str:
    """The first few of these files, for a message."""
    shown = [path.relative_to(root) if path.is_relative_to(root) else path for path in paths[:MAX_LISTED]]
    text = ", ".join(printable(path.as_posix()) for path in shown)
    if len(paths) > MAX_LISTED:
        return f"{text} and {len(paths) - MAX_LISTED} more"
    return text


def named_file(name: str, root: Path, setting: str) -> Path:
    """A setting's file, which may be named from the dive's folder."""
    path = Path(name).expanduser()
    for candidate in (path, root / path):
        if candidate.is_file():
            return candidate
    raise DiveError(f"{setting} is {name}, which is not a file here or in {root}")


def pattern(image: Path) -> str:
    """What the names of one camera's pictures have in common."""
    return re.sub(r"[0-9]+", "0", image.stem.lower())


def usual_pattern(images: Sequence[Path]) -> str:
    return Counter(map(pattern, images)).most_common(1)[0][0]


def beside(files: Sequence[Path], images: Sequence[Path]) -> list[Path]:
    """The files that lie among these images, or in a folder above them."""
    own = {image.parent for image in images}
    folders = own.union(*(folder.parents for folder in own))
    return [file for file in files if file.parent in folders]


def comparable(name: str) -> Parts:
    """A picture is often converted or copied after its name was logged, so suffix, case and encoding do not count."""
    text = unicodedata.normalize("NFC", name.translate(_RAW_BYTES)).lower()
    stem = re.sub(r"\.[a-z]{3,4}$", "", text)
    return tuple(part for part in re.split(r"[/\\]", stem) if part not in ("", "."))


def fitting_names(names: Sequence[str], images: Sequence[Path]) -> dict[Path, list[int]]:
    """For each image that is named, the indices of the names that share the longest end of its path."""
    endings = {image: _endings(comparable(os.path.abspath(image))) for image in images}  # noqa: PTH100
    known = {ending for own in endings.values() for ending in own}
    named = [comparable(name) for name in names]
    indices = defaultdict[Parts, list[int]](list)
    for index, parts in enumerate(named):
        if longest := next((ending for ending in _endings(parts) if ending in known), None):
            indices[longest].append(index)
    best = {image: next((ending for ending in own if ending in indices), ()) for image, own in endings.items()}

    # Where a table names an image's folder, its rows for other folders are not about that folder's images.
    named_folders = {image.parent for image, ending in best.items() if len(ending) > 1}
    fitting = {}
    for image, ending in best.items():
        fitting[image] = indices.get(ending, [])
        if len(ending) == 1 and image.parent in named_folders:
            fitting[image] = [index for index in fitting[image] if len(named[index]) == 1]
    return {image: own for image, own in fitting.items() if own}


def check_one_image_each(fitting: Mapping[Path, list[int]], places: Sequence[str]) -> None:
    """A picture may be there in two formats, but a name that fits in two folders is ambiguous."""
    firsts = dict[int, Path]()
    for image, indices in fitting.items():
        first = firsts.setdefault(indices[0], image)
        if first.parent != image.parent:
            raise DiveError(
                f"{places[indices[0]]} fits two images, {first} and {image}: "
                "put their folders in the names, or give one of the folders"
            )


def _endings(parts: Parts) -> list[Parts]:
    """The longest first."""
    return [parts[start:] for start in range(len(parts))]
