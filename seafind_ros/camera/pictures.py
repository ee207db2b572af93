"""Small judgements and copies of a picture."""

import cv2
import numpy as np

from seafind_ros.arrays import Array

DARK = 20  # of 255
LEAST_STRUCTURE = 1.6
RIM_PX, FLAT, STEP = 8, 3, 10
DETAIL_PX, THUMBNAIL_PX = 224, 160


def sketch(picture: Array) -> Array:
    """The picture's detail at 64 x 48, without its lighting."""
    small = cv2.resize(
        cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).astype(np.float32), (64, 48), interpolation=cv2.INTER_AREA
    )
    return np.asarray((small - cv2.GaussianBlur(small, (0, 0), 2))[4:-4, 4:-4])


def detail(picture: Array) -> Array:
    """What two views are matched by: grey, without its lighting, at one size whatever the camera's."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    size = np.round(np.multiply(grey.shape[::-1], DETAIL_PX / max(grey.shape))).astype(int)
    small = cv2.resize(cv2.resize(grey, (2 * size).tolist()), size.tolist())  # halving averages, and is quick
    return small - cv2.blur(small.astype(np.float32), (21, 21))


def is_featureless(picture: Array) -> bool:
    """Whether it holds only light and sensor noise. Noise, unlike seabed, averages away in the sketch."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    pixel_noise = cv2.meanStdDev(cv2.subtract(grey[4:], grey[:-4], dtype=cv2.CV_16S))[1].item() / 2**0.5
    averaged_noise = pixel_noise * (64 * 48 / grey.size) ** 0.5
    detail, limit = sketch(picture), LEAST_STRUCTURE * averaged_noise + 0.15
    return bool(detail.std() < limit and np.abs(detail).max() < 5 * limit)  # one small object is a feature too


def is_dark(picture: Array) -> bool:
    return max(cv2.mean(picture)) < DARK


def without_rim(picture: Array) -> Array:
    """Mirror the picture over any stray lines or flat bars along its edges.

    Sensors and recorders leave black, white or coded lines there, which look like the straight edge of something made.
    """
    grey, rims = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), []
    for lines in (grey, grey[::-1], grey.T, grey.T[::-1]):
        flat = np.ptp(lines[: len(lines) // 4, ::4], axis=1) <= FLAT
        bar = int(flat.argmin())
        # A step that runs the whole length of the edge is not the seabed's.
        steps = np.flatnonzero(
            np.abs(np.median(np.diff(lines[: bar + RIM_PX, ::4].astype(int), axis=0), axis=1)) > STEP
        )
        rims.append(int(steps[-1]) + 2 if len(steps) else 0)
    top, bottom, left, right = rims
    return cv2.copyMakeBorder(
        picture[top : -bottom or None, left : -right or None], top, bottom, left, right, cv2.BORDER_REFLECT
    )


def coloured(heat: Array, size_px: tuple[int, int]) -> Array:
    return cv2.applyColorMap(cv2.resize(cv2.convertScaleAbs(heat, alpha=255), size_px), cv2.COLORMAP_INFERNO)


def thumbnails(picture: Array, heat: Array, low: Array, high: Array) -> tuple[bytes, bytes]:
    """JPEGs of a box and its surroundings, and of their heat. The corners are shares of the picture's size."""
    size = np.array(picture.shape[1::-1])
    margin = 0.25 * ((high - low) * size).max() + 12
    start, end = (np.clip(corner, 0, size).astype(int) for corner in (low * size - margin, high * size + margin))
    fitted = np.maximum((end - start) * min(THUMBNAIL_PX / max(end - start), 1), 1).astype(int)
    small = cv2.resize(picture[start[1] : end[1], start[0] : end[0]], fitted.tolist(), interpolation=cv2.INTER_AREA)
    (x0, y0), (x1, y1) = (np.array([start, end]) / size * heat.shape[::-1]).round().astype(int)
    warmth = coloured(heat[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)], tuple((fitted // 3 + 1).tolist()))
    return jpeg(small, 85), jpeg(warmth, 70)


def jpeg(picture: Array, quality: int) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()
