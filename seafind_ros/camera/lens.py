"""Between points of the image and rays from the camera into the water.

Points are in normalised coordinates, which run from 0 to 1 across the image's width and down its height.
"""

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.records import Calibration

# OpenCV's default of 5 iterations is too few for wide lenses.
_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-9)


def rays(lens: Calibration, points: Array) -> Array:
    """The ray through each point, in the optical frame, with z = 1."""
    distorted = points.astype(float).reshape(-1, 1, 2)
    if lens.fisheye:
        ideal = cv2.fisheye.undistortPoints(distorted, lens.matrix, lens.distortion)
    else:
        undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 has merged the two.
        ideal = undistort(distorted, lens.matrix, lens.distortion, R=np.eye(3), P=np.eye(3), criteria=_CONVERGED)
    return np.column_stack([_refracted(ideal.reshape(-1, 2), lens.port_index), np.ones(len(distorted))])


def project(lens: Calibration, directions: Array) -> Array:
    """Where rays in the optical frame meet the image."""
    ideal = _refracted(directions[:, :2] / np.maximum(directions[:, 2:], 1e-6), 1 / lens.port_index)
    project = cv2.fisheye.projectPoints if lens.fisheye else cv2.projectPoints
    ahead = np.column_stack([ideal, np.ones(len(ideal))])[None]
    return project(ahead, np.zeros(3), np.zeros(3), lens.matrix, lens.distortion)[0].reshape(-1, 2)


def _refracted(slopes: Array, index: float) -> Array:
    """Snell's law at a flat port, into a medium that is `index` times as dense."""
    return slopes / np.sqrt(np.maximum(index**2 + (index**2 - 1) * np.square(slopes).sum(axis=1, keepdims=True), 1e-3))
