"""What seafind detect writes: detections.csv and report.html."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import cv2

from seafind_ros.core.arrays import Array
from seafind_ros.core.files import write_csv
from seafind_ros.outputs.exports import is_formula
from seafind_ros.outputs.report import write_report
from seafind_ros.sidescan.levels import for_display
from seafind_ros.sidescan.targets.detector import Target
from seafind_ros.sidescan.targets.snippets import DIVE_PREFIX, snippet

DETECTIONS = "detections.csv"
MAX_CARDS = 2000
ZOOM = 2
_OUTLINE_BGR = (20, 170, 255)


@dataclass(frozen=True)
class PixelTarget:
    """A row of detections.csv. The box holds the target and its shadow, in the picture's pixels."""

    frame: str
    x0: float
    y0: float
    x1: float
    y1: float
    score: float  # the probability that it is an object
    x: float  # of the body's centre
    y: float
    length_m: float
    width_m: float
    height_m: float | None
    shadow_m: float
    latitude: float | None
    longitude: float | None


def write_detections(rows: Sequence[PixelTarget], folder: Path) -> None:
    # With ./ before it, a name like =1+1.jpg is the same file, and no formula.
    safe = (replace(row, frame=f"./{row.frame}") if is_formula(row.frame) else row for row in rows)
    write_csv(folder / DETECTIONS, [column.name for column in fields(PixelTarget)], map(astuple, safe))


def card(row: PixelTarget, target: Target, raster: Array, resolution_m: float) -> dict[str, Any]:
    """The target as the network saw it, and stretched with its outline."""
    plain, to_snippet = snippet(raster, target.centre_px, target.look, target.length_m / resolution_m)
    marked = cv2.cvtColor(cv2.resize(for_display(plain), None, fx=ZOOM, fy=ZOOM), cv2.COLOR_GRAY2BGR)
    outline = ZOOM * cv2.transform(target.outline_px[None], to_snippet)[0]
    cv2.rectangle(marked, outline.min(axis=0).astype(int) - 6, outline.max(axis=0).astype(int) + 6, _OUTLINE_BGR, 2)
    picture = _jpeg(plain, 95)
    return {
        "key": f"{DIVE_PREFIX}{sha256(picture.encode()).hexdigest()[:16]}",
        "id": None,
        "score": row.score,
        "summary": _summary(row),
        "frames": [row.frame],
        "picture": picture,
        "heatmap": _jpeg(marked, 75),
    }


def write_target_report(cards: Sequence[dict[str, Any]], remarks: Sequence[str], pictures: int, folder: Path) -> None:
    dive = f"{DIVE_PREFIX}in-{pictures}-images"
    view: dict[str, Any] = {
        "dive": dive,
        "shift": [0, 0],
        "tally": {},
        "searched": "",
        "remarks": remarks,
        "track": [],
        "layers": [],
        "scores": [],
        "latents": None,
    }
    write_report("Sidescan targets", [view], [own | {"dive": dive} for own in cards], folder)


def _summary(row: PixelTarget) -> str:
    parts = [f"confidence {row.score:.2f}", f"{row.length_m:.1f} by {row.width_m:.1f} m"]
    if row.height_m is not None:
        parts.append(f"{row.height_m:.1f} m high")
    parts.append(f"pixel {row.x:.0f}, {row.y:.0f}")
    if row.latitude is not None:
        parts.append(f"{row.latitude:.7f}, {row.longitude:.7f}")
    return " · ".join(parts)


def _jpeg(picture: Array, quality: int) -> str:
    return b64encode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()).decode()
