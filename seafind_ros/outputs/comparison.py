"""The result files of comparing two sidescan images."""

import csv
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.coverage import Cover, outlines
from seafind_ros.sidescan.change.mosaics import ComparedTile, PixelChange

CHANGES, FLOW, TILES, COVERAGE = "changes.csv", "flow.npy", "tiles.csv", "coverage.json"
RESULTS = (CHANGES, FLOW, TILES, COVERAGE)
OUTLINE_PX = 4  # the step of the outlines of ground that was not compared


class ComparisonFiles:
    """Takes the tiles one by one, so that no image is ever held whole."""

    def __init__(self, folder: Path, shape: tuple[int, int], pixel_m: Array) -> None:
        self._folder = folder
        self._pixel_m2 = pixel_m.prod()
        self._flow = np.lib.format.open_memmap(folder / FLOW, "w+", np.float32, (*shape, 2))
        self._tiles: list[tuple[Any, ...]] = []
        self._not_compared: list[dict[str, Any]] = []
        self.areas_m2 = Counter[Cover]()

    def add(self, tile: ComparedTile) -> None:
        core = tile.core
        self._flow[core.y0 : core.y1, core.x0 : core.x1] = tile.flow()
        self._tiles.append((*core, round(tile.result.confidence, 3), tile.result.method))
        cover = tile.cover()
        for kind in Cover:
            self.areas_m2[kind] += round(np.count_nonzero(cover == kind) * self._pixel_m2)
            if kind == Cover.COMPARED:
                continue
            for patch in outlines(cover[::OUTLINE_PX, ::OUTLINE_PX] == kind):
                rings = [(OUTLINE_PX * ring + core.corner).tolist() for ring in patch]
                self._not_compared.append({"reason": kind.name.lower(), "rings": rings})

    def finish(self, changes: list[PixelChange]) -> None:
        del self._flow  # which closes its file
        _write_csv(self._folder / CHANGES, PixelChange._fields, changes)
        _write_csv(self._folder / TILES, ("x0", "y0", "x1", "y1", "alignment_confidence", "method"), self._tiles)
        areas_m2 = {kind.name.lower(): self.areas_m2[kind] for kind in Cover}
        coverage = {"areas_m2": areas_m2, "not_compared": self._not_compared}
        (self._folder / COVERAGE).write_text(json.dumps(coverage), encoding="utf-8")


def _write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
