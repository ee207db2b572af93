"""Photographs of single objects, cut out along their outlines, laid on the seabed as if they had sunk there."""

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.simulation.noise import any_colour, blotches, log_uniform, mix
from seafind_ros.simulation.painting import Light, shifted_as_shadow, surroundings
from seafind_ros.simulation.relief import turned

Window = tuple[slice, slice]


def weathered(rng: Generator, cutout: Array, seabed: Array) -> Array:
    """Litter that was photographed in air, as float BGRA under water: faded, or as plain as a white or black bag."""
    colour, alpha = cutout[..., :3].astype(np.float32) / 255, cutout[..., 3].astype(np.float32) / 255
    grey = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)[..., None]
    if rng.random() < 0.4:
        shading = (grey - grey[alpha > 0].mean()) / (grey[alpha > 0].std() + 0.03)
        plain = rng.choice([0.9, 0.9, 0.7, 0.12]) * (0.85 + 0.15 * any_colour(rng))
        if rng.random() >= 0.8:
            plain = any_colour(rng, 0.8)
        colour = plain * np.exp(log_uniform(rng, 0.04, 0.3) * shading)
    else:
        colour = (grey + (colour - grey) * rng.uniform(0, 1.1))[..., rng.permutation(3)]
    ambient = np.array(cv2.mean(seabed)[:3], np.float32) + 0.01
    colour *= (ambient / ambient.max()) ** rng.uniform(0.3, 1) * min(1.6, ambient.max() * log_uniform(rng, 1.4, 4))
    # Automatic outlines take in some of the backdrop.
    return np.dstack([colour, cv2.erode(alpha, np.ones((3, 3)), iterations=int(rng.integers(4)))]).astype(np.float32)


def lump_of(rng: Generator, seabed: Array) -> Array:
    """A piece of seabed to lay down in the same way, so that a seam alone does not pass for litter."""
    down, right = np.indices(seabed.shape[:2], np.float32) / (len(seabed) / 2) - 1
    inside = 0.7 - np.hypot(right, down) + rng.uniform(0.04, 0.14) * blotches(rng, seabed.shape, len(seabed) / 2)
    return np.dstack([seabed, np.clip(inside * log_uniform(rng, 5, 60), 0, 1)])


def lay(
    rng: Generator,
    picture: Array,
    cutout: Array,
    centre_px: tuple[float, float],
    length_px: float,
    light: Light,
    crumpling: float = 0.0,
) -> tuple[Window, Array]:
    """Lay a float BGRA cut-out in place on a float BGR picture. Return the window touched and its cover of that."""
    half = length_px / 2
    window, x, y = surroundings(picture.shape, centre_px, half, rng.uniform(0, 7))
    seabed = picture[window]
    layer = _warped(rng, cutout, x, y, length_px, crumpling)
    cover = cv2.GaussianBlur(layer[..., 3], (0, 0), rng.uniform(0.4, 1.2))

    # It is unevenly lit, and may be silted or half buried.
    colour = layer[..., :3] * np.exp(rng.uniform(0, 0.25) * blotches(rng, x.shape, max(half, 2), 0.4))[..., None]
    if rng.random() < 0.4:
        silt = rng.uniform(0, 0.5) + rng.uniform(0, 0.35) * blotches(rng, x.shape, max(half / 2, 2), 0.7)
        colour = mix(colour, cv2.blur(seabed, (5, 5)), np.clip(silt, 0, 0.9))
    if rng.random() < 0.25:
        drift = turned(x, y, rng.uniform(0, 7))[0] + 0.25 * blotches(rng, x.shape, max(half / 2, 2))
        cover *= np.clip((rng.uniform(0.1, 0.7) - drift) / rng.uniform(0.05, 0.3), 0, 1)
    throw_px = 1 + half * rng.uniform(0, 0.2) * light.tilt_rad
    shadow = cv2.GaussianBlur(shifted_as_shadow(cover, light, throw_px), (0, 0), 0.8 + throw_px * rng.uniform(0.1, 0.6))
    picture[window] = mix(seabed * (1 - (1 - light.ambient) * shadow)[..., None], colour, cover)
    return window, cover


def _warped(rng: Generator, cutout: Array, x: Array, y: Array, length_px: float, crumpling: float) -> Array:
    """The cut-out at each x and y: perhaps mirrored, narrowed and crumpled."""
    scale = length_px / max(cutout.shape)
    if scale < 1:
        cutout = cv2.resize(cutout, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    height, width = cutout.shape[:2]
    across, down = (
        (axis + crumpling * blotches(rng, x.shape, max(length_px / 2, 2), 0.45)) * max(height, width) / 2 + side / 2
        for axis, side in ((x * rng.choice([-1, 1]), width), (y * log_uniform(rng, 1, 1.5), height))
    )
    return cv2.remap(cutout, across.astype(np.float32), down.astype(np.float32), cv2.INTER_LINEAR)
