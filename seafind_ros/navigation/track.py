"""The vehicle's path, and the distance run along it."""

from array import array
from bisect import bisect_right
from math import dist

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.navigation.history import SET_BACK_NS

STEP_M = 0.5  # coarse enough that jitter while hovering adds no distance
COLUMNS = 5  # stamp, distance run, east, north, up


class Track:
    """Packed, since a long dive has tens of thousands of points. Stamps are kept on a clock that never goes back."""

    def __init__(self) -> None:
        self._values = array("d")
        self._set_back_ns = 0.0

    def __len__(self) -> int:
        return len(self._values) // COLUMNS

    def add(self, stamp_ns: int, position_m: list[float]) -> None:
        if not self._values:
            self._values.extend([stamp_ns, 0.0, *position_m])
            return
        last_ns, run_m, *last_m = self._values[-COLUMNS:]
        if stamp_ns + self._set_back_ns < last_ns - SET_BACK_NS:
            self._set_back_ns = last_ns - stamp_ns
        if stamp_ns + self._set_back_ns > last_ns and (step_m := dist(position_m, last_m)) >= STEP_M:
            self._values.extend([stamp_ns + self._set_back_ns, run_m + step_m, *position_m])

    def run_m(self, stamp_ns: int | None = None) -> float:
        """The distance run by this stamp, or by now."""
        index = len(self)
        if stamp_ns is not None:
            index = bisect_right(
                range(index), stamp_ns + self._set_back_ns, key=lambda row: self._values[row * COLUMNS]
            )
        return self._values[max(index - 1, 0) * COLUMNS + 1] if self._values else 0.0

    def rows(self, start: int = 0) -> Array:
        return np.array(self._values[max(start, 0) * COLUMNS :]).reshape(-1, COLUMNS)

    def extend(self, rows: Array) -> None:
        self._values.extend(rows.ravel().tolist())
