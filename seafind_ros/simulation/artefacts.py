"""Shapes of artificial objects. Each call draws new proportions and details."""

import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.simulation.noise import log_uniform, pick
from seafind_ros.simulation.relief import Relief, Shape, from_grid, rectangle, rounded, slab, turned


def _stripes(rng: Generator, x: Array, y: Array, body: Relief, pitch: float) -> Relief:
    return body.marked(from_grid(turned(x, y, rng.choice([0, 0.8]))[0], pitch) < pitch / 4)


def _chequers(_: Generator, x: Array, y: Array, body: Relief, pitch: float) -> Relief:
    return body.marked((from_grid(x, 2 * pitch) < pitch / 2) ^ (from_grid(y, 2 * pitch) < pitch / 2))


def _ribs(rng: Generator, x: Array, _: Array, body: Relief, pitch: float) -> Relief:
    return body.embossed(np.minimum(from_grid(x, pitch), pitch * rng.uniform(0.1, 0.4)) * 0.6)


def _bolts(rng: Generator, x: Array, y: Array, body: Relief, pitch: float) -> Relief:
    bolts = np.hypot(from_grid(x, pitch), from_grid(y, pitch * int(rng.integers(1, 4)))) < pitch / 7
    return body.embossed(0.03 * bolts).marked(bolts)


def _rim(rng: Generator, _x: Array, _y: Array, body: Relief, _pitch: float) -> Relief:
    rim = body.inside < rng.uniform(0.05, 0.2)
    return body.embossed(0.05 * rim).marked(rim * rng.choice([0, 1]))


def _label(rng: Generator, x: Array, y: Array, body: Relief, pitch: float) -> Relief:
    cells = rng.random((7, 7)) < 0.5
    row, column = (np.floor(axis / pitch * 2).astype(int) % 7 for axis in (y, x))
    return body.marked(cells[row, column] & (body.inside > 0.15))


def _seams(_: Generator, x: Array, y: Array, body: Relief, pitch: float) -> Relief:
    return body.marked(np.minimum(from_grid(x, 2 * pitch), from_grid(y, 3 * pitch)) < 0.015)


def _fitting(rng: Generator, x: Array, y: Array, body: Relief, _: float) -> Relief:
    """A hatch or a boss, square or round."""
    u, v = x - rng.uniform(-0.3, 0.3), y - rng.uniform(-0.15, 0.15)
    inside = rectangle(u, v, rng.uniform(0.08, 0.5), rng.uniform(0.06, 0.3))
    if rng.random() >= 0.6:
        inside = rng.uniform(0.1, 0.35) - np.hypot(u, v)
    return body.marked(inside > 0).embossed(rng.uniform(-0.05, 0.1) * (inside > 0))


# One of these is drawn for a body. None leaves it plain.
_DECORATIONS = (_stripes, _chequers, _ribs, _bolts, _rim, _label, _seams, _fitting, _fitting, None, None, None)


def _decorated(rng: Generator, x: Array, y: Array, body: Relief) -> Relief:
    pitch = log_uniform(rng, 0.12, 0.8)
    decorate = pick(rng, _DECORATIONS)
    return decorate(rng, x, y, body, pitch) if decorate else body


def box(rng: Generator, x: Array, y: Array) -> Relief:
    outline = rectangle(x, y, 0.9, min(0.9, rng.uniform(0.25, 1.1)))
    return _decorated(rng, x, y, slab(outline, log_uniform(rng, 0.02, 0.5), log_uniform(rng, 0.01, 0.15)))


def panel(rng: Generator, x: Array, y: Array) -> Relief:
    """A survey marker or a test chart: a board with a pattern of squares, or with sectors about its middle."""
    half_width = min(0.8, rng.uniform(0.5, 1.1))
    cells = int(rng.integers(2, 8))
    board = slab(rectangle(x, y, 0.8, half_width), rng.uniform(0.01, 0.08), 0.01)
    row = ((y / half_width + 1) / 2 * cells).astype(int).clip(0, cells - 1)
    column = ((x / 0.8 + 1) / 2 * cells).astype(int).clip(0, cells - 1)
    shades = rng.random((cells, cells))
    sectors = (np.sin(int(rng.integers(2, 5)) * np.arctan2(y, x)) > 0) & (np.hypot(x, y) < rng.uniform(0.4, 1.2))
    pattern = pick(rng, (shades[row, column] > 0.5, shades[row, column], (row + column) % 2, sectors))
    return board.marked(np.where(board.inside > rng.uniform(0, 0.2), pattern, rng.random() < 0.25))


