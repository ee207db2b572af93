"""seafind export: all that a person has judged, for other tools."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seafind_ros.camera.pictures import jpeg
from seafind_ros.core.errors import SeafindError
from seafind_ros.core.files import new_folder, write_csv
from seafind_ros.outputs.exports import as_text_cell, is_formula, write_exports
from seafind_ros.outputs.ledgers import open_ledger, recordings_of
from seafind_ros.review.frames import QUALITY, FrameName, Frames, reading_frames
from seafind_ros.review.ledger import BoxPx

COCO, BOXES, IMAGES = "coco.json", "boxes.csv", "images"
UNCLASSED = "object"
_COLUMNS = ("frame", "x0", "y0", "x1", "y1", "class", "contact", "dive", "note")


@dataclass(frozen=True)
class _Annotation:
    frame: FrameName
    box_px: BoxPx
    label: str
    contact: int | None  # None for a drawn box
    note: str


def export_review(folder: Path, output: Path, dive: Path | None = None) -> list[str]:
    """Every contact, rejected ones too, and each box of what was accepted. Returns remarks for the user."""
    with open_ledger(folder) as ledger:
        contents, recordings = ledger.contents(), recordings_of(ledger, dive)
    accepted = [card for card in contents.cards if card["judgement"]["verdict"] == "accepted"]
    annotations = [annotation for card in accepted for annotation in _annotations(card)]
    names = list(dict.fromkeys(annotation.frame for annotation in annotations))
    with new_folder(output) as built, reading_frames(recordings, names) as frames:
        write_exports(contents.features, built)
        write_csv(built / BOXES, _COLUMNS, map(_row, annotations))
        images, faults = _images(names, frames, built)
        (built / COCO).write_text(json.dumps(_coco(images, annotations), indent=1), encoding="utf-8")

    remarks = [f"{COCO} has no size or picture for {count} frames, as {fault}" for fault, count in faults.items()]
    if unboxed := sum(not card.get("boxes") for card in accepted):
        remarks.append(f"{unboxed} accepted contacts have no box, since the camera did not see them")
    if not accepted:
        remarks.append("nothing has been accepted, so there are no boxes")
    return remarks


def _annotations(card: dict[str, Any]) -> list[_Annotation]:
    label, note = card["judgement"]["label"] or UNCLASSED, card["judgement"]["note"]
    return [
        _Annotation((dive, frame), (x0, y0, x1, y1), label, card["id"], note)
        for dive, frame, x0, y0, x1, y1 in card.get("boxes", ())
    ]


def _row(annotation: _Annotation) -> list[object]:
    dive, frame = annotation.frame
    name = f"./{frame}" if is_formula(frame) else frame
    return [name, *annotation.box_px, *map(as_text_cell, (annotation.label, annotation.contact, dive, annotation.note))]


def _images(names: list[FrameName], frames: Frames, folder: Path) -> tuple[dict[FrameName, Any], Counter[str]]:
    """COCO's record of each frame, and why any could not be read. One from inside a recording is saved as a file."""
    images, faults = {}, Counter[str]()
    uses = Counter(frame for _, frame in names)
    for number, (dive, frame) in enumerate(names, 1):
        image = {"id": number, "file_name": frame if uses[frame] == 1 else f"{dive}/{frame}"}
        images[dive, frame] = image
        try:
            pixels = frames.pixels((dive, frame))
        except SeafindError as error:
            faults[str(error)] += 1
            continue
        image |= {"width": pixels.shape[1], "height": pixels.shape[0]}
        if not frames.is_own_file((dive, frame)):
            image["file_name"] = f"{image['file_name']}.jpg"
            path = folder / IMAGES / str(image["file_name"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(jpeg(pixels, QUALITY))
    return images, faults


def _coco(images: dict[FrameName, Any], annotations: list[_Annotation]) -> dict[str, Any]:
    categories = {label: number for number, label in enumerate(sorted({one.label for one in annotations}), 1)}
    records = []
    for number, annotation in enumerate(annotations, 1):
        x0, y0, x1, y1 = annotation.box_px
        records.append(
            {
                "id": number,
                "image_id": images[annotation.frame]["id"],
                "category_id": categories[annotation.label],
                "bbox": [x0, y0, round(x1 - x0, 1), round(y1 - y0, 1)],
                "segmentation": [[x0, y0, x1, y0, x1, y1, x0, y1]],
                "area": round((x1 - x0) * (y1 - y0), 1),
                "iscrowd": 0,
            }
        )
    return {
        "info": {"description": "Boxes that were accepted in seafind's review"},
        "images": list(images.values()),
        "categories": [{"id": number, "name": label} for label, number in categories.items()],
        "annotations": records,
    }
