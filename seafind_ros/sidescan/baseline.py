"""The baseline: an earlier survey's tiles and objects in one SQLite file, indexed by position."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import BaselineError
from seafind_ros.core.records import SIDES
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.geometry.transforms import PlanarTransform
from seafind_ros.navigation.georeference import EarthTransform, Georeference
from seafind_ros.sidescan.networks import Networks
from seafind_ros.sidescan.objects import RasterObject, SeabedObject
from seafind_ros.sidescan.preprocessing.swaths import Swath
from seafind_ros.sidescan.tiles import Grid, Tile

FORMAT_VERSION = 1
FILE = "baseline.sqlite"
CACHED_TILES = 64
_SCHEMA = f"""
BEGIN;
CREATE TABLE origin (latitude REAL, longitude REAL);
CREATE TABLE tiles (
  id INTEGER PRIMARY KEY, east_m REAL, north_m REAL, angle_rad REAL, resolution_m REAL, objects TEXT, png BLOB
);
CREATE TABLE reckoned (
  id INTEGER PRIMARY KEY, dive TEXT, time_s REAL, east_m REAL, north_m REAL, angle_rad REAL, resolution_m REAL,
  rows INTEGER, columns INTEGER
);
CREATE VIRTUAL TABLE extents USING rtree(id, west, east, south, north);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_SIDE_IDS, _DIVE_IDS = 10**7, 10**8  # a tile's id is its number along its side of its dive


