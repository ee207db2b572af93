"""Rasters of one pass over the seabed, laid out in metres."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.networks import inner


@dataclass(frozen=True)
class Grid:
    """Pixels on the ground. In a tile, x runs away from the sonar."""

    origin_m: Array  # east and north of the first pixel's centre
    angle_rad: float  # of x, anticlockwise from east; y is a quarter turn clockwise of it, as in any picture
    resolution_m: float
    shape: tuple[int, int]

    @cached_property
    def _axes(self) -> Array:
        cos, sin = np.cos(self.angle_rad), np.sin(self.angle_rad)
        return np.array([[cos, sin], [sin, -cos]])

    def to_m(self, px: Array) -> Array:
        return px @ self._axes * self.resolution_m + self.origin_m

    def to_px(self, metres: Array) -> Array:
        return (metres - self.origin_m) @ self._axes / self.resolution_m

    def placed(self, spots: Array) -> Array:
        """A network's spots as rows of east, north, log odds and length in metres."""
        return np.column_stack([self.to_m(spots[:, :2]), spots[:, 2], spots[:, 3] * self.resolution_m])

    @property
    def bounds_m(self) -> tuple[Array, Array]:
        corners = self.to_m(np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * self.shape[::-1])
        return corners.min(axis=0), corners.max(axis=0)

    def moved(self, shift_m: Array, margin_px: int = 0) -> "Grid":
        origin_m = self.to_m(np.full(2, -margin_px)) + shift_m
        return replace(self, origin_m=origin_m, shape=(self.shape[0] + 2 * margin_px, self.shape[1] + 2 * margin_px))

    def onto(self, other: "Grid") -> Array:
        """The 2 x 3 transform from this grid's pixels to another's."""
        origin, right, down = other.to_px(self.to_m(np.array([[0, 0], [1, 0], [0, 1]])))
        return np.column_stack([right - origin, down - origin, origin])

    def lookup(self, mask: Array, metres: Array) -> Array:
        """A mask's value at these places, and False off the grid."""
        x, y = self.to_px(metres).round().astype(int).T
        return (
            (x >= 0) & (x < self.shape[1]) & (y >= 0) & (y < self.shape[0]) & mask[y % self.shape[0], x % self.shape[1]]
        )


@dataclass(frozen=True)
class Tile:
    grid: Grid
    levels: Array
    number: int  # consecutive along one unbroken pass on one side

    @cached_property
    def seen(self) -> Array:
        """Where an object would have shown."""
        return inner(self.levels > 0) & ~levels.in_shadow(self.levels)


def composed(tiles: Iterable[Tile], grid: Grid) -> Array:
    """The tiles on another grid. Where they overlap, the earlier in the list shows."""
    mosaic = np.zeros(grid.shape, np.uint8)
    for tile in tiles:
        cv2.copyTo(levels.warped(tile.levels, tile.grid.onto(grid), grid.shape), (mosaic == 0).astype(np.uint8), mosaic)
    return mosaic
