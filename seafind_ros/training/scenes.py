"""Training pictures made on the fly: real seabed with artificial objects, natural decoys and overlays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from seafind_ros.core.arrays import Array
from seafind_ros.simulation.animals import ANIMALS, eel, fish, scallop, star
from seafind_ros.simulation.artefacts import ARTEFACTS, panel
from seafind_ros.simulation.naturals import NATURALS, blade, lump, slab_of_rock
from seafind_ros.simulation.noise import any_colour, blotches, log_uniform, mix, pick
from seafind_ros.simulation.painting import Finish, Light, any_finish, any_light, paint
from seafind_ros.simulation.relief import Shape
from seafind_ros.simulation.soft import bag, net, tangle
from seafind_ros.training.cutouts import Window, lay, lump_of, weathered
from seafind_ros.training.overlays import burn_in
from seafind_ros.training.photography import oblique, photographed, recorded

# Boxes, pipes and round objects make up most debris, so they are drawn more often.
RIGID = (*ARTEFACTS, "box", "box", "cylinder", "disc", "ring", "bottle", "jar", "jar", "jar")
SOFT = (bag, bag, bag, tangle, net, net)
ANIMAL_SHAPES = (*ANIMALS, fish, fish, eel, eel, star, scallop)
FRAME_PX, MIN_AREA_PX = 448, 120
REEF_ROUGHNESS = 0.07

Sites = Sequence[Sequence[Array]]


class Scene(NamedTuple):
    picture: Array  # 8-bit BGR
    made: Array  # the fraction of each pixel that is an artificial object
    overlay: Array  # the fraction that is text, a logo, a bar or a laser dot


def scene(rng: Generator, sites: Sites, size: tuple[int, int], objects: int, litter: Sequence[Array]) -> Scene:
    """On the first site's seabed. The others lend their textures. `litter` holds BGRA cut-outs of photographs."""
    light = any_light(rng)
    picture = _seabed(rng, sites, size)
    _add_decoys(rng, picture, light, sites)
    made = np.zeros(picture.shape[:2], np.float32)
    crowding = 0.2 if objects == 1 else 0.0
    for _ in range(objects):
        for window, cover in _add_made(rng, picture, light, sites, litter, crowding):
            if cover.sum() > MIN_AREA_PX:  # a sliver at the frame's edge would teach that any speck there is an object
                made[window] = np.maximum(made[window], cover)
    if not objects and rng.random() < 0.15:  # murk or open water, which must not pass for a smooth object
        picture += (np.array(cv2.mean(picture)[:3], np.float32) - picture) * min(rng.uniform(0.6, 1.1), 1)
    if rng.random() < 0.25:
        picture, made = oblique(rng, picture, made)
    picture = photographed(rng, picture)
    overlay = burn_in(rng, picture) if rng.random() < 0.3 else np.zeros_like(made)
    return Scene(recorded(rng, picture), made, overlay)


def crop(rng: Generator, frame: Array, size: tuple[int, int]) -> Array:
    """A rotated, scaled and mirrored view of a frame, as float BGR. It never leaves the frame."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else np.pi / 2 * rng.integers(4)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = rotation * [rng.choice([-1, 1]) * log_uniform(rng, 0.85, 1.18), 1] * log_uniform(rng, 0.6, 1.7)
    room, half = np.array(frame.shape[1::-1]) / 2 - 1, np.array(size) / 2
    linear *= min(1, (room / (np.abs(linear) @ half)).min())
    centre = room + rng.uniform(-1, 1, 2) * (room - np.abs(linear) @ half)
    view = np.column_stack([linear, centre - linear @ half])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(frame, view, size, flags=flags, borderMode=cv2.BORDER_REFLECT).astype(np.float32) / 255


def _seabed(rng: Generator, sites: Sites, size: tuple[int, int]) -> Array:
    frame = pick(rng, sites[0])
    if rng.random() < 0.08:  # from close by, and out of focus
        top = rng.integers(len(frame) // 2)
        frame = frame[top : top + len(frame) // 3]
    picture = crop(rng, frame, size)
    if rng.random() < 0.3:  # under a blanket of silt, where anything stands out
        picture += (np.array(cv2.mean(picture)[:3], np.float32) - picture) * rng.uniform(0.65, 0.95)
    if rng.random() < 0.22:
        picture = _with_other_habitat(rng, picture, sites)
    if rng.random() < 0.3:
        picture = np.ascontiguousarray(picture[..., rng.permutation(3)])
    return picture


def _with_other_habitat(rng: Generator, picture: Array, sites: Sites) -> Array:
    """With the edge or an outcrop of another habitat in view."""
    field = blotches(rng, picture.shape, log_uniform(rng, 200, 600), rng.uniform(0.3, 0.6))
    level = np.quantile(field[::8, ::8], rng.uniform(0.3, 0.85))
    alpha = np.clip((field - level) * log_uniform(rng, 1.5, 25), 0, 1)
    other = _any_texture(rng, sites, picture)
    if rng.random() < 0.6:  # in the same water and light
        other *= ((picture.mean((0, 1)) + 0.01) / (other.mean((0, 1)) + 0.01)) * log_uniform(rng, 0.6, 1.3)
    return mix(picture, other, alpha.astype(np.float32))


def _any_texture(rng: Generator, sites: Sites, picture: Array) -> Array:
    """A view of any site's seabed, as large as the picture."""
    return crop(rng, pick(rng, pick(rng, sites)), (picture.shape[1], picture.shape[0]))


