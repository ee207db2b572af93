"""An exposure with its picture decoded, as every camera method starts from it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from seafind_ros.arrays import Array
from seafind_ros.camera import pictures
from seafind_ros.camera.exposure import Exposure
from seafind_ros.camera.vae import Code
from seafind_ros.errors import MessageError
from seafind_ros.findings import FrameResult
from seafind_ros.records import Picture
from seafind_ros.settings import CameraSettings

ASPECT_SLACK = 0.03
_NOTHING = Picture(np.zeros((0, 0, 3), np.uint8), (0, 0))


@dataclass(frozen=True)
class Shot:
    exposure: Exposure
    picture: Picture = _NOTHING
    status: str = "searched"  # or why it will not be
    featureless: bool = False
    code: Code | None = None
    faults: list[MessageError] = field(default_factory=list)  # with either image

    @staticmethod
    def of(exposure: Exposure, settings: CameraSettings) -> "Shot":
        if settings.paused or (exposure.altitude_m or 0) > settings.max_range_m:
            return Shot(exposure, status="paused" if settings.paused else "too_far")
        try:
            picture = exposure.left.decode()
        except MessageError as error:
            return Shot(exposure, status="unreadable", faults=[MessageError(f"frame {exposure.left.name}: {error}")])
        featureless = pictures.is_featureless(picture.pixels)
        black = featureless and pictures.is_dark(picture.pixels)
        shot, (width, height) = Shot(exposure, picture, "blank" if black else "searched", featureless), picture.size_px
        if exposure.lens and abs(exposure.lens.aspect * height / width - 1) > ASPECT_SLACK:
            shot.faults.append(
                MessageError(f"the calibration is not for images of {width} x {height}, which get no position")
            )
            return replace(shot, exposure=replace(exposure, lens=None, rig=None))
        return shot

    def result(self, status: str = "") -> FrameResult:
        """With nothing found yet."""
        return FrameResult(self.exposure.left.stamp_ns, self.exposure.left.name, status or self.status)

    @cached_property
    def detail(self) -> Array:
        return pictures.detail(self.picture.pixels)

    @cached_property
    def partner(self) -> "Shot | None":
        """The right camera's shot. Most are never asked for, and so never decoded."""
        exposure = self.exposure
        if not (exposure.rig and exposure.right):
            return None
        try:
            picture = exposure.right.decode()
        except MessageError as error:  # the left frame is still worth having
            self.faults.append(MessageError(f"right frame {exposure.right.name}: {error}"))
            return None
        pose = exposure.map_from_camera @ exposure.rig.left_from_right
        return Shot(replace(exposure, lens=exposure.rig.right, rig=None, map_from_camera=pose), picture)
