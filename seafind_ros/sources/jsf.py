"""EdgeTech's JSF, after revision M of its description. Only message 80, a side of a ping, is read."""

import struct
from calendar import timegm
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import isfinite, nan
from pathlib import Path

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.limits import MAX_SAMPLES
from seafind_ros.core.records import SECOND_NS
from seafind_ros.sources.log_entries import DamagedRecordError, LoggedFix, LoggedPing, Tow, nearest
from seafind_ros.sources.packets import Damage, Framing, packets
from seafind_ros.sources.sonar import SOUND_SPEED_M_S

_MESSAGE = struct.Struct("<4xHxBB3xI")  # type, subsystem, channel, bytes to follow
FRAMING = Framing(b"\x01\x16", _MESSAGE.size, lambda header: _MESSAGE.size + _MESSAGE.unpack(header)[-1])
SONAR_DATA = 80
SIDESCAN_SUBSYSTEMS = range(20, 30)
PORT, STARBOARD = 0, 1
_FIELDS = {
    "time_s": (0, "<i4"), "first": (4, "<u4"), "number": (8, "<u4"), "high_bits": (16, "<u2"), "valid": (30, "<u2"),
    "format": (34, "<i2"), "tow_aft_cm": (36, "<i2"), "tow_starboard_cm": (38, "<i2"), "x": (80, "<i4"),
    "y": (84, "<i4"), "units": (88, "<i2"), "samples": (114, "<u2"), "interval_ns": (116, "<u4"),
    "start_dahz": (126, "<u2"), "depth_mm": (136, "<i4"), "altitude_mm": (144, "<i4"), "sound_m_s": (148, "<f4"),
    "year": (156, "<i2"), "day": (158, "<i2"), "weighting": (168, "<i2"), "heading": (172, "<u2"),
    "pitch": (174, "<i2"), "roll": (176, "<i2"), "course": (192, "<i2"), "today_ms": (200, "<u4"),
    "layback_m": (228, "<f4"), "cable_out_dm": (236, "<u2"),
}  # fmt: skip
_OFFSETS, _TYPES = zip(*_FIELDS.values(), strict=True)
_HEADER = np.dtype({"names": list(_FIELDS), "offsets": _OFFSETS, "formats": _TYPES, "itemsize": 240})
MINUTES_OF_ARC = 2
SCALES = {1: 1e-3, MINUTES_OF_ARC: 1 / 600_000, 3: 0.1, 4: 0.01}  # by coordinate units: to metres, or to degrees
ENVELOPE, ANALYTIC = 0, 1
POSITION, COURSE, HEADING, ALTITUDE, CABLE_OUT = 1 << 0, 1 << 1, 1 << 3, 1 << 6, 1 << 11  # bits of `valid`
DEGREES_PER_COUNT = 180 / 32768  # of pitch and roll
SLOWEST_SOUND_M_S = 1000
YEARS = range(1970, 2038)


@dataclass(frozen=True)
class _Trace:
    """One side of a ping."""

    subsystem: int
    channel: int
    header: dict[str, int]
    data: bytes

    def is_valid(self, flag: int) -> bool:
        """Older sonars leave every flag clear."""
        return not self.header["valid"] or bool(self.header["valid"] & flag)


def read_jsf(path: Path, frequency_khz: float, damage: Damage) -> Iterator[LoggedPing]:
    subsystem = _subsystem(path, frequency_khz)
    for traces in _by_ping(trace for trace in _traces(path, damage) if trace.subsystem == subsystem):
        try:
            yield _ping(traces)
        except DamagedRecordError as error:
            damage.skip(str(error))


def _traces(path: Path, damage: Damage) -> Iterator[_Trace]:
    for packet in packets(path, 0, FRAMING, damage):
        kind, subsystem, channel, size = _MESSAGE.unpack_from(packet)
        if kind != SONAR_DATA or subsystem not in SIDESCAN_SUBSYSTEMS:
            continue
        if size < _HEADER.itemsize:
            damage.skip("a ping is shorter than its header")
            continue
        header = dict(zip(_FIELDS, np.frombuffer(packet, _HEADER, 1, _MESSAGE.size)[0].item(), strict=True))
        yield _Trace(subsystem, channel, header, packet[_MESSAGE.size + _HEADER.itemsize :])


