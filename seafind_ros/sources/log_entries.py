"""What a reader of sonar logs gives, whatever the format."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import isfinite, nan, sqrt
from pathlib import Path

from seafind_ros.core.arrays import Array
from seafind_ros.sources.packets import Damage

LATEST_TIME_S = 2**31  # that a ROS stamp holds


class DamagedRecordError(ValueError):
    """One record cannot be used. The rest of its file still can."""


@dataclass(frozen=True)
class LoggedFix:
    """A position, a heading or both, as a ping or a navigation packet states them."""

    time_ns: int
    x: float = 0.0  # longitude, or metres east; with y, 0 for no position
    y: float = 0.0
    projected: bool = False
    heading_deg: float = nan  # of the sonar


@dataclass(frozen=True)
class Tow:
    """How the sonar lies from the position that was logged."""

    layback_m: float = 0.0  # over the ground, astern of the tow point
    cable_out_m: float = 0.0  # serves where there is no layback
    point_aft_m: float = 0.0  # from the antenna to the tow point
    point_starboard_m: float = 0.0
    ship_heading_deg: float = nan  # where there is none, the sonar's own heading serves

    def astern_m(self, depth_m: float) -> float:
        """From the antenna. The cable is taken as straight."""
        if isfinite(self.layback_m) and self.layback_m > 0:
            return self.point_aft_m + self.layback_m
        if not isfinite(depth_m):
            depth_m = 0
        return self.point_aft_m + sqrt(max(self.cable_out_m**2 - depth_m**2, 0))


@dataclass(frozen=True)
class LoggedPing:
    fix: LoggedFix
    depth_m: float
    altitude_m: float
    pitch_deg: float
    roll_deg: float
    range_m: float  # slant range
    port: Array  # from near to far
    starboard: Array
    tow: Tow = field(default_factory=Tow)


# From a file and the frequency that is wanted, in kHz.
LogReader = Callable[[Path, float, Damage], Iterator[LoggedPing | LoggedFix]]


def nearest(frequencies_khz: dict[int, float], wanted_khz: float) -> int:
    """The key of the wanted frequency, or with none wanted, of the highest. Of equals, the first."""
    return min(frequencies_khz, key=lambda key: abs(frequencies_khz[key] - (wanted_khz or 1e6)))
