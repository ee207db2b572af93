"""Sidescan images and GeoTIFF mosaics, read a window at a time."""

import io
import warnings
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import rasterio
import rasterio.warp
from rasterio.crs import CRS
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.sources.names import printable

WGS84 = "EPSG:4326"
COLOUR_BANDS = 3
WHITE = 255
FAINTEST = 1e-6  # that is not 0, which means no data
MARGIN_PX = 2  # that is read around a window, for interpolation
# Pixels that are finer than those wanted are averaged, and not picked from.
MAX_UNFILTERED_STEP_PX = 1.2
BLUR_PER_STEP = 0.4
MIN_WEIGHT = 0.5  # a pixel with less data in it has none


class Raster:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise DiveError(f"{path} does not exist")
        self.path = path
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", NotGeoreferencedWarning)
                self._file = rasterio.open(_for_gdal(path))
        except (RasterioError, OSError):
            raise DiveError(f"{path} is not an image or a GeoTIFF") from None
        self.shape: tuple[int, int] = self._file.shape
        self.georeferenced = _is_on_earth(self._file.crs) and not self._file.transform.is_identity

    def close(self) -> None:
        self._file.close()

    def geodetic(self, points_px: Array) -> Array:
        """Latitude and longitude for rows of x and y."""
        # GDAL counts from a pixel's corner, and we from its centre.
        x, y = self._file.transform @ tuple((points_px + 0.5).T)
        longitude, latitude = rasterio.warp.transform(self._file.crs, WGS84, x, y)
        return np.column_stack([latitude, longitude])

    def pixels(self, geodetic: Array) -> Array:
        projected = rasterio.warp.transform(WGS84, self._file.crs, geodetic[:, 1], geodetic[:, 0])
        return np.column_stack(~self._file.transform @ tuple(np.array(projected))) - 0.5

    def pixel_m(self) -> Array:
        """The true width and height of a pixel, whatever the projection's units."""
        middle_px = np.array(self.shape[::-1]) / 2
        middle, *neighbours = self.geodetic(middle_px + np.array([[0, 0], [1, 0], [0, 1]]))
        return np.linalg.norm(LocalPlane(*middle).metres(np.array(neighbours)), axis=1)

    def read(self, own_from_wanted: Array, shape: tuple[int, int]) -> Array:
        """Intensity on another grid, given as a 2 x 3 transform to this one's pixels. 0 is no data."""
        corners_px = cv2.transform(np.array([[[0.0, 0], [1, 0], [0, 1], [1, 1]]]) * shape[::-1], own_from_wanted)[0]
        low_px = np.clip(corners_px.min(axis=0) - MARGIN_PX, 0, self.shape[::-1]).astype(int)
        high_px = np.clip(corners_px.max(axis=0) + MARGIN_PX + 1, 0, self.shape[::-1]).astype(int)
        if (high_px <= low_px).any():
            return np.zeros(shape, np.float32)
        window_from_wanted = np.column_stack([own_from_wanted[:, :2], own_from_wanted[:, 2] - low_px])
        return _resampled(self._intensity(Window(*low_px, *(high_px - low_px))), window_from_wanted, shape)

    def _intensity(self, window: Window) -> Array:
        brightness, valid = self._brightness(window)
        if not self.georeferenced:
            return brightness * valid
        if self._background == WHITE:
            flat = cv2.morphologyEx((brightness == WHITE).astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
            valid &= flat == 0
        if self._background != 0:  # something else marks no data, so black is a shadow
            brightness[brightness == 0] = FAINTEST
        return brightness * valid

    @cached_property
    def _background(self) -> float | None:
        """What stands for no data beside the file's own mask. Some programs export on white, and do not say so."""
        height, width = self.shape
        corners = [self._brightness(Window(x, y, 1, 1)) for x in (0, width - 1) for y in (0, height - 1)]
        unmasked = [brightness.item() for brightness, valid in corners if valid.item()]
        if unmasked.count(WHITE) > 1:
            return WHITE
        has_mask = MaskFlags.all_valid not in self._file.mask_flag_enums[0]
        return None if has_mask and unmasked.count(0) <= 1 else 0

    def _brightness(self, window: Window) -> tuple[Array, Array]:
        """And where the file has data."""
        try:
            bands = self._file.read([1, 2, 3] if self._file.count >= COLOUR_BANDS else [1], window=window)
            mask = self._file.dataset_mask(window=window)
        except (RasterioError, OSError):
            raise DiveError(f"{self.path} is damaged or cut short") from None
        if self._file.colorinterp[0] == rasterio.enums.ColorInterp.palette:
            palette = np.array([colour[:3] for _, colour in sorted(self._file.colormap(1).items())])
            bands = palette[bands[0]].transpose(2, 0, 1)
        valid = (mask > 0) & np.isfinite(bands).all(axis=0)
        return np.where(valid, bands, 0).mean(axis=0, dtype=np.float32), valid


def _resampled(intensity: Array, own_from_wanted: Array, shape: tuple[int, int]) -> Array:
    """Weighted by where there is data, so that the edge of a gap is not darkened."""
    planes: Array = np.dstack([intensity, intensity != 0]).astype(np.float32)
    step_px = float(np.abs(np.linalg.det(own_from_wanted[:, :2])) ** 0.5)
    if step_px > MAX_UNFILTERED_STEP_PX:
        planes = cv2.GaussianBlur(planes, (0, 0), BLUR_PER_STEP * step_px)
    warped = cv2.warpAffine(planes, own_from_wanted, shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    total, weight = cv2.split(warped)
    return np.where(weight > MIN_WEIGHT, total / np.maximum(weight, MIN_WEIGHT), 0)


def _is_on_earth(crs: CRS | None) -> bool:
    """A site's own grid is not."""
    return crs is not None and (crs.is_projected or crs.is_geographic)


def _for_gdal(path: Path) -> Path | io.BytesIO:
    """GDAL takes only names in UTF-8, so any other file is given to it from memory."""
    resolved = path.resolve()
    return resolved if printable(resolved) == str(resolved) else io.BytesIO(resolved.read_bytes())
