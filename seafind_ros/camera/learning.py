"""Which patches and which frames the density may learn, on a dive and in training alike."""

from math import dist

import cv2
import numpy as np

from seafind_ros.camera import pictures
from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.mask import MIN_SEABED_FRACTION
from seafind_ros.core.arrays import Array

SAME_VIEW_CORRELATION = 0.7  # of two frames' sketches


def plain_seabed(suspect: Array, valid: Array) -> Array:
    """The patches that are well clear of anything suspect or masked."""
    return cv2.dilate((suspect | ~valid).astype(np.uint8), np.ones((5, 5))) == 0


def learnable_seabed(suspect: Array, valid: Array) -> Array | None:
    """The plain seabed, or None if the frame shows too little of it to learn from."""
    seabed = plain_seabed(suspect, valid)
    if seabed.mean() < MIN_SEABED_FRACTION:
        return None
    return seabed


class MotionGate:
    """Admits a frame only if it shows other ground than the last one admitted, so that hovering teaches nothing."""

    def __init__(self) -> None:
        self._position_m: Array | None = None
        self._sketch: Array | None = None

    def admits(self, decoded: DecodedFrame, step_m: float) -> bool:
        if decoded.stereo_frame.has_pose:
            return self._has_moved(decoded.stereo_frame.local_from_camera[:2, 3], step_m)
        return self._has_changed(pictures.sketch(decoded.picture.pixels))

    def _has_moved(self, position_m: Array, step_m: float) -> bool:
        if self._position_m is not None and dist(position_m, self._position_m) < step_m:
            return False
        self._position_m = position_m
        return True

    def _has_changed(self, sketch: Array) -> bool:
        if self._sketch is not None:
            middle = self._sketch[8:-8, 8:-8]  # It is found again even if the view has shifted a little.
            if cv2.matchTemplate(sketch, middle, cv2.TM_CCOEFF_NORMED).max() > SAME_VIEW_CORRELATION:
                return False
        self._sketch = sketch
        return True
