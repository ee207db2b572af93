"""Block matching: each block's best shift, held to its neighbours' so that the flow cannot swallow an object."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan import levels

BLOCK_PX, REACH_PX = 8, 10  # at half size
INERTIA = 0.3  # the weight of a block's old flow against its evidence
_SHIFTS_PX = np.array(list(product(range(-REACH_PX, REACH_PX + 1), repeat=2)), np.float32)


@dataclass(frozen=True)
class _Stage:
    range_blocks: float  # the window's sigma in range
    track_blocks: float  # and along the track
    freedom_px: float  # the sigma of a shift from the stage before's


# From wide windows to narrow ones. They are longest in range, since errors come ping by ping.
_STAGES = (_Stage(6, 2.5, 6), _Stage(5, 1.2, 3), _Stage(4, 0.7, 2))


def match_blocks(fixed: Array, moving: Array) -> Array:
    """The flow between two textures of one size."""
    flow = smooth_flow(block_products(fixed, moving))
    full = 2 * cv2.resize(flow, None, fx=2 * BLOCK_PX, fy=2 * BLOCK_PX, interpolation=cv2.INTER_CUBIC)
    return np.pad(full, ((0, 1), (0, 1), (0, 0)), mode="edge")[: fixed.shape[0], : fixed.shape[1]]


def block_products(fixed: Array, moving: Array) -> Array:
    """The mean product of the two textures, by shift, row of blocks and column of blocks."""
    small = levels.halved(fixed)
    small = np.pad(small, [(0, -side % BLOCK_PX) for side in small.shape])
    padded = np.pad(levels.halved(moving), (REACH_PX, REACH_PX + BLOCK_PX))
    height, width = small.shape
    blocks = (width // BLOCK_PX, height // BLOCK_PX)
    return np.array(
        [
            cv2.resize(small * padded[y : y + height, x : x + width], blocks, interpolation=cv2.INTER_AREA)
            for x, y in (_SHIFTS_PX.astype(int) + REACH_PX).tolist()
        ]
    )


def smooth_flow(products: Array) -> Array:
    """Each block's shift, at half size."""
    flow = np.zeros((*products.shape[1:], 2), np.float32)
    for stage in _STAGES:
        flow = _refined(flow, products, stage)
    return flow


def _refined(flow: Array, products: Array, stage: _Stage) -> Array:
    rows, columns = flow.shape[:2]
    fits = _blur(rows, stage.track_blocks) @ products @ _blur(columns, stage.range_blocks).T
    fits = np.ascontiguousarray(fits.transpose(1, 2, 0))
    sample = np.abs(fits[..., ::11])
    noise = float(1.4826 * np.median(sample[sample > 0]) + 1e-6) if sample.any() else 1

    log_prior = (flow @ _SHIFTS_PX.T - np.square(_SHIFTS_PX).sum(axis=1) / 2) / stage.freedom_px**2
    log_odds = 3 * fits / noise + log_prior
    weights = np.exp(log_odds - log_odds.max(axis=2, keepdims=True))
    shifts_px = weights @ _SHIFTS_PX / weights.sum(axis=2, keepdims=True)

    # Plain ground has no evidence, and keeps the flow that it had.
    evidence = np.clip(fits.max(axis=2, keepdims=True) / noise - 2.5, 0, 4)
    total = cv2.GaussianBlur(
        np.dstack([shifts_px * evidence, evidence]), (0, 0), stage.range_blocks / 2, sigmaY=stage.track_blocks / 2
    )
    return (total[..., :2] + INERTIA * flow) / (total[..., 2:] + INERTIA)


def _blur(size: int, sigma: float) -> Array:
    """A Gaussian blur as a matrix, which serves all the shifts at once."""
    return cv2.GaussianBlur(np.eye(size, dtype=np.float32), (1, 0), 0, sigmaY=sigma)
