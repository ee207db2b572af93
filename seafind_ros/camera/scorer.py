"""What the detector asks of a model: to encode pictures, and to score their patches against a density."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np

from seafind_ros.camera.density import Density
from seafind_ros.camera.visibility import Visibility
from seafind_ros.core.arrays import Array


@dataclass(frozen=True)
class Scores:
    """Maps of one view, in rows and columns of patches."""

    made: Array  # log odds that the patch is a made thing, by its looks
    novelty: Array  # further log odds, for being unlike this dive's seabed
    rigid: Array  # log odds that it is a part of a rigid thing, which hold on a plain surface too
    overlay: Array  # whether text, a logo, a bar or a laser dot hides it
    visibility: Visibility  # of the whole view

    @property
    def anomaly(self) -> Array:
        return np.ascontiguousarray(self.made + self.novelty, np.float32)


class Encoding(Protocol):
    """What a scorer makes of a picture before it consults the density."""

    @property
    def grid(self) -> tuple[int, ...]:
        """The picture's rows and columns of patches."""

    @property
    def latent(self) -> Array:
        """One vector for the whole picture."""


EncodingT = TypeVar("EncodingT", bound=Encoding)


@runtime_checkable
class Scorer(Protocol[EncodingT]):
    provider: str  # what it runs on, such as cpu or cuda
    batch: int  # how many pictures it is best given at once

    @property
    def trouble(self) -> str:
        """What has gone wrong with inference that the user should know of; empty if nothing has."""

    def prior_density(self) -> Density:
        """The density and the threshold that a dive starts from."""

    def encode(self, pictures: Sequence[Array]) -> list[EncodingT]:
        """This must not depend on the dive so far, since a replay runs it ahead on other threads."""

    def score(
        self, code: EncodingT, density: Density, valid: Array | None = None
    ) -> tuple[Scores, Mapping[str, Array]]:
        """The scores, and the patches' vectors for each of the density's Gaussians.

        `valid` marks the patches that are known to show seabed.
        """
