"""A plane that touches the WGS84 ellipsoid, for working in metres."""

from dataclasses import dataclass

import numpy as np
import pymap3d

from seafind_ros.core.arrays import Array

MAX_REACH_M = 3e6  # from the origin. Lengths there are 12% short, and at the horizon they vanish.
CONVERGED_M = 1e-3


@dataclass(frozen=True)
class LocalPlane:
    """An orthographic projection. `geodetic` undoes `metres` exactly, however far from the origin."""

    latitude: float
    longitude: float

    def metres(self, geodetic: Array) -> Array:
        """East and north, for latitude and longitude along the last axis."""
        latitude, longitude = np.moveaxis(np.asarray(geodetic, float), -1, 0)
        east_m, north_m, _ = pymap3d.geodetic2enu(latitude, longitude, 0, self.latitude, self.longitude, 0)
        return np.stack([east_m, north_m], axis=-1)

    def geodetic(self, places_m: Array) -> Array:
        """Latitude and longitude, for east and north along the last axis."""
        east_m, north_m = places_m[..., 0], places_m[..., 1]
        up_m = np.zeros_like(east_m, float)
        for _ in range(20):  # the ellipsoid falls away below the plane
            latitude, longitude, height_m = pymap3d.enu2geodetic(
                east_m, north_m, up_m, self.latitude, self.longitude, 0
            )
            if np.abs(height_m).max(initial=0) < CONVERGED_M:
                break
            up_m = up_m - height_m
        return np.stack([latitude, longitude], axis=-1)

    def convergence_deg(self, latitude: float, longitude: float) -> float:
        """What to add to a true heading at this place, to get its heading in the plane."""
        here_m, north_m = self.metres(np.array([[latitude - 1e-4, longitude], [latitude, longitude]]))
        return float(np.degrees(np.arctan2(*(north_m - here_m))))
