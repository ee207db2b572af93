"""Changes between two images or mosaics of any size, tile by tile."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from math import ceil
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit, logit

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.limits import MAX_MOSAIC_PIXELS
from seafind_ros.core.progress import Progress
from seafind_ros.core.settings import SidescanSettings
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.chain import Chain
from seafind_ros.sidescan.change.candidates import Candidate
from seafind_ros.sidescan.change.pair import Comparison, compare_rasters
from seafind_ros.sidescan.change.regions import Region, Regions
from seafind_ros.sidescan.objects import is_reportable
from seafind_ros.sidescan.tiles import Grid

CORE_PX, RIM_PX = 560, 48  # a tile's own ground, and the context around it
MIN_TILE_PX = 32
SLACK_PX = 8  # past its core, within which a tile still reports a change
BORROWED_M = 4.0  # how wrong a neighbour's offset may be
FINEST_M, COARSEST_M = 0.002, 2  # pixels
SAME_SCALE = 0.05  # pixels this near to the working size are taken as they are, unblurred
_SPAN_PX = 100  # over which one image's axes are measured in the other
Alter = Callable[[Array, Array], Array]


class Mosaic(Protocol):
    path: Path
    shape: tuple[int, int]
    georeferenced: bool

    def geodetic(self, px: Array) -> Array: ...
    def pixels(self, geodetic: Array) -> Array: ...
    def pixel_m(self) -> Array: ...
    def read(self, own_from_wanted: Array, shape: tuple[int, int]) -> Array: ...


class PixelChange(NamedTuple):
    """A row of changes.csv, in the pixels of BEFORE."""

    x: float
    y: float
    kind: str
    score: float
    length_m: float
    method: str
    latitude: float | None = None
    longitude: float | None = None


class Core(NamedTuple):
    """The pixels of BEFORE that are one tile's own. The ends are not included."""

    x0: int
    y0: int
    x1: int
    y1: int

    @property
    def corner(self) -> Array:
        return np.array([self.x0, self.y0])

    @property
    def end(self) -> Array:
        return np.array([self.x1, self.y1])


@dataclass(frozen=True)
class ComparedTile:
    core: Core
    to_before: Array  # 2 x 3, from the tile's pixels
    to_after: Array  # the same, by navigation alone
    before: Array  # levels
    overlaps: bool  # whether the two images share any data here
    result: Comparison

    def flow(self) -> Array:
        """From each pixel of the core to AFTER."""
        here = levels.grid(self.result.flow.shape).astype(float)
        flow = _applied(self.to_after, here + self.result.flow) - _applied(self.to_before, here)
        return self._on_core(flow.astype(np.float32), cv2.INTER_LINEAR)

    def cover(self) -> Array:
        """Of each pixel of the core."""
        return self._on_core(self.result.cover, cv2.INTER_NEAREST)

    def _on_core(self, plane: Array, interpolation: int) -> Array:
        to_core = self.to_before - np.column_stack([np.zeros((2, 2)), self.core.corner])
        size = (self.core.end - self.core.corner).tolist()
        return cv2.warpAffine(plane, to_core, size, flags=interpolation, borderMode=cv2.BORDER_REPLICATE)


