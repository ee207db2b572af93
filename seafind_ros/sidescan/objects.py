"""Objects that a sonar shows: in a raster's pixels, and on the seabed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from seafind_ros.core.arrays import Array
from seafind_ros.core.settings import SidescanSettings


@dataclass(frozen=True)
class RasterObject:
    x_px: float
    y_px: float
    log_odds: float
    length_px: float

    @property
    def position_px(self) -> Array:
        return np.array([self.x_px, self.y_px])

    @property
    def pixel(self) -> tuple[int, int]:
        """Its row and column."""
        return round(self.y_px), round(self.x_px)


@dataclass(frozen=True, eq=False)
class SeabedObject:
    position_m: Array  # east and north
    log_odds: float
    length_m: float

    def moved(self, shift_m: Array) -> "SeabedObject":
        return replace(self, position_m=self.position_m + shift_m)


def positions_m(objects: Iterable[SeabedObject]) -> Array:
    return np.reshape([found.position_m for found in objects], (-1, 2))


def is_reportable(log_odds: float, length_m: float, settings: SidescanSettings) -> bool:
    return bool(expit(log_odds) >= settings.min_confidence and settings.min_size_m <= length_m <= settings.max_size_m)