def sheet(rng: Generator, x: Array, y: Array) -> Relief:
    """A polygon with straight cuts."""
    sides, wobble = int(rng.integers(3, 8)), rng.uniform(0, 0.25)
    reach = 0.95 * float(np.cos(np.pi / sides))
    cuts = [
        reach * rng.uniform(1 - wobble, 1) - turned(x, y, 2 * np.pi * (i + wobble * rng.uniform(-1, 1)) / sides)[0]
        for i in range(sides)
    ]
    return _decorated(rng, x, y, slab(np.min([*cuts, 1.2 - np.hypot(x, y)], axis=0), log_uniform(rng, 0.02, 0.2)))


def disc(rng: Generator, x: Array, y: Array) -> Relief:
    """A lid, dish, drum end or cone."""
    radius = np.hypot(x, y / min(1, rng.uniform(0.7, 1.3)))
    body = slab(0.95 - radius, log_uniform(rng, 0.03, 0.4), log_uniform(rng, 0.01, 0.2))
    if rng.random() < 0.5:
        return _decorated(rng, x, y, body)
    ring = np.abs(radius - rng.uniform(0.2, 0.8)) < rng.uniform(0.03, 0.12)
    return body.embossed(0.04 * ring + rng.uniform(-0.2, 0.4) * (0.95 - radius)).marked(ring * rng.choice([0, 1]))


def ring(rng: Generator, x: Array, y: Array) -> Relief:
    """A tyre, hoop or wheel."""
    half = rng.uniform(0.08, 0.3)
    inside = half - np.abs(np.hypot(x, y / min(1, rng.uniform(0.75, 1.4))) - (0.95 - half))
    body = rounded(inside, half) if rng.random() < 0.7 else slab(inside, half, 0.05)
    bearing = np.arctan2(y, x)
    if rng.random() < 0.5:
        body = body.embossed(rng.uniform(0.005, 0.03) * np.sin(int(rng.integers(12, 40)) * bearing))
    if rng.random() < 0.15:
        spokes = 0.05 - np.hypot(x, y) * from_grid(bearing, 2 * np.pi / int(rng.integers(3, 8)))
        body |= slab(np.minimum(spokes, 0.9 - np.hypot(x, y)), 0.05)
    return body


def cylinder(rng: Generator, x: Array, y: Array) -> Relief:
    """A pipe, can or drum on its side."""
    radius = log_uniform(rng, 0.07, 0.6)
    body = _lathed(x, y, np.full_like(x, radius))
    if rng.random() < 0.5:
        collar = radius + rng.uniform(0.02, 0.08)
        at = np.abs(x) - rng.choice([0.3, 0.9, 0.9])
        body |= slab(rectangle(at, y, rng.uniform(0.03, 0.09), collar), collar, collar / 2, rng.choice([0.0, 1.0]))
    return _decorated(rng, x, y, body) if rng.random() < 0.3 else body


def _lathed(x: Array, y: Array, radius: Array) -> Relief:
    """A solid of revolution about the x axis, with this radius at each x."""
    section = rounded(radius - np.abs(y), radius)
    return Relief(np.minimum(section.inside, 1 - np.abs(x)), section.height * (np.abs(x) < 1), section.trim)


def bottle(rng: Generator, x: Array, y: Array) -> Relief:
    """A bottle or gas cylinder."""
    belly, shoulder = rng.uniform(0.18, 0.45), rng.uniform(0, 0.6)
    taper = np.clip((x - shoulder) / rng.uniform(0.1, 0.5), 0, 1)
    body = _lathed(x, y, belly * (1 - rng.uniform(0.5, 0.75) * taper**2 * (3 - 2 * taper)))
    return body.marked((np.abs(x + 0.3) < 0.3) | (x > 0.88)) if rng.random() < 0.35 else body


