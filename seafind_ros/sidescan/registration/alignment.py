"""Aligning two passes: a bounded search, then block matching, then LKU-Net."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np
from scipy import fft
from scipy.special import expit

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.networks import Networks

TURNS_DEG = np.arange(-4, 4.1, 1.0)
MIN_OVERLAP = 0.15  # of the fixed raster's data
FOUND, WORTH_TRYING = 0.5, 0.1  # confidences
CLEAR_GAIN, CLEAR_OVERLAP = 2.05, 0.6
SPECKLE_AGREEMENT = 0.04  # what those steps usually make of bare speckle; one control alone can fall well short
CHANCE_SIGMAS = 3.9  # the best of many fits between two patches of speckle
UNSURE = 0.3  # the weight of a block's old flow against its evidence
PRIOR = 0.5  # the share that a fit loses at the greatest shift
TURN_SIGMA_DEG = 1.8
RIVAL_PX = 12  # at half size: a peak further than this from the best is another answer
BLOCK_PX, BLOCK_REACH_PX = 8, 10  # at half size


@dataclass(frozen=True)
class Alignment:
    flow: Array  # from each fixed pixel to the same seabed in the moving raster, less its margin
    confidence: float

    @property
    def found(self) -> bool:
        return self.confidence >= FOUND


def align(fixed: Array, moving: Array, networks: Networks | None) -> Alignment:
    """`moving` is wider than `fixed` by a margin all round, which bounds the search. No networks, no LKU-Net."""
    ours, theirs = levels.texture(fixed), levels.texture(moving)
    rigid = search(ours, theirs)
    if rigid.confidence < WORTH_TRYING:
        return rigid
    flow, confidence = _refined(ours, theirs, rigid.flow), rigid.confidence
    moved = _moved(theirs, flow)
    if not rigid.found:
        # A warp can spread a true fit thin. Unwarped, it stands far above what the same steps make of other ground.
        other = np.pad(_moved(theirs, rigid.flow)[::-1, ::-1], (len(moving) - len(fixed)) // 2, "wrap")
        _, chance = _agreement(ours, _moved(other, _refined(ours, other, search(ours, other).flow)))
        overlap, agreement = _agreement(ours, moved)
        if overlap > CLEAR_OVERLAP:
            confidence = max(confidence, float(expit(6 * (agreement / max(chance, SPECKLE_AGREEMENT) - CLEAR_GAIN))))
    if networks and confidence >= FOUND:
        flow += networks.residual_flow(ours, moved)
    return Alignment(flow, confidence)


def search(fixed: Array, moving: Array) -> Alignment:
    """The best shift and turn between two textures, with a confidence by how far it beats every other."""
    small, large = _halved(fixed), _halved(moving)
    shifts = np.subtract(large.shape, small.shape) + 1
    size = [fft.next_fast_len(side, real=True) for side in large.shape]

    def correlated(spectrum: Array, image: Array) -> Array:
        return fft.irfft2(spectrum * fft.rfft2(image, size).conj(), size)[: shifts[0], : shifts[1]]

    has_data = (small != 0).astype(np.float32)
    overlap = correlated(fft.rfft2((large != 0).astype(np.float32), size), has_data)
    enough = overlap > max(MIN_OVERLAP * has_data.sum(), 400)
    if not enough.any():
        return Alignment(np.zeros((*fixed.shape, 2), np.float32), 0.0)
    # Whitening stops ripples, which fit at every wavelength, from drowning what fits only once.
    spectrum = fft.rfft2(large, size)
    power = cv2.GaussianBlur(np.abs(spectrum) * np.abs(fft.rfft2(small, size)), (0, 0), 2)
    spectrum /= (power + np.median(power) + 1e-6) ** 0.6

    centre = (small.shape[1] / 2 - 0.5, small.shape[0] / 2 - 0.5)
    turns = [cv2.getRotationMatrix2D(centre, turn, 1) for turn in TURNS_DEG]
    fits = np.array([correlated(spectrum, cv2.warpAffine(small, turn, small.shape[::-1])) for turn in turns])
    # The passes are never rigid, so the true peak is spread over a few pixels.
    fits = np.array([cv2.GaussianBlur(fit, (0, 0), 0.8) for fit in fits / np.sqrt(np.maximum(overlap, 1))]) * enough
    chance = 1.4826 * np.median(np.abs(fits[len(fits) // 2][enough])) + 1e-9
    # Navigation is more often a little wrong than as wrong as it can be.
    middle = (shifts[::-1] - 1) / 2
    fits *= 1 - PRIOR * np.square((levels.grid(overlap.shape) - middle) / (middle + 1)).mean(axis=2)
    _, row, column = np.unravel_index(fits.argmax(), fits.shape)
    elsewhere = np.linalg.norm(levels.grid(overlap.shape) - (column, row), axis=2) > RIVAL_PX
    rival = max(fits[:, elsewhere].max(initial=0), CHANCE_SIGMAS * chance)
    # A lone object fits about as well at any turn, so a turn has to earn its place.
    likely = np.where(elsewhere, -np.inf, fits / chance - np.square(TURNS_DEG / TURN_SIGMA_DEG)[:, None, None] / 2)
    best, row, column = np.unravel_index(likely.argmax(), fits.shape)

    turn = cv2.getRotationMatrix2D((2 * centre[0] + 0.5, 2 * centre[1] + 0.5), float(TURNS_DEG[best]), 1)
    turn[:, 2] += 2 * np.array([column, row]) - (len(moving) - len(fixed)) // 2
    here = levels.grid(fixed.shape)
    return Alignment(cv2.transform(here, turn) - here, float(expit(12 * (fits.max() / rival - 1.3))))


def _agreement(fixed: Array, moved: Array) -> tuple[float, float]:
    """The share of the fixed texture that the other covers, and their mean product there."""
    products = fixed * moved
    count = np.count_nonzero(products)
    return count / np.count_nonzero(fixed), float(products.sum() / max(count, 1))


def _moved(moving: Array, flow: Array) -> Array:
    return cv2.remap(moving, levels.places(flow, moving), None, cv2.INTER_LINEAR)


def _refined(fixed: Array, moving: Array, flow: Array) -> Array:
    return flow + _matched_blocks(fixed, _moved(moving, flow))


def _halved(texture: Array) -> Array:
    return cv2.resize(
        texture[: len(texture) // 2 * 2, : texture.shape[1] // 2 * 2],
        None,
        fx=0.5,
        fy=0.5,
        interpolation=cv2.INTER_AREA,
    )


def _matched_blocks(fixed: Array, moving: Array) -> Array:
    """Each block's best shift, held to its neighbours' so that the flow stays too smooth to swallow an object."""
    small, reach = _halved(fixed), BLOCK_REACH_PX
    small = np.pad(small, [(0, -side % BLOCK_PX) for side in small.shape])
    padded, (height, width) = np.pad(_halved(moving), (reach, reach + BLOCK_PX)), small.shape
    shifts = np.array(list(product(range(-reach, reach + 1), repeat=2)), np.float32)
    blocks = (width // BLOCK_PX, height // BLOCK_PX)
    products = np.array(
        [
            cv2.resize(small * padded[y : y + height, x : x + width], blocks, interpolation=cv2.INTER_AREA)
            for x, y in (shifts.astype(int) + reach).tolist()
        ]
    )

    flow = np.zeros((*blocks[::-1], 2), np.float32)
    # From wide windows to narrow ones. They are longest in range, since errors come ping by ping.
    for window, freedom_px in (((6, 2.5), 6.0), ((5, 1.2), 3.0), ((4, 0.7), 2.0)):
        # A blur as a matrix serves all the shifts at once.
        along, down = (
            cv2.GaussianBlur(np.eye(n, dtype=np.float32), (1, 0), 0, sigmaY=w)
            for n, w in zip(blocks, window, strict=True)
        )
        fits = np.ascontiguousarray((down @ products @ along.T).transpose(1, 2, 0))
        sample = np.abs(fits[..., ::11])
        chance = float(1.4826 * np.median(sample[sample > 0]) + 1e-6) if sample.any() else 1
        odds = 3 * fits / chance + (flow @ shifts.T - np.square(shifts).sum(axis=1) / 2) / freedom_px**2
        weights = np.exp(odds - odds.max(axis=2, keepdims=True))
        sure = np.clip(fits.max(axis=2, keepdims=True) / chance - 2.5, 0, 4)
        total = cv2.GaussianBlur(
            np.dstack([weights @ shifts / weights.sum(axis=2, keepdims=True) * sure, sure]),
            (0, 0),
            window[0] / 2,
            sigmaY=window[1] / 2,
        )
        flow = (total[..., :2] + UNSURE * flow) / (total[..., 2:] + UNSURE)  # plain ground keeps the flow it had
    full = 2 * cv2.resize(flow, None, fx=2 * BLOCK_PX, fy=2 * BLOCK_PX, interpolation=cv2.INTER_CUBIC)
    return np.pad(full, ((0, 1), (0, 1), (0, 0)), mode="edge")[: fixed.shape[0], : fixed.shape[1]]
