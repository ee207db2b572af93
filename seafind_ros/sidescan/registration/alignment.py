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
EVEN_GAIN = 2.05  # over the surrogates' agreement, at which a fit is as likely wrong as right
MIN_OVERLAP = 0.6  # for that test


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
    confidence = rigid.confidence
    if confidence < WORTH_TRYING:
        return Alignment(rigid.flow, confidence)
    flow = _refined(ours, theirs, rigid.flow)
    if confidence < FOUND:
        confidence = max(confidence, _surrogate_test(ours, theirs, rigid.flow, flow))
    if networks and confidence >= FOUND:
        flow += networks.residual_flow(ours, _moved(theirs, flow))
    return Alignment(flow, confidence)


def _surrogate_test(fixed: Array, moving: Array, rigid_flow: Array, flow: Array) -> float:
    """The confidence in a fit that a warp has spread too thin for the rigid search to be sure of.

    Block matching finds some agreement between any two textures. Mirror images of the other pass have its statistics
    and none of its ground, so aligning them shows how much.
    """
    moved = _moved(moving, flow)
    if np.count_nonzero(fixed * moved) <= MIN_OVERLAP * np.count_nonzero(fixed):
        return 0.0
    nearby = _moved(moving, rigid_flow)
    by_chance = []
    for mirrored in (nearby[::-1], nearby[:, ::-1], nearby[::-1, ::-1]):
        surrogate = np.pad(mirrored, levels.margin_px(fixed, moving), "wrap")
        its_flow = _refined(fixed, surrogate, search(fixed, surrogate).flow)
        by_chance.append(_agreement(fixed, _moved(surrogate, its_flow)))
    if (chance := float(np.mean(by_chance))) <= 0:  # they overlap too little to tell
        return 0.0
    return float(expit(6 * (_agreement(fixed, moved) / chance - EVEN_GAIN)))


def _agreement(fixed: Array, moved: Array) -> float:
    """The mean product of two textures, where both have data."""
    products = fixed * moved
    return float(products.sum() / max(np.count_nonzero(products), 1))


def _moved(moving: Array, flow: Array) -> Array:
    return cv2.remap(moving, levels.destinations(flow, moving), None, cv2.INTER_LINEAR)


def _refined(fixed: Array, moving: Array, flow: Array) -> Array:
    return flow + match_blocks(fixed, _moved(moving, flow))
