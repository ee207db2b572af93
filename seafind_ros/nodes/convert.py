"""Between the core's boxes and observations, and the messages that carry them.

The core keeps places in the local frame. Messages give them in odometry's, as it stood at the message's stamp.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point

from seafind_ros.contacts.placement import Placed
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import SECOND_NS
from seafind_ros.core.settings import NavigationSettings
from seafind_ros.geometry.boxes import EarthBox, SeabedBox, points
from seafind_ros.geometry.transforms import PlanarTransform, apply
from seafind_ros.msg import Contact, GeoPoint
from seafind_ros.msg import SeabedBox as BoxMessage
from seafind_ros.navigation import axes
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.sources.messages import FURTHEST_M

_UNKNOWN = [(nan, nan, nan)] * 5


@dataclass(frozen=True)
class OdometryFrame:
    frame_id: str
    enu_from_local: Array  # to this frame, read as east, north and up
    settings: NavigationSettings

    @staticmethod
    def at(navigator: Navigator, stamp_ns: int, settings: NavigationSettings) -> "OdometryFrame":
        return OdometryFrame(navigator.frame_id, navigator.odometry_from_local(navigator.time_s(stamp_ns)), settings)

    @property
    def planar(self) -> PlanarTransform:
        """The horizontal part of `enu_from_local`."""
        return PlanarTransform(complex(*self.enu_from_local[:2, 0]), complex(*self.enu_from_local[:2, 3]))

    def box_message(self, box: SeabedBox | None, earth: EarthBox | None) -> BoxMessage:
        places_m = np.array([box.centre_m, *box.corners_m] if box else _UNKNOWN)
        own_m = apply(axes.enu_from_map(self.frame_id, self.settings) @ self.enu_from_local, places_m)
        centre, *corners = (Point(x=x, y=y, z=z) for x, y, z in points(own_m))
        geo_centre, *geo_corners = (
            GeoPoint(latitude=latitude, longitude=longitude, depth_m=depth_m)
            for latitude, longitude, depth_m in ([earth.centre, *earth.corners] if earth else _UNKNOWN)
        )
        return BoxMessage(
            located=box is not None,
            frame_id=self.frame_id,
            centre=centre,
            corners=corners,
            map_sigma_m=box.sigma_m if box else nan,
            georeferenced=earth is not None,
            geo_centre=geo_centre,
            geo_corners=geo_corners,
            sigma_m=earth.sigma_m if earth else nan,
        )

    def box(self, message: BoxMessage) -> SeabedBox | None:
        if not message.located:
            return None
        corners_m = np.array([(corner.x, corner.y, corner.z) for corner in message.corners])
        check_numbers([*corners_m.flat, message.map_sigma_m or nan])
        local_from_own = np.linalg.inv(self.enu_from_local) @ axes.enu_from_map(message.frame_id, self.settings)
        return SeabedBox(points(apply(local_from_own, corners_m)), message.map_sigma_m)


def earth_box(message: BoxMessage) -> EarthBox | None:
    if not message.georeferenced:
        return None
    places = np.array([(at.latitude, at.longitude, at.depth_m) for at in (message.geo_centre, *message.geo_corners)])
    check_numbers([*places.flat, message.sigma_m])
    centre, *corners = points(places)
    return EarthBox(centre, tuple(corners), message.sigma_m)


def baseline_message(earth: EarthBox | None) -> BoxMessage:
    return OdometryFrame("", np.eye(4), NavigationSettings()).box_message(None, earth)


def contact_message(placed: Placed, frame_id: str, settings: NavigationSettings, thumbnail: bytes = b"") -> Contact:
    contact = placed.contact
    length_m, width_m = placed.size_m or (nan, nan)
    site = contact.site
    return Contact(
        id=contact.id,
        merged_ids=list(contact.merged_ids),
        kind=contact.kind,
        confidence=contact.confidence,
        state=contact.state,
        score=contact.best.score,
        note=contact.note,
        covariance=np.full(4, nan) if placed.covariance_m2 is None else placed.covariance_m2.ravel(),
        seabed=OdometryFrame(frame_id, np.eye(4), settings).box_message(placed.steering, placed.earth),
        baseline=baseline_message(contact.baseline),
        length_m=length_m,
        width_m=width_m,
        height_m=nan if contact.height_m is None else contact.height_m,
        seen_whole=not placed.cut,
        camera_sightings=contact.sightings("camera"),
        sidescan_sightings=contact.sightings("sidescan"),
        first_seen=time_message(contact.first_ns),
        last_seen=time_message(contact.last_ns),
        thumbnail=byte_array(thumbnail),
        site_status=site.status if site else "",
        site_id=site.id if site else 0,
        site_class=site.label if site else "",
    )


def time_message(stamp_ns: int) -> Time:
    return Time(sec=stamp_ns // SECOND_NS, nanosec=stamp_ns % SECOND_NS)


def byte_array(content: bytes) -> Any:
    """A message would check `bytes` one by one."""
    return array("B", content)


def check_numbers(numbers: Sequence[float]) -> None:
    if not np.abs(numbers).max() < FURTHEST_M:
        raise MessageError("it holds an impossible number")
