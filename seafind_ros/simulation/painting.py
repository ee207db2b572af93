"""Lay a shape on a picture of seabed: material, fouling, burial, light and shadow."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.arrays import Array
from seafind_ros.simulation.noise import any_colour, blotches, log_uniform, mix
from seafind_ros.simulation.relief import Relief, Shape, turned

REACH = 1.45  # no shape with its shadow goes further from its centre, in half-lengths


@dataclass(frozen=True)
class Finish:
    colour: Array  # BGR in 0..1, or a whole texture as large as the picture
    trim_colour: Array
    mottling: float = 0.05
    gloss: float = 0.1
    fouled: float = 0.0  # share of the surface that is overgrown
    buried: float = 0.0  # share of the length that is under sediment
    shadow: float = 0.4


def any_finish(rng: Generator, seabed: Array) -> Finish:
    """Paint, bare material or the seabed's own colour; new, overgrown or half buried."""
    ambient = np.array(cv2.mean(seabed)[:3], np.float32)
    water = (ambient / ambient.max()) ** rng.uniform(0, 1) * min(1, ambient.max() * rng.uniform(1.8, 4))
    drab = ambient * log_uniform(rng, 0.55, 1.6) * (1 + 0.06 * rng.standard_normal(3, np.float32))
    colour = drab if rng.random() < 0.55 else any_colour(rng, rng.choice([0.25, 0.9])) * water
    return Finish(
        colour=colour,
        trim_colour=any_colour(rng, 0.7) * water if rng.random() < 0.4 else colour * log_uniform(rng, 0.15, 1.8),
        mottling=log_uniform(rng, 0.015, 0.2),
        gloss=max(0, rng.uniform(-0.3, 0.4)),
        fouled=rng.uniform(0.1, 0.6) * (rng.random() < 0.5),
        buried=rng.uniform(0.1, 0.45) * (rng.random() < 0.35),
        shadow=max(0, rng.uniform(-0.05, 0.7)),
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
    return (rows, columns), *turned(
        (right - float(centre_px[0])) / half_px, (down - float(centre_px[1])) / half_px, angle_rad
    )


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
    half = length_px / 2
    (rows, columns), x, y = surroundings(picture.shape, centre_px, half, angle_rad)
    seabed = picture[rows, columns]
    relief = shape(rng, x, y)

    cover: Array = np.clip(relief.inside * half + 0.5, 0, 1).astype(np.float32)
    if finish.buried:
        drift = turned(x, y, rng.uniform(0, 2 * np.pi))[0] + 0.15 * blotches(rng, x.shape, half / 2)
        cover *= np.clip((1 - 2 * finish.buried - drift) / rng.uniform(0.05, 0.4) + 0.5, 0, 1)
    cover = cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.3, 1.0))

    colour = finish.colour[rows, columns] if finish.colour.ndim == picture.ndim else finish.colour
    albedo = mix(colour, finish.trim_colour, relief.trim)
    albedo *= 1 + finish.mottling * blotches(rng, x.shape, log_uniform(rng, 2, max(half, 3)), 0.8)[..., None]
    if finish.fouled:
        growth = blotches(rng, x.shape, max(half * log_uniform(rng, 0.1, 0.8), 2), rng.uniform(0.5, 0.9))
        share = np.clip((growth + 2.6 * finish.fouled - 1.3) * log_uniform(rng, 0.4, 3) + 0.5, 0, rng.uniform(0.7, 1))
        albedo = mix(albedo, seabed if rng.random() < 0.5 else seabed[::-1, ::-1], share)

    azimuth = rng.uniform(0, 2 * np.pi)
    lit = _lit(relief, half, albedo, finish.gloss, azimuth, rng.uniform(0.15, 1.0))
    throw = min(half * rng.uniform(0.02, 0.2), 14)
    shift = np.array([[1, 0, -throw * np.cos(azimuth)], [0, 1, -throw * np.sin(azimuth)]])
    shadow = cv2.GaussianBlur(cv2.warpAffine(cover, shift, x.shape[::-1]), (0, 0), 0.5 + throw * rng.uniform(0.1, 0.6))
    picture[rows, columns] = mix(seabed * (1 - finish.shadow * shadow)[..., None], lit, cover)
    return (rows, columns), cover


def _lit(relief: Relief, half_px: float, albedo: Array, gloss: float, azimuth: float, tilt: float) -> Array:
    """Lambertian shading with a highlight; level ground keeps its brightness."""
    slope_y, slope_x = np.gradient(cv2.GaussianBlur((relief.height * half_px).astype(np.float32), (0, 0), 0.7))
    towards = turned(slope_x, slope_y, azimuth)[0]
    cos, sin = float(np.cos(tilt)), float(np.sin(tilt))
    facing = np.clip((cos - sin * towards) / np.sqrt(1 + slope_x**2 + slope_y**2), 0, 1)
    return np.asarray(albedo * (0.35 + 0.65 * facing / cos)[..., None] + (gloss * facing**40 * albedo.max())[..., None])
