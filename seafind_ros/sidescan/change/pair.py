"""Changes between two rasters of the same ground, where there is no dive to follow."""

from dataclasses import dataclass

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.coverage import Cover
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.chain import Chain
from seafind_ros.sidescan.change import symbolic
from seafind_ros.sidescan.change.regions import Region
from seafind_ros.sidescan.change.relief import Feature, compare_relief
from seafind_ros.sidescan.change.sharpness import is_sharp
from seafind_ros.sidescan.networks import inner
from seafind_ros.sidescan.objects import RasterObject
from seafind_ros.sidescan.tiles import Grid, Tile

SLACK_PX = 12  # between the highlights of one object in two aligned passes
TEXTURED = 0.08  # agreement of neighbouring blocks of 4 pixels, which speckle lacks


@dataclass(frozen=True)
class Comparison:
    flow: Array
    confidence: float
    method: str
    changes: dict[str, list[RasterObject]]  # by kind, in the first raster's pixels
    features: list[Feature]  # the parts of large changes
    cover: Array
    aligned: Array  # the second raster on the first's pixels
    foreign: bool = False  # there are strong features, and they do not match


def compare_rasters(before: Array, after: Array, chain: Chain, resolution_m: float, tolerance_m: float) -> Comparison:
    """`after` is wider by the navigation error all round. Unaligned objects are matched within `tolerance_m`."""
    alignment, aligned = chain.align(before, after)
    if not alignment.found:
        return _by_objects(before, after, chain, resolution_m, tolerance_m, alignment.confidence)
    gone, new = chain.changes(before, aligned)
    features, by_relief = _by_relief(before, aligned, SLACK_PX)
    cover = _cover(before, aligned, inner((before > 0) & (aligned > 0)) & by_relief)
    changes = {"disappeared": gone, "appeared": new}
    return Comparison(alignment.flow, alignment.confidence, "image", changes, features, cover, aligned)


def _by_objects(
    before: Array, after: Array, chain: Chain, resolution_m: float, tolerance_m: float, confidence: float
) -> Comparison:
    """With nothing to align on, match the objects that each raster shows alone."""
    grid = Grid(np.zeros(2), 0, resolution_m, (before.shape[0], before.shape[1]))
    tiles = Tile(grid, before, 0), Tile(grid.widened(levels.margin_px(before, after)), after, 0)
    old, new = (symbolic.Pass([tile], tile.grid.placed(chain.networks.objects(tile.levels))) for tile in tiles)
    matching = symbolic.match(old, new, np.zeros(2), tolerance_m)
    changes = {
        "disappeared": grid.drawn(lone.found for lone in matching.only_ours if lone.is_change),
        "appeared": grid.drawn(lone.found.moved(-matching.shift_m) for lone in matching.only_theirs if lone.is_change),
    }

    flow = np.full((*grid.shape, 2), grid.to_px(matching.shift_m), np.float32)
    aligned = levels.moved(after, flow)
    _, judged = symbolic.judgeable(grid, old, new, matching.shift_m, matching.tolerance_m)
    features, by_relief = _by_relief(before, aligned, matching.tolerance_m / resolution_m)
    cover = _cover(before, aligned, judged & tiles[0].seen & by_relief)
    foreign = matching.tolerance_m > symbolic.SAME_M and (_texture(before) + _texture(after)) / 2 > TEXTURED
    return Comparison(flow, confidence, "objects", changes, features, cover, aligned, foreign)


def _by_relief(before: Array, aligned: Array, slack_px: float) -> tuple[list[Feature], Array]:
    """The features that differ, and the pixels that are clear of large ones. An image does not say how it was lit."""
    changes = compare_relief(before, aligned, slack_px, alike=False)
    clear = changes.judged.copy()
    in_pixels = Grid(np.zeros(2), 0, 1.0, (before.shape[0], before.shape[1]))
    for feature in changes.features:
        if Region.of(feature, in_pixels, np.zeros(2), 0.0).is_large:
            clear &= ~feature.ground(before.shape)
    return changes.features, clear


def _texture(raster: Array) -> float:
    blocks = cv2.resize(levels.contrast(raster), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA).clip(-1, 1)
    agreement = min((blocks[1:] * blocks[:-1]).mean(), (blocks[:, 1:] * blocks[:, :-1]).mean())
    return float(agreement / max((raster > 0).mean(), 1e-6))


def _cover(before: Array, aligned: Array, compared: Array) -> Array:
    """Each rule overrides those before it."""
    cover = np.full(before.shape, Cover.UNJUDGED, np.uint8)
    cover[(before == 0) | (aligned == 0)] = Cover.NO_BASELINE
    cover[compared & is_sharp(before) & is_sharp(aligned)] = Cover.COMPARED
    cover[levels.in_shadow(before) | levels.in_shadow(aligned)] = Cover.SHADOW
    cover[(before == 0) & (aligned == 0)] = 0
    return cover
