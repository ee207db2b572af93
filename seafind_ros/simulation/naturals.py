"""Shapes of things that belong on the seabed, and must raise no alarm."""

import numpy as np
from numpy.random import Generator

from seafind_ros.arrays import Array
from seafind_ros.simulation.noise import blotches
from seafind_ros.simulation.relief import Relief, Shape, from_grid, rounded, slab


def _bumps(rng: Generator, x: Array, across: float) -> Array:
    """Noise with features `across` wide in the shape's own units."""
    step = max(float(np.hypot(x[0, 1] - x[0, 0], x[1, 0] - x[0, 0])), 1e-3)
    return blotches(rng, x.shape, max(across / step, 2))


def lump(rng: Generator, x: Array, y: Array) -> Relief:
    """A stone, sponge or coral head."""
    y = y / rng.uniform(0.4, 1)
    bearing, wobble = np.arctan2(y, x), rng.uniform(0.08, 0.25)
    lobes = sum(wobble / k**0.8 * rng.normal() * np.sin(k * bearing + rng.uniform(0, 6)) for k in range(2, 9))
    inside = 0.8 + lobes - np.hypot(x, y) + rng.uniform(0, 0.06) * _bumps(rng, x, 0.3)
    body = rounded(inside, rng.uniform(0.1, 0.7)) if rng.random() < 0.6 else slab(inside, rng.uniform(0, 0.1), 0.1)
    return body.embossed(rng.uniform(0, 0.06) * _bumps(rng, x, 0.5))


def crust(rng: Generator, x: Array, y: Array) -> Relief:
    """An encrusting patch or a tuft of weed."""
    inside = 0.6 - np.hypot(x, y) + rng.uniform(0.12, 0.3) * _bumps(rng, x, rng.uniform(0.3, 1))
    return slab(inside, 0.05, 0.1).embossed(0.03 * _bumps(rng, x, 0.3)).marked(_bumps(rng, x, 0.2) > 1.2)


def star(rng: Generator, x: Array, y: Array) -> Relief:
    """A starfish, or with many arms an urchin or anemone."""
    radius, arms = np.hypot(x, y), int(rng.choice([5, 5, 5, 6, 14, 30]))
    bearing = np.arctan2(y, x) + rng.uniform(0.03, 0.15) * radius * _bumps(rng, x, 1.0)
    arm = rng.uniform(0.6, 1.4) / arms * (1 - radius) - radius * from_grid(bearing, 2 * np.pi / arms)
    return rounded(np.maximum(arm, rng.uniform(0.1, 0.25) + arms / 100 - radius), 0.15)


def fish(rng: Generator, x: Array, y: Array) -> Relief:
    y = y - rng.uniform(-0.25, 0.25) * np.sin(2 * x + rng.uniform(0, 6))
    girth = rng.uniform(0.12, 0.4)
    half = girth * np.maximum(1 - ((x - 0.1) / 0.9) ** 2, 0) ** 0.7 * (1 + 0.4 * x)
    tail = np.minimum((-0.65 - x) * rng.uniform(0.2, 0.7) - np.abs(y), x + 1)
    fins = 0.09 - np.hypot((x - 0.4 + np.abs(y) / 2) * 0.7, np.abs(y) - girth * 1.2)
    body = rounded(np.minimum(half - np.abs(y), 1 - np.abs(x)), girth) | slab(np.maximum(tail, fins), 0.02)
    return body.marked(_bumps(rng, x, 0.15) > rng.uniform(0.5, 3))


def frond(rng: Generator, x: Array, y: Array) -> Relief:
    """A blade of kelp, a sea whip or a sea cucumber."""
    y = y - rng.uniform(0.1, 0.3) * np.sin(rng.uniform(1.5, 4) * x + rng.uniform(0, 6))
    half = rng.uniform(0.04, 0.3)
    inside = half * (1 - x**2 + 0.25 * _bumps(rng, x, 0.4)) - np.abs(y)
    return rounded(inside, half).embossed(0.03 * _bumps(rng, x, 0.3))


def scallop(rng: Generator, x: Array, y: Array) -> Relief:
    fan = np.arctan2(y, x + 0.8)
    inside = np.minimum(0.85 - np.hypot(x, y / rng.uniform(0.6, 1)), (x + 0.9 - 0.7 * np.abs(y)) * 0.7)
    body = slab(inside + 0.03 * _bumps(rng, x, 0.4), 0.15, 0.6).embossed(0.006 * np.sin(rng.uniform(20, 40) * fan))
    return body.marked(_bumps(rng, x, 0.6) > 0.7)


NATURALS: tuple[Shape, ...] = (lump, lump, lump, lump, crust, crust, star, fish, frond, scallop)
