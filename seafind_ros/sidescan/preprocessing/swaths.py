"""Gathers one side's lines into tiles, as the vehicle moves and turns."""

from collections import deque
from dataclasses import dataclass
from math import dist, remainder, tau

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d, median_filter

from seafind_ros.core.arrays import Array
from seafind_ros.core.records import SECOND_NS, Side
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.navigation.tie import Anchor
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.preprocessing.ground_range import GroundRangePing
from seafind_ros.sidescan.tiles import Grid, Tile

TILE_M, TILE_RAD = 18.0, np.radians(45)  # a tile ends at this run or this turn
LIVE_HOP, LIVE_HOP_NS = 1 / 3, 4 * SECOND_NS  # compared tiles overlap, so that changes come soon and with context
STORED_HOP = 0.7
MIN_STEP = 1e-3  # of a tile: a ping that adds less, as in hovering, is passed over
JUMP_M = 2.0
WIDEST_GAP_M = 1.2  # between pings, on the outside of a turn
MIN_LINES = 12
DROPOUT = 0.55  # of the neighbouring pings' level


@dataclass(frozen=True)
class Swath:
    """A tile of the present dive, in its odometry."""

    tile: Tile
    nadir: Array  # which of the tile's pixels were passed over too steeply
    side: Side
    stamp_ns: int
    run_m: float
    up_m: float
    anchor: Anchor | None


