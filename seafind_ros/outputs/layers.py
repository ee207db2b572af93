"""A sensor's coverage and mosaic as pictures for the report's map, of bounded size however much ground there is."""

from base64 import b64encode
from typing import Any

import cv2
import numpy as np

from seafind_ros.contacts.manager import ContactManager
from seafind_ros.core.arrays import Array
from seafind_ros.geometry.coverage import BLOCK, CELL_M, Cover
from seafind_ros.sidescan.levels import for_display

MAX_SIDE_PX = 2400
NO_DATA = np.uint8(240)
_SWEPT = {"camera": (255, 160, 30, 90), "sidescan": (110, 190, 60, 50)}  # BGRA
_NOT_COMPARED = (20, 170, 255, 130)
_CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


def map_layers(manager: ContactManager, source: str) -> list[dict[str, Any]]:
    planes, low_m, pixel_m = _drawn(manager, source)
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(planes[..., 0]))
    if not width:
        return []
    cover, levels = cv2.split(np.ascontiguousarray(planes[y : y + height, x : x + width][::-1]))
    box_m = np.array([*(low_m + np.array([x, y]) * pixel_m), width * pixel_m, height * pixel_m]).round(2).tolist()
    palette = np.array([(0, 0, 0, 0), *[_NOT_COMPARED] * (Cover.COMPARED - 1), _SWEPT[source]], np.uint8)
    layers = [{"name": f"{source} coverage", "box": box_m, "url": _url("png", palette[cover.astype(int)])}]
    if source == "sidescan" and levels.any():
        mosaic = np.where(levels > 0, for_display(levels), NO_DATA)
        layers.insert(0, {"name": "mosaic", "box": box_m, "url": _url("jpeg", mosaic)})
    return layers


def _drawn(manager: ContactManager, source: str) -> tuple[Array, Array, float]:
    """Cover and levels in corrected positions, with rows from south to north; their corner; and a pixel's size."""
    georeference = manager.navigator.georeference
    corners_m = np.array(
        [
            georeference.correction(time_s)[0].points((_CORNERS + key) * BLOCK * CELL_M)
            for key, time_s in manager.store.blocks(source)
        ]
    )
    if not len(corners_m):
        return np.zeros((1, 1, 2), np.uint8), np.zeros(2), CELL_M
    low_m, extent_m = corners_m.min(axis=(0, 1)), np.ptp(corners_m, axis=(0, 1))
    pixel_m = max(CELL_M, float(extent_m.max()) / MAX_SIDE_PX)
    planes = np.zeros((*(extent_m[::-1] / pixel_m + 2).astype(int), 2), np.uint8)
    for (cells, _), own_m in zip(manager.ground(source), corners_m, strict=True):
        own_px = (own_m - low_m) / pixel_m
        (x, y), size = own_px.min(axis=0).astype(int), np.ptp(own_px, axis=0).astype(int) + 1
        transform = cv2.getAffineTransform(
            (_CORNERS[:3] * BLOCK - 0.5).astype(np.float32), (own_px[:3] - (x, y) - 0.5).astype(np.float32)
        )
        block = np.dstack([cells.cover, np.asarray(cells.levels)])
        drawn = cv2.warpAffine(block, transform, size.tolist(), flags=cv2.INTER_NEAREST)
        np.copyto(planes[y : y + size[1], x : x + size[0]], drawn, where=drawn[..., :1] > 0)
    return planes, low_m, pixel_m


def _url(kind: str, picture: Array) -> str:
    return f"data:image/{kind};base64,{b64encode(cv2.imencode(f'.{kind}', picture)[1].tobytes()).decode()}"
