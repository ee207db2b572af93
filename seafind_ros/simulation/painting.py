"""Lay a shape on a picture of seabed: material, fouling, burial, light and shadow."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.simulation.noise import any_colour, blotches, log_uniform, mix
from seafind_ros.simulation.relief import Relief, Shape, turned

REACH = 1.45  # no shape with its shadow goes further from its centre, in half-lengths
MAX_SHADOW = 0.4  # in half-lengths
SHADOW_STEPS = 5


@dataclass(frozen=True)
class Light:
    azimuth_rad: float = 1.0
    tilt_rad: float = 0.4  # from overhead
    ambient: float = 0.55  # the fraction of the light that reaches a shadow


@dataclass(frozen=True)
class Finish:
    colour: Array  # BGR in 0..1, or a whole texture as large as the picture
    trim_colour: Array
    mottling: float = 0.05
    gloss: float = 0.1
    fouled: float = 0.0  # fraction of the surface that is overgrown
    buried: float = 0.0  # fraction of the length that is under sediment
    sunk: float = 0.0  # fraction of the height that is under sediment
    silted: float = 0.0  # how thickly sediment lies on its level faces
    crusted: float = 0.0  # how rough and speckled age has made it
    light: Light = field(default_factory=Light)


def any_light(rng: Generator) -> Light:
    """From daylight or a ring of lamps, to one strobe far from the camera."""
    hardness = rng.random()
    return Light(
        rng.uniform(0, 2 * np.pi),
        rng.uniform(0.1, 0.5) + 0.5 * hardness,
        0.1 + 0.85 * rng.uniform(0.4, 1) * (1 - hardness),
    )


def any_finish(rng: Generator, seabed: Array, light: Light) -> Finish:
    """Paint, bare material or the seabed's own colour; new, overgrown or half buried."""
    ambient = np.array(cv2.mean(seabed)[:3], np.float32)
    water = (ambient / ambient.max()) ** rng.uniform(0, 1) * min(1, ambient.max() * rng.uniform(1.8, 4))
    drab = ambient * log_uniform(rng, 0.45, 1.6) * (1 + 0.06 * rng.standard_normal(3, np.float32))
    colour = drab if rng.random() < 0.55 else any_colour(rng, rng.choice([0.25, 0.9])) * water
    # Age brings growth and burial together. Sinking or silt can hide as much, so each comes alone.
    age = rng.choice(["new", "old", "old", "fouled", "sunk", "silted", "new"])
    trim_colour = any_colour(rng, 0.7) * water if rng.random() < 0.4 else colour * log_uniform(rng, 0.15, 1.8)
    mottling = log_uniform(rng, 0.015, 0.2)
    gloss = max(0, rng.uniform(-0.3, 0.4))
    fouled = rng.uniform(0.1, 0.6)
    is_fouled = age in ("old", "fouled") or rng.random() < 0.15
    buried, sunk, silted = rng.uniform(0.1, 0.45), rng.uniform(0.05, 0.4), rng.uniform(0.3, 1)
    crusted = rng.uniform(0.2, 1)
    is_crusted = rng.random() < 0.35
    return Finish(
        colour=colour,
        trim_colour=trim_colour,
        mottling=mottling,
        gloss=gloss,
        fouled=fouled if is_fouled else 0.0,
        buried=buried if age == "old" else 0.0,
        sunk=sunk if age == "sunk" else 0.0,
        silted=silted if age == "silted" else 0.0,
        crusted=crusted if is_crusted else 0.0,
        light=light,
    )


def surroundings(
    shape: tuple[int, ...], centre_px: tuple[float, float], half_px: float, angle_rad: float
) -> tuple[tuple[slice, slice], Array, Array]:
    """The window of a picture that an object can touch, and each pixel's x and y in the object's own units."""
    columns, rows = (
        slice(int(np.clip(at - REACH * half_px - 3, 0, size - 4)), int(np.clip(at + REACH * half_px + 4, 4, size)))
        for at, size in zip(centre_px, shape[1::-1], strict=True)
    )
    down, right = np.mgrid[rows, columns].astype(np.float32)
    x, y = turned((right - float(centre_px[0])) / half_px, (down - float(centre_px[1])) / half_px, angle_rad)
    return (rows, columns), x, y


def paint(
    rng: Generator,
    picture: Array,
    shape: Shape,
    centre_px: tuple[float, float],
    length_px: float,
    angle_rad: float,
    finish: Finish,
) -> tuple[tuple[slice, slice], Array]:
    """Paint in place on a float BGR picture. Return the window touched and the shape's cover of it."""
    half_px = float(length_px / 2)
    window, x, y = surroundings(picture.shape, centre_px, half_px, angle_rad)
    seabed = picture[window]
    relief = shape(rng, x, y)
    height_px, cover = _settled(rng, relief, x, y, half_px, finish)
    shadow = _shadow(rng, np.maximum(height_px, 0) * cover, finish.light, half_px)
    cover = cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.3, 1.0))

    colour = finish.colour[window] if finish.colour.ndim == picture.ndim else finish.colour
    albedo = _aged(rng, mix(colour, finish.trim_colour, relief.trim), seabed, finish, half_px)
    if finish.crusted:
        height_px += finish.crusted * 0.5 * blotches(rng, x.shape, log_uniform(rng, 3, 8), 0.6)
    lit = _lit(height_px, albedo, seabed, finish, shadow)

    # However soft the light, little of it gets into the gap under an edge.
    gap = cv2.GaussianBlur(shifted_as_shadow(cover, finish.light, rng.uniform(0.5, 3)), (0, 0), rng.uniform(0.5, 1.3))
    seabed_light = (1 - (1 - finish.light.ambient) * shadow) * (1 - max(rng.uniform(-0.2, 0.7), 0) * gap)
    picture[window] = mix(seabed * seabed_light[..., None], lit, cover)
    return window, cover


