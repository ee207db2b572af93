"""What the contacts node answers a mission: lists, verdicts, revisits and acoustic reports."""

from collections.abc import Sequence
from math import dist, inf, radians, tan
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import Point, PoseStamped, Quaternion
from nav_msgs.msg import Path
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header

from seafind_ros.camera import lens
from seafind_ros.contacts.contact import Contact, State
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.contacts.placement import whereabouts
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import ContactError
from seafind_ros.core.records import Calibration
from seafind_ros.core.settings import RevisitSettings, changed
from seafind_ros.geometry.transforms import apply
from seafind_ros.mission import acoustic
from seafind_ros.mission.revisit import Planner
from seafind_ros.msg import Waypoint
from seafind_ros.nodes.convert import byte_array, contact_message, time_message

MIN_CORNERS, MAX_CORNERS = 3, 1000
REVISIT_FIELDS = ("altitude_m", "turn_radius_m", "speed_m_s", "time_budget_s")
EDGE_MIDDLES = np.array([[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]])  # of an image


class MissionServices:
    """Each public method takes a request, and returns the fields of its response."""

    def __init__(self, manager: ContactManager) -> None:
        self._manager, self._navigator = manager, manager.navigator
        self.lens: Calibration | None = None

    def listed(self, request: Any) -> dict[str, Any]:
        contacts = self._manager.ranked(every=request.all)
        if request.area:
            area_m = self._polygon(request.area)
            contacts = [contact for contact in contacts if self._is_within(contact, area_m)]
        if request.nearest:
            at = request.place
            here_m = self._in_local([at])[0] if at.latitude or at.longitude else self._pose()[1][:2, 3]
            contacts.sort(key=lambda contact: dist(self._place_m(contact), here_m) if contact.is_located else inf)
        chosen = contacts[: request.most or None]
        return {"contacts": [self._message(contact, with_picture=request.thumbnails) for contact in chosen]}

    def judge(self, verdict: State, request: Any) -> dict[str, Any]:
        contact = self._manager.judge(request.id, verdict, request.note or None)
        return {"contact": self._message(contact, with_picture=False)}

    def revisit(self, request: Any) -> dict[str, Any]:
        navigator, contact = self._navigator, self._manager.association.find(request.id)
        if not contact.is_located:
            raise ContactError(f"contact {contact.id} has no position to go back to")
        asked = {f"revisit.{name}": getattr(request, name) for name in REVISIT_FIELDS if getattr(request, name)}
        settings = changed(self._manager.settings, asked).revisit
        fence_m = self._polygon(request.geofence) if request.geofence else None
        stamp_ns, pose = self._pose()

        # Navigation drifts on the way there too.
        estimate, drift_m = whereabouts(contact, navigator.georeference, navigator.now_s)
        *centre_m, up_m = estimate.box.centre_m
        way_m = navigator.georeference.drift * dist(centre_m, pose[:2, 3])
        covariance_m2 = estimate.covariance_m2 + np.eye(2) * (drift_m**2 + way_m**2)
        start = (complex(*pose[:2, 3]), float(np.arctan2(pose[1, 0], pose[0, 0])))
        planner = Planner(settings, self._swath_m(settings), fence_m)
        plan = planner.plan(start, np.array(centre_m), covariance_m2, estimate.box.size_m[0])

        earth = navigator.georeference.transform(navigator.now_s)
        geodetic = earth.geodetic(plan.places_m).tolist() if earth else []
        places_m = np.column_stack([plan.places_m, np.full(len(plan.places_m), up_m + settings.altitude_m)])
        header = Header(stamp=time_message(stamp_ns), frame_id=navigator.frame_id)
        return {
            "waypoints": [Waypoint(latitude=at[0], longitude=at[1], altitude_m=settings.altitude_m) for at in geodetic],
            "path": _path(apply(navigator.enu_from_map @ navigator.odometry_from_local(), places_m), header),
            "duration_s": plan.duration_s,
            "coverage": plan.coverage,
        }

    def report(self, request: Any) -> dict[str, Any]:
        manager = self._manager
        if not (request.id or request.thumbnail_bytes):
            id_, frame = acoustic.next_report(manager) or (0, b"")
            return {"id": id_, "frame": byte_array(frame), "message": "" if frame else "nothing is left to send"}
        contact = manager.association.find(request.id)
        if request.thumbnail_bytes:
            frame = acoustic.thumbnail(manager, request.id, request.thumbnail_bytes)
        else:
            frame = acoustic.encode(manager.placed(contact), manager.store.dive)
        return {"id": contact.id, "frame": byte_array(frame)}

    def _message(self, contact: Contact, *, with_picture: bool) -> Any:
        manager = self._manager
        thumbnail = manager.store.pictures(contact.best.picture)[0] if with_picture else b""
        return contact_message(
            manager.placed(contact), self._navigator.frame_id, manager.settings.navigation, thumbnail
        )

    def _swath_m(self, settings: RevisitSettings) -> float:
        """The shorter side of the camera's footprint, whichever way it is turned."""
        if self.lens is None:
            return 2 * tan(radians(settings.field_of_view_deg) / 2) * settings.altitude_m
        return float(np.ptp(lens.rays(self.lens, EDGE_MIDDLES)[:, :2], axis=0).min() * settings.altitude_m)

    def _place_m(self, contact: Contact) -> Array:
        estimate, _ = whereabouts(contact, self._navigator.georeference, self._navigator.now_s)
        return np.array(estimate.box.centre_m[:2])

    def _is_within(self, contact: Contact, area_m: Array) -> bool:
        if not contact.is_located:
            return False
        outline_m = (area_m - area_m[0]).astype(np.float32)  # OpenCV works in 32 bits
        return cv2.pointPolygonTest(outline_m, tuple(self._place_m(contact) - area_m[0]), measureDist=False) >= 0

    def _pose(self) -> tuple[int, Array]:
        stamp_ns = self._navigator.poses.newest_ns
        if stamp_ns is None or (pose := self._navigator.local_from_body(stamp_ns)) is None:
            raise ContactError("no odometry has come, so the vehicle's place is not known")
        return stamp_ns, pose

    def _polygon(self, corners: Sequence[Any]) -> Array:
        if not MIN_CORNERS <= len(corners) <= MAX_CORNERS:
            raise ContactError(f"a polygon needs from {MIN_CORNERS} to {MAX_CORNERS} corners, not {len(corners)}")
        return self._in_local(corners)

    def _in_local(self, points: Sequence[Any]) -> Array:
        geodetic = np.array([(at.latitude, at.longitude) for at in points])
        if not (earth := self._navigator.georeference.transform(self._navigator.now_s)):
            raise ContactError(
                "latitude and longitude mean nothing yet: there is no fix, and navigation.datum is not set"
            )
        if not (np.abs(geodetic) <= (90, 360)).all():
            raise ContactError("a latitude or longitude is impossible")
        return earth.local(geodetic)


def _path(places_m: Array, header: Header) -> Path:
    dx, dy = np.gradient(places_m[:, :2], axis=0).T
    quaternions = Rotation.from_euler("z", np.arctan2(dy, dx)[:, None]).as_quat()
    poses = []
    for (x, y, z), (qx, qy, qz, qw) in zip(places_m.tolist(), quaternions.tolist(), strict=True):
        stamped = PoseStamped(header=header)
        stamped.pose.position = Point(x=x, y=y, z=z)
        stamped.pose.orientation = Quaternion(x=qx, y=qy, z=qz, w=qw)
        poses.append(stamped)
    return Path(header=header, poses=poses)
