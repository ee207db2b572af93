"""Rosbags: MCAP, sqlite3 and ROS 1."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from seafind_ros.errors import DiveError
from seafind_ros.settings import TopicSettings
from seafind_ros.sources import topics
from seafind_ros.sources.messages import CAMERA_INFO, Message

SUFFIXES = (".mcap", ".db3", ".bag")


class Bag:
    def __init__(self, paths: list[Path], settings: TopicSettings) -> None:
        self._paths = paths
        with self._opened() as reader:
            connections = [connection for connection in reader.connections if connection.msgcount]
            self._assigned = topics.assign({c.topic: c.msgtype for c in connections}, settings)
            self._rectified = any(map(topics.is_rectified, self._assigned))
            self.channels = set(self._assigned.values())
            self.frame_count = sum(
                c.msgcount for c in connections if c.topic in self._assigned and self._assigned[c.topic].is_left_image
            )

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
            with AnyReader(self._paths, default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
                yield reader
        except DiveError as error:
            raise DiveError(f"{self._paths[0]}: {error}") from None
        except Exception as error:  # a damaged bag fails in rosbags, SQLite, zstd or struct
            raise DiveError(f"cannot read the bag {self._paths[0]}: {error}") from error
