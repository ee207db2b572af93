"""Waterfall pictures: a ping a row, nadir in the middle, port on the left."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan import levels

MIN_SIDE_PX = 32
BAND_PINGS = 50
WATER = 0.5  # of the seabed's usual intensity: anything fainter, next to nadir, is the water column
DROPOUT = 0.4  # of the usual ping's intensity
MASKED_WATER = 0.7  # of the altitude: the rest stays, since the bottom wanders and tall objects show before it


@dataclass(frozen=True)
class WaterfallSide:
    levels: Array  # x runs away from the sonar
    altitudes_px: Array  # the width of the water column in each ping; 0 if there is none


def split(picture: Array) -> tuple[Array, Array]:
    """Port and starboard, each with x running away from the sonar."""
    half = picture.shape[1] // 2
    return picture[:, :half][:, ::-1], picture[:, picture.shape[1] - half :]


def has_nadir(intensity: Array) -> bool:
    """Whether a dark band runs down the middle, and is about as wide on both sides."""
    lit = _lit_pings(intensity)
    if intensity.shape[1] < 2 * MIN_SIDE_PX or not lit.size:
        return False
    narrower, wider = sorted(water_column_px(np.median(side, axis=0)) for side in split(lit))
    return narrower > 0 and wider <= 2 * narrower + 2


def water_column_px(profile: Array) -> int:
    """Where the first dark run of a range profile ends. The transmit pulse may come before it."""
    dark = profile < WATER * np.percentile(profile, 70)
    pulse_px = max(len(profile) // 16, 3)
    if not dark[:pulse_px].any():
        return 0
    start = int(dark.argmax())
    # A thin line in the water, such as the return from the surface, is not the bottom.
    thickness_px = max(len(profile) // 50, 2)
    seabed = np.convolve(~dark[start:], np.ones(thickness_px), "valid") == thickness_px
    return start + int(seabed.argmax()) if seabed.any() else 0


def normalised(intensity: Array) -> WaterfallSide:
    """One side, with the beam pattern and range loss divided out. Black is shadow here, not lack of data."""
    lit = _lit_pings(intensity)
    if not lit.size:
        return WaterfallSide(np.zeros(intensity.shape, np.uint8), np.zeros(len(intensity)))
    profile = np.median(lit, axis=0)
    altitude_px = water_column_px(profile)
    usual = max(float(np.median(profile[altitude_px:])), 1e-3 * float(lit.max()))
    ratio = intensity / np.maximum(gaussian_filter1d(profile, 1.5), WATER * usual)
    altitudes_px = _altitudes_px(intensity, altitude_px)
    valid = np.arange(intensity.shape[1]) >= MASKED_WATER * np.minimum(altitudes_px, altitude_px)[:, None]
    # A tall object's shadow can fill most of a ping too, but then its highlight is there.
    most, brightest = np.percentile(ratio[:, altitude_px:], [80, 98], axis=1)
    valid[(most < DROPOUT) & (brightest < 1)] = False
    return WaterfallSide(levels.to_levels(ratio, valid), altitudes_px)


def _altitudes_px(intensity: Array, usual_px: int) -> Array:
    """Picked in bands of pings, since one ping is too speckled."""
    bands = np.array_split(np.arange(len(intensity)), max(len(intensity) // BAND_PINGS, 1))
    picks_px = [water_column_px(np.median(intensity[band], axis=0)) or usual_px for band in bands]
    return np.interp(np.arange(len(intensity)), [band.mean() for band in bands], picks_px)


def _lit_pings(intensity: Array) -> Array:
    """Those that are not mostly black, as the padding after a line's end is."""
    return intensity[2 * np.count_nonzero(intensity, axis=1) > intensity.shape[1]]
