"""The validity mask: which parts of a frame show seabed. Nothing else is boxed, learned or counted as searched.

It leaves out bars along the edges, the overlays that the model recognises, whatever stays put in the picture while the
seabed goes by, and what the user has painted black. In a blank frame, it leaves out everything.
"""

from pathlib import Path

import cv2
import numpy as np

from seafind_ros.camera.pictures import sketch
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import SettingsError

MIN_SEABED_FRACTION = 0.1  # of a frame. Less is too little to learn from, or to compare the rest with.
DARK_LEVEL = 20  # of 255
MIN_STRUCTURE = 1.6  # times what sensor noise alone would leave in a sketch

BAR_SEARCH_PX = 8  # how far past the flat lines a bar's edge is looked for
MAX_BAR_SPREAD = 3  # grey levels along a flat line
MIN_BAR_STEP = 10  # grey levels

MEMORY_FRAMES = 8
NOISE_LEVELS = 3.0
# These are correlations of one frame's fine detail with the last one's.
MAX_MOVED_CORRELATION = 0.3
MIN_STEADY_CORRELATION = 0.7
HOVERING_FRACTION = 0.5  # If this much of the frame is unchanged, the vehicle is taken to hover.
MIN_STATIC_PATCHES = 4
MIN_RAISED_RATE = 0.6  # of frames, in which the plain inside of a static part scores high
_MARGIN = np.ones((5, 5), np.uint8)


class ValidityMask:
    def __init__(self, drawn_file: str) -> None:
        self._drawn = _read_drawn(Path(drawn_file).expanduser()) if drawn_file else np.zeros((1, 1), np.float32)
        self._drawn_by_grid: dict[tuple[int, ...], Array] = {}  # It may be far larger than a frame's grid of patches.
        self._static = np.zeros((1, 1), bool)
        self._last_detail: Array | None = None
        self._steadiness: Array = np.zeros((0, 0))  # of each patch's detail
        self._raised: Array = np.zeros((0, 0))  # how often each patch scores high
        self.moved_frames = 0  # in which the view had changed

    def so_far(self, grid: tuple[int, ...]) -> Array:
        """What is valid by the user's mask and the frames before, as rows and columns of patches."""
        if grid not in self._drawn_by_grid:
            self._drawn_by_grid[grid] = cv2.resize(self._drawn, grid[::-1], interpolation=cv2.INTER_AREA) > 0
        hidden = self._drawn_by_grid[grid] | resized(self._static, grid)
        return cv2.dilate(hidden.astype(np.uint8), _MARGIN) == 0  # An edge raises the scores beside it.

    def update(self, detail: Array, raised: Array, overlay: Array) -> Array:
        """What is valid in this frame, given its detail, the patches that score high, and those under an overlay."""
        fine = detail - cv2.blur(detail, (5, 5))
        last = self._last_detail
        self._last_detail = fine
        if last is None or last.shape != fine.shape:
            self._steadiness = np.zeros(raised.shape)
            self._raised = raised.astype(float)
            self.moved_frames = 0
        else:
            self._track_steadiness(fine, last, resized(raised, self._raised.shape))
        self._static = self._static_parts()
        return self.so_far(overlay.shape) & ~overlay

    def _track_steadiness(self, fine: Array, last: Array, raised: Array) -> None:
        covariance = _pooled(fine * last, raised.shape)
        energy = _pooled((fine * fine + last * last) / 2, raised.shape)
        # While the vehicle hovers, the seabed is as steady as the vehicle's own parts.
        if np.mean(covariance > MAX_MOVED_CORRELATION * energy) >= HOVERING_FRACTION:
            return
        self.moved_frames += 1
        steadiness = covariance / (energy + NOISE_LEVELS**2)
        self._steadiness = self._steadiness + (steadiness - self._steadiness) / min(self.moved_frames, MEMORY_FRAMES)
        self._raised = self._raised + (raised - self._raised) / min(self.moved_frames + 1, MEMORY_FRAMES)

    def _static_parts(self) -> Array:
        """A part's plain inside has no detail to be steady, but it always scores high, and its edge is steady."""
        steady = self._steadiness > MIN_STEADY_CORRELATION
        if steady.sum() < MIN_STATIC_PATCHES:
            return np.zeros_like(steady)
        _, parts = cv2.connectedComponents((steady | (self._raised > MIN_RAISED_RATE)).astype(np.uint8))
        return np.isin(parts, parts[steady])


def _pooled(plane: Array, grid: tuple[int, ...]) -> Array:
    """The mean over each patch and its neighbours."""
    return cv2.blur(cv2.resize(plane, grid[::-1], interpolation=cv2.INTER_AREA), (3, 3))


def resized(mask: Array, grid: tuple[int, ...]) -> Array:
    return cv2.resize(mask.astype(np.float32), grid[1::-1]) >= 0.5  # noqa: PLR2004


def without_bars(picture: Array) -> tuple[Array, Array]:
    """The picture, mirrored over any stray lines or flat bars along its edges, and which of its pixels those hid.

    Sensors and recorders leave black, white or coded lines there, which look like the straight edge of something made.
    """
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    top, bottom, left, right = (_bar_width_px(lines) for lines in (grey, grey[::-1], grey.T, grey.T[::-1]))
    height, width = grey.shape
    inside = np.s_[top : height - bottom, left : width - right]
    bars = np.ones(grey.shape, bool)
    bars[inside] = False
    return cv2.copyMakeBorder(picture[inside], top, bottom, left, right, cv2.BORDER_REFLECT), bars


def _bar_width_px(lines: Array) -> int:
    """`lines` are the rows or columns of a grey picture, from one edge inwards."""
    flat = np.ptp(lines[: len(lines) // 4, ::4], axis=1) <= MAX_BAR_SPREAD
    edge = lines[: int(flat.argmin()) + BAR_SEARCH_PX, ::4].astype(int)
    # A step that runs the whole length of the edge is not the seabed's.
    steps = np.flatnonzero(np.abs(np.median(np.diff(edge, axis=0), axis=1)) > MIN_BAR_STEP)
    return int(steps[-1]) + 2 if len(steps) else 0


def is_featureless(picture: Array) -> bool:
    """Whether it holds only light and sensor noise. Noise, unlike seabed, averages away in the sketch."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    pixel_noise = cv2.meanStdDev(cv2.subtract(grey[4:], grey[:-4], dtype=cv2.CV_16S))[1].item() / 2**0.5
    averaged_noise = pixel_noise * (64 * 48 / grey.size) ** 0.5
    detail = sketch(picture)
    limit = MIN_STRUCTURE * averaged_noise + 0.15
    return bool(detail.std() < limit and np.abs(detail).max() < 5 * limit)  # One small object is a feature too.


def is_dark(picture: Array) -> bool:
    return max(cv2.mean(picture)) < DARK_LEVEL


def _read_drawn(path: Path) -> Array:
    """1 where the user's image is black. What is transparent in it has not been painted."""
    content = np.fromfile(path, np.uint8) if path.is_file() else np.zeros(0)
    image = cv2.imdecode(content, cv2.IMREAD_UNCHANGED) if content.size else None
    if image is None:
        raise SettingsError(f"camera.mask: {path} is not a readable image")
    pixels = cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)  # from grey or colour, with or without alpha
    brightness = pixels[..., :3].max(axis=2)
    opaque = pixels[..., 3] > 0
    if opaque.all() and not brightness.any():
        raise SettingsError(f"camera.mask: {path} is black all over; it should be white where the frame shows seabed")
    return (opaque & (brightness <= brightness.max() / 2)).astype(np.float32)
