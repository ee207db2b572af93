"""What the target network takes and gives, for training and for searching alike."""

from enum import IntEnum

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan import levels

STRIDE_PX = 4
MULTIPLE_PX = 8  # that the network needs of each side
PYRAMID_STEP = 3
OFFSET_UNIT_PX, SIZE_UNIT_PX = 8.0, 10.0
MIN_COVER = 0.5  # a reduced pixel with less data in it has none
# Each level's intensity as a ratio to the usual, and none for no data.
RATIOS = np.append(0, np.exp((np.arange(1, 256) - levels.MIDDLE) / levels.PER_NEPER)).astype(np.float32)


class Map(IntEnum):
    """The network's channels. Sizes are logarithms, in `SIZE_UNIT_PX`."""

    SCORE = 0
    OFFSET_X = 1  # from the cell to the body's centre
    OFFSET_Y = 2
    LENGTH = 3
    WIDTH = 4
    EXTENT_X = 5  # of the body, in range
    EXTENT_Y = 6
    SHADOW = 7


def planes(raster: Array) -> Array:
    """Contrast suits any sonar's samples. The level itself tells a true shadow from a dark patch."""
    level = (raster.astype(np.float32) - levels.MIDDLE) / levels.PER_NEPER * (raster > 0)
    return np.array([levels.contrast(raster), level], np.float32)


def reduced(raster: Array) -> Array:
    """The next level of the pyramid. Intensity is averaged, not its logarithm, so that thin highlights last."""
    rows, columns = (side // PYRAMID_STEP for side in raster.shape)
    whole = np.ascontiguousarray(raster[: rows * PYRAMID_STEP, : columns * PYRAMID_STEP])
    if not whole.size:
        return np.zeros((rows, columns), np.uint8)
    total, cover = (
        cv2.resize(plane.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
        for plane in (cv2.LUT(whole, RATIOS), whole > 0)
    )
    level = levels.MIDDLE + levels.PER_NEPER * np.log(np.maximum(total, 1e-3) / np.maximum(cover, MIN_COVER))
    return np.where(cover > MIN_COVER, level.round().clip(1, 255), 0).astype(np.uint8)


def peaks(score: Array, above: float) -> tuple[Array, Array]:
    """The rows and columns of a score map's local maxima."""
    rows, columns = np.nonzero((score >= cv2.dilate(score, np.ones((3, 3), np.uint8))) & (score > above))
    return rows, columns
