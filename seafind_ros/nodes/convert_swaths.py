"""Between a swath's result and the message that carries it."""

from math import inf, isnan, nan

import cv2
import numpy as np
from geometry_msgs.msg import Point32, Polygon
from std_msgs.msg import Header

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.observations import Observation
from seafind_ros.core.results import SwathResult
from seafind_ros.geometry.boxes import points
from seafind_ros.geometry.coverage import CELL_M, Cells, Cover
from seafind_ros.geometry.transforms import apply
from seafind_ros.msg import Change, ChangeArray
from seafind_ros.navigation import axes
from seafind_ros.nodes.convert import (
    OdometryFrame,
    baseline_message,
    byte_array,
    check_numbers,
    earth_box,
    time_message,
)
from seafind_ros.sidescan.change.confidence import change_log_odds
from seafind_ros.sources.messages import stamp_ns


def change_array(swath: SwathResult, odometry: OdometryFrame) -> ChangeArray:
    header = Header(stamp=time_message(swath.stamp_ns), frame_id=odometry.frame_id)
    cells = swath.cells.transformed(odometry.planar)
    areas_m2 = cells.areas_m2()
    east_m, north_m = swath.offset_m or (nan, nan)
    return ChangeArray(
        header=header,
        port=swath.side == "left",
        first_survey=swath.is_first_survey,
        changes=[_change(observation, header, odometry) for observation in swath.observations],
        alignment_confidence=swath.alignment_confidence,
        offset_east_m=east_m,
        offset_north_m=north_m,
        not_compared_m2=float(areas_m2.total() - areas_m2[Cover.COMPARED]),
        not_compared=_not_compared(cells, odometry),
        cells_west=cells.west,
        cells_south=cells.south,
        cells=byte_array(_encoded(".png", cells.cover)),
        mosaic=byte_array(_encoded(".jpg", cells.levels, cv2.IMWRITE_JPEG_QUALITY, 80)),
        remarks=swath.remarks,
    )


def swath_result(message: ChangeArray, odometry: OdometryFrame) -> SwathResult:
    cover, levels = _decoded(message.cells), _decoded(message.mosaic)
    if cover is None or levels is None or cover.shape != levels.shape or cover.max(initial=0) > max(Cover):
        raise MessageError("the cells of a swath cannot be read")
    return SwathResult(
        stamp_ns=stamp_ns(message.header),
        side="left" if message.port else "right",
        cells=Cells(message.cells_west, message.cells_south, cover, levels).transformed(odometry.planar.inverse()),
        alignment_confidence=message.alignment_confidence,
        offset_m=None if isnan(message.offset_east_m) else (message.offset_east_m, message.offset_north_m),
        observations=tuple(_observation(change, odometry) for change in message.changes),
        remarks=tuple(message.remarks),
        is_first_survey=message.first_survey,
    )


def _not_compared(cells: Cells, odometry: OdometryFrame) -> list[Polygon]:
    own_from_enu, polygons = axes.enu_from_map(odometry.frame_id, odometry.settings), []
    for ring_m, *_ in cells.outlines((cells.cover > 0) & (cells.cover != Cover.COMPARED)):
        corners_m = cv2.approxPolyDP(ring_m.astype(np.float32), CELL_M, closed=True)[:, 0]
        own_m = apply(own_from_enu, np.pad(corners_m, ((0, 0), (0, 1))))
        polygons.append(Polygon(points=[Point32(x=x, y=y) for x, y, _ in points(own_m)]))
    return polygons


def _encoded(suffix: str, plane: Array | None, *options: int) -> bytes:
    if plane is None or not plane.size:
        return b""
    return cv2.imencode(suffix, plane, options)[1].tobytes()


def _decoded(content: bytes) -> Array | None:
    if not content:
        return np.zeros((0, 0), np.uint8)
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)


def _change(observation: Observation, header: Header, odometry: OdometryFrame) -> Change:
    return Change(
        header=header,
        kind=observation.kind,
        score=observation.score,
        method=observation.reason,
        length_m=observation.box.size_m[0] if observation.box else nan,
        height_m=nan if observation.height_m is None else observation.height_m,
        seabed=odometry.box_message(observation.box, observation.earth),
        shared_sigma_m=observation.shared_sigma_m,
        baseline=baseline_message(observation.baseline),
        thumbnail=byte_array(observation.thumbnail),
    )


def _observation(change: Change, odometry: OdometryFrame) -> Observation:
    box, baseline = odometry.box(change.seabed), earth_box(change.baseline)
    is_change = baseline and change.kind in ("appeared", "disappeared")
    if not (box and (is_change or change.kind == "target")):
        raise MessageError("a change lacks a position or a kind")
    check_numbers([change.score, change.shared_sigma_m])
    return Observation(
        kind=change.kind,
        score=change.score,
        log_odds=change_log_odds(change.score),
        reason=change.method,
        box=box,
        shared_sigma_m=change.shared_sigma_m,
        size_m=box.size_m,
        height_m=change.height_m if change.kind == "target" and 0 <= change.height_m < inf else None,
        earth=earth_box(change.seabed),
        baseline=baseline,
        thumbnail=bytes(change.thumbnail),
    )
