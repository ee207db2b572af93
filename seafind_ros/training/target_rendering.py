"""Simulated objects and seabed for the target network, lit by a sonar on the left."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan import levels
from seafind_ros.simulation import acoustics
from seafind_ros.simulation.artefacts import ARTEFACTS
from seafind_ros.simulation.naturals import lump
from seafind_ros.simulation.noise import blotches, log_uniform, pick
from seafind_ros.simulation.relief import Relief, rectangle, rounded, slab, turned

SEABED_PX = (192, 256)
FAR_PX = 5000.0  # from the sonar, so that the grazing angle is the same all over an object


@dataclass(frozen=True)
class Sprite:
    """An object, as what it does to the seabed's echo."""

    lit: Array  # the share of the seabed's own echo that is left
    highlight: Array  # the object's echo, as a multiple of the seabed's
    centre_px: Array
    sizes_px: Array  # in the order of the network's maps: length, width, extent in x and in y, shadow


def _rod(rng: Generator, x: Array, y: Array) -> Relief:
    radius = rng.uniform(0.1, 0.33)
    return rounded(np.minimum(radius - np.abs(y), 3 * (1 - np.abs(x))), radius)


def _cone(rng: Generator, x: Array, y: Array) -> Relief:
    return slab(1 - np.hypot(x, y / rng.uniform(0.6, 1)), 1, rng.uniform(0.1, 0.9))


def _block(rng: Generator, x: Array, y: Array) -> Relief:
    return slab(rectangle(x, y, 0.95, rng.uniform(0.2, 0.8)), 1, rng.uniform(0.02, 0.3))


def _tyre(rng: Generator, x: Array, y: Array) -> Relief:
    radius = rng.uniform(0.15, 0.3)
    return rounded(radius - np.abs(np.hypot(x, y) - 1 + radius), radius)


def _hull(rng: Generator, x: Array, y: Array) -> Relief:
    """A wreck: a pointed outline round a broken deck, or round a hold that has filled with sediment."""
    inside = rng.uniform(0.16, 0.45) * (1 - np.abs(x) ** rng.uniform(2, 6)) - np.abs(y)
    deck = 1 + rng.uniform(0.1, 0.5) * blotches(rng, x.shape, rng.uniform(6, 30), 0.7)
    deck *= 1 - rng.uniform(0, 0.8) * np.minimum((x - rng.uniform(-0.5, 0.5)) ** 2, 1)  # the ends sink in
    if rng.random() < 0.65:
        deck *= np.where(inside > rng.uniform(0.05, 0.14), rng.uniform(0.1, 0.8), 1)
    return Relief(inside, np.clip(inside / 0.05, 0, 1) * deck.clip(0.1), np.zeros_like(x))


SMALL_SHAPES = (*[_rod] * 6, *[_cone] * 3, _block, _block, _tyre, lump, ARTEFACTS["box"], ARTEFACTS["shell"])
LARGE_SHAPES = (*[_hull] * 7, _block, _block, _rod, ARTEFACTS["beams"], ARTEFACTS["lattice"])


def render_object(rng: Generator, *, large: bool) -> Sprite:
    """At twice the resolution, so that thin highlights keep their strength."""
    length_px = log_uniform(rng, 13, 48) if large else float(np.clip(rng.lognormal(np.log(11), 0.42), 3, 28))
    shadow_px = log_uniform(rng, 3, 50) if large else log_uniform(rng, 4, 45) * (length_px / 12) ** 0.3
    reach = int(1.4 * length_px) + 8
    right, down = cv2.split(levels.grid((2 * reach, 2 * (reach + int(shadow_px)))) - (reach - 0.5))
    along, across = turned(right / length_px, down / length_px, rng.uniform(0, 2 * np.pi))
    relief = pick(rng, LARGE_SHAPES if large else SMALL_SHAPES)(rng, along, across)
    cover = np.clip(relief.inside * length_px + 0.8, 0, 1).astype(np.float32)
    body = cover > 0.3
    if body.sum() < 12:
        return render_object(rng, large=large)

    tall_px = length_px * rng.uniform(0.3, 0.7)
    height_px = cover * tall_px * (0.3 + 0.7 * relief.height / (relief.height[body].max() + 1e-6))
    range_px = FAR_PX + np.arange(right.shape[1], dtype=float)
    altitude_px = FAR_PX * tall_px / (2 * shadow_px)
    echo = acoustics.echo(height_px, np.ones_like(cover), range_px, altitude_px, 0, rng.uniform(0.4, 1.2))
    mottle = np.exp(rng.uniform(0, 0.8 if large else 0.4) * blotches(rng, cover.shape, rng.uniform(4, 14), 0.7))
    highlight = echo * cover * mottle
    silted = large and rng.random() < 0.55  # much of an old wreck is no louder than the seabed
    highlight *= (rng.uniform(1.2, 2.6) if silted else log_uniform(rng, 1.3, 8)) / (
        np.percentile(highlight[body], 92) + 0.05
    )
    lit = np.minimum(echo, 1) * (1 - cover)

    blur_px = (rng.uniform(0.6, 1.3), rng.uniform(0.6, 2.0))

    def beam_blurred(plane: Array) -> Array:
        return cv2.GaussianBlur(plane.astype(np.float32), (0, 0), blur_px[0], sigmaY=blur_px[1])[::2, ::2].copy()

    points = cv2.findNonZero(body.astype(np.uint8))
    centre, sides, _ = cv2.minAreaRect(points)
    cast = ((echo < 0.5) & ~body).sum(axis=1).max()
    sizes = np.array([max(sides) + 1, min(sides) + 1, *cv2.boundingRect(points)[2:], cast + 1])
    return Sprite(beam_blurred(lit), beam_blurred(np.minimum(highlight, 14)), np.array(centre) / 2, sizes / 2)


