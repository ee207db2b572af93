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

MIN_SIDE_PX = 32
MAX_ASPECT = 10
JPEG_START, JPEG_SCAN, JPEG_END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
JPEG_FRAME_MARKERS = set(range(0xFFC0, 0xFFD0)) - {0xFFC4, 0xFFC8, 0xFFCC}  # the others among them are tables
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
WHITE_PER_MEAN = 6  # linear counts are exposed so that this many times their mean is white
# White is never set below this many counts, so that a frame which holds only noise stays black.
MIN_WHITE = {"uint8": 64.0, "uint16": 255.0, "float32": 1e-6}
# A square root is far quicker than a power, so gamma is applied as a root and then this table.
_GAMMA_FROM_ROOT = (255 * np.linspace(0, 1, 256) ** (2 / 2.2)).round().astype(np.uint8)
_JPEG_SEGMENT = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # a marker with a length; decoders skip all else
_JPEG_FRAME = struct.Struct(">HHxHH")  # marker, length, height and width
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
    layout = known[1]
    width, height = size_px
    channels = _CHANNELS[layout.partition("_")[0]]
    sample_bytes = int(known[2]) // 8
    row_bytes = width * channels * sample_bytes
    if not 0 < row_bytes <= step or not 0 < height * step <= len(data):
        raise MessageError(f"{len(data)} bytes in rows of {step} cannot hold a {width} x {height} {encoding} image")
    sample = np.dtype(f"{'>' if big_endian else '<'}u{sample_bytes}")
    rows = np.ascontiguousarray(data[: height * step].reshape(height, step)[:, :row_bytes]).view(sample)
    return rows.astype(sample.newbyteorder("="), copy=False).reshape(height, width, channels), layout


def compressed_picture(data: Array, image_format: str, longest_px: int = WORKING_PX) -> Picture:
    """From a JPEG, PNG or TIFF. Only its format string can say that it holds a Bayer mosaic."""
    known = _ENCODING.match(image_format.lower())
    bayer_layout = known[1] if known and known[1].startswith("bayer") else None
    is_jpeg = data[:2].tobytes() == JPEG_START
    jpeg = data.tobytes() if is_jpeg else b""
    size_px = _jpeg_size_px(jpeg) if is_jpeg else _png_size_px(data[:24].tobytes())
    _check_size(size_px or (1, 1))

    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    if is_jpeg and size_px and not bayer_layout:  # most of a large JPEG need not be decoded
        flags = next((flag for factor, flag in _REDUCTIONS.items() if max(size_px) // factor >= longest_px), flags)
    try:
        pixels = cv2.imdecode(data, flags | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error:
        pixels = None
    # OpenCV 4 fills in the rest of a JPEG that was cut short, and the seam looks like an object's edge.
    if pixels is None or jpeg.rfind(JPEG_END) < jpeg.rfind(JPEG_SCAN):
        raise MessageError(f"not a readable image of at most {MAX_PIXELS:,} pixels (format {image_format!r})")

    pixels = np.atleast_3d(pixels)
    layout = "bgr" if pixels.shape[2] > 1 else bayer_layout or "mono"
    small = picture(pixels, layout, longest_px)
    return Picture(small.pixels, size_px or small.size_px)


def _png_size_px(start: bytes) -> tuple[int, int] | None:
    if not start.startswith(PNG_START):
        return None
    return int.from_bytes(start[16:20], "big"), int.from_bytes(start[20:24], "big")


def _jpeg_size_px(content: bytes) -> tuple[int, int] | None:
    """From its start of frame. This runs for every live frame, and takes a tenth of Pillow's time."""
    offset = len(JPEG_START)
    while (segment := _JPEG_SEGMENT.search(content, offset)) and segment.start() + _JPEG_FRAME.size < len(content):
        marker, length, height, width = _JPEG_FRAME.unpack_from(content, segment.start())
        if marker in JPEG_FRAME_MARKERS:
            return width, height
        offset = segment.end() + length
    return None


def _check_size(size_px: tuple[int, int]) -> None:
    if size_px[0] * size_px[1] > MAX_PIXELS:
        raise MessageError(f"an image of {size_px[0]} x {size_px[1]} is over the limit of {MAX_PIXELS:,} pixels")


def picture(pixels: Array, layout: str, longest_px: int = WORKING_PX) -> Picture:
    """Bayer mosaics, and samples of more than 8 bits, are taken as linear."""
    height, width = pixels.shape[:2]
    is_too_small = min(height, width) < max(MIN_SIDE_PX, max(height, width) / MAX_ASPECT)
    if is_too_small or (layout in ("uyvy", "yuyv") and width % 2):
        raise MessageError(f"a {layout} image of {width} x {height} pixels is too small, too narrow or of an odd width")
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = np.nan_to_num(pixels.astype(np.float32), posinf=0).clip(0)
    if layout.startswith("bayer"):
        whole_cells = pixels[: height // 2 * 2, : width // 2 * 2, 0]
        return Picture(_developed(_binned(whole_cells, layout.removeprefix("bayer_"), longest_px)), (width, height))
    if layout == "mono":  # it is quicker to reduce one channel than three
        pixels = _reduced(pixels, longest_px)
    if layout in _TO_BGR:
        pixels = cv2.cvtColor(pixels, _TO_BGR[layout])
    small = _reduced(pixels, longest_px)
    return Picture(small if small.dtype == np.uint8 else _developed(small), (width, height))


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
    min_white = MIN_WHITE[linear.dtype.name]
    means = np.array(cv2.mean(linear)[:3]) + min_white / 1e4  # never zero
    gains = means.max() / means / max(WHITE_PER_MEAN * means.max(), min_white)
    exposed = cv2.transform(linear.astype(np.float32), np.diag(gains))
    return cv2.LUT(cv2.convertScaleAbs(cv2.sqrt(exposed), alpha=255), _GAMMA_FROM_ROOT)
