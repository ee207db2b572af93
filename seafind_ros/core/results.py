"""What a detector says of one frame or swath. Messages and result files are both made from these."""

from dataclasses import dataclass

import numpy as np

from seafind_ros.core.records import Side
from seafind_ros.geometry.boxes import EarthBox, Point, SeabedBox
from seafind_ros.geometry.coverage import Cells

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
    reason: str = ""  # made, if it looks made; novel, if it is unlike this dive's seabed; or both


@dataclass(frozen=True)
class FrameResult:
    stamp_ns: int
    name: str
    status: str  # searched, or why not: skipped, dropped, blank, too_far, unreadable, paused
    score: float = NO_SCORE
    threshold: float = 0.0
    detections: tuple[Detection, ...] = ()
    ground: tuple[Point, ...] = ()  # the outline of what it shows, in odometry, if it was searched or dropped
    doubts: tuple[Point, ...] = ()  # east, north and radius of each part of it that is not plainly clear
    hidden: tuple[Point, ...] = ()  # the middle of each cell of that ground that the mask hides
    smallest_px: float | None = None  # the length of the smallest object that it could have shown
    smallest_m: float | None = None  # the same; None without a calibration or a height
    obscured: bool = False  # by haze, blur or the mask, so far that its ground does not count as searched
    latent: tuple[float, ...] = ()  # the mean over its patches
    moved: bool = True  # until the view has changed once, what touches the frame's edge may be the vehicle's own
    lost: int = 0  # frames since the one before that never arrived
    remarks: tuple[str, ...] = ()  # what its positions rest on that a reader should know

    @property
    def is_clear(self) -> bool:
        """Whether its ground counts as searched."""
        return self.status == "searched" and not self.obscured

    def cells(self) -> Cells:
        """Its share of the coverage, if it has `ground`."""
        cells = Cells.within(np.array(self.ground), self.smallest_m, np.reshape(self.hidden, (-1, 3)))
        return cells if self.is_clear else cells.unsearched()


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
