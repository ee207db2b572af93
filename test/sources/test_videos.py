"""Videos of a textured seabed that slides under the camera."""

from functools import cache

import av
import cv2
import numpy as np
import pytest
from helpers import settings

from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import SECOND_NS, Altitude, Calibration, Fix, Frame
from seafind_ros.outputs.fingerprint import fingerprint
from seafind_ros.sources.dive import open_dive

WIDTH, HEIGHT, RATE_HZ = 256, 192, 10
START, START_S = "2021-04-30T01:02:03.000000Z", 1_619_744_523
CALIBRATION = """
image_width: 256
image_height: 192
camera_matrix: {rows: 3, cols: 3, data: [200, 0, 128, 0, 200, 96, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}
"""


@cache
def seabed():
    grains = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1, (1200, WIDTH)), (0, 0), 2)
    return cv2.cvtColor((110 + 12 * grains / grains.std()).astype(np.uint8), cv2.COLOR_GRAY2BGR)


def views(tops_px):
    return [seabed()[top : top + HEIGHT].copy() for top in tops_px]


def film(path, pictures, codec="mpeg4", start=None, **options):
    with av.open(str(path), "w") as container:
        if start:
            container.metadata["creation_time"] = start
        options |= {"b": "2M"}
        stream = container.add_stream(codec, RATE_HZ, options, width=WIDTH, height=HEIGHT, pix_fmt="yuv420p")
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        container.mux(stream.encode())
    return path


def read(path, kind=Frame, faults=None, **values):
    dive = open_dive(path, settings(**values))
    report = pytest.fail if faults is None else faults.append
    return [record for record in dive.records(report) if isinstance(record, kind)], dive.remarks


def indices(frames):
    return [round(float(frame.name.partition("@")[2]) * RATE_HZ) for frame in frames]


def captioned(picture):
    for row in (20, 185):
        cv2.putText(picture, "DIVE 12 HDG 090 ALT 2", (4, row), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)
    return picture


@pytest.mark.parametrize("overlay", [lambda picture: picture, captioned], ids=["plain", "with text"])
@pytest.mark.parametrize("step_px", [3, 12])
def test_the_cost_is_that_of_the_ground_and_none_is_missed(step_px, overlay, tmp_path):
    tops_px = np.arange(0, 480, step_px)
    frames, remarks = read(film(tmp_path / "a.mp4", map(overlay, views(tops_px))))
    searched_px = tops_px[indices(frames)]
    assert len(frames) <= 13
    assert np.diff([0, *searched_px, tops_px[-1]]).max() <= 0.31 * HEIGHT
    assert f"{len(frames)} of the video's {len(tops_px)} frames" in remarks[0]


def test_a_hover_costs_a_frame_in_five_seconds(tmp_path):
    assert indices(read(film(tmp_path / "a.mp4", views([0] * 110)))[0]) == [0, 51, 102]


def test_open_water_goes_by_the_clock(tmp_path):
    water = [np.full((HEIGHT, WIDTH, 3), 60, np.uint8)] * 21
    assert indices(read(film(tmp_path / "a.mp4", water))[0]) == [0, 5, 10, 15, 20]


def test_unrelated_views_are_all_searched_and_so_is_everything_if_asked(tmp_path):
    assert len(read(film(tmp_path / "a.mp4", views(range(0, 1000, 200))))[0]) == 5
    assert len(read(film(tmp_path / "b.mp4", views([0] * 7)), camera__search_interval_s=0)[0]) == 7


@pytest.mark.parametrize("name", ["récif 1.MOV", "a.mkv", "a.avi", "a.mts"])
def test_each_container_gives_the_picture(name, tmp_path):
    first, _ = read(film(tmp_path / name, views([0, 300])))[0]
    assert first.name == f"{name}@0.000"
    assert np.abs(first.decode().pixels.astype(int) - views([0])[0]).mean() < 3


def test_an_interlaced_frame_has_no_comb(tmp_path):
    woven, later = views([0, 40])
    woven[1::2] = later[1::2]
    path = film(tmp_path / "a.mts", [woven] * 3, "libx264", **{"x264-params": "tff=1"})
    pixels = read(path)[0][0].decode().pixels.astype(int)
    assert np.abs(np.diff(pixels, axis=0)).mean() < 5


@pytest.mark.parametrize("start", [START, None])
def test_chapters_follow_each_other(start, tmp_path):
    for chapter in (1, 2):
        film(tmp_path / f"GX0{chapter}0042.MP4", views([0, 200, 400]), start=start)
    frames, _ = read(tmp_path)
    assert frames[3].name == "GX020042.MP4@0.000"
    assert np.diff([frame.stamp_ns for frame in frames]).tolist() == [SECOND_NS // RATE_HZ] * 5


def table(folder, start_s):
    rows = [f"{start_s + second},-35.07,{150.73 + second * 1e-5},90,2.5" for second in range(4)]
    (folder / "nav.csv").write_text("\n".join(["time,latitude,longitude,heading,altitude", *rows]))


@pytest.mark.parametrize(("name", "start"), [("a.mp4", START), ("ROV_20210430_010203.mp4", None)])
def test_a_table_and_a_calibration_beside_it_are_used(name, start, tmp_path):
    path = film(tmp_path / name, views([0, 200]), start=start)
    alone = fingerprint(path, (), settings())
    table(tmp_path, START_S - 1)
    (tmp_path / "camera.yaml").write_text(CALIBRATION)
    records, _ = read(path, (Frame, Fix, Calibration))
    assert [type(record) for record in records] == [Calibration, Fix, Fix, Frame, Frame, Fix, Fix]
    assert records[3].stamp_ns == START_S * SECOND_NS
    assert read(path, Altitude)[0][0].range_m == pytest.approx(2.5)
    assert fingerprint(path, (), settings()) != alone


def test_a_video_with_no_time_is_told_how_to_meet_its_table(tmp_path):
    path = film(tmp_path / "a.mp4", views([0, 200]))
    table(tmp_path, START_S)
    with pytest.raises(DiveError, match=rf"set clocks\.camera_s={START_S - 1}"):
        read(path)
    assert len(read(path, Fix, clocks__camera_s=START_S - 1)[0]) == 4


def test_a_cut_costs_only_what_follows_it(tmp_path):
    path = film(tmp_path / "a.mkv", views(range(0, 800, 10)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames, remarks = read(path)
    assert indices(frames)[-1] > 25
    assert "a.mkv is cut short" in " ".join(remarks)


def test_a_chapter_that_was_never_closed_is_named_and_the_rest_are_read(tmp_path):
    content = film(tmp_path / "1.mp4", views([0, 200])).read_bytes()
    (tmp_path / "2.mp4").write_bytes(content[: len(content) // 2])
    faults = []
    assert len(read(tmp_path, faults=faults)[0]) == 2
    assert "2.mp4 cannot be read as a video" in faults[0]


@pytest.mark.parametrize("content", [b"", b"notes", b"ffconcat version 1.0\nfile real.mp4\n"])
def test_what_is_not_a_video_is_refused(content, tmp_path):
    film(tmp_path / "real.mp4", views([0]))
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(DiveError, match="cannot be read as a video"):
        read(tmp_path / "a.mp4")
