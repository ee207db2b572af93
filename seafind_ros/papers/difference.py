"""The sidescan paper's detector: a threshold on the difference image, a size filter and a CNN on snippets."""

from collections.abc import Callable

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.objects import RasterObject

MEDIAN_PX = 5
SHORTEST_PX, LARGEST_PX2 = 5, 2000
SNIPPET_PX = 48


def normalised(raster: Array) -> Array:
    """Zero mean and unit variance, where there is data."""
    valid = raster > 0
    mean, spread = (value.item() for value in cv2.meanStdDev(raster, mask=valid.astype(np.uint8)))
    return ((raster - mean) / (spread + 1e-6) * valid).astype(np.float32)


def active(first: Array, second: Array, threshold: float) -> Array:
    """Where two aligned rasters differ, once each is normalised and its speckle is smoothed."""
    both = (first > 0) & (second > 0)
    ours, theirs = (cv2.medianBlur(normalised(raster * both), MEDIAN_PX) for raster in (first, second))
    return np.asarray((np.abs(ours - theirs) > threshold) & both)


def snippet(contrast: Array, x: float, y: float) -> Array:
    return cv2.getRectSubPix(contrast.astype(np.float32), (SNIPPET_PX, SNIPPET_PX), (float(x), float(y)))


def changes(
    first: Array, second: Array, threshold: float, classify: Callable[[Array], float]
) -> tuple[list[RasterObject], list[RasterObject]]:
    """What only each raster holds. A region goes to the pass in which it looks more like an object."""
    planes = [levels.contrast(raster) for raster in (first, second)]
    found: tuple[list[RasterObject], list[RasterObject]] = ([], [])
    stats = cv2.connectedComponentsWithStats(active(first, second, threshold).astype(np.uint8))[2]
    for left, top, width, height, _ in stats[1:].tolist():
        if min(width, height) >= SHORTEST_PX and width * height <= LARGEST_PX2:
            x, y = left + (width - 1) / 2, top + (height - 1) / 2
            log_odds = [float(classify(snippet(plane, x, y))) for plane in planes]
            found[int(np.argmax(log_odds))].append(RasterObject(x, y, max(log_odds), max(width, height)))
    return found
