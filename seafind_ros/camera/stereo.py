"""Range from a stereo pair, rectified or not."""

from dataclasses import dataclass

import cv2
import numpy as np

from seafind_ros.camera import lens
from seafind_ros.core.arrays import Array
from seafind_ros.core.records import Calibration

VIEW_PX = 448
NEAREST_M = 0.5
MIN_MATCHES = 60
MATCH_SIGMA_PX = 0.4
SHORTEST_BASELINE_M = 0.005
MIN_MATCHED_FRACTION = 0.1  # Fewer matches than this are chance.
BLOCK_PX = 15
KNOT_PX = 16  # The rectifying map is computed this far apart, and interpolated between.
SURROUNDS_PX = (12, 60)  # the margins round an outline that are tried in rectified_from_camera


@dataclass(frozen=True)
class Rig:
    left: Calibration
    right: Calibration
    left_from_right: Array


class StereoRange:
    """Matches the pictures only where asked, in a rectified view whose x runs from the left camera to the right."""

    def __init__(self, rig: Rig, left: Array, right: Array) -> None:
        baseline = rig.left_from_right[:3, 3]
        across = baseline / np.linalg.norm(baseline)
        down = np.array([-across[1], across[0], 0]) / np.hypot(*across[:2])
        self._rectified_from_left = np.array([across, down, np.cross(across, down)])
        self._sides = (
            (rig.left, left, self._rectified_from_left),
            (rig.right, right, self._rectified_from_left @ rig.left_from_right[:3, :3]),
        )

        edges = lens.rays(rig.left, np.array([[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]])) @ self._rectified_from_left.T
        slopes = (edges[:, :2] / edges[:, 2:]).clip(-1.5, 1.5)
        low, high = slopes.min(axis=0), slopes.max(axis=0)
        self._focal_px = VIEW_PX / (high - low).max()
        self._bounds_px = low * self._focal_px, high * self._focal_px
        self._depth_by_disparity = float(self._focal_px * np.linalg.norm(baseline))
        self._disparities = int(np.clip(self._depth_by_disparity / NEAREST_M // 16 + 1, 1, 12)) * 16

    def at(self, rays: Array) -> tuple[Array, float] | None:
        """A point of the surface within this outline, in the left camera's frame, and its sigma in range."""
        rectified = rays @ self._rectified_from_left.T
        outline = (self._focal_px * rectified[:, :2] / rectified[:, 2:]).clip(*self._bounds_px)
        # A plain object gives no matches of its own; the seabed around it then stands in.
        for surround_px in SURROUNDS_PX:
            low = (outline.min(axis=0) - surround_px).clip(*self._bounds_px).round()
            high = (outline.max(axis=0) + surround_px).clip(*self._bounds_px).round()
            disparity = self._disparity(low, high)
            matched = disparity > 1
            if matched.mean() <= MIN_MATCHED_FRACTION:
                continue
            inside = cv2.fillConvexPoly(np.zeros(matched.shape, np.uint8), (outline - low).astype(np.int32), (1,)) > 0
            for chosen in (matched & inside, matched):
                if chosen.sum() >= MIN_MATCHES:
                    return self._triangulated(disparity, chosen, low)
        return None

    def _triangulated(self, disparity: Array, chosen: Array, origin_px: Array) -> tuple[Array, float]:
        """The middle of the chosen pixels at their median disparity, and its sigma in range."""
        rows, columns = np.nonzero(chosen)
        lower_quartile, median, upper_quartile = np.sort(disparity[chosen])[len(rows) * np.arange(1, 4) // 4]
        depth_m = self._depth_by_disparity / median
        sigma_m = depth_m * np.hypot(MATCH_SIGMA_PX, upper_quartile - lower_quartile) / median
        ray = np.append((origin_px + np.array([columns.mean(), rows.mean()])) / self._focal_px, 1)
        return ray * depth_m @ self._rectified_from_left, float(sigma_m)

    def _disparity(self, low: Array, high: Array) -> Array:
        """Disparities between two corners of the rectified view."""
        # The matcher is blind for half a block all round, and in a band on the left.
        margin = np.array([self._disparities + BLOCK_PX // 2, BLOCK_PX // 2])
        width, height = np.maximum(high - low, 1).astype(int).tolist()
        counts = (margin + np.array([width, height]) + BLOCK_PX) // KNOT_PX + 2
        knots = np.dstack(np.meshgrid(*((np.arange(count + 1) - 0.5) * KNOT_PX - 0.5 for count in counts)))
        directions = np.dstack([knots + low - margin, np.full(knots.shape[:2], self._focal_px)]).reshape(-1, 3)
        views = []
        for calibration, picture, rectified_from_camera in self._sides:
            coarse = (
                lens.project(calibration, directions @ rectified_from_camera).reshape(knots.shape)
                * picture.shape[1::-1]
                - 0.5
            )
            source_px = cv2.resize(coarse.astype(np.float32), None, fx=KNOT_PX, fy=KNOT_PX)[KNOT_PX:, KNOT_PX:]
            source_px = source_px[: height + 2 * margin[1], : width + margin.sum()]
            grey = cv2.remap(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), source_px, None, cv2.INTER_LINEAR)
            views.append(cv2.equalizeHist(grey))  # The two sensors may differ.
        matcher = cv2.StereoBM.create(self._disparities, BLOCK_PX)
        matcher.setSpeckleWindowSize(150)
        matcher.setSpeckleRange(16)
        return matcher.compute(*views)[margin[1] :, margin[0] :][:height, :width] / np.float32(16)
