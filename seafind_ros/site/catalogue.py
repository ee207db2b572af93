"""A site's SQLite file. Changes wait in memory and are written in one transaction, so a crash leaves a whole state."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any

from pydantic import TypeAdapter

from seafind_ros.core.errors import OutputError
from seafind_ros.core.files import whole
from seafind_ros.site.records import Entry, Run, SiteObject

FILE = "site.sqlite"
FORMAT_VERSION = 1
MATCHED_DIVES = 3  # an object is matched by what the last few dives saw of it
_SCHEMA = f"""
CREATE TABLE site (id TEXT NOT NULL);
CREATE TABLE runs (key TEXT PRIMARY KEY, json TEXT);
CREATE TABLE objects (key TEXT PRIMARY KEY, json TEXT);
CREATE TABLE entries (key TEXT PRIMARY KEY, json TEXT);
PRAGMA user_version = {FORMAT_VERSION};
"""
_TABLES: dict[type, str] = {Run: "runs", SiteObject: "objects", Entry: "entries"}
_ADAPTERS = {kind: TypeAdapter[Any](kind) for kind in _TABLES}

Stored = Run | SiteObject | Entry


class Catalogue:
    def __init__(self, folder: Path, *, may_be_new: bool = False) -> None:
        self.path = folder / FILE
        self.id = f"site-{token_hex(4)}"
        self.runs: dict[str, Run] = {}
        self.objects: dict[int, SiteObject] = {}
        self._by_run = defaultdict[str, dict[int, Entry]](dict)
        self._by_object = defaultdict[int, dict[tuple[str, int], Entry]](dict)
        self._waiting: dict[tuple[type, str], Stored] = {}
        if self.path.exists():
            self._read()
        elif not may_be_new:
            raise OutputError(f"{folder} is not a site: it has no {FILE}. Make one with seafind run DIVE... --site")

    def put(self, record: Stored) -> None:
        self._waiting[type(record), self._hold(record)] = record

    def new_object(self) -> int:
        id_ = len(self.objects) + 1
        self.put(SiteObject(id_))
        return id_

    def of_run(self, run: str) -> dict[int, Entry]:
        """By the contact's id in that run."""
        return self._by_run[run]

    def of_object(self, id_: int) -> list[Entry]:
        """From every run, in the order of their dives."""
        return sorted(self._by_object[id_].values(), key=lambda entry: self.sequence(entry.run))

    def standing(self, id_: int) -> list[Entry]:
        """Without those of runs that have been replaced."""
        return [entry for entry in self.of_object(id_) if not self.runs[entry.run].is_replaced]

    def to_match(self, id_: int) -> list[Entry]:
        """One that a later run has lost can still be found again."""
        placed = [entry for entry in self.standing(id_) if entry.place]
        return placed[-MATCHED_DIVES:] or [entry for entry in self.of_object(id_) if entry.place][-1:]

    def is_established(self, id_: int) -> bool:
        """Whether it is more than a near miss."""
        return bool(self.objects[id_].judgement.verdict) or any(entry.is_reported for entry in self.standing(id_))

    def sequence(self, run: str) -> tuple[int, int]:
        """What puts runs in the order of their dives."""
        return self.runs[run].first_ns, self.runs[run].order

    def commit(self) -> None:
        if not self._waiting:
            return
        with self._guard("write to"):
            if not self.path.exists():
                with whole(self.path) as partial, closing(sqlite3.connect(partial)) as db, db:
                    db.executescript(_SCHEMA)
                    db.execute("INSERT INTO site VALUES (?)", (self.id,))
            with closing(sqlite3.connect(self.path)) as db, db:
                for (kind, key), record in self._waiting.items():
                    text = _ADAPTERS[kind].dump_json(record).decode()
                    db.execute(f"REPLACE INTO {_TABLES[kind]} VALUES (?, ?)", (key, text))  # noqa: S608
        self._waiting.clear()

    def _hold(self, record: Stored) -> str:
        """Returns its key."""
        if isinstance(record, Run):
            self.runs[record.id] = record
            return record.id
        if isinstance(record, SiteObject):
            self.objects[record.id] = record
            return str(record.id)
        if earlier := self._by_run[record.run].get(record.contact.id):
            del self._by_object[earlier.object_id][record.run, record.contact.id]
        self._by_run[record.run][record.contact.id] = record
        self._by_object[record.object_id][record.run, record.contact.id] = record
        return f"{record.run}/{record.contact.id}"

    def _read(self) -> None:
        with self._guard("read"), closing(sqlite3.connect(self.path)) as db:
            db.execute("BEGIN")  # a review may be storing a verdict meanwhile
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise OutputError(f"{self.path} has site format {version}; this seafind reads up to {FORMAT_VERSION}")
            (self.id,) = db.execute("SELECT id FROM site").fetchone()
            for kind, table in _TABLES.items():
                for (text,) in db.execute(f"SELECT json FROM {table}"):  # noqa: S608
                    self._hold(_ADAPTERS[kind].validate_json(text))

    @contextmanager
    def _guard(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, ValueError, TypeError) as error:
            raise OutputError(f"cannot {verb} the catalogue {self.path}: {str(error).splitlines()[0]}") from error
