"""EdgeTech's JSF, after revision M of its description. Only message 80, a side of a ping, is read."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.limits import MAX_SAMPLES
from seafind_ros.core.records import SECOND_NS
from seafind_ros.sources.logs import CutShortError, LogFormat, LoggedPing, nearest
from seafind_ros.sources.sonar import SOUND_SPEED_M_S

_MESSAGE = struct.Struct("<H2xHxBB3xI")  # marker, type, subsystem, channel, bytes to follow
MARKER, SONAR_DATA, SIDESCANS = 0x1601, 80, range(20, 30)
LARGEST_MESSAGE = 64 << 20
_FIELDS = {
    "time_s": (0, "<i4"), "first": (4, "<u4"), "number": (8, "<u4"), "high_bits": (16, "<u2"), "valid": (30, "<u2"),
    "format": (34, "<i2"), "x": (80, "<i4"), "y": (84, "<i4"), "units": (88, "<i2"), "samples": (114, "<u2"),
    "interval_ns": (116, "<u4"), "start_dahz": (126, "<u2"), "depth_mm": (136, "<i4"), "altitude_mm": (144, "<i4"),
    "sound_m_s": (148, "<f4"), "weighting": (168, "<i2"), "heading": (172, "<u2"), "pitch": (174, "<i2"),
    "roll": (176, "<i2"), "course": (192, "<i2"), "today_ms": (200, "<u4"), "layback_m": (228, "<f4"),
}  # fmt: skip
_OFFSETS, _TYPES = zip(*_FIELDS.values(), strict=True)
_HEAD = np.dtype({"names": list(_FIELDS), "offsets": _OFFSETS, "formats": _TYPES, "itemsize": 240})
ARC, SCALES = 2, {1: 1e-3, 2: 1 / 600_000, 3: 0.1, 4: 0.01}  # by coordinate units: to metres, or to degrees
ENVELOPE, ANALYTIC = 0, 1
POSITION, COURSE, HEADING, ALTITUDE = 1 << 0, 1 << 1, 1 << 3, 1 << 6  # bits of `valid`

Trace = tuple[int, int, dict[str, Any], bytes]  # subsystem, channel, header and samples


def _traces(path: Path) -> Iterator[Trace]:
    with path.open("rb") as file:
        while start := file.read(_MESSAGE.size):
            at = file.tell() - len(start)
            marker, kind, subsystem, channel, size = _MESSAGE.unpack(start.ljust(_MESSAGE.size, b"\0"))
            whole = marker == MARKER and size <= LARGEST_MESSAGE
            if not (whole or at):
                raise DiveError(f"{path} is not a JSF file")
            body = file.read(size) if whole else b""
            if len(start) < _MESSAGE.size or (whole and len(body) < size) or not any(start):
                raise CutShortError(f"{path} is cut short at byte {at}")
            wanted = kind == SONAR_DATA and subsystem in SIDESCANS
            if not whole or (wanted and size < _HEAD.itemsize):
                raise DiveError(f"{path} is damaged at byte {at}")
            if wanted:
                head = dict(zip(_FIELDS, np.frombuffer(body, _HEAD, 1)[0].item(), strict=True))
                yield subsystem, channel, head, body[_HEAD.itemsize :]


def _chosen(path: Path, frequency_khz: float) -> Iterator[Trace]:
    found = {}
    with suppress(CutShortError):
        for subsystem, _, head, _ in islice(_traces(path), 64):
            # Higher subsystems have higher frequencies, which settles it where the frequency is not filled in.
            found[subsystem] = ((head["high_bits"] & 15) << 16 | head["start_dahz"]) / 100 + subsystem * 1e-3
    if not found:
        raise DiveError(f"{path} is not sidescan: it has no message 80 from a sidescan subsystem")
    subsystem = nearest(found, frequency_khz)
    return (trace for trace in _traces(path) if trace[0] == subsystem)


def _count(path: Path, frequency_khz: float) -> int:
    traces, count = _chosen(path, frequency_khz), 0
    with suppress(DiveError):
        for count, _ in enumerate(groupby(traces, lambda trace: trace[2]["number"]), 1):  # noqa: B007
            pass
    return count


def _pings(path: Path, frequency_khz: float) -> Iterator[LoggedPing]:
    sides: dict[int, Array] = {}
    head: dict[str, Any] = {}
    try:
        for _, channel, own, data in _chosen(path, frequency_khz):
            if sides and (channel in sides or own["number"] != head["number"]):
                yield _ping(head, sides, path)
                sides = {}
            head, sides[channel] = own, _samples(own, data, path)
    except CutShortError:
        yield from [_ping(head, sides, path)] if sides else []
        raise
    yield from [_ping(head, sides, path)] if sides else []


def _samples(head: dict[str, Any], data: bytes, path: Path) -> Array:
    count = (head["high_bits"] >> 8 & 15) << 16 | head["samples"]
    if head["format"] not in (ENVELOPE, ANALYTIC):
        raise DiveError(f"{path} holds samples of format {head['format']}; only envelope and analytic ones are read")
    if len(data) < 2 * count * (1 + head["format"]) or head["first"] + count > MAX_SAMPLES:
        raise DiveError(f"{path} holds a damaged ping: its samples do not fit")
    if head["format"] == ENVELOPE:
        amplitudes = np.frombuffer(data, "<u2", count).astype(np.float32)
    else:
        amplitudes = np.abs(np.frombuffer(data, "<i2", 2 * count).astype(np.float32).view(np.complex64))
    return np.pad(amplitudes * np.float32(2.0 ** -np.clip(head["weighting"], -64, 64)), (head["first"], 0))


def _ping(head: dict[str, Any], sides: dict[int, Array], path: Path) -> LoggedPing:
    valid = head["valid"] or 0xFFFF  # older sonars leave every flag clear
    placed = valid & POSITION and (head["x"] or head["y"])
    if placed and head["units"] not in SCALES:
        raise DiveError(f"{path} gives positions in unknown units {head['units']}")
    scale, (port, starboard) = SCALES[head["units"]] if placed else 0, (sides.get(side, np.zeros(0)) for side in (0, 1))
    sound_m_s = head["sound_m_s"] if isfinite(head["sound_m_s"]) and head["sound_m_s"] > 1000 else SOUND_SPEED_M_S  # noqa: PLR2004
    heading_deg = head["heading"] / 100 if valid & HEADING else head["course"]
    return LoggedPing(
        time_ns=max(head["time_s"], 0) * SECOND_NS + head["today_ms"] % 1000 * 1_000_000,
        x=head["x"] * scale,
        y=head["y"] * scale,
        projected=head["units"] != ARC,
        layback_m=head["layback_m"],
        course_deg=head["course"] if head["valid"] & COURSE else heading_deg,
        depth_m=head["depth_mm"] / 1000,
        altitude_m=head["altitude_mm"] / 1000 if valid & ALTITUDE else 0,
        attitude_deg=(heading_deg, head["pitch"] * 180 / 32768, head["roll"] * 180 / 32768),
        range_m=max(len(port), len(starboard)) * head["interval_ns"] / SECOND_NS * sound_m_s / 2,
        port=port,
        starboard=starboard,
    )


JSF = LogFormat(_count, _pings)
