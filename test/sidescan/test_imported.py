"""Other programs' mosaics as baselines."""

from contextlib import closing
from functools import cache

import numpy as np
import pytest
import rasterio
import rasterio.warp
from helpers import NEW, ORIGIN, STAYS, assert_changes, contacts, metres_between, settings, sonar_survey

from seafind_ros.core.errors import DiveError
from seafind_ros.outputs.geotiff import write_mosaic
from seafind_ros.replay import build_baseline, replay
from seafind_ros.sidescan.baseline import Baseline
from seafind_ros.simulation.recording import write_bag

SHAPE = (160, 200)
HIGHLIGHT, SHADOW = np.s_[78:83, 98:103], np.s_[76:85, 103:118]
SEEN = np.pad(np.ones((120, 160), bool), 20)


@cache
def echoes():
    """Rayleigh speckle, with an object in the middle whose shadow is clipped to black."""
    strength = np.full(SHAPE, 50.0) * np.linspace(0.7, 1.3, SHAPE[0])[:, None]
    grey = (strength * np.random.default_rng(0).rayleigh(1, SHAPE)).clip(1, 250).astype(np.uint8)
    grey[HIGHLIGHT] = 254
    grey[SHADOW] = 0
    return grey


def saved(path, bands, crs="EPSG:32756", pixel=0.1, palette=None, **profile):
    bands = np.reshape(bands, (-1, *SHAPE))
    (x,), (y,) = rasterio.warp.transform("EPSG:4326", crs or "EPSG:32756", [ORIGIN[1]], [ORIGIN[0]])
    transform = rasterio.Affine(pixel, 0, x - 100.5 * pixel, 0, -pixel, y + 80.5 * pixel)
    with rasterio.open(path, "w", "GTiff", *SHAPE[::-1], len(bands), crs, transform, bands.dtype, **profile) as file:
        file.write(bands)
        if palette:
            file.write_colormap(1, palette)
    return path


def on(background, grey):
    return np.where(SEEN, grey, background).astype(grey.dtype)


def copper(grey):
    return np.array([grey, grey * 0.6, grey * 0.2], np.uint8)


EXPORTS = {
    "grey, with 255 for no data": lambda path: saved(path, on(255, echoes()), nodata=255),
    "on white, unmarked": lambda path: saved(path, on(255, copper(echoes()))),
    "with alpha": lambda path: saved(path, [*copper(echoes()), SEEN * np.uint8(255)], photometric="RGB", alpha="YES"),
    "a palette out of order": lambda path: saved(
        path, on(0, 255 - echoes()), nodata=0, palette={index: (255 - index, 0, 0) for index in range(256)}
    ),
    "floats with NaN": lambda path: saved(path, on(np.nan, echoes() / 1000), nodata=np.nan),
    "decibels": lambda path: saved(path, on(-9999, 20 * np.log10(echoes() + 1.0) - 70), nodata=-9999),
    "light shadows": lambda path: saved(path, on(0, 255 - echoes()), nodata=0),
    "in degrees": lambda path: saved(path, on(255, echoes()), "EPSG:4326", 1e-6, nodata=255),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_keeps_its_object_its_shadow_and_its_outline(name, tmp_path):
    chosen = settings(sidescan__mosaic_shadows="light" if name == "light shadows" else "dark")
    remarks, _ = build_baseline([EXPORTS[name](tmp_path / "old.tif")], tmp_path / "baseline", chosen)
    assert remarks == []
    with closing(Baseline(tmp_path / "baseline")) as baseline:
        (id_,) = baseline.corners_m()
        tile = baseline.tile(id_)[0]
        brightest_px = np.argwhere(tile.levels >= tile.levels.max() - 1)[:, ::-1]
        assert metres_between(baseline.earth.geodetic(tile.grid.to_m(np.median(brightest_px, axis=0))), ORIGIN) < 0.15
    x, y = tile.grid.to_px(np.array([1.0, 0])).round().astype(int)
    assert 0 < tile.levels[y, x] < 40
    assert np.count_nonzero(tile.levels) == pytest.approx(SEEN.sum(), rel=0.03)
    assert not tile.has_look


def test_the_polarity_that_was_assumed_is_said(tmp_path):
    saved(tmp_path / "old.tif", echoes())
    remarks, _ = build_baseline([tmp_path], tmp_path / "baseline")
    assert "set sidescan.mosaic_shadows=light" in remarks[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"crs": None}, "has no georeference"), ({"pixel": 1.0}, "has pixels of 1 m"), ({"nodata": 7}, "holds no data")],
)
def test_a_mosaic_that_cannot_serve_is_refused(options, cause, tmp_path):
    path = saved(tmp_path / "old.tif", np.full(SHAPE, 7, np.uint8), **options)
    with pytest.raises(DiveError, match=cause):
        build_baseline([path], tmp_path / "baseline")
    assert not (tmp_path / "baseline").exists()


def test_a_dive_is_compared_with_a_mosaic(baseline, tmp_path):
    with closing(Baseline(baseline)) as opened:
        write_mosaic(opened, tmp_path / "old.tif", 0.1, "EPSG:3857")
    build_baseline([tmp_path / "old.tif"], tmp_path / "baseline")
    survey = sonar_survey((*STAYS, NEW), bias_m=(2, -1))
    write_bag(survey, tmp_path / "repeat")
    replay(tmp_path / "repeat", tmp_path / "out", baseline=tmp_path / "baseline")
    assert_changes(survey, contacts(tmp_path / "out"))
