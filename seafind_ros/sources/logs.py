"""Sonar logs of any format, as the records of a vehicle with a sidescan.

A log is read twice: first for its navigation, which has to be seen whole, and then for its samples.
"""

from array import array
from collections.abc import Callable, Iterator
from dataclasses import replace
from math import degrees, hypot, isfinite, nan
from pathlib import Path

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError, MessageError
from seafind_ros.core.limits import LONGEST_RANGE_M
from seafind_ros.core.records import LOGGED_BODY, SECOND_NS, Odometry, Record
from seafind_ros.core.settings import Settings
from seafind_ros.sources.channels import FIX, ODOMETRY, PINGS
from seafind_ros.sources.log_entries import LoggedFix, LoggedPing, LogReader
from seafind_ros.sources.log_navigation import MAX_LAYBACK_M, STRAY_M, STRAY_S, Series, Towing, sonar_track, strays
from seafind_ros.sources.logged import LoggedTrack, attitude
from seafind_ros.sources.packets import Damage
from seafind_ros.sources.sonar import both_sides

MIN_INTERVAL_NS = 1000  # a log's clock ticks in hundredths or thousandths, so pings can share a time
LAYBACK_SIGMA = 0.1  # of the layback: the cable sags, and a current sets the sonar to one side
BOAT_SMOOTHING_S = 1.0
METRES_PER_DEGREE = 111_195


