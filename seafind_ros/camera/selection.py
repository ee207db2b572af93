"""Which frames are searched, and how closely. A CPU's time goes on new ground, not on frames."""

from dataclasses import replace
from math import inf

import cv2
import numpy as np

from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.height import Height
from seafind_ros.camera.projection import Projection, ground_outline_m
from seafind_ros.camera.sync import StereoFrame
from seafind_ros.camera.views import windows, zoom
from seafind_ros.camera.visibility import SMALLEST_PX, VIEW_PX
from seafind_ros.core.arrays import Array
from seafind_ros.core.records import SECOND_NS
from seafind_ros.core.settings import Settings

MAX_NEW_FRACTION = 0.45  # of a searched frame's ground. At under a half, every place is in two of them.
CPU_SIZE_FACTOR = 3.0  # times min_size_m. Tiles then begin where ground goes by slowly enough for one core, at 1 m/s.
MAX_UPSCALING = 1.1  # of a tile


class FrameSelector:
    """Goes by stamps and poses, so that a dive gives the same choice live and at any replay speed.

    A frame that may not be needed waits for the next, which shows whether ground would be lost without it.
    """

    def __init__(self, settings: Settings, height: Height, *, on_gpu: bool) -> None:
        self.settings = settings
        self._height = height
        self._on_gpu = on_gpu
        self._waiting: StereoFrame | None = None
        self._skipped: StereoFrame | None = None
        self._searched_m: Array | None = None  # the corners of the last searched frame's ground
        self._searched_ns = 0
        self._views = 1  # that it was searched in

    def add(self, stereo_frame: StereoFrame, spare_views: float = inf) -> list[DecodedFrame]:
        """The frames that are now decided, in order. `spare_views` is how many a node has time for."""
        decoded_frames = []
        covered = self._is_covered(stereo_frame)
        if self._waiting and covered:
            self._skipped = self._waiting
            decoded_frames.append(DecodedFrame(self._waiting.without_pixels(), status="skipped"))
        elif self._waiting:
            decoded_frames.append(self.taken(self._waiting, spare_views))
            covered = self._is_covered(stereo_frame)  # The frame just taken may cover it.
        self._waiting = None
        if covered and not self._is_due(stereo_frame, spare_views):
            self._waiting = stereo_frame
        else:
            decoded_frames.append(self.taken(stereo_frame, spare_views))
        return decoded_frames

    def flush(self) -> list[DecodedFrame]:
        """At the end of a dive, or when the camera falls silent."""
        waiting = self._waiting
        self._waiting = None
        return [self.taken(waiting)] if waiting else []

    def taken(self, stereo_frame: StereoFrame, spare_views: float = inf) -> DecodedFrame:
        """Decode a frame that is to be searched, and choose its tiles."""
        decoded = DecodedFrame.of(stereo_frame, self.settings.camera)
        skipped = self._skipped
        self._skipped = None
        if decoded.status != "searched":
            return decoded
        decoded = replace(decoded, tiles=self._tiles(decoded, spare_views), skipped_before=skipped)
        if not decoded.featureless:
            self._searched_m = self._corners_m(decoded.stereo_frame)
            self._searched_ns = stereo_frame.left.stamp_ns
            self._views = len(windows(decoded.tiles))
        return decoded

    def _is_covered(self, stereo_frame: StereoFrame) -> bool:
        """Whether the last searched frame showed most of this one's ground, and this one shows most of that."""
        camera = self.settings.camera
        if self._on_gpu or not camera.search_interval_s or self._searched_m is None:
            return False
        if DecodedFrame.status_without_decoding(stereo_frame, camera):
            return False
        corners_m = self._corners_m(stereo_frame)
        if corners_m is None:
            return False
        # OpenCV takes single precision, which is too coarse far from the map's origin.
        now, then = ((corners - corners_m[0]).astype(np.float32) for corners in (corners_m, self._searched_m))
        shared_m2, _ = cv2.intersectConvexConvex(now, then)
        return shared_m2 > (1 - MAX_NEW_FRACTION) * max(cv2.contourArea(now), cv2.contourArea(then))

    def _is_due(self, stereo_frame: StereoFrame, spare_views: float) -> bool:
        """Whether there is time to search a frame that brings little new ground."""
        elapsed_s = abs(stereo_frame.left.stamp_ns - self._searched_ns) / SECOND_NS
        has_time = spare_views >= 2 * self._views and not stereo_frame.dropped
        return has_time and elapsed_s >= self.settings.camera.search_interval_s * self._views

    def _corners_m(self, stereo_frame: StereoFrame) -> Array | None:
        """Only the corners of the frame's ground, since distortion can make its whole outline concave."""
        outline_m = ground_outline_m(stereo_frame, self._height.metres(stereo_frame))
        return None if outline_m is None else outline_m[::2, :2]

    def _tiles(self, decoded: DecodedFrame, spare_views: float) -> int:
        """Along each side: as many as show `camera.min_size_m`, if the frame has the pixels and there is time."""
        length_m = Projection(decoded, self.settings).length_m(self._height.metres(decoded.stereo_frame))
        if length_m is None:
            return 1
        camera = self.settings.camera
        smallest_m = length_m * SMALLEST_PX / VIEW_PX
        wanted_m = camera.min_size_m if self._on_gpu else camera.min_size_m * CPU_SIZE_FACTOR
        tiles = 1
        for more in range(2, camera.max_tiles + 1):
            is_wanted = smallest_m / zoom(tiles) > wanted_m
            has_pixels = zoom(more) * VIEW_PX <= MAX_UPSCALING * max(decoded.picture.size_px)
            if is_wanted and has_pixels and len(windows(more)) <= spare_views:
                tiles = more
        return tiles
