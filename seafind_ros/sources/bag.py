"""Rosbags: MCAP, sqlite3 and ROS 1."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from seafind_ros.errors import DiveError
from seafind_ros.settings import TopicSettings
from seafind_ros.sources import topics
from seafind_ros.sources.messages import CAMERA_INFO, SONARS, Message
from seafind_ros.sources.sonar import DEFINITIONS

SUFFIXES = (".mcap", ".db3", ".bag")


@cache
def typestore(release: Stores) -> Any:
    """A ROS release's message types, and the sonars'."""
    store = get_typestore(release)
    store.register(
        {key: value for name, text in DEFINITIONS.items() for key, value in get_types_from_msg(text, name).items()}
    )
    return store


class Bag:
    def __init__(self, paths: list[Path], settings: TopicSettings) -> None:
        self._paths = paths
        with self._opened() as reader:
            connections = [connection for connection in reader.connections if connection.msgcount]
            self._assigned = topics.assign({c.topic: c.msgtype for c in connections}, settings)
            self._rectified = any(map(topics.is_rectified, self._assigned))
            self.channels = set(self._assigned.values())
            counts = [(self._assigned[c.topic], c.msgcount) for c in connections if c.topic in self._assigned]
        self.frame_count = sum(count for channel, count in counts if channel.is_left_image)
        self.ping_count = sum(count for channel, count in counts if channel in SONARS)

    def messages(self) -> Iterator[tuple[int, Message]]:
        with self._opened() as reader:
            wanted = [connection for connection in reader.connections if connection.topic in self._assigned]
            for connection, time_ns, raw in reader.messages(wanted):
                channel = self._assigned[connection.topic]
                view: Any = memoryview(raw)  # rosbags copies from anything else
                body = reader.deserialize(view, connection.msgtype)
                yield time_ns, Message(channel, body, rectified=self._rectified and channel.type == CAMERA_INFO)

    @contextmanager
    def _opened(self) -> Iterator[AnyReader]:
        try:
            # Bags without their own message definitions were recorded by Humble or before.
            with AnyReader(self._paths, default_typestore=typestore(Stores.ROS2_HUMBLE)) as reader:
                yield reader
        except DiveError as error:
            raise DiveError(f"{self._paths[0]}: {error}") from None
        except Exception as error:  # a damaged bag fails in rosbags, SQLite, zstd or struct
            raise DiveError(f"cannot read the bag {self._paths[0]}: {error}") from error
