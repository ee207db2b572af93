"""SideVü in Garmin's RSD files. PINGVerter parses each record by itself, so that damage costs only that one."""

import mmap
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import BytesIO, StringIO
from math import isfinite, nan
from pathlib import Path
from typing import Any

import numpy as np
import pingverter

from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import Side
from seafind_ros.sources.fishfinders import PINGVERTER_FAULTS, HalfPing, stamp_ns, whole_pings
from seafind_ros.sources.log_entries import DamagedRecordError, LoggedFix, LoggedPing
from seafind_ros.sources.names import printable
from seafind_ros.sources.packets import LARGEST_PACKET_BYTES, Damage

MARKER = bytes.fromhex("060486dae9b7")  # six fields, of which the first is the magic number
TRAILER_BYTES = 12
MAX_EMPTY_RECORD_BYTES = 64  # one that only states a channel's state
EPOCH_S = 631_065_600  # the last day of 1989
DEGREES_PER_UNIT = 360 / 2**32
BEAMS: dict[int, Side] = {2: "left", 3: "right"}


def read_garmin(path: Path, _frequency_khz: float, damage: Damage) -> Iterator[LoggedPing]:
    unit = pingverter.gar(str(path))
    try:
        with redirect_stdout(StringIO()):
            unit._parseFileHeader()
        start_s = EPOCH_S + unit.file_header["date_time_of_recording"]
    except PINGVERTER_FAULTS:
        raise DiveError(f"{printable(path)} is not an RSD file that PINGVerter can read") from None
    yield from whole_pings(_half_pings(path, unit, start_s, damage), damage)


def _half_pings(path: Path, unit: pingverter.gar, start_s: int, damage: Damage) -> Iterator[HalfPing]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.find(MARKER)
        while start >= 0:
            following = content.find(MARKER, start + 1)
            end = following if following >= 0 else len(content)
            try:
                if half := _half_ping(content[start : min(end, start + LARGEST_PACKET_BYTES)], unit, start_s, damage):
                    yield half
            except DamagedRecordError as error:
                if following < 0:
                    damage.cut_at = start
                else:
                    damage.skip(f"the record at byte {start} {error}")
            start = following


def _half_ping(record: bytes, unit: pingverter.gar, start_s: int, damage: Damage) -> HalfPing | None:
    """None for a record of another beam, or of no ping."""
    unit.file_len = len(record)
    try:
        fields, _ = unit._getPingHeader(BytesIO(record), 0)
    except PINGVERTER_FAULTS:
        fields = None
    if not fields and len(record) <= MAX_EMPTY_RECORD_BYTES:
        return None
    if not fields or (size := fields["ping_header_len"] + fields["data_size"]) > len(record):
        raise DamagedRecordError("cannot be read")
    if len(record) > size + TRAILER_BYTES:
        damage.skip(f"{len(record) - size - TRAILER_BYTES} bytes after a record cannot be read")
    if (side := _side(fields)) is None or not fields.get("sample_cnt"):
        return None

    near_m, far_m = (fields.get(name, 0) / 1000 for name in ("first_sample_depth", "last_sample_depth"))
    if fields["son_offset"] < fields["ping_header_len"] or not (isfinite(far_m) and 0 <= near_m < far_m / 2):
        raise DamagedRecordError("has an impossible range or length")
    step_m = (far_m - near_m) / fields["sample_cnt"]
    samples = np.frombuffer(record[fields["son_offset"] : size], "<u2")
    longitude, latitude = (DEGREES_PER_UNIT * fields.get(name, 0) for name in ("scposn_lon", "scposn_lat"))
    fix = LoggedFix(stamp_ns(start_s, fields.get("recording_time_ms", 0)), longitude, latitude)
    altitude_m = fields.get("bottom_depth", nan) / 1000
    return HalfPing(side, fix, altitude_m, step_m, np.pad(samples, (round(near_m / step_m), 0)))


def _side(fields: dict[str, Any]) -> Side | None:
    """Where the beam's own angle is given, it outranks the beam's number."""
    if to_starboard := fields.get("port_star_id"):
        return "right" if to_starboard > 0 else "left"
    return BEAMS.get(fields.get("beam", 0))
