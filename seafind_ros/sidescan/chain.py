"""The steps that compare two passes. The paper's methods replace some of them."""

from pathlib import Path

from seafind_ros.core.arrays import Array
from seafind_ros.core.settings import Settings
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.alignment import Alignment, align
from seafind_ros.sidescan.networks import Networks


class Chain:
    def __init__(self, model: Path | None, settings: Settings) -> None:
        self.networks = Networks(model, settings.inference)

    def align(self, fixed: Array, moving: Array, *, fine: bool = True) -> tuple[Alignment, Array]:
        """The alignment, and `moving` on the pixels of `fixed`. `moving` is the wider, by a margin all round."""
        alignment = align(fixed, moving, self.networks if fine else None)
        return alignment, levels.moved(moving, alignment.flow)

    def changes(self, first: Array, second: Array) -> tuple[Array, Array]:
        """What only the first of two aligned rasters holds, and what only the second does."""
        return self.networks.changes(first, second)
