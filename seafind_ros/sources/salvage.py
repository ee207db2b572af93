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
from seafind_ros.core.records import SECOND_NS

MCAP_MAGIC = b"\x89MCAP0\r\n"
MCAP_SCHEMA, MCAP_CHANNEL, MCAP_MESSAGE, MCAP_CHUNK = 3, 4, 5, 6
MCAP_RECORD_HEADER = struct.Struct("<BQ")  # opcode and size
MCAP_CHUNK_HEADER = struct.Struct("<QQQI")  # first and last time, uncompressed size and checksum
MCAP_MESSAGE_HEADER = struct.Struct("<HIQQ")  # channel, sequence number, and times of logging and of publishing
ROS1_MAGIC = b"#ROSBAG V2.0\n"
ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
SQLITE_MAGIC = b"SQLite format 3\0"
READ_BYTES = 1 << 20
# The cut may fall anywhere, so any of these marks the end.
_CUT = (EOFError, struct.error, ValueError, KeyError, OSError, RuntimeError, zstandard.ZstdError, sqlite3.Error)


class Topic(NamedTuple):
    name: str
    type: str
    definition: str


Entry = tuple[Topic, int, bytes]  # with the time that it was recorded, and the serialised message


def salvaged(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file, suppress(*_CUT):
        start = file.read(len(SQLITE_MAGIC))
        if start == SQLITE_MAGIC:
            yield from _sqlite(path)
        elif start.startswith(MCAP_MAGIC):
            file.seek(len(MCAP_MAGIC))
            yield from _mcap(file, {}, {}, in_chunk=False)
        elif start.startswith(ROS1_MAGIC):
            file.seek(len(ROS1_MAGIC))
            yield from _ros1(file, {}, in_chunk=False)


def _read_up_to(file: IO[bytes], size: int) -> bytes:
    """As many of these bytes as there are. A damaged size allocates nothing."""
    if size > LARGEST_RECORD_BYTES:
        return b""
    pieces = []
    while piece := file.read(min(size, READ_BYTES)):
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def _read_exactly(file: IO[bytes], size: int) -> bytes:
    content = _read_up_to(file, size)
    if len(content) < size:
        raise EOFError
    return content


def _read_prefixed(file: IO[bytes]) -> bytes:
    """Both formats put a length of four bytes before a string or a block."""
    (size,) = struct.unpack("<I", file.read(4))
    return _read_exactly(file, size)


def _decompressed(compression: bytes, content: bytes) -> IO[bytes]:
    """A stream, which gives what lies before the cut."""
    packed = io.BytesIO(content)
    if compression == b"zstd":
        return io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(packed))
    return {b"lz4": lz4.frame.open, b"bz2": bz2.open}[compression](packed)


def _mcap(file: IO[bytes], schemas: dict[int, Topic], channels: dict[int, Topic], *, in_chunk: bool) -> Iterator[Entry]:
    while header := file.read(MCAP_RECORD_HEADER.size):
        opcode, size = MCAP_RECORD_HEADER.unpack(header)
        if not opcode:
            return  # zeros, where the disk had made room
        if opcode == MCAP_CHUNK and not in_chunk:
            _read_exactly(file, MCAP_CHUNK_HEADER.size)
            compression = _read_prefixed(file)
            (size,) = struct.unpack("<Q", file.read(8))
            if compression:  # otherwise its records simply follow
                yield from _mcap(_decompressed(compression, _read_up_to(file, size)), schemas, channels, in_chunk=True)
        elif opcode == MCAP_MESSAGE:
            channel, _, time_ns, _ = MCAP_MESSAGE_HEADER.unpack(file.read(MCAP_MESSAGE_HEADER.size))
            yield channels[channel], time_ns, _read_exactly(file, max(size - MCAP_MESSAGE_HEADER.size, 0))
        else:
            _note_mcap_record(opcode, io.BytesIO(_read_exactly(file, size)), schemas, channels)


def _note_mcap_record(opcode: int, record: IO[bytes], schemas: dict[int, Topic], channels: dict[int, Topic]) -> None:
    if opcode == MCAP_SCHEMA:
        (schema,) = struct.unpack("<H", record.read(2))
        message_type = _read_prefixed(record).decode()
        _read_prefixed(record)  # the definition's encoding
        schemas[schema] = Topic("", message_type, _read_prefixed(record).decode())
    elif opcode == MCAP_CHANNEL:
        channel, schema = struct.unpack("<HH", record.read(4))
        channels[channel] = schemas.get(schema, Topic("", "", ""))._replace(name=_read_prefixed(record).decode())


def _ros1_fields(content: bytes) -> dict[bytes, bytes]:
    file = io.BytesIO(content)
    fields = {}
    while file.tell() < len(content):
        name, _, value = _read_prefixed(file).partition(b"=")
        fields[name] = value
    return fields


def _ros1(file: IO[bytes], connections: dict[bytes, Topic], *, in_chunk: bool) -> Iterator[Entry]:
    while start := file.read(4):
        (header_size,) = struct.unpack("<I", start)
        header = _ros1_fields(_read_exactly(file, header_size))
        if header[b"op"] == ROS1_CHUNK and not in_chunk:
            (size,) = struct.unpack("<I", file.read(4))
            if header[b"compression"] != b"none":  # otherwise its records simply follow
                content = _read_up_to(file, size or LARGEST_RECORD_BYTES)  # a chunk that was still open has no size
                yield from _ros1(_decompressed(header[b"compression"], content), connections, in_chunk=True)
        elif header[b"op"] == ROS1_MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield connections[header[b"conn"]], seconds * SECOND_NS + nanoseconds, _read_prefixed(file)
        elif header[b"op"] == ROS1_CONNECTION:
            fields = _ros1_fields(_read_prefixed(file))
            message_type = fields[b"type"].decode().replace("/", "/msg/", 1)
            definition = fields[b"message_definition"].decode()
            connections[header[b"conn"]] = Topic(header[b"topic"].decode(), message_type, definition)
        else:
            _read_prefixed(file)


def _sqlite(path: Path) -> Iterator[Entry]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, check_same_thread=False)) as db:
        db.execute("PRAGMA writable_schema = ON")  # with which SQLite reads a file that is shorter than it says
        definitions = {}
        with suppress(sqlite3.Error):  # Humble's bags have no such table
            definitions = dict(db.execute("SELECT topic_type, encoded_message_definition FROM message_definitions"))
        topics = {
            topic_id: Topic(str(name), str(message_type), str(definitions.get(message_type, "")))
            for topic_id, name, message_type in db.execute("SELECT id, name, type FROM topics")
        }
        # Messages are read one at a time by id, since the index of times is the first thing to be lost.
        query = "SELECT id, topic_id, timestamp, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
        last_id = -1
        while row := db.execute(query, (last_id,)).fetchone():
            message_id, topic_id, time_ns, content = row
            if message_id <= last_id or not isinstance(content, bytes):
                return
            last_id = message_id
            yield topics[topic_id], int(time_ns or 0), content
