"""Artificial objects that no network is trained on, kept for measuring how well training generalises."""

import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.simulation.relief import Relief, Shape, from_grid, rectangle, rounded, slab, turned


def anchor(rng: Generator, x: Array, y: Array) -> Relief:
    bar = rng.uniform(0.07, 0.11)
    arms = np.minimum(bar - np.abs(np.hypot(x + 0.2, y) - 0.7), -0.3 - x)
    shank, stock = rectangle(x, y, 0.95, bar), rectangle(x - 0.7, y, bar, 0.45)
    return rounded(np.maximum(arms, np.maximum(shank, stock)), bar)


def gear(rng: Generator, x: Array, y: Array) -> Relief:
    radius, teeth = np.hypot(x, y), int(rng.integers(8, 16))
    rim = 0.86 + 0.1 * np.clip(3 * np.sin(teeth * np.arctan2(y, x)), -1, 1)
    return slab(np.minimum(rim - radius, radius - rng.uniform(0.12, 0.3)), 0.15)


def propeller(rng: Generator, x: Array, y: Array) -> Relief:
    radius, blades = np.hypot(x, y), int(rng.integers(2, 5))
    across = radius * from_grid(np.arctan2(y, x) + 0.4 * radius, 2 * np.pi / blades)
    blade = 0.55 * np.sqrt(np.maximum(radius * (1 - radius), 0)) - across
    return slab(np.minimum(blade, 0.98 - radius), 0.06, 0.1) | slab(0.2 - radius, 0.25, 0.05)


def jerrycan(rng: Generator, x: Array, y: Array) -> Relief:
    body = np.minimum(rectangle(x, y, 0.95, rng.uniform(0.55, 0.7)), 0.95 - turned(x, y, 0.7)[0])
    grip = -rectangle(x - 0.68, y + 0.15, 0.08, 0.28)
    crossed = np.abs(np.abs(x + 0.2) - 1.3 * np.abs(y)) < 0.07
    return slab(np.minimum(body, grip), 0.3, 0.1).embossed(-0.04 * (crossed & (body > 0.15)))


def elbow(rng: Generator, x: Array, y: Array) -> Relief:
    """A bend of pipe, with a flange at each end."""
    bore, u, v = rng.uniform(0.16, 0.26), x + 0.55, y + 0.55
    bend = np.minimum(bore - np.abs(np.hypot(u, v) - 1), np.minimum(u, v))
    flanges = np.maximum(rectangle(u, v - 1, 0.06, 1.5 * bore), rectangle(u - 1, v, 1.5 * bore, 0.06))
    return rounded(bend, bore) | slab(flanges, 1.3 * bore, 0.05)


def mask(rng: Generator, x: Array, y: Array) -> Relief:
    """A diver's mask: two panes in a frame, and a strap."""
    pane = 0.36 - np.hypot(np.abs(y) - 0.42, (x - 0.4) * rng.uniform(1, 1.3))
    strap = np.minimum(0.06 - np.abs(np.hypot((x - 0.3) / 1.4, y) - 0.78), 0.3 - x)
    return slab(pane + 0.1, 0.2, 0.05).marked(pane > 0) | slab(strap, 0.04)


UNSEEN: dict[str, Shape] = {shape.__name__: shape for shape in (anchor, gear, propeller, jerrycan, elbow, mask)}
