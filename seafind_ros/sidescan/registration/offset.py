"""How the present dive's navigation relates to the baseline's, as alignment measures it."""

from dataclasses import dataclass

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.settings import Settings
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.chain import Chain
from seafind_ros.sidescan.change.symbolic import SAME_M
from seafind_ros.sidescan.preprocessing.swaths import Swath
from seafind_ros.sidescan.registration.references import Reference
from seafind_ros.sidescan.tiles import composed

TRACKING_M = 2.5  # how far the offset can jump from one swath to the next


@dataclass(frozen=True)
class Registered:
    levels: Array  # an earlier pass on the swath's pixels
    baseline_m: Array  # where each of those pixels lies in the baseline


class Offset:
    """The baseline's position of a point less the present dive's, as last measured."""

    def __init__(self, settings: Settings) -> None:
        self._widest_m = settings.sidescan.max_offset_m
        self._drift = settings.navigation.drift_percent / 100
        self._run_m: float | None = None
        self.metres = np.zeros(2)

    def tolerance_m(self, run_m: float) -> float:
        """How wrong it may be by now, both dives having drifted since."""
        if self._run_m is None:
            return self._widest_m
        return min(SAME_M + 4 * self._drift * abs(run_m - self._run_m), self._widest_m)

    def reach_m(self, swath: Swath) -> float:
        """How far from the last offset a search looks first."""
        return min(self.tolerance_m(swath.run_m) + TRACKING_M, self._widest_m)

    def measure(
        self, swath: Swath, shift_m: Array, reference: Reference, chain: Chain
    ) -> tuple[float, Registered | None]:
        """Align a swath with a reference: near the last offset, where chance has fewer tries, and then widely.

        Returns the confidence, and the reference if the two aligned.
        """
        tile = swath.tile
        for reach_m in sorted({self.reach_m(swath), self._widest_m}):
            grid = tile.grid.widened(round(reach_m / tile.grid.resolution_m)).moved(shift_m + self.metres)
            earlier = composed(reference.tiles, grid)
            alignment, aligned = chain.align(tile.levels, earlier, fine=reference.alike)
            if alignment.found and (both := (aligned > 0) & (tile.levels > 0)).any():
                self.metres = self.metres + grid.to_m(np.median(alignment.flow[both], axis=0)) - grid.origin_m
                self._run_m = swath.run_m
                return alignment.confidence, Registered(
                    aligned, grid.to_m(levels.destinations(alignment.flow, earlier))
                )
        return alignment.confidence, None
