"""A target's picture in a report. A review carries it back, so that the verdict can be learned."""

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan.targets import maps

SHAPE_PX = (112, 168)
BODY_PX = np.array([56.0, 56.0])  # where the target's centre lies
LONGEST_PX = 45  # a longer target is shown reduced, as the network saw it
DIVE_PREFIX = "targets-"  # tells these reviews from a camera's


def reduction(length_px: float) -> int:
    """The raster's pixels to each of the snippet's, for a target of this length."""
    scale = 1
    while length_px > LONGEST_PX * scale:
        scale *= maps.PYRAMID_STEP
    return scale


def snippet(raster: Array, centre_px: Array, look: Array, length_px: float) -> tuple[Array, Array]:
    """Levels round a target, with its shadow falling to the right, and the transform to them."""
    scale = reduction(length_px)
    rotation = np.array([look, [-look[1], look[0]]])
    to_large = np.column_stack([rotation, BODY_PX * scale - rotation @ centre_px])
    # Only the ground nearby is read, since the raster may be on disk and too large to warp.
    reach_px = max(SHAPE_PX) * scale
    left, top = np.maximum(centre_px - reach_px, 0).astype(int)
    near = np.ascontiguousarray(raster[top : top + 2 * reach_px, left : left + 2 * reach_px])
    from_near = np.column_stack([rotation, to_large @ (left, top, 1)])
    large = cv2.warpAffine(near, from_near, (SHAPE_PX[1] * scale, SHAPE_PX[0] * scale), flags=cv2.INTER_NEAREST)
    while large.shape != SHAPE_PX:
        large = maps.reduced(large)
    return large, to_large / scale
