"""The product's inputs, and what every kind of recording gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from seafind_ros.core.records import SIDES, Record, Side

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, RAW_TYPE = "sensor_msgs/msg/CameraInfo", "marine_acoustic_msgs/msg/RawSonarImage"


@dataclass(frozen=True)
class Channel:
    """A relative topic, with one of the message types that it may carry."""

    topic: str
    type: str
    sensor: Literal["camera", "sidescan", "navigation"] = "navigation"
    side: Side | None = None

    @property
    def is_left_image(self) -> bool:
        return self.sensor == "camera" and self.side == "left" and self.type != CAMERA_INFO


ODOMETRY, NAV_STS = Channel("odometry", "nav_msgs/msg/Odometry"), Channel("odometry", "cola2_msgs/msg/NavSts")
ALTITUDE, DVL = Channel("altitude", "sensor_msgs/msg/Range"), Channel("altitude", "marine_acoustic_msgs/msg/Dvl")
FIX, MOUNTS = Channel("fix", "sensor_msgs/msg/NavSatFix"), Channel("/tf_static", "tf2_msgs/msg/TFMessage")
POSE = Channel("odometry", "geometry_msgs/msg/PoseStamped")
POSE_WITH_COVARIANCE = Channel("odometry", "geometry_msgs/msg/PoseWithCovarianceStamped")
CORRECTIONS = Channel("/tf", MOUNTS.type)  # of which only map to odom is read
POSES = (ODOMETRY, NAV_STS, POSE_WITH_COVARIANCE, POSE)  # the best first
NAVIGATION = (MOUNTS, CORRECTIONS, *POSES, FIX, ALTITUDE, DVL)

PINGS = Channel("sidescan/ping", "seafind_ros/msg/SidescanPing", "sidescan")
SMARC = Channel("sidescan/ping", "smarc_msgs/msg/Sidescan", "sidescan")
RAW_BOTH = Channel("sidescan/raw", RAW_TYPE, "sidescan")
RAW_SIDES, ROW_SIDES = (
    (Channel("sidescan/port", kind, "sidescan", "left"), Channel("sidescan/starboard", kind, "sidescan", "right"))
    for kind in (RAW_TYPE, IMAGE)
)
SONARS = (PINGS, SMARC, RAW_BOTH, *RAW_SIDES, *ROW_SIDES)

CAMERAS = {
    (side, kind): Channel(f"stereo/{side}/{name}", kind, "camera", side)
    for side in SIDES
    for name, kind in (("image_raw", IMAGE), ("image_raw/compressed", COMPRESSED), ("camera_info", CAMERA_INFO))
}


@dataclass(frozen=True)
class Message:
    channel: Channel
    body: Any
    rectified: bool = False  # whether the images that a CameraInfo describes have had their distortion removed
    arrival_ns: int | None = None


Stamped = tuple[int, Message]  # with the time that it was recorded


class Dive(Protocol):
    sources: dict[Channel, str]  # the topic or file that feeds each input
    unused: list[str]  # what else the recording holds
    remarks: list[str]  # whole only once the messages have been read
    frame_count: int  # of the left camera
    ping_count: int  # messages
    is_timed: bool  # False if the frames' stamps are made up

    def records(self, report: Callable[[str], None]) -> Iterator[Record]:
        """In the order that they were recorded. `report` is told of each that cannot be read."""
