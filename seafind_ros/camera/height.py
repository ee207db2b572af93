"""The camera's height above the seabed, with stereo as a check on the altimeter and as its stand-in."""

from collections import deque
from statistics import median

from seafind_ros.camera.projection import FRAME, Projection
from seafind_ros.camera.sync import StereoFrame

EVERY_FRAMES = 3  # that are searched
MIDDLE = 0.35 + 0.3 * FRAME
MIN_CHECKS, TOLERANCE = 2, 0.15


class Height:
    def __init__(self) -> None:
        self._frames, self._stereo_m = 0, 0.0
        self._ratios: deque[float] = deque(maxlen=9)

    def update(self, stereo_frame: StereoFrame, ground: Projection) -> float | None:
        if self._frames % EVERY_FRAMES == 0:
            self._stereo_m = max((ground.stereo_height_m(MIDDLE) or (0.0, 0.0))[0], 0)
            if self._stereo_m and (stereo_frame.altitude_m or 0) > 0:
                self._ratios.append(self._stereo_m / (stereo_frame.altitude_m or 1))
        self._frames += 1
        return self.metres(stereo_frame)

    def metres(self, stereo_frame: StereoFrame) -> float | None:
        return max(stereo_frame.altitude_m or self._stereo_m, 0) or None

    def remarks(self) -> list[str]:
        ratios = list(self._ratios)
        if len(ratios) < MIN_CHECKS or abs(median(ratios) - 1) < TOLERANCE:
            return []
        remedy = "set camera.port_index to 1.33 if the cameras were calibrated in air and look through a flat port"
        return [f"stereo range is {median(ratios):.1f} of the altimeter's: check the mounts, and {remedy}"]
