"""What the contacts node answers a mission: lists, verdicts, revisits and acoustic reports."""

from array import array
from collections.abc import Sequence
from math import dist, radians, tan
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import Point, PoseStamped, Quaternion
from nav_msgs.msg import Path
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header

from seafind_ros.camera import lens
from seafind_ros.contacts.contact import Contact, State
from seafind_ros.contacts.logbook import Logbook
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import ContactError
from seafind_ros.core.records import Calibration
from seafind_ros.core.settings import changed
from seafind_ros.mission import acoustic
from seafind_ros.mission.revisit import Planner
from seafind_ros.msg import Waypoint
from seafind_ros.navigation import frames
from seafind_ros.nodes.convert import contact_message, time_message

TRIANGLE, MAX_CORNERS = 3, 1000


class Desk:
    """Each method takes a request, and returns the fields of its response."""

    def __init__(self, logbook: Logbook) -> None:
        self._logbook = logbook
        self.lens: Calibration | None = None

    def listed(self, request: Any) -> dict[str, Any]:
        contacts, run_m = self._logbook.ranked(every=request.all), self._logbook.navigator.track.run_m()
        if request.area or request.nearest:
            places = {contact.id: self._logbook.fusion.whereabouts(contact, run_m)[0] for contact in contacts}
        if request.area:
            area = self._polygon(request.area)
            outline = (area - area[0]).astype(np.float32)
            contacts = [
                c
                for c in contacts
                if cv2.pointPolygonTest(outline, tuple(places[c.id] - area[0]), measureDist=False) >= 0
            ]
        if request.nearest:
            at = request.place
            here_m = self._in_odometry([at])[0] if at.latitude or at.longitude else self._pose()[1][:2, 3]
            contacts.sort(key=lambda contact: dist(places[contact.id], here_m))
        return {"contacts": [self._message(c, picture=request.thumbnails) for c in contacts[: request.most or None]]}

    def judge(self, verdict: State, request: Any) -> dict[str, Any]:
        return {"contact": self._message(self._logbook.judge(request.id, verdict, request.note or None), picture=False)}

    def revisit(self, request: Any) -> dict[str, Any]:
        logbook, names = self._logbook, ("altitude_m", "turn_radius_m", "speed_m_s", "time_budget_s")
        asked = {f"revisit.{name}": getattr(request, name) for name in names if getattr(request, name)}
        contact = logbook.fusion.find(request.id)
        settings = changed(logbook.settings, asked).revisit
        stamp_ns, pose = self._pose()
        swath = 2 * tan(radians(settings.field_of_view_deg) / 2)
        if self.lens:  # the shorter side, whichever way the camera is turned
            swath = np.ptp(
                lens.rays(self.lens, np.array([[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]]))[:, :2], axis=0
            ).min()
        planner = Planner(
            settings, swath * settings.altitude_m, self._polygon(request.geofence) if request.geofence else None
        )

        # Navigation drifts on the way there too.
        run_m, box = logbook.navigator.track.run_m(), contact.estimate.box
        centre_m, covariance_m2 = logbook.fusion.whereabouts(contact, run_m)
        covariance_m2 += (
            np.eye(2) * (logbook.settings.navigation.drift_percent / 100 * dist(centre_m, pose[:2, 3])) ** 2
        )
        plan = planner.plan(
            (complex(*pose[:2, 3]), float(np.arctan2(pose[1, 0], pose[0, 0]))), centre_m, covariance_m2, box.size_m[0]
        )

        anchor = logbook.navigator.tie.anchor(run_m)
        header = Header(stamp=time_message(stamp_ns), frame_id=logbook.navigator.frame_id)
        geodetic = anchor.geodetic(plan.places_m).tolist() if anchor else []
        places_m = np.column_stack([plan.places_m, np.full(len(plan.places_m), box.centre_m[2] + settings.altitude_m)])
        return {
            "waypoints": [Waypoint(latitude=at[0], longitude=at[1], altitude_m=settings.altitude_m) for at in geodetic],
            "path": _path(frames.apply(logbook.navigator.enu_from_map, places_m), header),
            "duration_s": plan.duration_s,
            "coverage": plan.coverage,
        }

    def report(self, request: Any) -> dict[str, Any]:
        logbook = self._logbook
        if not (request.id or request.thumbnail_bytes):
            id_, frame = acoustic.next_report(logbook) or (0, b"")
        else:
            contact = logbook.fusion.find(request.id)
            id_ = contact.id
            frame = (
                acoustic.thumbnail(logbook, request.id, request.thumbnail_bytes)
                if request.thumbnail_bytes
                else acoustic.encode(logbook.placed(contact), logbook.store.dive)
            )
        return {"id": id_, "frame": array("B", frame), "message": "" if frame else "nothing is left to send"}

    def _message(self, contact: Contact, *, picture: bool) -> Any:
        message = contact_message(
            self._logbook.placed(contact), self._logbook.navigator.frame_id, self._logbook.settings.navigation
        )
        message.thumbnail = array("B", self._logbook.store.pictures(contact.best.picture)[0] if picture else b"")
        return message

    def _pose(self) -> tuple[int, Array]:
        navigator = self._logbook.navigator
        if (stamp_ns := navigator.poses.newest_ns) is None or (pose := navigator.map_from_body(stamp_ns)) is None:
            raise ContactError("no odometry has come, so the vehicle's place is not known")
        return stamp_ns, pose

    def _polygon(self, corners: Sequence[Any]) -> Array:
        if not TRIANGLE <= len(corners) <= MAX_CORNERS:
            raise ContactError(f"a polygon needs from {TRIANGLE} to {MAX_CORNERS} corners, not {len(corners)}")
        return self._in_odometry(corners)

    def _in_odometry(self, points: Sequence[Any]) -> Array:
        navigator, geodetic = self._logbook.navigator, np.array([(at.latitude, at.longitude) for at in points])
        if not (anchor := navigator.tie.anchor(navigator.track.run_m())):
            raise ContactError(
                "latitude and longitude mean nothing yet: there is no fix, and navigation.datum is not set"
            )
        if not (np.abs(geodetic) <= (90, 360)).all():
            raise ContactError("a latitude or longitude is impossible")
        return anchor.reckoned(geodetic)


def _path(places_m: Array, header: Header) -> Path:
    x, y = np.gradient(places_m[:, :2], axis=0).T
    poses = [PoseStamped(header=header) for _ in places_m]
    for stamped, place, turn in zip(
        poses, places_m.tolist(), Rotation.from_euler("z", np.arctan2(y, x)[:, None]).as_quat().tolist(), strict=True
    ):
        stamped.pose.position = Point(**dict(zip("xyz", place, strict=True)))
        stamped.pose.orientation = Quaternion(**dict(zip("xyzw", turn, strict=True)))
    return Path(header=header, poses=poses)
