"""frames.csv, detections.csv and swaths.csv."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from seafind_ros.contacts.store import Store
from seafind_ros.core.records import stamp_text
from seafind_ros.core.results import Detection
from seafind_ros.outputs.exports import is_formula

FRAMES, DETECTIONS, SWATHS = "frames.csv", "detections.csv", "swaths.csv"
TABLES = {
    FRAMES: "frame,score,threshold,boxes,status,stamp,smallest_px,smallest_m",
    DETECTIONS: "frame,x0,y0,x1,y1,score,cut,range_m,range_source,length_m,width_m,"
    "latitude,longitude,depth_m,sigma_m,contact,reason",
    SWATHS: "stamp,side,alignment_confidence,offset_east_m,offset_north_m",
}


class Tables:
    """Rows are appended, so that an update costs the same late in a dive as early."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._turn, self._sizes = folder, 0, dict.fromkeys(TABLES, 0)

    def extend(self, store: Store) -> None:
        texts = {name: io.StringIO() for name in TABLES}
        for name, header in TABLES.items():
            texts[name].write("" if self._sizes[name] else f"{header}\r\n")
        frames, detections, swaths = map(csv.writer, texts.values())
        turn = self._turn
        for turn, frame, contacts in store.frames(self._turn):  # noqa: B007 (the last is kept)
            # With ./ before it, a name like =1+1.jpg is the same file, and no formula.
            name, scores = "./" * is_formula(frame.name) + frame.name, (f"{frame.score:.4f}", f"{frame.threshold:.4f}")
            smallest = *_rounded([frame.smallest_px], 1), *_rounded([frame.smallest_m], 3)
            frames.writerow([name, *scores, len(contacts), frame.status, stamp_text(frame.stamp_ns), *smallest])
            for found, id_ in zip(frame.detections, contacts, strict=True):
                detections.writerow([name, *_row(found), id_, found.reason])
        for number, stamp_ns, side, *figures in store.swaths(self._turn):
            swaths.writerow([stamp_text(stamp_ns), "port" if side == "left" else "starboard", *_rounded(figures, 3)])
            turn = max(turn, number)

        sizes = {}
        for name, text in texts.items():
            with (self._folder / name).open("ab") as file:
                file.truncate(self._sizes[name])  # whatever a crash or a full disk left unfinished
                sizes[name] = self._sizes[name] + file.write(text.getvalue().encode())
        self._turn, self._sizes = turn, sizes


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
