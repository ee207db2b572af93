"""Reduced copies of a picture: for matching views, and for thumbnails."""

import cv2
import numpy as np

from seafind_ros.core.arrays import Array

DETAIL_PX = 224
THUMBNAIL_PX = 160
THUMBNAIL_MARGIN = 0.25  # round a box, as a fraction of its length
THUMBNAIL_MARGIN_PX = 12  # on top of that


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
    small = cv2.resize(cv2.resize(grey, (2 * size).tolist()), size.tolist())  # Halving averages, and is quick.
    return small - cv2.blur(small.astype(np.float32), (21, 21))


def coloured(heat: Array, size_px: tuple[int, int]) -> Array:
    return cv2.applyColorMap(cv2.resize(cv2.convertScaleAbs(heat, alpha=255), size_px), cv2.COLORMAP_INFERNO)


def thumbnails(picture: Array, heat: Array, low: Array, high: Array) -> tuple[bytes, bytes]:
    """JPEGs of a box and its surroundings, and of their heat. The corners are in normalised coordinates."""
    size = np.array(picture.shape[1::-1])
    margin = THUMBNAIL_MARGIN * ((high - low) * size).max() + THUMBNAIL_MARGIN_PX
    start, end = (np.clip(corner, 0, size).astype(int) for corner in (low * size - margin, high * size + margin))
    fitted = np.maximum((end - start) * min(THUMBNAIL_PX / max(end - start), 1), 1).astype(int)
    small = cv2.resize(picture[start[1] : end[1], start[0] : end[0]], fitted.tolist(), interpolation=cv2.INTER_AREA)
    (x0, y0), (x1, y1) = (np.array([start, end]) / size * heat.shape[::-1]).round().astype(int)
    heatmap = coloured(heat[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)], tuple((fitted // 3 + 1).tolist()))
    return jpeg(small, 85), jpeg(heatmap, 70)


def jpeg(picture: Array, quality: int) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()
