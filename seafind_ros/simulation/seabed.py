"""Pictures of synthetic habitats, as float BGR in 0..1."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.simulation.animals import mussel
from seafind_ros.simulation.naturals import crust, frond, lump
from seafind_ros.simulation.noise import any_colour, blotches, log_uniform, mix
from seafind_ros.simulation.painting import Finish, any_light, paint
from seafind_ros.simulation.relief import Shape, turned


def _sediment(rng: Generator, shape: tuple[int, int], colour: tuple[float, float, float], grain: float) -> Array:
    tone = 1 + 0.07 * blotches(rng, shape, 150, 0.7) + grain * blotches(rng, shape, 5, 1.0)
    return np.asarray(tone[..., None] * np.array(colour, np.float32) * rng.uniform(0.85, 1.15))


def _scatter(rng: Generator, picture: Array, shape: Shape, every_px: float, sizes_px: tuple[float, float]) -> None:
    """Scatter objects of one shape, in the seabed's own colours."""
    height, width = picture.shape[:2]
    ambient = np.array(cv2.mean(picture)[:3], np.float32)
    light = any_light(rng)
    for _ in range(rng.poisson(height * width / every_px**2)):
        colour = (0.8 * ambient + 0.2 * any_colour(rng)) * log_uniform(rng, 0.5, 1.5)
        finish = Finish(colour, colour * 0.7, mottling=0.15, gloss=0, fouled=rng.uniform(0, 0.5), light=light)
        centre = (rng.uniform(0, width), rng.uniform(0, height))
        paint(rng, picture, shape, centre, log_uniform(rng, *sizes_px), rng.uniform(0, 7), finish)


def sand(rng: Generator, shape: tuple[int, int]) -> Array:
    picture = _sediment(rng, shape, (0.52, 0.58, 0.58), rng.uniform(0.03, 0.08))
    down, right = np.indices(shape, np.float32)
    wavelength = rng.uniform(25, 110)
    phase = turned(right, down, rng.uniform(0, np.pi))[0] * (2 * np.pi / wavelength)
    phase += rng.uniform(1, 2.5) * blotches(rng, shape, 3 * wavelength, 0.35)
    picture *= (1 + rng.uniform(0.02, 0.15) * (np.sin(phase) + 0.35 * np.sin(2 * phase)))[..., None]
    _scatter(rng, picture, lump, 130, (4, 22))
    return picture


def mud(rng: Generator, shape: tuple[int, int]) -> Array:
    picture = _sediment(rng, shape, (0.36, 0.41, 0.4), rng.uniform(0.015, 0.04))
    picture *= (1 - 0.5 * np.clip(blotches(rng, shape, 14, 0.4) - 2.3, 0, 1))[..., None]  # burrows
    _scatter(rng, picture, crust, 220, (8, 50))
    return picture


def reef(rng: Generator, shape: tuple[int, int]) -> Array:
    picture = _sediment(rng, shape, (0.38, 0.41, 0.36), 0.14)
    for _ in range(6):
        growth = np.clip(3 * (blotches(rng, shape, log_uniform(rng, 12, 70), 0.7) - rng.uniform(1, 1.8)), 0, 0.8)
        picture = mix(picture, picture * (0.4 + 1.3 * any_colour(rng, 0.7)), growth)
    picture *= (1 + 0.3 * np.gradient(8 * blotches(rng, shape, 40, 0.5), axis=0)).clip(0.3, 1.6)[..., None]
    _scatter(rng, picture, lump, 90, (8, 70))
    return picture


def gravel(rng: Generator, shape: tuple[int, int]) -> Array:
    picture = _sediment(rng, shape, (0.36, 0.4, 0.41), 0.08)
    for tone in (0.45, 1.4, 0.7, 2.0):  # pebbles, then shell hash
        field = blotches(rng, shape, log_uniform(rng, 4, 14), 0.5)
        bits = np.clip(4 * (field - rng.uniform(1.4, 1.6 + tone / 2)), 0, 1)
        picture = mix(picture, picture * tone * (0.85 + 0.3 * any_colour(rng, 0.6)), bits)
    _scatter(rng, picture, mussel, 200, (8, 30))
    return picture


def weed(rng: Generator, shape: tuple[int, int]) -> Array:
    picture = _sediment(rng, shape, (0.24, 0.38, 0.3), 0.12)
    _scatter(rng, picture, frond, 45, (30, 130))
    return picture


HABITATS: dict[str, Callable[[Generator, tuple[int, int]], Array]] = {
    habitat.__name__: habitat for habitat in (sand, mud, reef, gravel, weed)
}
