"""Gain normalisation: takes out the beam pattern, the loss with range, and each ping's gain."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from seafind_ros.core.arrays import Array

PROFILE_SIGMA_M = 1.0
GAIN_PINGS = 15
DROPOUT = 0.55  # of the neighbouring pings' gain
FLOOR = 0.2  # keeps shadows from ruling a geometric mean


class GainNormaliser:
    """For one side of a sonar."""

    def __init__(self, resolution_m: float) -> None:
        self._resolution_m = resolution_m
        self._profile: Array | None = None

    def normalised(self, intensity: Array) -> Array:
        """Pings by ground range, as ratios to their usual level. No data and dropouts are NaN."""
        valid = np.isfinite(intensity)
        values = np.nan_to_num(intensity)
        usual = values.sum() / valid.sum() + 1e-30
        ratio = values / (usual * self._range_profile(values, valid, usual))

        logarithms = np.log(ratio + FLOOR, where=valid, out=np.zeros_like(ratio))
        gains = np.exp(logarithms.sum(axis=1) / valid.sum(axis=1)) - FLOOR
        steady = median_filter(gains, GAIN_PINGS, mode="mirror")
        valid &= (gains > DROPOUT * steady + 1e-6)[:, None]
        return np.where(valid, ratio / np.maximum(steady, 1e-6)[:, None], np.nan).astype(np.float32)

    def _range_profile(self, values: Array, valid: Array, usual: float) -> Array:
        sigma_px = PROFILE_SIGMA_M / self._resolution_m
        counts, sums = (gaussian_filter1d(plane.sum(axis=0, dtype=float), sigma_px) for plane in (valid, values))
        profile = (sums / usual + 1e-3) / (counts + 1e-3)
        # With a memory of earlier swaths, a wreck as long as this one is not taken for the beam pattern.
        if self._profile is not None and len(self._profile) == len(profile):
            profile = np.sqrt(profile * self._profile)
        self._profile = profile
        return profile
