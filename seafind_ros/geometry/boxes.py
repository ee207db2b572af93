"""Rectangles on the seabed."""

from dataclasses import dataclass, replace
from math import dist

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.transforms import PlanarTransform

Point = tuple[float, float, float]


def points(rows: Array) -> tuple[Point, ...]:
    return tuple((x, y, z) for x, y, z in rows.tolist())


@dataclass(frozen=True)
class SeabedBox:
    """In metres east, north and up. Its sigma leaves out the error of navigation."""

    corners_m: tuple[Point, ...]  # four, anticlockwise from above
    sigma_m: float

    @staticmethod
    def around(outline_m: Array, sigma_m: float) -> "SeabedBox":
        """The smallest level box around some points."""
        middle = outline_m.mean(axis=0)  # taken off first, since OpenCV works in 32 bits
        rectangle = cv2.boxPoints(cv2.minAreaRect((outline_m - middle)[:, :2].astype(np.float32)))
        return SeabedBox(points(np.pad(rectangle, ((0, 0), (0, 1))) + middle), sigma_m)

    @staticmethod
    def square(centre_m: Point, side_m: float, sigma_m: float) -> "SeabedBox":
        return SeabedBox(
            points(np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * side_m / 2 + centre_m), sigma_m
        )

    @property
    def centre_m(self) -> Point:
        x, y, z = ((a + b) / 2 for a, b in zip(self.corners_m[0], self.corners_m[2], strict=True))
        return x, y, z

    @property
    def size_m(self) -> tuple[float, float]:
        """Length, then width."""
        sides = dist(*self.corners_m[:2]), dist(*self.corners_m[1:3])
        return max(sides), min(sides)

    def transformed(self, transform: PlanarTransform) -> "SeabedBox":
        corners_m = points(transform.points(np.array(self.corners_m)))
        return replace(self, corners_m=corners_m[::-1] if transform.mirrored else corners_m)

    def moved(self, shift_m: complex) -> "SeabedBox":
        return self.transformed(PlanarTransform(shift_m=shift_m))

    def gap_m(self, other: "SeabedBox") -> float:
        """How far this box is from the other. Zero if they overlap."""
        own = np.array(self.corners_m)[:, :2]
        differences = (np.array(other.corners_m)[:, None, :2] - own).reshape(-1, 2)
        # Two convex shapes are as far apart as the set of their differences is from zero.
        return max(0.0, -cv2.pointPolygonTest(cv2.convexHull(differences.astype(np.float32)), (0, 0), measureDist=True))


@dataclass(frozen=True)
class EarthBox:
    """In WGS84, as latitude, longitude and depth. Its sigma holds every error."""

    centre: Point
    corners: tuple[Point, ...]
    sigma_m: float