def _subsystem(path: Path, frequency_khz: float) -> int:
    frequencies_khz = {}
    for trace in islice(_traces(path, Damage(path)), 64):
        start_khz = ((trace.header["high_bits"] & 15) << 16 | trace.header["start_dahz"]) / 100
        # Higher subsystems have higher frequencies, which settles it where the frequency is not filled in.
        frequencies_khz[trace.subsystem] = start_khz + trace.subsystem * 1e-3
    if frequencies_khz:
        return nearest(frequencies_khz, frequency_khz)
    if not any(packets(path, 0, FRAMING, Damage(path))):
        raise DiveError(f"{path} is not a JSF file")
    raise DiveError(f"{path} is not sidescan: it has no message 80 from a sidescan subsystem")


def _by_ping(traces: Iterator[_Trace]) -> Iterator[dict[int, _Trace]]:
    """Each ping's traces, by channel."""
    sides: dict[int, _Trace] = {}
    number = None
    for trace in traces:
        if sides and (trace.channel in sides or trace.header["number"] != number):
            yield sides
            sides = {}
        sides[trace.channel] = trace
        number = trace.header["number"]
    if sides:
        yield sides


def _ping(sides: dict[int, _Trace]) -> LoggedPing:
    port, starboard = (_samples(sides[side]) if side in sides else np.zeros(0) for side in (PORT, STARBOARD))
    trace = next(reversed(sides.values()))
    header = trace.header
    sound_m_s: float = header["sound_m_s"]
    if not isfinite(sound_m_s) or sound_m_s <= SLOWEST_SOUND_M_S:
        sound_m_s = SOUND_SPEED_M_S
    return LoggedPing(
        fix=_fix(trace),
        depth_m=header["depth_mm"] / 1000,
        altitude_m=header["altitude_mm"] / 1000 if trace.is_valid(ALTITUDE) else 0,
        pitch_deg=header["pitch"] * DEGREES_PER_COUNT,
        roll_deg=header["roll"] * DEGREES_PER_COUNT,
        range_m=max(len(port), len(starboard)) * header["interval_ns"] / SECOND_NS * sound_m_s / 2,
        port=port,
        starboard=starboard,
        tow=Tow(
            layback_m=header["layback_m"],
            cable_out_m=header["cable_out_dm"] / 10 if trace.is_valid(CABLE_OUT) else 0,
            point_aft_m=header["tow_aft_cm"] / 100,
            point_starboard_m=header["tow_starboard_cm"] / 100,
            ship_heading_deg=header["course"] if header["valid"] & COURSE else nan,
        ),
    )


def _fix(trace: _Trace) -> LoggedFix:
    header = trace.header
    heading_deg = header["heading"] / 100 if trace.is_valid(HEADING) else nan
    if not trace.is_valid(POSITION) or not (header["x"] or header["y"]):
        return LoggedFix(_time_ns(header), heading_deg=heading_deg)
    if (scale := SCALES.get(header["units"])) is None:
        raise DamagedRecordError(f"its position is in unknown units {header['units']}")
    projected = header["units"] != MINUTES_OF_ARC
    return LoggedFix(_time_ns(header), header["x"] * scale, header["y"] * scale, projected, heading_deg)


def _time_ns(header: dict[str, int]) -> int:
    if header["time_s"] > 0:
        return header["time_s"] * SECOND_NS + header["today_ms"] % 1000 * 1_000_000
    # Older sonars give only the year and the day.
    if header["year"] in YEARS and 1 <= header["day"] <= 366:  # noqa: PLR2004
        return timegm((header["year"], 1, header["day"], 0, 0, 0)) * SECOND_NS + header["today_ms"] * 1_000_000
    raise DamagedRecordError("its date is impossible")


def _samples(trace: _Trace) -> Array:
    header = trace.header
    if header["format"] not in (ENVELOPE, ANALYTIC):
        raise DamagedRecordError(f"its samples are of format {header['format']}; envelope and analytic ones are read")
    count = (header["high_bits"] >> 8 & 15) << 16 | header["samples"]
    bytes_per_sample = 2 if header["format"] == ENVELOPE else 4
    if len(trace.data) < count * bytes_per_sample or header["first"] + count > MAX_SAMPLES:
        raise DamagedRecordError("a ping's samples do not fit its record")
    if header["format"] == ENVELOPE:
        amplitudes = np.frombuffer(trace.data, "<u2", count).astype(np.float32)
    else:
        amplitudes = np.abs(np.frombuffer(trace.data, "<i2", 2 * count).astype(np.float32).view(np.complex64))
    return np.pad(amplitudes * np.float32(2.0 ** -np.clip(header["weighting"], -64, 64)), (header["first"], 0))
