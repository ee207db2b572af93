"""What recorders and vehicles put into the picture: text, logos, bars, scales and laser dots."""

import string
from functools import cache
from pathlib import Path

import cv2
import matplotlib as mpl
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from seafind_ros.core.arrays import Array
from seafind_ros.simulation.noise import any_colour, log_uniform, mix, pick

FONTS = (
    "DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSansMono", "DejaVuSansMono-Bold", "DejaVuSerif",
    "STIXGeneral", "cmss10", "cmtt10",
)  # fmt: skip
# In these, 9 stands for any digit, A for any capital and a for any small letter.
FIELDS = (
    "9999/99/99", "99-99-99", "99:99:99", "99.99.99", "999", "9999", "9999.9m", "A 99.9", "AAA 999", "+99°", "99.9°C",
    "99°99.999'A", "Aaaaa:", "Aaaaaaa 99", "AAAAA", "AAA", "A999.A99", "-9.99", "9999 999",
)  # fmt: skip
BLACK = np.zeros(3, np.float32)
WHITE = np.ones(3, np.float32)


def burn_in(rng: Generator, picture: Array) -> Array:
    """Draw in place on a float BGR picture. Returns the fraction of each pixel that no longer shows seabed."""
    hidden = np.zeros(picture.shape[:2], np.float32)
    chances = {_lasers: 0.3, _captions: 0.85, _logo: 0.35, _graticule: 0.12, _bars: 0.3, _port: 0.12}
    for draw, chance in chances.items():
        if rng.random() < chance:
            draw(rng, picture, hidden)
    return hidden


@cache
def _font(name: str, size_px: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(mpl.get_data_path(), "fonts/ttf", f"{name}.ttf"), size_px)


def _words(rng: Generator, fields: int) -> str:
    alphabets = {"9": string.digits + "001", "A": string.ascii_uppercase, "a": string.ascii_lowercase}
    pattern = pick(rng, (" ", "   ", ".", ",")).join(pick(rng, FIELDS) for _ in range(fields))
    return "".join(pick(rng, alphabets.get(letter, letter)) for letter in pattern)


