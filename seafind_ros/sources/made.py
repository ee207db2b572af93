"""Messages made up by the readers of files, with the fields of ROS's own."""

from math import isfinite
from types import SimpleNamespace as Fields
from typing import Any

import numpy as np
import pymap3d
from scipy.spatial.transform import Rotation

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import SECOND_NS, Side
from seafind_ros.sources.channels import ALTITUDE, CAMERA_INFO, CAMERAS, FIX, MOUNTS, ODOMETRY, PINGS, Message

BODY = "base_link"


def header(stamp_ns: int, frame_id: str) -> Any:
    return Fields(stamp=Fields(sec=stamp_ns // SECOND_NS, nanosec=stamp_ns % SECOND_NS), frame_id=frame_id)


def odometry(stamp_ns: int, position_m: Array, quaternion: Array, frame_id: str = "map", body: str = BODY) -> Message:
    pose = Fields(pose=Fields(position=_vector(position_m), orientation=_vector(quaternion)))
    return Message(ODOMETRY, Fields(header=header(stamp_ns, frame_id), child_frame_id=body, pose=pose))


def fix(
    stamp_ns: int, latitude: float, longitude: float, sigma_m: float | None = None, frame_id: str = BODY
) -> Message:
    place = {
        "latitude": latitude,
        "longitude": longitude,
        "position_covariance": np.eye(3).ravel() * (sigma_m or 0) ** 2,
    }
    return Message(FIX, Fields(header=header(stamp_ns, frame_id), status=Fields(status=0), **place))


def altitude(stamp_ns: int, range_m: float, frame_id: str = BODY) -> Message:
    return Message(ALTITUDE, Fields(header=header(stamp_ns, frame_id), range=range_m, min_range=0.0, max_range=0.0))


def ping(
    stamp_ns: int, range_m: float, altitude_m: float, port: Array, starboard: Array, frame_id: str = BODY
) -> Message:
    body = Fields(
        header=header(stamp_ns, frame_id), range_m=range_m, altitude_m=altitude_m, port=port, starboard=starboard
    )
    return Message(PINGS, body)


def mount(child: str, body_from_child: Array) -> Message:
    turn = Rotation.from_matrix(body_from_child[:3, :3]).as_quat()
    transform = Fields(translation=_vector(body_from_child[:3, 3]), rotation=_vector(turn))
    return Message(
        MOUNTS, Fields(transforms=[Fields(header=header(0, BODY), child_frame_id=child, transform=transform)])
    )


def camera_info(
    side: Side, stamp_ns: int, size_px: tuple[int, int], matrix: Array, distortion: Array, model: str = "plumb_bob"
) -> Message:
    lens = {"k": matrix.ravel(), "d": distortion, "r": np.zeros(9), "p": np.zeros(12), "distortion_model": model}
    whole = Fields(x_offset=0, y_offset=0, width=0, height=0)
    body = Fields(header=header(stamp_ns, side), width=size_px[0], height=size_px[1], roi=whole, **lens)
    return Message(CAMERAS[side, CAMERA_INFO], body)


def attitude(heading_deg: float, pitch_deg: float, roll_deg: float) -> Rotation:
    """From a navigator's angles: clockwise from north, bow up, and port side up."""
    return Rotation.from_euler(
        "ZYX", np.nan_to_num([90 - heading_deg, -pitch_deg, roll_deg], posinf=0, neginf=0), degrees=True
    )


class Plane:
    """Turns a file's positions into odometry about its first one, and fixes."""

    def __init__(self, crs: str) -> None:
        self._crs, self._origin = crs, tuple[float, ...]()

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
        self._origin = self._origin or (latitude, longitude)
        return np.array(pymap3d.geodetic2enu(latitude, longitude, 0, *self._origin, 0)[:2])

    def navigation(self, stamp_ns: int, at_m: Array, depth_m: float, turn: Rotation) -> list[Message]:
        latitude, longitude, _ = pymap3d.enu2geodetic(*at_m, 0, *self._origin, 0)
        position_m = np.array([*at_m, -depth_m if isfinite(depth_m) else 0])
        return [odometry(stamp_ns, position_m, turn.as_quat()), fix(stamp_ns, float(latitude), float(longitude))]


def _vector(values: Array) -> Any:
    return Fields(**dict(zip("xyzw", map(float, values), strict=False)))
