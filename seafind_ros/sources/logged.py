"""Navigation records from the positions that a file has logged."""

from math import isfinite

import numpy as np
from scipy.spatial.transform import Rotation

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import LOGGED_BODY, Fix, Odometry, Record
from seafind_ros.geometry.plane import LocalPlane

MAP_FRAME = "map"


def attitude(heading_deg: float, pitch_deg: float, roll_deg: float) -> Rotation:
    """From a navigator's angles: clockwise from north, bow up, and port side up."""
    angles_deg = np.nan_to_num([90 - heading_deg, -pitch_deg, roll_deg], posinf=0, neginf=0)
    return Rotation.from_euler("ZYX", angles_deg, degrees=True)


class LoggedTrack:
    """Turns a file's positions into odometry about its first one, and fixes."""

    def __init__(self, crs: str) -> None:
        self._crs = crs
        self.plane: LocalPlane | None = None

    def geodetic(self, x: float, y: float, source: object) -> tuple[float, float]:
        """Latitude and longitude for projected metres."""
        if not self._crs:
            raise DiveError(f"{source} gives positions in projected metres: set navigation.crs, such as EPSG:32619")
        from rasterio.warp import transform  # noqa: PLC0415 (no vehicle needs it)

        try:
            (longitude,), (latitude,) = transform(self._crs, "EPSG:4326", [x], [y])
        except Exception:  # noqa: BLE001 (GDAL's errors share no base class)
            raise DiveError(
                f"{source}: navigation.crs {self._crs} is unknown, or does not reach {x:g}, {y:g}"
            ) from None
        return latitude, longitude

    def metres(self, latitude: float, longitude: float) -> Array:
        if self.plane is None:
            self.plane = LocalPlane(latitude, longitude)
        return self.plane.metres(np.array([latitude, longitude]))

    def records(
        self, stamp_ns: int, at_m: Array, depth_m: float, rotation: Rotation, measured_sigma_m: float | None = None
    ) -> list[Record]:
        """The position is taken as dead reckoning, unless it was measured, to within `measured_sigma_m`."""
        if self.plane is None:
            raise DiveError("no position has been read")
        latitude, longitude = self.plane.geodetic(at_m).tolist()
        position_m = np.array([*at_m, -depth_m if isfinite(depth_m) else 0])
        return [
            Odometry(stamp_ns, MAP_FRAME, LOGGED_BODY, position_m, rotation.as_quat()),
            Fix(stamp_ns, LOGGED_BODY, latitude, longitude, measured_sigma_m),
        ]
