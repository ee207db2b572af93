"""Pairs of sidescan passes made on the fly, with a known warp and known changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.sidescan.levels import grid, image_levels
from seafind_ros.simulation import acoustics
from seafind_ros.simulation.acoustics import Terrain
from seafind_ros.simulation.artefacts import ARTEFACTS
from seafind_ros.simulation.naturals import lump
from seafind_ros.simulation.noise import blotches, log_uniform, pick
from seafind_ros.simulation.relief import turned
from seafind_ros.training.scenes import crop

SHAPES = (
    *(ARTEFACTS[name] for name in ("box", "box", "cylinder", "cylinder", "disc", "ring", "sheet", "shell", "jar")),
    lump,
)


@dataclass(frozen=True)
class Placed:
    x: float
    y: float
    length_m: float
    passes: tuple[bool, bool]  # whether it is there in the first, and in the second


@dataclass(frozen=True)
class Pair:
    first: Array  # levels
    second: Array
    flow: Array  # from each pixel of the first to the same seabed in the second
    objects: list[Placed]
    rocky: bool  # if so, not all that stands on the seabed is listed


def make_pair(rng: Generator, backgrounds: Sequence[Array], size_px: int, warp_px: float, objects: int) -> Pair:
    shape = (size_px, size_px)
    look = pick(rng, (0, np.pi)) + rng.normal(0, 0.05) if rng.random() < 0.65 else rng.uniform(0, 2 * np.pi)
    terrain, rocky = _terrain(rng, backgrounds, shape)
    terrains, placed = (terrain, terrain.copy()), list[Placed]()
    tan_grazing = log_uniform(rng, 0.12, 0.9)
    for _ in range(objects):
        x, y = rng.uniform(4, size_px - 4, 2)
        length_m = log_uniform(rng, 0.6, 2.4) if rng.random() < 0.88 else rng.uniform(2.4, 6)
        if any(np.hypot(x - other.x, y - other.y) < 6 * (length_m + other.length_m) for other in placed):
            continue
        if terrain.backscatter[int(y), int(x)] < 0.3 * np.median(terrain.backscatter[::4, ::4]):
            continue  # in a real image's shadow, nothing would show
        placed.append(Placed(x, y, length_m, pick(rng, ((True, False), (False, True), (True, True)))))
        height_m = np.clip(tan_grazing * log_uniform(rng, 0.6, 4), 0.15, 1.5)
        form, gain, seed = pick(rng, SHAPES), log_uniform(rng, 1.3, 5), rng.integers(2**31)
        for there, scene in zip(placed[-1].passes, terrains, strict=True):
            if there:
                scene.put(np.random.default_rng(seed), form, (x, y), length_m, height_m, gain)

    flow, floor, speckle = _flow(rng, shape, look, warp_px), log_uniform(rng, 0.04, 0.55), log_uniform(rng, 0.06, 0.55)
    swing, logarithmic = log_uniform(rng, 0.02, 0.35), rng.random() < 0.2
    passes, looks = [], (look, look + np.pi * (rng.random() < 0.25))  # some see the ground from its other side
    for scene, places, planned in zip(terrains, (grid(shape) + flow, grid(shape)), looks, strict=True):
        own_look = planned + swing * rng.uniform(-1, 1)
        image = _lit(
            rng,
            scene,
            places,
            own_look,
            tan_grazing * np.exp(1.5 * swing * rng.uniform(-1, 1)),
            floor * rng.uniform(0.7, 1.3),
        )
        image = _recorded(rng, _disturbed(rng, image, own_look), speckle * log_uniform(rng, 0.75, 1.3))
        if logarithmic:
            image = np.maximum(np.log(image / np.median(image) + 0.01) + rng.uniform(4, 7), 0.1)
        passes.append(image_levels(image * _coverage(rng, shape, own_look)))
    return Pair(passes[0], passes[1], flow, placed, rocky)


def _terrain(rng: Generator, backgrounds: Sequence[Array], shape: tuple[int, int]) -> tuple[Terrain, bool]:
    real = rng.random() < 0.55
    if real:
        image = cv2.GaussianBlur(crop(rng, pick(rng, backgrounds), shape), (0, 0), rng.uniform(0.5, 1.3))
        terrain = Terrain(
            np.zeros(shape, np.float32), (image.clip(0) / (image.mean() + 0.01) + 0.06) ** rng.uniform(0.5, 1.3)
        )
    else:
        terrain = acoustics.patchy(rng, shape, max(0, rng.uniform(-0.15, 0.45)))
    chance = 0.12 if real else 0.35
    for add in (acoustics.add_ripples, acoustics.add_scours):
        if rng.random() < chance:
            add(rng, terrain)
    if rocky := rng.random() < chance * 1.3:
        acoustics.add_reef(rng, terrain)
    return terrain, rocky


def _swath_axes(shape: tuple[int, ...], look: float) -> tuple[Array, Array]:
    """Each pixel's distance from the middle, in range and along the track."""
    places = grid(shape) - shape[0] / 2
    return turned(places[..., 0], places[..., 1], look)


