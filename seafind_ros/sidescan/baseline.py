"""The baseline: an earlier survey's tiles and objects in one SQLite file, indexed by position."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import pymap3d

from seafind_ros.arrays import Array
from seafind_ros.errors import BaselineError
from seafind_ros.navigation.tie import Anchor, Tie
from seafind_ros.sidescan.networks import Networks
from seafind_ros.sidescan.swaths import Swath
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

    def shift_m(self, anchor: Anchor, near_m: Array) -> Array:
        """What to add to a dive's odometry, near this place, to get the baseline's coordinates by navigation alone."""
        self.origin = self.origin or anchor.origin
        latitude, longitude = anchor.geodetic(near_m)
        return np.array(pymap3d.geodetic2enu(latitude, longitude, 0, *self.origin, 0)[:2]) - near_m

    @property
    def anchor(self) -> Anchor:
        return Anchor(self.origin or (0, 0), np.zeros(2), 0.0)

    @property
    def bounds_m(self) -> tuple[Array, Array]:
        west, south, east, north = self._db.execute(
            "SELECT min(west), min(south), max(east), max(north) FROM extents"
        ).fetchone()
        return np.array([west, south]), np.array([east, north])

    def near(self, grid: Grid) -> list[Tile]:
        """The tiles that may touch a grid, in the order that they were made."""
        (west, south), (east, north) = (corner.tolist() for corner in grid.bounds_m)
        query = "SELECT id FROM extents WHERE east >= ? AND west <= ? AND north >= ? AND south <= ? ORDER BY id"
        with self._guard():
            return [self.tile(id_)[0] for (id_,) in self._db.execute(query, (west, east, south, north)).fetchall()]

    def objects(self, tile: Tile) -> Array:
        """East, north, log odds and length in metres of each object that this tile shows."""
        return self.tile(tile.number)[1]

    def close(self) -> None:
        self._db.close()

    def first_free_id(self) -> int:
        return (self._db.execute("SELECT coalesce(max(id), 0) FROM tiles").fetchone()[0] // _DIVE_IDS + 1) * _DIVE_IDS

    def put(self, id_: int, tile: Tile, objects: list[list[float]]) -> None:
        png = cv2.imencode(".png", tile.levels)[1].tobytes()
        with self._guard(), self._db:
            row = (id_, tile.grid.angle_rad, tile.grid.resolution_m, json.dumps(objects), png)
            self._db.execute("INSERT INTO tiles VALUES (?, NULL, NULL, ?, ?, ?, ?)", row)

    def place(self, placings: list[tuple[int, Grid, Anchor]]) -> None:
        """Say where stored tiles lie, from their grids in odometry. Until then, none can be found."""
        with self._guard(), self._db:
            for id_, grid, anchor in placings:
                placed = grid.moved(self.shift_m(anchor, grid.origin_m))
                (west, south), (east, north) = placed.bounds_m
                self._db.execute("UPDATE tiles SET east_m = ?, north_m = ? WHERE id = ?", (*placed.origin_m, id_))
                self._db.execute("REPLACE INTO extents VALUES (?, ?, ?, ?, ?)", (id_, west, east, south, north))
            if self.origin:
                self._db.execute("INSERT INTO origin SELECT ?, ? WHERE NOT EXISTS (SELECT * FROM origin)", self.origin)

    def _read_tile(self, id_: int) -> tuple[Tile, Array]:
        _, east_m, north_m, angle_rad, resolution_m, objects, png = self._db.execute(
            "SELECT * FROM tiles WHERE id = ?", (id_,)
        ).fetchone()
        if (levels := cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE)) is None:
            raise BaselineError(f"{self.path} is damaged: tile {id_} cannot be read")
        grid = Grid(np.array([east_m, north_m]), angle_rad, resolution_m, (levels.shape[0], levels.shape[1]))
        return Tile(grid, levels, id_), grid.placed(np.array(json.loads(objects)).reshape(-1, 4))

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise BaselineError(f"cannot use the baseline {self.path}: {error}") from error


class Recorder:
    """Adds one dive to a baseline."""

    def __init__(self, baseline: Baseline, networks: Networks) -> None:
        self._baseline, self._networks, self._first_id = baseline, networks, baseline.first_free_id()
        self.recorded: list[tuple[int, Grid, float]] = []

    def add(self, swath: Swath) -> None:
        tile = swath.tile
        id_ = self._first_id + _SIDE_IDS * (swath.side == "right") + tile.number
        self._baseline.put(id_, tile, self._networks.objects(tile.levels).tolist())
        self.recorded.append((id_, tile.grid, swath.run_m))
        if swath.anchor:  # at once, in case the dive is cut short
            self._baseline.place([(id_, tile.grid, swath.anchor)])

    def finish(self, tie: Tie) -> None:
        """Place every tile again, now that the dive's last fix is in."""
        self._baseline.place(
            [(id_, grid, anchor) for id_, grid, run_m in self.recorded if (anchor := tie.anchor(run_m))]
        )
