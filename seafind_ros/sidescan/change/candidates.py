"""Changes as a method finds them, before they are filtered and reported."""

from collections import deque
from dataclasses import dataclass
from math import dist

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan.change.symbolic import SAME_M, SURE

MAX_UNCONFIRMED = 500


@dataclass(frozen=True, eq=False)
class Candidate:
    kind: str  # appeared or disappeared
    at_m: Array  # in odometry
    baseline_m: Array
    log_odds: float
    length_m: float
    method: str  # image, objects or relief
    tolerance_m: float = 0.0  # of the offset between those two positions
    outline_m: Array | None = None  # the corners of a large change, about `at_m`

    def is_same(self, other: "Candidate") -> bool:
        apart_m = min(dist(self.baseline_m, other.baseline_m), dist(self.at_m, other.at_m))
        return self.kind == other.kind and apart_m < SAME_M + max(self.length_m, other.length_m) / 2


class Corroboration:
    """Holds a candidate back until a later swath shows it too.

    A doubtful heading distorts each swath in its own way, so a distortion that looks like a change seldom recurs.
    """

    def __init__(self) -> None:
        self._earlier: deque[Candidate] = deque(maxlen=MAX_UNCONFIRMED)

    def confirmed(self, candidates: list[Candidate]) -> list[Candidate]:
        """Takes one swath's candidates. Of two sure sightings, gives the surer."""
        sure = [candidate for candidate in candidates if candidate.log_odds >= SURE]
        confirmed = []
        for candidate in sure:
            earlier = list(filter(candidate.is_same, self._earlier))
            if earlier:
                confirmed.append(max([candidate, *earlier], key=lambda sighting: sighting.log_odds))
        self._earlier.extend(sure)
        return confirmed
