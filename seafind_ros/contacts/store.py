"""A dive's SQLite file: its frames, detections, contacts and navigation."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from seafind_ros.contacts.contact import Contact
from seafind_ros.errors import OutputError
from seafind_ros.findings import Change, Detection, FrameResult, SwathResult
from seafind_ros.navigation.coverage import BLOCK, Cells, Coverage
from seafind_ros.navigation.navigator import Navigator, TrackPoint
from seafind_ros.navigation.tie import Knot

FORMAT_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE dive (id TEXT NOT NULL, frame_id TEXT NOT NULL DEFAULT '', latitude REAL, longitude REAL);
CREATE TABLE frames (id INTEGER PRIMARY KEY, stamp_ns INTEGER, name TEXT, status TEXT, score REAL, threshold REAL);
CREATE INDEX frames_by_stamp ON frames (stamp_ns);
CREATE TABLE detections (id INTEGER PRIMARY KEY, frame INTEGER, contact INTEGER, thumbnail BLOB, json TEXT);
CREATE INDEX detections_by_frame ON detections (frame);
CREATE TABLE swaths (id INTEGER PRIMARY KEY, stamp_ns INTEGER, side TEXT, confidence REAL, east_m REAL, north_m REAL);
CREATE INDEX swaths_by_stamp ON swaths (stamp_ns);
CREATE TABLE coverage (west INTEGER, south INTEGER, run_m REAL, zlib BLOB, PRIMARY KEY (west, south));
CREATE TABLE contacts (id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE track (id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE knots (id INTEGER PRIMARY KEY, json TEXT);
PRAGMA user_version = {FORMAT_VERSION};
"""
_ROWS: dict[str, TypeAdapter[Any]] = {
    "contacts": TypeAdapter(Contact),
    "track": TypeAdapter(TrackPoint),
    "knots": TypeAdapter(Knot),
}
_DETECTION, _FINDING = TypeAdapter(Detection), TypeAdapter[Detection | Change](Detection | Change)


