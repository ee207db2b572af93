"""A dive's SQLite file. Rows wait in memory and are written in one transaction, so a crash leaves a whole state."""

import json
import sqlite3
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from seafind_ros.contacts.contact import Contact, Sensor
from seafind_ros.core.errors import OutputError
from seafind_ros.core.files import whole
from seafind_ros.core.results import Change, Detection, FrameResult, SwathResult
from seafind_ros.geometry.coverage import BLOCK, Cells, Coverage, Key
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.navigation.tie import Knot
from seafind_ros.navigation.track import COLUMNS

FILE = "dive.sqlite"
FORMAT_VERSION = 2
MAX_WAITING = 20_000  # rows, while the disk is full
_SCHEMA = f"""
BEGIN;
CREATE TABLE dive (id TEXT NOT NULL, state TEXT NOT NULL);
CREATE TABLE frames (
  id INTEGER PRIMARY KEY, stamp_ns INTEGER, name TEXT, status TEXT, score REAL, threshold REAL, latent BLOB,
  smallest_px REAL, smallest_m REAL
);
CREATE TABLE swaths (id INTEGER PRIMARY KEY, stamp_ns INTEGER, side TEXT, confidence REAL, east_m REAL, north_m REAL);
CREATE TABLE detections (id INTEGER PRIMARY KEY, turn INTEGER, contact INTEGER, json TEXT);
CREATE INDEX detections_by_turn ON detections (turn);
CREATE TABLE pictures (id INTEGER PRIMARY KEY, thumbnail BLOB, heatmap BLOB);
CREATE TABLE coverage (sensor TEXT, x INTEGER, y INTEGER, run_m REAL, zlib BLOB, PRIMARY KEY (sensor, x, y));
CREATE TABLE contacts (id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE track (id INTEGER PRIMARY KEY, stamp_ns REAL, run_m REAL, east_m REAL, north_m REAL, up_m REAL);
CREATE TABLE knots (id INTEGER PRIMARY KEY, json TEXT);
PRAGMA user_version = {FORMAT_VERSION};
"""
_FROM_VERSION_1 = """
BEGIN;
ALTER TABLE frames ADD COLUMN smallest_px REAL;
ALTER TABLE frames ADD COLUMN smallest_m REAL;
PRAGMA user_version = 2;
COMMIT;
"""
_CONTACT, _KNOT, _DETECTION, _CHANGE = map(TypeAdapter[Any], (Contact, Knot, Detection, Change))