def jar(rng: Generator, x: Array, y: Array) -> Relief:
    """A pot, stout or slender, with a neck, a lip and often handles. Some are broken off."""
    belly, shoulder = log_uniform(rng, 0.17, 0.58), rng.uniform(0.1, 0.85)
    widest = rng.uniform(-0.35, shoulder - 0.1)
    along = (x - widest) / np.where(x > widest, shoulder + 0.08 - widest, 1 + widest).astype(np.float32)
    swell = belly * np.maximum(1 - np.abs(along) ** rng.uniform(1.8, 3.5), 0) ** rng.uniform(0.4, 1)
    throat = rng.uniform(0.06, 0.16)
    neck = throat * (x > 0) * (1 + rng.uniform(0.1, 0.6) * (x > rng.uniform(0.82, 0.94)).astype(np.float32))
    body = _lathed(x, y, np.maximum(np.maximum(swell, neck), 0.04))
    if rng.random() < 0.7:
        reach, spread = (0.92 - shoulder) / 2 + 0.05, throat + rng.uniform(0.06, 0.12)
        body |= rounded(0.03 - np.abs(rectangle(x - 0.85 + reach, y, reach, spread)), 0.03)
    if rng.random() < 0.25:
        crack = rng.uniform(0, 0.7) + 0.12 * np.abs(np.sin(rng.uniform(4, 12) * y + rng.uniform(0, 6))) - x
        hollow = (crack < rng.uniform(0.05, 0.3)) & (body.inside > 0.04)
        return Relief(np.minimum(body.inside, crack), body.height * np.where(hollow, 0.1, 1), hollow.astype(np.float32))
    return body


def lathework(rng: Generator, x: Array, y: Array) -> Relief:
    """Anything turned about its axis: a float, a buoy, a nozzle, a spool."""
    stations = np.array([-1, *np.sort(rng.uniform(-1, 1, rng.integers(1, 5))), 1])
    radii = rng.uniform(0.25, 1, len(stations)) * rng.uniform(0.2, 0.6)
    stepped = radii[np.searchsorted(stations, x).clip(0, len(radii) - 1)]
    radius = stepped if rng.random() < 0.5 else np.interp(x, stations, radii)
    return _lathed(x, y, radius.astype(np.float32))


def shell(rng: Generator, x: Array, y: Array) -> Relief:
    """Ordnance: a pointed cylinder, with a driving band or fins."""
    calibre, nose = rng.uniform(0.12, 0.32), rng.uniform(0, 0.8)
    body = _lathed(x, y, calibre * np.sqrt(np.clip(1 - (np.maximum(x - nose, 0) / (1 - nose)) ** 2, 0.01, 1)))
    if rng.random() < 0.5:
        return body | slab(np.minimum(rectangle(x + 0.75, y, 0.25, calibre * 1.8), -0.3 - x - np.abs(y)), 0.04)
    return body.marked(np.abs(x + 0.6) < 0.06)


def lattice(rng: Generator, x: Array, y: Array) -> Relief:
    """A trap, grating, frame or ladder."""
    half_width, bar = rng.uniform(0.3, 0.9), rng.uniform(0.03, 0.09)
    outline = rectangle(x, y, 0.9, half_width)
    rungs = from_grid(x + 0.9, 1.8 / int(rng.integers(1, 9)))
    rails = from_grid(y + half_width, 2 * half_width / int(rng.integers(1, 6)))
    bars = np.maximum(bar / 2 - np.minimum(rungs, rails), 1.5 * bar - outline)
    return slab(np.minimum(outline, bars), 0.1)


def beams(rng: Generator, x: Array, y: Array) -> Relief:
    """A plank, bracket, cross or anchor."""
    half = rng.uniform(0.06, 0.22)
    body = slab(rectangle(x, y, 1, half), half)
    for _ in range(rng.integers(3)):
        reach = rng.uniform(0.3, 0.7)
        u, v = turned(x - rng.choice([0, half - 1, 0.6]), y, rng.choice([np.pi / 2, np.pi / 2, 1.0]))
        body |= slab(rectangle(u - rng.choice([0, reach - half]), v, reach, half), half * 1.2)
    return body


def line(rng: Generator, x: Array, y: Array) -> Relief:
    """Laid rope or chain."""
    across = y - rng.uniform(0, 0.25) * np.sin(rng.uniform(1, 3) * x + rng.uniform(0, 6))
    half = rng.uniform(0.04, 0.08)
    if rng.random() < 0.5:
        strands = np.sin((x + across) * 2.5 / half)
        return _lathed(x, across, np.full_like(x, half)).embossed(0.2 * half * strands)
    link = half * 0.4 - np.abs(np.hypot(np.maximum(from_grid(x, 6 * half) - half, 0), across) - half)
    joint = rectangle(from_grid(x + 3 * half, 6 * half), across, 2.2 * half, half * 0.4)
    return rounded(np.minimum(np.maximum(link, joint), 1 - np.abs(x)), half * 0.4)


ARTEFACTS: dict[str, Shape] = {
    shape.__name__: shape
    for shape in (box, sheet, disc, ring, cylinder, bottle, jar, lathework, shell, lattice, beams, line)
}
