"""Records as messages, for the player to publish what a file holds, or what this ROS install has no type for."""

from types import SimpleNamespace as Fields
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import SECOND_NS, Altitude, Calibration, Fix, Frame, Mount, Odometry, Ping, Record
from seafind_ros.sources.channels import (
    ALTITUDE,
    CAMERA_INFO,
    CAMERAS,
    COMPRESSED,
    FIX,
    MOUNTS,
    ODOMETRY,
    PINGS,
    Message,
)
from seafind_ros.sources.images import ImageFile
from seafind_ros.sources.messages import COURSE_RAD2

NOMINAL_HEIGHT_PX = 12_000  # a calibration record holds at any size


def encode(record: Record) -> Message:
    """With the fields of ROS's own message, which `decode` reads back as the same record."""
    if isinstance(record, Mount):
        return _mount(record)
    header = _header(record.stamp_ns, record.frame_id)
    if isinstance(record, Odometry):
        return _odometry(record, header)
    if isinstance(record, Fix):
        return _fix(record, header)
    if isinstance(record, Altitude):
        return Message(ALTITUDE, Fields(header=header, range=record.range_m, min_range=0.0, max_range=0.0))
    if isinstance(record, Ping):
        return _ping(record, header)
    if isinstance(record, Calibration):
        return _camera_info(record, header)
    return _image(record, header)


def _header(stamp_ns: int, frame_id: str) -> Any:
    return Fields(stamp=Fields(sec=stamp_ns // SECOND_NS, nanosec=stamp_ns % SECOND_NS), frame_id=frame_id)


def _vector(values: Array) -> Any:
    return Fields(**dict(zip("xyzw", map(float, values), strict=False)))


def _mount(mount: Mount) -> Message:
    quaternion = Rotation.from_matrix(mount.parent_from_child[:3, :3]).as_quat()
    transform = Fields(translation=_vector(mount.parent_from_child[:3, 3]), rotation=_vector(quaternion))
    stamped = Fields(header=_header(0, mount.parent), child_frame_id=mount.child, transform=transform)
    return Message(MOUNTS, Fields(transforms=[stamped]))


def _odometry(odometry: Odometry, header: Any) -> Message:
    pose = Fields(pose=Fields(position=_vector(odometry.position_m), orientation=_vector(odometry.quaternion)))
    yaw_rad2 = COURSE_RAD2 if odometry.heading_is_course else 0.0
    pose.covariance = np.diag([odometry.variance_m2 or 0.0] * 3 + [0, 0, yaw_rad2]).ravel()
    twist = Fields(
        twist=Fields(linear=_vector(np.zeros(3) if odometry.velocity_m_s is None else odometry.velocity_m_s))
    )
    return Message(ODOMETRY, Fields(header=header, child_frame_id=odometry.body_frame_id, pose=pose, twist=twist))


def _fix(fix: Fix, header: Any) -> Message:
    body = Fields(
        header=header,
        status=Fields(status=0),
        latitude=fix.latitude,
        longitude=fix.longitude,
        position_covariance=np.eye(3).ravel() * (fix.sigma_m or 0) ** 2,
    )
    return Message(FIX, body)


def _ping(ping: Ping, header: Any) -> Message:
    samples = np.pad(ping.samples, (ping.first, 0))
    body = Fields(
        header=header,
        range_m=len(samples) * (ping.step_m or 0.0),
        altitude_m=ping.altitude_m or 0.0,
        port=samples if ping.side == "left" else samples[:0],
        starboard=samples if ping.side == "right" else samples[:0],
    )
    return Message(PINGS, body)


def _camera_info(calibration: Calibration, header: Any) -> Message:
    width, height = round(calibration.aspect * NOMINAL_HEIGHT_PX), NOMINAL_HEIGHT_PX
    body = Fields(
        header=header,
        width=width,
        height=height,
        k=(np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]]) @ calibration.matrix).ravel(),
        d=calibration.distortion,
        r=np.zeros(9),
        p=np.zeros(12),
        distortion_model="equidistant" if calibration.fisheye else "rational_polynomial",
        binning_x=0,
        binning_y=0,
        roi=Fields(x_offset=0, y_offset=0, width=0, height=0),
    )
    return Message(CAMERAS[calibration.side, CAMERA_INFO], body)


def _image(frame: Frame, header: Any) -> Message:
    if not isinstance(frame.decode, ImageFile):
        raise MessageError(f"frame {frame.name} has no file to publish")
    body = Fields(header=header, format=frame.decode.format, data=np.fromfile(frame.decode.path, np.uint8))
    return Message(CAMERAS[frame.side, COMPRESSED], body)
