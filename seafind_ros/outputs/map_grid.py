"""The pixels of a mosaic, in the coordinate system that it is handed over in."""

from math import cos, radians

import numpy as np
import rasterio
import rasterio.warp
from rasterio.crs import CRS
from rasterio.errors import CRSError

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import OutputError
from seafind_ros.geometry.plane import LocalPlane

WGS84 = "EPSG:4326"
METRES_PER_DEGREE = 111_195
UTM_SOUTH_DEG, UTM_NORTH_DEG = -80, 84
MAX_SCALE = 15.0  # Web Mercator reaches 11.5 at its edge
MAX_ROUND_TRIP_M = 0.5


def utm(latitude: float, longitude: float) -> CRS:
    """The UTM zone of a place or, near a pole, UPS."""
    hemisphere = 32600 if latitude >= 0 else 32700
    if not UTM_SOUTH_DEG <= latitude <= UTM_NORTH_DEG:
        return CRS.from_epsg(hemisphere + 61)
    return CRS.from_epsg(hemisphere + int((longitude + 180) // 6) % 60 + 1)


def named_crs(name: str) -> CRS:
    try:
        crs = CRS.from_user_input(int(name) if name.isdecimal() else name)
    except (CRSError, ValueError):
        raise OutputError(f"{name!r} is not a coordinate system; give an EPSG code, such as EPSG:32619") from None
    if not (crs.is_projected or crs.is_geographic):
        raise OutputError(f"{name} is not the coordinate system of a map; give an EPSG code, such as EPSG:32619")
    return crs


class MapGrid:
    """North up, round some points of a local plane. Pixels lie on multiples of their size, so that mosaics join."""

    def __init__(self, plane: LocalPlane, points_m: Array, resolution_m: float, crs: CRS | None) -> None:
        self._plane = plane
        middle_m = (points_m.min(axis=0) + points_m.max(axis=0)) / 2
        latitude, self._longitude = plane.geodetic(middle_m)
        self.crs = crs or utm(latitude, self._longitude)
        if self.crs.is_geographic:
            step = resolution_m / METRES_PER_DEGREE / np.array([cos(radians(latitude)), 1])
        else:
            step = np.full(2, resolution_m / self.crs.linear_units_factor[1])
        self._check_fit(middle_m, step / resolution_m)

        steps = self._projected(points_m) / step
        west, south = np.floor(steps.min(axis=0))
        east, north = np.ceil(steps.max(axis=0))
        self.shape = (int(north - south), int(east - west))
        self.transform = rasterio.Affine(step[0], 0, west * step[0], 0, -step[1], north * step[1])

    def to_px(self, points_m: Array) -> Array:
        # GDAL counts from a pixel's corner, and we from its centre.
        return np.column_stack(~self.transform @ tuple(self._projected(points_m).T)) - 0.5

    def to_m(self, points_px: Array) -> Array:
        return self._unprojected(np.column_stack(self.transform @ tuple((points_px + 0.5).T)))

    def _projected(self, points_m: Array) -> Array:
        latitude, longitude = self._plane.geodetic(points_m).T
        x, y = np.array(rasterio.warp.transform(WGS84, self.crs, longitude, latitude))
        if self.crs.is_geographic:  # a survey across the 180th meridian stays in one piece
            x = self._longitude + (x - self._longitude + 180) % 360 - 180
        return np.column_stack([x, y])

    def _unprojected(self, points: Array) -> Array:
        longitude, latitude = rasterio.warp.transform(self.crs, WGS84, points[:, 0], points[:, 1])
        return self._plane.metres(np.column_stack([latitude, longitude]))

    def _check_fit(self, middle_m: Array, units_per_m: Array) -> None:
        """A projection that was made for another part of the Earth tears this one, or has no place for it."""
        points_m = middle_m + np.array([[0, 0], [1, 0], [0, 1]])
        message = f"{self.crs} is for another part of the Earth; leave it out to get the survey's own UTM zone"
        try:
            points = self._projected(points_m)
            error_m = np.abs(self._unprojected(points) - points_m).max()
        except Exception as error:  # rasterio does not export the class of PROJ's errors
            raise OutputError(message) from error
        scales = np.linalg.norm((points[1:] - points[0]) / units_per_m, axis=1)
        if not (error_m < MAX_ROUND_TRIP_M and (np.abs(np.log(scales)) < np.log(MAX_SCALE)).all()):
            raise OutputError(message)
