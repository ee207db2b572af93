"""Which earlier passes a swath is compared with, and how its navigation relates to theirs."""

from dataclasses import dataclass
from math import cos, radians

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.settings import Settings
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.chain import Chain
from seafind_ros.sidescan.change.symbolic import SAME_M
from seafind_ros.sidescan.preprocessing.swaths import Swath
from seafind_ros.sidescan.tiles import Grid, Tile, composed

ALIKE = cos(radians(35))  # further apart than this, clutter looks too different to compare as images
TRACKING_M = 2.5  # how far the offset can jump from one swath to the next


@dataclass(frozen=True)
class Reference:
    """A stretch of one earlier pass, on one side."""

    tiles: list[Tile]  # the most like the present view first
    alike: bool


def references(grid: Grid, tiles: list[Tile], wanted: Array) -> list[Reference]:
    """Those that look the same way first; then by how much of the wanted ground each shows."""

    def likeness(tile: Tile) -> float:
        return cos(tile.grid.angle_rad - grid.angle_rad)

    stretches: list[list[Tile]] = []
    for tile in tiles:
        last = stretches[-1][-1] if stretches else None
        if not last or tile.number != last.number + 1 or (likeness(tile) >= ALIKE) != (likeness(last) >= ALIKE):
            stretches.append([])
        stretches[-1].append(tile)
    samples_m = grid.to_m(16 * np.argwhere(wanted[::16, ::16])[:, ::-1])

    def rank(reference: Reference) -> tuple[bool, float]:
        shown = np.any([tile.grid.lookup(tile.seen, samples_m) for tile in reference.tiles], axis=0).sum()
        return reference.alike and shown > 0, shown * (2 + likeness(reference.tiles[0]))

    found = [
        Reference(sorted(stretch, key=likeness, reverse=True), likeness(stretch[0]) >= ALIKE) for stretch in stretches
    ]
    return sorted(found, key=rank, reverse=True)


@dataclass(frozen=True)
class Match:
    confidence: float
    levels: Array | None = None  # the earlier pass on the swath's pixels, if the two aligned
    places_m: Array | None = None  # where each of those pixels lies in the baseline


class Offset:
    """The baseline's position of a place less the present dive's, as last measured."""

    def __init__(self, settings: Settings) -> None:
        self._widest_m, self._drift = settings.sidescan.max_offset_m, settings.navigation.drift_percent / 100
        self._run_m: float | None = None
        self.metres = np.zeros(2)

    def tolerance_m(self, run_m: float) -> float:
        """How wrong it may be by now, both dives having drifted since."""
        if self._run_m is None:
            return self._widest_m
        return min(SAME_M + 4 * self._drift * abs(run_m - self._run_m), self._widest_m)

    def measure(self, swath: Swath, shift_m: Array, reference: Reference, chain: Chain) -> Match:
        """Align a swath with a reference: near the last offset, where chance has fewer tries, and then widely."""
        tile = swath.tile
        for reach_m in sorted({min(self.tolerance_m(swath.run_m) + TRACKING_M, self._widest_m), self._widest_m}):
            margin_px = round(reach_m / tile.grid.resolution_m)
            grid = tile.grid.moved(shift_m + self.metres, margin_px)
            earlier = composed(reference.tiles, grid)
            alignment, aligned = chain.align(tile.levels, earlier, fine=reference.alike)
            if alignment.found and (both := (aligned > 0) & (tile.levels > 0)).any():
                self.metres = self.metres + grid.to_m(np.median(alignment.flow[both], axis=0)) - grid.origin_m
                self._run_m = swath.run_m
                return Match(alignment.confidence, aligned, grid.to_m(levels.places(alignment.flow, earlier)))
        return Match(alignment.confidence)
