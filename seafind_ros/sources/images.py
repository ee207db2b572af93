"""Any image encoding to a small 8-bit BGR picture, without a full-size demosaic."""

import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.limits import MAX_PIXELS
from seafind_ros.core.records import WORKING_PX, Picture

SMALLEST_PX, NARROWEST = 32, 10
JPEG_START, JPEG_SCAN, JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
JPEG_FRAMES = set(range(0xFFC0, 0xFFD0)) - {0xFFC4, 0xFFC8, 0xFFCC}  # the others among them are tables
PNG_START = b"\x89PNG"
# What Pillow raises for a file that is missing, damaged or too large.
UNREADABLE = (
    OSError,
    ValueError,
    LookupError,
    TypeError,
    ArithmeticError,
    SyntaxError,
    EOFError,
    struct.error,
    Image.DecompressionBombError,
)
# A root is quick; a power is not.
_GAMMA_FROM_ROOT = (255 * np.linspace(0, 1, 256) ** (2 / 2.2)).round().astype(np.uint8)
_JPEG_SEGMENT = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # a marker with a length; decoders skip all else
_REDUCTIONS = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}

_CHANNELS = {"mono": 1, "bayer": 1, "uyvy": 2, "yuyv": 2, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
_TO_BGR = {
    "rgb": cv2.COLOR_RGB2BGR,
    "rgba": cv2.COLOR_RGBA2BGR,
    "bgra": cv2.COLOR_BGRA2BGR,
    "mono": cv2.COLOR_GRAY2BGR,
    "uyvy": cv2.COLOR_YUV2BGR_UYVY,
    "yuyv": cv2.COLOR_YUV2BGR_YUY2,
}
_ALIASES = {"yuv422": "uyvy8", "uyvy": "uyvy8", "yuv422_yuy2": "yuyv8", "yuyv": "yuyv8"} | {
    f"{bits}uc{channels}": f"{layout}{bits}"
    for bits in (8, 16)
    for channels, layout in ((1, "mono"), (3, "bgr"), (4, "bgra"))
}
_ENCODING = re.compile(r"(mono|rgba?|bgra?|uyvy|yuyv|bayer_(?:rggb|bggr|gbrg|grbg))(8|16)")


@dataclass(frozen=True)
class ImageFile:
    """Decodes a frame from its file, which is read only then."""

    path: Path
    format: str  # as a CompressedImage would state it

    def __call__(self, longest_px: int = WORKING_PX) -> Picture:
        try:
            content = np.fromfile(self.path, np.uint8)
        except OSError as error:
            raise MessageError(str(error)) from None
        return compressed_picture(content, self.format, longest_px)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """For its header and tags. Pillow's warnings are of damaged tags, and of pixels that are never decoded here."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with Image.open(path, formats=("JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP")) as image:
            yield image


def stated_size_px(path: Path) -> tuple[int, int] | None:
    try:
        with opened(path) as image:
            return image.size
    except UNREADABLE:
        return None


def raw_pixels(
    data: Array, encoding: str, size_px: tuple[int, int], step: int, *, big_endian: bool
) -> tuple[Array, str]:
    """A view of an image message's bytes as rows, columns and channels, and the channels' layout."""
    if not (known := _ENCODING.fullmatch(_ALIASES.get(encoding.lower(), encoding.lower()))):
        raise MessageError(f"unknown image encoding {encoding!r}")
    _check_size(size_px)
    layout, sample_bytes = known[1], int(known[2]) // 8
    (width, height), channels = size_px, _CHANNELS[layout.partition("_")[0]]
    row_bytes = width * channels * sample_bytes
    if not 0 < row_bytes <= step or not 0 < height * step <= len(data):
        raise MessageError(f"{len(data)} bytes in rows of {step} cannot hold a {width} x {height} {encoding} image")
    sample = np.dtype(f"{'>' if big_endian else '<'}u{sample_bytes}")
    rows = np.ascontiguousarray(data[: height * step].reshape(height, step)[:, :row_bytes]).view(sample)
    return rows.astype(sample.newbyteorder("="), copy=False).reshape(height, width, channels), layout


def compressed_picture(data: Array, image_format: str, longest_px: int = WORKING_PX) -> Picture:
    """From a JPEG, PNG or TIFF. Only its format string can say that it holds a Bayer mosaic."""
    known = _ENCODING.match(image_format.lower())
    layout = known[1] if known and known[1].startswith("bayer") else "mono"
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    content = data.tobytes() if data[:2].tobytes() == JPEG_START else data[:24].tobytes()
    size_px = _stated_size(content)
    _check_size(size_px or (1, 1))
    if size_px and content.startswith(JPEG_START) and layout == "mono":  # most of a large JPEG need not be decoded
        flags = next((flag for factor, flag in _REDUCTIONS.items() if max(size_px) // factor >= longest_px), flags)
    try:
        pixels = cv2.imdecode(data, flags | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error:
        pixels = None
    # OpenCV 4 fills in the rest of a JPEG that was cut short, and the seam looks like an object's edge.
    if pixels is None or (content.startswith(JPEG_START) and content.rfind(JPEG_END) < content.rfind(JPEG_SCAN)):
        raise MessageError(f"not a readable image of at most {MAX_PIXELS:,} pixels (format {image_format!r})")
    small = picture(np.atleast_3d(pixels), "bgr" if pixels.ndim > 2 else layout, longest_px)  # noqa: PLR2004
    return Picture(small.pixels, size_px or small.size_px)


def _stated_size(content: bytes) -> tuple[int, int] | None:
    """Width and height, from a PNG's first chunk or a JPEG's start of frame."""
    if content.startswith(PNG_START):
        return int.from_bytes(content[16:20], "big"), int.from_bytes(content[20:24], "big")
    at = 2 if content.startswith(JPEG_START) else len(content)
    while (segment := _JPEG_SEGMENT.search(content, at)) and segment.start() + 9 < len(content):
        marker, length, height, width = struct.unpack_from(">HHxHH", content, segment.start())
        if marker in JPEG_FRAMES:
            return width, height
        at = segment.start() + 2 + length
    return None


def _check_size(size_px: tuple[int, int]) -> None:
    if size_px[0] * size_px[1] > MAX_PIXELS:
        raise MessageError(f"an image of {size_px[0]} x {size_px[1]} is over the limit of {MAX_PIXELS:,} pixels")


def picture(pixels: Array, layout: str, longest_px: int = WORKING_PX) -> Picture:
    height, width = pixels.shape[:2]
    if min(height, width) < max(SMALLEST_PX, max(height, width) / NARROWEST) or (
        layout in ("uyvy", "yuyv") and width % 2
    ):
        raise MessageError(f"a {layout} image of {width} x {height} pixels is too small, too narrow or of an odd width")
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0).clip(0)
    if bayer := layout.startswith("bayer"):
        small = _binned(pixels[: height // 2 * 2, : width // 2 * 2, 0], layout[-4:], longest_px)
    else:
        small = _reduced(pixels, longest_px) if layout == "mono" else pixels
        small = _reduced(cv2.cvtColor(small, _TO_BGR[layout]) if layout in _TO_BGR else small, longest_px)
    return Picture(_developed(small) if bayer or small.dtype != np.uint8 else small, (width, height))


def _reduced(pixels: Array, longest_px: int) -> Array:
    height, width = pixels.shape[:2]
    factor = max(max(height, width) // longest_px, 1)
    if factor == 1:
        return pixels
    step = factor if factor % 2 else 2  # OpenCV halves far more quickly than it does anything else
    return _reduced(cv2.resize(pixels, (width // step, height // step), interpolation=cv2.INTER_AREA), longest_px)


def _binned(mosaic: Array, pattern: str, longest_px: int) -> Array:
    """Each 2 x 2 cell is one colour pixel."""
    columns = cv2.split(mosaic.reshape(len(mosaic), -1, 2))
    planes = [_reduced(column[row::2], longest_px) for row in (0, 1) for column in columns]
    green = cv2.addWeighted(planes[pattern.index("g")], 0.5, planes[pattern.rindex("g")], 0.5, 0)
    return cv2.merge([planes[pattern.index("b")], green, planes[pattern.index("r")]])


def _developed(linear: Array) -> Array:
    """Expose, white-balance and gamma-encode raw counts, however many of their bits are in use."""
    # The floor keeps a frame that holds only a few counts black.
    floor = 255.0 if linear.dtype == np.uint16 else 64.0 if linear.dtype == np.uint8 else 1e-6
    means = np.array(cv2.mean(linear)[:3]) + floor / 1e4
    gains = means.max() / means / max(6 * means.max(), floor)
    exposed = cv2.transform(linear.astype(np.float32), np.diag(gains))
    return cv2.LUT(cv2.convertScaleAbs(cv2.sqrt(exposed), alpha=255), _GAMMA_FROM_ROOT)