class MosaicPair:
    def __init__(
        self, before: Mosaic, after: Mosaic, pixel_m: float | None, settings: SidescanSettings, alter: Alter
    ) -> None:
        if before.shape[0] * before.shape[1] > MAX_MOSAIC_PIXELS:
            raise DiveError(f"{before.path} is over the limit of {MAX_MOSAIC_PIXELS:,} pixels")
        self._before = before
        self._after = after
        self._settings = settings
        self._alter = alter
        self._regions = Regions()
        self.pixel_m = before.pixel_m() if before.georeferenced else np.full(2, pixel_m or settings.resolution_m)
        if not FINEST_M < self.pixel_m.min() <= self.pixel_m.max() < COARSEST_M:
            raise DiveError(
                f"{before.path} has pixels of {self.pixel_m.max():g} m; "
                f"from {FINEST_M} to {COARSEST_M} m can be compared"
            )
        scale = settings.resolution_m / self.pixel_m  # the images' pixels in each one that is worked on
        self._scale = np.where(np.abs(scale - 1) < SAME_SCALE, 1.0, scale)

    def tiles(self, chain: Chain, progress: Progress) -> Iterator[ComparedTile]:
        """Tiles that do not align come last, so that each can borrow the offset of the nearest one that did."""
        cores = self._cores()
        corners, offsets_px, unaligned = [], [], []
        for index in progress(range(len(cores)), "Comparing"):
            tile = self._compared(cores[index], chain)
            if tile.result.method == "image":
                corners.append(tile.core.corner)
                offsets_px.append(np.median(tile.result.flow, axis=(0, 1)))
                yield tile
            elif len(cores) == 1:
                yield tile
            else:
                unaligned.append(tile.core)
        nearest = KDTree(corners) if corners else None
        for core in unaligned:
            yield self._compared(core, chain, offsets_px[nearest.query(core.corner)[1]] if nearest else None)

    def changes(self, tile: ComparedTile) -> Iterator[PixelChange]:
        """The small ones on or just past the tile's own ground. Parts of large ones are kept for `with_large`."""
        grid = Grid(self._to_m(tile.to_before[:, 2]), 0, self._settings.resolution_m, (0, 0))
        for feature in tile.result.features:
            self._regions.add(Region.of(feature, grid, np.zeros(2), 0.0))
        slack_px = SLACK_PX * self._scale
        for kind, objects in tile.result.changes.items():
            for found in objects:
                at_px = _applied(tile.to_before, found.position_px)
                length_m = found.length_px * self._settings.resolution_m
                own = (at_px > tile.core.corner - slack_px).all() and (at_px < tile.core.end + slack_px).all()
                if own and is_reportable(found.log_odds, length_m, self._settings):
                    yield self._change(at_px, kind, found.log_odds, length_m, tile.result.method)

    def with_large(self, small: list[PixelChange]) -> list[PixelChange]:
        """After the last tile: the large changes, and the small ones that are no part of them, the surest first."""
        by_candidate = {self._candidate(change): change for change in small}
        changes = [
            by_candidate.get(one)
            or self._change(self._to_px(one.at_m), one.kind, one.log_odds, one.length_m, one.method)
            for one in self._regions.settle(list(by_candidate), None)
            if one in by_candidate or is_reportable(one.log_odds, one.length_m, self._settings)
        ]
        return sorted(changes, key=lambda change: -change.score)

    def _candidate(self, change: PixelChange) -> Candidate:
        at_m = self._to_m(np.array([change.x, change.y]))
        return Candidate(change.kind, at_m, at_m, float(logit(change.score)), change.length_m, change.method)

    def _to_m(self, at_px: Array) -> Array:
        """Right and up from BEFORE's first pixel, at the working scale."""
        return at_px / self._scale * self._settings.resolution_m * [1, -1]

    def _to_px(self, at_m: Array) -> Array:
        return at_m * self._scale / self._settings.resolution_m * [1, -1]

    def _change(self, at_px: Array, kind: str, log_odds: float, length_m: float, method: str) -> PixelChange:
        x, y = at_px.round(1).tolist()
        score = round(float(expit(log_odds)), 4)
        return PixelChange(x, y, kind, score, round(length_m, 2), method, *self._geodetic(at_px))

    def _geodetic(self, at_px: Array) -> list[float | None]:
        if not self._before.georeferenced:
            return [None, None]
        return self._before.geodetic(at_px[None])[0].round(9).tolist()

    def _cores(self) -> list[Core]:
        rows, columns = (
            pairwise(np.linspace(0, size, ceil(size / (CORE_PX * scale)) + 1).astype(int).tolist())
            for size, scale in zip(self._before.shape, self._scale[::-1], strict=True)
        )
        return [Core(x0, y0, x1, y1) for (y0, y1), (x0, x1) in product(rows, columns)]

    def _compared(self, core: Core, chain: Chain, offset_px: Array | None = None) -> ComparedTile:
        """`offset_px` is a neighbour's offset between the two images."""
        low_px = np.maximum(core.corner - RIM_PX * self._scale, 0)
        high_px = np.minimum(core.end + RIM_PX * self._scale, self._before.shape[::-1])
        width, height = np.maximum(np.ceil((high_px - low_px) / self._scale), MIN_TILE_PX).astype(int).tolist()
        to_before = np.column_stack([np.diag(self._scale), low_px + (self._scale - 1) / 2])
        before = levels.image_levels(self._before.read(to_before, (height, width)))
        before = self._alter(before, low_px * self.pixel_m)

        # AFTER is read wider all round, by as much as navigation may be wrong.
        tolerance_m = self._settings.max_offset_m
        margin_px = round(tolerance_m / self._settings.resolution_m)
        if offset_px is None:
            offset_px = np.zeros(2)
        else:
            tolerance_m = min(BORROWED_M, tolerance_m)
        to_after = self._to_after(to_before, offset_px)
        widened = np.column_stack([to_after[:, :2], _applied(to_after, np.full(2, -margin_px))])
        after = levels.image_levels(self._after.read(widened, (height + 2 * margin_px, width + 2 * margin_px)))

        overlaps = bool(((before > 0) & (after[margin_px:-margin_px, margin_px:-margin_px] > 0)).any())
        result = compare_rasters(before, after, chain, self._settings.resolution_m, tolerance_m)
        return ComparedTile(core, to_before, to_after, before, overlaps, result)

    def _to_after(self, to_before: Array, offset_px: Array) -> Array:
        points_px = _applied(to_before, np.array([[0.0, 0], [_SPAN_PX, 0], [0, _SPAN_PX]]) + offset_px)
        if self._before.georeferenced and self._after.georeferenced:
            points_px = self._after.pixels(self._before.geodetic(points_px))
        origin, right, down = np.nan_to_num(points_px, posinf=1e9, neginf=-1e9)
        return np.column_stack([(right - origin) / _SPAN_PX, (down - origin) / _SPAN_PX, origin])


def each_once(by_tile: list[list[PixelChange]], reach_px: float) -> list[PixelChange]:
    """Of a change that two tiles report, the earlier tile's is kept."""
    changes = [change for own in by_tile for change in own]
    tiles = [tile for tile, own in enumerate(by_tile) for _ in own]
    pairs = KDTree(np.reshape([(change.x, change.y) for change in changes], (-1, 2))).query_pairs(reach_px)
    again = {b for a, b in pairs if tiles[a] != tiles[b] and changes[a].kind == changes[b].kind}
    return [change for index, change in enumerate(changes) if index not in again]


def _applied(transform: Array, px: Array) -> Array:
    return px @ transform[:, :2].T + transform[:, 2]