class Store:
    def __init__(self, path: Path | None, dive: str | None = None) -> None:
        """Open the file, or given a dive, start it. `self.dive` says whose it is. With no path, nothing lasts."""
        self.path = path
        self._waiting: deque[tuple[str, tuple[Any, ...]]] = deque(maxlen=MAX_WAITING)
        self._pictures: dict[int, tuple[bytes, bytes]] = {}  # those not yet written
        if dive is None and not (path and path.is_file()):
            raise OutputError(f"{path} does not exist: give the folder of a dive's results")
        with self._guard("open"):
            self._db = sqlite3.connect(path or ":memory:")
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise OutputError(f"{path} has store format {version}; this seafind reads up to {FORMAT_VERSION}")
            if version == 0 and dive is not None:
                self._db.executescript(_SCHEMA)
                self._db.execute("INSERT INTO dive VALUES (?, '{}')", (dive,))
                self._db.commit()
            if version == 1:
                self._db.executescript(_FROM_VERSION_1)
            self.dive, state = self._db.execute("SELECT * FROM dive").fetchone()
            self.state: dict[str, Any] = json.loads(state)  # small things, rewritten at each commit

    def add_frame(self, turn: int, frame: FrameResult) -> None:
        latent = np.array(frame.latent, "<f2").tobytes()
        row = (turn, frame.stamp_ns, frame.name, frame.status, frame.score, frame.threshold, latent)
        self._waiting.append(("frames", (*row, frame.smallest_px, frame.smallest_m)))

    def add_swath(self, turn: int, swath: SwathResult) -> None:
        row = (turn, swath.stamp_ns, swath.side, swath.alignment_confidence, *(swath.offset_m or (None, None)))
        self._waiting.append(("swaths", row))

    def add_detection(
        self, id_: int, turn: int, contact: int | None, found: Detection | Change, *, shown: bool
    ) -> None:
        """Its pictures are kept only if it may be `shown`."""
        if isinstance(found, Detection):
            text, heatmap = _DETECTION.dump_json(replace(found, thumbnail=b"", heatmap=b"")), found.heatmap
        else:
            text, heatmap = _CHANGE.dump_json(replace(found, thumbnail=b"")), b""
        self._waiting.append(("detections", (id_, turn, contact, text.decode())))
        if shown and len(self._pictures) < MAX_WAITING:
            self._pictures[id_] = (found.thumbnail, heatmap)

    def commit(
        self, navigator: Navigator, coverage: dict[Sensor, Coverage], contacts: dict[int, Contact | None]
    ) -> None:
        """Make everything so far durable. None marks a contact that was merged away. A failure can be tried again."""
        self.state |= {"frame_id": navigator.frame_id, "origin": navigator.tie.origin}
        with self._guard("write to"), self._db:
            self._db.execute("UPDATE dive SET state = ?", (json.dumps(self.state),))
            points, knots = (
                self._db.execute(f"SELECT max(id) FROM {t}").fetchone()[0] or 0 for t in ("track", "knots")
            )
            rows = [*self._waiting, *(("pictures", (id_, *both)) for id_, both in self._pictures.items())]
            rows += [("track", (i, *row)) for i, row in enumerate(navigator.track.rows(points).tolist(), points)]
            rows += [
                ("knots", (i, _KNOT.dump_json(k).decode())) for i, k in enumerate(navigator.tie.knots[knots:], knots)
            ]
            rows += [("contacts", (c.id, _CONTACT.dump_json(c).decode())) for c in contacts.values() if c]
            rows += [
                ("coverage", (sensor, *key, run_m, _packed(ground.blocks[key])))
                for sensor, ground in coverage.items()
                for key, run_m in ground.changed.items()
            ]
            self._db.executemany("DELETE FROM contacts WHERE id = ?", [(id_,) for id_, c in contacts.items() if not c])
            for table, row in rows:
                self._db.execute(f"REPLACE INTO {table} VALUES ({','.join('?' * len(row))})", row)
        self._waiting.clear()
        self._pictures.clear()

    def restore(self, navigator: Navigator) -> None:
        """Give the navigator its stored track and tie."""
        navigator.frame_id = self.state.get("frame_id", "")
        navigator.track.extend(np.array(self._all("SELECT * FROM track")).reshape(-1, COLUMNS + 1)[:, 1:])
        if origin := self.state.get("origin"):
            navigator.tie.origin, navigator.tie.knots = tuple(origin), self._parsed("knots", _KNOT)

    def contacts(self) -> list[Contact]:
        return self._parsed("contacts", _CONTACT)

    def recent(self, count: int) -> list[tuple[int, str, float]]:
        """Stamp, side and score of the last frames and of the last swaths."""
        query = "SELECT stamp_ns, {} FROM {} ORDER BY id DESC LIMIT ?"
        found = [
            self._all(query.format(*names), count)
            for names in (("'', score", "frames"), ("side, confidence", "swaths"))
        ]
        return [row for rows in found for row in rows[::-1]]

    def frames(self, after: int = 0) -> Iterator[tuple[int, FrameResult, list[int | None]]]:
        """Each frame's turn, its result without pictures, and the contact that each detection went to."""
        with self._guard("read"):
            for turn, stamp_ns, name, status, score, threshold, latent, smallest_px, smallest_m in self._db.execute(
                "SELECT * FROM frames WHERE id > ?", (after,)
            ):
                rows = self._all("SELECT json, contact FROM detections WHERE turn = ?", turn)
                detections = tuple(_DETECTION.validate_json(text) for text, _ in rows)
                frame = FrameResult(
                    stamp_ns,
                    name,
                    status,
                    score,
                    threshold,
                    detections,
                    smallest_px=smallest_px,
                    smallest_m=smallest_m,
                    latent=tuple(np.frombuffer(latent, "<f2").tolist()),
                )
                yield turn, frame, [id_ for _, id_ in rows]

    def swaths(self, after: int = 0) -> list[Any]:
        return self._all("SELECT * FROM swaths WHERE id > ?", after)

    def pictures(self, detection: int) -> tuple[bytes, bytes]:
        """Its thumbnail and heatmap. Empty if a full disk lost them."""
        stored = self._all("SELECT thumbnail, heatmap FROM pictures WHERE id = ?", detection)
        return self._pictures.get(detection) or (stored[0] if stored else (b"", b""))

    def unplaced(self, most: int) -> list[tuple[int, str, float, str | None]]:
        """Number, frame, score and reason of the best detections that went to no contact."""
        query = """SELECT detections.id, name, json_extract(json, '$.score') AS own, json_extract(json, '$.reason')
                   FROM detections JOIN frames ON frames.id = turn JOIN pictures ON pictures.id = detections.id
                   WHERE contact IS NULL ORDER BY own DESC LIMIT ?"""
        return self._all(query, most)

    def block(self, sensor: Sensor, key: Key) -> Cells | None:
        rows = self._all("SELECT zlib FROM coverage WHERE sensor = ? AND x = ? AND y = ?", sensor, *key)
        with self._guard("read"):
            planes = np.frombuffer(zlib.decompress(rows[0][0]), np.uint8).reshape(2, BLOCK, BLOCK) if rows else None
        return None if planes is None else Cells(key[0] * BLOCK, key[1] * BLOCK, *planes.copy())

    def blocks(self, sensor: Sensor) -> list[tuple[Key, float]]:
        """Each with the distance run when it was last swept."""
        rows = self._all("SELECT x, y, run_m FROM coverage WHERE sensor = ?", sensor)
        return [((x, y), run_m) for x, y, run_m in rows]

    def move_to(self, path: Path) -> None:
        """Put a store that began without a file into one."""
        with self._guard("write to"):
            with whole(path) as partial, closing(sqlite3.connect(partial)) as copy:
                self._db.backup(copy)
            self._db.close()
            self._db, self.path = sqlite3.connect(path), path

    def close(self) -> None:
        self._db.close()

    def _all(self, query: str, *values: object) -> list[Any]:
        with self._guard("read"):
            return self._db.execute(query, values).fetchall()

    def _parsed(self, table: str, kind: TypeAdapter[Any]) -> list[Any]:
        with self._guard("read"):
            return [kind.validate_json(text) for (text,) in self._all(f"SELECT json FROM {table} ORDER BY id")]

    @contextmanager
    def _guard(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error, ValueError, TypeError) as error:
            raise OutputError(f"cannot {verb} the store {self.path}: {str(error).splitlines()[0]}") from error


def _packed(cells: Cells) -> bytes:
    return zlib.compress(np.array([cells.cover, cells.levels]).tobytes(), 1)
