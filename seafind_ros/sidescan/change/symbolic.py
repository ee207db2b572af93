"""Symbolic change detection: objects found in each pass alone, matched within the navigation error."""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan.tiles import Grid, Tile

SURE = 1.0  # log odds. It takes this to be a change, while any hint in the other pass is enough to be none.
FIRM = -1.0  # far from where it should be, a partner must be more than a hint
SAME_M = 1.8  # an object's two sides can lie this far apart
CLUTTER_M, CLUTTER = 4.0, 5  # this many objects, in both passes together, within this distance cannot be told apart
MIN_COVER = 0.75
CELL_PX = 10
TOLERANCE_SIGMAS = 2.5
_SPREAD = np.stack(np.meshgrid(*[ndtri((np.arange(7) + 0.5) / 7)] * 2), -1).reshape(-1, 2)  # 49 equally likely errors


def unmatched(ours: Array, theirs: Array, tolerance_m: float) -> tuple[Array, Array, Array, float]:
    """From rows that start east, north and log odds: which of each pass are sure, alone and without a partner.

    Also what to add to our places to get theirs, and how wrong that may be.
    """
    firm = [np.flatnonzero(rows[:, 2] > FIRM) for rows in (ours, theirs)]
    here, there, offset_m = ours[firm[0], :2], theirs[firm[1], :2], np.zeros(2)
    offsets = (there - here[:, None])[cdist(here, there) <= tolerance_m]
    if tolerance_m > SAME_M and len(offsets):
        # Several objects that agree on one offset pin the navigation down.
        votes = cdist(offsets, offsets) < SAME_M * 0.6
        if (best := votes[votes.sum(axis=1).argmax()]).sum() >= max(2, 0.4 * min(len(here), len(there))):
            offset_m, tolerance_m = offsets[best].mean(axis=0), SAME_M
    gaps = cdist(here + offset_m, there)
    pairs = np.array(linear_sum_assignment(np.minimum(gaps, 1.5 * tolerance_m) ** 2))
    pairs = pairs[:, gaps[pairs[0], pairs[1]] <= tolerance_m]

    places, crowd, lone = (ours[:, :2] + offset_m, theirs[:, :2]), np.concatenate([here + offset_m, there]), []
    for index, rows in enumerate((ours, theirs)):
        free = (rows[:, 2] >= SURE) & (cdist(places[index], places[1 - index]).min(axis=1, initial=np.inf) > SAME_M)
        free[firm[index][pairs[index]]] = False
        lone.append(free & ~cluttered(places[index], crowd))
    return lone[0], lone[1], offset_m, tolerance_m


def cluttered(places_m: Array, objects_m: Array) -> Array:
    return (cdist(places_m, objects_m) < CLUTTER_M).sum(axis=1) >= CLUTTER


def seen_share(tiles: Iterable[Tile], places_m: Array, tolerance_m: float) -> Array:
    """For each place, the chance that these tiles would have shown an object that is thought to be there."""
    likely_m = (places_m[:, None] + _SPREAD * tolerance_m / TOLERANCE_SIGMAS).reshape(-1, 2)
    seen = np.zeros(len(likely_m), bool)
    for tile in tiles:
        seen |= tile.grid.lookup(tile.seen, likely_m)
    return seen.reshape(-1, len(_SPREAD)).mean(axis=1)


def judgeable(
    grid: Grid, shift_m: Array, others: list[Tile], objects: Array, tolerance_m: float
) -> tuple[Array, Array]:
    """Which of a grid's pixels the other pass may have seen, and on which a lone object would be reported."""
    cells = np.array(grid.shape) // CELL_PX + 1
    places_m = grid.to_m((np.argwhere(np.ones(cells))[:, ::-1] + 0.5) * CELL_PX) + shift_m
    share = seen_share(others, places_m, tolerance_m)
    masks = share > 1 - MIN_COVER, (share >= MIN_COVER) & ~cluttered(places_m, objects[objects[:, 2] > FIRM, :2])
    known, judged = (
        mask.reshape(cells).repeat(CELL_PX, 0).repeat(CELL_PX, 1)[: grid.shape[0], : grid.shape[1]] for mask in masks
    )
    return known, judged


def shifted(rows: Array, shift_m: Array) -> Array:
    return rows + np.pad(shift_m, (0, 2))
