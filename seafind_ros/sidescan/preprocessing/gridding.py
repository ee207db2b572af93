"""Lays pings on the ground: resampled first along each ping, and then down each column of the grid."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan.preprocessing.ground_range import GroundRangePing
from seafind_ros.sidescan.tiles import Grid

WIDEST_GAP_M = 1.2  # between pings, on the outside of a turn
SMOOTHING_PINGS = 2


class Gridder:
    def __init__(self, pings: Sequence[GroundRangePing], resolution_m: float) -> None:
        feet_m, looks_rad = _smoothed_track(pings)
        frame = Grid(feet_m[len(pings) // 2], (looks_rad.min() + looks_rad.max()) / 2, resolution_m, (0, 0))
        foot_x, foot_y = frame.to_px(feet_m).T[:, :, None]
        swing_rad = (looks_rad - frame.angle_rad)[:, None]

        # Where each ping crosses each column: how far out along the ping, and how far down the column.
        columns = np.arange(np.floor(foot_x.min()), foot_x.max() + len(pings[0].intensity))
        range_px = (columns - foot_x) / np.cos(swing_rad)
        y = foot_y - range_px * np.sin(swing_rad)
        self._sources = np.dstack(np.broadcast_arrays(range_px - 0.5, np.arange(len(pings))[:, None])).astype(
            np.float32
        )

        # Inside a turn the beam sweeps backwards, or to and fro. Each column keeps only its first sweep of new ground.
        self._forward = y[-1] >= y[0]
        y = np.where(self._forward, np.maximum.accumulate(y), np.minimum.accumulate(y)[::-1])
        self._steps_px = np.diff(y, axis=0)
        self._steps_px[self._steps_px * resolution_m > WIDEST_GAP_M] = 0

        # The columns are laid end to end, so that one interpolation serves them all.
        top = np.floor(y.min())
        rows = int(np.ptp(y)) + 2
        starts = (rows + 1) * np.arange(len(columns))[:, None]
        self._crossings = (y.T - top + starts).ravel()
        self._edges = np.clip(np.arange(rows + 1), y[:1].T - top, y[-1:].T - top) + starts

        origin_m = frame.to_m(np.array([columns[0], top + 0.5]))
        self.grid = Grid(origin_m, frame.angle_rad, resolution_m, (rows, len(columns)))

    def gridded(self, plane: Array) -> Array:
        """The integral over each pixel, of a plane of pings by ground range."""
        values = cv2.remap(plane.astype(np.float32), self._sources, None, cv2.INTER_LINEAR)
        values = np.where(self._forward, values, values[::-1])
        integral = np.pad(np.cumsum((values[1:] + values[:-1]) / 2 * self._steps_px, axis=0), ((1, 0), (0, 0)))
        at_edges = np.interp(self._edges, self._crossings, integral.T.ravel())
        return np.diff(at_edges, axis=1).T.astype(np.float32, order="C")


def _smoothed_track(pings: Sequence[GroundRangePing]) -> tuple[Array, Array]:
    """Fixes come in steps and the compass jitters; the vehicle does neither."""
    track = np.column_stack([[ping.foot_m[:2] for ping in pings], np.unwrap([ping.look_rad for ping in pings])])
    ends = 4 * SMOOTHING_PINGS
    extended = np.pad(track, ((ends, ends), (0, 0)), "reflect", reflect_type="odd")
    smooth = gaussian_filter1d(extended, SMOOTHING_PINGS, axis=0)[ends:-ends]
    return smooth[:, :2], smooth[:, 2]
