"""Rasters of one pass over the seabed, laid out in metres."""

from cmath import rect
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.transforms import PlanarTransform, angle_of
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.networks import inner
from seafind_ros.sidescan.objects import RasterObject, SeabedObject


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

    def placed(self, objects: Iterable[RasterObject]) -> list[SeabedObject]:
        return [
            SeabedObject(self.to_m(found.position_px), found.log_odds, found.length_px * self.resolution_m)
            for found in objects
        ]

    def drawn(self, objects: Iterable[SeabedObject]) -> list[RasterObject]:
        """The reverse of `placed`."""
        drawn = []
        for found in objects:
            x_px, y_px = self.to_px(found.position_m).tolist()
            drawn.append(RasterObject(x_px, y_px, found.log_odds, found.length_m / self.resolution_m))
        return drawn

    @property
    def corners_m(self) -> Array:
        return self.to_m(np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * self.shape[::-1])

    @property
    def bounds_m(self) -> tuple[Array, Array]:
        corners_m = self.corners_m
        return corners_m.min(axis=0), corners_m.max(axis=0)

    def moved(self, shift_m: Array) -> "Grid":
        return replace(self, origin_m=self.origin_m + shift_m)

    def widened(self, margin_px: int) -> "Grid":
        shape = (self.shape[0] + 2 * margin_px, self.shape[1] + 2 * margin_px)
        return replace(self, origin_m=self.to_m(np.full(2, -margin_px)), shape=shape)

    def transformed(self, transform: PlanarTransform) -> "Grid":
        """In another frame. If that is mirrored, this is the grid of the same pixels with their rows reversed."""
        first_px = np.array([0, self.shape[0] - 1 if transform.mirrored else 0])
        along_x = transform(rect(1, self.angle_rad)) - transform.shift_m
        return replace(self, origin_m=transform.points(self.to_m(first_px)), angle_rad=angle_of(along_x))

    def onto(self, other: "Grid") -> Array:
        """The 2 x 3 transform from this grid's pixels to another's."""
        origin, right, down = other.to_px(self.to_m(np.array([[0, 0], [1, 0], [0, 1]])))
        return np.column_stack([right - origin, down - origin, origin])

    def lookup(self, mask: Array, metres: Array) -> Array:
        """A mask's value at these points, and False off the grid."""
        x, y = self.to_px(metres).round().astype(int).T
        inside = (x >= 0) & (x < self.shape[1]) & (y >= 0) & (y < self.shape[0])
        return inside & mask[y % self.shape[0], x % self.shape[1]]


@dataclass(frozen=True)
class Tile:
    grid: Grid
    levels: Array
    number: int  # consecutive along one unbroken pass on one side
    has_look: bool = True  # False in another program's mosaic, which does not say which way the sonar looked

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
