"""Shapes of soft and tangled litter: bags, sheets, rope and nets."""

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.simulation.naturals import bumps
from seafind_ros.simulation.noise import log_uniform
from seafind_ros.simulation.relief import Relief, Shape, from_grid, rectangle, rounded, slab, strokes, turned


def _folds(rng: Generator, x: Array, y: Array) -> Array:
    """The heights of a crumpled film: flat facets between straight creases, and pleats that fan out from a gather."""
    height = np.zeros_like(x)
    for _ in range(rng.integers(6, 22)):
        along, across = turned(x - rng.uniform(-0.8, 0.8), y - rng.uniform(-0.6, 0.6), rng.uniform(0, np.pi))
        crease = log_uniform(rng, 0.04, 0.35) - np.abs(across) - rng.uniform(0.1, 0.4) * np.abs(along)
        height += rng.uniform(-1, 1) * np.maximum(crease, 0)
    along, across = turned(x, y, rng.uniform(-0.6, 0.6))
    fan = np.arctan2(across + 0.05 * bumps(rng, x, 1.2), along + rng.uniform(1, 3))
    for _ in range(rng.integers(4)):
        height += rng.uniform(0.01, 0.06) * np.abs(np.sin(log_uniform(rng, 6, 40) * fan + rng.uniform(0, 6)))
    return height


def bag(rng: Generator, x: Array, y: Array) -> Relief:
    """A slumped bag or a rag, often with handles or a knotted neck."""
    folds = _folds(rng, x, y)
    u = x + rng.uniform(0.02, 0.15) * bumps(rng, x, 1.6) + 0.5 * folds
    v = y + rng.uniform(0.02, 0.15) * bumps(rng, x, 1.6) - 0.6 * folds
    half_width = rng.uniform(0.2, 0.7) * (1 + rng.uniform(-0.5, 0.5) * x.clip(-1, 1))
    inside = np.minimum(0.8 - np.abs(u), half_width - np.abs(v))
    for _ in range(rng.integers(4)):
        inside = np.minimum(inside, rng.uniform(0.45, 0.8) - turned(u, v, rng.uniform(0, 7))[0])
    if rng.random() < 0.4:
        handles = 0.05 - np.abs(np.hypot((u - 0.7) / 1.8, np.abs(v) - 0.55 * half_width) - 0.13)
        inside = np.maximum(inside, handles)
    elif rng.random() < 0.4:
        inside = np.maximum(inside, np.minimum(1.05 - u, 0.03 + 0.6 * (u - 0.7) - np.abs(v)))
    body = slab(inside, rng.uniform(0.05, 0.4), rng.uniform(0.05, 0.4)).embossed(folds)
    if rng.random() < 0.15:  # a printed logo
        return body.marked(rectangle(u, v, 0.3, 0.15) > 0.1 * bumps(rng, x, 0.1))
    return body


def _loops(rng: Generator) -> Array:
    """The path of a slack line, which bends smoothly and crosses itself."""
    steps = int(log_uniform(rng, 80, 700))
    bends = cv2.GaussianBlur(rng.standard_normal((steps, 1)), (1, 0), 0, sigmaY=rng.uniform(4, 14)).ravel()
    course = np.cumsum(bends / bends.std() * rng.uniform(0.04, 0.14) + rng.uniform(-0.12, 0.12))
    path = np.cumsum(np.column_stack([np.cos(course), np.sin(course)]), axis=0)
    path -= (path.max(axis=0) + path.min(axis=0)) / 2
    return np.asarray(path / np.linalg.norm(path, axis=1).max())


def tangle(rng: Generator, x: Array, y: Array) -> Relief:
    """Rope, cable or hose, in loops."""
    half = log_uniform(rng, 0.008, 0.045)
    paths = [_loops(rng) * rng.uniform(0.7, 1.1) for _ in range(rng.integers(1, 3))]
    rope = rounded(half - strokes(paths, x, y), half)
    return rope.embossed(rng.uniform(0, 0.3) * half * np.sin((x + y) * 2 / half))


def net(rng: Generator, x: Array, y: Array) -> Relief:
    """Netting, spread or heaped in several layers, with its ropes and floats."""
    u, v = x + 0.12 * bumps(rng, x, 1.5), y / rng.uniform(0.35, 1) + 0.15 * bumps(rng, x, 1.5)
    outline = 0.85 - np.hypot(u, v)
    pitch = log_uniform(rng, 0.05, 0.16)
    twine = pitch * rng.uniform(0.08, 0.2)
    meshes = np.full_like(x, -1)
    for _ in range(rng.integers(1, 4)):
        drape = rng.uniform(0.02, 0.09)
        along, across = turned(x + drape * bumps(rng, x, 1.4), y + drape * bumps(rng, x, 1.4), rng.uniform(-0.4, 0.4))
        across = across * rng.uniform(1, 2.2)
        from_twine = np.minimum(from_grid(along + across, 1.4 * pitch), from_grid(along - across, 1.4 * pitch))
        meshes = np.maximum(meshes, twine - from_twine)
    heap = rounded(outline, 0.5).height * 0.4 + _folds(rng, x, y)
    if rng.random() < 0.5:  # so thick that only more net shows through
        body = Relief(outline, heap + 0.5 * meshes.clip(-twine), (meshes < 0).astype(np.float32))
    else:
        body = Relief(np.minimum(outline, meshes), 0.2 * heap + meshes.clip(0), np.zeros_like(x))
    if rng.random() < 0.6:
        rope = tangle(rng, x, y)
        body |= rope.embossed(body.height.clip(0)).marked(np.full_like(x, rng.choice([0, 1])))
    for _ in range(rng.poisson(0.7)):
        radius = rng.uniform(0.05, 0.1)
        ball = rounded(radius - np.hypot(x - rng.uniform(-0.6, 0.6), y - rng.uniform(-0.4, 0.4)), radius, trim=1)
        body |= ball.embossed(body.height.clip(0))
    return body


SOFT: dict[str, Shape] = {shape.__name__: shape for shape in (bag, tangle, net)}
