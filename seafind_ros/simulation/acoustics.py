"""Seabed as a sonar sees it: height and backscatter, lit from one side."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan.levels import grid
from seafind_ros.simulation.naturals import lump
from seafind_ros.simulation.noise import blotches, log_uniform
from seafind_ros.simulation.painting import surroundings
from seafind_ros.simulation.relief import Shape, turned


@dataclass(frozen=True)
class Terrain:
    height_m: Array
    backscatter: Array
    metres_per_px: float = 0.1

    def copy(self) -> "Terrain":
        return Terrain(self.height_m.copy(), self.backscatter.copy(), self.metres_per_px)

    def put(
        self,
        rng: Generator,
        shape: Shape,
        centre_px: tuple[float, float],
        length_m: float,
        height_m: float,
        gain: float,
    ) -> None:
        """Stand an object on the seabed, `gain` times as reflective as the ground around it."""
        half = length_m / self.metres_per_px / 2
        window, x, y = surroundings(self.height_m.shape, centre_px, half, rng.uniform(0, 2 * np.pi))
        relief = shape(rng, x, y)
        cover = np.clip(relief.inside * half + 0.9, 0, 1)
        self.height_m[window] += cover * height_m * (0.4 + 0.6 * relief.height / (relief.height.max() + 1e-6))
        around = self.backscatter[window]
        own = gain * (around.mean() if rng.random() < 0.6 else around)
        self.backscatter[window] += cover * (own - around)


def patchy(rng: Generator, shape: tuple[int, int], strength: float) -> Terrain:
    """Level sediment with patches of backscatter. A strength of 0 makes it featureless."""
    field = blotches(rng, shape, log_uniform(rng, 8, 70), rng.uniform(0.5, 0.95))
    if rng.random() < 0.4:  # sharp borders between sediments
        field = 0.4 * field + np.tanh(4 * blotches(rng, shape, log_uniform(rng, 20, 120), 0.5))
    return Terrain(np.zeros(shape, np.float32), np.exp(strength * field))


def add_ripples(rng: Generator, terrain: Terrain) -> None:
    shape = terrain.height_m.shape
    wavelength_px = log_uniform(rng, 5, 25)
    right, down = cv2.split(grid(shape))
    across_crests_px = turned(right, down, rng.uniform(0, np.pi))[0]
    meander = 2.5 * blotches(rng, shape, 4 * wavelength_px, 0.4)
    phase = across_crests_px * (2 * np.pi / wavelength_px) + meander
    ripples_m = np.sin(phase) * wavelength_px * log_uniform(rng, 0.0005, 0.006)
    rippled = np.clip(blotches(rng, shape, 120, 0.3) + 1, 0, 1)
    terrain.height_m[:] += ripples_m * rippled


def add_scours(rng: Generator, terrain: Terrain) -> None:
    """Trawl and anchor marks."""
    marks = np.zeros_like(terrain.height_m)
    for _ in range(rng.poisson(marks.size / 2500) + 1):
        start = rng.uniform(0, 1, 2) * marks.shape[::-1]
        heading = rng.uniform(0, 7) + np.linspace(0, rng.normal(0, 0.7), 12)
        path = start + np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]), axis=0) * rng.uniform(4, 25)
        cv2.polylines(
            marks,
            [path.astype(np.int32)],
            isClosed=False,
            color=(rng.uniform(-1, 0.5),),
            thickness=int(rng.integers(1, 4)),
        )
    terrain.height_m[:] += cv2.GaussianBlur(marks, (0, 0), 1) * log_uniform(rng, 0.01, 0.08)


def add_reef(rng: Generator, terrain: Terrain) -> None:
    """Outcrops and stones, whose shadows swing with the look angle."""
    shape = terrain.height_m.shape
    rock = np.clip(blotches(rng, shape, log_uniform(rng, 12, 70), rng.uniform(0.4, 0.7)) - rng.uniform(0, 1.2), 0, 1.5)
    terrain.height_m[:] += rock * log_uniform(rng, 0.1, 0.9)
    terrain.backscatter[:] *= 1 + np.minimum(4 * rock, 1) * rng.uniform(0, 1.5)
    for _ in range(rng.poisson(rock.size * rng.uniform(0, 1) / 1200)):
        length_m = log_uniform(rng, 0.25, 1.6)
        centre = (rng.uniform(0, shape[1]), rng.uniform(0, shape[0]))
        terrain.put(rng, lump, centre, length_m, length_m * rng.uniform(0.15, 0.5), rng.uniform(1, 2.5))


def echo(
    height_m: Array, backscatter: Array, ground_m: Array, altitude_m: float, floor: float, facets: float = 0.7
) -> Array:
    """The return along each row, for a sonar to its left.

    Level ground returns its backscatter, and a shadow `floor` times that. `facets` is the exponent by which a slope
    that faces the sonar returns more.
    """
    depression = (altitude_m - height_m) / ground_m
    # A point is in shadow by as much as it lies below the lowest ray that clears all nearer ground.
    hidden_m = (depression - np.minimum.accumulate(depression, axis=-1)) * ground_m
    slope = np.gradient(height_m, ground_m, axis=-1)
    facing = np.clip((slope / np.maximum(depression, 0.05) + 1) / np.sqrt(1 + slope**2), 0, 8) ** facets
    return backscatter * (floor + (1 - floor) * facing * np.clip(1 - hidden_m / 0.02, 0, 1))
