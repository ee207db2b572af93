"""Changes between two rasters of the same ground, where there is no dive to follow."""

from dataclasses import dataclass

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.coverage import Cover
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.chain import Chain
from seafind_ros.sidescan.change import symbolic
from seafind_ros.sidescan.networks import inner
from seafind_ros.sidescan.tiles import Grid, Tile

TEXTURED = 0.08  # agreement of neighbouring blocks of 4 pixels, which speckle lacks


@dataclass(frozen=True)
class Comparison:
    flow: Array
    confidence: float
    method: str
    changes: dict[str, Array]  # by kind, as rows of x, y, log odds and length, in the first raster's pixels
    cover: Array
    aligned: Array  # the second raster on the first's pixels
    foreign: bool = False  # there are strong features, and they do not match


def compare_rasters(before: Array, after: Array, chain: Chain, resolution_m: float, tolerance_m: float) -> Comparison:
    """`after` is wider by the navigation error all round. Unaligned objects are matched within `tolerance_m`."""
    margin = (len(after) - len(before)) // 2
    alignment, aligned = chain.align(before, after)
    if alignment.found:
        changes = dict(zip(("disappeared", "appeared"), chain.changes(before, aligned), strict=True))
        cover = _cover(before, aligned, inner((before > 0) & (aligned > 0)))
        return Comparison(alignment.flow, alignment.confidence, "image", changes, cover, aligned)

    # There is nothing to align on, so match the objects that each shows alone.
    grid = Grid(np.zeros(2), 0, resolution_m, (before.shape[0], before.shape[1]))
    first, second = Tile(grid, before, 0), Tile(grid.moved(np.zeros(2), margin), after, 0)
    old, new = chain.networks.objects(before), chain.networks.objects(after)
    ours, theirs = grid.placed(old), second.grid.placed(new)
    is_gone, is_new, offset_m, tolerance_m = symbolic.unmatched(ours, theirs, tolerance_m)
    is_gone &= symbolic.seen_share([second], ours[:, :2] + offset_m, tolerance_m) >= symbolic.MIN_COVER
    is_new &= symbolic.seen_share([first], theirs[:, :2] - offset_m, tolerance_m) >= symbolic.MIN_COVER
    changes = {"disappeared": old[is_gone], "appeared": symbolic.shifted(new, -margin - grid.to_px(offset_m))[is_new]}

    flow = np.zeros_like(alignment.flow) + grid.to_px(offset_m).astype(np.float32)
    _, judged = symbolic.judgeable(
        grid, offset_m, [second], np.concatenate([symbolic.shifted(ours, offset_m), theirs]), tolerance_m
    )
    aligned = levels.moved(after, flow)
    cover = _cover(before, aligned, judged & first.seen)
    foreign = tolerance_m > symbolic.SAME_M and (_texture(before) + _texture(after)) / 2 > TEXTURED
    return Comparison(flow, alignment.confidence, "objects", changes, cover, aligned, foreign)


def _texture(raster: Array) -> float:
    blocks = cv2.resize(levels.contrast(raster), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA).clip(-1, 1)
    agreement = min((blocks[1:] * blocks[:-1]).mean(), (blocks[:, 1:] * blocks[:, :-1]).mean())
    return float(agreement / max((raster > 0).mean(), 1e-6))


def _cover(before: Array, aligned: Array, compared: Array) -> Array:
    shadow = levels.in_shadow(before) | levels.in_shadow(aligned)
    conditions = [(before == 0) & (aligned == 0), shadow, compared, (before == 0) | (aligned == 0)]
    return np.select(conditions, [0, Cover.SHADOW, Cover.COMPARED, Cover.NO_BASELINE], Cover.UNJUDGED).astype(np.uint8)
