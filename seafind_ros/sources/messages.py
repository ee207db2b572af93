"""ROS messages to sensor records. rclpy and rosbags name their fields alike, so one decoder serves both."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import isfinite
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from seafind_ros.arrays import Array
from seafind_ros.errors import MessageError
from seafind_ros.navigation.frames import rigid
from seafind_ros.records import (
    SECOND_NS,
    SIDES,
    Altitude,
    Calibration,
    Fix,
    Frame,
    Mount,
    Odometry,
    Picture,
    Record,
    Side,
    stamp_text,
)
from seafind_ros.sources import images, sonar

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
FURTHEST_M = 2e7  # beyond any place on Earth


@dataclass(frozen=True)
class Channel:
    """One of the product's inputs: its relative topic and message type."""

    topic: str
    type: str
    side: Side = "left"

    @property
    def is_left_image(self) -> bool:
        return self.side == "left" and self.type in (IMAGE, COMPRESSED)


ODOMETRY = Channel("odometry", "nav_msgs/msg/Odometry")
FIX = Channel("fix", "sensor_msgs/msg/NavSatFix")
ALTITUDE = Channel("altitude", "sensor_msgs/msg/Range")
MOUNTS = Channel("/tf_static", "tf2_msgs/msg/TFMessage")
PINGS = Channel("sidescan/ping", sonar.PING_TYPE)
RAW_BOTH = Channel("sidescan/raw", sonar.RAW_TYPE)
RAW_SIDES = (Channel("sidescan/port", sonar.RAW_TYPE, "left"), Channel("sidescan/starboard", sonar.RAW_TYPE, "right"))
SONARS = (PINGS, RAW_BOTH, *RAW_SIDES)
CAMERAS = {
    (side, kind): Channel(f"stereo/{side}/{name}", kind, side)
    for side in SIDES
    for name, kind in (("image_raw", IMAGE), ("image_raw/compressed", COMPRESSED), ("camera_info", CAMERA_INFO))
}


@dataclass(frozen=True)
class Message:
    channel: Channel
    body: Any
    name: str = ""  # of the file that an image came from
    rectified: bool = False  # whether the images that a CameraInfo describes have had their distortion removed


def decode(message: Message) -> list[Record]:
    """The message's records. None, if it only says that its sensor has no reading."""
    return list(_DECODERS[message.channel.type](message))


def stamp_ns(header: Any) -> int:
    return int(header.stamp.sec) * SECOND_NS + int(header.stamp.nanosec)


