"""A stereo frame with its picture decoded, as every camera method starts from it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from seafind_ros.camera import pictures
from seafind_ros.camera.mask import is_dark, is_featureless
from seafind_ros.camera.scorer import Encoding
from seafind_ros.camera.sync import StereoFrame
from seafind_ros.camera.views import windows, zoom
from seafind_ros.camera.visibility import VIEW_PX
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import Picture
from seafind_ros.core.results import FrameResult
from seafind_ros.core.settings import CameraSettings

ASPECT_TOLERANCE = 0.03
_NOTHING = Picture(np.zeros((0, 0, 3), np.uint8), (0, 0))


@dataclass(frozen=True)
class DecodedFrame:
    stereo_frame: StereoFrame
    picture: Picture = _NOTHING
    status: str = "searched"  # or why it will not be
    featureless: bool = False
    tiles: int = 1  # along each side. Above 1, it is searched in tiles as well as whole.
    skipped_before: StereoFrame | None = None  # the frame just before, if that was skipped
    codes: tuple[Encoding, ...] = ()  # of its views
    faults: list[MessageError] = field(default_factory=list)  # with either image

    @staticmethod
    def of(stereo_frame: StereoFrame, settings: CameraSettings) -> "DecodedFrame":
        if status := DecodedFrame.status_without_decoding(stereo_frame, settings):
            return DecodedFrame(stereo_frame, status=status)
        if stereo_frame.dropped:
            return DecodedFrame(stereo_frame, status="dropped")
        try:
            picture = stereo_frame.left.decode()
        except MessageError as error:
            fault = MessageError(f"frame {stereo_frame.left.name}: {error}")
            return DecodedFrame(stereo_frame, status="unreadable", faults=[fault])
        featureless = is_featureless(picture.pixels)
        status = "blank" if featureless and is_dark(picture.pixels) else "searched"
        faults = []
        width, height = picture.size_px
        if stereo_frame.lens and abs(stereo_frame.lens.aspect * height / width - 1) > ASPECT_TOLERANCE:
            faults.append(
                MessageError(f"the calibration is not for images of {width} x {height}, which get no position")
            )
            stereo_frame = replace(stereo_frame, lens=None, rig=None)
        return DecodedFrame(stereo_frame, picture, status, featureless, faults=faults)

    @staticmethod
    def status_without_decoding(stereo_frame: StereoFrame, settings: CameraSettings) -> str:
        """Why the frame need not even be decoded; empty if it must be."""
        if settings.paused:
            return "paused"
        if stereo_frame.altitude_m is not None and stereo_frame.altitude_m > settings.max_range_m:
            return "too_far"
        return ""

    def views(self) -> list[Array]:
        """The pictures to encode: the whole frame, and then its tiles."""
        if self.status != "searched":
            return []
        if self.tiles == 1:
            return [self.picture.pixels]
        large = self.stereo_frame.left.decode(round(zoom(self.tiles) * VIEW_PX)).pixels
        return [self.picture.pixels, *(large[window.within(large.shape)] for window in windows(self.tiles)[1:])]

    def result(self, status: str = "") -> FrameResult:
        """The frame's result, with nothing found yet."""
        left = self.stereo_frame.left
        own_ns = left.stamp_ns - left.clock_offset_ns
        return FrameResult(own_ns, left.name, status or self.status, clock_offset_ns=left.clock_offset_ns)

    @cached_property
    def detail(self) -> Array:
        return pictures.detail(self.picture.pixels)

    @cached_property
    def partner(self) -> "DecodedFrame | None":
        """The right camera's frame. Most are never asked for, and so never decoded."""
        stereo_frame = self.stereo_frame
        if not (stereo_frame.rig and stereo_frame.right):
            return None
        try:
            picture = stereo_frame.right.decode()
        except MessageError as error:  # The left frame is still worth having.
            self.faults.append(MessageError(f"right frame {stereo_frame.right.name}: {error}"))
            return None
        pose = stereo_frame.local_from_camera @ stereo_frame.rig.left_from_right
        return DecodedFrame(
            replace(stereo_frame, lens=stereo_frame.rig.right, rig=None, local_from_camera=pose), picture
        )
