"""ROS messages to sensor records. rclpy and rosbags name their fields alike, so one decoder serves both."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import hypot, isfinite
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import (
    LOGGED_BODY,
    SECOND_NS,
    WORKING_PX,
    Altitude,
    Fix,
    Frame,
    Mount,
    Odometry,
    Picture,
    Record,
    is_map_frame,
    stamp_text,
)
from seafind_ros.geometry.transforms import rigid
from seafind_ros.sources import images, sonar
from seafind_ros.sources.channels import (
    ALTITUDE,
    CAMERA_INFO,
    COMPRESSED,
    CORRECTIONS,
    DVL,
    FIX,
    IMAGE,
    MOUNTS,
    NAV_STS,
    ODOMETRY,
    POSE,
    POSE_WITH_COVARIANCE,
    Message,
)
from seafind_ros.sources.lenses import Intrinsics

FURTHEST_M = 2e7  # beyond any place on Earth
UNKNOWN_M2 = 9e4  # an odometry variance from here up only says that it is not known
COURSE_RAD2 = 0.1  # the variance of yaw by which a played log says that its heading is only its course
STATUS_NO_FIX = -1
WATER_TRACKING = 2  # a DVL's velocity_mode


def decode(message: Message) -> list[Record]:
    """The message's records. None, if it only says that its sensor has no reading."""
    decoder = _pings if message.channel.sensor == "sidescan" else _DECODERS[message.channel.type]
    try:
        records = list(decoder(message))
    except AttributeError as error:
        raise MessageError(f"this definition of {message.channel.type} lacks a field: {error}") from None
    return [one if isinstance(one, Mount) else replace(one, arrival_ns=message.arrival_ns) for one in records]


def stamp_ns(header: Any) -> int:
    return int(header.stamp.sec) * SECOND_NS + int(header.stamp.nanosec)


def _frame_id(header: Any) -> str:
    return str(header.frame_id).lstrip("/")


def _frame(message: Message) -> Iterator[Record]:
    body = message.body

    def picture(longest_px: int = WORKING_PX) -> Picture:
        data = np.frombuffer(body.data, np.uint8)
        if message.channel.type == COMPRESSED:
            return images.compressed_picture(data, body.format, longest_px)
        size_px, big_endian = (body.width, body.height), bool(body.is_bigendian)
        return images.picture(
            *images.raw_pixels(data, body.encoding, size_px, body.step, big_endian=big_endian), longest_px
        )

    stamp = stamp_ns(body.header)
    yield Frame(message.channel.side or "left", stamp, _frame_id(body.header), stamp_text(stamp), picture)


def _pings(message: Message) -> Iterator[Record]:
    body, channel = message.body, message.channel
    return sonar.DECODERS[channel.type](body, stamp_ns(body.header), _frame_id(body.header), channel.side)


def _calibration(message: Message) -> Iterator[Record]:
    info = message.body
    # ROS 1 spells these fields in capitals.
    distortion, k, r, p = (np.array(getattr(info, n if hasattr(info, n) else n.upper()), float) for n in "dkrp")
    k, r, p = k.reshape(3, 3), r.reshape(3, 3), p.reshape(3, 4)
    if message.rectified:
        distortion, k, r = distortion[:0], p[:, :3], np.eye(3)
    if k[0, 0] == 0:  # how a driver says that it is uncalibrated
        return
    rig_from_camera = None
    if np.isfinite([*r.flat, *p.flat]).all() and min(p[0, 0], p[1, 1]) > 0 and abs(np.linalg.det(r) - 1) < 0.01:  # noqa: PLR2004
        rig_from_camera = rigid(r, np.array([-p[0, 3] / p[0, 0], -p[1, 3] / p[1, 1], 0]))
    intrinsics = Intrinsics(
        size_px=(info.width, info.height),
        matrix=k,
        distortion=distortion,
        model="" if message.rectified else info.distortion_model,
        rig_from_camera=rig_from_camera,
        window_px=(info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height),
        binning=(max(info.binning_x, 1), max(info.binning_y, 1)),
    )
    yield intrinsics.record(message.channel.side or "left", stamp_ns(info.header), _frame_id(info.header))


def _pose(position: Any, rotation: Any, what: str) -> tuple[Array, Array]:
    place = np.array([position.x, position.y, position.z])
    quaternion = np.array([rotation.x, rotation.y, rotation.z, rotation.w])
    if not (np.abs(place).max() < FURTHEST_M and 0.5 < np.linalg.norm(quaternion) < 2):  # noqa: PLR2004
        raise MessageError(f"{what} holds an impossible position or a quaternion that is no rotation")
    return place, quaternion


def _variance_m2(east_m2: float, north_m2: float, covariance_m2: float = 0.0) -> float | None:
    """On the worse axis. Drivers put 0 or -1 where they do not know."""
    variance_m2 = float((east_m2 + north_m2) / 2 + hypot((east_m2 - north_m2) / 2, covariance_m2))
    return variance_m2 if variance_m2 > 0 else None