class SwathWindow:
    def __init__(self, navigator: Navigator, resolution_m: float, *, live: bool) -> None:
        self._navigator, self._resolution_m, self._live = navigator, resolution_m, live
        self._lines: deque[tuple[float, GroundRangePing]] = deque()  # each with the progress so far, in tiles
        self._done, self._done_ns, self._number = 0.0, 0, 0
        self._profile: Array | None = None

    def add(self, line: GroundRangePing) -> list[Swath]:
        swaths, progress = [], 0.0
        if self._lines:
            progress, last = self._lines[-1]
            step_m = dist(line.foot_m[:2], last.foot_m[:2])
            turn_rad = abs(remainder(line.look_rad - last.look_rad, tau))
            if step_m > JUMP_M or turn_rad > TILE_RAD / 3 or len(line.intensity) != len(last.intensity):
                swaths, progress = self.flush(), 0.0
            elif (step := max(step_m / TILE_M, self._turned_rad(line) / TILE_RAD)) < MIN_STEP:
                return self._due(line.stamp_ns)
            else:
                progress += step
        if not self._lines:
            self._done, self._done_ns = 0.0, line.stamp_ns
        self._lines.append((progress, line))
        while progress - self._lines[0][0] > 1:
            self._lines.popleft()
        return swaths + self._due(line.stamp_ns)

    def flush(self) -> list[Swath]:
        """End the pass."""
        swaths = self._swath() if self._lines and self._lines[-1][0] > self._done else []
        self._lines.clear()
        self._number += 1
        return swaths

    def _turned_rad(self, line: GroundRangePing) -> float:
        """The turn a ping, over the last several, so that the compass's jitter does not count as turning."""
        back = min(len(self._lines), 8)
        return abs(remainder(line.look_rad - self._lines[-back][1].look_rad, tau)) / back

    def _due(self, stamp_ns: int) -> list[Swath]:
        fresh = self._lines[-1][0] - self._done
        overdue = self._live and fresh > 0.02 and abs(stamp_ns - self._done_ns) > LIVE_HOP_NS  # noqa: PLR2004
        if not overdue and fresh < (LIVE_HOP if self._live else STORED_HOP):
            return []
        self._done, self._done_ns = self._lines[-1][0], stamp_ns
        return self._swath()

    def _swath(self) -> list[Swath]:
        lines = [line for _, line in self._lines]
        if len(lines) < MIN_LINES:
            return []
        ratio = self._evened(np.array([line.intensity for line in lines]))
        valid = np.isfinite(ratio)
        nadir = np.arange(ratio.shape[1]) < np.array([line.nadir_px for line in lines])[:, None]
        grid, (total, cover, steep) = _gridded(lines, [np.where(valid, ratio, 0), valid, nadir], self._resolution_m)
        self._number += 1
        tile = Tile(grid, levels.to_levels(total / np.maximum(cover, 1e-3), cover > 0.5), self._number)  # noqa: PLR2004
        last, run_m = lines[-1], self._navigator.track.run_m(lines[len(lines) // 2].stamp_ns)
        up_m = float(np.median([line.foot_m[2] for line in lines]))
        return [Swath(tile, steep > 0, last.side, last.stamp_ns, run_m, up_m, self._navigator.tie.anchor(run_m))]

    def _evened(self, intensity: Array) -> Array:
        """Take out the beam pattern and range loss, then each ping's gain. Dropouts become NaN."""
        valid, values = np.isfinite(intensity), np.nan_to_num(intensity)
        usual = values.sum() / valid.sum() + 1e-30
        counts, sums = (
            gaussian_filter1d(plane.sum(axis=0, dtype=float), 1 / self._resolution_m) for plane in (valid, values)
        )
        profile = (sums / usual + 1e-3) / (counts + 1e-3)
        # With a memory of earlier tiles, a wreck as long as this one is not taken for the beam pattern.
        if self._profile is not None and len(self._profile) == len(profile):
            profile = np.sqrt(profile * self._profile)
        self._profile = profile
        ratio = values / (usual * profile)
        gains = np.exp(np.log(ratio + 0.2, where=valid, out=np.zeros_like(ratio)).sum(axis=1) / valid.sum(axis=1)) - 0.2
        steady = median_filter(gains, 15, mode="mirror")
        valid &= (gains > DROPOUT * steady + 1e-6)[:, None]
        return np.where(valid, ratio / np.maximum(steady, 1e-6)[:, None], np.nan).astype(np.float32)


def _gridded(lines: list[GroundRangePing], planes: list[Array], resolution_m: float) -> tuple[Grid, list[Array]]:
    """Resample planes of pings by ground range onto the ground: first along each ping, then down each column."""
    # Fixes come in steps and the compass jitters; the vehicle does neither.
    track = np.column_stack([[line.foot_m[:2] for line in lines], np.unwrap([line.look_rad for line in lines])])
    track = gaussian_filter1d(np.pad(track, ((8, 8), (0, 0)), "reflect", reflect_type="odd"), 2, axis=0)[8:-8]
    frame = Grid(track[len(track) // 2, :2], (track[:, 2].min() + track[:, 2].max()) / 2, resolution_m, (0, 0))
    (x, y), swing = frame.to_px(track[:, :2]).T[:, :, None], (track[:, 2] - frame.angle_rad)[:, None]

    columns = np.arange(np.floor(x.min()), x.max() + planes[0].shape[1])
    reach = (columns - x) / np.cos(swing)
    places = np.dstack(np.broadcast_arrays(reach - 0.5, np.arange(len(lines))[:, None])).astype(np.float32)
    along = y - reach * np.sin(swing)
    # Inside a turn the beam sweeps backwards, or to and fro. Each column keeps only its first sweep of new ground.
    forward = along[-1] >= along[0]
    along = np.where(forward, np.maximum.accumulate(along), np.minimum.accumulate(along)[::-1])
    steps = np.diff(along, axis=0)
    steps[steps * resolution_m > WIDEST_GAP_M] = 0

    top, rows = np.floor(along.min()), int(np.ptp(along)) + 2
    apart = (rows + 1) * np.arange(len(columns))[:, None]  # so that one interpolation serves every column
    known = (along.T - top + apart).ravel()
    edges = np.clip(np.arange(rows + 1), along[:1].T - top, along[-1:].T - top) + apart
    gridded = []
    for plane in planes:
        values = cv2.remap(plane.astype(np.float32), places, None, cv2.INTER_LINEAR)
        values = np.where(forward, values, values[::-1])
        integral = np.pad(np.cumsum((values[1:] + values[:-1]) / 2 * steps, axis=0), ((1, 0), (0, 0)))
        gridded.append(np.diff(np.interp(edges, known, integral.T.ravel()), axis=1).T.astype(np.float32, order="C"))
    origin_m = frame.to_m(np.array([columns[0], top + 0.5]))
    return Grid(origin_m, frame.angle_rad, resolution_m, (rows, len(columns))), gridded
