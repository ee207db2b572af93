"""Bags that a power loss left without their index, read from the start up to the cut."""

import bz2
import io
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, NamedTuple

import lz4.frame
import zstandard

from seafind_ros.core.limits import LARGEST_RECORD_BYTES

MCAP_MAGIC, ROS1_MAGIC, SQLITE_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n", b"SQLite format 3\0"
SCHEMA, CHANNEL, MESSAGE, CHUNK = 3, 4, 5, 6  # MCAP's opcodes
ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
PIECE = 1 << 20
_BROKEN = (EOFError, struct.error, ValueError, KeyError, OSError, RuntimeError, zstandard.ZstdError, sqlite3.Error)


class Topic(NamedTuple):
    name: str
    type: str
    definition: str


Entry = tuple[Topic, int, bytes]


def salvaged(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file, suppress(*_BROKEN):
        start = file.read(len(SQLITE_MAGIC))
        if start == SQLITE_MAGIC:
            yield from _sqlite(path)
        for magic, reader in ((MCAP_MAGIC, _mcap), (ROS1_MAGIC, _ros1)):
            if start.startswith(magic):
                file.seek(len(magic))
                yield from reader(file, {}, nested=False)


def _some(file: IO[bytes], size: int) -> bytes:
    """As many of these bytes as there are. A damaged size allocates nothing."""
    pieces, size = [], size if size <= LARGEST_RECORD_BYTES else 0
    while piece := file.read(min(size, PIECE)):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def _all(file: IO[bytes], size: int) -> bytes:
    if len(content := _some(file, size)) < size:
        raise EOFError
    return content


def _sized(file: IO[bytes]) -> bytes:
    return _all(file, *struct.unpack("<I", file.read(4)))


def _unpacked(compression: bytes, content: bytes) -> IO[bytes]:
    """A stream, which gives what lies before the cut."""
    packed = io.BytesIO(content)
    if compression == b"zstd":
        return io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(packed))
    return {b"lz4": lz4.frame.open, b"bz2": bz2.open}[compression](packed)


def _mcap(file: IO[bytes], known: dict[object, Topic], *, nested: bool) -> Iterator[Entry]:
    while start := file.read(9):
        opcode, size = struct.unpack("<BQ", start)
        if opcode == CHUNK and not nested:
            _all(file, 28)
            compression, (size,) = _sized(file), struct.unpack("<Q", file.read(8))
            if compression:  # otherwise its records simply follow
                yield from _mcap(_unpacked(compression, _some(file, size)), known, nested=True)
        elif opcode == MESSAGE:
            channel, _, time_ns, _ = struct.unpack("<HIQQ", file.read(22))
            yield known[channel], time_ns, _all(file, max(size - 22, 0))
        elif opcode:
            record = io.BytesIO(_all(file, size))
            if opcode == SCHEMA:
                id_, kind, _, definition = record.read(2), _sized(record), _sized(record), _sized(record)
                known[id_] = Topic("", kind.decode(), definition.decode())
            elif opcode == CHANNEL:
                channel, schema = struct.unpack("<H2s", record.read(4))
                known[channel] = known.get(schema, Topic("", "", ""))._replace(name=_sized(record).decode())
        else:
            return  # zeros, where the disk had made room


def _fields(content: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(content), {}
    while file.tell() < len(content):
        name, _, fields[name] = _sized(file).partition(b"=")
    return fields


def _ros1(file: IO[bytes], known: dict[object, Topic], *, nested: bool) -> Iterator[Entry]:
    while start := file.read(4):
        head = _fields(_all(file, *struct.unpack("<I", start)))
        if head[b"op"] == ROS1_CHUNK and not nested:
            (size,) = struct.unpack("<I", file.read(4))
            if head[b"compression"] != b"none":  # a chunk that was still open has no size yet
                content = _some(file, size or LARGEST_RECORD_BYTES)
                yield from _ros1(_unpacked(head[b"compression"], content), known, nested=True)
        elif head[b"op"] == ROS1_MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", head[b"time"])
            yield known[head[b"conn"]], seconds * 10**9 + nanoseconds, _sized(file)
        elif head[b"op"] == ROS1_CONNECTION:
            about = _fields(_sized(file))
            kind = about[b"type"].decode().replace("/", "/msg/", 1)
            known[head[b"conn"]] = Topic(head[b"topic"].decode(), kind, about[b"message_definition"].decode())
        else:
            _sized(file)


def _sqlite(path: Path) -> Iterator[Entry]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False)) as db:
        db.execute("PRAGMA writable_schema = ON")  # with which SQLite reads a file that is shorter than it says
        definitions = {}
        with suppress(sqlite3.Error):
            definitions = dict(db.execute("SELECT topic_type, encoded_message_definition FROM message_definitions"))
        rows = db.execute("SELECT id, name, type FROM topics")
        known = {id_: Topic(str(name), str(kind), str(definitions.get(kind, ""))) for id_, name, kind in rows}
        # A row at a time, by its id: the index of times is the first thing to be lost.
        query, last = "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1", -1
        while (row := db.execute(query, (last,)).fetchone()) and row[0] > last and isinstance(row[3], bytes):
            last = row[0]
            yield known[row[1]], int(row[2] or 0), row[3]
