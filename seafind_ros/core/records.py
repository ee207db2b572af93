"""What the sensors say, free of ROS. Nodes and recordings feed the core the same records."""

from dataclasses import dataclass
from typing import Literal, Protocol

from seafind_ros.core.arrays import Array

Side = Literal["left", "right"]
SIDES: tuple[Side, ...] = ("left", "right")  # for a sonar, port and starboard
SECOND_NS = 1_000_000_000
FIRST_DATE_NS = 315_532_800 * SECOND_NS  # 1980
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


@dataclass(frozen=True, kw_only=True)
class Timed:
    """What is known of a reading's time, beside its stamp."""

    arrival_ns: int | None = None  # at the node or the recorder, by its own clock
    clock_offset_ns: int = 0  # what has been added to the sensor's own stamp, to give navigation's time
    stamp_sigma_s: float = 0.0


@dataclass(frozen=True)
class Frame(Timed):
    side: Side
    stamp_ns: int
    frame_id: str
    name: str  # the file's name, or else the stamp
    decode: Decoder  # deferred, since most right frames are never looked at


@dataclass(frozen=True)
class Calibration(Timed):
    """A lens. Its matrix maps to normalised image coordinates, from 0 to 1, so it holds at any binning."""

    side: Side
    stamp_ns: int
    frame_id: str
    matrix: Array
    distortion: Array
    fisheye: bool
    rig_from_camera: Array | None  # 4 x 4, where the stereo calibration gives it
    aspect: float  # width by height of the images that it is for
    port_index: float = 1.0  # the refraction at a flat port that the calibration leaves out
    remark: str = ""  # on what was repaired


@dataclass(frozen=True)
class Ping(Timed):
    """One side of a ping. Sample i starts at a slant range of (first + i) steps."""

    side: Side
    stamp_ns: int
    frame_id: str
    samples: Array
    first: int
    step_m: float | None
    altitude_m: float | None


@dataclass(frozen=True)
class Odometry(Timed):
    stamp_ns: int
    frame_id: str
    body_frame_id: str
    position_m: Array
    quaternion: Array  # x, y, z, w
    variance_m2: float | None = None  # of the position, on its worse horizontal axis
    velocity_m_s: Array | None = None  # in the vehicle's frame
    heading_is_course: bool = False  # a log had no heading, so the sonar may point well to one side of this


@dataclass(frozen=True)
class Fix(Timed):
    stamp_ns: int
    frame_id: str
    latitude: float
    longitude: float
    sigma_m: float | None


@dataclass(frozen=True)
class Altitude(Timed):
    stamp_ns: int
    frame_id: str
    range_m: float


@dataclass(frozen=True)
class Mount:
    """A sensor's place on the vehicle, or odometry's in the map."""

    parent: str
    child: str
    parent_from_child: Array  # 4 x 4


Reading = Frame | Calibration | Ping | Odometry | Fix | Altitude
Record = Reading | Mount


def is_map_frame(frame_id: str) -> bool:
    """Whether it is named as the frame above odometry's is."""
    return frame_id.rpartition("/")[2].startswith(("map", "world"))


def is_dated(stamp_ns: int) -> bool:
    """Whether a clock that was set gave it. Simulators, and photographs without times, count from 1970."""
    return stamp_ns > FIRST_DATE_NS


def stamp_text(stamp_ns: int) -> str:
    return f"{stamp_ns // SECOND_NS}.{stamp_ns % SECOND_NS:09d}"
