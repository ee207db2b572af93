"""Shapes of animals, which must raise no alarm. The head lies towards +x."""

import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.simulation.naturals import bumps
from seafind_ros.simulation.noise import log_uniform
from seafind_ros.simulation.relief import Relief, Shape, from_grid, rounded, slab, strokes, turned


def _skin(rng: Generator, x: Array, y: Array, body: Relief) -> Relief:
    """Spots, blotches, a dark back or a pale margin."""
    style, strength = rng.integers(5), rng.uniform(0.3, 1)
    if style == 0:
        return body.marked(strength * np.clip(3 * (bumps(rng, x, log_uniform(rng, 0.03, 0.15)) - 0.9), 0, 1))
    if style == 1:
        return body.marked(strength * np.clip(0.4 + 0.4 * bumps(rng, x, 0.5), 0, 1))
    if style == 2:
        return body.marked(strength * np.exp(-((y / rng.uniform(0.02, 0.1)) ** 2)) * (0.8 + 0.2 * bumps(rng, x, 0.3)))
    if style == 3:
        return body.marked(strength * np.exp(-np.maximum(body.inside, 0) / log_uniform(rng, 0.01, 0.1)))
    return body


def _bent(rng: Generator, x: Array, y: Array, max_bend: float) -> Array:
    """The distance across a body that waves, most of all at its tail."""
    return np.asarray(y - rng.uniform(-max_bend, max_bend) * (np.sin(2 * x + rng.uniform(0, 6)) * (1 - x) / 2))


def _spindle(x: Array, y: Array, girth: float, widest: float, blunt: float) -> Relief:
    """A body that is `girth` in half-width at x = `widest`, and tapers to both ends."""
    along = (x - widest) / np.where(x > widest, 1 - widest, 1 + widest).astype(np.float32)
    half = girth * np.maximum(1 - along**2, 0) ** np.where(x > widest, blunt, 1.2).astype(np.float32) + 0.012
    return rounded(np.minimum(half - np.abs(y), 1 - np.abs(x)), half)


def _fins(x: Array, y: Array, at: float, root: float, span: float, sweep: float) -> Relief:
    """A pair of tapering blades."""
    out, across = turned(x - at, np.abs(y) - root, np.pi / 2 + sweep)
    half = 0.3 * span * np.sqrt(np.clip(1 - out / span, 0, 1)) * np.clip(1 + out / span, 0, 1)
    return slab(np.minimum(half - np.abs(across), span - np.abs(out)), 0.015)


def fish(rng: Generator, x: Array, y: Array) -> Relief:
    """From an eel or a shark seen from above, to a flatfish."""
    y = _bent(rng, x, y, 0.35)
    girth = log_uniform(rng, 0.08, 0.4)
    body = _spindle(x, y, girth, rng.uniform(0.1, 0.65), rng.uniform(0.4, 0.8))
    body |= _fins(x, y, rng.uniform(0.35, 0.6), 0.8 * girth, rng.uniform(0.1, 0.32), rng.uniform(0.2, 1))
    body |= slab(np.minimum((-0.7 - x) * rng.uniform(0.05, 0.7) - np.abs(y), x + 1), 0.02)
    return _skin(rng, x, y, body.marked(np.hypot(x - 0.82, np.abs(y) - 0.4 * girth) < 0.022))


def ray(rng: Generator, x: Array, y: Array) -> Relief:
    y = _bent(rng, x, y, 0.15)
    power = rng.uniform(0.95, 1.7)
    reach = (np.abs((x - 0.4) / 0.58) ** power + np.abs(y / rng.uniform(0.5, 0.8)) ** power) ** (1 / power)
    wings = slab(0.45 * (1 - reach) + 0.008 * bumps(rng, x, 0.5), 0.06, 0.4)
    return _skin(rng, x, y, wings | _spindle(x, y, 0.05, 0.2, 1.5))