def _lettering(text: str, font: str, height_px: float, stretch: float, *, dot_matrix: bool) -> Array:
    """The ink of a line of text, with a margin."""
    size_px = 10 if dot_matrix else 24
    canvas = Image.new("L", (round(_font(font, size_px).getlength(text)) + size_px // 2, round(1.4 * size_px)))
    pen = ImageDraw.Draw(canvas)
    pen.fontmode = "1" if dot_matrix else "L"
    pen.text((size_px // 4, size_px // 8), text, 255, _font(font, size_px))
    ink = np.asarray(canvas, np.float32) / 255
    scale = height_px / size_px
    return cv2.resize(ink, None, fx=scale * stretch, fy=scale, interpolation=cv2.INTER_AREA)


def _placed(plane: Array, left: float, top: float, shape: tuple[int, ...]) -> Array:
    return cv2.warpAffine(plane, np.array([[1.0, 0, left], [0, 1, top]]), shape[1::-1])


def _captions(rng: Generator, picture: Array, hidden: Array) -> None:
    """Lines of text in one style, mostly along the top and bottom."""
    height, width = hidden.shape
    font = pick(rng, FONTS)
    height_px = log_uniform(rng, 8, 34)
    stretch = log_uniform(rng, 0.7, 1.5)
    dot_matrix = rng.random() < 0.45
    ink, boxes = np.zeros_like(hidden), np.zeros_like(hidden)
    for _ in range(rng.integers(1, 5)):
        across = rng.choice([0.04, 0.96, rng.random()])
        inset = rng.uniform(0, 0.15 if rng.random() < 0.8 else 0.5)
        lines, fields = int(rng.integers(1, 4)), int(rng.choice([1, 1, 2, 3, 4]))
        top = inset * height if rng.random() < 0.6 else (1 - inset) * height - 1.3 * lines * height_px
        for line in range(lines):
            text = _lettering(_words(rng, fields), font, height_px, stretch, dot_matrix=dot_matrix)
            corner = across * (width - text.shape[1]), top + 1.2 * line * height_px
            ink = np.maximum(ink, _placed(text, *corner, hidden.shape))
            boxes = np.maximum(boxes, _placed(np.ones_like(text), *corner, hidden.shape))
    colour = pick(rng, (WHITE, WHITE, WHITE, 0.8 * WHITE, 0.08 * WHITE, any_colour(rng) ** 0.5))
    # Behind the text there is nothing, an outline, a drop shadow or a box.
    backing = pick(rng, (0 * ink, 0 * ink, cv2.dilate(ink, np.ones((3, 3))), _placed(ink, 2, 1, ink.shape), boxes))
    picture[:] = mix(picture, WHITE if colour.mean() < 0.3 else BLACK, backing * rng.uniform(0.4, 1))
    picture[:] = mix(picture, colour, ink * min(rng.uniform(0.5, 1.4), 1))
    np.maximum(hidden, boxes, out=hidden)


def _logo(rng: Generator, picture: Array, hidden: Array) -> None:
    """A name, an emblem or both, in a corner."""
    name = "©" if rng.random() < 0.3 else ""
    name += "".join(pick(rng, string.ascii_uppercase) for _ in range(rng.integers(3, 9)))
    ink = _lettering(name, pick(rng, FONTS), log_uniform(rng, 12, 32), rng.uniform(0.8, 1.2), dot_matrix=False)
    colours = np.ones((*ink.shape, 3), np.float32) * (WHITE if rng.random() < 0.7 else any_colour(rng))
    logo = np.dstack([colours, ink])
    if rng.random() < 0.5:
        emblem = _emblem(rng)
        height = max(len(emblem), len(logo))
        parts = [_centred(emblem, height), _centred(logo, height)]
        logo = np.hstack(parts[: rng.integers(1, 3)])  # the emblem alone, or with the name
    room = np.subtract(hidden.shape[::-1], logo.shape[1::-1])
    left, top = np.abs(room * rng.integers(2, size=2) - rng.uniform(0, 20, 2)).tolist()
    layer = _placed(logo, left, top, hidden.shape)
    picture[:] = mix(picture, layer[..., :3], layer[..., 3] * min(rng.uniform(0.5, 1.5), 1))
    np.maximum(hidden, _placed(np.ones(logo.shape[:2], np.float32), left, top, hidden.shape), out=hidden)


def _emblem(rng: Generator) -> Array:
    """A disc or a ring with polygons on it, as float BGRA."""
    side = int(rng.integers(26, 72))
    emblem = np.zeros((side, side, 4), np.float32)
    cv2.circle(emblem, (side // 2, side // 2), side // 2 - 1, (*any_colour(rng).tolist(), 1), pick(rng, (-1, 3)))
    for _ in range(rng.integers(1, 4)):
        corners = rng.integers(side // 8, side - side // 8, (rng.integers(3, 6), 2), np.int32)
        cv2.fillPoly(emblem, [corners], (*pick(rng, (WHITE, any_colour(rng))).tolist(), 1))
    return emblem


def _centred(layer: Array, height: int) -> Array:
    spare = height - len(layer)
    return np.pad(layer, ((spare // 2, (spare + 1) // 2), (0, 0), (0, 0)))


def _lasers(rng: Generator, picture: Array, hidden: Array) -> None:
    """Two to four dots, each a burnt-out core in a red or green glow."""
    colour = np.array(pick(rng, ((0.15, 0.1, 1), (0.3, 0.1, 1), (0.2, 1, 0.1))), np.float32)
    down, right = np.indices(hidden.shape, np.float32)
    core_px = log_uniform(rng, 1, 4)
    glow = rng.uniform(0.1, 0.7)
    for x, y in (rng.uniform(0.1, 0.9, (rng.integers(2, 5), 2)) * hidden.shape[::-1]).tolist():
        radius = np.hypot(right - x, down - y) / core_px
        core = 2 * np.exp(-(radius**2))
        picture += (core + glow / (1 + (radius / 2) ** 2))[..., None] * colour + 0.25 * core[..., None]
        hidden[radius < 3] = 1


def _graticule(rng: Generator, picture: Array, hidden: Array) -> None:
    """A cross-hair, or a scale with ticks."""
    height, width = hidden.shape
    x, y = width // 2, height // 2
    half = int(rng.integers(10, 40))
    pen = int(rng.integers(1, 3))
    if rng.random() < 0.6:  # a scale along the top or the bottom
        y = int(height * pick(rng, (0.06, 0.92)))
        half = int(rng.integers(30, width // 3))
        ticks = np.linspace(-half, half, rng.integers(2, 14)).astype(int).tolist()
        tick_px = 5
    else:
        ticks = [0]
        tick_px = half
    ink = np.zeros_like(hidden)
    cv2.line(ink, (x - half, y), (x + half, y), (1,), pen)
    for tick in ticks:
        cv2.line(ink, (x + tick, y - tick_px), (x + tick, y + tick_px), (1,), pen)
    picture[:] = mix(picture, pick(rng, (WHITE, any_colour(rng))), ink)
    np.maximum(hidden, cv2.dilate(ink, np.ones((5, 5))), out=hidden)


def _bars(rng: Generator, picture: Array, hidden: Array) -> None:
    """Black along the edges, which analogue tape leaves ragged and partial."""
    for turns in rng.permutation(4)[: rng.integers(1, 4)]:
        depth_px = int(log_uniform(rng, 1, 12 if rng.random() < 0.7 else 50))
        length_px = None if rng.random() < 0.7 else int(rng.integers(30, 200))
        bar = np.s_[:depth_px, :length_px]
        np.rot90(picture, turns)[bar] = rng.uniform(0, 0.08) if rng.random() < 0.9 else 1
        np.rot90(hidden, turns)[bar] = 1


def _port(rng: Generator, picture: Array, hidden: Array) -> None:
    """The dark rim of a round port, which cuts off the corners."""
    down, right = np.indices(hidden.shape, np.float32)
    x, y = np.multiply(hidden.shape[::-1], rng.normal(0.5, 0.02, 2)).tolist()
    beyond_px = np.hypot(right - x, down - y) - rng.uniform(0.42, 0.6) * hidden.shape[1]
    rim = (beyond_px / log_uniform(rng, 1, 25)).clip(0, 1)
    picture[:] = mix(picture, rng.uniform(0, 0.06) * WHITE, rim)
    np.maximum(hidden, rim, out=hidden)
