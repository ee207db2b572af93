"""Between places in the image, as shares of its width and height, and rays from the camera."""

import cv2
import numpy as np

from seafind_ros.arrays import Array
from seafind_ros.records import Calibration

_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-9)  # the default 5 rounds miss on wide lenses


def rays(lens: Calibration, places: Array) -> Array:
    """The ray through each place, in the optical frame, with z = 1."""
    distorted = places.astype(float).reshape(-1, 1, 2)
    if lens.fisheye:
        ideal = cv2.fisheye.undistortPoints(distorted, lens.matrix, lens.distortion)
    else:
        undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # one function since OpenCV 5
        ideal = undistort(distorted, lens.matrix, lens.distortion, R=np.eye(3), P=np.eye(3), criteria=_CONVERGED)
    return np.column_stack([ideal.reshape(-1, 2), np.ones(len(distorted))])


def remapping(
    lens: Calibration, size_px: tuple[int, int], turn: Array, pinhole: Array, out_px: tuple[int, int]
) -> tuple[Array, Array]:
    """Maps for cv2.remap, from a picture of `size_px` to the view of an ideal camera that is turned from this one."""
    to_pixels = np.array([[size_px[0], 0, -0.5], [0, size_px[1], -0.5], [0, 0, 1]])
    module = cv2.fisheye if lens.fisheye else cv2
    maps = module.initUndistortRectifyMap(to_pixels @ lens.matrix, lens.distortion, turn, pinhole, out_px, cv2.CV_16SC2)
    return maps[0], maps[1]
