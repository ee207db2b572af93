"""frames.csv, detections.csv and swaths.csv."""

import csv
from collections.abc import Iterable
from pathlib import Path

from seafind_ros.contacts.store import Store
from seafind_ros.findings import Detection
from seafind_ros.records import stamp_text

FRAMES, DETECTIONS, SWATHS = "frames.csv", "detections.csv", "swaths.csv"
_HEADERS = {
    SWATHS: "stamp,side,alignment_confidence,offset_east_m,offset_north_m",
    FRAMES: "frame,score,threshold,boxes,status,stamp",
    DETECTIONS: "frame,x0,y0,x1,y1,score,cut,range_m,range_source,length_m,width_m,"
    "latitude,longitude,depth_m,sigma_m,contact",
}


class Tables:
    """Rows are appended, so that an update costs the same late in a dive as early."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._written, self._swaths = folder, 0, 0
        for name, header in _HEADERS.items():
            (folder / name).write_text(f"{header}\n", encoding="utf-8", newline="\r\n")

    def extend(self, store: Store) -> None:
        with (
            (self._folder / FRAMES).open("a", encoding="utf-8", newline="") as frames_file,
            (self._folder / DETECTIONS).open("a", encoding="utf-8", newline="") as detections_file,
        ):
            frames, detections = csv.writer(frames_file), csv.writer(detections_file)
            for number, frame, contacts in store.frames(self._written):
                name, scores = _as_text(frame.name), (f"{frame.score:.4f}", f"{frame.threshold:.4f}")
                frames.writerow([name, *scores, len(contacts), frame.status, stamp_text(frame.stamp_ns)])
                detections.writerows([name, *_row(d), id_] for d, id_ in zip(frame.detections, contacts, strict=True))
                self._written = number
        with (self._folder / SWATHS).open("a", encoding="utf-8", newline="") as file:
            for number, stamp_ns, side, *figures in store.swaths(self._swaths):
                csv.writer(file).writerow(
                    [stamp_text(stamp_ns), "port" if side == "left" else "starboard", *_rounded(figures, 3)]
                )
                self._swaths = number


def _as_text(name: str) -> str:
    """A spreadsheet would run a name like =1+1.jpg as a formula. With ./ before it, it is the same file, and text."""
    return f"./{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _rounded(values: Iterable[float | None], places: int) -> list[float | None]:
    return [None if value is None else round(value, places) for value in values]


def _row(detection: Detection) -> list[object]:
    earth = detection.earth
    return [
        *_rounded(detection.box_px, 1),
        round(detection.score, 4),
        int(detection.cut),
        *_rounded((detection.range_m,), 3),
        detection.range_source,
        *_rounded(detection.size_m or (None, None), 3),
        *_rounded(earth.centre[:2] if earth else (None, None), 9),
        *_rounded((earth.centre[2], earth.sigma_m) if earth else (None, None), 3),
    ]
