"""The camera's height above the seabed, with stereo as a check on the altimeter and as its stand-in."""

from collections import deque
from statistics import median

from seafind_ros.camera.projection import FRAME, Projection
from seafind_ros.camera.sync import StereoFrame

STEREO_EVERY_FRAMES = 3  # that are searched
MIDDLE = 0.35 + 0.3 * FRAME
MIN_CHECKS = 2
RATIO_TOLERANCE = 0.15


class Height:
    def __init__(self) -> None:
        self._frames = 0
        self._stereo_m = 0.0  # It is 0 while stereo gives no height.
        self._ratios: deque[float] = deque(maxlen=9)  # of the stereo height to the altimeter's

    def update(self, stereo_frame: StereoFrame, projection: Projection) -> float | None:
        if self._frames % STEREO_EVERY_FRAMES == 0:
            self._measure(stereo_frame.altitude_m, projection)
        self._frames += 1
        return self.metres(stereo_frame)

    def metres(self, stereo_frame: StereoFrame) -> float | None:
        height_m = stereo_frame.altitude_m or self._stereo_m
        return height_m if height_m > 0 else None

    def remarks(self) -> list[str]:
        ratios = list(self._ratios)
        if len(ratios) < MIN_CHECKS or abs(median(ratios) - 1) < RATIO_TOLERANCE:
            return []
        remedy = "set camera.port_index to 1.33 if the cameras were calibrated in air and look through a flat port"
        return [f"stereo range is {median(ratios):.1f} of the altimeter's: check the mounts, and {remedy}"]

    def _measure(self, altitude_m: float | None, projection: Projection) -> None:
        measured = projection.stereo_height_m(MIDDLE)
        self._stereo_m = max(measured[0], 0.0) if measured else 0.0
        if self._stereo_m > 0 and altitude_m is not None and altitude_m > 0:
            self._ratios.append(self._stereo_m / altitude_m)
