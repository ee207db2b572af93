"""Sidescan in the SL2 and SL3 files of Lowrance and Simrad, by PINGVerter's layouts of their frames."""

from collections.abc import Iterator
from math import degrees
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pingverter.lowrance_class import sl2Struct, sl3Struct

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import Side
from seafind_ros.sources.fishfinders import HalfPing, mercator_latitude_rad, stamp_ns, whole_pings
from seafind_ros.sources.log_entries import LoggedFix, LoggedPing
from seafind_ros.sources.names import printable
from seafind_ros.sources.packets import SEARCH_BYTES, Damage

LAYOUTS = {2: sl2Struct, 3: sl3Struct}  # by the file's first two bytes
FILE_HEADER_BYTES = 8
SMALLEST_FRAME_BYTES = 128
LEFT, RIGHT, BOTH = 3, 4, 5  # channels. The others look down.
RADIUS_M = 6_356_752.3142  # of the sphere of its Mercator
FOOT_M = 0.3048
EARLIEST_START_S = 946_684_800  # older units put the time since they were switched on where the date goes


def read_lowrance(path: Path, _frequency_khz: float, damage: Damage) -> Iterator[LoggedPing]:
    with path.open("rb") as file:
        if (layout := LAYOUTS.get(int.from_bytes(file.read(2), "little"))) is None:
            raise DiveError(f"{printable(path)} is not an SL2 or SL3 file")
        yield from whole_pings(_half_pings(_frames(file, path.stat().st_size, layout, damage), damage), damage)


def _frames(file: BinaryIO, size: int, layout: np.dtype[Any], damage: Damage) -> Iterator[tuple[Any, Array]]:
    """Each frame's header, and what follows it. A frame starts with its own offset in the file."""
    start = FILE_HEADER_BYTES
    while start < size:
        file.seek(start)
        header = np.frombuffer(file.read(layout.itemsize).ljust(layout.itemsize, b"\0"), layout)[0]
        end = start + int(header["frame_size"])
        if header["frame_offset"] == start and start + SMALLEST_FRAME_BYTES <= end <= size:
            yield header, np.frombuffer(file.read(max(end - start - layout.itemsize, 0)), np.uint8)
        elif (end := _next_frame(file, start + 1, size)) < size:
            damage.skip(f"{end - start} bytes at byte {start} cannot be read")
        else:
            damage.cut_at = start
        start = end


def _next_frame(file: BinaryIO, start: int, size: int) -> int:
    for block_start in range(start, size - 3, SEARCH_BYTES):
        file.seek(block_start)
        block = file.read(SEARCH_BYTES + 3)
        words: Array = np.ndarray(len(block) - 3, "<u4", block, strides=1)
        if len(found := np.flatnonzero(words == block_start + np.arange(len(words)))):
            return block_start + int(found[0])
    return size


def _half_pings(frames: Iterator[tuple[Any, Array]], damage: Damage) -> Iterator[HalfPing]:
    start_s = None
    for header, payload in frames:
        if start_s is None:
            start_s = int(header["hardware_time"]) if header["hardware_time"] >= EARLIEST_START_S else 0
        if header["survey_type"] not in (LEFT, RIGHT, BOTH):
            continue
        count = int(header["packet_size"])
        near_m, far_m = (FOOT_M * float(header[name]) for name in ("min_range", "max_range"))
        if not (0 < count <= len(payload) and near_m <= 0 <= far_m and 0 < far_m - near_m < np.inf):
            damage.skip(f"a ping has {count} samples from {near_m:g} to {far_m:g} m")
            continue
        latitude = degrees(mercator_latitude_rad(int(header["utm_n"]), RADIUS_M))
        fix = LoggedFix(stamp_ns(start_s, int(header["time_s"])), degrees(int(header["utm_e"]) / RADIUS_M), latitude)
        altitude_m = FOOT_M * float(header["depth_ft"])
        step_m = (far_m - near_m) / count
        # Negative ranges are to port, so those samples run from far to near.
        middle = round(-near_m / step_m)
        if middle:
            yield HalfPing("left", fix, altitude_m, step_m, payload[:middle][::-1])
        if middle < count:
            side: Side = "left" if header["survey_type"] == LEFT else "right"
            yield HalfPing(side, fix, altitude_m, step_m, payload[middle:count])
