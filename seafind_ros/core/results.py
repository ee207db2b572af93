"""What a pipeline says of one frame or swath. Messages and result files are both made from these."""

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from seafind_ros.core.observations import Observation
from seafind_ros.core.records import Side
from seafind_ros.geometry.boxes import Point
from seafind_ros.geometry.coverage import Cells

NO_SCORE = -20.0  # of a frame that was not searched; every other score is higher


@dataclass(frozen=True)
class FrameResult:
    source: ClassVar[str] = "camera"

    stamp_ns: int  # the image's own
    name: str
    status: str  # searched, or why not: skipped, dropped, blank, too_far, unreadable, paused
    score: float = NO_SCORE
    threshold: float = 0.0
    observations: tuple[Observation, ...] = ()
    ground: tuple[Point, ...] = ()  # the outline of what it shows, in the local frame, if it was searched or dropped
    uncleared: tuple[Point, ...] = ()  # east, north and radius of each part of it that is not plainly clear
    hidden: tuple[Point, ...] = ()  # the middle of each cell of that ground that the mask hides
    smallest_px: float | None = None  # the length of the smallest object that it could have shown
    smallest_m: float | None = None  # the same; None without a calibration or a height
    obscured: bool = False  # by haze, blur or the mask, so far that its ground does not count as searched
    latent: tuple[float, ...] = ()  # the mean over its patches
    moved: bool = True  # until the view has changed once, what touches the frame's edge may be the vehicle's own
    lost: int = 0  # frames since the one before that never arrived
    remarks: tuple[str, ...] = ()  # what its positions rest on that a reader should know
    clock_offset_ns: int = 0  # from the camera's clock to navigation's

    @property
    def navigation_ns(self) -> int:
        return self.stamp_ns + self.clock_offset_ns

    @property
    def is_clear(self) -> bool:
        """Whether its ground counts as searched."""
        return self.status == "searched" and not self.obscured

    @property
    def cells(self) -> Cells | None:
        """Its share of the coverage."""
        if not self.ground:
            return None
        cells = Cells.within(np.array(self.ground), self.smallest_m, np.reshape(self.hidden, (-1, 3)))
        return cells if self.is_clear else cells.unsearched()

    @property
    def identity(self) -> tuple[int, str, float]:
        """What tells it from every other result, though a clock that is set back can repeat a stamp."""
        return self.stamp_ns, "", self.score

    def tally(self) -> Counter[str]:
        tally = Counter({"frames": 1, self.status: 1, "lost": self.lost, "obscured": int(self.obscured)})
        for observation in self.observations:
            tally["boxes"] += 1
            if observation.box:
                tally["placed"] += 1
            else:
                tally["no_pose" if observation.size_m else "no_range"] += 1
        return tally

    def may_be_vehicle(self, observation: Observation) -> bool:
        return observation.cut and not self.moved


@dataclass(frozen=True)
class SwathResult:
    source: ClassVar[str] = "sidescan"

    stamp_ns: int  # of its last ping, on navigation's clock
    side: Side
    cells: Cells
    alignment_confidence: float = 0.0
    offset_m: tuple[float, float] | None = None  # east and north, from the present navigation to the baseline's
    observations: tuple[Observation, ...] = ()
    remarks: tuple[str, ...] = ()
    is_first_survey: bool = False  # with no baseline, so that ground is searched for targets and not compared

    @staticmethod
    def without_ground(stamp_ns: int, side: Side, observations: tuple[Observation, ...]) -> "SwathResult":
        """For what was still waiting when the swaths ended."""
        return SwathResult(stamp_ns, side, Cells(0, 0, np.zeros((0, 0), np.uint8)), observations=observations)

    @property
    def navigation_ns(self) -> int:
        return self.stamp_ns

    @property
    def identity(self) -> tuple[int, str, float]:
        return self.stamp_ns, self.side, self.alignment_confidence

    def tally(self) -> Counter[str]:
        return Counter(swaths=1, first_survey=int(self.is_first_survey))

    def may_be_vehicle(self, _observation: Observation) -> bool:
        return False


Result = FrameResult | SwathResult
SOURCES = (FrameResult.source, SwathResult.source)
