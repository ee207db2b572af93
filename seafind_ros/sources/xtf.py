"""Triton's XTF. pyxtf gives its structures; its own loop would unpickle any index beside the file."""

from collections.abc import Iterator
from contextlib import suppress
from ctypes import sizeof
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import islice
from math import ceil, cos, hypot, nan, radians, sqrt
from pathlib import Path
from typing import Any

import numpy as np
from pyxtf import (
    XTFAttitudeData,
    XTFChanInfo,
    XTFChannelType,
    XTFFileHeader,
    XTFHeaderGyro,
    XTFHeaderNavigation,
    XTFHeaderType,
    XTFPacketStart,
    XTFPingChanHeader,
    XTFPingHeader,
    XTFPosRawNavigation,
)

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.limits import LONGEST_RANGE_M
from seafind_ros.core.records import SECOND_NS
from seafind_ros.sources.log_entries import LATEST_TIME_S, DamagedRecordError, LoggedFix, LoggedPing, Tow, nearest
from seafind_ros.sources.packets import Damage, Framing, packets

FORMAT_BYTE = 123
BLOCK_BYTES = 1024
FIRST_CHANNEL_BYTE = 256
NAV_DEGREES = 3  # of NavUnits
IEEE_FLOAT = 5  # of SampleFormat
GROUND_RANGE = 2  # of CorrectionFlags
METRES_PER_DEGREE = 111_195
ASSUMED_ALTITUDE = 0.1  # of the range, for samples in ground range whose altitude was not logged
FRAMING = Framing(
    b"\xce\xfa", sizeof(XTFPacketStart), lambda header: XTFPacketStart.from_buffer_copy(header).NumBytesThisRecord
)
# Each navigation packet's structure, its field for the part of a second, and that field's unit in nanoseconds.
# pyxtf calls packet 107's field Microsecond, but it counts tenths of a millisecond.
NAVIGATION_PACKETS = {
    XTFHeaderType.pos_raw_navigation: (XTFPosRawNavigation, "Microsecond", 100_000),
    XTFHeaderType.navigation: (XTFHeaderNavigation, "Microsecond", 1000),
    XTFHeaderType.gyro: (XTFHeaderGyro, "Microsecond", 1000),
    XTFHeaderType.sourcetime_gyro: (XTFHeaderGyro, "Microsecond", 1000),
    XTFHeaderType.attitude: (XTFAttitudeData, "Millisecond", 1_000_000),
}


@dataclass(frozen=True)
class _Channel:
    samples: Array  # as stored
    slant_range_m: float = 0.0
    ground_range_m: float = 0.0
    in_ground_range: bool = False


def read_xtf(path: Path, frequency_khz: float, damage: Damage) -> Iterator[LoggedPing | LoggedFix]:
    file = _File(path, frequency_khz)
    port_order = file.port_order()
    for kind, packet in file.packets(damage):
        try:
            if kind == XTFHeaderType.sonar:
                yield file.ping(packet, port_order)
            elif kind in NAVIGATION_PACKETS and (fix := file.navigation(kind, packet)):
                yield fix
        except DamagedRecordError as error:
            damage.skip(str(error))


