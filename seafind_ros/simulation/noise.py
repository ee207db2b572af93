"""Random fields and colours."""

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array

T = TypeVar("T")


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blotches(rng: Generator, shape: tuple[int, ...], scale_px: float, roughness: float = 0.55) -> Array:
    """Fractal noise of about unit variance, whose largest features are `scale_px` across."""
    height, width = shape[:2]
    field: Array = np.zeros((2, 2), np.float32)
    weight, variance = 1.0, 0.0
    while True:  # each octave is half the scale of the one before
        cells = (int(height / scale_px) + 2, int(width / scale_px) + 2)
        field = cv2.resize(field, cells[::-1], interpolation=cv2.INTER_CUBIC)
        field = field + weight * rng.standard_normal(cells, np.float32)
        variance += weight**2
        scale_px /= 2
        weight *= roughness
        if scale_px < 2 or weight < 0.05:
            return cv2.resize(field, (width, height), interpolation=cv2.INTER_CUBIC) / (0.85 * variance**0.5)


def pick(rng: Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def any_colour(rng: Generator, saturation: float = 1.0) -> Array:
    """A BGR colour in 0..1, of any hue and at most this saturation."""
    hsv = np.array([[[rng.uniform(0, 360), rng.uniform(0, saturation), rng.uniform(0.1, 1)]]], np.float32)
    return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0])


def mix(under: Array, over: Array, alpha: Array) -> Array:
    """Lay `over` on `under`, with an opacity in 0..1 for each pixel."""
    return np.asarray(under + (over - under) * alpha[..., None])
