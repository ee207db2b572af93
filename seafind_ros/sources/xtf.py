"""XTF files, as the messages of a vehicle with a sidescan."""

import ctypes
from collections.abc import Iterator
from datetime import datetime, timezone
from io import BytesIO
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymap3d
from pyxtf import XTFChannelType, XTFFileHeader, XTFHeaderType, XTFPacketStart, XTFPingHeader
from scipy.spatial.transform import Rotation

from seafind_ros.arrays import Array
from seafind_ros.errors import DiveError
from seafind_ros.records import SECOND_NS
from seafind_ros.sources.messages import FIX, ODOMETRY, PINGS, Message, header

SUFFIX = ".xtf"
FORMAT_BYTE, PACKET_MAGIC, NAV_DEGREES = 123, 0xFACE, 3
LARGEST_PACKET = 64 << 20
LEAST_INTERVAL_NS = 1000  # XTF's clock ticks in hundredths, so pings can share a time


class Xtf:
    def __init__(self, paths: list[Path]) -> None:
        self._paths = paths
        self.channels = {ODOMETRY, FIX, PINGS}
        self.frame_count = 0
        self.ping_count = sum(1 for path in paths for _ in _packets(path, counting=True))
        self._first = [next(_pings(path), None) for path in paths]
        if not any(self._first):
            raise DiveError(f"{paths[0]} holds no sidescan ping with a position of the sonar")

    def messages(self) -> Iterator[tuple[int, Message]]:
        first = next(ping for ping, _ in filter(None, self._first))
        origin, last_ns = (first.SensorYcoordinate, first.SensorXcoordinate, 0), 0
        for path in self._paths:
            port_order = _port_order(path)
            for ping, (port, starboard) in _pings(path):
                time_ns = _time_ns(ping, path)
                last_ns = max(time_ns, last_ns + LEAST_INTERVAL_NS) if time_ns > last_ns - SECOND_NS else time_ns
                latitude, longitude, stamped = (
                    ping.SensorYcoordinate,
                    ping.SensorXcoordinate,
                    header(last_ns, "base_link"),
                )
                east, north, _ = pymap3d.geodetic2enu(latitude, longitude, 0, *origin)
                angles = [90 - ping.SensorHeading, -ping.SensorPitch, ping.SensorRoll]
                x, y, z, w = Rotation.from_euler("ZYX", np.nan_to_num(angles), degrees=True).as_quat().tolist()
                position = SimpleNamespace(x=float(east), y=float(north), z=-ping.SensorDepth)
                pose = SimpleNamespace(
                    pose=SimpleNamespace(position=position, orientation=SimpleNamespace(x=x, y=y, z=z, w=w))
                )
                yield (
                    last_ns,
                    Message(
                        ODOMETRY, SimpleNamespace(header=header(last_ns, "map"), child_frame_id="base_link", pose=pose)
                    ),
                )
                fix = {"latitude": latitude, "longitude": longitude, "position_covariance": np.zeros(9)}
                yield last_ns, Message(FIX, SimpleNamespace(header=stamped, status=SimpleNamespace(status=0), **fix))
                samples = {"port": port[1][::port_order], "starboard": starboard[1]}
                body = SimpleNamespace(
                    header=stamped, range_m=max(port[0], starboard[0]), altitude_m=ping.SensorPrimaryAltitude, **samples
                )
                yield last_ns, Message(PINGS, body)


def _packets(path: Path, *, counting: bool = False) -> Iterator[tuple[Any, bytes]]:
    """The file's header with each sonar packet. pyxtf's own loop would unpickle any index beside the file."""
    with path.open("rb") as file:
        start = file.read(ctypes.sizeof(XTFFileHeader))
        if len(start) < ctypes.sizeof(XTFFileHeader) or start[0] != FORMAT_BYTE:
            raise DiveError(f"{path} is not an XTF file")
        file_header = XTFFileHeader.create_from_buffer(start)
        if not file_header.sonar_info:
            raise DiveError(f"{path} is not sidescan: it has no port or starboard channel")
        if file_header.NavUnits != NAV_DEGREES:
            raise DiveError(f"{path} gives positions in projected metres; export it with latitude and longitude")
        while packet := file.read(size := ctypes.sizeof(XTFPacketStart)):
            known = XTFPacketStart.from_buffer_copy(packet.ljust(size, b"\0"))
            if whole := known.MagicNumber == PACKET_MAGIC and size <= known.NumBytesThisRecord <= LARGEST_PACKET:
                packet += file.read(known.NumBytesThisRecord - size)
            if not whole or len(packet) < known.NumBytesThisRecord:
                if counting:
                    return
                raise DiveError(f"{path} is damaged or cut short at byte {file.tell() - len(packet)}")
            if known.HeaderType == XTFHeaderType.sonar:
                yield file_header, packet


def _pings(path: Path) -> Iterator[tuple[Any, list[tuple[float, Array]]]]:
    """Pings that have a position, with the slant range and samples of the first port and starboard channels."""
    for file_header, packet in _packets(path):
        kinds = [channel.TypeOfChannel for channel in file_header.ChanInfo]
        try:
            ping = XTFPingHeader.create_from_buffer(BytesIO(packet), file_header)
        except (RuntimeError, ValueError, KeyError, IndexError) as error:
            raise DiveError(f"{path} holds a damaged ping: {error}") from None
        present = {
            channel.ChannelNumber: (channel.SlantRange, data)
            for channel, data in zip(ping.ping_chan_headers, ping.data, strict=True)
        }
        nothing = (0.0, np.zeros(0))
        sides = [
            present.get(kinds.index(kind), nothing) if kind in kinds else nothing
            for kind in (XTFChannelType.port, XTFChannelType.stbd)
        ]
        placed = 0 < abs(ping.SensorYcoordinate) <= 90 and abs(ping.SensorXcoordinate) <= 360  # noqa: PLR2004
        if placed and any(len(samples) for _, samples in sides):
            yield ping, sides


def _port_order(path: Path) -> int:
    """-1 if port samples run from far to near, as most recorders store them. Both sides fade alike with range."""
    agreement = 0.0
    for _, ((_, port), (_, starboard)) in islice(_pings(path), 50):
        if len(port) == len(starboard):
            ours, theirs = (np.log1p(np.abs(np.nan_to_num(side.astype(float)))) for side in (port, starboard))
            agreement += float((ours - ours[::-1]) @ theirs)
    return 1 if agreement > 0 else -1


def _time_ns(ping: Any, path: Path) -> int:
    try:
        moment = datetime(ping.Year, ping.Month, ping.Day, ping.Hour, ping.Minute, tzinfo=timezone.utc)
    except ValueError as error:
        raise DiveError(f"{path} holds a ping with an impossible time: {error}") from None
    return (int(moment.timestamp()) + ping.Second) * SECOND_NS + ping.HSeconds * SECOND_NS // 100
