"""Where each sensor lies on the vehicle, with a check that the camera's frame is an optical one."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from seafind_ros.core.arrays import Array
from seafind_ros.core.records import Mount
from seafind_ros.core.settings import MountPose
from seafind_ros.geometry.transforms import rigid

# How a sensor lies when nothing says otherwise. A camera looks along its z, a range sensor along its x.
CAMERA_DOWN = np.array([[0.0, -1, 0, 0], [-1, 0, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1]])
ALTIMETER_DOWN = np.array([[0.0, 0, 1, 0], [0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 0, 1]])
LINK_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])  # after REP 103

ASSUMED_SIGMA_M = 0.7
MIN_RAY_SINE = 0.15  # sine of the shallowest angle at which a ray is followed to the seabed


@dataclass(frozen=True)
class SensorMount:
    body_from_sensor: Array
    sigma_m: float = 0.0  # how far it may put everything that the sensor sees from where it is
    remark: str = ""


def configured(pose: MountPose, down: Array) -> Array:
    rotation = Rotation.from_euler("xyz", pose[3:], degrees=True)
    return np.asarray(rigid(rotation.as_matrix(), np.array(pose[:3])) @ down)


def assumed(sensor: str, down: Array) -> SensorMount:
    remark = (
        f"the {sensor} is assumed to lie square, at the vehicle's origin: "
        f"/tf_static does not place it, and mounts.{sensor} is not set"
    )
    return SensorMount(down, ASSUMED_SIGMA_M, remark)


def checked_camera(body_from_frame: Array, frame_id: str) -> SensorMount:
    """A seabed camera looks down. If the frame's z does not and its x does, that is the way that it looks."""
    x_down, _, z_down = -body_from_frame[2, :3]
    if z_down > MIN_RAY_SINE:
        return SensorMount(body_from_frame)
    if np.allclose(body_from_frame[:3, :3], np.eye(3)):
        remark = f"the camera's frame {frame_id!r} is given no rotation, so it is assumed to look straight down"
        return SensorMount(body_from_frame @ CAMERA_DOWN, ASSUMED_SIGMA_M, remark)
    if x_down > MIN_RAY_SINE and "optical" not in frame_id:
        remark = (
            f"the camera's frame {frame_id!r} is not an optical frame: its x faces the seabed, and its z does not. "
            "It is read as x forward; stamp the images with the optical frame"
        )
        return SensorMount(body_from_frame @ LINK_FROM_OPTICAL, ASSUMED_SIGMA_M, remark)
    remark = (
        f"the camera's frame {frame_id!r} does not look at the seabed along its z, so most boxes get no position: "
        "give its optical frame on /tf_static, or set mounts.camera"
    )
    return SensorMount(body_from_frame, remark=remark)


class MountTree:
    """The static transforms of a vehicle."""

    def __init__(self) -> None:
        self._mounts: dict[str, Mount] = {}

    def add(self, mount: Mount) -> None:
        self._mounts[mount.child] = mount

    def body(self) -> str:
        """The vehicle's frame, for odometry that does not name it."""
        return next((mount.parent for mount in self._mounts.values() if "base_link" in mount.parent), "base_link")

    def lookup(self, target: str, source: str) -> Array | None:
        """target_from_source, or None if no chain of mounts joins them."""
        target_root, root_from_target = self._rooted(target)
        source_root, root_from_source = self._rooted(source)
        if target_root != source_root:
            return None
        return np.asarray(np.linalg.inv(root_from_target) @ root_from_source)

    def _rooted(self, frame: str) -> tuple[str, Array]:
        root_from_frame = np.eye(4)
        for _ in self._mounts:  # no chain is longer than this, so a loop in the tree cannot hang us
            if frame not in self._mounts:
                break
            mount = self._mounts[frame]
            frame = mount.parent
            root_from_frame = mount.parent_from_child @ root_from_frame
        return frame, root_from_frame
