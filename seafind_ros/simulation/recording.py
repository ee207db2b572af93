"""Writes a simulated survey as a rosbag."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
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
from seafind_ros.geometry import transforms
from seafind_ros.navigation.axes import ENU_FROM_NED, FLU_FROM_FRD
from seafind_ros.navigation.mounts import ALTIMETER_DOWN
from seafind_ros.simulation.sonar import Sonar, SonarSimulator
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
DIAGONAL_KNOWN = 2  # a NavSatFix's covariance type
FIRST_FRAME_S, FIRST_PING_S = 0.237, 0.013  # these fall between the stamps of odometry, so that poses are interpolated
Entry = tuple[float, Channel, Any]  # the time in seconds, the channel and the message
_TYPES = typestore(Stores.ROS2_JAZZY)


@dataclass(frozen=True)
class _Axes:
    """The frames in which the simulated vehicle publishes."""

    map_frame: str
    map_from_enu: Array
    body_frame: str
    body_from_flu: Array


def write_bag(survey: Survey, path: Path) -> None:
    write_messages(messages(survey), path)


def write_messages(entries: Iterable[Entry], path: Path) -> None:
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        connections: dict[Channel, Any] = {}
        for time_s, channel, body in entries:
            if channel not in connections:
                topic = f"/{channel.topic.lstrip('/')}"
                connections[channel] = writer.add_connection(topic, channel.type, typestore=_TYPES)
            writer.write(connections[channel], _stamp_ns(time_s), _TYPES.serialize_cdr(body, channel.type))


def messages(survey: Survey) -> Iterator[Entry]:
    """Each message with its time in seconds, in order."""
    streams = [_mounts(survey), _navigation(survey)]
    if survey.camera:
        streams.append(_frames(survey))
    if survey.sonar:
        streams.append(_pings(survey, survey.sonar))
    return merge(*streams, key=lambda entry: entry[0])


def true_position(survey: Survey, east_m: float, north_m: float) -> tuple[float, float]:
    latitude, longitude, _ = pymap3d.enu2geodetic(east_m, north_m, 0, *survey.origin, 0)
    return float(latitude), float(longitude)


def make(name: str, *fields: Any, **named: Any) -> Any:
    """A message of a type such as std_msgs/Header."""
    return _TYPES.types[name if "/msg/" in name else name.replace("/", "/msg/")](*fields, **named)


def _stamp_ns(time_s: float) -> int:
    return START_NS + round(time_s * SECOND_NS)


def header_at(time_s: float, frame_id: str) -> Any:
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(_stamp_ns(time_s), SECOND_NS)), frame_id)


def _split(transform: Array, position_type: str) -> tuple[Any, Any]:
    quaternion = Rotation.from_matrix(transform[:3, :3]).as_quat()
    return make(position_type, *transform[:3, 3]), make("geometry_msgs/Quaternion", *quaternion)


def _axes(survey: Survey) -> _Axes:
    if survey.ned:
        return _Axes("odom_ned", ENU_FROM_NED, "base_link_frd", FLU_FROM_FRD)
    return _Axes("odom", np.eye(4), "base_link", np.eye(4))


def _mounts(survey: Survey) -> Iterator[Entry]:
    axes = _axes(survey)
    mounts = {f"{side}_optical": survey.body_from_camera(index) for index, side in enumerate(SIDES)}
    mounts["altimeter"] = ALTIMETER_DOWN
    transforms = []
    for name, mount in mounts.items():
        transform = make("geometry_msgs/Transform", *_split(axes.body_from_flu @ mount, "geometry_msgs/Vector3"))
        transforms.append(make("geometry_msgs/TransformStamped", header_at(0, axes.body_frame), name, transform))
    yield 0.0, MOUNTS, make(MOUNTS.type, transforms)


def _navigation(survey: Survey) -> Iterator[Entry]:
    for time_s in np.arange(0, survey.duration_s + 0.2, 1 / survey.navigation_hz).tolist():
        biased = transforms.rigid(np.eye(3), np.array([*survey.bias_m, 0])) @ survey.map_from_body(time_s)
        yield time_s, ODOMETRY, _odometry(survey, time_s, biased)
        yield time_s, ALTITUDE, _altitude(survey, time_s, biased)
        at_surface = time_s <= 1 or time_s >= survey.duration_s - 1
        if survey.fixes or at_surface:
            yield time_s, FIX, _fix(survey, time_s, biased)


def _odometry(survey: Survey, time_s: float, map_from_body: Array) -> Any:
    axes = _axes(survey)
    drift = transforms.rigid(np.eye(3), survey.drift_m(time_s))
    reckoned = axes.map_from_enu @ drift @ map_from_body @ axes.body_from_flu  # either rotation is its own inverse
    pose = make("geometry_msgs/Pose", *_split(reckoned, "geometry_msgs/Point"))
    still = make("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
    return make(
        ODOMETRY.type,
        header=header_at(time_s, axes.map_frame),
        child_frame_id=axes.body_frame,
        pose=make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        twist=make("geometry_msgs/TwistWithCovariance", make("geometry_msgs/Twist", still, still), np.zeros(36)),
    )


def _altitude(survey: Survey, time_s: float, map_from_body: Array) -> Any:
    return make(
        ALTITUDE.type,
        header=header_at(time_s, "altimeter"),
        radiation_type=0,
        field_of_view=0.05,
        min_range=0.3,
        max_range=50.0,
        range=survey.height_m(map_from_body) / map_from_body[2, 2],  # along the tilted beam
        variance=0.0,
    )


def _fix(survey: Survey, time_s: float, map_from_body: Array) -> Any:
    east_m, north_m, up_m = map_from_body[:3, 3]
    latitude, longitude = true_position(survey, east_m, north_m)
    return make(
        FIX.type,
        header=header_at(time_s, _axes(survey).body_frame),
        status=make("sensor_msgs/NavSatStatus", status=0, service=1),
        latitude=latitude,
        longitude=longitude,
        altitude=up_m,
        position_covariance=np.eye(3).ravel() * FIX_SIGMA_M**2,
        position_covariance_type=DIAGONAL_KNOWN,
    )


def _frames(survey: Survey) -> Iterator[Entry]:
    scenery = Scenery(survey)
    for time_s in np.arange(FIRST_FRAME_S, survey.duration_s, 1 / survey.frame_rate_hz).tolist():
        map_from_body = survey.map_from_body(time_s)
        for index, side in enumerate(SIDES):
            header = header_at(time_s, f"{side}_optical")
            yield time_s, CAMERAS[side, CAMERA_INFO], _camera_info(survey, header, index)
            if survey.height_m(map_from_body) > survey.camera_range_m:
                continue
            pixels = scenery.photograph(map_from_body @ survey.body_from_camera(index), time_s)
            if survey.bayer:
                yield time_s, CAMERAS[side, IMAGE], _bayer_image(header, pixels)
            else:
                data = cv2.imencode(".jpg", pixels)[1].ravel()
                yield time_s, CAMERAS[side, COMPRESSED], make(COMPRESSED, header, "bgr8; jpeg compressed bgr8", data)


def _camera_info(survey: Survey, header: Any, side: int) -> Any:
    width, height = survey.size_px
    matrix = survey.camera_matrix
    projection = np.column_stack([matrix, [-matrix[0, 0] * side * survey.baseline_m, 0, 0]])
    return make(
        CAMERA_INFO,
        header=header,
        height=height,
        width=width,
        distortion_model="plumb_bob",
        d=np.array(survey.distortion),
        k=matrix.ravel(),
        r=np.eye(3).ravel(),
        p=projection.ravel(),
        binning_x=0,
        binning_y=0,
        roi=make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, do_rectify=False),
    )


def _bayer_image(header: Any, pixels: Array) -> Any:
    height, width = pixels.shape[:2]
    data = mosaic(pixels, "rggb").view(np.uint8).ravel()
    return make(IMAGE, header, height, width, "bayer_rggb16", is_bigendian=0, step=2 * width, data=data)


def _pings(survey: Survey, sonar: Sonar) -> Iterator[Entry]:
    simulator = SonarSimulator(sonar, survey.seed)
    for time_s in np.arange(FIRST_PING_S, survey.duration_s, 1 / sonar.rate_hz).tolist():
        map_from_body = survey.map_from_body(time_s)
        header = header_at(time_s, _axes(survey).body_frame)
        sides = simulator.ping(map_from_body, survey.height_m(map_from_body))
        if sonar.raw:
            for channel, samples in zip(RAW_SIDES, sides, strict=True):
                yield time_s, channel, _raw_sonar_image(sonar, channel, header, samples)
        else:
            yield time_s, PINGS, make(PINGS.type, header, sonar.range_m, 0.0, *sides)


def _raw_sonar_image(sonar: Sonar, channel: Channel, header: Any, samples: Array) -> Any:
    empty = np.zeros(0, np.float32)
    sample_rate_hz = sonar.samples * SOUND_SPEED_M_S / (2 * sonar.range_m)
    info = make("marine_acoustic_msgs/PingInfo", 0.0, SOUND_SPEED_M_S, empty, empty)
    image = make(
        "marine_acoustic_msgs/SonarImageData",
        is_bigendian=0,
        dtype=SAMPLE_TYPES.index("u2"),
        beam_count=1,
        data=samples.astype("<u2").view(np.uint8),
    )
    return make(channel.type, header, info, sample_rate_hz, sonar.samples, 0, empty, empty, empty, image)


def mosaic(pixels: Array, pattern: str) -> Array:
    """What a linear 12-bit sensor with this Bayer pattern would have counted."""
    counts = (4095 * np.linspace(0, 1, 256) ** 2.2).round().astype("<u2")
    raw = np.empty(pixels.shape[:2], "<u2")
    for index, colour in enumerate(pattern):
        row, column = divmod(index, 2)
        raw[row::2, column::2] = counts[pixels[row::2, column::2, "bgr".index(colour)]]
    return raw
