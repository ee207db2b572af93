"""Symbolic change detection: objects found in each pass alone, matched within the navigation error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan.objects import SeabedObject, positions_m
from seafind_ros.sidescan.tiles import Grid, Tile

SURE = 1.0  # log odds. It takes this to be a change, while any trace in the other pass is enough to be none.
FIRM = -1.0  # far from where it should be, a partner must be more than a trace
SAME_M = 1.8  # an object's two sides can lie this far apart
CLUTTER_M, CLUTTER = 4.0, 5  # this many objects, in both passes together, within this distance cannot be told apart
AGREEING_M = 0.6 * SAME_M  # between two objects' offsets
MIN_AGREEING, MIN_AGREEING_SHARE = 2, 0.4  # of the objects, to fix the offset between the passes
MIN_COVER = 0.75  # of an object's likely positions, that the other pass must have seen
CELL_PX = 10
TOLERANCE_SIGMAS = 2.5
_ERRORS = np.stack(np.meshgrid(*[ndtri((np.arange(7) + 0.5) / 7)] * 2), -1).reshape(-1, 2)  # 49, equally likely


@dataclass(frozen=True)
class Pass:
    """The ground that one dive shows hereabouts, and the objects on it, in that dive's own coordinates."""

    tiles: Sequence[Tile]
    objects: Sequence[SeabedObject]

    @property
    def firm(self) -> list[SeabedObject]:
        return [found for found in self.objects if found.log_odds > FIRM]

    def seen_share(self, points_m: Array, tolerance_m: float) -> Array:
        """For each point, the chance that this pass would have shown an object that is thought to be there."""
        likely_m = (points_m[:, None] + _ERRORS * tolerance_m / TOLERANCE_SIGMAS).reshape(-1, 2)
        seen = np.zeros(len(likely_m), bool)
        for tile in self.tiles:
            seen |= tile.grid.lookup(tile.seen, likely_m)
        return seen.reshape(-1, len(_ERRORS)).mean(axis=1)


@dataclass(frozen=True)
class Unmatched:
    """A sure object, clear of clutter, that has no partner in the other pass."""

    found: SeabedObject
    other_m: Array  # where the other pass would show it
    seen_share: float  # the chance that it would

    @property
    def is_change(self) -> bool:
        return self.seen_share >= MIN_COVER


@dataclass(frozen=True)
class Matching:
    only_ours: list[Unmatched]
    only_theirs: list[Unmatched]
    shift_m: Array  # from our coordinates to theirs
    tolerance_m: float  # how wrong that may be


def match(ours: Pass, theirs: Pass, shift_m: Array, tolerance_m: float, distortion_m: float = 0.0) -> Matching:
    """`shift_m` takes our coordinates to theirs, to within the tolerance. Distortion is error that no shift removes."""
    here_m = positions_m(ours.firm) + shift_m
    there_m = positions_m(theirs.firm)
    if tolerance_m > SAME_M and (offset_m := _agreed_offset_m(here_m, there_m, tolerance_m)) is not None:
        here_m = here_m + offset_m
        shift_m = shift_m + offset_m
        tolerance_m = SAME_M
    tolerance_m += distortion_m

    gaps_m = cdist(here_m, there_m)
    rows, columns = linear_sum_assignment(np.minimum(gaps_m, 1.5 * tolerance_m) ** 2)
    close = gaps_m[rows, columns] <= tolerance_m
    return Matching(
        _unmatched(ours, rows[close], theirs, shift_m, tolerance_m, distortion_m),
        _unmatched(theirs, columns[close], ours, -shift_m, tolerance_m, distortion_m),
        shift_m,
        tolerance_m,
    )


def judgeable(grid: Grid, ours: Pass, theirs: Pass, shift_m: Array, tolerance_m: float) -> tuple[Array, Array]:
    """Which pixels of our grid their pass may have seen, and on which a lone object would be reported."""
    cells = np.array(grid.shape) // CELL_PX + 1
    centres_m = grid.to_m((np.argwhere(np.ones(cells))[:, ::-1] + 0.5) * CELL_PX) + shift_m
    share = theirs.seen_share(centres_m, tolerance_m)

    def by_pixel(by_cell: Array) -> Array:
        return by_cell.reshape(cells).repeat(CELL_PX, 0).repeat(CELL_PX, 1)[: grid.shape[0], : grid.shape[1]]

    clear = ~_cluttered(centres_m, ours, theirs, shift_m)
    return by_pixel(share > 1 - MIN_COVER), by_pixel((share >= MIN_COVER) & clear)


def _agreed_offset_m(here_m: Array, there_m: Array, tolerance_m: float) -> Array | None:
    """Several objects that agree on one offset pin the navigation down."""
    offsets_m = (there_m - here_m[:, None])[cdist(here_m, there_m) <= tolerance_m]
    if not len(offsets_m):
        return None
    votes = cdist(offsets_m, offsets_m) < AGREEING_M
    best = votes[votes.sum(axis=1).argmax()]
    if best.sum() < max(MIN_AGREEING, MIN_AGREEING_SHARE * min(len(here_m), len(there_m))):
        return None
    return offsets_m[best].mean(axis=0)


def _unmatched(
    own: Pass, paired: Array, other: Pass, shift_m: Array, tolerance_m: float, distortion_m: float
) -> list[Unmatched]:
    """`paired` indexes the pass's firm objects."""
    sure = [found for index, found in enumerate(own.firm) if found.log_odds >= SURE and index not in paired]
    other_m = positions_m(sure) + shift_m
    nearest_m = cdist(other_m, positions_m(other.objects)).min(axis=1, initial=np.inf)
    # A long object shows its near side, so its two views lie further apart.
    reach_m = np.maximum([found.length_m for found in sure], SAME_M) + distortion_m
    alone = np.flatnonzero((nearest_m > reach_m) & ~_cluttered(other_m, own, other, shift_m))
    if not len(alone):
        return []
    shares = other.seen_share(other_m[alone], tolerance_m)
    return [Unmatched(sure[index], other_m[index], float(share)) for index, share in zip(alone, shares, strict=True)]


def _cluttered(points_m: Array, own: Pass, other: Pass, shift_m: Array) -> Array:
    """The points are in the other pass's coordinates."""
    objects_m = np.concatenate([positions_m(own.firm) + shift_m, positions_m(other.firm)])
    return (cdist(points_m, objects_m) < CLUTTER_M).sum(axis=1) >= CLUTTER
