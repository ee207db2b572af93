"""What a user's examples have taught a model, on top of all that the general one knows.

Wanted things only ever raise a score, and rejected ones lower only what looks very like them. So neither can cost
what the model found before.
"""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import ModelError
from seafind_ros.core.files import write_npz

MIN_PROBE_LOG_ODDS = -1.5  # A patch's score is raised from here up.
MAX_BONUS = 12.0  # log odds
# A patch's score is lowered more and more between these cosines with a rejected patch's features.
ALIKE_COSINE = 0.55
SAME_COSINE = 0.7
MAX_PENALTY = 14.0  # log odds


def _nothing() -> Array:
    return np.zeros(0, np.float32)


@dataclass(frozen=True)
class Examples:
    """The arrays are over the deep encoder's features."""

    probe: Array = field(default_factory=_nothing)  # the weights of a logistic regression for the wanted things
    bias: float = 0.0
    reach: float = 1.0  # sigma, in patches, over which its log odds are pooled
    gain: float = 1.0
    seabed: Array = field(default_factory=_nothing)  # the site's mean, which cosines are taken about
    rejected: Array = field(default_factory=_nothing)  # a unit vector for each of some patches of the rejected things

    def applied(self, features: Array, made: Array, novelty: Array) -> tuple[Array, Array]:
        """The two maps of log odds, raised for wanted things and lowered for rejected ones."""
        size = made.shape[::-1]
        bonus = np.zeros_like(made)
        if self.probe.size:
            bonus = cv2.resize((self.gain * self.evidence(features)).clip(0, MAX_BONUS), size)
        if not self.rejected.size:
            return made + bonus, novelty
        likeness = (directions(features, self.seabed) @ self.rejected.T).max(axis=2)
        rejection = ((likeness - ALIKE_COSINE) / (SAME_COSINE - ALIKE_COSINE)).clip(0, 1)
        rejection = cv2.resize(cv2.dilate(rejection, np.ones((3, 3))), size) * (1 - bonus / 2).clip(0)
        return made + bonus - MAX_PENALTY * rejection, novelty * (1 - rejection)

    def evidence(self, features: Array) -> Array:
        """For each patch; above 0 where it may be a wanted thing."""
        return cv2.GaussianBlur(features @ self.probe + np.float32(self.bias - MIN_PROBE_LOG_ODDS), (0, 0), self.reach)

    def save(self, path: Path) -> None:
        write_npz(path, asdict(self))

    @staticmethod
    def load(path: Path) -> "Examples":
        try:
            with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
                bias, reach, gain = (float(file[name]) for name in ("bias", "reach", "gain"))
                return Examples(file["probe"], bias, reach, gain, file["seabed"], file["rejected"])
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile, NotImplementedError) as error:
            raise ModelError(f"{path} is damaged") from error


def directions(features: Array, origin: Array) -> Array:
    centred = features - origin
    return np.asarray(centred / (np.linalg.norm(centred, axis=-1, keepdims=True) + 1e-6))
