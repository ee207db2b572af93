"""The result files of comparing two sidescan images."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.files import require_room, write_csv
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
        require_room(folder, 8 * shape[0] * shape[1])  # a mapped file that meets a full disk kills the process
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
        write_csv(self._folder / CHANGES, PixelChange._fields, changes)
        write_csv(self._folder / TILES, ("x0", "y0", "x1", "y1", "alignment_confidence", "method"), self._tiles)
        areas_m2 = {kind.name.lower(): self.areas_m2[kind] for kind in Cover}
        coverage = {"areas_m2": areas_m2, "not_compared": self._not_compared}
        (self._folder / COVERAGE).write_text(json.dumps(coverage), encoding="utf-8")
