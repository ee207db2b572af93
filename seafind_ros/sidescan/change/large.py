"""Large changes along a dive: each swath's relief against the baseline's, gathered into regions."""

from collections import deque

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.records import SIDES
from seafind_ros.sidescan.change.regions import Region, Regions
from seafind_ros.sidescan.change.relief import COARSE, compare_relief
from seafind_ros.sidescan.preprocessing.swaths import Swath
from seafind_ros.sidescan.registration.references import Reference
from seafind_ros.sidescan.tiles import Tile, composed

RECENT_TILES = 4  # of one side: the oldest ends where the newest begins
MIN_FRESH = 0.1  # of a swath, that passes with another view must add


class LargeChanges:
    def __init__(self) -> None:
        self.regions = Regions()
        self._recent: dict[str, deque[Tile]] = {side: deque(maxlen=RECENT_TILES) for side in SIDES}

    def compare(self, swath: Swath, passes: list[Reference], shift_m: Array, tolerance_m: float) -> Array:
        """Returns the swath's pixels on which a large change would have shown, and none did."""
        tile, recent = swath.tile, self._recent[swath.side]
        recent.append(tile)
        slack_px = tolerance_m / tile.grid.resolution_m
        margin_px = round(slack_px) + COARSE
        grid = tile.grid.widened(margin_px)
        present = composed([tile, recent[0]], grid)

        judged = np.zeros(grid.shape, bool)
        unseen = present > 0
        for alike in (True, False):
            tiles = [other for reference in passes if _is_lit_alike(reference) == alike for other in reference.tiles]
            earlier = composed(tiles, grid.moved(shift_m))
            if np.count_nonzero(earlier[unseen]) < MIN_FRESH * np.count_nonzero(tile.levels):
                continue
            changes = compare_relief(earlier, present, slack_px, alike=alike)
            self.regions.doubt(
                grid.to_m(COARSE * np.argwhere(changes.doubted[::COARSE, ::COARSE])[:, ::-1]), grid, swath.run_m
            )
            fresh = changes.judged & unseen
            for feature in changes.features:
                if grid.lookup(unseen, grid.to_m(feature.points_px)).mean() < MIN_FRESH:
                    continue  # a more similar view has settled it
                region = self.regions.add(Region.of(feature, grid, shift_m, tolerance_m), swath.run_m)
                if region.is_large or feature.is_cut:
                    fresh &= ~feature.ground(grid.shape)
            judged |= fresh
            unseen &= earlier == 0
        return judged[margin_px:-margin_px, margin_px:-margin_px]


def _is_lit_alike(reference: Reference) -> bool:
    """Another program's mosaic is compared as an image, but may have its shadows on any side."""
    return reference.alike and reference.tiles[0].has_look
