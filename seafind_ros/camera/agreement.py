"""Whether a second view shows a region where a thing that rests on the seabed would be.

The second view is the right camera's, or the frame before. Fish, marine snow and backscatter fail in one or both.
"""

import cv2
import numpy as np

from seafind_ros.camera import lens
from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.core.arrays import Array
from seafind_ros.navigation import frames

SLACK_PX = 10  # how wrong navigation may be between the two views, in pixels of a shot's detail
LARGEST = 0.25  # share of the frame; what is larger is not judged
FAINTEST = 3.0  # grey levels
SAME_GROUND, SAME_THING, BETTER = 0.5, 0.35, 0.2  # correlations


def contradicts(other: DecodedFrame, decoded: DecodedFrame, outline: Array, height_m: float, tallest_m: float) -> bool:
    """True only if the other view shows this very ground, and the region's content is gone from it or has shifted."""
    size = np.array(decoded.detail.shape[::-1])
    polygon = (outline * size).round().astype(np.int32)
    if cv2.contourArea(polygon) > LARGEST * size.prod() or not (decoded.stereo_frame.lens and other.stereo_frame.lens):
        return False

    # Where the other view has this seabed, and how far the top of a tall object would lean.
    centre, extent = (polygon.min(axis=0) + polygon.max(axis=0)) / 2, np.ptp(polygon, axis=0).max()
    corners = centre + np.array([[0, 0], [20, 0], [0, 20], [0, 0]])
    directions = lens.rays(decoded.stereo_frame.lens, corners / size) @ decoded.stereo_frame.map_from_camera[:3, :3].T
    drops_m = np.array([[height_m]] * 3 + [[max(height_m - tallest_m, 0.4 * height_m)]])
    world = decoded.stereo_frame.map_from_camera[:3, 3] + directions / -directions[:, 2:] * drops_m
    there = lens.project(
        other.stereo_frame.lens, frames.apply(np.linalg.inv(other.stereo_frame.map_from_camera), world)
    )
    there *= other.detail.shape[::-1]
    linear = (there[1:3] - there[0]).T / 20
    if not 0.5 < abs(np.linalg.det(linear)) < 2:  # noqa: PLR2004
        return False
    lean = np.linalg.solve(linear, there[3] - there[0])

    # Match the region and the ring around it apart. The ring takes out the error of navigation.
    ring_px, reach = max(12, extent // 3), SLACK_PX + int(np.abs(lean).max())
    low, high = np.maximum(polygon.min(axis=0) - ring_px, 0), np.minimum(polygon.max(axis=0) + ring_px, size)
    patch = decoded.detail[low[1] : high[1], low[0] : high[0]]
    onto = np.column_stack([linear, there[0] + linear @ (low - reach - centre)])
    window = cv2.warpAffine(other.detail, onto, (high - low + 2 * reach).tolist(), flags=cv2.WARP_INVERSE_MAP | 1)
    inside = cv2.fillConvexPoly(np.zeros(patch.shape, np.float32), polygon - low, (1,))
    ring, whole = 1 - cv2.dilate(inside, np.ones((7, 7))), inside.sum()
    # What the frame's edge would cut off in the other view cannot be missed there.
    for shift in (reach, reach + lean):
        shown = np.column_stack([linear, onto[:, 2] + linear @ (np.zeros(2) + shift)])
        seen = cv2.warpAffine(np.ones_like(other.detail), shown, patch.shape[::-1], flags=cv2.WARP_INVERSE_MAP)
        inside = cv2.multiply(inside, seen)
    if inside.sum() < whole / 2 or np.square(patch * inside).sum() < FAINTEST**2 * inside.sum():
        return False
    near = slice(reach - SLACK_PX, reach + SLACK_PX + 1)
    ground = _correlation(window, patch, ring)[near, near]
    _, best, _, at = cv2.minMaxLoc(ground)
    if best < SAME_GROUND:
        return False
    thing, foot = _correlation(window, patch, inside), np.add(at, near.start)
    top, width = (foot + lean).round().astype(int), int(3 + 0.1 * extent)
    resting = thing[cv2.line(np.zeros(thing.shape, np.uint8), foot.tolist(), top.tolist(), (1,), width) > 0].max()
    return bool(resting < max(SAME_THING, thing.max() - BETTER))


def _correlation(window: Array, patch: Array, mask: Array) -> Array:
    energy = cv2.matchTemplate(window * window, mask, cv2.TM_CCORR).clip(0) * np.square(patch * mask).sum()
    return cv2.matchTemplate(window, patch * mask, cv2.TM_CCORR) / (np.sqrt(energy) + mask.sum() + 1)