def header(stamp: int, frame_id: str) -> Any:
    """For a reader of files that makes up messages."""
    return SimpleNamespace(stamp=SimpleNamespace(sec=stamp // SECOND_NS, nanosec=stamp % SECOND_NS), frame_id=frame_id)


def _frame_id(header: Any) -> str:
    return str(header.frame_id).lstrip("/")


def _frame(message: Message) -> Iterator[Record]:
    body = message.body

    def picture() -> Picture:
        data = np.frombuffer(body.data, np.uint8)
        if message.channel.type == COMPRESSED:
            return images.picture(*images.compressed_pixels(data, body.format))
        size_px, big_endian = (body.width, body.height), bool(body.is_bigendian)
        return images.picture(*images.raw_pixels(data, body.encoding, size_px, body.step, big_endian=big_endian))

    stamp = stamp_ns(body.header)
    yield Frame(message.channel.side, stamp, _frame_id(body.header), message.name or stamp_text(stamp), picture)


def _pings(message: Message) -> Iterator[Record]:
    body, channel = message.body, message.channel
    stamped = stamp_ns(body.header), _frame_id(body.header)
    if channel == PINGS:
        return sonar.from_ping(body, *stamped)
    return sonar.from_raw(body, *stamped, channel.side if channel in RAW_SIDES else None)


def _calibration(message: Message) -> Iterator[Record]:
    info = message.body
    # ROS 1 spells these fields in capitals.
    distortion, k, r, p = (np.array(getattr(info, n if hasattr(info, n) else n.upper()), float) for n in "dkrp")
    k, r, p = k.reshape(3, 3), r.reshape(3, 3), p.reshape(3, 4)
    if message.rectified:
        distortion, k, r = distortion[:0], p[:, :3], np.eye(3)
    if k[0, 0] == 0:  # how a driver says that it is uncalibrated
        return
    if (
        not np.isfinite([*distortion, *k.flat, *r.flat, *p.flat]).all()
        or min(k[0, 0], k[1, 1], info.width, info.height) <= 0
    ):
        raise MessageError("a CameraInfo holds an impossible focal length or size, or values that are not finite")
    fisheye = info.distortion_model in ("equidistant", "fisheye") and not message.rectified
    terms = 4 if fisheye else 14
    known = fisheye or info.distortion_model in ("plumb_bob", "rational_polynomial", "radtan", "")
    if distortion[terms if known else 0 :].any():
        raise MessageError(f"unknown distortion model {info.distortion_model!r} with {len(distortion)} terms")

    # Pixel centres lie at whole numbers, so the image starts half a pixel before zero.
    roi = info.roi
    width, height = roi.width or info.width, roi.height or info.height
    shares = np.array(
        [[1 / width, 0, (0.5 - roi.x_offset) / width], [0, 1 / height, (0.5 - roi.y_offset) / height], [0, 0, 1]]
    )
    stereo = p[0, 0] > 0 and p[1, 1] > 0 and np.isclose(np.linalg.det(r), 1, atol=0.01)
    rig_from_camera = rigid(r, np.array([-p[0, 3] / p[0, 0], -p[1, 3] / p[1, 1], 0])) if stereo else None
    yield Calibration(
        message.channel.side,
        stamp_ns(info.header),
        shares @ k,
        np.pad(distortion, (0, terms))[:terms],
        fisheye,
        rig_from_camera,
    )


def _pose(position: Any, rotation: Any, what: str) -> tuple[Array, Array]:
    place = np.array([position.x, position.y, position.z])
    quaternion = np.array([rotation.x, rotation.y, rotation.z, rotation.w])
    if not (np.abs(place).max() < FURTHEST_M and 0.5 < np.linalg.norm(quaternion) < 2):  # noqa: PLR2004
        raise MessageError(f"{what} holds an impossible position or a quaternion that is no rotation")
    return place, quaternion


def _odometry(message: Message) -> Iterator[Record]:
    body = message.body
    pose = _pose(body.pose.pose.position, body.pose.pose.orientation, "an odometry message")
    yield Odometry(stamp_ns(body.header), _frame_id(body.header) or "map", body.child_frame_id.lstrip("/"), *pose)


def _fix(message: Message) -> Iterator[Record]:
    body = message.body
    on_earth = abs(body.latitude) <= 90 and abs(body.longitude) <= 360  # noqa: PLR2004 (and not NaN)
    if body.status.status != -1 and on_earth and (body.latitude or body.longitude):  # -1 is STATUS_NO_FIX
        variance = float(max(body.position_covariance[0], body.position_covariance[4]))
        sigma_m = variance**0.5 if isfinite(variance) and variance > 0 else None
        yield Fix(stamp_ns(body.header), _frame_id(body.header), body.latitude, body.longitude, sigma_m)


def _altitude(message: Message) -> Iterator[Record]:
    body = message.body
    if max(body.min_range, 0) < body.range < (body.max_range if body.max_range > 0 else np.inf):
        yield Altitude(stamp_ns(body.header), _frame_id(body.header), float(body.range))


def _mounts(message: Message) -> Iterator[Record]:
    for stamped in message.body.transforms:
        child = stamped.child_frame_id.lstrip("/")
        place, quaternion = _pose(stamped.transform.translation, stamped.transform.rotation, f"the mount of {child}")
        yield Mount(_frame_id(stamped.header), child, rigid(Rotation.from_quat(quaternion).as_matrix(), place))


_DECODERS: dict[str, Callable[[Message], Iterator[Record]]] = {
    IMAGE: _frame,
    COMPRESSED: _frame,
    CAMERA_INFO: _calibration,
    sonar.PING_TYPE: _pings,
    sonar.RAW_TYPE: _pings,
    ODOMETRY.type: _odometry,
    FIX.type: _fix,
    ALTITUDE.type: _altitude,
    MOUNTS.type: _mounts,
}
