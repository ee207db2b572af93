"""A baseline's mosaic as a GeoTIFF."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from zlib import crc32

import numpy as np
import rasterio
from rasterio.errors import RasterioError
from rasterio.windows import Window

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import BaselineError, OutputError
from seafind_ros.core.files import whole
from seafind_ros.core.limits import MAX_MOSAIC_PIXELS
from seafind_ros.sidescan.baseline import Baseline
from seafind_ros.sidescan.tiles import Grid, composed

BLOCK_PX = 512


def write_mosaic(baseline: Baseline, path: Path, resolution_m: float) -> None:
    """Block by block, in a transverse Mercator about the baseline's origin. Where passes overlap, the first shows."""
    if path.exists():
        raise OutputError(f"{path} exists already; give a new file")
    (west, south), (east, north) = baseline.bounds_m
    width, height = int((east - west) / resolution_m) + 1, int((north - south) / resolution_m) + 1
    if width * height > MAX_MOSAIC_PIXELS:
        raise BaselineError(
            f"a mosaic of {baseline.path} would be {width} x {height} pixels; the most is {MAX_MOSAIC_PIXELS:,}"
        )
    latitude, longitude = baseline.earth.plane.latitude, baseline.earth.plane.longitude
    full = Grid(np.array([west + resolution_m / 2, north - resolution_m / 2]), 0, resolution_m, (height, width))
    profile = {
        "crs": f"+proj=tmerc +lat_0={latitude} +lon_0={longitude} +datum=WGS84 +units=m",
        "transform": rasterio.Affine(resolution_m, 0, west, 0, -resolution_m, north),
        "tiled": True,
        "compress": "deflate",
        "sparse_ok": True,
        "bigtiff": "if_safer",
    }
    try:
        with whole(path) as partial:
            with rasterio.open(partial, "w", "GTiff", width, height, 1, dtype="uint8", nodata=0, **profile) as mosaic:
                checksums = {}
                for window, levels in _blocks(baseline, full):
                    mosaic.write(levels, 1, window=window)
                    checksums[window] = crc32(levels.tobytes())
            _verify(partial, checksums)
    except RasterioError as error:
        raise OutputError(f"cannot write {path}: is the disk full?") from error


def _blocks(baseline: Baseline, full: Grid) -> Iterator[tuple[Window, Array]]:
    """The parts of the mosaic that have data."""
    height, width = full.shape
    for top, left in product(range(0, height, BLOCK_PX), range(0, width, BLOCK_PX)):
        shape = (min(BLOCK_PX, height - top), min(BLOCK_PX, width - left))
        block = Grid(full.to_m(np.array([left, top])), 0, full.resolution_m, shape)
        if tiles := baseline.near(block):
            yield Window(left, top, shape[1], shape[0]), composed(tiles, block)


def _verify(path: Path, checksums: dict[Window, int]) -> None:
    """GDAL raises no error if the disk fills as it closes a file, so the file is read back."""
    with rasterio.open(path) as mosaic:
        for window, checksum in checksums.items():
            if crc32(mosaic.read(1, window=window).tobytes()) != checksum:
                raise RasterioError("a block differs from what was written")
