"""What stays put in the picture while the seabed goes by: a part of the vehicle, a black border, dirt on the port."""

import cv2
import numpy as np

from seafind_ros.arrays import Array

MEMORY_FRAMES = 8
MOVED, STEADY = 0.3, 0.7  # correlations of one frame's fine detail with the last one's
NOISE = 3.0  # grey levels
LEAST_PATCHES = 4
_AROUND = np.ones((5, 5), np.uint8)


class Fixtures:
    def __init__(self) -> None:
        self._last: Array | None = None
        self._means: Array | None = None  # for each patch: how steady its detail is, and how often it stands out
        self.frames = 0  # in which the view had changed

    def update(self, detail: Array, raised: Array) -> Array:
        """The patches that belong to fixtures, given this frame's detail and the patches that stand out in it."""
        fine, last = detail - cv2.blur(detail, (5, 5)), self._last
        self._last = fine
        if last is None or self._means is None or last.shape != fine.shape or self._means.shape[1:] != raised.shape:
            self._means, self.frames = np.array([np.zeros(raised.shape), raised], np.float32), 0
            return np.zeros(raised.shape, bool)
        alike, energy = (
            cv2.blur(cv2.resize(plane, raised.shape[::-1], interpolation=cv2.INTER_AREA), (3, 3))
            for plane in (fine * last, (fine * fine + last * last) / 2)
        )
        if np.mean(alike > MOVED * energy) < 0.5:  # noqa: PLR2004 (while the vehicle hovers, all is steady)
            self.frames += 1
            self._means[0] += (alike / (energy + NOISE**2) - self._means[0]) / min(self.frames, MEMORY_FRAMES)
            self._means[1] += (raised - self._means[1]) / min(self.frames + 1, MEMORY_FRAMES)
        steady = self._means[0] > STEADY
        if steady.sum() < LEAST_PATCHES:
            return np.zeros(raised.shape, bool)
        # A fixture's plain inside has no detail to be steady, but it always stands out, and its edge is steady.
        _, parts = cv2.connectedComponents((steady | (self._means[1] > 0.6)).astype(np.uint8))  # noqa: PLR2004
        return cv2.dilate(np.isin(parts, parts[steady]).astype(np.uint8), _AROUND) > 0
