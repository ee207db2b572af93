"""Training pictures made on the fly: seabed with rendered artefacts and natural decoys."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.arrays import Array
from seafind_ros.simulation.animals import ANIMALS, fish, scallop, star
from seafind_ros.simulation.artefacts import ARTEFACTS
from seafind_ros.simulation.naturals import NATURALS
from seafind_ros.simulation.noise import any_colour, blotches, log_uniform, mix, pick
from seafind_ros.simulation.painting import Finish, Light, any_finish, any_light, paint
from seafind_ros.simulation.relief import Shape

# Boxes, pipes and round things make up most debris, so they are drawn more often.
SHAPES = (*ARTEFACTS, "box", "box", "cylinder", "disc", "ring", "bottle", "jar", "jar", "jar")
ANIMAL_SHAPES = (*ANIMALS, fish, fish, star, scallop)
FRAME_PX = 448

Sites = Sequence[Sequence[Array]]
Window = tuple[slice, slice]


def crop(rng: Generator, frame: Array, size: tuple[int, int]) -> Array:
    """A turned, scaled and mirrored view of a frame, as float BGR. It never leaves the frame."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else np.pi / 2 * rng.integers(4)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * [rng.choice([-1, 1]) * log_uniform(rng, 0.85, 1.18), 1] * log_uniform(rng, 0.6, 1.7)
    room, half = np.array(frame.shape[1::-1]) / 2 - 1, np.array(size) / 2
    linear *= min(1, (room / (np.abs(linear) @ half)).min())
    centre = room + rng.uniform(-1, 1, 2) * (room - np.abs(linear) @ half)
    view = np.column_stack([linear, centre - linear @ half])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(frame, view, size, flags=flags, borderMode=cv2.BORDER_REFLECT).astype(np.float32) / 255


