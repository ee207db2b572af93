"""Changes between two rasters of the same ground, where there is no dive to follow."""

from dataclasses import dataclass

import cv2
import numpy as np

from seafind_ros.arrays import Array
from seafind_ros.navigation.coverage import Cover
from seafind_ros.sidescan import levels, symbolic
from seafind_ros.sidescan.alignment import align
from seafind_ros.sidescan.networks import Networks, inner
from seafind_ros.sidescan.tiles import Grid, Tile

TEXTURED = 0.2  # correlation of the texture across 3 pixels, which speckle lacks


@dataclass(frozen=True)
class Comparison:
    flow: Array
    confidence: float
    method: str
    changes: dict[str, Array]  # by kind, as rows of x, y, log odds and length, in the first raster's pixels
    cover: Array
    foreign: bool  # both show features, and they do not match


def compare_rasters(before: Array, after: Array, networks: Networks, resolution_m: float) -> Comparison:
    """`after` is wider by the navigation error all round."""
    margin = (len(after) - len(before)) // 2
    first = Tile(Grid(np.zeros(2), 0, resolution_m, (before.shape[0], before.shape[1])), before, 0)
    alignment, here = align(before, after, networks), levels.grid(before.shape) + margin
    if alignment.found:
        flow, aligned = alignment.flow, levels.remapped(after, here + alignment.flow)
        gone, new = networks.changes(before, aligned)
        compared = inner((before > 0) & (aligned > 0))
        if not _shadows_reversed(gone, new):
            return Comparison(
                flow,
                alignment.confidence,
                "image",
                {"appeared": new, "disappeared": gone},
                _cover(before, aligned, compared),
                foreign=False,
            )

    # Bare sand, or a look from the other side: match the objects that each shows alone.
    second = Tile(first.grid.moved(np.zeros(2), margin), after, 0)
    if alignment.found:
        second = Tile(first.grid, aligned, 0)
    spots = networks.objects(before), networks.objects(second.levels)
    ours, theirs = first.grid.placed(spots[0]), second.grid.placed(spots[1])
    is_gone, is_new, offset_m, tolerance_m = symbolic.unmatched(
        ours, theirs, symbolic.SAME_M if alignment.found else margin * resolution_m
    )
    is_gone &= symbolic.seen_share([second], ours[:, :2] + offset_m, tolerance_m) >= symbolic.LEAST_COVER
    is_new &= symbolic.seen_share([first], theirs[:, :2] - offset_m, tolerance_m) >= symbolic.LEAST_COVER
    changes = {
        "appeared": np.column_stack([first.grid.to_px(theirs[:, :2] - offset_m), spots[1][:, 2:]])[is_new],
        "disappeared": spots[0][is_gone],
    }
    if not alignment.found:
        flow = np.zeros_like(alignment.flow) + first.grid.to_px(offset_m).astype(np.float32)
    judged = symbolic.judgeable(
        first.grid, offset_m, [second], np.concatenate([symbolic.shifted(ours, offset_m), theirs]), tolerance_m
    )[1]
    foreign = not alignment.found and tolerance_m > symbolic.SAME_M and _is_textured(before) and _is_textured(after)
    return Comparison(
        flow,
        alignment.confidence,
        "objects",
        changes,
        _cover(before, levels.remapped(after, here + flow), judged & first.seen),
        foreign,
    )


def _shadows_reversed(gone: Array, new: Array) -> bool:
    """Seen from its other side, every object seems to have gone and to have appeared in one place."""
    firm = [spots[spots[:, 2] > 0, :2] for spots in (gone, new)]
    twins = (np.linalg.norm(firm[0][:, None] - firm[1], axis=2) < 15).any(axis=1).sum()  # noqa: PLR2004
    return bool(twins >= max(1, 0.3 * max(map(len, firm))))


def _is_textured(raster: Array) -> bool:
    texture = cv2.resize(levels.texture(raster), None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    return bool(
        min((texture[1:] * texture[:-1]).sum(), (texture[:, 1:] * texture[:, :-1]).sum())
        > TEXTURED * np.square(texture).sum()
    )


def _cover(before: Array, aligned: Array, compared: Array) -> Array:
    shadow = levels.in_shadow(before) | levels.in_shadow(aligned)
    conditions = [(before == 0) & (aligned == 0), shadow, compared, (before == 0) | (aligned == 0)]
    return np.select(conditions, [0, Cover.SHADOW, Cover.COMPARED, Cover.NO_BASELINE], Cover.UNJUDGED).astype(np.uint8)
