"""frames.csv, detections.csv and swaths.csv."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from seafind_ros.contacts.store import Store
from seafind_ros.core.observations import Observation
from seafind_ros.core.records import stamp_text
from seafind_ros.core.results import FrameResult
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
        self._folder = folder
        self._written = 0  # the number of the last result in them
        self._sizes = dict.fromkeys(TABLES, 0)

    def extend(self, store: Store) -> None:
        texts = {name: io.StringIO() for name in TABLES}
        for name, header in TABLES.items():
            texts[name].write("" if self._sizes[name] else f"{header}\r\n")
        frames, detections, swaths = map(csv.writer, texts.values())
        last = self._written
        for number, frame, contacts in store.frames(self._written):
            # With ./ before it, a name like =1+1.jpg is the same file, and no formula.
            name = f"./{frame.name}" if is_formula(frame.name) else frame.name
            frames.writerow([name, *_frame_row(frame)])
            for observation, id_ in zip(frame.observations, contacts, strict=True):
                detections.writerow([name, *_row(observation), id_, observation.reason])
            last = number
        for number, stamp_ns, side, *figures in store.swaths(self._written):
            swaths.writerow([stamp_text(stamp_ns), "port" if side == "left" else "starboard", *_rounded(figures, 3)])
            last = max(last, number)

        sizes = {}
        for name, text in texts.items():
            with (self._folder / name).open("ab") as file:
                file.truncate(self._sizes[name])  # whatever a crash or a full disk left unfinished
                sizes[name] = self._sizes[name] + file.write(text.getvalue().encode())
        self._written, self._sizes = last, sizes


def _frame_row(frame: FrameResult) -> list[object]:
    return [
        f"{frame.score:.4f}",
        f"{frame.threshold:.4f}",
        len(frame.observations),
        frame.status,
        stamp_text(frame.stamp_ns),
        *_rounded([frame.smallest_px], 1),
        *_rounded([frame.smallest_m], 3),
    ]


def _rounded(values: Iterable[float | None], places: int) -> list[float | None]:
    return [None if value is None else round(value, places) for value in values]


def _row(detection: Observation) -> list[object]:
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
