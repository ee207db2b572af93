"""Rosbags: MCAP, sqlite3 and ROS 1. Each file is opened by itself, so metadata.yaml is never needed."""

import re
import shutil
from collections import Counter
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import cache
from heapq import merge
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import zstandard
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

from seafind_ros.core.errors import DiveError, MessageError
from seafind_ros.core.limits import LARGEST_RECORD_BYTES
from seafind_ros.core.records import SECOND_NS, Record
from seafind_ros.core.settings import TopicSettings
from seafind_ros.sources import topics
from seafind_ros.sources.channels import CAMERA_INFO, Message, Stamped
from seafind_ros.sources.definitions import DEFINITIONS
from seafind_ros.sources.messages import decode
from seafind_ros.sources.salvage import Entry, Topic, salvaged

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


@cache
def typestore(release: Stores) -> Any:
    """A ROS release's message types, and those of other packages that the product reads."""
    store = get_typestore(release)
    store.register(
        {key: value for name, text in DEFINITIONS.items() for key, value in get_types_from_msg(text, name).items()}
    )
    return store


class _File:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.name = path.name
        self.ros1 = ".bag" in path.suffixes
        self.cut = False
        if path.suffix == ".zstd":
            self._scratch = TemporaryDirectory()
            self._path = Path(self._scratch.name, path.stem)
            with zstandard.open(path) as packed, self._path.open("wb") as plain, suppress(zstandard.ZstdError):
                shutil.copyfileobj(packed, plain)
        self.counts = Counter[Topic]()
        try:
            if (log := path.with_name(f"{path.name}-wal")).exists() and log.stat().st_size:
                raise EOFError  # noqa: TRY301 (the last messages are still in SQLite's log, which rosbags passes over)
            with self._reader() as reader:
                for connection in reader.connections:
                    self.counts[_topic(connection)] += connection.msgcount
        except Exception:  # noqa: BLE001 (a damaged bag fails in rosbags, SQLite, zstd or struct)
            self.cut = True
            self.counts = Counter(topic for topic, _, _ in salvaged(self._path))

    def entries(self, wanted: Container[str]) -> Iterator[Entry]:
        if self.cut:
            yield from (entry for entry in salvaged(self._path) if entry[0].name in wanted)
            return
        try:
            with self._reader() as reader:
                connections = [connection for connection in reader.connections if connection.topic in wanted]
                for connection, time_ns, raw in reader.messages(connections) if connections else ():
                    yield _topic(connection), time_ns, raw
        except Exception as error:
            raise DiveError(f"the bag {self.name} is damaged: {error}") from error

    def _reader(self) -> Any:
        return (rosbag1 if self.ros1 else rosbag2).Reader(self._path)


class Bag:
    is_timed = True

    def __init__(self, paths: list[Path], settings: TopicSettings) -> None:
        # While a file is being compressed, both forms of it exist.
        self._files = [_File(path) for path in paths if path.suffix != ".zstd" or path.with_suffix("") not in paths]
        counts = sum((file.counts for file in self._files), Counter())
        if not counts and (broken := [file for file in self._files if file.cut]):
            raise DiveError(f"cannot read the bag {paths[0].with_name(broken[0].name)}: it holds no whole message")
        try:
            self._assigned = topics.assign({topic.name: topic.type for topic in counts}, settings)
        except DiveError as error:
            raise DiveError(f"{paths[0]}: {error}") from None
        self._rectified = any(map(topics.is_rectified, self._assigned))
        self.sources = {channel: name for name, channel in self._assigned.items()}
        self.unused = sorted({f"{topic.name} ({topic.type})" for topic in counts if topic.name not in self._assigned})
        self.remarks = [f"{f.name} was cut off; everything before the cut was used" for f in self._files if f.cut]
        used = [(self._assigned[topic.name], count) for topic, count in counts.items() if topic.name in self._assigned]
        self.frame_count = sum(count for channel, count in used if channel.is_left_image)
        self.ping_count = sum(count for channel, count in used if channel.sensor == "sidescan")

    def records(self, report: Callable[[str], None]) -> Iterator[Record]:
        for _, message in self.messages():
            try:
                yield from decode(message)
            except MessageError as error:
                report(f"{message.channel.topic}: {error}")

    def messages(self) -> Iterator[Stamped]:
        faults: list[str] = []
        yield from merge(*(self._messages(file, faults) for file in self._files), key=lambda stamped: stamped[0])
        if faults:
            raise DiveError(faults[0])

    def _messages(self, file: _File, faults: list[str]) -> Iterator[Stamped]:
        """Damage costs only the message, or at worst the rest of the file."""
        try:
            for topic, time_ns, raw in file.entries(self._assigned):
                channel = self._assigned[topic.name]
                try:
                    # rosbags copies from anything but a view.
                    packed = raw[:4] == ZSTD_MAGIC and not file.ros1
                    view = memoryview(zstandard.decompress(raw, LARGEST_RECORD_BYTES) if packed else raw)
                    body = _deserialiser(topic, ros1=file.ros1)(view, topic.type)
                    if hasattr(body, "header") and not (body.header.stamp.sec or body.header.stamp.nanosec):
                        body.header.stamp.sec, body.header.stamp.nanosec = divmod(time_ns, SECOND_NS)
                except Exception as error:  # noqa: BLE001 (as above)
                    if not faults:
                        faults.append(f"a message on {topic.name} in {file.name} cannot be read: {error}")
                else:
                    rectified = self._rectified and channel.type == CAMERA_INFO
                    yield time_ns, Message(channel, body, rectified, arrival_ns=time_ns)
        except DiveError as error:
            faults.insert(0, str(error))


def _topic(connection: Any) -> Topic:
    return Topic(connection.topic, connection.msgtype, connection.msgdef.data)


@cache
def _deserialiser(topic: Topic, *, ros1: bool) -> Callable[[Any, str], Any]:
    """By the bag's own definition. Bags without one were recorded by Humble or before."""
    if not topic.definition:
        return typestore(Stores.ROS2_HUMBLE).deserialize_cdr
    store = get_typestore(Stores.EMPTY)
    if idl_files := re.split(r"={80}\nIDL: .*\n", topic.definition)[1:]:
        for text in idl_files:
            store.register(get_types_from_idl(text))
    else:
        store.register(get_types_from_msg(topic.definition, topic.type))
    return store.deserialize_ros1 if ros1 else store.deserialize_cdr
