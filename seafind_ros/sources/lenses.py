"""From a camera's stated intrinsics to a calibration record, with checks of what they claim."""

from dataclasses import dataclass

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import Calibration, Side

OFF_CENTRE, SAME_SCALE = 1.25, 1.15  # ratios of the image's size to twice the principal point
USUAL_SCALES = (1.5, 2, 3, 4, 6, 8, 1 / 1.5, 1 / 2, 1 / 3, 1 / 4, 1 / 6, 1 / 8)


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

        matrix, remark = self._checked_matrix()

        # Pixel centres lie at whole numbers, so the image starts half a pixel before zero.
        left, top, width, height = self.window_px
        width, height = width or self.size_px[0], height or self.size_px[1]
        normalising = np.array([[1 / width, 0, (0.5 - left) / width], [0, 1 / height, (0.5 - top) / height], [0, 0, 1]])
        return Calibration(
            side=side,
            stamp_ns=stamp_ns,
            frame_id=frame_id,
            matrix=normalising @ matrix,
            distortion=np.pad(self.distortion, (0, terms))[:terms],
            fisheye=fisheye,
            rig_from_camera=self.rig_from_camera,
            aspect=width / self.binning[0] / (height / self.binning[1]),
            remark=remark,
        )

    def _checked_matrix(self) -> tuple[Array, str]:
        """The optical axis meets the sensor near its middle. If it seems not to, the matrix is for another size."""
        width, height = self.size_px
        scales = np.array(self.size_px) / np.maximum(2 * self.matrix[:2, 2] + 1, 1e-6)
        if np.abs(np.log(scales)).min() < np.log(OFF_CENTRE) and (scales > 0.5).all():  # noqa: PLR2004
            return self.matrix, ""
        scale = min((*self.binning, *USUAL_SCALES), key=lambda usual: np.abs(np.log(scales / usual)).max())
        if np.abs(np.log(scales / scale)).max() < np.log(SAME_SCALE):
            grown = np.array([[scale, 0, (scale - 1) / 2], [0, scale, (scale - 1) / 2], [0, 0, 1]])
            remark = (
                f"the calibration says that it is for {width} x {height} pixels, but its principal point shows that "
                f"it is for {width / scale:.0f} x {height / scale:.0f}, as if binned or resized twice. It is read so"
            )
            return grown @ self.matrix, remark
        column, row = self.matrix[:2, 2]
        raise MessageError(
            f"the calibration's principal point, at {column:.0f}, {row:.0f}, is far from the middle of its "
            f"{width} x {height} pixels, so it is for another image and boxes get no position"
        )
