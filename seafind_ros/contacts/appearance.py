"""Whether two passes show the same seabed around an object. Objects may be alike, but their surroundings are not."""

from functools import lru_cache

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.observations import Patch

SIDE_PX, REACH_PX = 64, 5  # that patches are compared at, and how far apart their middles may be
OBJECT_FRACTION = 0.2  # of a patch's side: the radius that the object and its shadow take up
MIN_OVERLAP_PX = 400
PEAK_RADIUS_PX, CHANCE_SIGMAS = 3, 4.0  # of a true match, and the highest that chance gives elsewhere
RINGING_PX = 2
MIN_TEXTURE = 1.0  # grey levels. Plainer ground says nothing either way.
# Correlations, as multiples of what chance gives; and the log odds that each lends. Light from another side can make
# the same ground look different, so a mismatch says less than a match.
SAME_SIGMAS, DIFFERENT_SIGMAS = 8.0, 5.5
SAME_LOG_ODDS, DIFFERENT_LOG_ODDS = 9.0, -2.5


@lru_cache(4096)
def appearance_log_odds(first: Patch | None, second: Patch | None) -> float:
    if first is None or second is None:
        return 0.0
    sigmas = match_sigmas(first, second)
    if sigmas is None:
        return 0.0
    return float(np.interp(sigmas, [DIFFERENT_SIGMAS, SAME_SIGMAS], [DIFFERENT_LOG_ODDS, SAME_LOG_ODDS]))


def match_sigmas(first: Patch, second: Patch) -> float | None:
    """The best correlation of the two surroundings, over that of noise. None if they share too little, or are plain."""
    side_m = min(first.side_m, second.side_m)
    one, other = _texture(first, side_m), _texture(second, side_m)
    if one is None or other is None:
        return None

    def correlated(fixed: Array, moving: Array) -> Array:
        return cv2.matchTemplate(np.pad(moving, REACH_PX), fixed, cv2.TM_CCORR)

    overlap_px = correlated((one != 0).astype(np.float32), (other != 0).astype(np.float32))
    if overlap_px[REACH_PX, REACH_PX] < MIN_OVERLAP_PX:
        return None
    sigmas = correlated(one, other) / np.sqrt(np.maximum(overlap_px, MIN_OVERLAP_PX))
    # Ripples fit as well at other shifts, so a peak counts only by what it has over its rivals.
    row, column = np.unravel_index(sigmas.argmax(), sigmas.shape)
    rows, columns = np.indices(sigmas.shape)
    rival = sigmas[np.hypot(rows - row, columns - column) > PEAK_RADIUS_PX].max()
    return float(sigmas.max() - max(rival - CHANCE_SIGMAS, 0))


def _texture(patch: Patch, side_m: float) -> Array | None:
    """The middle of a patch, whitened, with a variance of 1, and with 0 for the object and for no data."""
    grey = cv2.imdecode(np.frombuffer(patch.png, np.uint8), cv2.IMREAD_GRAYSCALE) if patch.png else None
    if grey is None:
        return None
    scale = SIDE_PX / len(grey) * patch.side_m / side_m
    shift = (SIDE_PX - 1) / 2 - scale * (len(grey) - 1) / 2
    planes = np.dstack([grey, grey > 0]).astype(np.float32)
    levels, cover = cv2.split(cv2.warpAffine(planes, np.array([[scale, 0, shift], [0, scale, shift]]), (SIDE_PX,) * 2))
    radii = np.hypot(*(np.indices(levels.shape) - (SIDE_PX - 1) / 2))
    valid = ((cover > 0.99) & (radii > OBJECT_FRACTION * scale * len(grey))).astype(np.float32)  # noqa: PLR2004
    if valid.sum() < MIN_OVERLAP_PX:
        return None
    lighting = cv2.GaussianBlur(levels * valid, (0, 0), 3) / (cv2.GaussianBlur(valid, (0, 0), 3) + 1e-3)
    detail = (levels - lighting) * valid
    if detail[valid > 0].std() < MIN_TEXTURE:
        return None
    # Whitening stops ripples, which are alike everywhere, from passing for the same place.
    spectrum = np.fft.fft2(detail)
    strength = np.fft.ifftshift(cv2.GaussianBlur(np.fft.fftshift(np.abs(spectrum)), (0, 0), 1))
    # It rings along the edges of the valid ground, which are alike in every patch.
    valid = cv2.erode(valid, np.ones((2 * RINGING_PX + 1,) * 2), borderValue=0)
    if valid.sum() < MIN_OVERLAP_PX:
        return None
    white = np.fft.ifft2(spectrum / (strength + np.median(strength))).real * valid
    return np.asarray((white / white[valid > 0].std()).clip(-2.5, 2.5), np.float32)
