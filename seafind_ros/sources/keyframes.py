"""Which frames of a video show new ground, by the pictures alone."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.records import SECOND_NS

THUMBNAIL_PX = (128, 96)
BLOCK_PX = 16
MIN_SHARED = 0.7  # of a frame, with the last keyframe. Each place is then in three of them.
SAME_GROUND = 0.6  # the correlation that most blocks reach. A turn or a climb lowers it too.
FAINTEST_LEVELS = 0.4  # of detail: less is open water, or bare mud
LONGEST_PAUSE_NS = 5 * SECOND_NS  # between keyframes, even in a hover


@dataclass(frozen=True)
class VideoFrame:
    stamp_ns: int
    name: str
    thumbnail: Array  # grey
    pixels: Callable[[], Array]  # BGR; deferred, since most frames are never searched


class _View:
    def __init__(self, frame: VideoFrame) -> None:
        self.frame = frame
        grey = frame.thumbnail.astype(np.float32)
        detail = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 3)
        self.is_featureless = bool(np.median(_by_block(detail**2)) < FAINTEST_LEVELS**2)
        # At one strength everywhere, so that burned-in text counts for no more than the seabed.
        self.detail = detail / np.sqrt(cv2.blur(detail**2, (9, 9)) + FAINTEST_LEVELS**2)
        self.spectrum = np.fft.rfft2(self.detail)


def keyframes(frames: Iterable[VideoFrame], blind_interval_ns: int) -> Iterator[VideoFrame]:
    """Enough to show all the ground. Where no motion can be seen, one in each `blind_interval_ns`."""
    key: _View | None = None
    waiting: _View | None = None  # the last frame that the keyframe covered, if the view had moved at all
    for view in map(_View, frames):
        is_covered = key is not None and _covers(key, view, blind_interval_ns)
        if waiting and not is_covered:
            key = waiting
            yield key.frame
            is_covered = _covers(key, view, blind_interval_ns)
        waiting = view if key and is_covered and not _agrees(key, view, np.zeros(2, int)) else None
        if not is_covered:
            key = view
            yield key.frame
    if waiting:
        yield waiting.frame


def _covers(key: _View, view: _View, blind_interval_ns: int) -> bool:
    elapsed_ns = view.frame.stamp_ns - key.frame.stamp_ns
    if key.is_featureless and view.is_featureless:
        return elapsed_ns <= blind_interval_ns
    return elapsed_ns <= LONGEST_PAUSE_NS and any(_agrees(key, view, shift_px) for shift_px in _shifts_px(key, view))


def _shifts_px(key: _View, view: _View) -> Iterator[Array]:
    """The two best, since whatever is fixed in the frame makes a peak of its own at no shift."""
    shape = key.detail.shape
    correlation = np.fft.fftshift(np.fft.irfft2(view.spectrum * key.spectrum.conj(), shape))
    for _ in range(2):
        row, column = map(int, np.unravel_index(correlation.argmax(), shape))
        yield np.array([column - shape[1] // 2, row - shape[0] // 2])
        correlation[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3] = 0


def _agrees(key: _View, view: _View, shift_px: Array) -> bool:
    """Block by block, so that text, or a part of the vehicle, cannot carry the whole frame."""
    if np.prod(1 - np.abs(shift_px) / THUMBNAIL_PX) < MIN_SHARED:
        return False
    before, after = key.detail[_shared(-shift_px)], view.detail[_shared(shift_px)]
    correlation = _by_block(before * after) / np.sqrt(_by_block(before**2) * _by_block(after**2) + 1e-6)
    return bool(np.median(correlation) > SAME_GROUND)


def _shared(shift_px: Array) -> tuple[slice, ...]:
    """The rows and columns of a shifted picture that it had before."""
    return tuple(slice(shift, None) if shift >= 0 else slice(shift) for shift in shift_px[::-1].tolist())


def _by_block(plane: Array) -> Array:
    return cv2.resize(plane, (plane.shape[1] // BLOCK_PX, plane.shape[0] // BLOCK_PX), interpolation=cv2.INTER_AREA)
