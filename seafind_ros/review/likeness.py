"""A few numbers for how a thumbnail looks, by which the page finds more like one."""

import cv2
import numpy as np

from seafind_ros.core.arrays import Array

SIDE_PX = 48
_MIDDLE = np.s_[10:38, 10:38]  # the rest is mostly the seabed round the object
_COLOUR_EDGES = (-128, -24, -8, -3, 3, 8, 24, 128)  # of CIELAB's a and b, from the thumbnail's median
_LIGHT_EDGES = (-256, -60, -25, -8, 8, 25, 60, 256)
_SLOPE_EDGES = (0, 8, 16, 32, 64, 128, 256, 2048)
_ORDER_EDGES = (0, 0.2, 0.4, 0.6, 0.75, 0.9, 0.97, 1.01)


def appearance(thumbnail: bytes) -> list[int]:
    """Alike pictures give lists that are near by Euclid's distance. Empty if the picture cannot be read."""
    picture = cv2.imdecode(np.frombuffer(thumbnail, np.uint8), cv2.IMREAD_COLOR) if thumbnail else None
    if picture is None:
        return []
    lab = cv2.cvtColor(cv2.resize(picture, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2LAB)
    # Against its surroundings, an object keeps its colour whatever the water's.
    light, green_red, blue_yellow = cv2.split((lab - np.median(lab[::4, ::4], axis=(0, 1))).astype(np.float32))
    across, down = cv2.spatialGradient(np.ascontiguousarray(lab[..., 0]))
    slope = across.astype(np.float32) + 1j * down
    # How far the edges nearby run one way, which tells a rope or a box from a sponge.
    doubled = slope**2
    mean = cv2.blur(np.dstack([doubled.real, doubled.imag, np.abs(doubled)]), (7, 7))
    order = np.hypot(mean[..., 0], mean[..., 1]) / (mean[..., 2] + 1)
    shares = [
        _shares(light, _LIGHT_EDGES),
        _shares(green_red, _COLOUR_EDGES),
        _shares(blue_yellow, _COLOUR_EDGES),
        _shares(np.abs(slope), _SLOPE_EDGES),
        _shares(order, _ORDER_EDGES),
    ]
    return list((99 * np.sqrt(np.concatenate(shares))).astype(int).tolist())


def _shares(values: Array, edges: tuple[float, ...]) -> Array:
    middle = values[_MIDDLE].ravel()
    return np.bincount(np.searchsorted(edges[1:-1], middle), minlength=len(edges) - 1) / middle.size