def _flow(rng: Generator, shape: tuple[int, int], look: float, warp_px: float) -> Array:
    """Errors of navigation come ping by ping, as a shift and a turn; errors of relief come in patches."""
    across, along = _swath_axes(shape, look)
    row = (along + shape[0]).astype(int)
    ping_wise, scale = rng.uniform(0, 1), log_uniform(rng, 20, 200)

    def wander() -> Array:
        return blotches(rng, (2 * shape[0], 2), scale, 0.35)[row, 0]

    parts = [
        ping_wise * (wander() + wander() * across / 300)
        + (1 - ping_wise) * blotches(rng, shape, log_uniform(rng, 60, 300), 0.35)
        for _ in range(2)
    ]
    return (warp_px * np.dstack(parts)).astype(np.float32)


def _lit(rng: Generator, terrain: Terrain, places: Array, look: float, tan_grazing: float, floor: float) -> Array:
    """Turn the terrain to face the sonar, light it, and read it back at these places."""
    size = terrain.height_m.shape[0]
    side = int(size * (abs(np.cos(look)) + abs(np.sin(look)))) + 2
    turn = cv2.getRotationMatrix2D((size / 2, size / 2), np.degrees(look), 1)
    turn[:, 2] += (side - size) / 2
    height_m, backscatter = (
        cv2.warpAffine(plane, turn, (side, side), borderMode=cv2.BORDER_REPLICATE)
        for plane in (terrain.height_m, terrain.backscatter)
    )
    ground_m = 40 + terrain.metres_per_px * np.arange(side, dtype=np.float32)
    image = acoustics.echo(height_m, backscatter, ground_m, 45 * tan_grazing, floor, rng.uniform(0.3, 0.9)).astype(
        np.float32
    )
    return cv2.remap(image, cv2.transform(places, turn), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _disturbed(rng: Generator, image: Array, look: float) -> Array:
    """What differs between two passes over unchanged ground."""
    shape = image.shape
    level = np.log(image + 1e-3)
    smooth = cv2.GaussianBlur(level, (0, 0), rng.uniform(1, 3))
    # Edges brighten and darken with the look angle, and features fade in and out.
    edges = turned(np.gradient(smooth, axis=1), np.gradient(smooth, axis=0), look + rng.normal(0, 0.7))[0]
    level += edges * rng.normal(0, 0.9) + (level - level.mean()) * (
        rng.uniform(0, 0.22) * blotches(rng, shape, 40, 0.4) + rng.uniform(-0.2, 0.2)
    )
    level += log_uniform(rng, 0.01, 0.16) * blotches(rng, shape, log_uniform(rng, 5, 100), 0.7)

    across, along = _swath_axes(shape, look)
    row = (along + shape[0]).astype(int)
    gains = log_uniform(rng, 0.005, 0.1) * rng.standard_normal(2 * shape[0], np.float32)
    for _ in range(rng.poisson(0.4)):  # weak or noisy pings
        gains[(start := rng.integers(len(gains))) : start + rng.integers(1, 5)] += rng.uniform(-2.5, 1)
    level += gains[row]
    if rng.random() < 0.15:  # the return from the surface
        path = (
            rng.uniform(-0.5, 0.5) * shape[0] + rng.uniform(0, 6) * blotches(rng, (2 * shape[0], 2), 150, 0.3)[row, 0]
        )
        level += rng.uniform(0.4, 2) * np.exp(-(((across - path) / rng.uniform(0.7, 3)) ** 4))
    if rng.random() < 0.35:  # fish: bright, with no shadow or one that lies well apart
        fish = np.zeros(shape, np.float32)
        for at in rng.uniform(0, shape[0], 2) + rng.normal(0, rng.uniform(8, 60), (rng.integers(1, 9), 2)):
            axes, angle = (int(rng.integers(1, 6)), int(rng.integers(1, 3))), rng.uniform(0, 180)
            cv2.ellipse(fish, at.astype(int).tolist(), axes, angle, 0, 360, (rng.uniform(0.4, 1.8),), cv2.FILLED)
            if rng.random() < 0.2:
                shadow = at + rng.uniform(22, 60) * np.array([np.cos(look), np.sin(look)])
                cv2.ellipse(fish, shadow.astype(int).tolist(), axes, angle, 0, 360, (-rng.uniform(0.3, 1),), cv2.FILLED)
        level += cv2.GaussianBlur(fish, (0, 0), 0.7)
    return np.exp(level)


def _recorded(rng: Generator, image: Array, speckle: float) -> Array:
    """The beam's blur, speckle and a noise floor."""
    blur = (log_uniform(rng, 0.3, 1.0), log_uniform(rng, 0.3, 2.2))
    grain = cv2.GaussianBlur(
        rng.standard_normal(image.shape, np.float32),
        (0, 0),
        rng.uniform(0.25, 0.9),
        sigmaY=blur[1] * rng.uniform(0.4, 1),
    )
    image = cv2.GaussianBlur(image, (0, 0), blur[0], sigmaY=blur[1]) + np.median(image[::4, ::4]) * log_uniform(
        rng, 0.01, 0.2
    )
    return image * np.exp(speckle * grain / grain.std())


def _coverage(rng: Generator, shape: tuple[int, int], look: float) -> Array:
    """Where the pass has data: not in lost pings, nor past the swath's edge."""
    across, along = _swath_axes(shape, look)
    covered = np.ones(shape, bool)
    if rng.random() < 0.2:
        covered &= np.abs(along - rng.uniform(-0.5, 0.5) * shape[0]) > rng.uniform(0.5, 2.5)
    if rng.random() < 0.2:
        covered &= turned(across, along, rng.uniform(0, 7))[0] < rng.uniform(0, 0.5) * shape[0]
    return covered
