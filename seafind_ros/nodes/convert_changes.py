"""Between a swath's result and the message that carries it."""

from array import array
from math import isfinite, isnan, nan
from typing import Any

import cv2
import numpy as np
from geometry_msgs.msg import Point32, Polygon
from std_msgs.msg import Header

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.results import Change, SwathResult
from seafind_ros.core.settings import NavigationSettings
from seafind_ros.geometry.boxes import points
from seafind_ros.geometry.coverage import CELL_M, Cells, Cover
from seafind_ros.msg import Change as ChangeMessage
from seafind_ros.msg import ChangeArray
from seafind_ros.navigation import frames
from seafind_ros.nodes.convert import box_message, boxes, time_message
from seafind_ros.sources.messages import stamp_ns


def change_array(swath: SwathResult, map_frame: str, settings: NavigationSettings) -> ChangeArray:
    header, cells = Header(stamp=time_message(swath.stamp_ns), frame_id=map_frame), swath.cells
    changes = [
        ChangeMessage(
            header=header,
            kind=change.kind,
            score=change.score,
            method=change.method,
            length_m=change.box.size_m[0],
            seabed=box_message(change.box, change.earth, map_frame, settings),
            baseline=box_message(None, change.baseline, "", settings),
            thumbnail=array("B", change.thumbnail),
        )
        for change in swath.changes
    ]
    to_map, areas_m2 = frames.enu_from_map(map_frame, settings), cells.areas_m2()
    rings = [
        np.pad(cv2.approxPolyDP(ring.astype(np.float32), CELL_M, closed=True)[:, 0], ((0, 0), (0, 1)))
        for ring, *_ in cells.outlines((cells.cover > 0) & (cells.cover != Cover.COMPARED))
    ]
    east_m, north_m = swath.offset_m or (nan, nan)
    return ChangeArray(
        header=header,
        port=swath.side == "left",
        changes=changes,
        alignment_confidence=swath.alignment_confidence,
        offset_east_m=east_m,
        offset_north_m=north_m,
        not_compared_m2=float(areas_m2.total() - areas_m2[Cover.COMPARED]),
        not_compared=[
            Polygon(points=[Point32(x=x, y=y) for x, y, _ in points(frames.apply(to_map, ring))]) for ring in rings
        ],
        cells_west=cells.west,
        cells_south=cells.south,
        cells=_encoded(".png", cells.cover),
        mosaic=_encoded(".jpg", cells.levels, cv2.IMWRITE_JPEG_QUALITY, 80),
        remarks=swath.remarks,
    )


def swath_result(message: ChangeArray, settings: NavigationSettings) -> SwathResult:
    cover, levels = (
        cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE) if content else np.zeros((0, 0), np.uint8)
        for content in (message.cells, message.mosaic)
    )
    if cover is None or levels is None or cover.shape != levels.shape or cover.max(initial=0) > max(Cover):
        raise MessageError("the cells of a swath cannot be read")
    return SwathResult(
        stamp_ns=stamp_ns(message.header),
        side="left" if message.port else "right",
        cells=Cells(message.cells_west, message.cells_south, cover, levels),
        alignment_confidence=message.alignment_confidence,
        offset_m=None if isnan(message.offset_east_m) else (message.offset_east_m, message.offset_north_m),
        changes=tuple(_change(change, settings) for change in message.changes),
        remarks=tuple(message.remarks),
    )


def _encoded(suffix: str, plane: Array | None, *options: int) -> "array[int]":
    return array("B", cv2.imencode(suffix, plane, options)[1].tobytes() if plane is not None and plane.size else b"")


def _change(change: Any, settings: NavigationSettings) -> Change:
    (box, earth), (_, baseline) = boxes(change.seabed, settings), boxes(change.baseline, settings)
    if not (box and baseline and isfinite(change.score) and change.kind in ("appeared", "disappeared")):
        raise MessageError("a change lacks a position, a score or a kind")
    return Change(change.kind, change.score, change.method, box, earth, baseline, bytes(change.thumbnail))
