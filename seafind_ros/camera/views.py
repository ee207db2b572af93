"""What the networks are shown of a frame: the whole of it, and where small objects call for them, tiles too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import log

import cv2
import numpy as np

from seafind_ros.camera.density import Density
from seafind_ros.camera.mask import resized
from seafind_ros.camera.model import Code, Model, Scores
from seafind_ros.core.arrays import Array

OVERLAP = 0.2  # of a tile


@dataclass(frozen=True)
class Window:
    """As shares of the frame's width and height."""

    left: float = 0.0
    top: float = 0.0
    side: float = 1.0

    def within(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        rows = slice(round(self.top * shape[0]), round((self.top + self.side) * shape[0]))
        return rows, slice(round(self.left * shape[1]), round((self.left + self.side) * shape[1]))


def zoom(tiles: int) -> float:
    """How much larger things are in one of so many tiles a side than in the whole frame."""
    return tiles - OVERLAP * (tiles - 1)


def windows(tiles: int) -> list[Window]:
    """The whole frame comes first."""
    if tiles == 1:
        return [Window()]
    side = 1 / zoom(tiles)
    starts = np.linspace(0, 1 - side, tiles).tolist()
    return [Window(), *(Window(left, top, side) for top, left in product(starts, starts))]


class Views:
    """The scores of a frame's views as one map, in which each patch has the highest that any view gave it."""

    def __init__(self, model: Model, codes: Sequence[Code], tiles: int, density: Density, valid: Array) -> None:
        self._windows = windows(tiles)
        scored = [
            model.score(code, density, valid[window.within(valid.shape)])
            for code, window in zip(codes, self._windows, strict=True)
        ]
        self._vectors = [vectors for _, vectors in scored]
        whole, *parts = (scores for scores, _ in scored)
        rows, columns = (round(side * zoom(tiles)) for side in whole.made.shape)
        made, novelty, rigid = (
            cv2.resize(plane, (columns, rows)) for plane in (whole.made, whole.novelty, whole.rigid)
        )
        # Each tile is one more chance of a false alarm.
        handicap = density.peaks.scale * log(tiles**2)
        for part, window in zip(parts, self._windows[1:], strict=True):
            own = window.within(made.shape)
            size = made[own].shape[::-1]
            part_made, part_novelty = cv2.resize(part.made - handicap, size), cv2.resize(part.novelty, size)
            higher = (part_made + part_novelty > made[own] + novelty[own]) & ~resized(part.overlay, size[::-1])
            made[own][higher], novelty[own][higher] = part_made[higher], part_novelty[higher]
        self.scores = Scores(made, novelty, rigid, resized(whole.overlay, made.shape), whole.visibility)

    def vectors(self, chosen: Array) -> Mapping[str, Array]:
        """Each VAE's vectors of the chosen patches, in every view."""
        found: dict[str, list[Array]] = {name: [] for name in self._vectors[0]}
        for window, vectors in zip(self._windows, self._vectors, strict=True):
            for name, grid in vectors.items():
                own = resized(chosen[window.within(chosen.shape)], grid.shape)
                own[::2, ::2] = own[1::2, 1::2] = False  # neighbours say much the same
                found[name].append(grid[own])
        return {name: np.concatenate(parts) for name, parts in found.items()}
