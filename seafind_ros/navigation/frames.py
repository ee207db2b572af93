"""Axes and mounts. Inside the core the map is east-north-up and the vehicle forward-left-up."""

from math import acos, sin

import numpy as np
from scipy.spatial.transform import Rotation

from seafind_ros.core.arrays import Array
from seafind_ros.core.records import Mount
from seafind_ros.core.settings import MountPose, NavigationSettings

# Each of these is its own inverse.
ENU_FROM_NED = np.array([[0.0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1]])
FLU_FROM_FRD = np.diag([1.0, -1, -1, 1])

# How a sensor lies when nothing says otherwise. A camera looks along its z, a range sensor along its x.
CAMERA_DOWN = np.array([[0.0, -1, 0, 0], [-1, 0, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1]])
ALTIMETER_DOWN = np.array([[0.0, 0, 1, 0], [0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 0, 1]])


def rigid(rotation: Array, translation: Array) -> Array:
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = rotation, translation
    return transform


def apply(transform: Array, points: Array) -> Array:
    return np.asarray(points @ transform[:3, :3].T + transform[:3, 3])


def turn_between(first: Array, last: Array, share: float) -> Array:
    """The rotation matrix part of the way between two quaternions. SciPy's takes longer than decoding a frame."""
    first, last = first / np.linalg.norm(first), last / np.linalg.norm(last) * (1 if first @ last >= 0 else -1)
    angle = max(acos(min(float(first @ last), 1)), 1e-6)
    x, y, z, w = ((sin((1 - share) * angle) * first + sin(share * angle) * last) / sin(angle)).tolist()
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray(np.eye(3) + 2 * (w * cross + cross @ cross))


def configured(pose: MountPose, down: Array) -> Array:
    turn = Rotation.from_euler("xyz", pose[3:], degrees=True)
    return np.asarray(rigid(turn.as_matrix(), np.array(pose[:3])) @ down)


def _ending(frame_id: str) -> str:
    return frame_id.lower().replace("/", "_").rpartition("_")[2]


def enu_from_map(frame_id: str, settings: NavigationSettings) -> Array:
    axes = _ending(frame_id) if settings.axes == "auto" else settings.axes
    return ENU_FROM_NED if axes == "ned" else np.eye(4)


def flu_from_body(frame_id: str, body_frame_id: str, settings: NavigationSettings) -> Array:
    axes = _ending(body_frame_id) if settings.body_axes == "auto" else settings.body_axes
    if axes in ("frd", "fsd", "ned") or (axes != "flu" and enu_from_map(frame_id, settings) is ENU_FROM_NED):
        return FLU_FROM_FRD
    return np.eye(4)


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
        (root, root_from_target), (other, root_from_source) = self._rooted(target), self._rooted(source)
        return np.linalg.inv(root_from_target) @ root_from_source if root == other else None

    def _rooted(self, frame: str) -> tuple[str, Array]:
        root_from_frame = np.eye(4)
        for _ in self._mounts:  # no chain is longer than this, so a loop in the tree cannot hang us
            if frame not in self._mounts:
                break
            mount = self._mounts[frame]
            frame, root_from_frame = mount.parent, mount.parent_from_child @ root_from_frame
        return frame, root_from_frame