class Baseline:
    """Positions are metres east and north of `origin`, in the earlier survey's navigation."""

    def __init__(self, folder: Path, *, write: bool = False) -> None:
        self.path = folder / FILE
        self.tile = lru_cache(CACHED_TILES)(self._read_tile)
        if not write and not self.path.is_file():
            raise BaselineError(f"{folder} is not a baseline: it has no {FILE}; make one with seafind baseline")
        with self._guard():
            self._db = sqlite3.connect(self.path, check_same_thread=False)  # one thread at a time: a node's worker
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if write and version == 0:
                self._db.executescript(_SCHEMA)
            elif version != FORMAT_VERSION:
                raise BaselineError(
                    f"{self.path} has baseline format {version}; this seafind reads format {FORMAT_VERSION}"
                )
            self.origin: tuple[float, float] | None = self._db.execute("SELECT * FROM origin").fetchone()
        if not write and self.origin is None:
            raise BaselineError(f"{self.path} holds no seabed that was tied to the Earth")

    def shift_m(self, earth: EarthTransform, near_m: Array) -> Array:
        """What to add to a dive's places, near this one, to get the baseline's coordinates by navigation alone."""
        self.origin = self.origin or (earth.plane.latitude, earth.plane.longitude)
        return self.earth.plane.metres(earth.geodetic(near_m)) - near_m

    @property
    def earth(self) -> EarthTransform:
        return EarthTransform(LocalPlane(*self.origin or (0, 0)), PlanarTransform(), 0.0)

    @cached_property
    def bounds_m(self) -> tuple[Array, Array]:
        with self._guard():
            query = "SELECT min(west), min(south), max(east), max(north) FROM extents"
            west, south, east, north = self._db.execute(query).fetchone()
        return np.array([west, south]), np.array([east, north])

    def corners_m(self) -> dict[int, Array]:
        """The four corners of the box round each placed tile, by its id."""
        with self._guard():
            extents = self._db.execute("SELECT id, west, east, south, north FROM extents ORDER BY id").fetchall()
        return {id_: np.array(list(product(sides[:2], sides[2:]))) for id_, *sides in extents}

    def near(self, grid: Grid) -> list[Tile]:
        """The tiles that may touch a grid, in the order that they were made."""
        (west, south), (east, north) = (corner.tolist() for corner in grid.bounds_m)
        query = "SELECT id FROM extents WHERE east >= ? AND west <= ? AND north >= ? AND south <= ? ORDER BY id"
        with self._guard():
            return [self.tile(id_)[0] for (id_,) in self._db.execute(query, (west, east, south, north)).fetchall()]

    def objects(self, tile: Tile) -> Sequence[SeabedObject]:
        return self.tile(tile.number)[1]

    def check(self) -> int:
        """Read the whole file, which opening it does not. Returns how many tiles are placed."""
        with self._guard():
            if (verdict := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise BaselineError(f"{self.path} is damaged: {' '.join(verdict.split())}")
            placed = self._db.execute("SELECT id FROM extents").fetchall()
            for (id_,) in placed:
                self._read_tile(id_)
        return len(placed)

    def close(self) -> None:
        self._db.close()

    def first_free_id(self) -> int:
        with self._guard():
            last = self._db.execute("SELECT coalesce(max(id), 0) FROM tiles").fetchone()[0]
        return (last // _DIVE_IDS + 1) * _DIVE_IDS

    def put(self, id_: int, dive: str, swath: Swath, levels: Array, objects: list[RasterObject]) -> None:
        """A tile is placed at once if it can be, in case the dive is cut short."""
        grid = swath.tile.grid
        png = cv2.imencode(".png", levels)[1].tobytes()
        with self._guard(), self._db:
            row = (id_, grid.angle_rad, grid.resolution_m, _objects_text(objects), png)
            self._db.execute("INSERT INTO tiles VALUES (?, NULL, NULL, ?, ?, ?, ?)", row)
            reckoned = (id_, dive, swath.time_s, *grid.origin_m, grid.angle_rad, grid.resolution_m, *grid.shape)
            self._db.execute("INSERT INTO reckoned VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", reckoned)
            if swath.earth:
                self._place(id_, grid, swath.earth)

    def put_placed(self, tile: Tile, objects: list[RasterObject]) -> None:
        """A tile of a mosaic. It belongs to no dive, and its grid is in this baseline's coordinates already."""
        grid = tile.grid
        png = cv2.imencode(".png", tile.levels)[1].tobytes()
        with self._guard(), self._db:
            row = (tile.number, grid.angle_rad, grid.resolution_m, _objects_text(objects), png)
            self._db.execute("INSERT INTO tiles VALUES (?, NULL, NULL, ?, ?, ?, ?)", row)
            self._index(tile.number, grid)

    def place(self, dive: str, georeference: Georeference) -> None:
        """Place all of a dive's tiles by every fix so far. Until a tile is placed, it cannot be found."""
        with self._guard(), self._db:
            for id_, _, time_s, *rest in self._db.execute("SELECT * FROM reckoned WHERE dive = ?", (dive,)).fetchall():
                if earth := georeference.transform(time_s):
                    self._place(id_, Grid(np.array(rest[:2]), rest[2], rest[3], (rest[4], rest[5])), earth)

    def _place(self, id_: int, grid: Grid, earth: EarthTransform) -> None:
        grid = grid.transformed(earth.plane_from_local)
        shift_m = self.shift_m(replace(earth, plane_from_local=PlanarTransform()), grid.origin_m)
        self._index(id_, grid.moved(shift_m))

    def _index(self, id_: int, placed: Grid) -> None:
        (west, south), (east, north) = placed.bounds_m
        self._db.execute(
            "UPDATE tiles SET east_m = ?, north_m = ?, angle_rad = ? WHERE id = ?",
            (*placed.origin_m, placed.angle_rad, id_),
        )
        self._db.execute("REPLACE INTO extents VALUES (?, ?, ?, ?, ?)", (id_, west, east, south, north))
        self._db.execute("INSERT INTO origin SELECT ?, ? WHERE NOT EXISTS (SELECT * FROM origin)", self.origin or ())

    def _read_tile(self, id_: int) -> tuple[Tile, list[SeabedObject]]:
        with self._guard():
            row = self._db.execute("SELECT * FROM tiles WHERE id = ?", (id_,)).fetchone()
            _, east_m, north_m, angle_rad, resolution_m, objects, png = row
            if (levels := cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)) is None:
                raise BaselineError(f"{self.path} is damaged: tile {id_} cannot be read")
            grid = Grid(np.array([east_m, north_m]), angle_rad, resolution_m, (levels.shape[0], levels.shape[1]))
            is_of_dive = self._db.execute("SELECT 1 FROM reckoned WHERE id = ?", (id_,)).fetchone() is not None
            return Tile(grid, levels, id_, has_look=is_of_dive), grid.placed(_parsed_objects(objects))

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, cv2.error, ValueError, TypeError) as error:
            raise BaselineError(f"cannot use the baseline {self.path}: {error}") from error


def _objects_text(objects: list[RasterObject]) -> str:
    """As the file holds them: JSON rows of x, y, log odds and length, in the tile's pixels."""
    return json.dumps([[found.x_px, found.y_px, found.log_odds, found.length_px] for found in objects])


def _parsed_objects(text: str) -> list[RasterObject]:
    return [RasterObject(*map(float, row)) for row in json.loads(text)]


class Recorder:
    """Adds one dive to a baseline. After a restart, another of the same dive carries on."""

    def __init__(self, baseline: Baseline, networks: Networks, dive: str) -> None:
        self._baseline = baseline
        self._networks = networks
        self._dive = dive
        self._first_id = baseline.first_free_id()
        self.count = 0

    def add(self, swath: Swath) -> None:
        id_ = self._first_id + _SIDE_IDS * SIDES.index(swath.side) + swath.tile.number
        levels = swath.transformed(swath.earth.plane_from_local).tile.levels if swath.earth else swath.tile.levels
        self._baseline.put(id_, self._dive, swath, levels, self._networks.objects(levels))
        self.count += 1

    def finish(self, georeference: Georeference) -> None:
        """Place every tile again, now that the dive's last fix is in."""
        self._baseline.place(self._dive, georeference)

    def close(self) -> None:
        self._baseline.close()
