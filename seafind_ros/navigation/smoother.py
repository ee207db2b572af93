"""A Kalman filter and a Rauch-Tung-Striebel smoother for the error of dead reckoning.

Places are complex, east + i north, and errors are round, so variances are those of one axis. The state is:

- the position, in metres from the first fix;
- a set for each metre run, as from a current or a biased DVL;
- an error of heading and scale;
- the part of the fixes' error that persists.

The position is linear in the rotation from odometry's axes to east and north. So each mean is kept as a column that
does not depend on the rotation and a column to multiply by it, and any rotation can be put in afterwards, exactly. A
third column does the same for odometry with its axes exchanged.
"""

from dataclasses import dataclass
from math import exp

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.transforms import swapped

UNKNOWN_M2 = 1e8
SET_LENGTH_M = 1000.0  # over which the set changes
WANDER_M = 20.0  # the run after which the random part of the drift equals the steady part
FIX_MEMORY_S = 60.0
PERSISTING, WHITE = 0.8, 0.6  # parts of a fix's sigma


@dataclass(frozen=True)
class Step:
    """From one knot to the next."""

    displacement_m: complex
    reckoned_m: float  # the distance run that the drift applies to
    duration_s: float
    variance_m2: float
    heading_variance_rad2: float


@dataclass(frozen=True)
class Gaussian:
    mean: Array  # 4 x 3
    covariance: Array


@dataclass(frozen=True)
class RotationEvidence:
    """The log likelihood of a rotation r is Re(conj(r) `pull`) - |r|² `weight` / 2."""

    pull: complex = 0j
    weight: float = 0.0


Evidence = tuple[RotationEvidence, RotationEvidence]  # for the axes as they are read, and exchanged


def initial(drift: float) -> Gaussian:
    return Gaussian(np.zeros((4, 3), complex), np.diag([UNKNOWN_M2, 1, (drift / 2) ** 2 + 1e-10, 1]).astype(complex))


def predict(state: Gaussian, step: Step, drift: float) -> tuple[Gaussian, Array]:
    """The state after a step, and the transition that led there."""
    set_kept, fix_kept = exp(-step.reckoned_m / SET_LENGTH_M), exp(-step.duration_s / FIX_MEMORY_S)
    transition = np.diag([1, set_kept, 1, fix_kept]).astype(complex)
    transition[0, 1] = drift * step.reckoned_m
    transition[0, 2] = step.displacement_m * min(step.reckoned_m / (abs(step.displacement_m) + 1e-9), 1)
    noise = [
        step.variance_m2 + drift**2 * step.reckoned_m * WANDER_M + 1e-6,
        1 - set_kept**2,
        step.heading_variance_rad2 + drift**2 * step.reckoned_m / SET_LENGTH_M / 40,
        1 - fix_kept**2,
    ]
    mean = transition @ state.mean
    mean[0, 1] += step.displacement_m
    mean[0, 2] += swapped(step.displacement_m)
    return Gaussian(mean, transition @ state.covariance @ transition.conj().T + np.diag(noise)), transition


def update(state: Gaussian, evidence: Evidence, fix_m: complex, sigma_m: float) -> tuple[Gaussian, Evidence]:
    observation = np.array([1, 0, 0, PERSISTING * sigma_m])
    cross = state.covariance @ observation
    variance_m2 = float((observation @ cross).real) + (WHITE * sigma_m) ** 2
    innovation = np.array([fix_m, 0, 0]) - observation @ state.mean
    gain = cross / variance_m2
    updated = Gaussian(state.mean + np.outer(gain, innovation), state.covariance - np.outer(gain, cross.conj()))
    free, *rotated = innovation.tolist()
    direct, exchanged = (
        RotationEvidence(old.pull - free * own.conjugate() / variance_m2, old.weight + abs(own) ** 2 / variance_m2)
        for old, own in zip(evidence, rotated, strict=True)
    )
    return updated, (direct, exchanged)


def smooth(filtered: Gaussian, step: Step, following: Gaussian, drift: float) -> Gaussian:
    """A knot's state given every fix, from its filtered state and the next knot's smoothed one."""
    predicted, transition = predict(filtered, step, drift)
    gain = np.linalg.solve(predicted.covariance, transition @ filtered.covariance).conj().T
    return Gaussian(
        filtered.mean + gain @ (following.mean - predicted.mean),
        filtered.covariance + gain @ (following.covariance - predicted.covariance) @ gain.conj().T,
    )
