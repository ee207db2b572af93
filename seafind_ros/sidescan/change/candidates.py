"""Changes as a method finds them, before they are filtered and reported."""

from dataclasses import dataclass
from math import dist

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan.change.symbolic import SAME_M


@dataclass(frozen=True)
class Candidate:
    kind: str  # appeared or disappeared
    at_m: Array  # in odometry
    baseline_m: Array
    log_odds: float
    length_m: float
    method: str  # image or objects
    tolerance_m: float = 0.0  # of the offset between those two positions

    def is_same(self, other: "Candidate") -> bool:
        apart_m = min(dist(self.baseline_m, other.baseline_m), dist(self.at_m, other.at_m))
        return self.kind == other.kind and apart_m < SAME_M + max(self.length_m, other.length_m) / 2