class SonarLog:
    frame_count = 0
    is_timed = True

    def __init__(self, paths: list[Path], reader: LogReader, settings: Settings, *, on_boat: bool = False) -> None:
        """A sonar `on_boat` has GPS positions, which some makes round to whole metres."""
        self._on_boat = on_boat
        self._paths = paths
        self._reader = reader
        self._settings = settings
        self._plane = LoggedTrack(settings.navigation.crs)
        name = paths[0].name if len(paths) == 1 else f"{paths[0].name} and {len(paths) - 1} more"
        self.sources = dict.fromkeys((ODOMETRY, FIX, PINGS), name)
        self.unused: list[str] = []
        self.remarks: list[str] = []

        pings, packets, self._towing = self._read_navigation()
        if not len(pings.time_s):
            raise DiveError("; ".join([f"{paths[0]} holds no sidescan ping", *self.remarks]))
        self._track = sonar_track(pings, packets, self._towing, BOAT_SMOOTHING_S if on_boat else 0.0)
        self._usable = np.isfinite(self._track.position_m[:, 0]) & np.isfinite(pings.time_s)
        self.ping_count = int(self._usable.sum())
        self._remark_on_navigation(pings)
        if not self.ping_count:
            raise DiveError("; ".join([f"{paths[0]} holds no sidescan ping with a position", *self.remarks]))

    def records(self, report: Callable[[str], None]) -> Iterator[Record]:
        pings = (
            entry
            for path in self._paths
            for entry in self._entries(path, Damage(path))
            if isinstance(entry, LoggedPing)
        )
        stamp_ns = 0
        # A log that is still being recorded has grown since its navigation was read.
        for index, ping in zip(range(len(self._usable)), pings, strict=False):
            if not self._usable[index]:
                continue
            stamp_ns = _next_stamp_ns(ping.fix.time_ns, stamp_ns)
            rotation = attitude(degrees(self._track.heading_rad[index]), ping.pitch_deg, ping.roll_deg)
            position_m = self._track.position_m[index]
            for record in self._plane.records(stamp_ns, position_m, ping.depth_m, rotation, self._sigma_m(index)):
                if isinstance(record, Odometry):
                    yield replace(record, heading_is_course=bool(self._track.from_course[index]))
                else:
                    yield record
            try:
                yield from both_sides(stamp_ns, LOGGED_BODY, (ping.port, ping.starboard), ping.range_m, ping.altitude_m)
            except MessageError as error:
                report(f"{PINGS.topic}: {error}")

    def _sigma_m(self, index: int) -> float | None:
        """A ship's fix is a measurement. A vehicle's own track is dead reckoning, and has no sigma here."""
        astern_m = float(self._towing.astern_m[index])
        if astern_m <= 0 and not self._on_boat:
            return None
        return hypot(self._settings.navigation.fix_sigma_m, LAYBACK_SIGMA * astern_m)

    def _entries(self, path: Path, damage: Damage) -> Iterator[LoggedPing | LoggedFix]:
        for entry in self._reader(path, self._settings.sidescan.frequency_khz, damage):
            if isinstance(entry, LoggedFix):
                yield entry
            elif not 0 <= entry.range_m <= LONGEST_RANGE_M:
                damage.skip(f"a ping's range is {entry.range_m:g} m")
            # A sonar with two frequencies may log each in pings of its own.
            elif len(entry.port) or len(entry.starboard):
                yield entry

    def _read_navigation(self) -> tuple[Series, Series, Towing]:
        """The pings' own navigation, that of the packets between them, and how the sonar was towed."""
        pings, packets, tows = array("d"), array("d"), array("d")
        for path in self._paths:
            damage = Damage(path)
            for entry in self._entries(path, damage):
                if isinstance(entry, LoggedFix):
                    packets.extend(_row(entry))
                else:
                    pings.extend(_row(entry.fix))
                    tow = entry.tow
                    tows.extend((tow.astern_m(entry.depth_m), tow.point_starboard_m, tow.ship_heading_deg))
            self.remarks += damage.remarks()
        astern_m, starboard_m, ship_heading_deg = np.reshape(tows, (-1, 3)).T
        towing = Towing(astern_m.clip(max=MAX_LAYBACK_M), starboard_m, _radians(ship_heading_deg))
        return self._series(np.reshape(pings, (-1, 5))), self._series(np.reshape(packets, (-1, 5))), towing

    def _series(self, rows: Array) -> Series:
        """From rows as `_row` makes them. Times and positions that damage has thrown far off become NaN."""
        time_s, x, y, projected, heading_deg = rows.T
        wrong_time = strays(time_s, STRAY_S)
        unit_m = 1 if projected.sum() > np.isfinite(x).sum() / 2 else METRES_PER_DEGREE
        wrong_place = strays(x, STRAY_M / unit_m) | strays(y, STRAY_M / unit_m)
        if wrong_time.any():
            self.remarks.append(f"records dated far from those around them were skipped: {wrong_time.sum()}")
        if wrong_place.any():
            self.remarks.append(f"positions far from those around them were not used: {wrong_place.sum()}")
        position_m = np.full((len(rows), 2), nan)
        for index in np.flatnonzero(np.isfinite(x) & ~wrong_place & ~wrong_time):
            position_m[index] = self._metres(x[index], y[index], projected=bool(projected[index]))
        heading_rad = np.where(wrong_time, nan, _radians(heading_deg))
        return Series(np.where(wrong_time, nan, time_s), position_m, heading_rad)

    def _metres(self, x: float, y: float, *, projected: bool) -> Array:
        latitude, longitude = self._plane.geodetic(x, y, self._paths[0]) if projected else (y, x)
        if abs(latitude) <= 90 and abs(longitude) <= 360:  # noqa: PLR2004
            return self._plane.metres(latitude, longitude)
        return np.full(2, nan)

    def _remark_on_navigation(self, pings: Series) -> None:
        dated = np.isfinite(pings.time_s)
        counts = {
            "had no position, and were left out": dated & ~self._track.has_position,
            "had no heading and no course, and were left out": dated & self._track.has_position & ~self._usable,
            "had no heading, so the course stands in; a cross current turns their swaths": (
                self._usable & self._track.from_course
            ),
        }
        self.remarks += [f"{which.sum()} of {len(which)} pings {what}" for what, which in counts.items() if which.any()]


def _row(fix: LoggedFix) -> tuple[float, ...]:
    time_s = fix.time_ns / SECOND_NS
    if (fix.x or fix.y) and isfinite(fix.x + fix.y):
        return time_s, fix.x, fix.y, fix.projected, fix.heading_deg
    return time_s, nan, nan, False, fix.heading_deg


def _radians(heading_deg: Array) -> Array:
    """NaN for what is no heading, such as -9999."""
    return np.radians(np.where(np.abs(heading_deg) <= 360, heading_deg, nan))  # noqa: PLR2004


def _next_stamp_ns(time_ns: int, last_ns: int) -> int:
    if time_ns <= last_ns - SECOND_NS:  # the clock was set back
        return time_ns
    return max(time_ns, last_ns + MIN_INTERVAL_NS)
