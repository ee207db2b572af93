"""Reading text, and writing files so that no reader, and no crash, meets half of one."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from seafind_ros.core.dives import new_dive_id
from seafind_ros.core.errors import OutputError, SeafindError
from seafind_ros.core.limits import MAX_TEXT_BYTES


def read_text(path: Path) -> str:
    """A file that a person typed or saved."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise SeafindError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MB for a text file")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SeafindError(f"{path} is not UTF-8 text: save it again with that encoding") from None


def is_full(path: Path) -> bool:
    """Whether the disk that a path is on, or would be on, has no room to speak of."""
    return free_bytes(path) < 1 << 20


def free_bytes(path: Path) -> int:
    return shutil.disk_usage(nearest_existing(path)).free


def nearest_existing(path: Path) -> Path:
    return next(place for place in (path.resolve(), *path.resolve().parents) if place.exists())


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """A scratch file that takes this name once it is on the disk."""
    partial = path.with_name(f".{path.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        yield partial
        _sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with whole(path) as partial:
        partial.write_bytes(content)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A scratch folder that takes this name only if all goes well. An existing result is refused."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise OutputError(f"{path} exists already; give a new folder")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".seafind-") as scratch:
        (built := Path(scratch, path.name)).mkdir()
        yield built
        for file in filter(Path.is_file, built.rglob("*")):
            _sync(file)
        built.replace(path)


def set_aside(files: Iterable[Path], folder: Path, name: str) -> Path | None:
    """Move whichever of these earlier results exist into a new folder under previous/."""
    if not (earlier := [file for file in files if file.exists()]):
        return None
    previous = folder / "previous" / name
    if previous.exists():
        previous = previous.with_name(f"{name}-{token_hex(2)}")
    previous.mkdir(parents=True)
    for file in earlier:
        file.rename(previous / file.name)
    return previous


@contextmanager
def replacing(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """A scratch folder whose files of these names enter the folder only if all goes well."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".seafind-") as scratch:
        yield Path(scratch)
        set_aside((folder / name for name in names), folder, f"before-{new_dive_id()}")
        for name in names:
            Path(scratch, name).replace(folder / name)


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
