"""Paths between two poses for a vehicle that cannot turn tighter than a radius. Places are complex: east + i north."""

from cmath import exp, phase
from collections.abc import Iterator
from math import acos, asin, ceil, pi, tau

import numpy as np

from seafind_ros.core.arrays import Array

Pose = tuple[complex, float]  # place, and heading anticlockwise from east
STEP_M, STEP_RAD = 1.0, pi / 12


def paths(start: Pose, end: Pose, radius_m: float) -> list[Array]:
    """Every turn-straight-turn and turn-turn-turn path, as places at most a step apart; the shortest first."""
    return sorted(_candidates(start, end, radius_m), key=length_m)


def length_m(path: Array) -> float:
    return float(np.abs(np.diff(path)).sum())


def straight(start: complex, end: complex) -> Array:
    return np.linspace(start, end, ceil(abs(end - start) / STEP_M) + 1)


def _candidates(start: Pose, end: Pose, radius_m: float) -> Iterator[Array]:
    def arc(centre: complex, side: int, first: float, last: float) -> Array:
        """From one heading to another, turning left (side 1) or right (-1)."""
        turn = (side * (last - first) + 1e-9) % tau
        headings = first + side * np.linspace(0, turn, ceil(turn / min(STEP_RAD, STEP_M / radius_m)) + 1)
        return np.asarray(centre - side * 1j * radius_m * np.exp(1j * headings))

    for first, last in ((1, 1), (-1, -1), (1, -1), (-1, 1)):
        a, b = (at + side * 1j * radius_m * exp(1j * heading) for (at, heading), side in ((start, first), (end, last)))
        apart_m, bearing = abs(b - a), phase(b - a)
        if first == last or apart_m >= 2 * radius_m:
            heading = bearing + (0 if first == last else first * asin(2 * radius_m / apart_m))
            out, back = arc(a, first, start[1], heading), arc(b, last, heading, end[1])
            yield np.concatenate([out, straight(out[-1], back[0]), back])
        if first == last and apart_m <= 4 * radius_m:
            between = a + 2 * radius_m * exp(1j * (bearing + first * acos(apart_m / (4 * radius_m))))
            one, two = (phase(between - centre) + first * pi / 2 for centre in (a, b))
            yield np.concatenate(
                [arc(a, first, start[1], one), arc(between, -first, one, two), arc(b, last, two, end[1])]
            )
