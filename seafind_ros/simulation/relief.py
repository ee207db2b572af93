"""Solids seen from above, as height fields. Lengths are in halves of the object's length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array

_CANVAS_PX, _CANVAS_REACH = 384, 1.5


@dataclass(frozen=True)
class Relief:
    inside: Array  # distance from the outline, positive inside
    height: Array
    trim: Array  # fraction of the second colour

    def __or__(self, other: "Relief") -> "Relief":
        """Both solids; the higher one shows."""
        on_top = (other.inside > 0) & (other.height >= self.height)
        return Relief(
            np.maximum(self.inside, other.inside),
            np.maximum(self.height, other.height),
            np.where(on_top, other.trim, self.trim),
        )

    def marked(self, where: Array) -> "Relief":
        """With the second colour painted on."""
        return Relief(self.inside, self.height, np.maximum(self.trim, where.astype(np.float32)))

    def embossed(self, pattern: Array) -> "Relief":
        """With these heights added to its surface."""
        return Relief(self.inside, self.height + pattern.astype(np.float32) * (self.inside > 0), self.trim)


Shape = Callable[[Generator, Array, Array], Relief]


def rectangle(x: Array, y: Array, half_length: float, half_width: float) -> Array:
    """Distance from its outline, positive inside."""
    return np.asarray(np.minimum(half_length - np.abs(x), half_width - np.abs(y)))


def slab(inside: Array, thickness: float, bevel: float = 0.02, trim: float = 0.0) -> Relief:
    """A flat-topped solid."""
    return Relief(inside, thickness * np.clip(inside / bevel, 0, 1), np.full_like(inside, trim))


def rounded(inside: Array, radius: Array | float, trim: float = 0.0) -> Relief:
    """A solid of circular section, whose outline lies `radius` from its axis."""
    depth = np.clip(inside, 0, radius)
    return Relief(inside, np.sqrt(np.maximum(depth * (2 * radius - depth), 0)), np.full_like(inside, trim))


def turned(x: Array, y: Array, angle: float) -> tuple[Array, Array]:
    """The same points, in axes that are rotated by this angle in radians."""
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return cos * x + sin * y, cos * y - sin * x


def from_grid(x: Array, pitch: float) -> Array:
    """Distance from the nearest multiple of `pitch`."""
    return np.asarray(np.abs(x - pitch * np.round(x / pitch)))


def strokes(paths: Sequence[Array], x: Array, y: Array) -> Array:
    """Distance from the nearest of these polylines."""
    per_unit = _CANVAS_PX / (2 * _CANVAS_REACH)
    canvas = np.ones((_CANVAS_PX, _CANVAS_PX), np.uint8)
    drawn = [((path + _CANVAS_REACH) * per_unit).round().astype(np.int32) for path in paths]
    cv2.polylines(canvas, drawn, isClosed=False, color=(0,))
    distance = cv2.GaussianBlur(cv2.distanceTransform(canvas, cv2.DIST_L2, 5), (3, 3), 0)
    columns, rows = (((axis + _CANVAS_REACH) * per_unit).astype(np.float32) for axis in (x, y))
    sampled = cv2.remap(distance, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray((sampled - 0.5) / per_unit)