def _odometry(message: Message) -> Iterator[Record]:
    """From an Odometry, a PoseWithCovarianceStamped or a PoseStamped. Only the first names the vehicle's frame."""
    body, pose = message.body, message.body.pose
    variance_m2, velocity_m_s, body_frame_id = None, None, ""
    if message.channel != POSE:
        variance_m2 = _variance_m2(pose.covariance[0], pose.covariance[7], pose.covariance[1])
        pose = pose.pose
    if message.channel == ODOMETRY:
        velocity = body.twist.twist.linear
        velocity_m_s = np.nan_to_num([velocity.x, velocity.y, velocity.z])
        body_frame_id = body.child_frame_id.lstrip("/")
    yield Odometry(
        stamp_ns(body.header),
        _frame_id(body.header) or "map",
        body_frame_id,
        *_pose(pose.position, pose.orientation, "an odometry message"),
        variance_m2=variance_m2 if variance_m2 and variance_m2 < UNKNOWN_M2 else None,
        velocity_m_s=velocity_m_s,
        heading_is_course=body_frame_id == LOGGED_BODY and bool(body.pose.covariance[-1] >= COURSE_RAD2),
    )


def _fix(message: Message) -> Iterator[Record]:
    body, covariance = message.body, message.body.position_covariance
    if body.status.status != STATUS_NO_FIX:
        variance_m2 = _variance_m2(covariance[0], covariance[4], covariance[1])
        yield from _on_earth(stamp_ns(body.header), _frame_id(body.header), body, variance_m2 or 0.0)


def _on_earth(stamp: int, frame_id: str, place: Any, variance_m2: float) -> Iterator[Record]:
    latitude, longitude = place.latitude, place.longitude
    if abs(latitude) <= 90 and abs(longitude) <= 360 and (latitude or longitude):  # noqa: PLR2004 (and not NaN)
        yield Fix(
            stamp,
            frame_id,
            latitude,
            longitude,
            variance_m2**0.5 if isfinite(variance_m2) and variance_m2 > 0 else None,
        )


def _nav_sts(message: Message) -> Iterator[Record]:
    """COLA2 is always NED, and does not name the vehicle's frame."""
    body, stamp = message.body, stamp_ns(message.body.header)
    place, angles = body.position, [body.orientation.roll, body.orientation.pitch, body.orientation.yaw]
    if not np.abs([place.north, place.east, place.depth, *angles]).max() < FURTHEST_M:
        raise MessageError("a NavSts holds an impossible position or attitude")
    position_m, frame_id = np.array([place.north, place.east, place.depth]), _frame_id(body.header) or "world"
    quaternion = Rotation.from_euler("xyz", angles).as_quat()
    variance_m2 = _variance_m2(body.position_variance.north, body.position_variance.east)
    if variance_m2 and not variance_m2 < UNKNOWN_M2:
        variance_m2 = None
    yield Odometry(stamp, f"{frame_id.removesuffix('_ned')}_ned", "", position_m, quaternion, variance_m2)
    yield from _on_earth(stamp, "", body.global_position, 0.0)  # the variance leaves out the error of the origin
    if 0 < body.altitude < np.inf:
        yield Altitude(stamp, "", float(body.altitude))


def _dvl(message: Message) -> Iterator[Record]:
    body = message.body
    if 0 < body.altitude < np.inf and body.velocity_mode != WATER_TRACKING:
        yield Altitude(stamp_ns(body.header), _frame_id(body.header), float(body.altitude))


def _altitude(message: Message) -> Iterator[Record]:
    body = message.body
    if max(body.min_range, 0) < body.range < (body.max_range if body.max_range > 0 else np.inf):
        yield Altitude(stamp_ns(body.header), _frame_id(body.header), float(body.range))


def _mounts(message: Message) -> Iterator[Record]:
    for stamped in message.body.transforms:
        child = stamped.child_frame_id.lstrip("/")
        if message.channel == CORRECTIONS and not (is_map_frame(_frame_id(stamped.header)) and "base" not in child):
            continue
        place, quaternion = _pose(stamped.transform.translation, stamped.transform.rotation, f"the mount of {child}")
        yield Mount(_frame_id(stamped.header), child, rigid(Rotation.from_quat(quaternion).as_matrix(), place))


_DECODERS: dict[str, Callable[[Message], Iterator[Record]]] = {
    IMAGE: _frame,
    COMPRESSED: _frame,
    CAMERA_INFO: _calibration,
    NAV_STS.type: _nav_sts,
    DVL.type: _dvl,
    ODOMETRY.type: _odometry,
    POSE.type: _odometry,
    POSE_WITH_COVARIANCE.type: _odometry,
    FIX.type: _fix,
    ALTITUDE.type: _altitude,
    MOUNTS.type: _mounts,
}
