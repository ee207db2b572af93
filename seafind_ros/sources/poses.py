"""Where a picture was taken, whichever file says so."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import dist, inf

import numpy as np
from scipy.spatial.transform import Rotation

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import LOGGED_BODY, Altitude, Record
from seafind_ros.geometry.plane import MAX_REACH_M, LocalPlane
from seafind_ros.sources.logged import LoggedTrack

EARTH_RADIUS_M = 6.371e6
MIN_BEAM_COSINE = 0.2  # an altimeter's beam is never taken as nearer the horizontal than this


@dataclass(frozen=True)
class Pose:
    """Of the vehicle."""

    latitude: float
    longitude: float
    depth_m: float
    enu_from_body: Rotation  # by true north at this place
    altitude_m: float | None  # straight down to the seabed
    measured_sigma_m: float | None = None  # None for dead reckoning

    def records(self, stamp_ns: int, track: LoggedTrack) -> list[Record]:
        at_m = track.metres(self.latitude, self.longitude)
        # Far from the map's origin, north here is not the map's north.
        plane = track.plane or LocalPlane(self.latitude, self.longitude)
        convergence_deg = plane.convergence_deg(self.latitude, self.longitude)
        map_from_body = Rotation.from_euler("z", -convergence_deg, degrees=True) * self.enu_from_body
        records = track.records(stamp_ns, at_m, self.depth_m, map_from_body, self.measured_sigma_m)
        beam_m = (self.altitude_m or 0) / max(self.enu_from_body.as_matrix()[2, 2], MIN_BEAM_COSINE)
        if 0 < beam_m < inf:
            records.append(Altitude(stamp_ns, LOGGED_BODY, float(beam_m)))
        return records

    def or_at(self, altitude_m: float | None) -> "Pose":
        """At this altitude, if it states none of its own."""
        return self if (self.altitude_m or 0) > 0 else replace(self, altitude_m=altitude_m)

    def distance_m(self, other: "Pose") -> float:
        """In a straight line, on a round Earth."""
        return EARTH_RADIUS_M * dist(_direction(self), _direction(other))


def _direction(pose: Pose) -> Array:
    """From the middle of the Earth."""
    latitude, longitude = np.radians([pose.latitude, pose.longitude])
    return np.array([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)])


def check_reach(poses: Iterable[Pose], source: str) -> None:
    """A dive is worked in one plane, about its first position."""
    first = None
    for pose in poses:
        first = first or pose
        if (distance_m := first.distance_m(pose)) > MAX_REACH_M:
            raise DiveError(
                f"{source}: {pose.latitude:.5f}, {pose.longitude:.5f} is {distance_m / 1000:,.0f} km from the first "
                f"position, {first.latitude:.5f}, {first.longitude:.5f}, and the limit for one dive is "
                f"{MAX_REACH_M / 1000:,.0f} km: correct it, or give each region a folder of its own"
            )
