"""What became of each pixel of a swath, so that ground that was not compared never reads as "no change"."""

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.coverage import CELL_M, Cells, Cover
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.preprocessing.swaths import Swath
from seafind_ros.sidescan.tiles import Grid, Tile


def swept(swath: Swath) -> Array:
    """The cover of a swath before anything is compared."""
    cover = np.zeros(swath.tile.grid.shape, np.uint8)
    cover[swath.nadir] = Cover.NADIR
    cover[swath.tile.levels > 0] = Cover.UNJUDGED
    cover[levels.in_shadow(swath.tile.levels)] = Cover.SHADOW
    return cover


def compared(swath: Swath, in_baseline: Array, judged: Array) -> Array:
    cover = swept(swath)
    cover[(cover == Cover.UNJUDGED) & ~in_baseline] = Cover.NO_BASELINE
    cover[swath.tile.seen & judged] = Cover.COMPARED
    return cover


def cells(tile: Tile, cover: Array) -> Cells:
    """A tile's cover and picture, on the coverage map's cells."""
    (west, south), (east, north) = (np.floor(corner / CELL_M).astype(int).tolist() for corner in tile.grid.bounds_m)
    grid = Grid((np.array([west, north]) + 0.5) * CELL_M, 0, CELL_M, (north - south + 1, east - west + 1))

    def on_cells(plane: Array) -> Array:
        """The map's rows run northwards."""
        return cv2.warpAffine(plane, tile.grid.onto(grid), grid.shape[::-1], flags=cv2.INTER_NEAREST)[::-1]

    picture = cv2.blur(np.where(tile.levels > 0, tile.levels, np.uint8(levels.MIDDLE)), (3, 3))
    return Cells(west, south, on_cells(cover), on_cells(picture))
