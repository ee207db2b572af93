"""Tells a fix that is a measurement from one that is only the vehicle's own dead reckoning.

A NavSts, most INS outputs and a log's own track move exactly as odometry does. Such a fix brings no news, and must not
stop the uncertainty from growing.
"""

from collections import deque
from dataclasses import dataclass
from statistics import median

import numpy as np

from seafind_ros.core.records import Fix
from seafind_ros.geometry.plane import LocalPlane

ROUNDING_M = 0.15  # of a fix, and between its stamp and odometry's
# How far a fix may creep from odometry for each metre run, as another projection makes it. It is given less room if it
# claims to have been measured.
CREEP, CREEP_IF_STATED = 0.008, 0.0035
MIN_STREAK, MIN_CHORD_M = 3, 5.0
CONSECUTIVE_S = 30.0
STALE_M = 0.02
MIN_SCATTER_STEPS = 5
SCATTER_SIGMAS = 2.9  # the median second difference of round white noise


@dataclass(frozen=True)
class Pairing:
    """A fix, with where the vehicle put itself at that moment."""

    time_s: float
    fix: Fix
    local_m: complex
    claimed_m: complex  # with its resets and jumps


class FixCheck:
    def __init__(self) -> None:
        self._last: Pairing | None = None
        self._streak = 0  # of fixes in a row that brought no news
        self._fixes_m = self._odometry_m = 0j  # how far each has moved in that streak
        self._run_m = 0.0
        self._last_misfit_m: complex | None = None
        self._scatter_m: deque[float] = deque(maxlen=15)
        self.rotation: complex | None = None  # from odometry to fixes that are its own copy

    @property
    def has_begun(self) -> bool:
        return self._last is not None

    @property
    def is_reckoned(self) -> bool:
        return self._streak >= MIN_STREAK

    @property
    def scatter_m(self) -> float:
        """The sigma that the fixes really have from one to the next, whatever they state."""
        return median(self._scatter_m) / SCATTER_SIGMAS if len(self._scatter_m) >= MIN_SCATTER_STEPS else 0.0

    def is_news(self, pairing: Pairing) -> bool:
        last, self._last = self._last, pairing
        if last is None:
            return True
        plane, fix = LocalPlane(last.fix.latitude, last.fix.longitude), pairing.fix
        step_m = complex(*plane.metres(np.array([fix.latitude, fix.longitude])))
        # A copy of odometry jumps with it, or does not.
        own_m = min(
            pairing.local_m - last.local_m,
            pairing.claimed_m - last.claimed_m,
            key=lambda own_m: abs(abs(own_m) - abs(step_m)),
        )
        if abs(step_m) < STALE_M < ROUNDING_M < abs(own_m):  # a receiver that has lost its signal, and holds its place
            return False
        self._note_scatter(step_m - own_m, pairing.time_s - last.time_s)

        expected_m = own_m * self._streak_rotation()
        self._fixes_m += step_m
        self._odometry_m += own_m
        self._run_m += abs(own_m)
        creep = CREEP if fix.sigma_m is None else CREEP_IF_STATED
        rounding_m = min(ROUNDING_M, (fix.sigma_m or np.inf) / 4)
        has_crept = abs(abs(self._fixes_m) - abs(self._odometry_m)) > rounding_m + creep * self._run_m
        has_jumped = self._streak > 0 and abs(step_m - expected_m) > 2 * rounding_m + creep * abs(own_m)
        is_after_gap = pairing.time_s - last.time_s > CONSECUTIVE_S and not self.is_reckoned
        if has_crept or has_jumped or (is_after_gap and abs(step_m - own_m) > rounding_m):
            self._streak, self._fixes_m, self._odometry_m, self._run_m = 0, 0j, 0j, 0.0
            return True
        self._streak += 1
        if self.is_reckoned and abs(self._odometry_m) > max(MIN_CHORD_M, self._run_m / 2):
            self.rotation = self._streak_rotation()
        return False

    def _streak_rotation(self) -> complex:
        if min(abs(self._odometry_m), abs(self._fixes_m)) < ROUNDING_M:
            return self.rotation or 1
        ratio = self._fixes_m / self._odometry_m
        return ratio / abs(ratio)

    def _note_scatter(self, misfit_m: complex, step_s: float) -> None:
        if self._last_misfit_m is not None and step_s < CONSECUTIVE_S:
            self._scatter_m.append(abs(misfit_m - self._last_misfit_m))
        self._last_misfit_m = misfit_m
