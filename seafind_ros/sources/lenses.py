"""From a camera's stated intrinsics to a calibration record, with checks of what they claim."""

from dataclasses import dataclass

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import Calibration, Side


@dataclass(frozen=True)
class Intrinsics:
    """As a CameraInfo or a calibration file states them."""

    size_px: tuple[int, int]
    matrix: Array
    distortion: Array
    model: str = "plumb_bob"
    rig_from_camera: Array | None = None
    window_px: tuple[int, int, int, int] = (0, 0, 0, 0)  # left, top, width and height; 0 for the whole sensor
    binning: tuple[int, int] = (1, 1)

    def record(self, side: Side, stamp_ns: int, frame_id: str) -> Calibration:
        is_finite = np.isfinite([*self.distortion, *self.matrix.flat]).all()
        if not is_finite or min(*self.matrix.diagonal(), *self.size_px) <= 0:
            raise MessageError("a calibration holds an impossible focal length or size, or values that are not finite")
        fisheye = self.model in ("equidistant", "fisheye")
        terms = 4 if fisheye else 14
        is_known = fisheye or self.model in ("plumb_bob", "rational_polynomial", "radtan", "")
        if self.distortion[terms if is_known else 0 :].any():
            raise MessageError(f"unknown distortion model {self.model!r} with {len(self.distortion)} terms")

        # Pixel centres lie at whole numbers, so the image starts half a pixel before zero.
        left, top, width, height = self.window_px
        width, height = width or self.size_px[0], height or self.size_px[1]
        normalising = np.array([[1 / width, 0, (0.5 - left) / width], [0, 1 / height, (0.5 - top) / height], [0, 0, 1]])
        return Calibration(
            side=side,
            stamp_ns=stamp_ns,
            frame_id=frame_id,
            matrix=normalising @ self.matrix,
            distortion=np.pad(self.distortion, (0, terms))[:terms],
            fisheye=fisheye,
            rig_from_camera=self.rig_from_camera,
            aspect=width / self.binning[0] / (height / self.binning[1]),
        )