class Store:
    def __init__(self, path: Path, dive: str) -> None:
        """Open the file, or start it for this dive. `self.dive` says whose it is."""
        try:
            self._db = sqlite3.connect(path)
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise OutputError(f"{path} has store format {version}; this seafind reads format {FORMAT_VERSION}")
            if version == 0:
                self._db.executescript(_SCHEMA)
                self._db.execute("INSERT INTO dive (id) VALUES (?)", (dive,))
                self._db.commit()
            self.dive: str = self._db.execute("SELECT id FROM dive").fetchone()[0]
        except sqlite3.Error as error:
            raise OutputError(f"cannot open the store {path}: {error}") from error

    def has_frame(self, stamp_ns: int) -> bool:
        return self._db.execute("SELECT 1 FROM frames WHERE stamp_ns = ?", (stamp_ns,)).fetchone() is not None

    def add_frame(self, frame: FrameResult) -> int:
        row = (frame.stamp_ns, frame.name, frame.status, frame.score, frame.threshold)
        return self._db.execute("INSERT INTO frames VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid or 0

    def has_swath(self, swath: SwathResult) -> bool:
        return (
            self._db.execute(
                "SELECT 1 FROM swaths WHERE stamp_ns = ? AND side = ?", (swath.stamp_ns, swath.side)
            ).fetchone()
            is not None
        )

    def add_swath(self, swath: SwathResult) -> None:
        row = (swath.stamp_ns, swath.side, swath.alignment_confidence, *(swath.offset_m or (None, None)))
        self._db.execute("INSERT INTO swaths VALUES (NULL, ?, ?, ?, ?, ?)", row)

    def swaths(self, after: int = 0) -> list[Any]:
        return self._db.execute("SELECT * FROM swaths WHERE id > ?", (after,)).fetchall()

    def add_detection(self, frame: int | None, detection: Detection | Change) -> int:
        """A change belongs to no frame."""
        row = (frame, detection.thumbnail, _FINDING.dump_json(replace(detection, thumbnail=b"")).decode())
        return self._db.execute("INSERT INTO detections VALUES (NULL, ?, NULL, ?, ?)", row).lastrowid or 0

    def assign(self, detection: int, contact: int) -> None:
        self._db.execute("UPDATE detections SET contact = ? WHERE id = ?", (contact, detection))

    def frames(self, after: int = 0) -> Iterator[tuple[int, FrameResult, list[int | None]]]:
        """Each frame's number, its result without thumbnails, and the contact that each detection went to."""
        for number, stamp_ns, name, status, score, threshold in self._db.execute(
            "SELECT * FROM frames WHERE id > ?", (after,)
        ):
            rows = self._db.execute("SELECT json, contact FROM detections WHERE frame = ?", (number,)).fetchall()
            detections = tuple(_DETECTION.validate_json(json) for json, _ in rows)
            yield number, FrameResult(stamp_ns, name, status, score, threshold, detections), [id_ for _, id_ in rows]

    def thumbnail(self, detection: int) -> bytes:
        return bytes(self._db.execute("SELECT thumbnail FROM detections WHERE id = ?", (detection,)).fetchone()[0])

    def unplaced(self, most: int) -> list[tuple[str, float, bytes]]:
        """Frame, score and thumbnail of the best detections that had no position."""
        query = """SELECT name, json_extract(json, '$.score') AS own, thumbnail FROM detections
                   JOIN frames ON frames.id = frame WHERE contact IS NULL ORDER BY own DESC LIMIT ?"""
        return self._db.execute(query, (most,)).fetchall()

    def restore(self, navigator: Navigator, coverage: Coverage) -> list[Contact]:
        """Give the navigator its stored track and tie, and the coverage its blocks. Return the stored contacts."""
        for west, south, run_m, packed in self._db.execute("SELECT * FROM coverage").fetchall():
            coverage.add(
                Cells(west, south, np.frombuffer(zlib.decompress(packed), np.uint8).reshape(BLOCK, BLOCK)), run_m
            )
        navigator.frame_id, latitude, longitude = self._db.execute(
            "SELECT frame_id, latitude, longitude FROM dive"
        ).fetchone()
        navigator.track = self._read("track")
        if latitude is not None:
            navigator.tie.origin, navigator.tie.knots = (latitude, longitude), self._read("knots")
        return self._read("contacts")

    def commit(self, navigator: Navigator, coverage: Coverage, contacts: Iterable[tuple[int, Contact | None]]) -> None:
        """Make everything so far durable, with these changed contacts. None marks one that was merged away."""
        origin = navigator.tie.origin or (None, None)
        self._db.execute("UPDATE dive SET frame_id = ?, latitude = ?, longitude = ?", (navigator.frame_id, *origin))
        for table, items in (("track", navigator.track), ("knots", navigator.tie.knots)):
            last = self._db.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0]
            self._write(table, enumerate(items[last:], last))
        for cells, run_m in (coverage.blocks[key] for key in coverage.changed):
            self._db.execute(
                "REPLACE INTO coverage VALUES (?, ?, ?, ?)",
                (cells.west, cells.south, run_m, zlib.compress(cells.cover.tobytes())),
            )
        for id_, contact in contacts:
            self._db.execute("DELETE FROM contacts WHERE id = ?", (id_,))
            self._write("contacts", [(id_, contact)] if contact else [])
        self._db.commit()

    def close(self) -> None:
        self._db.close()

    def _read(self, table: str) -> list[Any]:
        return [
            _ROWS[table].validate_json(json) for (json,) in self._db.execute(f"SELECT json FROM {table} ORDER BY id")
        ]

    def _write(self, table: str, items: Iterable[tuple[int, object]]) -> None:
        rows = [(id_, _ROWS[table].dump_json(item).decode()) for id_, item in items]
        self._db.executemany(f"REPLACE INTO {table} VALUES (?, ?)", rows)
