"""Where the vehicle and its sensors were at any stamp, from odometry, fixes, altitude and mounts."""

from collections import deque

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.records import Altitude, Fix, Mount, Odometry, Record
from seafind_ros.core.settings import MountPose, Settings
from seafind_ros.navigation import frames
from seafind_ros.navigation.history import History
from seafind_ros.navigation.tie import Tie
from seafind_ros.navigation.track import Track


class Navigator:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._mounts = settings.navigation, settings.mounts
        self._fixes: deque[Fix] = deque(maxlen=256)  # those still waiting for a pose
        self._last_fix: tuple[float, float] | None = None
        self._body_frame_id = "base_link"
        self._flu_from_body = frames.flu_from_body("", "", self._settings)
        self.frame_id = ""
        self.poses: History[Odometry] = History(self._settings.max_gap_s)
        self.altitudes: History[Altitude] = History(self._settings.max_gap_s)
        self.tree = frames.MountTree()
        self.assumed_mounts: set[str] = set()
        self.track = Track()
        self.tie = Tie(self._settings.drift_percent / 100)
        if self._settings.datum:
            self.tie.observe(0, np.zeros(2), *self._settings.datum, self._settings.fix_sigma_m)

    def add(self, record: Record) -> None:
        if isinstance(record, Odometry):
            self._add_odometry(record)
        elif isinstance(record, Altitude):
            self.altitudes.add(record.stamp_ns, record)
        elif isinstance(record, Mount):
            self.tree.add(record)
        # Some drivers repeat their last fix all through the dive.
        elif isinstance(record, Fix) and (record.latitude, record.longitude) != self._last_fix:
            self._last_fix = (record.latitude, record.longitude)
            self._fixes.append(record)
        self._tie_fixes()

    def map_from_body(self, stamp_ns: int) -> Array | None:
        """The vehicle's pose, or None where odometry is missing or stale."""
        if not (found := self.poses.around(stamp_ns)):
            return None
        before, after, share = found
        turn = frames.turn_between(before.quaternion, after.quaternion, share)
        pose = frames.rigid(turn, before.position_m * (1 - share) + after.position_m * share)
        return np.asarray(self.enu_from_map @ pose @ self._flu_from_body)

    @property
    def enu_from_map(self) -> Array:
        return frames.enu_from_map(self.frame_id, self._settings)

    def body_from_camera(self, frame_id: str) -> Array:
        return self._mount("camera", frame_id, self._mounts.camera, frames.CAMERA_DOWN)

    def body_from_sonar(self, frame_id: str) -> Array:
        """Sonars' frames follow no one convention, so a transform gives only the position."""
        mount = self._mount("sidescan", frame_id, self._mounts.sidescan, np.eye(4))
        return mount if self._mounts.sidescan else frames.rigid(np.eye(3), mount[:3, 3])

    def seabed_in_body(self, stamp_ns: int) -> Array | None:
        """The point that the altimeter measured."""
        if not (found := self.altitudes.around(stamp_ns)):
            return None
        before, after, share = found
        mount = self._mount("altimeter", before.frame_id, self._mounts.altimeter, frames.ALTIMETER_DOWN)
        # A beam along x is the convention, but many altimeters are framed level, like the vehicle.
        beam = mount[:3, 0] if mount[2, 0] < -0.5 else np.array([0, 0, -1.0])  # noqa: PLR2004
        return np.asarray(mount[:3, 3] + beam * (before.range_m * (1 - share) + after.range_m * share))

    def remarks(self) -> list[str]:
        return [
            f"the {sensor} is assumed to lie square, at the vehicle's origin: "
            f"/tf_static does not place it, and mounts.{sensor} is not set"
            for sensor in sorted(self.assumed_mounts.copy())
        ]

    def _mount(self, sensor: str, frame_id: str, setting: MountPose | None, down: Array) -> Array:
        if setting:
            return frames.configured(setting, down)
        # An image stamped with the body's own frame says nothing of how the camera lies.
        unstated = sensor == "camera" and frame_id in ("", self._body_frame_id)
        if unstated or (mount := self.tree.lookup(self._body_frame_id, frame_id or self._body_frame_id)) is None:
            self.assumed_mounts.add(sensor)
            return down
        self.assumed_mounts.discard(sensor)
        return np.asarray(self._flu_from_body @ mount)

    def _add_odometry(self, odometry: Odometry) -> None:
        self.frame_id, self._body_frame_id = odometry.frame_id, odometry.body_frame_id or self.tree.body()
        self._flu_from_body = frames.flu_from_body(self.frame_id, self._body_frame_id, self._settings)
        self.poses.add(odometry.stamp_ns, odometry)
        self.track.add(odometry.stamp_ns, frames.apply(self.enu_from_map, odometry.position_m).tolist())

    def _tie_fixes(self) -> None:
        newest_ns = self.poses.newest_ns
        while self._fixes and newest_ns is not None and self._fixes[0].stamp_ns <= newest_ns:
            fix = self._fixes.popleft()
            if (pose := self.map_from_body(fix.stamp_ns)) is not None:
                if (antenna := self.tree.lookup(self._body_frame_id, fix.frame_id)) is not None:
                    pose = pose @ self._flu_from_body @ antenna
                sigma_m = fix.sigma_m or self._settings.fix_sigma_m
                self.tie.observe(self.track.run_m(fix.stamp_ns), pose[:3, 3], fix.latitude, fix.longitude, sigma_m)
