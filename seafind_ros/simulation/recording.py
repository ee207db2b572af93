"""Writes a simulated survey as a rosbag."""

from collections.abc import Iterable, Iterator
from heapq import merge
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pymap3d
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores
from scipy.spatial.transform import Rotation

from seafind_ros.core.arrays import Array
from seafind_ros.core.records import SECOND_NS, SIDES
from seafind_ros.navigation import frames
from seafind_ros.simulation.sonar import Sonar, Soundscape
from seafind_ros.simulation.survey import Scenery, Survey
from seafind_ros.sources.bag import typestore
from seafind_ros.sources.channels import (
    ALTITUDE,
    CAMERA_INFO,
    CAMERAS,
    COMPRESSED,
    FIX,
    IMAGE,
    MOUNTS,
    ODOMETRY,
    PINGS,
    RAW_SIDES,
    Channel,
)
from seafind_ros.sources.sonar import SAMPLE_TYPES, SOUND_SPEED_M_S

START_NS = 1_700_000_000 * SECOND_NS
FIX_SIGMA_M = 0.1
Entry = tuple[float, Channel, Any]
_TYPES = typestore(Stores.ROS2_JAZZY)


def write_bag(survey: Survey, path: Path) -> None:
    write_messages(messages(survey), path)


def write_messages(entries: Iterable[Entry], path: Path) -> None:
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        connections: dict[Channel, Any] = {}
        for time_s, channel, body in entries:
            if channel not in connections:
                connections[channel] = writer.add_connection(
                    f"/{channel.topic.lstrip('/')}", channel.type, typestore=_TYPES
                )
            writer.write(connections[channel], _stamp_ns(time_s), _TYPES.serialize_cdr(body, channel.type))


def messages(survey: Survey) -> Iterator[Entry]:
    """Each message with its time in seconds, in order."""
    sensors = [_frames(survey)] * survey.camera + ([_pings(survey, survey.sonar)] if survey.sonar else [])
    return merge(_mounts(survey), _navigation(survey), *sensors, key=lambda entry: entry[0])


def true_position(survey: Survey, east_m: float, north_m: float) -> tuple[float, float]:
    latitude, longitude, _ = pymap3d.enu2geodetic(east_m, north_m, 0, *survey.origin, 0)
    return float(latitude), float(longitude)


def make(name: str, *fields: Any, **named: Any) -> Any:
    return _TYPES.types[name if "/msg/" in name else name.replace("/", "/msg/")](*fields, **named)


def _stamp_ns(time_s: float) -> int:
    return START_NS + round(time_s * SECOND_NS)


def header_at(time_s: float, frame_id: str) -> Any:
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(_stamp_ns(time_s), SECOND_NS)), frame_id)


def _split(transform: Array, position_type: str) -> tuple[Any, Any]:
    quaternion = Rotation.from_matrix(transform[:3, :3]).as_quat()
    return make(position_type, *transform[:3, 3]), make("geometry_msgs/Quaternion", *quaternion)


def _axes(survey: Survey) -> tuple[str, Array, str, Array]:
    """The map frame and its turn from ENU, then the body frame and its turn from FLU."""
    if survey.ned:
        return "odom_ned", frames.ENU_FROM_NED, "base_link_frd", frames.FLU_FROM_FRD
    return "odom", np.eye(4), "base_link", np.eye(4)


def _mounts(survey: Survey) -> Iterator[Entry]:
    *_, body, turn = _axes(survey)
    mounts = {f"{side}_optical": survey.body_from_camera(index) for index, side in enumerate(SIDES)}
    transforms = [
        make(
            "geometry_msgs/TransformStamped",
            header_at(0, body),
            name,
            make("geometry_msgs/Transform", *_split(turn @ mount, "geometry_msgs/Vector3")),
        )
        for name, mount in (mounts | {"altimeter": frames.ALTIMETER_DOWN}).items()
    ]
    yield 0.0, MOUNTS, make(MOUNTS.type, transforms)


