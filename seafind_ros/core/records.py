"""What the sensors say, free of ROS. Nodes and recordings feed the core the same records."""

from dataclasses import dataclass
from typing import Literal, Protocol

from seafind_ros.core.arrays import Array

Side = Literal["left", "right"]
SIDES: tuple[Side, ...] = ("left", "right")  # for a sonar, port and starboard
SECOND_NS = 1_000_000_000
WORKING_PX = 512
# The vehicle's frame in a sonar log or a folder. Its positions are on the Earth already, so nothing repairs them.
LOGGED_BODY = "logged_base_link"


@dataclass(frozen=True)
class Picture:
    pixels: Array  # 8-bit BGR, reduced to a working size
    size_px: tuple[int, int]  # width and height of the original


class Decoder(Protocol):
    def __call__(self, longest_px: int = WORKING_PX) -> Picture:
        """Reduced by a whole factor, while its longer side stays at least this."""


@dataclass(frozen=True)
class Frame:
    side: Side
    stamp_ns: int
    frame_id: str
    name: str  # the file's name, or else the stamp
    decode: Decoder  # deferred, since most right frames are never looked at


@dataclass(frozen=True)
class Calibration:
    """A lens. Its matrix maps to shares of the image's width and height, so it holds at any binning."""

    side: Side
    stamp_ns: int
    frame_id: str
    matrix: Array
    distortion: Array
    fisheye: bool
    rig_from_camera: Array | None  # 4 x 4, where the stereo calibration gives it
    aspect: float  # width by height of the images that it is for
    port_index: float = 1.0  # the refraction at a flat port that the calibration leaves out


@dataclass(frozen=True)
class Ping:
    """One side of a ping. Sample i starts at a slant range of (first + i) steps."""

    side: Side
    stamp_ns: int
    frame_id: str
    samples: Array
    first: int
    step_m: float | None
    altitude_m: float | None
    heading_is_course: bool = False  # the log had no heading, so the sonar may point well to one side of it


@dataclass(frozen=True)
class Odometry:
    stamp_ns: int
    frame_id: str
    body_frame_id: str
    position_m: Array
    quaternion: Array  # x, y, z, w


@dataclass(frozen=True)
class Fix:
    stamp_ns: int
    frame_id: str
    latitude: float
    longitude: float
    sigma_m: float | None


@dataclass(frozen=True)
class Altitude:
    stamp_ns: int
    frame_id: str
    range_m: float


@dataclass(frozen=True)
class Mount:
    parent: str
    child: str
    parent_from_child: Array  # 4 x 4


Record = Frame | Calibration | Ping | Odometry | Fix | Altitude | Mount


def stamp_text(stamp_ns: int) -> str:
    return f"{stamp_ns // SECOND_NS}.{stamp_ns % SECOND_NS:09d}"
