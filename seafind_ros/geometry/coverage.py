"""Which ground was searched, and why not the rest."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import product

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.transforms import PlanarTransform

CELL_M = 0.25
BLOCK = 256  # cells a side
KEPT_BLOCKS = 48
_FINE = 4
# The sizes that the camera's coverage is stated in. A cell's level counts along them from 1; 0 is an unknown size.
SIZES_M = (100, 10, 5, 3, 2, 1.5, 1, 0.7, 0.5, 0.3, 0.2, 0.15, 0.1, 0.07, 0.05, 0.03, 0.02, 0.015, 0.01)

Key = tuple[int, int]


class Cover(IntEnum):
    """Where passes disagree, the higher counts. 0 is ground that was not swept."""

    NADIR = 1
    SHADOW = 2
    NO_BASELINE = 3
    UNJUDGED = 4  # for the camera: dropped, obscured or masked
    COMPARED = 5  # for the camera, searched


@dataclass(frozen=True)
class Cells:
    """A raster whose rows run from south to north. `west` and `south` count cells from the origin."""

    west: int
    south: int
    cover: Array
    levels: Array | None = None  # the sidescan's picture of them, or the size that the camera searched them down to

    @staticmethod
    def within(outline_m: Array, smallest_m: float | None, hidden_m: Array) -> "Cells":
        """Searched to this size wherever a cell's centre lies inside a convex outline, but for the hidden places."""
        corners = outline_m[:, :2] / CELL_M
        low, high = np.floor(corners.min(axis=0)).astype(int), np.ceil(corners.max(axis=0)).astype(int)
        centres = np.dstack(np.meshgrid(*(np.arange(a, b) + 0.5 for a, b in zip(low, high, strict=True))))
        cover = np.full(centres.shape[:2], Cover.COMPARED, np.uint8)
        for column, row in (hidden_m[:, :2] // CELL_M - low).astype(int).tolist():
            if 0 <= row < len(cover) and 0 <= column < len(cover.T):
                cover[row, column] = Cover.UNJUDGED
        cover *= depth_inside(corners, centres) > 0
        level = sum(size_m >= smallest_m for size_m in SIZES_M) if smallest_m else 0
        return Cells(int(low[0]), int(low[1]), cover, (cover == Cover.COMPARED) * np.uint8(level))

    def unsearched(self) -> "Cells":
        """The same ground, as only passed over."""
        return Cells(self.west, self.south, np.minimum(self.cover, np.uint8(Cover.UNJUDGED)))

    def transformed(self, transform: PlanarTransform) -> "Cells":
        """The same ground in another frame, to the nearest cell."""
        if transform == PlanarTransform() or not self.cover.size:
            return self
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * self.cover.shape[::-1]
        moved = transform.points((corners + np.array([self.west, self.south])) * CELL_M) / CELL_M
        low, high = np.floor(moved.min(axis=0)).astype(int), np.ceil(moved.max(axis=0)).astype(int)
        matrix = cv2.getAffineTransform(
            (corners[:3] - 0.5).astype(np.float32), (moved[:3] - low - 0.5).astype(np.float32)
        )

        def warped(plane: Array) -> Array:
            return cv2.warpAffine(plane, matrix, (high - low).tolist(), flags=cv2.INTER_NEAREST)

        return Cells(int(low[0]), int(low[1]), warped(self.cover), None if self.levels is None else warped(self.levels))

    def by_size(self) -> Iterator[tuple[float | None, Array]]:
        """The camera's searched cells, as a mask for each size that they were searched down to."""
        searched, levels = self.cover == Cover.COMPARED, np.asarray(self.levels)
        for level in np.unique(levels[searched]).tolist():
            yield SIZES_M[level - 1] if level else None, searched & (levels == level)

    def areas_m2(self) -> Counter[Cover]:
        return _areas_m2(np.bincount(self.cover.ravel(), minlength=max(Cover) + 1))

    def outlines(self, mask: Array) -> list[list[Array]]:
        """Of a mask over these cells, in metres east and north."""
        return [[(ring + np.array([self.west, self.south])) * CELL_M for ring in patch] for patch in outlines(mask)]


def depth_inside(outline: Array, places: Array) -> Array:
    """How far each place lies inside the nearest edge of a convex outline. Negative outside."""
    edges = np.roll(outline, -1, axis=0) - outline
    normals = edges[:, ::-1] * [-1, 1] / (np.linalg.norm(edges, axis=1, keepdims=True) + 1e-12)
    normals *= np.sign(((outline.mean(axis=0) - outline) * normals).sum())
    return np.asarray((places @ normals.T - (outline * normals).sum(axis=1)).min(axis=-1))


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
    """One sensor's cells, in blocks. Only those in use are kept here; `load` brings back one that was stored."""

    def __init__(self, load: Callable[[Key], Cells | None] = lambda _: None, counts: Iterable[int] = ()) -> None:
        self._load = load
        self.blocks: dict[Key, Cells] = {}
        self.changed: dict[Key, float] = {}  # each with the time at which it was last swept
        self.counts = np.array(list(counts) or [0] * (max(Cover) + 1))  # of cells, by cover

    def block(self, key: Key) -> Cells | None:
        return self.blocks.get(key) or self._load(key)

    def add(self, cells: Cells, time_s: float, *, by_level: bool = False) -> None:
        """`by_level` lets a higher level count where the cover is the same."""
        rows, columns = cells.cover.shape
        spans = (
            range(start // BLOCK, (start + size - 1) // BLOCK + 1)
            for start, size in ((cells.west, columns), (cells.south, rows))
        )
        for key in product(next(spans), next(spans)) if cells.cover.size else ():
            x, y = cells.west - key[0] * BLOCK, cells.south - key[1] * BLOCK
            own = np.s_[max(y, 0) : y + rows, max(x, 0) : x + columns]
            part = np.s_[max(-y, 0) : BLOCK - y, max(-x, 0) : BLOCK - x]
            if not cells.cover[part].any():
                continue
            block = self.block(key) or Cells(key[0] * BLOCK, key[1] * BLOCK, *np.zeros((2, BLOCK, BLOCK), np.uint8))
            better = cells.cover[part] > block.cover[own]
            if by_level and cells.levels is not None and block.levels is not None:
                better |= cells.levels[part] > block.levels[own]
            for sign, cover in ((-1, block.cover[own]), (1, cells.cover[part])):
                self.counts += sign * np.bincount(cover[better], minlength=len(self.counts))
            block.cover[own][better] = cells.cover[part][better]
            if cells.levels is not None and block.levels is not None:
                block.levels[own][better] = cells.levels[part][better]
            self.blocks.pop(key, None)
            self.blocks[key], self.changed[key] = block, time_s

    def stored(self) -> None:
        """The changed blocks are safe, so the least recent can go."""
        self.changed.clear()
        self.blocks = dict(list(self.blocks.items())[-KEPT_BLOCKS:])

    def areas_m2(self) -> Counter[Cover]:
        return _areas_m2(self.counts)


def _areas_m2(counts: Array) -> Counter[Cover]:
    return Counter({cover: round(counts[cover] * CELL_M**2) for cover in Cover})


def in_words(areas_m2: Counter[Cover], *, compared: bool = True) -> str:
    reasons = {
        Cover.NO_BASELINE: "seen in one dive only",
        Cover.NADIR: "at nadir",
        Cover.SHADOW: "in shadow",
        Cover.UNJUDGED: "that could not be judged",
    }
    left = areas_m2.total() - areas_m2[Cover.COMPARED]
    parts = ", ".join(f"{areas_m2[cover]} m² {text}" for cover, text in reasons.items() if areas_m2[cover])
    done = "compared" if compared else "searched for targets"
    text = f"{areas_m2[Cover.COMPARED]} m² was {done}, and {left} m² was not"
    return f"{text}: {parts}" if parts else text
