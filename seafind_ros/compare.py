"""Changes between two sidescan images or mosaics of any size, tile by tile."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.files import replacing
from seafind_ros.core.limits import MAX_MOSAIC_PIXELS
from seafind_ros.core.progress import Progress, silent
from seafind_ros.core.settings import Settings
from seafind_ros.geometry.coverage import Cover, outlines
from seafind_ros.outputs.ownership import claimed
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.chain import Chain, open_chain
from seafind_ros.sidescan.change.pair import Comparison, compare_rasters
from seafind_ros.sidescan.change.symbolic import SAME_M
from seafind_ros.sidescan.networks import is_reportable
from seafind_ros.sources.raster import Raster

CHANGES, FLOW, TILES, COVERAGE = "changes.csv", "flow.npy", "tiles.csv", "coverage.json"
RESULTS = (CHANGES, FLOW, TILES, COVERAGE)
CORE_PX, RIM_PX = 560, 48  # a tile's own ground, and the context around it
BORROWED_M = 4.0  # how wrong a neighbour's offset may be
Alter = Callable[[Array, Array], Array]
_UNIT = np.array([[0.0, 0], [100, 0], [0, 100]])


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


@dataclass(frozen=True)
class Compared:
    changes: list[PixelChange]
    areas_m2: Counter[Cover]
    aligned: bool  # anywhere
    pixel_m: Array  # of BEFORE


def compare(
    before_path: Path,
    after_path: Path,
    output: Path,
    pixel_m: float | None = None,
    model: Path | None = None,
    settings: Settings | None = None,
    progress: Progress = silent,
    alter: Alter = lambda raster, _: raster,
    watch: Callable[[Array, Array, Array], None] = lambda *_: None,
) -> Compared:
    """`pixel_m` is for plain images; GeoTIFFs state their own.

    To evaluate, `alter` changes each tile of BEFORE, given its corner in metres. `watch` gets each such tile, AFTER
    aligned with it, and the transform from BEFORE's pixels to the tile's.
    """
    settings = settings or Settings()
    with closing(Raster(before_path)) as before, closing(Raster(after_path)) as after:
        pair, chain = _Pair(before, after, pixel_m, settings, alter), open_chain(model, settings)
        by_tile, tiles, patches, areas_m2, foreign = [], [], [], Counter[Cover](), []
        with claimed(output, RESULTS), replacing(output, RESULTS) as built:
            flow = np.lib.format.open_memmap(built / FLOW, "w+", np.float32, (*before.shape, 2))
            for tile in _tiles(pair, chain, progress):
                flow[tile.core] = tile.flow()
                watch(tile.before, tile.result.aligned, cv2.invertAffineTransform(tile.to_before))
                by_tile.append(list(tile.changes()))
                cover, result = tile.on_core(tile.result.cover, cv2.INTER_NEAREST), tile.result
                for kind in Cover:
                    areas_m2[kind] += round(np.count_nonzero(cover == kind) * pair.pixel_m.prod())
                    rings = outlines(cover[::4, ::4] == kind) if kind != Cover.COMPARED else ()
                    patches += [
                        {"reason": kind.name.lower(), "rings": [(4 * ring + tile.corner).tolist() for ring in patch]}
                        for patch in rings
                    ]
                rows, columns = tile.core
                tiles.append(
                    [columns.start, rows.start, columns.stop, rows.stop, round(result.confidence, 3), result.method]
                )
                foreign += [result.foreign] if tile.overlaps else []
            del flow
            if all(foreign):
                why = (
                    f"their features do not match within {settings.sidescan.max_offset_m:g} m (sidescan.max_offset_m)"
                    if foreign
                    else "they share no ground with data"
                )
                raise DiveError(f"{before_path} and {after_path} do not overlap: {why}")
            changes = sorted(_each_once(by_tile, SAME_M / pair.pixel_m[0]), key=lambda change: -change.score)
            _write_csv(built / CHANGES, ",".join(PixelChange._fields), changes)
            _write_csv(built / TILES, "x0,y0,x1,y1,alignment_confidence,method", tiles)
            coverage = {"areas_m2": {kind.name.lower(): areas_m2[kind] for kind in Cover}, "not_compared": patches}
            (built / COVERAGE).write_text(json.dumps(coverage), encoding="utf-8")
    return Compared(changes, areas_m2, any(method == "image" for *_, method in tiles), pair.pixel_m)


def _tiles(pair: "_Pair", chain: Chain, progress: Progress) -> Iterator["_Tile"]:
    """Tiles that do not align come last, so that each can borrow the offset of the nearest one that did."""
    offsets, plain = {}, []
    for index in progress(range(len(pair.cores)), "Comparing"):
        tile = _Tile(pair, pair.cores[index], chain)
        if tile.result.method == "image":
            offsets[tuple(tile.corner)] = np.median(tile.result.flow, axis=(0, 1))
        elif len(pair.cores) > 1:
            plain.append((tile.core, tile.corner))
            continue
        yield tile
    nearest = KDTree(list(offsets)) if offsets else None
    for core, corner in plain:
        yield _Tile(pair, core, chain, offsets[tuple(nearest.data[nearest.query(corner)[1]])] if nearest else None)


class _Pair:
    def __init__(self, before: Raster, after: Raster, pixel_m: float | None, settings: Settings, alter: Alter) -> None:
        self.before, self.after, self.settings, self.alter = before, after, settings.sidescan, alter
        if before.shape[0] * before.shape[1] > MAX_MOSAIC_PIXELS:
            raise DiveError(f"{before.path} is over the limit of {MAX_MOSAIC_PIXELS:,} pixels")
        self.on_earth = before.georeferenced and after.georeferenced
        self.pixel_m = before.pixel_m() if before.georeferenced else np.full(2, pixel_m or self.settings.resolution_m)
        if not 0.002 < self.pixel_m.min() <= self.pixel_m.max() < 2:  # noqa: PLR2004
            raise DiveError(f"{before.path} has pixels of {self.pixel_m.max():g} m; from 0.002 to 2 m can be compared")
        # Pixels of the images for each one that is worked on. Near enough is taken as they are, unblurred.
        scale = self.settings.resolution_m / self.pixel_m
        self.scale = np.where(np.abs(scale - 1) < 0.05, 1.0, scale)  # noqa: PLR2004
        edges = [
            np.linspace(0, size, -int(-size // (CORE_PX * step)) + 1).astype(int)
            for size, step in zip(before.shape, self.scale[::-1], strict=True)
        ]
        self.cores = list(
            product(
                *([slice(*span) for span in zip(edge[:-1].tolist(), edge[1:].tolist(), strict=True)] for edge in edges)
            )
        )

    def to_after(self, px: Array) -> Array:
        """Where navigation alone puts pixels of BEFORE in AFTER."""
        return self.after.pixels(self.before.geodetic(px)) if self.on_earth else px


class _Tile:
    def __init__(self, pair: _Pair, core: tuple[slice, ...], chain: Chain, offset_px: Array | None = None) -> None:
        self._pair, self.core = pair, core
        self.corner, self._end = (np.array([getattr(span, end) for span in core[::-1]]) for end in ("start", "stop"))
        low = np.maximum(self.corner - RIM_PX * pair.scale, 0)
        width, height = (
            np.ceil((np.minimum(self._end + RIM_PX * pair.scale, pair.before.shape[::-1]) - low) / pair.scale)
            .astype(int)
            .tolist()
        )
        shape = (max(height, 32), max(width, 32))
        margin = round(pair.settings.max_offset_m / pair.settings.resolution_m)
        self.to_before = np.column_stack([np.diag(pair.scale), low + (pair.scale - 1) / 2])
        origin, right, down = np.nan_to_num(
            pair.to_after(_applied(self.to_before, _UNIT + (0 if offset_px is None else offset_px))),
            posinf=1e9,
            neginf=-1e9,
        )
        self._to_after = np.column_stack([(right - origin) / 100, (down - origin) / 100, origin])
        widened = np.column_stack([self._to_after[:, :2], _applied(self._to_after, np.full(2, -margin))])
        self.before = before = pair.alter(
            levels.image_levels(pair.before.read(self.to_before, shape)), low * pair.pixel_m
        )
        after = levels.image_levels(pair.after.read(widened, (shape[0] + 2 * margin, shape[1] + 2 * margin)))
        self.overlaps = bool((before.astype(bool) & after[margin:-margin, margin:-margin].astype(bool)).any())
        tolerance_m = pair.settings.max_offset_m if offset_px is None else min(BORROWED_M, pair.settings.max_offset_m)
        self.result: Comparison = compare_rasters(before, after, chain, pair.settings.resolution_m, tolerance_m)

    def on_core(self, plane: Array, interpolation: int) -> Array:
        """A plane of the tile, on the pixels of BEFORE that are its own."""
        to_core = self.to_before - np.column_stack([np.zeros((2, 2)), self.corner])
        return cv2.warpAffine(
            plane, to_core, (self._end - self.corner).tolist(), flags=interpolation, borderMode=cv2.BORDER_REPLICATE
        )

    def flow(self) -> Array:
        here = levels.grid(self.result.flow.shape).astype(float)
        flow = _applied(self._to_after, here + self.result.flow) - _applied(self.to_before, here)
        return self.on_core(flow.astype(np.float32), cv2.INTER_LINEAR)

    def changes(self) -> Iterator[PixelChange]:
        """Those on the tile's own ground or just past it."""
        pair, slack = self._pair, 8 * self._pair.scale
        for kind, spots in self.result.changes.items():
            for spot in spots:
                at, log_odds = _applied(self.to_before, spot[:2]), float(spot[2])
                length_m = float(spot[3]) * pair.settings.resolution_m
                own = (at > self.corner - slack).all() and (at < self._end + slack).all()
                if own and is_reportable(log_odds, length_m, pair.settings):
                    (x, y), score = at.round(1).tolist(), round(float(expit(log_odds)), 4)
                    place = pair.before.geodetic(at[None])[0].round(9).tolist() if pair.before.georeferenced else ()
                    yield PixelChange(x, y, kind, score, round(length_m, 2), self.result.method, *place)


def _each_once(by_tile: list[list[PixelChange]], reach_px: float) -> list[PixelChange]:
    """Of a change that two tiles report, the earlier tile's is kept."""
    changes = [change for own in by_tile for change in own]
    tiles = [tile for tile, own in enumerate(by_tile) for _ in own]
    pairs = KDTree(np.reshape([(change.x, change.y) for change in changes], (-1, 2))).query_pairs(reach_px)
    again = {b for a, b in pairs if tiles[a] != tiles[b] and changes[a].kind == changes[b].kind}
    return [change for index, change in enumerate(changes) if index not in again]


def _applied(transform: Array, px: Array) -> Array:
    return px @ transform[:, :2].T + transform[:, 2]


def _write_csv(path: Path, header: str, rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
