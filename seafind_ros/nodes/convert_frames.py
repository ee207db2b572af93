"""Between a frame's result and the message that carries it."""

from math import nan

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import Header

from seafind_ros.camera.threshold import object_log_odds
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.observations import Observation, Patch
from seafind_ros.core.records import stamp_text
from seafind_ros.core.results import FrameResult
from seafind_ros.geometry.boxes import points
from seafind_ros.geometry.transforms import apply
from seafind_ros.msg import Anomaly, AnomalyArray
from seafind_ros.nodes.convert import OdometryFrame, byte_array, check_numbers, earth_box, time_message
from seafind_ros.sources.messages import stamp_ns

WIDEST_GROUND_M = 500.0


def anomaly_array(frame: FrameResult, camera_frame_id: str, odometry: OdometryFrame) -> AnomalyArray:
    header = Header(stamp=time_message(frame.stamp_ns), frame_id=camera_frame_id)
    return AnomalyArray(
        header=header,
        status=frame.status,
        score=frame.score,
        threshold=frame.threshold,
        anomalies=[_anomaly(observation, header, odometry) for observation in frame.observations],
        smallest_px=frame.smallest_px or nan,
        smallest_m=frame.smallest_m or nan,
        obscured=frame.obscured,
        ground=_point_messages(apply(odometry.enu_from_local, np.reshape(frame.ground, (-1, 3)))),
        doubts=_point_messages(odometry.planar.points(np.reshape(frame.uncleared, (-1, 3)))),
        hidden=_point_messages(apply(odometry.enu_from_local, np.reshape(frame.hidden, (-1, 3)))),
        latent=frame.latent,
        moved=frame.moved,
        lost=frame.lost,
        remarks=frame.remarks,
        clock_offset_ns=frame.clock_offset_ns,
    )


def frame_result(message: AnomalyArray, odometry: OdometryFrame) -> FrameResult:
    ground_m, uncleared_m, hidden_m = (
        np.reshape([(at.x, at.y, at.z) for at in field], (-1, 3))
        for field in (message.ground, message.doubts, message.hidden)
    )
    smallest_px, smallest_m = (size if size > 0 else None for size in (message.smallest_px, message.smallest_m))
    check_numbers([message.score, message.threshold, smallest_px or 0, smallest_m or 0, *message.latent])
    check_numbers([0, *ground_m.flat, *uncleared_m.flat, *hidden_m.flat])
    if len(ground_m) and not 0 < np.ptp(ground_m, axis=0).max() < WIDEST_GROUND_M:
        raise MessageError("its searched ground is of an impossible size")
    local_from_enu = np.linalg.inv(odometry.enu_from_local)
    return FrameResult(
        stamp_ns=stamp_ns(message.header),
        name=stamp_text(stamp_ns(message.header)),
        status=message.status,
        score=message.score,
        threshold=message.threshold,
        observations=tuple(_observation(anomaly, odometry) for anomaly in message.anomalies),
        ground=points(apply(local_from_enu, ground_m)),
        uncleared=points(odometry.planar.inverse().points(uncleared_m)),
        hidden=points(apply(local_from_enu, hidden_m)),
        smallest_px=smallest_px,
        smallest_m=smallest_m,
        obscured=message.obscured,
        latent=tuple(message.latent),
        moved=message.moved,
        lost=message.lost,
        remarks=tuple(message.remarks),
        clock_offset_ns=message.clock_offset_ns,
    )


def _point_messages(rows: Array) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in rows.astype(float).tolist()]


def _anomaly(observation: Observation, header: Header, odometry: OdometryFrame) -> Anomaly:
    x0, y0, x1, y1 = observation.box_px
    length_m, width_m = observation.size_m or (nan, nan)
    patch = observation.patch or Patch(b"", nan)
    return Anomaly(
        header=header,
        x0=x0,
        y0=y0,
        x1=x1,
        y1=y1,
        score=observation.score,
        rarity=observation.rarity,
        cut=observation.cut,
        reason=observation.reason,
        range_source=observation.range_source,
        range_m=observation.range_m or nan,
        length_m=length_m,
        width_m=width_m,
        seabed=odometry.box_message(observation.box, observation.earth),
        shared_sigma_m=observation.shared_sigma_m,
        thumbnail=byte_array(observation.thumbnail),
        heatmap=byte_array(observation.heatmap),
        track=observation.track,
        patch=byte_array(patch.png),
        patch_m=patch.side_m,
    )


def _observation(anomaly: Anomaly, odometry: OdometryFrame) -> Observation:
    box_px, has_range = (anomaly.x0, anomaly.y0, anomaly.x1, anomaly.y1), bool(anomaly.range_source)
    check_numbers([*box_px, anomaly.score, anomaly.rarity, anomaly.shared_sigma_m])
    if has_range:
        check_numbers([anomaly.range_m, anomaly.length_m, anomaly.width_m])
    return Observation(
        score=anomaly.score,
        log_odds=object_log_odds(anomaly.rarity),
        reason=anomaly.reason,
        box=odometry.box(anomaly.seabed),
        shared_sigma_m=anomaly.shared_sigma_m,
        size_m=(anomaly.length_m, anomaly.width_m) if has_range else None,
        cut=anomaly.cut,
        earth=earth_box(anomaly.seabed),
        thumbnail=bytes(anomaly.thumbnail),
        heatmap=bytes(anomaly.heatmap),
        patch=Patch(bytes(anomaly.patch), anomaly.patch_m) if 0 < anomaly.patch_m < WIDEST_GROUND_M else None,
        track=anomaly.track,
        box_px=box_px,
        rarity=anomaly.rarity,
        range_m=anomaly.range_m if has_range else None,
        range_source=anomaly.range_source,
    )