def squid(rng: Generator, x: Array, y: Array) -> Relief:
    y = _bent(rng, x, y, 0.06)
    girth = rng.uniform(0.09, 0.16)
    mantle = _spindle((x + 0.25) / 0.75, y, girth, 0.4, 0.2)
    head = _spindle((0.7 - x) / 0.3, y, 0.8 * girth, 0.4, 0.4).embossed(0.01 * np.sin(90 * y))
    fin = slab(0.4 * (0.4 - np.abs(x + 0.55) - rng.uniform(1.5, 3) * np.abs(y)), 0.01)
    return _skin(rng, x, y, mantle | head | fin)


def star(rng: Generator, x: Array, y: Array) -> Relief:
    """A starfish, or with many arms a sun star, urchin or anemone."""
    radius, arms = np.hypot(x, y), int(rng.choice([5, 5, 5, 5, 6, 11, 14, 30]))
    bearing = np.arctan2(y, x) + rng.uniform(0.03, 0.25) * radius * bumps(rng, x, 1.5) * 5 / arms
    half = rng.uniform(0.5, 1.4) / (arms + 1) * np.maximum(1 - radius, 0) ** rng.uniform(0.4, 1)
    arm = np.minimum(half - radius * from_grid(bearing, 2 * np.pi / arms), 1 - radius)
    body = rounded(np.maximum(arm, rng.uniform(0.1, 0.25) + arms / 70 - radius), 0.15)
    banded = body.marked(np.sin(rng.uniform(6, 14) * radius + 0.5 * bumps(rng, x, 0.2)) > 0.2)
    return banded if arms > 6 else _skin(rng, x, y, body)


def scallop(rng: Generator, x: Array, y: Array) -> Relief:
    """A round, low valve, with ears and growth rings about its hinge."""
    from_hinge, fan = np.hypot(x + 0.85, y), np.arctan2(y, x + 0.9)
    valve = np.minimum(
        0.88 - np.hypot(x, y / rng.uniform(0.9, 1.08)), (x + 1.02 - rng.uniform(0.45, 0.8) * np.abs(y)) * 0.7
    )
    ears = np.minimum(0.15 - np.abs(x + 0.78), rng.uniform(0.28, 0.4) - np.abs(y))
    body = slab(np.maximum(valve, ears) + 0.012 * bumps(rng, x, 0.4), 0.1, 0.6)
    body = body.embossed(rng.uniform(0, 0.004) * np.sin(rng.uniform(20, 40) * fan))
    worn = np.clip(rng.uniform(-0.5, 3) * (rng.uniform(0.4, 1.2) - from_hinge) + 0.25 * bumps(rng, x, 0.5), 0, 1)
    return _skin(rng, x, y, body.marked(worn))


def mussel(rng: Generator, x: Array, y: Array) -> Relief:
    """A clam or mussel, or its empty valve."""
    y = (y - rng.uniform(-0.25, 0.25) * x**2) / (rng.uniform(0.35, 0.8) * (1 + rng.uniform(0, 0.25) * x.clip(-1, 1)))
    body = slab(0.9 - np.hypot(x, y) + 0.025 * bumps(rng, x, 0.5), rng.uniform(0.05, 0.2), 0.6)
    return body.marked(np.clip(rng.uniform(1, 4) * (body.inside - 0.3 + 0.15 * bumps(rng, x, 0.6)), 0, 1))


def crab(rng: Generator, x: Array, y: Array) -> Relief:
    radius, bearing = np.hypot(x, y), np.arctan2(x, np.abs(y)) + 0.15 * bumps(rng, x, 0.8)
    legs = np.minimum(
        0.07 * (1.1 - radius) - radius * from_grid(bearing, 0.42), np.minimum(0.95 - radius, 1 - np.abs(bearing))
    )
    return _skin(rng, x, y, rounded(0.4 - np.hypot(x * rng.uniform(1, 1.5), y), 0.2) | rounded(legs, 0.04))


