"""Finds the contacts near a place, however many there are."""

from collections import defaultdict
from heapq import nsmallest
from itertools import product
from math import ceil

CELL_M = 20.0

Cell = tuple[int, int]


class SpatialIndex:
    def __init__(self) -> None:
        self._cells = defaultdict[Cell, set[int]](set)
        self._discs: dict[int, tuple[complex, float]] = {}
        self._widest_m = 0.0

    def put(self, id_: int, centre_m: complex, radius_m: float) -> None:
        self.remove(id_)
        self._discs[id_] = (centre_m, radius_m)
        self._cells[_cell(centre_m)].add(id_)
        self._widest_m = max(self._widest_m, radius_m)

    def remove(self, id_: int) -> None:
        if disc := self._discs.pop(id_, None):
            self._cells[_cell(disc[0])].discard(id_)

    def near(self, place_m: complex, reach_m: float) -> list[int]:
        """The ids whose discs come within this reach, in order."""
        (x, y), span = _cell(place_m), ceil((reach_m + self._widest_m) / CELL_M)
        if (2 * span + 1) ** 2 > len(self._cells):
            ids = set(self._discs)
        else:
            cells = product(range(x - span, x + span + 1), range(y - span, y + span + 1))
            ids = set().union(*(self._cells.get(cell, ()) for cell in cells))
        return sorted(id_ for id_ in ids if abs(self._discs[id_][0] - place_m) <= reach_m + self._discs[id_][1])

    def nearest(self, place_m: complex, reach_m: float, count: int) -> list[int]:
        return nsmallest(count, self.near(place_m, reach_m), key=lambda id_: abs(self._discs[id_][0] - place_m))


def _cell(place_m: complex) -> Cell:
    return int(place_m.real // CELL_M), int(place_m.imag // CELL_M)
