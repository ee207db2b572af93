"""From candidates to reported changes: each object once, with its positions and a picture."""

from collections import deque
from math import hypot

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.observations import Observation
from seafind_ros.core.settings import SidescanSettings
from seafind_ros.geometry.boxes import SeabedBox
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.baseline import Baseline
from seafind_ros.sidescan.change.candidates import Candidate
from seafind_ros.sidescan.change.confidence import change_log_odds
from seafind_ros.sidescan.change.symbolic import TOLERANCE_SIGMAS
from seafind_ros.sidescan.objects import is_reportable
from seafind_ros.sidescan.preprocessing.swaths import Swath
from seafind_ros.sidescan.registration.references import references
from seafind_ros.sidescan.tiles import Grid, Tile, composed

POSITION_SIGMA_M = 0.5
LENGTH_SIGMA = 0.08  # of a large change, whose middle is as unsure as its ends
REMEMBERED = 2000
THUMBNAIL_PX, MAX_THUMBNAIL_PX = 80, 320
CONTEXT = 1.4  # a thumbnail's side, in lengths of a large change


class ChangeReporter:
    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self._reported: deque[Candidate] = deque(maxlen=REMEMBERED)

    def report(
        self, candidates: list[Candidate], swath: Swath, recent: list[Tile], settings: SidescanSettings
    ) -> tuple[Observation, ...]:
        """`recent` are the present dive's last tiles, the newest first."""
        changes = []
        for candidate in sorted(candidates, key=lambda candidate: -candidate.log_odds):
            if not is_reportable(candidate.log_odds, candidate.length_m, settings):
                continue
            if candidate.outline_m is not None:  # a region comes once, and knows its own ground
                changes.append(self._change(candidate, swath, recent))
            elif self._is_new(candidate):
                self._reported.append(candidate)
                changes.append(self._change(candidate, swath, recent))
        return tuple(changes)

    def _is_new(self, candidate: Candidate) -> bool:
        return not any(map(candidate.is_same, self._reported))

    def _change(self, candidate: Candidate, swath: Swath, recent: list[Tile]) -> Observation:
        def box_at(at_m: Array, *, seen_there: bool) -> SeabedBox:
            """With no alignment, an object is known only where it was seen. In the other dive it is less sure."""
            offset_sigma_m = 0 if seen_there else candidate.tolerance_m / TOLERANCE_SIGMAS
            sigma_m = float(np.hypot(POSITION_SIGMA_M, offset_sigma_m))
            if candidate.outline_m is not None:
                corners_m = np.column_stack([candidate.outline_m - candidate.at_m + at_m, np.full(4, swath.up_m)])
                return SeabedBox.around(corners_m, hypot(sigma_m, LENGTH_SIGMA * candidate.length_m))
            return SeabedBox.square((float(at_m[0]), float(at_m[1]), swath.up_m), candidate.length_m, sigma_m)

        box = box_at(candidate.at_m, seen_there=candidate.kind == "appeared")
        in_baseline = box_at(candidate.baseline_m, seen_there=candidate.kind == "disappeared")
        return Observation(
            kind=candidate.kind,
            score=candidate.log_odds,
            log_odds=change_log_odds(candidate.log_odds),
            reason=candidate.method,
            box=box,
            size_m=box.size_m,
            baseline=self._baseline.earth.locate(in_baseline),
            thumbnail=self._thumbnail(candidate, swath.tile, recent),
        )

    def _thumbnail(self, candidate: Candidate, tile: Tile, recent: list[Tile]) -> bytes:
        """Before on the left and after on the right, north up."""
        side_m = max(THUMBNAIL_PX * tile.grid.resolution_m, CONTEXT * candidate.length_m)
        pixel_m = max(tile.grid.resolution_m, side_m / MAX_THUMBNAIL_PX)
        before, after = (
            Grid(at_m, 0, pixel_m, (0, 0)).widened(round(side_m / pixel_m / 2))
            for at_m in (candidate.baseline_m, candidate.at_m)
        )
        in_baseline = tile.grid.moved(candidate.baseline_m - candidate.at_m)
        passes = references(in_baseline, self._baseline.near(before), tile.seen)
        earlier = [other for reference in passes for other in reference.tiles]
        views = np.hstack([composed(earlier, before), composed(recent, after)])
        return levels.thumbnail(views)
