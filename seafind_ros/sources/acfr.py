"""The renavigated camera poses of a dive from the Australian Centre for Field Robotics."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from seafind_ros.core.errors import DiveError
from seafind_ros.core.files import read_text
from seafind_ros.navigation import axes, mounts
from seafind_ros.sources.coordinates import LIMITS_DEG
from seafind_ros.sources.poses import Pose

POSE_FILE = "stereo_pose_est.data"
FIELDS = 13
MAX_NUMBER = 2**31


@dataclass(frozen=True)
class StereoPose:
    left_name: str
    right_name: str
    stamp_ns: int
    pose: Pose


def read_stereo_poses(path: Path, sigma_m: float) -> list[StereoPose]:
    poses = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        fields = line.split()
        if fields and not fields[0].startswith(("%", "ORIGIN")):
            poses.append(_stereo_pose(fields, f"{path}, line {number}", sigma_m))
    if not poses:
        raise DiveError(f"{path} holds no pose")
    return poses


def _stereo_pose(fields: list[str], place: str, sigma_m: float) -> StereoPose:
    """It is the left camera's, in north, east and down; so the vehicle is taken to be where the camera is."""
    try:
        numbers = np.array(fields[1:10], float)
        altitude_m = float(fields[FIELDS - 1])
    except (ValueError, IndexError):
        raise DiveError(f"{place}: a pose needs {FIELDS} fields, as in version 2") from None
    time_s, latitude, longitude, _, _, depth_m, *angles_rad = numbers.tolist()
    if not (np.abs(numbers).max() < MAX_NUMBER and abs(latitude) <= LIMITS_DEG["latitude"] and time_s >= 0):
        raise DiveError(f"{place}: the pose is impossible")
    ned_from_camera = Rotation.from_euler("xyz", angles_rad).as_matrix()
    enu_from_body = axes.ENU_FROM_NED[:3, :3] @ ned_from_camera @ mounts.CAMERA_DOWN[:3, :3].T
    pose = Pose(latitude, longitude, depth_m, Rotation.from_matrix(enu_from_body), altitude_m, sigma_m)
    return StereoPose(fields[10], fields[11], round(time_s * 1e6) * 1000, pose)
