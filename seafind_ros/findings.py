"""What a detector says of one frame or swath. Messages and result files are both made from these."""

from dataclasses import dataclass

from seafind_ros.navigation.boxes import EarthBox, Point, SeabedBox
from seafind_ros.navigation.coverage import Cells
from seafind_ros.records import Side

NO_SCORE = -20.0  # of a frame that was not searched; every other score is higher


@dataclass(frozen=True)
class Detection:
    box_px: tuple[float, float, float, float]  # x0, y0, x1, y1 in the original image
    score: float
    rarity: float  # minus the log of how often a frame of clean seabed scores this high
    cut: bool  # by the frame's edge, so that the size is only a least size
    thumbnail: bytes  # JPEG
    heatmap: bytes  # JPEG of the anomaly map over the thumbnail's ground
    range_source: str = ""  # stereo or altimeter; empty if neither gave a range
    range_m: float | None = None
    size_m: tuple[float, float] | None = None
    box: SeabedBox | None = None  # None without a pose
    earth: EarthBox | None = None  # None without a fix or a datum too


@dataclass(frozen=True)
class FrameResult:
    stamp_ns: int
    name: str
    status: str  # searched, or why not: blank, too_far, unreadable, paused
    score: float = NO_SCORE
    threshold: float = 0.0
    detections: tuple[Detection, ...] = ()
    ground: tuple[Point, ...] = ()  # the outline of what was searched, in odometry; empty without a pose or a height
    doubts: tuple[Point, ...] = ()  # east, north and radius of each part of it that is not plainly clear
    latent: tuple[float, ...] = ()  # the mean over its patches
    moved: bool = True  # until the view has changed once, what touches the frame's edge may be the vehicle's own
    lost: int = 0  # frames since the one before that were never searched
    remarks: tuple[str, ...] = ()  # what its positions rest on that a reader should know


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
    remarks: tuple[str, ...] = ()
