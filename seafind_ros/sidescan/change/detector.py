"""The sidescan method, from a swath and the baseline to changes on the seabed."""

from dataclasses import dataclass, field
from math import dist

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.observations import Observation
from seafind_ros.core.results import SwathResult
from seafind_ros.core.settings import Settings
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.baseline import Baseline
from seafind_ros.sidescan.chain import Chain
from seafind_ros.sidescan.change import cover
from seafind_ros.sidescan.change.candidates import Candidate, Corroboration
from seafind_ros.sidescan.change.confidence import if_aligned
from seafind_ros.sidescan.change.large import LargeChanges
from seafind_ros.sidescan.change.matcher import Matcher
from seafind_ros.sidescan.change.reporter import ChangeReporter
from seafind_ros.sidescan.change.sharpness import is_sharp
from seafind_ros.sidescan.networks import inner
from seafind_ros.sidescan.objects import is_reportable
from seafind_ros.sidescan.preprocessing.swaths import Swath
from seafind_ros.sidescan.registration.heading import CrabAngle, distortion_m
from seafind_ros.sidescan.registration.offset import Offset, Registered
from seafind_ros.sidescan.registration.references import Reference, references
from seafind_ros.sidescan.tiles import Grid, Tile, composed

MAX_PASSES = 3
FIRM_FIT = 0.9  # the alignment confidence that a turn needs, for one swath to be enough
WORTH_COMPARING = 0.1  # of a swath


@dataclass
class _ByImage:
    """What comparing a swath's image has given so far."""

    compared: Array  # which of its pixels
    candidates: list[Candidate] = field(default_factory=list)
    confidence: float = 0.0
    offset_m: tuple[float, float] | None = None  # None until it aligns with an earlier pass


@dataclass(frozen=True)
class _ByObjects:
    in_baseline: Array  # the pixels that the baseline may have seen
    compared: Array
    candidates: list[Candidate]


