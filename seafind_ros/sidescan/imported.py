"""A georeferenced mosaic from other software, cut into the tiles of a baseline."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.limits import MAX_MOSAIC_PIXELS
from seafind_ros.core.progress import Progress
from seafind_ros.core.settings import SidescanSettings
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.baseline import Baseline
from seafind_ros.sidescan.change.mosaics import FINEST_M, Mosaic
from seafind_ros.sidescan.networks import Networks
from seafind_ros.sidescan.tiles import Grid, Tile

TILE_PX, STEP_PX = 384, 320  # tiles overlap, so that each object lies whole in one
SAMPLED_TILES = 40  # that have data. They give its usual level and its brightest.
MAX_COARSENING = 3.0  # of sidescan.resolution_m. A coarser mosaic lacks small objects, which would all seem new.
MIN_PIXELS = 1000


def import_mosaic(
    mosaic: Mosaic, baseline: Baseline, networks: Networks, settings: SidescanSettings, progress: Progress
) -> list[str]:
    """Returns remarks."""
    _check(mosaic, settings)
    baseline.origin = baseline.origin or tuple(mosaic.geodetic(np.array([mosaic.shape[::-1]]) / 2)[0].tolist())
    plane = baseline.earth.plane
    grids = _grids(mosaic, plane, settings.resolution_m)
    samples = list(_samples(mosaic, plane, grids))
    if not samples:
        raise DiveError(f"{mosaic.path} holds no data")

    # Put it on the sonar's own scale, with dark shadows.
    values = np.concatenate([sample[sample != 0] for sample in samples])
    white = float(values.max() + 0.01 * np.ptp(values))

    def as_echo(intensity: Array) -> Array:
        if settings.mosaic_shadows != "light":
            return intensity
        return np.where(intensity != 0, np.maximum(white - intensity, 1e-6), 0)

    usual = float(np.median(as_echo(values)))
    first_id = baseline.first_free_id()
    for index in progress(range(len(grids)), "Storing"):
        tile_levels = levels.image_levels(as_echo(_read(mosaic, plane, grids[index])), usual)
        if tile_levels.any():
            baseline.put_placed(Tile(grids[index], tile_levels, first_id + index), networks.objects(tile_levels))
    if settings.mosaic_shadows != "unknown":
        return []
    # The picture cannot settle it: with dark shadows, a logarithmic one has the statistics of an inverted linear one.
    return ["a mosaic's shadows were taken as dark; if they are light, set sidescan.mosaic_shadows=light"]


def _check(mosaic: Mosaic, settings: SidescanSettings) -> None:
    if not mosaic.georeferenced:
        raise DiveError(
            f"{mosaic.path} has no georeference, so a dive cannot be laid on it: export it as a GeoTIFF with its "
            "coordinate system, or give two plain images to seafind compare"
        )
    if mosaic.shape[0] * mosaic.shape[1] > MAX_MOSAIC_PIXELS:
        raise DiveError(f"{mosaic.path} is over the limit of {MAX_MOSAIC_PIXELS:,} pixels")
    pixel_m = float(mosaic.pixel_m().max())
    coarsest_m = MAX_COARSENING * settings.resolution_m
    if not FINEST_M < pixel_m <= 1.01 * coarsest_m:
        raise DiveError(
            f"{mosaic.path} has pixels of {pixel_m:.3g} m; a baseline needs from {FINEST_M} to {coarsest_m:g} m, "
            f"which is {MAX_COARSENING:g} times sidescan.resolution_m"
        )


def _grids(mosaic: Mosaic, plane: LocalPlane, resolution_m: float) -> list[Grid]:
    """North up, over the whole mosaic."""
    lattice_px = np.array(list(product(np.linspace(0, 1, 5), repeat=2))) * mosaic.shape[::-1] - 0.5
    lattice_m = plane.metres(mosaic.geodetic(lattice_px))
    (west, south), (east, north) = lattice_m.min(axis=0), lattice_m.max(axis=0)
    step_m = STEP_PX * resolution_m
    return [
        Grid(np.array([left_m, top_m]), 0.0, resolution_m, (TILE_PX, TILE_PX))
        for top_m, left_m in product(np.arange(north, south, -step_m), np.arange(west, east, step_m))
    ]


def _read(mosaic: Mosaic, plane: LocalPlane, grid: Grid) -> Array:
    origin, right, down = mosaic.pixels(plane.geodetic(grid.to_m(np.array([[0, 0], [TILE_PX, 0], [0, TILE_PX]]))))
    return mosaic.read(np.column_stack([(right - origin) / TILE_PX, (down - origin) / TILE_PX, origin]), grid.shape)


def _samples(mosaic: Mosaic, plane: LocalPlane, grids: list[Grid]) -> Iterator[Array]:
    """Tiles from all over the mosaic, and the same ones every time."""
    count = 0
    for index in np.random.default_rng(0).permutation(len(grids)):
        intensity = _read(mosaic, plane, grids[index])
        if np.count_nonzero(intensity) >= MIN_PIXELS:
            yield intensity
            count += 1
        if count == SAMPLED_TILES:
            return
