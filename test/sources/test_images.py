import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seafind_ros.camera.mask import is_dark, is_featureless
from seafind_ros.core.errors import MessageError
from seafind_ros.simulation.recording import mosaic
from seafind_ros.sources import images

# Blue, green and red bars: any mix-up of channels or Bayer phases changes which is brightest where.
BARS = np.repeat(np.repeat(np.eye(3, dtype=np.uint8)[None] * 150 + 50, 64, 0), 32, 1)


def decoded(pixels, encoding, padding=0, big_endian=False):
    rows = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<")).reshape(len(pixels), -1).view(np.uint8)
    data = np.pad(rows, ((0, 0), (0, padding)))
    raw = images.raw_pixels(data.ravel(), encoding, pixels.shape[1::-1], data.shape[1], big_endian=big_endian)
    return images.picture(*raw)


def assert_bars(picture):
    assert picture.size_px == (96, 64)
    bars = cv2.resize(picture.pixels, (3, 1), interpolation=cv2.INTER_AREA)[0].astype(int)
    assert (bars.diagonal()[:, None] - bars + 99 * np.eye(3)).min() > 60


@given(
    st.sampled_from(["rgb", "bgr", "rgba", "bgra"]), st.sampled_from([8, 10, 12, 16]), st.integers(0, 7), st.booleans()
)
def test_colour_layouts(layout, bits, padding, big_endian):
    pixels = np.dstack([BARS, BARS[..., 0]])[..., ["bgra".index(channel) for channel in layout]]
    if bits > 8:
        pixels = ((pixels / 255) ** 2.2 * (2**bits - 1)).astype(np.uint16)
    assert_bars(decoded(np.ascontiguousarray(pixels), f"{layout}{8 * pixels.itemsize}", padding, big_endian))


@pytest.mark.parametrize(
    ("pattern", "opencv"),
    [
        ("rggb", cv2.COLOR_BayerBG2BGR),
        ("bggr", cv2.COLOR_BayerRG2BGR),
        ("gbrg", cv2.COLOR_BayerGR2BGR),
        ("grbg", cv2.COLOR_BayerGB2BGR),
    ],
)
def test_bayer(pattern, opencv):
    raw = mosaic(BARS, pattern)
    assert_bars(decoded(cv2.cvtColor(raw, opencv), "bgr16"))  # the mosaic is what OpenCV takes it for
    assert_bars(decoded(raw, f"bayer_{pattern}16", padding=3, big_endian=True))
    assert_bars(decoded((raw >> 4).astype(np.uint8), f"bayer_{pattern}8"))
    png = cv2.imencode(".png", raw)[1]
    assert_bars(images.compressed_picture(png, f"bayer_{pattern}16; png compressed"))


def test_yuv422():
    y, u, v = cv2.split(cv2.cvtColor(BARS, cv2.COLOR_BGR2YUV))
    chroma = np.where(np.arange(96) % 2, v, u)
    assert_bars(decoded(np.dstack([chroma, y]), "yuv422"))
    assert_bars(decoded(np.dstack([y, chroma]), "yuv422_yuy2"))


def test_decoding_equals_cv_bridge():
    bridge = pytest.importorskip("cv_bridge", exc_type=ImportError).CvBridge()
    message = bridge.cv2_to_imgmsg(BARS, "rgb8")
    assert np.array_equal(decoded(BARS, "rgb8").pixels, bridge.imgmsg_to_cv2(message, "bgr8"))


def test_dim_raw_frames_are_exposed_but_black_ones_stay_blank():
    assert not is_dark(decoded(mosaic(BARS, "rggb") >> 5, "mono16").pixels)
    for level in (0, 2, 200):
        black = np.random.default_rng(0).poisson(level, (1024, 1224)).astype(np.uint16)
        assert is_featureless(decoded(black, "bayer_rggb16").pixels)


@given(
    st.sampled_from(["mono8", "16UC1", "bayer_rggb16", "yuv422", "rgb8", "32FC1", ""]),
    *[st.integers(0, 130)] * 3,
    st.integers(0, 9000),
)
def test_any_header_gives_a_picture_or_a_message_error(encoding, width, height, step, size):
    try:
        picture = images.picture(
            *images.raw_pixels(np.zeros(size, np.uint8), encoding, (width, height), step, big_endian=False)
        )
    except MessageError:
        return
    assert picture.size_px == (width, height)
    assert picture.pixels.dtype == np.uint8
    assert picture.pixels.shape[2] == 3


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.7])
def test_a_file_cut_short_is_refused(suffix, kept):
    data = cv2.imencode(suffix, np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8))[1].ravel()
    with pytest.raises(MessageError, match="not a readable image"):
        images.compressed_picture(data[: int(kept * len(data))], suffix)


@pytest.mark.parametrize("junk", [b"\0\0\0", b"\xff\xff", b"\xff\xd0"])
@pytest.mark.parametrize("coding", [b"\xff\xc0", b"\xff\xc9"], ids=["Huffman", "arithmetic"])
def test_junk_in_a_jpeg_does_not_hide_its_size(junk, coding):
    head, frame, rest = cv2.imencode(".jpg", np.zeros((64, 96), np.uint8))[1].tobytes().partition(b"\xff\xc0")
    huge = head + junk + coding + rest[:3] + b"\xf0\x00\xf0\x00" + rest[7:]
    with pytest.raises(MessageError, match="61440 x 61440 is over the limit"):
        images.compressed_picture(np.frombuffer(huge, np.uint8), "jpeg")
    assert images.compressed_picture(np.frombuffer(head + junk + frame + rest, np.uint8), "jpeg").size_px == (96, 64)
