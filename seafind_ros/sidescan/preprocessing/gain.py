"""Gain normalisation: takes out the beam pattern, the loss with range, and each ping's gain."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from seafind_ros.core.arrays import Array

PROFILE_SIGMA_M = 1.0
GAIN_PINGS = 15
DROPOUT = 0.55  # of the neighbouring pings' gain
FLOOR = 0.2  # keeps shadows from ruling a geometric mean
SHADOW = 0.3  # of a ping's mean
PROFILE_LEAP, ALTITUDE_LEAP = 0.2, 0.2  # in their logarithms
STEADY_M, MEMORY_M, MAX_HOLD_M = 18.0, 40.0, 150.0  # of run


@dataclass(frozen=True)
class View:
    """How a swath was flown."""

    fresh_m: float  # of run since the swath before
    altitude_m: float
    is_turning: bool


class GainNormaliser:
    """For one side of a sonar."""

    def __init__(self, resolution_m: float) -> None:
        self._resolution_m = resolution_m
        self._profile: _RangeProfile | None = None

    def normalised(self, intensity: Array, view: View) -> Array:
        """Pings by ground range, as ratios to their usual level. No data and dropouts are NaN."""
        valid = np.isfinite(intensity)
        values = np.nan_to_num(intensity)
        usual = values.sum() / valid.sum() + 1e-30
        profile = self._range_profile(values, valid, usual)
        if self._profile is None or len(self._profile.profile) != len(profile):
            self._profile = _RangeProfile(profile, view.altitude_m)
        self._profile.update(profile, view)
        ratio = values / (usual * self._profile.profile)

        # A wreck's shadow is left out, or the rest of its pings would be brightened to make up for it.
        lit = valid & (ratio >= SHADOW * ratio.sum(axis=1, keepdims=True) / valid.sum(axis=1, keepdims=True))
        logarithms = np.log(ratio + FLOOR, where=lit, out=np.zeros_like(ratio))
        gains = np.exp(logarithms.sum(axis=1) / np.maximum(lit.sum(axis=1), 1)) - FLOOR
        steady = median_filter(gains, GAIN_PINGS, mode="mirror")
        valid &= (gains > DROPOUT * steady + 1e-6)[:, None]
        return np.where(valid, ratio / np.maximum(steady, 1e-6)[:, None], np.nan).astype(np.float32)

    def _range_profile(self, values: Array, valid: Array, usual: float) -> Array:
        sigma_px = PROFILE_SIGMA_M / self._resolution_m
        counts, sums = (gaussian_filter1d(plane.sum(axis=0, dtype=float), sigma_px) for plane in (valid, values))
        return (sums / usual + 1e-3) / (counts + 1e-3)


class _RangeProfile:
    """The beam pattern and the loss with range, over many swaths.

    A wreck or a trench that lies along the track looks like a beam pattern in any one swath. So where the profile has
    long been steady and then leaps, it is held, for a run as long as the largest wreck.
    """

    def __init__(self, profile: Array, altitude_m: float) -> None:
        self.profile = profile
        self._altitude_m = altitude_m
        self._steady_m = np.zeros(len(profile))  # of run, at each range
        self._held_m = np.zeros(len(profile))

    def update(self, profile: Array, view: View) -> None:
        if view.is_turning or abs(np.log(view.altitude_m / self._altitude_m)) > ALTITUDE_LEAP:
            self._steady_m[:] = 0  # roll and height do move the beam pattern
            self._altitude_m = view.altitude_m
        change = np.log(profile / self.profile)
        overall = np.median(change)
        leapt = np.abs(change - overall) > PROFILE_LEAP
        settled = self._steady_m >= STEADY_M
        held = leapt & settled & (self._held_m < MAX_HOLD_M)
        self._held_m = np.where(held, self._held_m + view.fresh_m, 0)
        self._steady_m = np.where(leapt, self._steady_m * held, self._steady_m + view.fresh_m)

        weight = np.where(settled & ~leapt, min(view.fresh_m / MEMORY_M, 0.5), 0.5) * ~held
        self.profile = self.profile * np.exp(overall / 2 + weight * (change - overall))
