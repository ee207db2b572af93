"""Sidescan images and GeoTIFF mosaics, read a window at a time."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
import pymap3d
import rasterio
import rasterio.warp
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.sources.names import printable

WGS84 = "EPSG:4326"
COLOUR_BANDS = 3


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
        self.georeferenced = self._file.crs is not None and not self._file.transform.is_identity

    def close(self) -> None:
        self._file.close()

    def geodetic(self, px: Array) -> Array:
        """Latitude and longitude for rows of x and y."""
        longitude, latitude = rasterio.warp.transform(
            self._file.crs, WGS84, *(self._file.transform @ tuple((px + 0.5).T))
        )
        return np.column_stack([latitude, longitude])

    def pixels(self, geodetic: Array) -> Array:
        projected = rasterio.warp.transform(WGS84, self._file.crs, geodetic[:, 1], geodetic[:, 0])
        return np.column_stack(~self._file.transform @ tuple(np.array(projected))) - 0.5

    def pixel_m(self) -> Array:
        """The true width and height of a pixel, whatever the projection's units."""
        origin, *others = self.geodetic(np.array([[0, 0], [1, 0], [0, 1]]) + np.array(self.shape[::-1]) / 2)
        return np.array([np.hypot(*pymap3d.geodetic2enu(*other, 0, *origin, 0)[:2]) for other in others])

    def read(self, own_from_wanted: Array, shape: tuple[int, int]) -> Array:
        """Intensity on another grid, given as a 2 x 3 transform to this one's pixels. 0 is no data."""
        corners = cv2.transform(np.array([[[0.0, 0], [1, 0], [0, 1], [1, 1]]]) * shape[::-1], own_from_wanted)[0]
        low, high = (
            np.clip(end, 0, self.shape[::-1]).astype(int) for end in (corners.min(axis=0) - 2, corners.max(axis=0) + 3)
        )
        if (high <= low).any():
            return np.zeros(shape, np.float32)
        window = Window(*low, *(high - low))
        try:
            bands = self._file.read([1, 2, 3] if self._file.count >= COLOUR_BANDS else [1], window=window)
            mask = self._file.dataset_mask(window=window)
        except (RasterioError, OSError):
            raise DiveError(f"{self.path} is damaged or cut short") from None
        if self._file.colorinterp[0] == rasterio.enums.ColorInterp.palette:
            palette = np.array([colour[:3] for _, colour in sorted(self._file.colormap(1).items())])
            bands = palette[bands[0]].transpose(2, 0, 1)
        values = np.nan_to_num(bands.mean(axis=0, dtype=np.float32), posinf=0, neginf=0) * (mask > 0)

        step = float(np.abs(np.linalg.det(own_from_wanted[:, :2])) ** 0.5)
        planes: Array = np.dstack([values, values != 0]).astype(np.float32)
        if step > 1.2:  # noqa: PLR2004 (finer pixels are averaged, not picked from)
            planes = cv2.GaussianBlur(planes, (0, 0), 0.4 * step)
        local = np.column_stack([own_from_wanted[:, :2], own_from_wanted[:, 2] - low])
        total, cover = cv2.split(
            cv2.warpAffine(planes, local, shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        )
        return np.where(cover > 0.5, total / np.maximum(cover, 0.5), 0)  # noqa: PLR2004


def _for_gdal(path: Path) -> Path | io.BytesIO:
    """GDAL takes only names in UTF-8, so any other file is given to it from memory."""
    resolved = path.resolve()
    return resolved if printable(resolved) == str(resolved) else io.BytesIO(resolved.read_bytes())
