"""The steps that compare two passes. A setting can put the sidescan paper's in their place."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

from seafind_ros.core.arrays import Array
from seafind_ros.core.settings import Settings
from seafind_ros.sidescan import levels
from seafind_ros.sidescan.networks import Networks
from seafind_ros.sidescan.objects import RasterObject
from seafind_ros.sidescan.registration.alignment import Alignment, align

PAPER_CHAIN = "seafind_ros.papers.sidescan:PaperChain"


class Chain(Protocol):
    networks: Networks

    def align(self, fixed: Array, moving: Array, *, fine: bool = True) -> tuple[Alignment, Array]:
        """The alignment, and `moving` on the pixels of `fixed`. `moving` is the wider, by a margin all round."""

    def changes(self, first: Array, second: Array) -> tuple[list[RasterObject], list[RasterObject]]:
        """What only the first of two aligned rasters holds, and what only the second does."""


class DefaultChain:
    def __init__(self, model: Path | None, settings: Settings) -> None:
        self.networks = Networks(model, settings.inference)

    def align(self, fixed: Array, moving: Array, *, fine: bool = True) -> tuple[Alignment, Array]:
        alignment = align(fixed, moving, self.networks if fine else None)
        return alignment, levels.moved(moving, alignment.flow)

    def changes(self, first: Array, second: Array) -> tuple[list[RasterObject], list[RasterObject]]:
        return self.networks.changes(first, second)


def open_chain(model: Path | None, settings: Settings) -> Chain:
    """The chain that the settings name."""
    if settings.sidescan.alignment == settings.sidescan.detector == "seafind":
        return DefaultChain(model, settings)
    return resolve_name(PAPER_CHAIN)(model, settings)
