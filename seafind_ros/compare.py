"""Changes between two sidescan images or mosaics."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.files import replacing
from seafind_ros.core.progress import Progress, silent
from seafind_ros.core.settings import Settings
from seafind_ros.geometry.coverage import Cover
from seafind_ros.outputs.comparison import RESULTS, ComparisonFiles
from seafind_ros.outputs.ownership import claimed
from seafind_ros.sidescan.chain import open_chain
from seafind_ros.sidescan.change.mosaics import Alter, MosaicPair, PixelChange, each_once
from seafind_ros.sidescan.change.symbolic import SAME_M
from seafind_ros.sources.raster import Raster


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
        pair = MosaicPair(before, after, pixel_m, settings.sidescan, alter)
        chain = open_chain(model, settings)
        with claimed(output, RESULTS), replacing(output, RESULTS) as built:
            files = ComparisonFiles(built, before.shape, pair.pixel_m)
            by_tile, foreign = [], []
            aligned = False
            for tile in pair.tiles(chain, progress):
                watch(tile.before, tile.result.aligned, cv2.invertAffineTransform(tile.to_before))
                files.add(tile)
                by_tile.append(list(pair.changes(tile)))
                aligned |= tile.result.method == "image"
                if tile.overlaps:
                    foreign.append(tile.result.foreign)
            if cause := _why_apart(foreign, settings.sidescan.max_offset_m):
                raise DiveError(f"{before_path} and {after_path} do not overlap: {cause}")
            changes = pair.with_large(each_once(by_tile, SAME_M / pair.pixel_m[0]))
            files.finish(changes)
    return Compared(changes, files.areas_m2, aligned, pair.pixel_m)


def _why_apart(foreign: list[bool], max_offset_m: float) -> str:
    """`foreign` says, of each tile in which both images have data, whether they show different ground."""
    if not foreign:
        return "they share no ground with data"
    if all(foreign):
        return f"their features do not match within {max_offset_m:g} m (sidescan.max_offset_m)"
    return ""
