"""Sonar logs of any format, as the messages of a vehicle with a sidescan."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from math import cos, isfinite, radians, sin
from pathlib import Path

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError, MessageError
from seafind_ros.core.records import LOGGED_BODY, SECOND_NS, Record
from seafind_ros.core.settings import Settings
from seafind_ros.sources.channels import FIX, ODOMETRY, PINGS
from seafind_ros.sources.logged import LoggedTrack, attitude
from seafind_ros.sources.sonar import both_sides

MIN_INTERVAL_NS = 1000  # a log's clock ticks in hundredths or thousandths, so pings can share a time
LONGEST_HOLD_NS, MAX_HELD = 3 * SECOND_NS, 200  # a position that stands for longer is the vehicle standing


@dataclass(frozen=True)
class LoggedPing:
    time_ns: int
    x: float  # longitude, or metres east; with y, 0 for no fix
    y: float
    projected: bool
    layback_m: float  # how far astern of that position the sonar is
    course_deg: float  # of whatever has that position
    depth_m: float
    altitude_m: float
    attitude_deg: tuple[float, float, float]  # heading, pitch and roll
    range_m: float
    port: Array  # from near to far
    starboard: Array


class CutShortError(DiveError):
    """A log that ends within a record, as a power loss leaves it."""


@dataclass(frozen=True)
class LogFormat:
    count: Callable[[Path, float], int]  # of pings, given the frequency that is wanted
    pings: Callable[[Path, float], Iterator[LoggedPing]]


def nearest(frequencies_khz: dict[int, float], wanted_khz: float) -> int:
    """The key of the wanted frequency, or with none wanted, of the highest. Of equals, the first."""
    return min(frequencies_khz, key=lambda key: abs(frequencies_khz[key] - (wanted_khz or 1e6)))


class SonarLog:
    frame_count, is_timed = 0, True

    def __init__(self, paths: list[Path], form: LogFormat, settings: Settings) -> None:
        self._paths, self._format, self._settings = paths, form, settings
        self.sources = dict.fromkeys(
            (ODOMETRY, FIX, PINGS), paths[0].name + f" and {len(paths) - 1} more" * (len(paths) > 1)
        )
        self.unused, self.remarks = list[str](), list[str]()
        self.ping_count = sum(form.count(path, settings.sidescan.frequency_khz) for path in paths)
        if not list(islice(self._placed(LoggedTrack(settings.navigation.crs)), 1)):
            raise DiveError(f"{paths[0]} holds no sidescan ping with a position")

    def records(self, report: Callable[[str], None]) -> Iterator[Record]:
        plane, last_ns = LoggedTrack(self._settings.navigation.crs), 0
        for ping, at_m in _spread(self._placed(plane)):
            last_ns = (
                max(ping.time_ns, last_ns + MIN_INTERVAL_NS) if ping.time_ns > last_ns - SECOND_NS else ping.time_ns
            )
            course, layback_m = (
                value if isfinite(value) else 0 for value in (radians(ping.course_deg), ping.layback_m)
            )
            sonar_m = at_m - np.clip(layback_m, 0, 1e4) * np.array([sin(course), cos(course)])
            yield from plane.records(last_ns, sonar_m, ping.depth_m, attitude(*ping.attitude_deg))
            try:
                yield from both_sides(last_ns, LOGGED_BODY, (ping.port, ping.starboard), ping.range_m, ping.altitude_m)
            except MessageError as error:
                report(f"{PINGS.topic}: {error}")

    def _placed(self, plane: LoggedTrack) -> Iterator[tuple[LoggedPing, Array]]:
        for path in self._paths:
            try:
                for ping in self._format.pings(path, self._settings.sidescan.frequency_khz):
                    if (ping.x or ping.y) and isfinite(ping.x + ping.y) and len(ping.port) + len(ping.starboard):
                        latitude, longitude = (
                            plane.geodetic(ping.x, ping.y, path) if ping.projected else (ping.y, ping.x)
                        )
                        if abs(latitude) <= 90 and abs(longitude) <= 360:  # noqa: PLR2004
                            yield ping, plane.metres(latitude, longitude)
            except CutShortError as error:
                self.remarks = list(dict.fromkeys([*self.remarks, f"{error}; everything before the cut was used"]))


def _spread(pings: Iterator[tuple[LoggedPing, Array]]) -> Iterator[tuple[LoggedPing, Array]]:
    """A log repeats its last fix until the next one. The pings between the two are spread along the way."""
    held: list[tuple[LoggedPing, Array]] = []
    try:
        for ping, at_m in pings:
            standing = held and (abs(ping.time_ns - held[0][0].time_ns) > LONGEST_HOLD_NS or len(held) >= MAX_HELD)
            if held and (standing or (at_m != held[0][1]).any()):
                step_m = 0 if standing else (at_m - held[0][1]) / len(held)
                yield from ((earlier, start_m + index * step_m) for index, (earlier, start_m) in enumerate(held))
                held = []
            held.append((ping, at_m))
    except DiveError:
        yield from held
        raise
    yield from held
