"""Turns three public sets of photographs into training input: cut-outs of bags and clothing, and views of animals.

CLONES holds clones of itsCaveMan/WoosongVision, alexeygrigorev/clothing-dataset-small and
sumit2011/underwater-object-detection. docs/camera-method.md credits them.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import typer

LONGEST_PX, MIN_OBJECT_PX = 320, 90
MIN_BAG_FILL, MIN_POLYGON_POINTS = 0.55, 7
BIRDS = {2, 3}  # the aquarium's penguins and puffins
MAX_OFF_CENTRE = 0.495  # an outline that reaches further is cut by the picture's edge
MIN_SEPARATION = 20  # of a garment's colour from the backdrop's, in Lab
MAX_UNCERTAIN, MIN_GARMENT = 0.04, 0.2  # as fractions of the picture


def labelled(images: list[Path]) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """Each picture with its labels in YOLO's form: a class, and then normalised coordinates."""
    for path in sorted(images):
        lines = (path.parents[1] / "labels" / f"{path.stem}.txt").read_text(encoding="utf-8").splitlines()
        yield cv2.imread(str(path)), [np.array(line.split(), float) for line in lines if line.strip()]


def cut_out(picture: np.ndarray, outline: np.ndarray) -> np.ndarray:
    x, y, width, height = cv2.boundingRect(outline)
    alpha = cv2.fillPoly(np.zeros(picture.shape[:2], np.uint8), [outline], (255,))
    return np.dstack([picture, alpha])[y : y + height, x : x + width]


def bags(clone: Path) -> Iterator[np.ndarray]:
    """Large, whole and compact ones, from the splits that hold no augmented copies."""
    images = [path for split in ("valid", "test") for path in clone.glob(f"datasets/dataset_v2*/{split}/images/*")]
    for picture, labels in labelled(images):
        for label in labels:
            points = label[1:].reshape(-1, 2)
            if len(points) >= MIN_POLYGON_POINTS and np.abs(points - 0.5).max() < MAX_OFF_CENTRE:
                bag = cut_out(picture, (points * picture.shape[1::-1]).astype(np.int32))
                if max(bag.shape) >= MIN_OBJECT_PX and (bag[..., 3] > 0).mean() > MIN_BAG_FILL:
                    yield bag


def clothing(clone: Path) -> Iterator[np.ndarray]:
    """Those whose colour sets them plainly apart from the backdrop at the picture's border."""
    for path in sorted(clone.glob("train/*/*.jpg"))[::2]:
        picture = reduced(cv2.imread(str(path)))
        colours = cv2.cvtColor(cv2.blur(picture, (3, 3)), cv2.COLOR_BGR2LAB) * [0.5, 1, 1]
        border = np.ones(picture.shape[:2], bool)
        border[1:-1, 1:-1] = False
        distance = cv2.convertScaleAbs(np.linalg.norm(colours - np.median(colours[border], axis=0), axis=2))
        level, mask = cv2.threshold(distance, 0, 1, cv2.THRESH_OTSU)
        uncertain = max(mask[border].mean(), (np.abs(distance - level) < level / 4).mean())
        if level >= MIN_SEPARATION and uncertain < MAX_UNCERTAIN and mask.mean() > MIN_GARMENT:
            outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            yield cut_out(picture, max(outlines, key=cv2.contourArea))


def animals(clone: Path) -> Iterator[np.ndarray]:
    """The largest animal in each picture, with little of the tank around it."""
    for picture, labels in labelled(list(clone.glob("dataset/aquarium_pretrain/*/images/*"))):
        if not labels or any(label[0] in BIRDS for label in labels):
            continue
        largest = max(labels, key=lambda label: label[3] * label[4])  # by width and height
        centre, size = largest[1:].reshape(2, 2) * picture.shape[1::-1]
        if size.max() >= MIN_OBJECT_PX:
            half = max(0.75 * size.max(), 128)
            (x0, y0), (x1, y1) = np.array([centre - half, centre + half]).clip(0).astype(int)
            yield picture[y0:y1, x0:x1]


def reduced(picture: np.ndarray) -> np.ndarray:
    scale = min(LONGEST_PX / max(picture.shape), 1)
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def main(clones: Path, output: Path) -> None:
    sets = {
        "bags": bags(clones / "WoosongVision"),
        "clothing": clothing(clones / "clothing-dataset-small"),
        "aquarium": animals(clones / "underwater-object-detection"),
    }
    for name, pictures in sets.items():
        (output / name).mkdir(parents=True)
        for number, picture in enumerate(pictures):
            cv2.imwrite(str(output / name / f"{number}.png"), reduced(picture))


if __name__ == "__main__":
    typer.run(main)