def render_seabed(rng: Generator) -> tuple[Array, bool]:
    """Levels, and whether the ground is rocky."""
    terrain = acoustics.patchy(rng, SEABED_PX, max(0, rng.uniform(-0.1, 0.35)))
    for add in (acoustics.add_ripples, acoustics.add_scours):
        if rng.random() < 0.35:
            add(rng, terrain)
    if rocky := rng.random() < 0.3:
        acoustics.add_reef(rng, terrain)
    ground_m = 30 + terrain.metres_per_px * np.arange(SEABED_PX[1], dtype=np.float32)
    altitude_m, floor = log_uniform(rng, 4, 25), log_uniform(rng, 0.05, 0.5)
    echo = acoustics.echo(terrain.height_m, terrain.backscatter, ground_m, altitude_m, floor).astype(np.float32)
    level = np.log(cv2.GaussianBlur(echo, (0, 0), rng.uniform(0.4, 0.9)))
    grain = cv2.GaussianBlur(rng.standard_normal(SEABED_PX, np.float32), (0, 0), rng.uniform(0.3, 0.8))
    level += log_uniform(rng, 0.05, 0.45) * grain / grain.std()
    return levels.image_levels(np.exp(level)), rocky


def render_interference(rng: Generator, shape: tuple[int, int]) -> Array:
    """What is in the picture but not on the seabed, in nepers."""
    rows, columns = shape

    def by_ping(scale_px: float, roughness: float) -> Array:
        return blotches(rng, (rows, 2), scale_px, roughness)[:, :1]

    marks = np.zeros(shape, np.float32)
    for _ in range(rng.poisson(2)):  # fish, which cast no shadow next to them, and shallow pits
        at = rng.integers(0, (columns, rows)).tolist()
        axes = (int(rng.integers(1, 5)), int(rng.integers(0, 3)))
        cv2.ellipse(marks, at, axes, rng.uniform(0, 180), 0, 360, (rng.uniform(-0.5, 1.3),), cv2.FILLED)
    level: Array = cv2.GaussianBlur(marks, (0, 0), 0.7).astype(np.float32)

    # Roll darkens whole pings, and the more so from some range on.
    range_px = np.arange(columns) - rng.uniform(0, columns)
    onset = 1 + rng.uniform(-1, 1) * np.tanh(range_px / rng.uniform(10, 60))
    level += log_uniform(rng, 0.03, 0.22) * by_ping(rng.uniform(8, 30), 0.6) * onset
    for _ in range(rng.poisson(0.8)):  # returns from the surface, which waves bend and break up
        path = rng.uniform(0, columns) + rng.uniform(0, 3.5) * by_ping(log_uniform(rng, 8, 80), 0.5)
        strength = rng.uniform(0.3, 1.4) * (1 + rng.uniform(0, 0.5) * by_ping(rng.uniform(5, 30), 0.6)).clip(0)
        level += strength * np.exp(-(((np.arange(columns) - path) / log_uniform(rng, 0.8, 3)) ** 2))
    if rng.random() < 0.35:  # next to nadir, roll moves the side lobes and the main lobe's edge, and dims what is past
        roll = by_ping(rng.uniform(12, 40), 0.35)
        beyond = (np.arange(columns) - rng.uniform(0, columns / 2) - rng.uniform(1, 7) * roll) / rng.uniform(8, 22)
        level += rng.uniform(0.1, 0.5) * np.sin(rng.uniform(5, 12) * beyond) * np.exp(-((beyond + 0.5) ** 2))
        level += rng.uniform(0, 0.7) * np.tanh(4 * beyond) * np.exp(-(beyond**2))
        level -= rng.uniform(0, 0.35) * roll * np.exp(-(((beyond - 1) / 1.2) ** 2))
    return level
