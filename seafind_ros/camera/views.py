"""What the networks are shown of a frame: the whole of it, and where small objects call for them, tiles too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import log
from typing import Any

import cv2
import numpy as np

from seafind_ros.camera.density import Density
from seafind_ros.camera.mask import resized
from seafind_ros.camera.scorer import Encoding, Scorer, Scores
from seafind_ros.core.arrays import Array

OVERLAP = 0.2  # of a tile


@dataclass(frozen=True)
class Window:
    """A part of the frame, in normalised coordinates."""

    left: float = 0.0
    top: float = 0.0
    side: float = 1.0

    def within(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        rows = slice(round(self.top * shape[0]), round((self.top + self.side) * shape[0]))
        columns = slice(round(self.left * shape[1]), round((self.left + self.side) * shape[1]))
        return rows, columns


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

    def __init__(
        self, scorer: Scorer[Any], codes: Sequence[Encoding], tiles: int, density: Density, valid: Array
    ) -> None:
        self._windows = windows(tiles)
        scored = [
            scorer.score(code, density, valid[window.within(valid.shape)])
            for code, window in zip(codes, self._windows, strict=True)
        ]
        self._vectors = [vectors for _, vectors in scored]
        self.scores, *tile_scores = (scores for scores, _ in scored)
        if tile_scores:
            # Each tile is one more chance of a false alarm.
            penalty = density.threshold.scale * log(tiles**2)
            self.scores = _merged(self.scores, tile_scores, tiles, penalty)

    def vectors(self, chosen: Array) -> Mapping[str, Array]:
        """Each VAE's vectors of the chosen patches, in every view."""
        found: dict[str, list[Array]] = {name: [] for name in self._vectors[0]}
        for window, vectors in zip(self._windows, self._vectors, strict=True):
            for name, grid in vectors.items():
                own = resized(chosen[window.within(chosen.shape)], grid.shape)
                own[::2, ::2] = own[1::2, 1::2] = False  # Neighbours say much the same.
                found[name].append(grid[own])
        return {name: np.concatenate(parts) for name, parts in found.items()}


def _merged(whole: Scores, tile_scores: Sequence[Scores], tiles: int, penalty: float) -> Scores:
    """The whole frame's scores at the tiles' resolution, raised wherever a tile's are higher despite the penalty."""
    rows, columns = (round(side * zoom(tiles)) for side in whole.made.shape)
    made, novelty, rigid = (cv2.resize(plane, (columns, rows)) for plane in (whole.made, whole.novelty, whole.rigid))
    for tile, window in zip(tile_scores, windows(tiles)[1:], strict=True):
        part = window.within(made.shape)
        grid = made[part].shape
        tile_made = cv2.resize(tile.made - penalty, grid[::-1])
        tile_novelty = cv2.resize(tile.novelty, grid[::-1])
        higher = (tile_made + tile_novelty > made[part] + novelty[part]) & ~resized(tile.overlay, grid)
        made[part][higher] = tile_made[higher]
        novelty[part][higher] = tile_novelty[higher]
    return Scores(made, novelty, rigid, resized(whole.overlay, made.shape), whole.visibility)
