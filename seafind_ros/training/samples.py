"""Training pictures made on the fly: seabed with rendered artefacts and natural decoys."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.arrays import Array
from seafind_ros.simulation.artefacts import ARTEFACTS
from seafind_ros.simulation.noise import any_colour, blotches, log_uniform, mix, pick
from seafind_ros.simulation.painting import any_finish, paint
from seafind_ros.simulation.seabed import add_natural

# Boxes, pipes and round things make up most debris, so they are drawn more often.
SHAPES = (*ARTEFACTS, "box", "box", "cylinder", "disc", "ring", "bottle")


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
    rng: Generator,
    sites: Sequence[Sequence[Array]],
    size: tuple[int, int],
    objects: int,
    shapes: Sequence[str] = SHAPES,
) -> tuple[Array, Array]:
    """A picture (uint8 BGR) from any of the sites, and the share of each pixel that is artefact."""

    def ground(site: Sequence[Array]) -> Array:
        return crop(rng, pick(rng, site), size)

    site = pick(rng, sites)
    picture = ground(site)
    if rng.random() < 0.15:  # the edge of another habitat
        border = np.clip(blotches(rng, picture.shape, 200, 0.5) * log_uniform(rng, 1, 12), 0, 1)
        picture = mix(picture, ground(pick(rng, sites)), border)
    if rng.random() < 0.3:
        picture = np.ascontiguousarray(picture[..., rng.permutation(3)])
    for _ in range(rng.integers(3)):
        donor = site if rng.random() < 0.7 else pick(rng, sites)
        add_natural(rng, picture, ground(donor), log_uniform(rng, 18, 150))

    made = np.zeros(picture.shape[:2], np.float32)
    for _ in range(objects):
        length = log_uniform(rng, 20, 140) if rng.random() < 0.88 else log_uniform(rng, 140, 1000)
        centre = (rng.uniform(0, size[0]), rng.uniform(0, size[1]))
        shape = ARTEFACTS[pick(rng, shapes)]
        window, cover = paint(rng, picture, shape, centre, length, rng.uniform(0, 7), any_finish(rng, picture))
        made[window] = np.maximum(made[window], _filled(cover) if length < 200 else cover)
    if not objects and rng.random() < 0.25:  # murk or open water, which must not pass for a smooth object
        picture += (np.array(cv2.mean(picture)[:3], np.float32) - picture) * min(rng.uniform(0.6, 1.1), 1)
    return photographed(rng, picture), made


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
    picture = grey + (picture - grey) * (0 if rng.random() < 0.12 else log_uniform(rng, 0.5, 1.4))
    picture *= np.exp(rng.uniform(0, 0.35) * blotches(rng, shape, 400, 0.15))[..., None]
    picture = cv2.pow(np.clip(picture, 1e-4, 1), log_uniform(rng, 0.55, 1.6))
    if rng.random() < 0.5:
        picture = cv2.GaussianBlur(picture, (0, 0), log_uniform(rng, 0.4, 1.3))
    picture += picture.mean() * log_uniform(rng, 0.003, 0.05) * rng.standard_normal((*shape[:2], 1), np.float32)
    exposed = np.clip(picture * 255 + 0.5, 0, 255).astype(np.uint8)
    if rng.random() < 0.3:
        _, jpeg = cv2.imencode(".jpg", exposed, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))])
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return np.asarray(exposed)