def _add_decoys(rng: Generator, picture: Array, light: Light, sites: Sites) -> None:
    on_reef = _roughness(picture) > REEF_ROUGHNESS
    if rng.random() < 0.6:
        for _ in range(rng.integers(picture.shape[1] // 64)):
            _add_natural(rng, picture, light, sites, on_reef=on_reef)
    if on_reef and rng.random() < 0.4:
        for _ in range(rng.integers(1, 4)):
            _add_growth(rng, picture, light, sites)


def _roughness(picture: Array) -> float:
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    return float(np.abs(grey - cv2.blur(grey, (31, 31))).mean() / (grey.mean() + 0.01))


def _add_growth(rng: Generator, picture: Array, light: Light, sites: Sites) -> None:
    """Weed or a sponge, as bright and smooth as plastic. These need rock to grow on."""
    hue = rng.uniform(-25, 140) % 360  # from crimson through brown to green
    hsv = np.array([[[hue, rng.uniform(0.3, 0.9), min(picture.mean() * log_uniform(rng, 0.7, 2.2), 1)]]], np.float32)
    colour = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0]
    shape = pick(rng, (blade, blade, lump))
    finish = replace(_surface(rng, picture, light, sites), colour=colour, trim_colour=colour * rng.uniform(0.5, 1.3))
    finish = replace(finish, sunk=0, silted=0, fouled=finish.fouled / 2, gloss=finish.gloss / 2)
    _scatter(rng, picture, shape, log_uniform(rng, 40, 260 if shape is blade else 160), finish, 0.2)


def _add_natural(rng: Generator, picture: Array, light: Light, sites: Sites, *, on_reef: bool) -> None:
    """Stones, plants and animals are laid down exactly as artificial objects are, so that only their form differs."""
    kind = rng.random()
    finish = _surface(rng, picture, light, sites)
    if kind < 0.15:  # a pasted piece of seabed
        elsewhere = cv2.convertScaleAbs(np.roll(picture, rng.integers(picture.shape[:2]), (0, 1)), alpha=255)
        piece = lump_of(rng, crop(rng, elsewhere if rng.random() < 0.6 else pick(rng, sites[0]), (160, 160)))
        lay(rng, picture, piece, _anywhere(rng, picture), log_uniform(rng, 24, 200), light)
    elif kind < 0.45:  # an animal
        shape = pick(rng, ANIMAL_SHAPES)
        length_px = log_uniform(rng, max(FRAME_PX * ANIMALS[shape] / 5, 18), FRAME_PX * ANIMALS[shape])
        _scatter(rng, picture, shape, length_px, replace(finish, fouled=0, buried=0, sunk=0, silted=0), 0.1)
    else:
        if rng.random() < (0.4 if on_reef else 0.85):  # on open ground, a pale, smooth lump is likelier litter
            finish = _like_the_seabed(rng, finish, picture, sites)
        _scatter(rng, picture, pick(rng, NATURALS), log_uniform(rng, 14, FRAME_PX / 3), finish, 0.3)
        if on_reef and rng.random() < 0.15:  # a boulder or a slab
            stone = _like_the_seabed(rng, finish, picture, sites)
            _scatter(rng, picture, pick(rng, (lump, lump, slab_of_rock)), log_uniform(rng, 180, 600), stone, 0)


def _like_the_seabed(rng: Generator, finish: Finish, picture: Array, sites: Sites) -> Finish:
    grain = _any_texture(rng, sites, picture)
    gains = np.array(cv2.mean(picture)[:3]) / (np.array(cv2.mean(grain)[:3]) + 0.01) * log_uniform(rng, 0.45, 1.25)
    colour = grain * (gains * (0.8 + 0.3 * any_colour(rng))).astype(np.float32)
    return replace(finish, colour=colour, trim_colour=np.array(cv2.mean(colour)[:3], np.float32) * 0.7, gloss=0)


def _add_made(
    rng: Generator, picture: Array, light: Light, sites: Sites, litter: Sequence[Array], crowding: float
) -> list[tuple[Window, Array]]:
    """One kind of artificial object. Returns the ground that each piece of it takes up."""
    kind = rng.random()
    finish = _surface(rng, picture, light, sites)
    if kind < 0.38 and litter:
        cutout = weathered(rng, pick(rng, litter), picture)
        crumpling = max(rng.uniform(-0.1, 0.25), 0)
        return [lay(rng, picture, cutout, _anywhere(rng, picture), log_uniform(rng, 28, 380), light, crumpling)]
    if kind < 0.63:
        return [_add_soft(rng, picture, finish)]
    if kind < 0.69:
        return _add_panels(rng, picture, finish, crowding)
    return _add_rigid(rng, picture, finish, crowding)


def _add_soft(rng: Generator, picture: Array, finish: Finish) -> tuple[Window, Array]:
    shape = pick(rng, SOFT)
    if rng.random() < 0.5:  # plastic stays pale or bright, and little grows on it
        colour = any_colour(rng, rng.choice([0.15, 0.8])) ** 0.4 * min(picture.mean() * rng.uniform(1.5, 3.5), 1.2)
        finish = replace(finish, colour=colour, fouled=0, crusted=0, mottling=0.02)
    finish = replace(finish, sunk=0)
    length_px = log_uniform(rng, 36 if shape is bag else 130, 440)
    window, cover = paint(rng, picture, shape, _anywhere(rng, picture), length_px, rng.uniform(0, 7), finish)
    if shape is not bag:  # the gaps between strands are labelled too
        cover = (cv2.blur(cover, (17, 17)) * 12).clip(0, 1)
    return window, cover


def _add_panels(rng: Generator, picture: Array, finish: Finish, crowding: float) -> list[tuple[Window, Array]]:
    white = (picture.mean((0, 1)) / picture.mean()) ** rng.random() * min(picture.mean() * rng.uniform(1.3, 3), 1.1)
    finish = replace(finish, colour=white, trim_colour=white * log_uniform(rng, 0.08, 0.6), sunk=0, crusted=0)
    return _scatter(rng, picture, panel, log_uniform(rng, 22, 200), finish, crowding)


def _add_rigid(rng: Generator, picture: Array, finish: Finish, crowding: float) -> list[tuple[Window, Array]]:
    length_px = 22 + 148 * rng.random() ** 1.8 if rng.random() < 0.91 else log_uniform(rng, 170, 900)
    if length_px > 250:  # if it were overgrown, so large an object could not be told from a habitat
        finish = replace(any_finish(rng, picture, finish.light), fouled=0.1, silted=0, crusted=0, mottling=0.03)
    pieces = _scatter(rng, picture, ARTEFACTS[pick(rng, RIGID)], length_px, finish, crowding)
    if length_px < 200:
        return [(window, _filled(cover)) for window, cover in pieces]
    return pieces


def _scatter(
    rng: Generator, picture: Array, shape: Shape, length_px: float, finish: Finish, crowding: float
) -> list[tuple[Window, Array]]:
    """Paint one, or with the chance `crowding` several, since cargo spills and animals gather."""
    count = rng.integers(3, 8) if rng.random() < crowding and length_px < 170 else 1
    lengths_px = length_px * rng.uniform(0.8, 1.2, count)
    return [paint(rng, picture, shape, _anywhere(rng, picture), px, rng.uniform(0, 7), finish) for px in lengths_px]


def _anywhere(rng: Generator, picture: Array) -> tuple[float, float]:
    return rng.uniform(0, picture.shape[1]), rng.uniform(0, picture.shape[0])


def _surface(rng: Generator, picture: Array, light: Light, sites: Sites) -> Finish:
    """Half of all objects get the grain of a photograph, or the network would learn that grain means nature."""
    finish = any_finish(rng, picture, light)
    if rng.random() < 0.5:
        return finish
    grain = cv2.cvtColor(_any_texture(rng, sites, picture), cv2.COLOR_BGR2GRAY)
    grain = (grain - grain.mean()) * (log_uniform(rng, 0.06, 0.3) / (grain.std() + 0.01))
    return replace(finish, colour=np.exp(grain.clip(-1, 1))[..., None] * finish.colour)


def _filled(cover: Array) -> Array:
    """Count the holes of a ring or a trap as part of it, so that it makes one region."""
    outlines, _ = cv2.findContours((cover > 0.5).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(cover.copy(), outlines, -1, (1.0,), cv2.FILLED)
