"""Triton's XTF. pyxtf gives its structures; its own loop would unpickle any index beside the file."""

from collections.abc import Iterator
from contextlib import suppress
from ctypes import sizeof
from datetime import datetime, timezone
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pyxtf import (
    XTFChanInfo,
    XTFChannelType,
    XTFFileHeader,
    XTFHeaderType,
    XTFPacketStart,
    XTFPingChanHeader,
    XTFPingHeader,
)

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import SECOND_NS
from seafind_ros.sources.logs import CutShortError, LogFormat, LoggedPing, nearest

FORMAT_BYTE, PACKET_MAGIC, NAV_DEGREES = 123, 0xFACE, 3
BLOCK, FIRST_CHANNEL, IEEE_FLOAT = 1024, 256, 5
LARGEST_PACKET = 64 << 20
_NOTHING = (0.0, np.zeros(0))


class _File:
    def __init__(self, path: Path, frequency_khz: float) -> None:
        with path.open("rb") as file:
            start = file.read(16 * BLOCK)
        if len(start) < BLOCK or start[0] != FORMAT_BYTE:
            raise DiveError(f"{path} is not an XTF file")
        self.path, self.header = path, XTFFileHeader.from_buffer_copy(start)
        # Past six channels, the header grows by a block for every eight.
        count = max(self.header.NumberOfSonarChannels + self.header.NumberOfBathymetryChannels, 6)
        self.size = -(-(FIRST_CHANNEL + count * sizeof(XTFChanInfo)) // BLOCK) * BLOCK
        if self.size > len(start):
            raise DiveError(f"{path} has a damaged header")
        self.channels = (XTFChanInfo * count).from_buffer_copy(start, FIRST_CHANNEL)
        sides = [
            {number: info.Frequency for number, info in enumerate(self.channels) if info.TypeOfChannel == kind}
            for kind in (XTFChannelType.port, XTFChannelType.stbd)
        ]
        if not any(sides):
            raise DiveError(f"{path} is not sidescan: it has no port or starboard channel")
        self.chosen = [nearest(side, frequency_khz) if side else -1 for side in sides]

    def packets(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self.size)
            while packet := file.read(size := sizeof(XTFPacketStart)):
                start, known = file.tell() - len(packet), XTFPacketStart.from_buffer_copy(packet.ljust(size, b"\0"))
                if whole := known.MagicNumber == PACKET_MAGIC and size <= known.NumBytesThisRecord <= LARGEST_PACKET:
                    packet += file.read(known.NumBytesThisRecord - size)
                if len(packet) < (known.NumBytesThisRecord if whole else size) or not any(packet):
                    raise CutShortError(f"{self.path} is cut short at byte {start}")
                if not whole:
                    raise DiveError(f"{self.path} is damaged at byte {start}")
                if known.HeaderType == XTFHeaderType.sonar:
                    yield packet

    def sides(self, packet: bytes) -> tuple[Any, list[tuple[float, Array]]]:
        """The ping's header, and the slant range and samples of port and of starboard."""
        try:
            ping, at, found = XTFPingHeader.from_buffer_copy(packet), sizeof(XTFPingHeader), {}
            for _ in range(ping.NumChansToFollow):
                channel = XTFPingChanHeader.from_buffer_copy(packet, at)
                info, at = self.channels[channel.ChannelNumber], at + sizeof(XTFPingChanHeader)
                kind = "<f4" if info.SampleFormat == IEEE_FLOAT else f"<u{info.BytesPerSample}"
                count = channel.NumSamples or info.Reserved  # older files use the latter
                samples = np.frombuffer(packet, kind, count, at)
                weight = 2.0 ** -np.clip(channel.Weight, -32, 32)
                found[channel.ChannelNumber], at = (channel.SlantRange, samples * weight), at + samples.nbytes
        except (ValueError, IndexError, TypeError) as error:
            raise DiveError(f"{self.path} holds a damaged ping: {error}") from None
        return ping, [found.get(number, _NOTHING) for number in self.chosen]

    def port_order(self) -> int:
        """-1 if port samples run from far to near, as most recorders store them. Both sides fade alike with range."""
        agreement = 0.0
        with suppress(DiveError):
            for _, ((_, port), (_, starboard)) in map(self.sides, islice(self.packets(), 100)):
                if len(port) == len(starboard):
                    ours, theirs = (np.log1p(np.abs(np.nan_to_num(side.astype(float)))) for side in (port, starboard))
                    agreement += float((ours - ours[::-1]) @ theirs)
        return 1 if agreement > 0 else -1


def _count(path: Path, frequency_khz: float) -> int:
    file, count = _File(path, frequency_khz), 0
    with suppress(DiveError):
        for count, _ in enumerate(file.packets(), 1):  # noqa: B007
            pass
    return count


def _pings(path: Path, frequency_khz: float) -> Iterator[LoggedPing]:
    file = _File(path, frequency_khz)
    order = file.port_order()
    for ping, (port, starboard) in map(file.sides, file.packets()):
        sensor, ship = (ping.SensorXcoordinate, ping.SensorYcoordinate), (ping.ShipXcoordinate, ping.ShipYcoordinate)
        if not any((*sensor, *ship)):
            continue
        towed = not any(sensor) or sensor == ship
        x, y = ship if towed else sensor
        cable_m = max(ping.CableOut**2 - ping.SensorDepth**2, 0) ** 0.5
        yield LoggedPing(
            time_ns=_time_ns(ping, path),
            x=x,
            y=y,
            # Some recorders leave the units at metres, and write degrees.
            projected=file.header.NavUnits != NAV_DEGREES and max(abs(x) / 180, abs(y) / 90) > 1,
            layback_m=(ping.Layback or cable_m) * towed,
            course_deg=ping.ShipGyro or ping.SensorHeading,
            depth_m=ping.SensorDepth,
            altitude_m=ping.SensorPrimaryAltitude,
            attitude_deg=(ping.SensorHeading or ping.ShipGyro * towed, ping.SensorPitch, ping.SensorRoll),
            range_m=max(port[0], starboard[0]),
            port=port[1][::order],
            starboard=starboard[1],
        )


def _time_ns(ping: Any, path: Path) -> int:
    try:
        moment = datetime(ping.Year, ping.Month, ping.Day, ping.Hour, ping.Minute, tzinfo=timezone.utc)
    except ValueError as error:
        raise DiveError(f"{path} holds a ping with an impossible time: {error}") from None
    if not 0 <= moment.timestamp() < 2**31:
        raise DiveError(f"{path} holds a ping with an impossible time: the year {ping.Year}")
    return (int(moment.timestamp()) + ping.Second) * SECOND_NS + ping.HSeconds * SECOND_NS // 100


XTF = LogFormat(_count, _pings)
