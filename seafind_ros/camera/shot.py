"""An exposure with its picture decoded, as every camera method starts from it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from seafind_ros.camera import pictures
from seafind_ros.camera.exposure import Exposure
from seafind_ros.camera.mask import is_dark, is_featureless
from seafind_ros.camera.model import Code
from seafind_ros.camera.views import windows, zoom
from seafind_ros.camera.visibility import VIEW_PX
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import Picture
from seafind_ros.core.results import FrameResult
from seafind_ros.core.settings import CameraSettings

ASPECT_SLACK = 0.03
_NOTHING = Picture(np.zeros((0, 0, 3), np.uint8), (0, 0))


@dataclass(frozen=True)
class Shot:
    exposure: Exposure
    picture: Picture = _NOTHING
    status: str = "searched"  # or why it will not be
    featureless: bool = False
    tiles: int = 1  # a side, that it is searched in as well as whole
    skipped_before: Exposure | None = None  # the frame just before, which only a region's second view decodes
    codes: tuple[Code, ...] = ()  # of its views
    faults: list[MessageError] = field(default_factory=list)  # with either image

    @staticmethod
    def of(exposure: Exposure, settings: CameraSettings) -> "Shot":
        if excuse := Shot.excuse(exposure, settings):
            return Shot(exposure, status=excuse)
        if exposure.dropped:
            return Shot(exposure, status="dropped")
        try:
            picture = exposure.left.decode()
        except MessageError as error:
            return Shot(exposure, status="unreadable", faults=[MessageError(f"frame {exposure.left.name}: {error}")])
        featureless = is_featureless(picture.pixels)
        black = featureless and is_dark(picture.pixels)
        shot, (width, height) = Shot(exposure, picture, "blank" if black else "searched", featureless), picture.size_px
        if exposure.lens and abs(exposure.lens.aspect * height / width - 1) > ASPECT_SLACK:
            shot.faults.append(
                MessageError(f"the calibration is not for images of {width} x {height}, which get no position")
            )
            return replace(shot, exposure=replace(exposure, lens=None, rig=None))
        return shot

    @staticmethod
    def excuse(exposure: Exposure, settings: CameraSettings) -> str:
        """Why it is not even to be decoded, if so."""
        if settings.paused:
            return "paused"
        return "too_far" if (exposure.altitude_m or 0) > settings.max_range_m else ""

    def views(self) -> list[Array]:
        """The pictures to encode: the whole frame, and then its tiles."""
        if self.status != "searched":
            return []
        if self.tiles == 1:
            return [self.picture.pixels]
        large = self.exposure.left.decode(round(zoom(self.tiles) * VIEW_PX)).pixels
        return [self.picture.pixels, *(large[window.within(large.shape)] for window in windows(self.tiles)[1:])]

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