class ChangeDetector:
    def __init__(self, baseline: Baseline, chain: Chain, settings: Settings) -> None:
        self.settings = settings.sidescan
        self.distance_m = np.inf  # of the last swath from the baseline
        self._baseline = baseline
        self._chain = chain
        self._offset = Offset(settings)
        self._crab = CrabAngle()
        self._corroboration = Corroboration()
        self._matcher = Matcher()
        self._large = LargeChanges()
        self._reporter = ChangeReporter(baseline)
        self._last: Swath | None = None

    def process(self, swath: Swath) -> SwathResult:
        if swath.earth is None:  # no telling where in the baseline this is
            return SwathResult(swath.stamp_ns, swath.side, cover.cells(swath.tile, cover.swept(swath)))
        self._last = swath

        # Look up the earlier survey's tiles of this ground.
        shift_m = self._baseline.shift_m(swath.earth, swath.tile.grid.origin_m)
        expected = swath.tile.grid.moved(shift_m + self._offset.metres)
        earlier = self._earlier_tiles(expected)

        # Choose the passes whose view is most like this one. If the log had no heading, find the one that fits them.
        passes = references(expected, earlier, swath.tile.seen)
        swath, passes = self._crab.corrected(swath, passes, shift_m + self._offset.metres, self._offset.reach_m(swath))

        # Align with them, and compare the images.
        by_image = self._compare_images(swath, shift_m, passes[:MAX_PASSES])

        # Plain sand gives nothing to align on, and from its other side an object looks new. There, match objects.
        by_objects = self._match_objects(swath, shift_m, earlier, by_image.compared)

        # A wreck is too large for the networks, and defeats alignment. Compare the seabed's highlights and shadows.
        tolerance_m = self._offset.tolerance_m(swath.run_m) + distortion_m(swath)
        by_relief = self._large.compare(swath, passes[:MAX_PASSES], shift_m + self._offset.metres, tolerance_m)

        # Report each change once. Ground is compared only where both small and large changes would have shown.
        changes = self._report(by_image.candidates + by_objects.candidates, swath, swath.run_m)
        by_small = (by_image.compared | by_objects.compared) & self._sharp(swath, shift_m, passes[:MAX_PASSES])
        judged = cover.compared(swath, by_objects.in_baseline, by_small & by_relief)
        cells = cover.cells(swath.tile, judged)
        return SwathResult(swath.stamp_ns, swath.side, cells, by_image.confidence, by_image.offset_m, changes)

    def finish(self) -> list[SwathResult]:
        """The changes that were waiting to see what a later swath would show."""
        if not self._last or not (changes := self._report(self._matcher.judge(last=True), self._last, None)):
            return []
        return [SwathResult.without_ground(self._last.stamp_ns + 1, self._last.side, changes)]

    def _earlier_tiles(self, expected: Grid) -> list[Tile]:
        tiles = self._baseline.near(expected.widened(round(self.settings.max_offset_m / expected.resolution_m)))
        nearest_m = expected.origin_m if tiles else np.clip(expected.origin_m, *self._baseline.bounds_m)
        self.distance_m = dist(expected.origin_m, nearest_m)
        return tiles

    def _compare_images(self, swath: Swath, shift_m: Array, passes: list[Reference]) -> _ByImage:
        tile = swath.tile
        expected = tile.grid.moved(shift_m + self._offset.metres)
        result = _ByImage(np.zeros(tile.grid.shape, bool))
        for reference in passes:
            if result.offset_m and not _adds_ground(reference, expected, tile.seen, result.compared):
                continue
            confidence, registered = self._offset.measure(swath, shift_m, reference, self._chain)
            result.confidence = max(result.confidence, confidence)
            if registered is None:
                continue
            result.offset_m = (float(self._offset.metres[0]), float(self._offset.metres[1]))
            if reference.alike:
                result.candidates += self._differences(tile, registered, result.compared, confidence)
                both = inner((tile.levels > 0) & (registered.levels > 0))
                result.compared |= both & ~levels.in_shadow(registered.levels)
        if swath.regridded or (swath.is_turning and result.confidence < FIRM_FIT):
            result.candidates = self._corroboration.confirmed(result.candidates)
        return result

    def _differences(self, tile: Tile, registered: Registered, done: Array, confidence: float) -> list[Candidate]:
        new, gone = self._chain.changes(tile.levels, registered.levels)
        return [
            Candidate(
                kind,
                placed.position_m,
                registered.baseline_m[found.pixel],
                if_aligned(placed.log_odds, confidence),
                placed.length_m,
                "image",
            )
            for kind, objects in (("appeared", new), ("disappeared", gone))
            for found, placed in zip(objects, tile.grid.placed(objects), strict=True)
            if not done[found.pixel]
        ]

    def _match_objects(self, swath: Swath, shift_m: Array, earlier: list[Tile], by_image: Array) -> _ByObjects:
        tile = swath.tile
        in_baseline, compared = self._matcher.add(
            tile,
            tile.grid.placed(self._chain.networks.objects(tile.levels)),
            [(other, self._baseline.objects(other)) for other in earlier],
            by_image,
            shift_m + self._offset.metres,
            self._offset.tolerance_m(swath.run_m),
            distortion_m(swath),
        )
        return _ByObjects(in_baseline, compared, self._matcher.judge(last=False))

    def _sharp(self, swath: Swath, shift_m: Array, passes: list[Reference]) -> Array:
        """The swath's pixels that neither dive shows smeared."""
        tiles = [tile for reference in passes for tile in reference.tiles]
        earlier = composed(tiles, swath.tile.grid.moved(shift_m + self._offset.metres))
        return is_sharp(swath.tile.levels) & is_sharp(earlier)

    def _report(self, candidates: list[Candidate], swath: Swath, run_m: float | None) -> tuple[Observation, ...]:
        small = [one for one in candidates if is_reportable(one.log_odds, one.length_m, self.settings)]
        candidates = self._large.regions.settle(small, run_m)
        return self._reporter.report(candidates, swath, self._matcher.recent_tiles, self.settings)


def _adds_ground(reference: Reference, grid: Grid, seen: Array, compared: Array) -> bool:
    if not reference.alike:
        return False
    fresh = (composed(reference.tiles, grid) > 0) & seen & ~compared
    return bool(fresh.sum() >= WORTH_COMPARING * seen.sum())
