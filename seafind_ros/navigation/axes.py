"""Which way odometry's axes point: by their names, and by what the vehicle's own data show.

Inside the core, z is up and the vehicle's frame is forward-left-up.
"""

from dataclasses import dataclass

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.settings import NavigationSettings

# Each of these is its own inverse.
ENU_FROM_NED = np.array([[0.0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1]])
FLU_FROM_FRD = np.diag([1.0, -1, -1, 1])
FLIP_Z = np.diag([1.0, 1, -1, 1])

VERTICAL = 0.7  # cosine, from which an axis counts as pointing up or down
SUBMERGED_M = 1.5
# Log odds that east and north are exchanged: where mounts or names say so, where only depth does, and with no sign.
FIRM_LOG_ODDS, DEPTH_LOG_ODDS, DEFAULT_LOG_ODDS = 8.0, 2.0, -5.0


def _ending(frame_id: str) -> str:
    return frame_id.lower().replace("/", "_").rpartition("_")[2]


def named_axes(frame_id: str, settings: NavigationSettings) -> str:
    """enu or ned, if the setting or the frame's name says so; otherwise empty."""
    axes = _ending(frame_id) if settings.axes == "auto" else settings.axes
    return axes if axes in ("enu", "ned") else ""


def enu_from_map(frame_id: str, settings: NavigationSettings) -> Array:
    return ENU_FROM_NED if named_axes(frame_id, settings) == "ned" else np.eye(4)


def named_body_axes(body_frame_id: str, settings: NavigationSettings) -> str:
    """flu or frd, if the setting or the frame's name says so; otherwise empty."""
    axes = _ending(body_frame_id) if settings.body_axes == "auto" else settings.body_axes
    return {"flu": "flu", "frd": "frd", "fsd": "frd", "ned": "frd"}.get(axes, "")


@dataclass
class AxesCheck:
    """Evidence on whether z points down in a frame that is read as ENU. Up is +1, down is -1, and 0 is no sign."""

    body_z: int = 0  # which way along the map's z the vehicle's own z points
    by_altimeter: int = 0  # sensors that face the seabed show which way that is
    by_camera: int = 0
    by_depth: int = 0  # a vehicle that sinks towards the seabed shows it too
    first_z_m: float | None = None
    first_altitude_m: float | None = None

    def add_attitude(self, rotation: Array) -> None:
        if not self.body_z and abs(rotation[2, 2]) > VERTICAL:
            self.body_z = int(np.sign(rotation[2, 2]))

    def add_altimeter(self, body_from_altimeter: Array) -> None:
        if abs(body_from_altimeter[2, 0]) > VERTICAL:
            self.by_altimeter = -int(np.sign(body_from_altimeter[2, 0])) * self.body_z

    def add_camera(self, body_from_camera: Array) -> None:
        """It looks along its z; or, if its frame is not an optical one, along its x."""
        upward = body_from_camera[2, [2, 0]]
        if np.abs(upward).max() > VERTICAL and not np.allclose(body_from_camera[:3, :3], np.eye(3)):
            self.by_camera = -int(np.sign(upward[np.abs(upward).argmax()])) * self.body_z

    def add_depth(self, z_m: float, altitude_m: float | None) -> None:
        if altitude_m is not None and self.first_altitude_m is None:
            self.first_z_m, self.first_altitude_m = z_m, altitude_m
        rise_m = sunk_m = 0.0
        if altitude_m is not None and self.first_altitude_m is not None and self.first_z_m is not None:
            rise_m, sunk_m = z_m - self.first_z_m, self.first_altitude_m - altitude_m
        follows_altitude = sunk_m > abs(rise_m) / 2 and abs(rise_m) > 1
        seabed_is_in_the_air = z_m - (altitude_m or SUBMERGED_M) > SUBMERGED_M
        if z_m < -SUBMERGED_M or (follows_altitude and rise_m < 0):
            self.by_depth = 1
        elif self.by_depth == 0 and (seabed_is_in_the_air or (follows_altitude and z_m > 1)):
            self.by_depth = -1

    @property
    def _by_mounts(self) -> int:
        return self.by_altimeter or self.by_camera

    @property
    def is_z_down(self) -> bool:
        """Whether attitudes are given in a frame whose z points down."""
        if self._by_mounts:
            return self._by_mounts < 0 and self.by_depth <= 0
        return self.by_depth < 0

    @property
    def is_z_depth(self) -> bool:
        """Whether a position's z is its depth. Some drivers give that in a frame that is otherwise ENU."""
        return self.is_z_down or (self.by_depth < 0 and self.first_altitude_m is not None)

    @property
    def mirror_log_odds(self) -> float:
        if self.is_z_down:
            return FIRM_LOG_ODDS if self._by_mounts else DEPTH_LOG_ODDS
        return -FIRM_LOG_ODDS if self._by_mounts or self.by_depth else DEFAULT_LOG_ODDS
