"""A simulated sidescan over a patch of seabed that stays the same from dive to dive."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.simulation import acoustics
from seafind_ros.simulation.artefacts import ARTEFACTS

METRES_PER_PX = 0.1
STEP_M = 0.05  # of ground range
SEABED_SEED = 3


@dataclass(frozen=True)
class Echoer:
    """An object that stands proud of the seabed."""

    shape: str
    east_m: float
    north_m: float
    length_m: float = 1.2
    height_m: float = 0.5


@dataclass(frozen=True)
class Sonar:
    objects: tuple[Echoer, ...] = ()
    texture: float = 0.3  # 0 is featureless sand
    range_m: float = 30.0
    samples: int = 600  # a side
    rate_hz: float = 15.0
    extent_m: float = 150.0  # of the square of seabed about the origin; beyond it, the seabed is mirrored
    raw: bool = False  # a RawSonarImage for each side, rather than a SidescanPing


class SonarSimulator:
    def __init__(self, sonar: Sonar, speckle_seed: int) -> None:
        self._sonar = sonar
        self._speckle_rng = np.random.default_rng(speckle_seed)
        rng = np.random.default_rng(SEABED_SEED)
        side_px = int(sonar.extent_m / METRES_PER_PX)
        terrain = acoustics.patchy(rng, (side_px, side_px), sonar.texture)
        if sonar.texture:
            acoustics.add_scours(rng, terrain)
        for target in sonar.objects:
            x, y = self._to_px(np.array([target.east_m, target.north_m]))
            own_rng = np.random.default_rng([int(x), int(y)])  # so that it is the same object in every dive
            terrain.put(own_rng, ARTEFACTS[target.shape], (x, y), target.length_m, target.height_m, 2.5)
        self._ground = np.dstack([terrain.height_m, terrain.backscatter])

    def ping(self, map_from_sonar: Array, altitude_m: float) -> list[Array]:
        """Port and starboard samples, with a ringing near field, quiet water, a beam pattern and speckle."""
        sonar = self._sonar
        ground_m = np.arange(STEP_M, sonar.range_m, STEP_M)
        height_m, backscatter = self._profiles(map_from_sonar, altitude_m, ground_m)
        beam_loss = 1 + ((ground_m / altitude_m - 1.5) / 4) ** 2
        echoes = acoustics.echo(height_m, backscatter, ground_m, altitude_m, 0.1) / beam_loss

        slant_m = (np.arange(sonar.samples) + 0.5) * sonar.range_m / sonar.samples
        water_column = 0.03 + 2 * np.exp(-slant_m / 0.2)
        sides = []
        for by_ground_range in echoes:
            by_slant_range = np.interp(slant_m, np.hypot(ground_m, altitude_m), by_ground_range, left=0)
            speckle = self._speckle_rng.gamma(6, 100, sonar.samples)
            sides.append(((by_slant_range + water_column) * speckle).astype(np.float32))
        return sides

    def _profiles(self, map_from_sonar: Array, altitude_m: float, ground_m: Array) -> Sequence[Array]:
        """Height and backscatter at these ground ranges. Each has a row for port and one for starboard."""
        forward = map_from_sonar[:3, 0]
        nadir_m = map_from_sonar[:2, 3] + altitude_m * forward[2] * forward[:2]  # pitch moves the beam along the track
        port = np.array([-forward[1], forward[0]]) / np.hypot(*forward[:2])
        points_px = self._to_px(nadir_m + np.array([port, -port])[:, None] * ground_m[:, None]).astype(np.float32)
        return cv2.split(cv2.remap(self._ground, points_px, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT))

    def _to_px(self, metres: Array) -> Array:
        return (metres + self._sonar.extent_m / 2) / METRES_PER_PX
