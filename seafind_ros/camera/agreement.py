"""Whether a second view shows a region where a thing that rests on the seabed would be.

The second view is the right camera's, or an earlier frame. Fish, marine snow and backscatter fail in one or both.
Lengths in pixels are those of `DecodedFrame.detail`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from seafind_ros.camera import lens
from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.projection import Footprint
from seafind_ros.camera.sync import StereoFrame
from seafind_ros.core.arrays import Array
from seafind_ros.core.records import SECOND_NS
from seafind_ros.core.settings import CameraSettings
from seafind_ros.geometry import transforms

MAX_AGE_NS = 2 * SECOND_NS  # of the last searched frame
NAVIGATION_ERROR_PX = 10  # between the two views, at most
MAX_FRACTION = 0.25  # of the frame. A larger region is not judged.
MIN_CONTRAST = 3.0  # grey levels. A fainter region is not judged.
MAX_AREA_RATIO = 2.0  # between the two views of the same ground
STEP_PX = 20  # over which the warp between the views is measured
MIN_GROUND_CORRELATION = 0.5
MIN_OBJECT_CORRELATION = 0.35
CORRELATION_MARGIN = 0.2  # A match that is this much better elsewhere shows that the object has moved.

# Nothing that stands on the seabed is far taller than it is long.
MAX_HEIGHT_PER_LENGTH = 2.5
ALWAYS_POSSIBLE_HEIGHT_M = 0.5
STEREO_HEIGHT_MARGIN_M = 0.3


class SecondViews:
    """The other views of one frame's ground. Each is decoded at most once, and only if a region needs it."""

    def __init__(
        self, decoded: DecodedFrame, last_searched: DecodedFrame | None, height_m: float | None, camera: CameraSettings
    ) -> None:
        self._decoded = decoded
        self._last_searched = last_searched
        self._height_m = height_m
        self._camera = camera

    def contradict(self, outline: Array, footprint: Footprint) -> bool:
        """Whether any of them shows that the region does not rest on the seabed."""
        decoded = self._decoded
        height_m = self._height_m
        if not self._camera.drop_transients or not height_m:
            return False
        tallest_m = max(ALWAYS_POSSIBLE_HEIGHT_M, MAX_HEIGHT_PER_LENGTH * footprint.box.size_m[0])
        if decoded.partner and contradicts(decoded.partner, decoded, outline, height_m, tallest_m):
            return True
        if footprint.range_source == "stereo":
            above_seabed_m = footprint.box.centre_m[2] - decoded.stereo_frame.local_from_camera[2, 3] + height_m
            tallest_m = max(above_seabed_m, 0) + STEREO_HEIGHT_MARGIN_M
        return any(contradicts(view, decoded, outline, height_m, tallest_m) for view in self._earlier_views())

    def _earlier_views(self) -> Iterator[DecodedFrame]:
        """The last searched frame shows what moves slowly. The frame just before shows the most of the same ground."""
        now = self._decoded.stereo_frame
        if not now.has_pose:
            return
        last = self._last_searched
        if last and last.stereo_frame.has_pose and 0 < now.left.stamp_ns - last.stereo_frame.left.stamp_ns < MAX_AGE_NS:
            yield last
        if self._skipped_before and self._skipped_before.status == "searched":
            yield self._skipped_before

    @cached_property
    def _skipped_before(self) -> DecodedFrame | None:
        skipped = self._decoded.skipped_before
        return DecodedFrame.of(skipped, self._camera) if skipped else None


@dataclass(frozen=True)
class _Warp:
    """The affine map from a frame to another view, for the seabed around one region."""

    centre_px: Array  # of the region
    other_centre_px: Array  # where the other view has the seabed under it
    linear: Array
    parallax_px: Array  # how far the top of the tallest possible object would be shifted, in this frame's pixels

    def matrix(self, origin_px: Array) -> Array:
        """For `cv2.warpAffine`, from a crop of this frame that starts at `origin_px`."""
        return np.column_stack([self.linear, self.other_centre_px + self.linear @ (origin_px - self.centre_px)])