class _File:
    def __init__(self, path: Path, frequency_khz: float) -> None:
        with path.open("rb") as file:
            start = file.read(16 * BLOCK_BYTES)
        if len(start) < BLOCK_BYTES or start[0] != FORMAT_BYTE:
            raise DiveError(f"{path} is not an XTF file")
        self._path = path
        self._header = XTFFileHeader.from_buffer_copy(start)
        # Past six channels, the header grows by a block for every eight.
        count = max(self._header.NumberOfSonarChannels + self._header.NumberOfBathymetryChannels, 6)
        self._header_bytes = ceil((FIRST_CHANNEL_BYTE + count * sizeof(XTFChanInfo)) / BLOCK_BYTES) * BLOCK_BYTES
        if self._header_bytes > len(start):
            raise DiveError(f"{path} has a damaged header")
        self._channels = (XTFChanInfo * count).from_buffer_copy(start, FIRST_CHANNEL_BYTE)
        sides = [
            {number: info.Frequency for number, info in enumerate(self._channels) if info.TypeOfChannel == kind}
            for kind in (XTFChannelType.port, XTFChannelType.stbd)
        ]
        if not any(sides):
            raise DiveError(f"{path} is not sidescan: it has no port or starboard channel")
        self._chosen = [nearest(side, frequency_khz) if side else -1 for side in sides]

    def packets(self, damage: Damage) -> Iterator[tuple[int, bytes]]:
        for packet in packets(self._path, self._header_bytes, FRAMING, damage):
            yield XTFPacketStart.from_buffer_copy(packet).HeaderType, packet

    def port_order(self) -> int:
        """-1 if port samples run from far to near, as most recorders store them. Both sides fade alike with range."""
        pings = (packet for kind, packet in self.packets(Damage(self._path)) if kind == XTFHeaderType.sonar)
        agreement = 0.0
        for packet in islice(pings, 100):
            with suppress(DamagedRecordError):
                _, sides = self._sides(packet)
                port, starboard = (np.log1p(np.abs(np.nan_to_num(side.samples))) for side in sides)
                if len(port) == len(starboard):
                    agreement += float((port - port[::-1]) @ starboard)
        return 1 if agreement > 0 else -1

    def ping(self, packet: bytes, port_order: int) -> LoggedPing:
        header, (port, starboard) = self._sides(packet)
        altitude_m = header.SensorPrimaryAltitude
        range_m = max(port.slant_range_m, starboard.slant_range_m)
        samples = [port.samples[::port_order], starboard.samples]
        if port.in_ground_range or starboard.in_ground_range:
            ground_range_m = max(port.ground_range_m, starboard.ground_range_m)
            altitude_m, ground_range_m = _ground_geometry(altitude_m, ground_range_m, range_m)
            range_m = hypot(ground_range_m, altitude_m)
            samples = [_in_slant_range(side, ground_range_m, altitude_m) for side in samples]
        x, y, tow = self._position(header)
        time_ns = _time_ns(header, header.HSeconds * SECOND_NS // 100)
        return LoggedPing(
            fix=LoggedFix(time_ns, x, y, self._is_projected(x, y), header.SensorHeading),
            depth_m=header.SensorDepth,
            altitude_m=altitude_m,
            pitch_deg=header.SensorPitch,
            roll_deg=header.SensorRoll,
            range_m=range_m,
            port=samples[0],
            starboard=samples[1],
            tow=tow,
        )

    def navigation(self, kind: int, packet: bytes) -> LoggedFix | None:
        structure, fraction, unit_ns = NAVIGATION_PACKETS[kind]
        fields = structure.from_buffer_copy(packet.ljust(sizeof(structure), b"\0"))
        if not fields.Year:  # older attitude packets have only a time tag
            return None
        x, y = getattr(fields, "RawXcoordinate", 0.0), getattr(fields, "RawYcoordinate", 0.0)
        heading_deg = getattr(fields, "Heading", getattr(fields, "Gyro", nan))
        time_ns = _time_ns(fields, getattr(fields, fraction) * unit_ns)
        return LoggedFix(time_ns, x, y, self._is_projected(x, y), heading_deg)

    def _sides(self, packet: bytes) -> tuple[Any, list[_Channel]]:
        """The ping's header, and its port and starboard channels."""
        found = {}
        try:
            header = XTFPingHeader.from_buffer_copy(packet)
            offset = sizeof(XTFPingHeader)
            for _ in range(header.NumChansToFollow):
                channel = XTFPingChanHeader.from_buffer_copy(packet, offset)
                info = self._channels[channel.ChannelNumber]
                offset += sizeof(XTFPingChanHeader)
                sample_type = "<f4" if info.SampleFormat == IEEE_FLOAT else f"<u{info.BytesPerSample}"
                count = channel.NumSamples or info.Reserved  # older files use the latter
                samples = np.frombuffer(packet, sample_type, count, offset)
                offset += samples.nbytes
                weighted = samples.astype(float) * 2.0 ** -min(max(channel.Weight, -32), 32)
                found[channel.ChannelNumber] = _Channel(
                    weighted, channel.SlantRange, channel.GroundRange, info.CorrectionFlags == GROUND_RANGE
                )
        except (ValueError, IndexError, TypeError):
            raise DamagedRecordError("a ping's samples do not fit its record") from None
        if not found:
            raise DamagedRecordError("a ping has no channel")
        return header, [found.get(number, _Channel(np.zeros(0))) for number in self._chosen]

    def _position(self, header: Any) -> tuple[float, float, Tow]:
        """By the specification, a layback says that the sensor's fields hold the antenna. Cable out does not."""
        sensor = (header.SensorXcoordinate, header.SensorYcoordinate)
        ship = (header.ShipXcoordinate, header.ShipYcoordinate)
        cable_out_m = header.CableOut + header.CableOutHundredths / 100
        if not any(sensor) or sensor == ship:
            return *ship, Tow(header.Layback, cable_out_m, ship_heading_deg=header.ShipGyro or nan)
        if any(ship) and self._distance_m(sensor, ship) > header.Layback / 2:
            return *sensor, Tow()  # the recorder has put the sonar astern already
        return *sensor, Tow(header.Layback)

    def _distance_m(self, one: tuple[float, float], other: tuple[float, float]) -> float:
        east, north = one[0] - other[0], one[1] - other[1]
        if abs(one[1]) <= 90 and not self._is_projected(*one):  # noqa: PLR2004
            return METRES_PER_DEGREE * hypot(east * cos(radians(one[1])), north)
        return hypot(east, north)

    def _is_projected(self, x: float, y: float) -> bool:
        """Some recorders leave the units at metres, and write degrees."""
        return bool(self._header.NavUnits != NAV_DEGREES and max(abs(x) / 180, abs(y) / 90) > 1)


def _ground_geometry(altitude_m: float, ground_range_m: float, slant_range_m: float) -> tuple[float, float]:
    """The altitude and the ground range of a ping whose recorder corrected it for slant range."""
    range_m = slant_range_m or ground_range_m
    if not 0 < range_m <= LONGEST_RANGE_M or not 0 <= ground_range_m <= LONGEST_RANGE_M:
        raise DamagedRecordError("a ping in ground range states no range")
    if not 0 < altitude_m < range_m:
        altitude_m = ASSUMED_ALTITUDE * range_m
    return altitude_m, ground_range_m or sqrt(range_m**2 - altitude_m**2)


def _in_slant_range(samples: Array, ground_range_m: float, altitude_m: float) -> Array:
    """Undo a recorder's correction, since a ping is in slant range. Twice the samples keep the detail near nadir."""
    if not len(samples):
        return samples
    count = 2 * len(samples)
    slant_m = (np.arange(count) + 0.5) * hypot(ground_range_m, altitude_m) / count
    ground_m = np.sqrt(np.maximum(slant_m**2 - altitude_m**2, 0))
    stored_m = (np.arange(len(samples)) + 0.5) * ground_range_m / len(samples)
    return np.where(slant_m > altitude_m, np.interp(ground_m, stored_m, samples), 0)


def _time_ns(fields: Any, fraction_ns: int) -> int:
    with suppress(ValueError):
        minute = datetime(fields.Year, fields.Month, fields.Day, fields.Hour, fields.Minute, tzinfo=timezone.utc)
        if 0 <= minute.timestamp() < LATEST_TIME_S and fields.Second <= 60:  # noqa: PLR2004 (a leap second)
            return int((int(minute.timestamp()) + fields.Second) * SECOND_NS + fraction_ns)
    date = f"{fields.Year}-{fields.Month:02}-{fields.Day:02} {fields.Hour:02}:{fields.Minute:02}:{fields.Second:02}"
    raise DamagedRecordError(f"its date, {date}, is impossible")
