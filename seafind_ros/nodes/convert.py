"""Between the core's results and the messages that carry them."""

from array import array
from math import nan
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point
from std_msgs.msg import Header

from seafind_ros.contacts.logbook import Reported
from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import SECOND_NS, stamp_text
from seafind_ros.core.results import Detection, FrameResult
from seafind_ros.core.settings import NavigationSettings
from seafind_ros.geometry.boxes import EarthBox, SeabedBox, points
from seafind_ros.msg import Anomaly, AnomalyArray, Contact, GeoPoint
from seafind_ros.msg import SeabedBox as BoxMessage
from seafind_ros.navigation import frames
from seafind_ros.sources.messages import FURTHEST_M, stamp_ns

WIDEST_GROUND_M = 500.0
_PLAIN = ("status", "score", "threshold", "moved", "lost", "obscured")
_PLACES, _SIZES = ("ground", "doubts", "hidden"), ("smallest_px", "smallest_m")
_UNKNOWN = [(nan, nan, nan)] * 5


def time_message(stamp: int) -> Time:
    return Time(sec=stamp // SECOND_NS, nanosec=stamp % SECOND_NS)


def anomaly_array(frame: FrameResult, camera_frame: str, map_frame: str, settings: NavigationSettings) -> AnomalyArray:
    header = Header(stamp=time_message(frame.stamp_ns), frame_id=camera_frame)
    anomalies = [
        Anomaly(
            header=header,
            **dict(zip(("x0", "y0", "x1", "y1"), found.box_px, strict=True)),
            score=found.score,
            rarity=found.rarity,
            cut=found.cut,
            reason=found.reason,
            range_source=found.range_source,
            range_m=found.range_m or nan,
            length_m=found.size_m[0] if found.size_m else nan,
            width_m=found.size_m[1] if found.size_m else nan,
            seabed=box_message(found.box, found.earth, map_frame, settings),
            thumbnail=array("B", found.thumbnail),
            heatmap=array("B", found.heatmap),
        )
        for found in frame.detections
    ]
    places = {name: [Point(x=x, y=y, z=z) for x, y, z in getattr(frame, name)] for name in _PLACES}
    sizes = {name: getattr(frame, name) or nan for name in _SIZES}
    plain = {name: getattr(frame, name) for name in _PLAIN}
    return AnomalyArray(
        header=header,
        anomalies=anomalies,
        latent=frame.latent,
        remarks=frame.remarks,
        **places,
        **sizes,
        **plain,
    )


def frame_result(message: AnomalyArray, settings: NavigationSettings) -> FrameResult:
    stamp, detections = stamp_ns(message.header), tuple(_detection(found, settings) for found in message.anomalies)
    ground, doubts, hidden = (tuple((at.x, at.y, at.z) for at in getattr(message, name)) for name in _PLACES)
    smallest_px, smallest_m = (size if size > 0 else None for size in (message.smallest_px, message.smallest_m))
    _check([message.score, message.threshold, *message.latent, *np.ravel(ground + doubts + hidden)])
    _check([smallest_px or 0, smallest_m or 0])
    if ground and not 0 < np.ptp(ground, axis=0).max() < WIDEST_GROUND_M:
        raise MessageError("its searched ground is of an impossible size")
    return FrameResult(
        stamp,
        stamp_text(stamp),
        detections=detections,
        ground=ground,
        doubts=doubts,
        hidden=hidden,
        smallest_px=smallest_px,
        smallest_m=smallest_m,
        latent=tuple(message.latent),
        remarks=tuple(message.remarks),
        **{name: getattr(message, name) for name in _PLAIN},
    )


def contact_message(reported: Reported, map_frame: str, settings: NavigationSettings) -> Contact:
    contact, box = reported.contact, reported.contact.estimate.box
    return Contact(
        id=contact.id,
        merged_ids=list(contact.merged_ids),
        kind=contact.kind,
        confidence=contact.confidence,
        state=contact.state,
        score=contact.best.score,
        note=contact.note,
        covariance=reported.covariance_m2.ravel(),
        seabed=box_message(box, reported.earth, map_frame, settings),
        baseline=box_message(None, contact.baseline, "", settings),
        length_m=box.size_m[0],
        width_m=box.size_m[1],
        seen_whole=not contact.estimate.cut,
        camera_sightings=contact.sightings("camera"),
        sidescan_sightings=contact.sightings("sidescan"),
        first_seen=time_message(contact.first_ns),
        last_seen=time_message(contact.last_ns),
    )


def box_message(
    box: SeabedBox | None, earth: EarthBox | None, map_frame: str, settings: NavigationSettings
) -> BoxMessage:
    places = np.array([box.centre_m, *box.corners_m] if box else _UNKNOWN)
    centre, *corners = (
        Point(x=x, y=y, z=z) for x, y, z in points(frames.apply(frames.enu_from_map(map_frame, settings), places))
    )
    geo_centre, *geo_corners = (
        GeoPoint(latitude=latitude, longitude=longitude, depth_m=depth_m)
        for latitude, longitude, depth_m in ([earth.centre, *earth.corners] if earth else _UNKNOWN)
    )
    return BoxMessage(
        located=box is not None,
        frame_id=map_frame,
        centre=centre,
        corners=corners,
        map_sigma_m=box.sigma_m if box else nan,
        georeferenced=earth is not None,
        geo_centre=geo_centre,
        geo_corners=geo_corners,
        sigma_m=earth.sigma_m if earth else nan,
    )


def boxes(message: Any, settings: NavigationSettings) -> tuple[SeabedBox | None, EarthBox | None]:
    box, earth = None, None
    if message.located:
        corners = np.array([(corner.x, corner.y, corner.z) for corner in message.corners])
        _check([*corners.flat, message.map_sigma_m or nan])
        box = SeabedBox(
            points(frames.apply(frames.enu_from_map(message.frame_id, settings), corners)), message.map_sigma_m
        )
    if message.georeferenced:
        places = np.array(
            [(at.latitude, at.longitude, at.depth_m) for at in (message.geo_centre, *message.geo_corners)]
        )
        _check([*places.flat, message.sigma_m])
        earth = EarthBox(points(places)[0], points(places)[1:], message.sigma_m)
    return box, earth


def _check(numbers: list[float]) -> None:
    if not np.abs(numbers).max() < FURTHEST_M:
        raise MessageError("it holds an impossible number")


def _detection(found: Any, settings: NavigationSettings) -> Detection:
    (box, earth), ranged = boxes(found.seabed, settings), bool(found.range_source)
    box_px = found.x0, found.y0, found.x1, found.y1
    _check([*box_px, found.score, found.rarity, *[found.range_m, found.length_m, found.width_m] * ranged])
    return Detection(
        box_px=box_px,
        score=found.score,
        rarity=found.rarity,
        cut=found.cut,
        thumbnail=bytes(found.thumbnail),
        heatmap=bytes(found.heatmap),
        range_source=found.range_source,
        range_m=found.range_m if ranged else None,
        size_m=(found.length_m, found.width_m) if ranged else None,
        box=box,
        earth=earth,
        reason=found.reason,
    )
