"""Telling seafind's results from a user's own files of the same names, which must never be moved or overwritten."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from seafind_ros.core.errors import OutputError
from seafind_ros.core.locks import lock_folder

HEAD_BYTES = 1 << 16
_FEATURES = rb'\A\{"type": "FeatureCollection", "features": \[\n'
# What the start of each result file holds, in every release. A new result file needs a row here.
SIGNATURES = {
    "frames.csv": rb"\Aframe,score,threshold,",
    "detections.csv": rb"\Aframe,x0,y0,x1,y1,score,",
    "swaths.csv": rb"\Astamp,side,alignment_confidence,",
    "contacts.geojson": _FEATURES,
    "contacts.csv": rb"\A(\xef\xbb\xbf)?id,kind,state,",
    "contacts.kml": rb"<Document><name>contacts</name>",
    "contacts.gpkg": rb"geom POLYGON, id INTEGER, kind TEXT",
    "coverage.geojson": _FEATURES,
    "report.html": rb"<title>seafind: ",
    "settings.yaml": rb"(?ms)^camera:\n.*^contacts:\n.*^density:\n.*^inference:\n.*^topics:\n",
    # A store that is damaged past recognition counts too, since it must not keep a vehicle from diving.
    "dive.sqlite": rb"CREATE TABLE dive \(id TEXT NOT NULL, |\A(?!SQLite format 3)",
    "site.sqlite": rb"CREATE TABLE site \(id TEXT NOT NULL\)",
    "done.json": rb'\A\{"fingerprint": ',
    "changes.csv": rb"\Ax,y,kind,score,length_m,method",
    "tiles.csv": rb"\Ax0,y0,x1,y1,alignment_confidence,",
    "coverage.json": rb'\A\{"areas_m2": ',
    "flow.npy": rb"(?s)\A\x93NUMPY.{4}\{'descr': '<f4', 'fortran_order': False, 'shape': \(\d+, \d+, 2\)",
}


def is_result(path: Path) -> bool:
    """Whether seafind wrote this file. A full disk or a power cut may have left it empty, or all zeros."""
    if path.name not in SIGNATURES or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    return not any(head) or re.search(SIGNATURES[path.name], head) is not None


def refuse_foreign(folder: Path, names: Iterable[str]) -> None:
    """Raise if a result of one of these names would take the place of someone else's file."""
    foreign = [str(folder / name) for name in names if (folder / name).exists() and not is_result(folder / name)]
    if foreign:
        raise OutputError(
            f"seafind did not write {', '.join(foreign)}, and would put a result there: "
            "give another output folder, or rename what is in the way"
        )


@contextmanager
def claimed(folder: Path, names: Iterable[str]) -> Iterator[None]:
    """Hold a folder in which results of these names will be written."""
    refuse_foreign(folder, names)
    lock = lock_folder(folder)
    try:
        yield
    finally:
        lock.release()
