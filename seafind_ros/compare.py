"""Changes between two sidescan images or mosaics of any size, tile by tile."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from math import dist
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from seafind_ros.arrays import Array
from seafind_ros.errors import DiveError
from seafind_ros.files import replacing
from seafind_ros.limits import MOST_MOSAIC_PIXELS
from seafind_ros.navigation.coverage import Cover, outlines
from seafind_ros.papers.sidescan import open_chain
from seafind_ros.progress import Progress, silent
from seafind_ros.settings import Settings
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.chain import Chain
from seafind_ros.sidescan.networks import is_reportable
from seafind_ros.sidescan.pair import Comparison, compare_rasters
from seafind_ros.sidescan.symbolic import SAME_M
from seafind_ros.sources.raster import Raster

CHANGES, FLOW, TILES, COVERAGE = "changes.csv", "flow.npy", "tiles.csv", "coverage.json"
CORE_PX, RIM_PX = 560, 48  # a tile's own ground, and the context around it
BORROWED_M = 4.0  # how wrong a neighbour's offset may be
Alter = Callable[[Array, Array], Array]
_UNIT = np.array([[0.0, 0], [100, 0], [0, 100]])


@dataclass(frozen=True)
class Compared:
    changes: list[dict[str, Any]]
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
        changes, tiles, patches, areas_m2, foreign = list[dict[str, Any]](), [], [], Counter[Cover](), []
        with replacing(output, (CHANGES, FLOW, TILES, COVERAGE)) as built:
            flow = np.lib.format.open_memmap(built / FLOW, "w+", np.float32, (*before.shape, 2))
            for tile in _tiles(pair, chain, progress):
                flow[tile.core] = tile.flow()
                watch(tile.before, tile.result.aligned, cv2.invertAffineTransform(tile.to_before))
                changes += tile.changes(changes)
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
            changes.sort(key=lambda change: -change["score"])
            _write_csv(
                built / CHANGES,
                "x,y,kind,score,length_m,method,latitude,longitude",
                [list(change.values()) for change in changes],
            )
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
        if before.shape[0] * before.shape[1] > MOST_MOSAIC_PIXELS:
            raise DiveError(f"{before.path} is over the limit of {MOST_MOSAIC_PIXELS:,} pixels")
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
        shape, margin = (
            (max(height, 32), max(width, 32)),
            round(pair.settings.max_offset_m / pair.settings.resolution_m),
        )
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

    def changes(self, known: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Those on the tile's own ground or just past it, that no tile before has reported."""
        pair, found = self._pair, []
        for kind, spots in self.result.changes.items():
            for at, (log_odds, length_px) in zip(
                _applied(self.to_before, spots[:, :2]), spots[:, 2:].tolist(), strict=True
            ):
                length_m, slack = length_px * pair.settings.resolution_m, 8 * pair.scale
                own = (at > self.corner - slack).all() and (at < self._end + slack).all()
                again = own and any(
                    old["kind"] == kind and dist((old["x"], old["y"]), at) * pair.pixel_m[0] < SAME_M for old in known
                )
                if own and not again and is_reportable(log_odds, length_m, pair.settings):
                    latitude, longitude = (
                        pair.before.geodetic(at[None])[0].round(9).tolist()
                        if pair.before.georeferenced
                        else (None, None)
                    )
                    x, y = at.round(1).tolist()
                    found.append(
                        {
                            "x": x,
                            "y": y,
                            "kind": kind,
                            "score": round(float(expit(log_odds)), 4),
                            "length_m": round(length_m, 2),
                            "method": self.result.method,
                            "latitude": latitude,
                            "longitude": longitude,
                        }
                    )
        return found


def _applied(transform: Array, px: Array) -> Array:
    return px @ transform[:, :2].T + transform[:, 2]


def _write_csv(path: Path, header: str, rows: list[list[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
