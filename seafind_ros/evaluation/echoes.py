"""Simulated objects for a real sidescan pass: a highlight, and a shadow that falls away from the sonar."""

from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
from scipy.spatial import KDTree

from seafind_ros.core.arrays import Array
from seafind_ros.evaluation.inserted import recalls
from seafind_ros.evaluation.labelled import SURVEY_HIT_M, Evaluation
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.tiles import Grid, Tile

PITCH_M = 12.0
LENGTHS_M, GAINS_DB = (0.5, 1.0, 2.0), (3, 6, 10)
SHADOW_LENGTHS = 2.0  # of the object
DB_PER_NEPER = 8.686


@dataclass(frozen=True)
class Echo:
    at_m: tuple[float, float]
    length_m: float
    gain_db: int


class Echoes:
    """One lies in each square of a lattice on the ground, so that overlapping tiles show the same ones."""

    def __init__(self) -> None:
        self._shown: set[Echo] = set()

    def added(self, tile: Tile) -> Tile:
        """The tile's x must run away from the sonar."""
        change = np.zeros(tile.grid.shape, np.float32)
        low, high = np.floor(np.divide(tile.grid.bounds_m, PITCH_M)).astype(int)
        for cell in product(range(low[0], high[0] + 1), range(low[1], high[1] + 1)):
            echo = _echo_in(cell)
            _draw(change, echo, tile.grid)
            if tile.grid.lookup(tile.seen, np.array([echo.at_m])).all():
                self._shown.add(echo)
        altered = (tile.levels + cv2.GaussianBlur(change, (0, 0), 0.8)).clip(1, 255)
        altered[tile.levels == 0] = 0  # no data stays so
        return replace(tile, levels=altered.astype(np.uint8))

    def evaluation(self, found_m: Array) -> Evaluation:
        """The recall of the echoes that the present pass showed, whether or not the earlier one covers their ground."""
        nearest = KDTree(found_m.reshape(-1, 2))
        grid, overall = recalls(
            (f"{echo.length_m:.1f} m", f"{echo.gain_db:2} dB", bool(nearest.query(echo.at_m)[0] <= SURVEY_HIT_M))
            for echo in self._shown
        )
        return Evaluation([overall], grid=grid)


def _echo_in(cell: tuple[int, int]) -> Echo:
    rng = np.random.default_rng([index % 2**32 for index in cell])  # a seed may not be negative
    east_m, north_m = (np.add(cell, rng.uniform(0.3, 0.7, 2)) * PITCH_M).tolist()
    return Echo((east_m, north_m), float(rng.choice(LENGTHS_M)), int(rng.choice(GAINS_DB)))


def _draw(change: Array, echo: Echo, grid: Grid) -> None:
    """The shadow first, and the highlight over its near end."""
    x, y = grid.to_px(np.array(echo.at_m)).round().astype(int).tolist()
    half = max(round(echo.length_m / grid.resolution_m / 2), 2)
    step = levels.PER_NEPER * echo.gain_db / DB_PER_NEPER
    cv2.rectangle(change, (x, y - half), (x + round(2 * SHADOW_LENGTHS * half), y + half), (-step,), cv2.FILLED)
    cv2.ellipse(change, (x, y), (round(0.7 * half), half), 0, 0, 360, (step,), cv2.FILLED)
