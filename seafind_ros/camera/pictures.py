"""Small judgements and copies of a picture."""

import cv2
import numpy as np

from seafind_ros.arrays import Array

DARK = 20  # of 255
LEAST_STRUCTURE = 1.6
RIM_PX, FLAT, STEP = 8, 3, 10
THUMBNAIL_PX = 160


def sketch(picture: Array) -> Array:
    """The picture's detail at 64 x 48, without its lighting."""
    small = cv2.resize(
        cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).astype(np.float32), (64, 48), interpolation=cv2.INTER_AREA
    )
    return np.asarray((small - cv2.GaussianBlur(small, (0, 0), 2))[4:-4, 4:-4])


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


def thumbnail(picture: Array, low: Array, high: Array) -> bytes:
    """A JPEG of a box and its surroundings. The corners are shares of the picture's width and height."""
    size = np.array(picture.shape[1::-1])
    margin = 0.25 * ((high - low) * size).max() + 12
    (x0, y0), (x1, y1) = (np.clip(end, 0, size).astype(int) for end in (low * size - margin, high * size + margin))
    crop = picture[y0:y1, x0:x1]
    fitted = np.maximum(np.array(crop.shape[1::-1]) * min(THUMBNAIL_PX / max(crop.shape), 1), 1).astype(int)
    small = cv2.resize(crop, fitted.tolist(), interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
