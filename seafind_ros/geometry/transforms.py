"""Rigid transforms in space, and in the horizontal plane."""

from dataclasses import dataclass
from math import acos, atan2, sin

import numpy as np

from seafind_ros.core.arrays import Array


def rigid(rotation: Array, translation: Array) -> Array:
    transform = np.eye(4)
    transform[:3, :3] = rotation
    transform[:3, 3] = translation
    return transform


def apply(transform: Array, points: Array) -> Array:
    return np.asarray(points @ transform[:3, :3].T + transform[:3, 3])


def rotation_matrix(quaternion: Array) -> Array:
    """From x, y, z and w. SciPy's takes ten times as long, and this runs for every odometry message."""
    x, y, z, w = (quaternion / np.linalg.norm(quaternion)).tolist()
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray(np.eye(3) + 2 * (w * cross + cross @ cross))


def slerp(first: Array, last: Array, fraction: float) -> Array:
    """The quaternion part of the way between two others, by the shorter way round."""
    first, last = first / np.linalg.norm(first), last / np.linalg.norm(last)
    if first @ last < 0:
        last = -last
    angle = max(acos(min(float(first @ last), 1)), 1e-6)
    return np.asarray((sin((1 - fraction) * angle) * first + sin(fraction * angle) * last) / sin(angle))


def angle_of(direction: complex) -> float:
    """Anticlockwise from east, in radians. `cmath.phase` raises where a tiny angle underflows."""
    return atan2(direction.imag, direction.real)


def swapped(place: complex) -> complex:
    """With east and north exchanged."""
    return complex(place.imag, place.real)


@dataclass(frozen=True)
class PlanarTransform:
    """Mirrors if need be, then rotates, then shifts. Places in the plane are complex: east + i north."""

    rotation: complex = 1 + 0j
    shift_m: complex = 0j
    mirrored: bool = False  # whether the two axes are exchanged

    def __call__(self, place_m: complex) -> complex:
        return self.rotation * (swapped(place_m) if self.mirrored else place_m) + self.shift_m

    @property
    def matrix(self) -> Array:
        """The same as a 4 x 4 transform, which leaves z alone."""
        x, y = (self(axis) - self.shift_m for axis in (1 + 0j, 1j))
        shift_m = complex(self.shift_m)
        return np.array(
            [[x.real, y.real, 0, shift_m.real], [x.imag, y.imag, 0, shift_m.imag], [0, 0, 1, 0], [0, 0, 0, 1]]
        )

    def points(self, points_m: Array) -> Array:
        """Transform east and north along the last axis, and keep any third coordinate."""
        matrix, moved_m = self.matrix, np.array(points_m, float)
        moved_m[..., :2] = moved_m[..., :2] @ matrix[:2, :2].T + matrix[:2, 3]
        return moved_m

    def inverse(self) -> "PlanarTransform":
        rotation = self.rotation if self.mirrored else self.rotation.conjugate()
        return PlanarTransform(rotation, -PlanarTransform(rotation, 0j, self.mirrored)(self.shift_m), self.mirrored)

    def after(self, first: "PlanarTransform") -> "PlanarTransform":
        rotation = first.rotation.conjugate() if self.mirrored else first.rotation
        return PlanarTransform(self.rotation * rotation, self(complex(first.shift_m)), self.mirrored != first.mirrored)
