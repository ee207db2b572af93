"""Whether the camera has flown onto an object that is larger than its view.

The plain inside of one can score like sand. So it is told by coming after a large region, and by not looking like the
seabed that came before.
"""

from math import dist

import numpy as np

from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.core.arrays import Array

LARGE, MOSTLY = 0.25, 0.5  # shares of a frame
UNLIKE = np.log([1.12, 1.12, 1.12, 1.5])  # ratios of blue, green, red and detail


class Overflight:
    def __init__(self) -> None:
        self._seabed: DecodedFrame | None = None  # the last that showed nothing, or failing that, mostly seabed
        self._sure_m: Array | None = None  # where the object last passed the threshold

    def goes_on(self, decoded: DecodedFrame, longest_m: float) -> bool:
        if self._sure_m is None or dist(decoded.stereo_frame.map_from_camera[:2, 3], self._sure_m) > longest_m:
            return False
        return self._seabed is None or bool((np.abs(_looks(decoded) - _looks(self._seabed)) > UNLIKE).any())

    def note(self, decoded: DecodedFrame, share: float, *, sure: bool) -> None:
        """Take in how much of a frame its reported regions covered."""
        if share == 0 or (self._seabed is None and share < MOSTLY):
            self._seabed = decoded
        if share <= LARGE or not decoded.stereo_frame.has_pose:
            self._sure_m = None
        elif sure:
            self._sure_m = decoded.stereo_frame.map_from_camera[:2, 3]


def _looks(decoded: DecodedFrame) -> Array:
    colour = np.median(decoded.picture.pixels[::8, ::8], axis=(0, 1))
    return np.log([*(colour + 1), np.median(np.abs(decoded.detail[::2, ::2])) + 0.5])