def eel(rng: Generator, x: Array, y: Array) -> Relief:
    """An eel or a rattail: a blunt head, and a long body that waves and thins to a point."""
    wave = rng.uniform(0.03, 0.25) * np.sin(rng.uniform(1.2, 4.5) * x + rng.uniform(0, 6)) * (1.4 - x) / 2
    y = y - wave
    girth = log_uniform(rng, 0.03, 0.13)
    body = _spindle(x, y, girth, rng.uniform(0.5, 0.85), 0.5)
    if rng.random() < 0.5:
        body |= slab(np.minimum(1.5 * girth * (1 - x**2) - np.abs(y), 0.4 - x), 0.005, trim=0.5)
    if rng.random() < 0.5:
        body |= _fins(x, y, 0.65, 0.8 * girth, rng.uniform(0.06, 0.15), rng.uniform(0.4, 1.1))
    return _skin(rng, x, y, body.marked(np.hypot(x - 0.9, np.abs(y) - 0.4 * girth) < 0.014))


def _legs(rng: Generator, x: Array, y: Array, hips: Array, reach: float, half: float) -> Relief:
    """A jointed leg on each side of each hip, splayed from front to back."""
    paths = []
    for hip, splay in zip(hips, np.linspace(0.5, 2.5, len(hips)), strict=True):
        for side in (1, -1):
            bearings = side * (splay + rng.normal(0, 0.15) + np.cumsum([0, *rng.normal(0.5 * (splay - 1.5), 0.4, 2)]))
            limbs = reach * np.array([[0.45], [0.35], [0.25]]) * np.column_stack([np.cos(bearings), np.sin(bearings)])
            paths.append(np.cumsum([[hip, 0], *limbs], axis=0))
    thinning = half * (1.2 - 0.7 * np.hypot(x, y).clip(0, 1))
    return rounded(thinning - strokes(paths, x, y), thinning)


def spider_crab(rng: Generator, x: Array, y: Array) -> Relief:
    """A king crab, a squat lobster or a sea spider."""
    shell = rounded(rng.uniform(0.15, 0.33) - np.hypot(x, y * rng.uniform(1, 1.4)) + 0.02 * bumps(rng, x, 0.2), 0.3)
    legs = _legs(rng, x, y, np.linspace(0.15, -0.15, rng.integers(4, 6)), 1.0, rng.uniform(0.025, 0.06))
    return _skin(rng, x, y, (shell | legs).embossed(rng.uniform(0, 0.015) * bumps(rng, x, 0.08)))


def shrimp(rng: Generator, x: Array, y: Array) -> Relief:
    y = _bent(rng, x, y, 0.2)
    body = _spindle(x / 0.7, y, rng.uniform(0.07, 0.13), 0.3, 0.8).embossed(0.01 * np.sin(35 * x) * (x < 0))
    tail = slab(np.minimum((-0.55 - x) * 0.6 - np.abs(y), x + 0.78), 0.02)
    legs = _legs(rng, x, y, np.linspace(0.55, 0.05, 5), rng.uniform(0.3, 0.6), 0.014)
    return _skin(rng, x, y, body | tail | legs)


def barrel_sponge(rng: Generator, x: Array, y: Array) -> Relief:
    """From above it looks like a pot, so training leaves it out. It serves to test an operator's feedback."""
    radius = np.hypot(x, y / rng.uniform(0.88, 1)) + 0.015 * bumps(rng, x, 0.6)
    return rounded(0.2 - np.abs(radius - 0.72), 0.2) | slab(0.6 - radius, 0.02, trim=1)


# Each animal's greatest length, as a fraction of a frame's width.
ANIMALS: dict[Shape, float] = {
    fish: 0.8,
    ray: 0.8,
    eel: 1.0,
    squid: 0.6,
    star: 0.4,
    scallop: 0.24,
    mussel: 0.12,
    crab: 0.3,
    spider_crab: 0.9,
    shrimp: 0.7,
}
