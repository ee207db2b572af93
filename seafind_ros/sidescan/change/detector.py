"""The sidescan method, from a swath and the baseline to changes on the seabed."""

from collections import deque
from collections.abc import Iterator
from math import dist

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.results import Change, SwathResult
from seafind_ros.core.settings import Settings
from seafind_ros.geometry.boxes import SeabedBox
from seafind_ros.geometry.coverage import CELL_M, Cells, Cover
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.baseline import Baseline
from seafind_ros.sidescan.chain import Chain
from seafind_ros.sidescan.change.matcher import Found, Matcher
from seafind_ros.sidescan.change.symbolic import SAME_M, TOLERANCE_SIGMAS
from seafind_ros.sidescan.networks import inner, is_reportable
from seafind_ros.sidescan.preprocessing.swaths import Swath
from seafind_ros.sidescan.registration.references import Offset, references
from seafind_ros.sidescan.tiles import Grid, Tile, composed

MAX_PASSES = 3
WORTH_COMPARING = 0.1  # of a swath
POSITION_SIGMA_M = 0.5
REMEMBERED = 2000
THUMBNAIL_PX = 80


class ChangeDetector:
    def __init__(self, baseline: Baseline, chain: Chain, settings: Settings) -> None:
        self._baseline, self._chain, self.settings = baseline, chain, settings.sidescan
        self._offset, self._matcher = Offset(settings), Matcher()
        self._reported: deque[Found] = deque(maxlen=REMEMBERED)
        self._last: Swath | None = None
        self.distance_m = np.inf  # of the last swath from the baseline

    def process(self, swath: Swath) -> SwathResult:
        tile, offset = swath.tile, self._offset
        conditions = [levels.in_shadow(tile.levels), tile.levels > 0, swath.nadir]
        cover = np.select(conditions, [Cover.SHADOW, Cover.UNJUDGED, Cover.NADIR]).astype(np.uint8)
        if swath.anchor is None:  # no telling where in the baseline this is
            return SwathResult(swath.stamp_ns, swath.side, _cells(tile, cover))
        self._last, shift_m = swath, self._baseline.shift_m(swath.anchor, tile.grid.origin_m)
        expected = tile.grid.moved(shift_m + offset.metres)
        earlier = self._baseline.near(
            expected.moved(np.zeros(2), round(self.settings.max_offset_m / expected.resolution_m))
        )
        self.distance_m = (
            0.0 if earlier else dist(expected.origin_m, np.clip(expected.origin_m, *self._baseline.bounds_m))
        )

        # Align with the earlier passes whose view is most like this one, and compare the images.
        found, by_image, confidence, measured = list[Found](), np.zeros(tile.grid.shape, bool), 0.0, False
        for reference in references(expected, earlier, tile.seen)[:MAX_PASSES]:
            fresh = (composed(reference.tiles, expected) > 0) & tile.seen & ~by_image
            if measured and (not reference.alike or fresh.sum() < WORTH_COMPARING * tile.seen.sum()):
                continue
            match = offset.measure(swath, shift_m, reference, self._chain)
            confidence, measured = max(confidence, match.confidence), measured or match.levels is not None
            if reference.alike and match.levels is not None and match.places_m is not None:
                found += self._differences(tile, match.levels, match.places_m, by_image)
                by_image |= inner((tile.levels > 0) & (match.levels > 0)) & ~levels.in_shadow(match.levels)

        # Plain sand gives nothing to align on, and from its other side an object looks new. There, match objects.
        known, by_objects = self._matcher.add(
            tile,
            tile.grid.placed(self._chain.networks.objects(tile.levels)),
            [(other, self._baseline.objects(other)) for other in earlier],
            by_image,
            shift_m + offset.metres,
            offset.tolerance_m(swath.run_m),
        )
        found += self._matcher.judge(last=False)

        # Say what was not compared, so that it never reads as "no change".
        cover[(cover == Cover.UNJUDGED) & ~known] = Cover.NO_BASELINE
        cover[tile.seen & (by_image | by_objects)] = Cover.COMPARED
        offset_m = (float(offset.metres[0]), float(offset.metres[1])) if measured else None
        return SwathResult(
            swath.stamp_ns,
            swath.side,
            _cells(tile, cover),
            confidence,
            offset_m,
            tuple(self._changes(found, swath)),
        )

    def finish(self) -> list[SwathResult]:
        """The missing objects that were waiting to see whether a later swath would show them."""
        if not self._last or not (changes := tuple(self._changes(self._matcher.judge(last=True), self._last))):
            return []
        return [
            SwathResult(
                self._last.stamp_ns + 1, self._last.side, Cells(0, 0, np.zeros((0, 0), np.uint8)), changes=changes
            )
        ]

    def _differences(self, tile: Tile, aligned: Array, places_m: Array, done: Array) -> Iterator[Found]:
        for kind, spots in zip(("appeared", "disappeared"), self._chain.changes(tile.levels, aligned), strict=True):
            for (x, y), row in zip(spots[:, :2].round().astype(int), tile.grid.placed(spots), strict=True):
                if not done[y, x]:
                    yield Found(kind, row[:2], places_m[y, x], float(row[2]), float(row[3]), "image")

    def _changes(self, candidates: list[Found], swath: Swath) -> Iterator[Change]:
        """Each object once, whichever swaths and lines show it."""
        for found in sorted(candidates, key=lambda found: -found.log_odds):
            if not is_reportable(found.log_odds, found.length_m, self.settings) or any(
                _same(found, old) for old in self._reported
            ):
                continue
            self._reported.append(found)
            # With no alignment, an object is known only where it was seen. Its place in the other dive is looser.
            loose_m = float(np.hypot(POSITION_SIGMA_M, found.tolerance_m / TOLERANCE_SIGMAS))
            sigmas_m = (POSITION_SIGMA_M, loose_m) if found.kind == "appeared" else (loose_m, POSITION_SIGMA_M)
            box, in_baseline = (
                SeabedBox.square((float(at[0]), float(at[1]), swath.up_m), found.length_m, sigma_m)
                for at, sigma_m in zip((found.at_m, found.baseline_m), sigmas_m, strict=True)
            )
            earth = swath.anchor.locate(box) if swath.anchor else None
            yield Change(
                found.kind,
                found.log_odds,
                found.method,
                box,
                earth,
                self._baseline.anchor.locate(in_baseline),
                self._thumbnail(found, swath),
            )

    def _thumbnail(self, found: Found, swath: Swath) -> bytes:
        """Before on the left and after on the right, north up."""
        before, after = (
            Grid(at_m, 0, swath.tile.grid.resolution_m, (0, 0)).moved(np.zeros(2), THUMBNAIL_PX // 2)
            for at_m in (found.baseline_m, found.at_m)
        )
        earlier = [
            tile
            for reference in references(
                swath.tile.grid.moved(found.baseline_m - found.at_m), self._baseline.near(before), swath.tile.seen
            )
            for tile in reference.tiles
        ]
        views = composed(earlier, before), composed(reversed(self._matcher.present.tiles.values()), after)
        return cv2.imencode(".jpg", levels.for_display(np.hstack(views)))[1].tobytes()


def _same(one: Found, other: Found) -> bool:
    reach_m = SAME_M + max(one.length_m, other.length_m) / 2
    return one.kind == other.kind and min(dist(one.baseline_m, other.baseline_m), dist(one.at_m, other.at_m)) < reach_m


def _cells(tile: Tile, cover: Array) -> Cells:
    grid = tile.grid
    (west, south), (east, north) = (np.floor(corner / CELL_M).astype(int).tolist() for corner in grid.bounds_m)
    cells = Grid((np.array([west, north]) + 0.5) * CELL_M, 0, CELL_M, (north - south + 1, east - west + 1))
    smooth = cv2.blur(np.where(tile.levels > 0, tile.levels, np.uint8(levels.MIDDLE)), (3, 3))
    planes = (cv2.warpAffine(p, grid.onto(cells), cells.shape[::-1], flags=cv2.INTER_NEAREST) for p in (cover, smooth))
    return Cells(west, south, *(plane[::-1] for plane in planes))
