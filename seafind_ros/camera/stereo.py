"""Range from a stereo pair, rectified or not."""

from dataclasses import dataclass

import cv2
import numpy as np

from seafind_ros.arrays import Array
from seafind_ros.camera import lens
from seafind_ros.records import Calibration

VIEW_PX = 448
NEAREST_M = 0.5
LEAST_MATCHES = 60
MATCH_SIGMA_PX = 0.4
SHORTEST_BASELINE_M = 0.005


@dataclass(frozen=True)
class Rig:
    left: Calibration
    right: Calibration
    left_from_right: Array


class StereoRange:
    """Matches both pictures in a common view, whose x runs from the left camera to the right."""

    def __init__(self, rig: Rig, left: Array, right: Array) -> None:
        baseline = rig.left_from_right[:3, 3]
        across = baseline / np.linalg.norm(baseline)
        down = np.cross([0, 0, 1], across)
        down /= np.linalg.norm(down)
        self._turn = np.array([across, down, np.cross(across, down)])

        sides = lens.rays(rig.left, np.array([[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]])) @ self._turn.T
        low, high = (np.clip(end(sides[:, :2] / sides[:, 2:], axis=0), -1.5, 1.5) for end in (np.min, np.max))
        focal_px = VIEW_PX / (high - low).max()
        self._pinhole = np.array([[focal_px, 0, -low[0] * focal_px], [0, focal_px, -low[1] * focal_px], [0, 0, 1]])
        self._depth_by_disparity = float(focal_px * np.linalg.norm(baseline))
        disparities = int(np.clip(self._depth_by_disparity / NEAREST_M // 16 + 1, 1, 12)) * 16
        # The matcher is blind in a band on the left, so the view gets that much margin.
        self._pinhole[0, 2] += disparities
        width, height = ((high - low) * focal_px).astype(int).tolist()
        size_px = (width + disparities, height)

        def rectified(calibration: Calibration, picture: Array, turn: Array) -> Array:
            maps = lens.remapping(calibration, picture.shape[1::-1], turn, self._pinhole, size_px)
            grey = cv2.equalizeHist(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY))  # the two sensors may differ
            return cv2.remap(grey, *maps, cv2.INTER_LINEAR)

        matcher = cv2.StereoBM.create(disparities, 15)
        matcher.setSpeckleWindowSize(150)
        matcher.setSpeckleRange(16)
        views = (
            rectified(rig.left, left, self._turn),
            rectified(rig.right, right, self._turn @ rig.left_from_right[:3, :3]),
        )
        self._disparity = matcher.compute(*views) / np.float32(16)

    def at(self, rays: Array) -> tuple[Array, float] | None:
        """A point of the surface within this outline, in the left camera's frame, and its sigma in range."""
        turned = rays @ self._turn.T
        outline = (turned / turned[:, 2:] @ self._pinhole.T)[:, :2].clip(-1e4, 1e4)
        inside = cv2.fillConvexPoly(np.zeros(self._disparity.shape, np.uint8), outline.astype(np.int32), (1,))
        matched = self._disparity > 1
        if matched.mean() < 0.1:  # noqa: PLR2004 (so few matches are chance)
            return None
        # A plain object gives no matches of its own; the seabed around it then stands in.
        for reach_px in (1, 31, 121):
            rows, columns = np.nonzero(matched & (cv2.dilate(inside, np.ones((reach_px, reach_px), np.uint8)) > 0))
            if len(rows) >= LEAST_MATCHES:
                low, middle, high = np.percentile(self._disparity[rows, columns], [25, 50, 75])
                depth_m = self._depth_by_disparity / middle
                ray = np.linalg.solve(self._pinhole, [np.median(columns), np.median(rows), 1])
                return ray * depth_m @ self._turn, float(depth_m * np.hypot(MATCH_SIGMA_PX, high - low) / middle)
        return None
