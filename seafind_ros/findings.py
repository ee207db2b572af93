"""What a detector says of one frame or swath. Messages and result files are both made from these."""

from dataclasses import dataclass

from seafind_ros.navigation.boxes import EarthBox, SeabedBox
from seafind_ros.navigation.coverage import Cells
from seafind_ros.records import Side

NO_SCORE = -20.0  # of a frame that was not searched; every other score is higher


@dataclass(frozen=True)
class Detection:
    box_px: tuple[float, float, float, float]  # x0, y0, x1, y1 in the original image
    score: float
    margin: float  # log of how much rarer over clean seabed this score is than the threshold
    cut: bool  # by the frame's edge, so that the size is only a least size
    thumbnail: bytes  # JPEG
    range_source: str = ""  # stereo or altimeter; empty if neither gave a range
    range_m: float | None = None
    size_m: tuple[float, float] | None = None
    box: SeabedBox | None = None  # None without a pose
    earth: EarthBox | None = None  # None without a fix or a datum too


@dataclass(frozen=True)
class FrameResult:
    stamp_ns: int
    name: str
    status: str  # searched, or why not: blank, too_far, unreadable
    score: float = NO_SCORE
    threshold: float = 0.0
    detections: tuple[Detection, ...] = ()


@dataclass(frozen=True)
class Change:
    kind: str  # appeared or disappeared
    score: float  # log odds
    method: str  # image or objects
    box: SeabedBox  # in the present dive's odometry
    earth: EarthBox | None
    baseline: EarthBox  # in the baseline's navigation
    thumbnail: bytes  # JPEG


@dataclass(frozen=True)
class SwathResult:
    stamp_ns: int
    side: Side
    cells: Cells
    alignment_confidence: float = 0.0
    offset_m: tuple[float, float] | None = None  # east and north, from the present navigation to the baseline's
    changes: tuple[Change, ...] = ()