def _navigation(survey: Survey) -> Iterator[Entry]:
    map_frame, map_turn, body, body_turn = _axes(survey)
    still = make("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
    twist = make("geometry_msgs/TwistWithCovariance", make("geometry_msgs/Twist", still, still), np.zeros(36))
    for time_s in np.arange(0, survey.duration_s + 0.2, 1 / survey.navigation_hz).tolist():
        truth = frames.rigid(np.eye(3), np.array([*survey.bias_m, 0])) @ survey.map_from_body(time_s)
        drift = frames.rigid(np.eye(3), survey.drift_m(time_s))
        pose = make("geometry_msgs/Pose", *_split(map_turn @ drift @ truth @ body_turn, "geometry_msgs/Point"))
        reckoned = make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
        yield time_s, ODOMETRY, make(ODOMETRY.type, header_at(time_s, map_frame), body, reckoned, twist)

        range_m = (truth[2, 3] + survey.depth_m) / truth[2, 2]
        yield time_s, ALTITUDE, make(ALTITUDE.type, header_at(time_s, "altimeter"), 0, 0.05, 0.3, 50.0, range_m, 0.0)

        if survey.fixes or not 1 < time_s < survey.duration_s - 1:
            status, covariance = make("sensor_msgs/NavSatStatus", 0, 1), np.eye(3).ravel() * FIX_SIGMA_M**2
            place = true_position(survey, *truth[:2, 3])
            yield time_s, FIX, make(FIX.type, header_at(time_s, body), status, *place, truth[2, 3], covariance, 2)


def _frames(survey: Survey) -> Iterator[Entry]:
    scenery, (width, height), matrix = Scenery(survey), survey.size_px, survey.camera_matrix
    whole = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, do_rectify=False)
    for time_s in np.arange(0.237, survey.duration_s, 1 / survey.frame_rate_hz).tolist():
        for index, side in enumerate(SIDES):
            header = header_at(time_s, f"{side}_optical")
            projection = np.column_stack([matrix, [-matrix[0, 0] * index * survey.baseline_m, 0, 0]])
            lens = (np.array(survey.distortion), matrix.ravel(), np.eye(3).ravel(), projection.ravel())
            yield (
                time_s,
                CAMERAS[side, CAMERA_INFO],
                make(CAMERA_INFO, header, height, width, "plumb_bob", *lens, 0, 0, whole),
            )

            if survey.map_from_body(time_s)[2, 3] + survey.depth_m > survey.camera_range_m:
                continue
            pixels = scenery.photograph(survey.map_from_body(time_s) @ survey.body_from_camera(index), time_s)
            if survey.bayer:
                data = mosaic(pixels, "rggb").view(np.uint8).ravel()
                yield (
                    time_s,
                    CAMERAS[side, IMAGE],
                    make(IMAGE, header, height, width, "bayer_rggb16", 0, 2 * width, data),
                )
            else:
                data = cv2.imencode(".jpg", pixels)[1].ravel()
                yield time_s, CAMERAS[side, COMPRESSED], make(COMPRESSED, header, "bgr8; jpeg compressed bgr8", data)


def _pings(survey: Survey, sonar: Sonar) -> Iterator[Entry]:
    soundscape = Soundscape(sonar, survey.seed)
    for time_s in np.arange(0.013, survey.duration_s, 1 / sonar.rate_hz).tolist():
        pose = survey.map_from_body(time_s)
        header, sides = header_at(time_s, _axes(survey)[2]), soundscape.ping(pose, pose[2, 3] + survey.depth_m)
        if not sonar.raw:
            yield time_s, PINGS, make(PINGS.type, header, sonar.range_m, 0.0, *sides)
            continue
        none, rate_hz = np.zeros(0, np.float32), sonar.samples * SOUND_SPEED_M_S / (2 * sonar.range_m)
        info = make("marine_acoustic_msgs/PingInfo", 0.0, SOUND_SPEED_M_S, none, none)
        for channel, samples in zip(RAW_SIDES, sides, strict=True):
            image = make(
                "marine_acoustic_msgs/SonarImageData",
                0,
                SAMPLE_TYPES.index("u2"),
                1,
                samples.astype("<u2").view(np.uint8),
            )
            yield time_s, channel, make(channel.type, header, info, rate_hz, sonar.samples, 0, none, none, none, image)


def mosaic(pixels: Array, pattern: str) -> Array:
    """What a linear 12-bit sensor with this Bayer pattern would have counted."""
    counts = (4095 * np.linspace(0, 1, 256) ** 2.2).round().astype("<u2")
    raw = np.empty(pixels.shape[:2], "<u2")
    for index, colour in enumerate(pattern):
        raw[index // 2 :: 2, index % 2 :: 2] = counts[pixels[index // 2 :: 2, index % 2 :: 2, "bgr".index(colour)]]
    return raw
