"""Symbolic change detection along a dive, where an object's partner may lie in an earlier or a later swath."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan.change import symbolic
from seafind_ros.sidescan.change.candidates import Candidate
from seafind_ros.sidescan.change.symbolic import SAME_M, Pass, Unmatched
from seafind_ros.sidescan.objects import SeabedObject, positions_m
from seafind_ros.sidescan.tiles import Grid, Tile

RECENT_TILES = 24
PATIENCE = 4  # swaths that bring nothing new, before a missing object is given up
RIM_PX = 15  # around what was compared as an image, which is left to the next swath's image


@dataclass(eq=False)
class _Track:
    """One object, through the tiles that show it."""

    best: SeabedObject  # its surest sighting
    tile: Tile  # of that sighting
    eligible: bool = False  # it lies on ground that is this method's to judge
    settled: bool = False  # compared as an image, or reported
    seen_share: float = 0.0  # of its likely positions, that the other dive has seen
    waited: int = 0  # swaths since that share last grew


class _Window:
    """One dive's recent tiles, and the objects in them, each once."""

    def __init__(self) -> None:
        self.tiles: dict[object, Tile] = {}  # the least recently used first
        self.tracks: list[_Track] = []

    @property
    def objects(self) -> list[SeabedObject]:
        return [track.best for track in self.tracks]

    def as_pass(self) -> Pass:
        return Pass(list(self.tiles.values()), self.objects)

    def add(self, key: object, tile: Tile, objects: Sequence[SeabedObject]) -> None:
        if key in self.tiles:
            self.tiles[key] = self.tiles.pop(key)
            return
        self.tiles[key] = tile
        for found in objects:
            gaps_m = np.linalg.norm(positions_m(self.objects) - found.position_m, axis=1)
            if gaps_m.min(initial=np.inf) > SAME_M:
                self.tracks.append(_Track(found, tile))
            elif found.log_odds > (track := self.tracks[gaps_m.argmin()]).best.log_odds:
                track.best = found
                track.tile = tile

    def keep(self, count: int) -> None:
        while len(self.tiles) > count:
            oldest = self.tiles.pop(next(iter(self.tiles)))
            self.tracks = [track for track in self.tracks if track.tile is not oldest]

    def mark(self, grid: Grid, by_image: Array, free: Array) -> None:
        """Note which objects a swath compared as an image, and which it leaves to this method."""
        points_m = positions_m(self.objects)
        for track, imaged, is_free in zip(
            self.tracks, grid.lookup(by_image, points_m), grid.lookup(free, points_m), strict=True
        ):
            track.settled |= bool(imaged)
            track.eligible |= bool(is_free)

    def settle(self, unmatched: list[Unmatched], *, patient: bool) -> list[Unmatched]:
        """Those that are changes, each once. A patient window waits while the other dive may yet see more."""
        tracks = {track.best: track for track in self.tracks}
        changes = []
        for lone in unmatched:
            track = tracks[lone.found]
            if track.settled or not track.eligible:
                continue
            track.waited = 0 if lone.seen_share > track.seen_share else track.waited + 1
            track.seen_share = lone.seen_share
            waiting = patient and lone.seen_share < 1 and track.waited < PATIENCE
            if lone.is_change and not waiting:
                track.settled = True
                changes.append(lone)
        return changes


class Matcher:
    def __init__(self) -> None:
        self._present = _Window()
        self._earlier = _Window()
        self._shift_m = np.zeros(2)
        self._tolerance_m = 0.0
        self._distortions_m: deque[float] = deque([0.0], maxlen=RECENT_TILES)  # an object keeps that of its own swath

    @property
    def recent_tiles(self) -> list[Tile]:
        """Of the present dive, the newest first."""
        return list(reversed(self._present.tiles.values()))

    def add(
        self,
        tile: Tile,
        objects: Sequence[SeabedObject],
        earlier: list[tuple[Tile, Sequence[SeabedObject]]],
        by_image: Array,
        shift_m: Array,
        tolerance_m: float,
        distortion_m: float = 0.0,
    ) -> tuple[Array, Array]:
        """Take a swath and the baseline around it. Returns the pixels that this saw, and those that can be judged."""
        self._shift_m = shift_m
        self._tolerance_m = tolerance_m
        self._distortions_m.append(distortion_m)
        self._present.add(object(), tile, objects)
        self._present.keep(RECENT_TILES)
        for other, its_objects in earlier:
            self._earlier.add(other.number, other, its_objects)
        self._earlier.keep(len(earlier) + RECENT_TILES)

        near_image = cv2.dilate(by_image.astype(np.uint8), np.ones((2 * RIM_PX + 1,) * 2, np.uint8)) > 0
        free = tile.seen & ~near_image
        self._present.mark(tile.grid, by_image, free)
        self._earlier.mark(tile.grid.moved(shift_m), by_image, free)

        around = Pass([other for other, _ in earlier], self._earlier.objects)
        known, judged = symbolic.judgeable(
            tile.grid, self._present.as_pass(), around, shift_m, tolerance_m + max(self._distortions_m)
        )
        return known, judged & free

    def judge(self, *, last: bool) -> list[Candidate]:
        matching = symbolic.match(
            self._present.as_pass(), self._earlier.as_pass(), self._shift_m, self._tolerance_m, max(self._distortions_m)
        )

        def candidate(kind: str, at_m: Array, baseline_m: Array, found: SeabedObject) -> Candidate:
            return Candidate(kind, at_m, baseline_m, found.log_odds, found.length_m, "objects", matching.tolerance_m)

        # The baseline is all there from the start, but the present dive may still come upon a missing object.
        new = self._present.settle(matching.only_ours, patient=False)
        gone = self._earlier.settle(matching.only_theirs, patient=not last)
        return [
            *(candidate("appeared", lone.found.position_m, lone.other_m, lone.found) for lone in new),
            *(candidate("disappeared", lone.other_m, lone.found.position_m, lone.found) for lone in gone),
        ]
