"""Shapes of stones and plants, which must raise no alarm."""

import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.simulation.noise import blotches
from seafind_ros.simulation.relief import Relief, Shape, rounded, slab, turned


def bumps(rng: Generator, x: Array, across: float) -> Array:
    """Noise with features `across` wide in the shape's own units."""
    step = max(float(np.hypot(x[0, 1] - x[0, 0], x[1, 0] - x[0, 0])), 1e-3)
    return blotches(rng, x.shape, max(across / step, 2))


def lump(rng: Generator, x: Array, y: Array) -> Relief:
    """A stone, sponge or coral head."""
    y = y / rng.uniform(0.4, 1)
    bearing = np.arctan2(y, x)
    wobble = rng.uniform(0.1, 0.28)
    lobes = sum(wobble / k**0.8 * rng.normal() * np.sin(k * bearing + rng.uniform(0, 6)) for k in range(2, 9))
    inside = 0.8 + lobes - np.hypot(x, y) + rng.uniform(0.015, 0.07) * bumps(rng, x, 0.3)
    body = rounded(inside, rng.uniform(0.1, 0.7)) if rng.random() < 0.6 else slab(inside, rng.uniform(0, 0.1), 0.1)
    return body.embossed(rng.uniform(0.015, 0.08) * bumps(rng, x, 0.5))


def slab_of_rock(rng: Generator, x: Array, y: Array) -> Relief:
    """A rock that has broken along nearly straight lines."""
    faces = [rng.uniform(0.35, 0.8) - turned(x, y, 1.26 * side + rng.uniform(-0.4, 0.4))[0] for side in range(5)]
    inside = np.min([*faces, 1 - np.hypot(x, y)], axis=0) + rng.uniform(0.015, 0.04) * bumps(rng, x, 0.4)
    return slab(inside, rng.uniform(0.05, 0.25), rng.uniform(0.03, 0.2)).embossed(0.02 * bumps(rng, x, 0.4))


def crust(rng: Generator, x: Array, y: Array) -> Relief:
    """An encrusting patch or a tuft of weed."""
    inside = 0.6 - np.hypot(x, y) + rng.uniform(0.12, 0.3) * bumps(rng, x, rng.uniform(0.3, 1))
    return slab(inside, 0.05, 0.1).embossed(0.03 * bumps(rng, x, 0.3)).marked(bumps(rng, x, 0.2) > 1.2)


def frond(rng: Generator, x: Array, y: Array) -> Relief:
    """A blade of kelp, a sea whip or a sea cucumber."""
    y = y - rng.uniform(0.1, 0.3) * np.sin(rng.uniform(1.5, 4) * x + rng.uniform(0, 6))
    half = rng.uniform(0.04, 0.3)
    inside = half * (1 - x**2 + 0.25 * bumps(rng, x, 0.4)) - np.abs(y)
    return rounded(inside, half).embossed(0.03 * bumps(rng, x, 0.3))


def blade(rng: Generator, x: Array, y: Array) -> Relief:
    """A broad, smooth sheet of weed, with a lobed edge and soft ruffles."""
    y = (y - rng.uniform(-0.3, 0.3) * x**2) / rng.uniform(0.3, 0.9)
    inside = 0.85 - np.hypot(x, y) + rng.uniform(0.04, 0.16) * bumps(rng, x, rng.uniform(0.5, 1.5))
    ruffles = rng.uniform(0.005, 0.04) * bumps(rng, x, rng.uniform(0.6, 2)) * (1.2 - inside.clip(0, 1))
    return slab(inside, 0.05, 0.2).embossed(ruffles).marked(np.clip(0.3 + 0.3 * bumps(rng, x, 1.5), 0, 1))


NATURALS: tuple[Shape, ...] = (lump, lump, lump, crust, frond)