def _settled(rng: Generator, relief: Relief, x: Array, y: Array, half_px: float, finish: Finish) -> tuple[Array, Array]:
    """The object's height above the seabed, and how much of each pixel it covers, once it has sunk or been buried."""
    height_px = (relief.height * half_px).astype(np.float32)
    cover: Array = np.clip(relief.inside * half_px + 0.5, 0, 1).astype(np.float32)
    if finish.sunk:
        unevenness = 1 + rng.uniform(-0.7, 0.7) * x + 0.1 * blotches(rng, x.shape, half_px / 2)
        height_px -= np.maximum(finish.sunk * height_px.max() * unevenness, 0)
        cover *= np.clip(height_px + 0.5, 0, 1)
    else:  # a solid lies on its underside, so its outline stands clear of the seabed
        height_px += rng.uniform(0, 0.8) * height_px.max()
    if finish.buried:
        into_drift = turned(x, y, rng.uniform(0, 2 * np.pi))[0]
        raggedness = log_uniform(rng, 0.1, 0.7) * blotches(rng, x.shape, half_px / 2)
        cover *= np.clip((1 - 2 * finish.buried - (into_drift + raggedness)) / rng.uniform(0.05, 0.4) + 0.5, 0, 1)
    return height_px, cover


def _aged(rng: Generator, albedo: Array, seabed: Array, finish: Finish, half_px: float) -> Array:
    shape = albedo.shape
    albedo *= 1 + finish.mottling * blotches(rng, shape, log_uniform(rng, 2, max(half_px, 3)), 0.8)[..., None]
    if finish.fouled:
        growth = blotches(rng, shape, max(half_px * log_uniform(rng, 0.1, 0.8), 2), rng.uniform(0.5, 0.9))
        grown = np.clip((growth + 2.6 * finish.fouled - 1.3) * log_uniform(rng, 0.4, 3) + 0.5, 0, rng.uniform(0.7, 1))
        albedo = mix(albedo, seabed if rng.random() < 0.5 else seabed[::-1, ::-1], grown)
    if finish.crusted:
        specks = blotches(rng, shape, log_uniform(rng, 2, 7), 0.7) + 0.6 * blotches(rng, shape, max(half_px, 2), 0.3)
        albedo *= np.exp(finish.crusted * rng.uniform(-0.8, 0.5) * np.clip(specks - 0.6, 0, 1))[..., None]
    return albedo


def shifted_as_shadow(plane: Array, light: Light, distance_px: float) -> Array:
    """The plane, shifted away from the light as a shadow is."""
    to_light = np.array([np.cos(light.azimuth_rad), np.sin(light.azimuth_rad)])
    shift = np.column_stack([np.eye(2), -distance_px * to_light])
    return cv2.warpAffine(plane, shift, plane.shape[::-1])


def _shadow(rng: Generator, height_px: Array, light: Light, half_px: float) -> Array:
    """The fraction of the light that the solid itself keeps from each pixel."""
    slant = float(np.tan(light.tilt_rad))
    longest = min(float(height_px.max()) * slant + 1.5, MAX_SHADOW * half_px)
    horizon = np.zeros_like(height_px)
    for throw in np.linspace(0, longest, SHADOW_STEPS + 1)[1:].tolist():
        horizon = np.maximum(horizon, shifted_as_shadow(height_px, light, throw) - max(throw - 1.5, 0) / slant)
    penumbra_px = 0.5 + min(longest, 20) * rng.uniform(0.04, 0.3)
    return cv2.GaussianBlur(np.clip(horizon - height_px - 0.3, 0, 1), (0, 0), penumbra_px)


def _lit(height_px: Array, albedo: Array, seabed: Array, finish: Finish, shadow: Array) -> Array:
    """Lambertian shading with a highlight; level ground keeps its brightness."""
    light = finish.light
    slope_y, slope_x = np.gradient(cv2.GaussianBlur(height_px, (0, 0), 0.7))
    normal_z = 1 / np.sqrt(1 + slope_x**2 + slope_y**2)
    if finish.silted:
        silt = 0.5 * (seabed + cv2.blur(seabed, (15, 15)))
        albedo = mix(albedo, silt, np.clip(finish.silted * (3 * normal_z - 1.5), 0, 1))
    cos, sin = float(np.cos(light.tilt_rad)), float(np.sin(light.tilt_rad))
    facing = np.clip((cos - sin * turned(slope_x, slope_y, light.azimuth_rad)[0]) * normal_z, 0, 1)
    facing = facing * (1 - 0.7 * shadow)
    ambient = min(light.ambient, 0.5)
    shade = ambient + (1 - ambient) * np.minimum(facing / cos, 1.3)
    return np.asarray(albedo * shade[..., None] + (finish.gloss * facing**40 * albedo.max())[..., None])
