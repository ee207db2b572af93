"""Dubins paths, for a vehicle that cannot turn tighter than a radius. Points are complex: east + i north."""

from cmath import exp, polar
from collections.abc import Iterator
from dataclasses import dataclass
from math import acos, asin, ceil, pi, tau

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.transforms import angle_of

Pose = tuple[complex, float]  # position, and heading anticlockwise from east
STEP_M, STEP_RAD = 1.0, pi / 12
LEFT, RIGHT = 1, -1


@dataclass(frozen=True)
class _Circle:
    centre: complex
    side: int  # to which the vehicle turns on it
    radius_m: float

    @classmethod
    def through(cls, pose: Pose, side: int, radius_m: float) -> "_Circle":
        position, heading = pose
        return cls(position + side * 1j * radius_m * exp(1j * heading), side, radius_m)

    def arc(self, from_heading: float, to_heading: float) -> Array:
        # The small addition keeps a rounding error from turning no turn into a whole one.
        angle = (self.side * (to_heading - from_heading) + 1e-9) % tau
        steps = ceil(angle / min(STEP_RAD, STEP_M / self.radius_m))
        headings = from_heading + self.side * np.linspace(0, angle, steps + 1)
        return np.asarray(self.centre - self.side * 1j * self.radius_m * np.exp(1j * headings))


def paths(start: Pose, end: Pose, radius_m: float) -> list[Array]:
    """Every turn-straight-turn and turn-turn-turn path, as points at most a step apart; the shortest first."""
    return sorted(_candidates(start, end, radius_m), key=length_m)


def length_m(path: Array) -> float:
    return float(np.abs(np.diff(path)).sum())


def straight(start: complex, end: complex) -> Array:
    return np.linspace(start, end, ceil(abs(end - start) / STEP_M) + 1)


def _candidates(start: Pose, end: Pose, radius_m: float) -> Iterator[Array]:
    start_heading, end_heading = start[1], end[1]
    for first_side, last_side in ((LEFT, LEFT), (RIGHT, RIGHT), (LEFT, RIGHT), (RIGHT, LEFT)):
        first, last = _Circle.through(start, first_side, radius_m), _Circle.through(end, last_side, radius_m)
        apart_m, bearing = polar(last.centre - first.centre)
        same_side = first_side == last_side

        # Turn, straight, turn: the straight is a tangent of both circles, and crosses between them if they differ.
        if same_side or apart_m >= 2 * radius_m:
            heading = bearing if same_side else bearing + first_side * asin(2 * radius_m / apart_m)
            leaving, arriving = first.arc(start_heading, heading), last.arc(heading, end_heading)
            yield np.concatenate([leaving, straight(leaving[-1], arriving[0]), arriving])

        # Turn, turn, turn: a third circle touches both.
        if same_side and apart_m <= 4 * radius_m:
            to_middle = bearing + first_side * acos(apart_m / (4 * radius_m))
            middle = _Circle(first.centre + 2 * radius_m * exp(1j * to_middle), -first_side, radius_m)
            entering = angle_of(middle.centre - first.centre) + first_side * pi / 2
            exiting = angle_of(middle.centre - last.centre) + first_side * pi / 2
            arcs = [first.arc(start_heading, entering), middle.arc(entering, exiting), last.arc(exiting, end_heading)]
            yield np.concatenate(arcs)
