"""Symbolic change detection along a dive, where an object's partner may lie in an earlier or a later swath."""

from dataclasses import dataclass

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan.change import symbolic
from seafind_ros.sidescan.change.symbolic import MIN_COVER, SAME_M
from seafind_ros.sidescan.tiles import Tile

RECENT_TILES = 24
PATIENCE = 4  # swaths that bring nothing new, before a missing object is given up


@dataclass(frozen=True)
class Found:
    kind: str
    at_m: Array  # in odometry
    baseline_m: Array
    log_odds: float
    length_m: float
    method: str
    tolerance_m: float = 0.0  # of the offset between those two places


@dataclass(eq=False)
class _Object:
    row: Array  # east, north, log odds, length
    tile: Tile
    open: bool = False  # it lies on ground that is this method's to judge
    settled: bool = False  # compared as an image, or reported
    share: float = 0.0  # of its likely places that the present dive has seen
    waited: int = 0


class _Pass:
    """One dive's tiles hereabouts, and the objects in them, each once."""

    def __init__(self) -> None:
        self.tiles: dict[object, Tile] = {}
        self.objects: list[_Object] = []

    @property
    def rows(self) -> Array:
        return np.array([found.row for found in self.objects]).reshape(-1, 4)

    def add(self, key: object, tile: Tile, rows: Array) -> None:
        known = self.tiles.pop(key, None)
        self.tiles[key] = known or tile
        for row in () if known else rows:
            gaps = np.linalg.norm(self.rows[:, :2] - row[:2], axis=1)
            if gaps.min(initial=np.inf) > SAME_M:
                self.objects.append(_Object(row, tile))
            elif row[2] > (same := self.objects[gaps.argmin()]).row[2]:
                same.row, same.tile = row, tile

    def keep(self, count: int) -> None:
        while len(self.tiles) > count:
            oldest = self.tiles.pop(next(iter(self.tiles)))
            self.objects = [found for found in self.objects if found.tile is not oldest]


class Matcher:
    def __init__(self) -> None:
        self.present, self._earlier = _Pass(), _Pass()
        self._shift_m, self._tolerance_m = np.zeros(2), 0.0

    def add(
        self,
        tile: Tile,
        objects: Array,
        earlier: list[tuple[Tile, Array]],
        by_image: Array,
        shift_m: Array,
        tolerance_m: float,
    ) -> tuple[Array, Array]:
        """Take a swath and the baseline around it. Returns the pixels that this saw, and those that can be judged."""
        self._shift_m, self._tolerance_m = shift_m, tolerance_m
        self.present.add(object(), tile, objects)
        for other, rows in earlier:
            self._earlier.add(other.number, other, rows)
        self.present.keep(RECENT_TILES)
        self._earlier.keep(len(earlier) + RECENT_TILES)

        # The rim of what was compared as an image is left to the next swath's image.
        free = tile.seen & (cv2.dilate(by_image.astype(np.uint8), np.ones((31, 31), np.uint8)) == 0)
        for side, places_m in (
            (self.present, self.present.rows[:, :2]),
            (self._earlier, self._earlier.rows[:, :2] - shift_m),
        ):
            for found, imaged, ours in zip(
                side.objects, tile.grid.lookup(by_image, places_m), tile.grid.lookup(free, places_m), strict=True
            ):
                found.settled, found.open = found.settled or imaged, found.open or ours

        crowd = np.concatenate([symbolic.shifted(self.present.rows, shift_m), self._earlier.rows])
        known, judged = symbolic.judgeable(tile.grid, shift_m, [other for other, _ in earlier], crowd, tolerance_m)
        return known, judged & free

    def judge(self, *, last: bool) -> list[Found]:
        present, earlier = self.present, self._earlier
        new, gone, offset_m, tolerance_m = symbolic.unmatched(
            symbolic.shifted(present.rows, self._shift_m), earlier.rows, self._tolerance_m
        )
        shift_m, found = self._shift_m + offset_m, []
        for kind, side, other, lone, sign in (
            ("appeared", present, earlier, new, 1),
            ("disappeared", earlier, present, gone, -1),
        ):
            for one in (side.objects[index] for index in np.flatnonzero(lone)):
                if one.settled or not one.open:
                    continue
                own_m, other_m = one.row[:2], one.row[:2] + sign * shift_m
                share = float(symbolic.seen_share(other.tiles.values(), other_m[None], tolerance_m)[0])
                one.share, one.waited = share, 0 if share > one.share else one.waited + 1
                # The baseline is all there from the start, but the present dive may still come upon a missing object.
                if share >= MIN_COVER and (kind == "appeared" or last or share == 1 or one.waited >= PATIENCE):
                    one.settled = True
                    at_m, baseline_m = (own_m, other_m)[::sign]
                    found.append(
                        Found(kind, at_m, baseline_m, float(one.row[2]), float(one.row[3]), "objects", tolerance_m)
                    )
        return found
