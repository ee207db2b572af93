"""Writing files so that no reader, and no crash, meets half of one."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory

from seafind_ros.dives import new_dive_id
from seafind_ros.errors import OutputError


def write_whole(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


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