def contradicts(other: DecodedFrame, decoded: DecodedFrame, outline: Array, height_m: float, tallest_m: float) -> bool:
    """True only if the other view shows this very ground, and the region's content is gone from it or has shifted."""
    size_px = np.array(decoded.detail.shape[::-1])
    polygon = (outline * size_px).round().astype(np.int32)
    if cv2.contourArea(polygon) > MAX_FRACTION * size_px.prod():
        return False
    warp = _seabed_warp(other, decoded, (polygon.min(axis=0) + polygon.max(axis=0)) / 2, height_m, tallest_m)
    if warp is None:
        return False

    # Crop the region with a ring of seabed, and warp the other view onto the crop with a margin to search in.
    extent_px = np.ptp(polygon, axis=0).max()
    ring_px = max(12, extent_px // 3)
    low = np.maximum(polygon.min(axis=0) - ring_px, 0)
    high = np.minimum(polygon.max(axis=0) + ring_px, size_px)
    crop = decoded.detail[low[1] : high[1], low[0] : high[0]]
    margin_px = NAVIGATION_ERROR_PX + int(np.abs(warp.parallax_px).max())
    window_px = (high - low + 2 * margin_px).tolist()
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    window = cv2.warpAffine(other.detail, warp.matrix(low - margin_px), window_px, flags=flags)

    # What lies beyond the other view's edge, or is too faint to match, cannot be missed there.
    region = cv2.fillConvexPoly(np.zeros(crop.shape, np.float32), polygon - low, (1,))
    shared = _within_other_view(region, other, warp, low)
    if shared.sum() < region.sum() / 2 or np.square(crop * shared).sum() < MIN_CONTRAST**2 * shared.sum():
        return False

    # Matching the ring takes out the error of navigation.
    ring = 1 - cv2.dilate(region, np.ones((7, 7)))
    near = slice(margin_px - NAVIGATION_ERROR_PX, margin_px + NAVIGATION_ERROR_PX + 1)
    _, ground_correlation, _, best_px = cv2.minMaxLoc(_correlation(window, crop, ring)[near, near])
    if ground_correlation < MIN_GROUND_CORRELATION:
        return False
    foot_px = np.add(best_px, near.start)
    return not _matches_at_rest(_correlation(window, crop, shared), foot_px, warp.parallax_px, extent_px)


def _seabed_warp(
    other: DecodedFrame, decoded: DecodedFrame, centre_px: Array, height_m: float, tallest_m: float
) -> _Warp | None:
    """None without calibrations, or if the two views lie too far apart or differ too much in scale to be matched."""
    points_px = centre_px + np.array([[0, 0], [STEP_PX, 0], [0, STEP_PX], [0, 0]])
    top_m = max(height_m - tallest_m, 0.4 * height_m)
    below_camera_m = np.array([[height_m], [height_m], [height_m], [top_m]])
    seen = _transfer(points_px / decoded.detail.shape[::-1], below_camera_m, decoded.stereo_frame, other.stereo_frame)
    if seen is None or np.abs(seen[0] - 0.5).max() > 1:
        return None
    foot_px, across_px, down_px, top_px = seen * other.detail.shape[::-1]
    linear = np.column_stack([across_px - foot_px, down_px - foot_px]) / STEP_PX
    if not 1 / MAX_AREA_RATIO < abs(np.linalg.det(linear)) < MAX_AREA_RATIO:
        return None
    return _Warp(centre_px, foot_px, linear, np.linalg.solve(linear, top_px - foot_px))


def _transfer(points: Array, below_camera_m: Array, source: StereoFrame, target: StereoFrame) -> Array | None:
    """Where the target frame shows these points of the source. Both are in normalised coordinates."""
    if source.lens is None or target.lens is None:
        return None
    directions = lens.rays(source.lens, points) @ source.local_from_camera[:3, :3].T
    points_m = source.local_from_camera[:3, 3] + directions / -directions[:, 2:] * below_camera_m
    return lens.project(target.lens, transforms.apply(np.linalg.inv(target.local_from_camera), points_m))


def _within_other_view(region: Array, other: DecodedFrame, warp: _Warp, origin_px: Array) -> Array:
    """The part of the region that the other view takes in, whether it lies flat or stands at its tallest."""
    everywhere = np.ones_like(other.detail)
    for shifted_px in (origin_px, origin_px + warp.parallax_px):
        seen = cv2.warpAffine(everywhere, warp.matrix(shifted_px), region.shape[::-1], flags=cv2.WARP_INVERSE_MAP)
        region = cv2.multiply(region, seen)
    return region


def _matches_at_rest(correlation: Array, foot_px: Array, parallax_px: Array, extent_px: int) -> bool:
    """Whether it matches between the seabed and the greatest height that it may have, and not far better elsewhere."""
    top_px = (foot_px + parallax_px).round().astype(int)
    width_px = int(3 + 0.1 * extent_px)
    at_rest = cv2.line(np.zeros(correlation.shape, np.uint8), foot_px.tolist(), top_px.tolist(), (1,), width_px) > 0
    return bool(correlation[at_rest].max() >= max(MIN_OBJECT_CORRELATION, correlation.max() - CORRELATION_MARGIN))


def _correlation(window: Array, crop: Array, mask: Array) -> Array:
    """The normalised cross-correlation of the masked crop, at each offset in the window."""
    energy = cv2.matchTemplate(window * window, mask, cv2.TM_CCORR).clip(0) * np.square(crop * mask).sum()
    return cv2.matchTemplate(window, crop * mask, cv2.TM_CCORR) / (np.sqrt(energy) + mask.sum() + 1)
