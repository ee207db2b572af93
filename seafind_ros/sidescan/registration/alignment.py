"""Aligning two passes: a bounded search, then block matching, then LKU-Net."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.networks import Networks
from seafind_ros.sidescan.registration.blocks import match_blocks
from seafind_ros.sidescan.registration.rigid import search

FOUND, WORTH_TRYING = 0.5, 0.1  # confidences
CLEAR_GAIN, CLEAR_OVERLAP = 2.05, 0.6
SPECKLE_AGREEMENT = 0.04  # what those steps usually make of bare speckle; one control alone can fall well short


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
        return Alignment(rigid.flow, rigid.confidence)
    flow, confidence = _refined(ours, theirs, rigid.flow), rigid.confidence
    moved = _moved(theirs, flow)
    if confidence < FOUND:
        # A warp can spread a true fit thin. Unwarped, it stands far above what the same steps make of other ground.
        other = np.pad(_moved(theirs, rigid.flow)[::-1, ::-1], (len(moving) - len(fixed)) // 2, "wrap")
        _, chance = _agreement(ours, _moved(other, _refined(ours, other, search(ours, other).flow)))
        overlap, agreement = _agreement(ours, moved)
        if overlap > CLEAR_OVERLAP:
            confidence = max(confidence, float(expit(6 * (agreement / max(chance, SPECKLE_AGREEMENT) - CLEAR_GAIN))))
    if networks and confidence >= FOUND:
        flow += networks.residual_flow(ours, moved)
    return Alignment(flow, confidence)


def _agreement(fixed: Array, moved: Array) -> tuple[float, float]:
    """The share of the fixed texture that the other covers, and their mean product there."""
    products = fixed * moved
    count = np.count_nonzero(products)
    return count / np.count_nonzero(fixed), float(products.sum() / max(count, 1))


def _moved(moving: Array, flow: Array) -> Array:
    return cv2.remap(moving, levels.destinations(flow, moving), None, cv2.INTER_LINEAR)


def _refined(fixed: Array, moving: Array, flow: Array) -> Array:
    return flow + match_blocks(fixed, _moved(moving, flow))