def scene(
    rng: Generator, sites: Sites, size: tuple[int, int], objects: int, decoys: Sequence[Array] = ()
) -> tuple[Array, Array]:
    """A picture (uint8 BGR) from any of the sites, and the share of each pixel that is artefact."""
    site, light = pick(rng, sites), any_light(rng)
    picture = _seabed(rng, site, sites, size)

    def strew(shape: Shape, length_px: float, finish: Finish, crowding: float) -> Iterator[tuple[Window, Array]]:
        """Mostly one of a kind, but cargo spills and animals gather."""
        for _ in range(rng.integers(3, 8) if rng.random() < crowding and length_px < 170 else 1):
            centre = rng.uniform(0, size[0]), rng.uniform(0, size[1])
            yield paint(rng, picture, shape, centre, length_px * rng.uniform(0.8, 1.2), rng.uniform(0, 7), finish)

    # Stones, plants and animals are painted exactly as artefacts are, so that only their form differs.
    for _ in range(rng.integers(size[0] // 64)):
        finish, alive = _surface(rng, picture, light, sites), rng.random() < 0.4
        if alive:
            finish = replace(finish, fouled=0, buried=0, sunk=0, silted=0)
        elif rng.random() < 0.45:
            finish = replace(
                finish, colour=crop(rng, pick(rng, site if rng.random() < 0.7 else pick(rng, sites)), size)
            )
        shape = pick(rng, ANIMAL_SHAPES if alive else NATURALS)
        list(strew(shape, log_uniform(rng, 18, FRAME_PX * ANIMALS.get(shape, 0.33)), finish, 0.12))
    if decoys and rng.random() < 0.5:
        _paste(rng, picture, pick(rng, decoys))

    made = np.zeros(picture.shape[:2], np.float32)
    for _ in range(objects):
        finish, shape = _surface(rng, picture, light, sites), ARTEFACTS[pick(rng, SHAPES)]
        length_px = 22 + 148 * rng.random() ** 2.3 if rng.random() < 0.96 else log_uniform(rng, 170, 1000)
        for window, cover in strew(shape, length_px, finish, 0.3 * (objects == 1)):
            made[window] = np.maximum(made[window], _filled(cover) if length_px < 200 else cover)
    if not objects and rng.random() < 0.2:  # murk or open water, which must not pass for a smooth object
        picture += (np.array(cv2.mean(picture)[:3], np.float32) - picture) * min(rng.uniform(0.6, 1.1), 1)
    return photographed(rng, picture), made


def _seabed(rng: Generator, site: Sequence[Array], sites: Sites, size: tuple[int, int]) -> Array:
    frame = pick(rng, site)
    if rng.random() < 0.08:  # from close by, and out of focus
        frame = frame[(top := rng.integers(len(frame) // 2)) : top + len(frame) // 3]
    picture = crop(rng, frame, size)
    if rng.random() < 0.15:  # the edge of another habitat
        border = np.clip(blotches(rng, picture.shape, 200, 0.5) * log_uniform(rng, 1, 12), 0, 1)
        picture = mix(picture, crop(rng, pick(rng, pick(rng, sites)), size), border)
    if rng.random() < 0.3:
        picture = np.ascontiguousarray(picture[..., rng.permutation(3)])
    if rng.random() < 0.2:  # under a blanket of silt, where anything stands out
        picture += (np.array(cv2.mean(picture)[:3], np.float32) - picture) * rng.uniform(0.6, 0.9)
    return picture


def _surface(rng: Generator, picture: Array, light: Light, sites: Sites) -> Finish:
    """Half bear the grain of a photograph, or that grain alone would pass for nature."""
    finish = any_finish(rng, picture, light)
    if rng.random() < 0.5:
        return finish
    grain = cv2.cvtColor(
        crop(rng, pick(rng, pick(rng, sites)), (picture.shape[1], picture.shape[0])), cv2.COLOR_BGR2GRAY
    )
    grain = (grain - grain.mean()) * (log_uniform(rng, 0.06, 0.3) / (grain.std() + 0.01))
    return replace(finish, colour=np.exp(grain.clip(-1, 1))[..., None] * finish.colour)


def _paste(rng: Generator, picture: Array, decoy: Array) -> None:
    """Blend in a thumbnail of what an operator rejected. Its rim is seabed, which takes the picture's colour."""
    height, width = decoy.shape[:2]
    down, right = (np.minimum(np.arange(side), np.arange(side)[::-1]) / (0.12 * side) for side in (height, width))
    share = np.minimum.outer(down, right).clip(0, 1).astype(np.float32)
    gains = np.array(cv2.mean(picture)[:3]) / (np.array(cv2.mean(decoy, (share < 1).astype(np.uint8))[:3]) + 1)
    onto = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), log_uniform(rng, 0.55, 1.3))
    onto[:, 2] += rng.uniform(0.15, 0.85, 2) * picture.shape[1::-1] - (width / 2, height / 2)
    layer = cv2.warpAffine(np.dstack([decoy * gains.astype(np.float32), share]), onto, picture.shape[1::-1])
    picture[:] = mix(picture, layer[..., :3], layer[..., 3])


def _filled(cover: Array) -> Array:
    """Count the holes of a ring or a trap as part of it, so that it makes one region."""
    outlines, _ = cv2.findContours((cover > 0.5).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(cover.copy(), outlines, -1, (1.0,), cv2.FILLED)


def photographed(rng: Generator, picture: Array) -> Array:
    """Water, strobe, lens, sensor and compression."""
    shape = picture.shape
    if rng.random() < 0.3:
        haze = np.clip(rng.uniform(0, 0.45) + 0.15 * blotches(rng, shape, 300, 0.3), 0, 0.7)
        picture = mix(picture, picture.mean() * (1 + any_colour(rng, 0.6)), haze)
    if rng.random() < 0.15:  # marine snow
        for x, y in rng.integers(0, max(shape), (rng.integers(40), 2)).tolist():
            cv2.circle(picture, (x, y), int(rng.integers(3)), (rng.uniform(0.4, 1),) * 3, cv2.FILLED)
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)[..., None]
    picture = grey + (picture - grey) * (0 if rng.random() < 0.18 else log_uniform(rng, 0.5, 1.4))
    picture *= np.exp(rng.uniform(0, 0.4) * blotches(rng, shape, 400, 0.15))[..., None]
    if rng.random() < 0.3:  # the rim of the strobe's beam
        down, right = np.indices(shape[:2], np.float32)
        from_middle = np.hypot(right - rng.uniform(-150, 340), down - rng.uniform(-100, 290)) / rng.uniform(200, 450)
        picture /= 1 + np.minimum(from_middle, 1.5)[..., None] ** int(rng.integers(2, 7))
    picture = cv2.pow(np.clip(picture, 1e-4, 1), log_uniform(rng, 0.55, 1.6))
    if rng.random() < 0.5:
        picture = cv2.GaussianBlur(picture, (0, 0), log_uniform(rng, 0.4, 1.3))
    picture += picture.mean() * log_uniform(rng, 0.003, 0.05) * rng.standard_normal((*shape[:2], 1), np.float32)
    if rng.random() < 0.1:  # a sensor's uneven columns
        picture *= 1 + rng.uniform(0, 0.02) * rng.standard_normal((1, shape[1], 1), np.float32)
    if rng.random() < 0.25:
        picture += rng.uniform(0.3, 1.5) * (picture - cv2.GaussianBlur(picture, (0, 0), log_uniform(rng, 0.8, 4)))
    exposed = np.clip(picture * 255 + 0.5, 0, 255).astype(np.uint8)
    if rng.random() < 0.3:
        _, jpeg = cv2.imencode(".jpg", exposed, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))])
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return np.asarray(exposed)
