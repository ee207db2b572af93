"""Which ground the sidescan compared with its baseline, and why not the rest."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from itertools import product

import cv2
import numpy as np

from seafind_ros.arrays import Array

CELL_M = 0.5
BLOCK = 256  # cells a side
_FINE = 4


class Cover(IntEnum):
    """Where passes disagree, the higher counts. 0 is ground that the sonar did not sweep."""

    NADIR = 1
    SHADOW = 2
    NO_BASELINE = 3
    UNJUDGED = 4
    COMPARED = 5


@dataclass(frozen=True)
class Cells:
    """A raster in odometry, whose rows run from south to north. `west` and `south` count cells from the origin."""

    west: int
    south: int
    cover: Array

    def areas_m2(self) -> Counter[Cover]:
        return Counter({cover: int(np.count_nonzero(self.cover == cover) * CELL_M**2) for cover in Cover})

    def outlines(self, mask: Array) -> list[list[Array]]:
        """Of a mask over these cells, in metres east and north."""
        return [[(ring + np.array([self.west, self.south])) * CELL_M for ring in patch] for patch in outlines(mask)]


def outlines(mask: Array) -> list[list[Array]]:
    """Each patch as its outer ring and then its holes, in cells from the mask's corner."""
    if not mask.any():
        return []
    fine = mask.astype(np.uint8).repeat(_FINE, 0).repeat(_FINE, 1)
    contours, tree = cv2.findContours(fine, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    patches: dict[int, list[Array]] = {}
    for index, (contour, parent) in enumerate(zip(contours, tree[0, :, 3], strict=True)):
        ring = (contour[::-1, 0] + 0.5) / _FINE
        patches.setdefault(index if parent < 0 else parent, []).insert(0 if parent < 0 else len(contours), ring)
    return list(patches.values())


class Coverage:
    """A whole dive's cells, in blocks, so that only swept ground takes room."""

    def __init__(self) -> None:
        self.blocks: dict[tuple[int, int], tuple[Cells, float]] = {}  # each with the distance run when last swept
        self.changed: set[tuple[int, int]] = set()

    def add(self, cells: Cells, run_m: float) -> None:
        rows, columns = cells.cover.shape
        spans = (
            range(start // BLOCK, (start + size - 1) // BLOCK + 1)
            for start, size in ((cells.west, columns), (cells.south, rows))
        )
        for key in product(next(spans), next(spans)) if cells.cover.size else ():
            block = (
                self.blocks[key][0]
                if key in self.blocks
                else Cells(key[0] * BLOCK, key[1] * BLOCK, np.zeros((BLOCK, BLOCK), np.uint8))
            )
            x, y = cells.west - block.west, cells.south - block.south
            window = block.cover[max(y, 0) : y + rows, max(x, 0) : x + columns]
            np.maximum(window, cells.cover[max(-y, 0) :, max(-x, 0) :][: len(window), : window.shape[1]], out=window)
            self.blocks[key] = (block, run_m)
            self.changed.add(key)

    def areas_m2(self) -> Counter[Cover]:
        return sum((block.areas_m2() for block, _ in self.blocks.values()), Counter())


def in_words(areas_m2: Counter[Cover]) -> str:
    reasons = {
        Cover.NO_BASELINE: "seen in one dive only",
        Cover.NADIR: "at nadir",
        Cover.SHADOW: "in shadow",
        Cover.UNJUDGED: "that could not be judged",
    }
    left = areas_m2.total() - areas_m2[Cover.COMPARED]
    parts = ", ".join(f"{areas_m2[cover]} m² {text}" for cover, text in reasons.items() if areas_m2[cover])
    return f"{areas_m2[Cover.COMPARED]} m² was compared, and {left} m² was not" + f": {parts}" * bool(parts)
