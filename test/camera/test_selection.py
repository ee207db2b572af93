"""Which frames are searched, and in how many tiles."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import SHORT, contacts, covered_m2, errors_m, records, rows, search, settings, stereo_frames
from hypothesis import given
from hypothesis import strategies as st

from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.height import Height
from seafind_ros.camera.projection import FRAME, Projection
from seafind_ros.camera.selection import FrameSelector
from seafind_ros.camera.views import windows
from seafind_ros.core.records import SECOND_NS, Picture
from seafind_ros.core.settings import Settings
from seafind_ros.geometry.coverage import depth_inside
from seafind_ros.replay import replay
from seafind_ros.simulation.recording import write_bag
from seafind_ros.simulation.survey import Target

FIRST = stereo_frames(records(replace(SHORT, line_length_m=0.3)))[0]
PIXELS = FIRST.left.decode().pixels[::4, ::4].copy()


def flight(steps_m, rate_hz=10, altitude_m=2.0, size_px=(612, 512)):
    """Frames along a line to the east."""
    for number, east_m in enumerate(np.cumsum(steps_m)):
        pose = FIRST.local_from_camera.copy()
        pose[0, 3] += east_m
        left = replace(FIRST.left, stamp_ns=number * SECOND_NS // rate_hz, decode=lambda: Picture(PIXELS, size_px))
        yield replace(FIRST, left=left, local_from_camera=pose, seabed_m=pose[:3, 3] - [0, 0, altitude_m])


def selected(frames, *, on_gpu=False, spare_views=np.inf, **values):
    selector = FrameSelector(settings(**values), Height(), on_gpu=on_gpu)
    return [decoded for frame in frames for decoded in selector.add(frame, spare_views)] + selector.flush()


def statuses(decoded_frames):
    return [decoded.status for decoded in decoded_frames]


def times_seen(decoded_frames, points_m):
    outlines = (
        Projection(decoded, Settings()).on_level(FRAME[::2], decoded.stereo_frame.altitude_m)[:, :2]
        for decoded in decoded_frames
    )
    return sum(depth_inside(outline, points_m) > 0 for outline in outlines)


@given(st.lists(st.floats(0, 0.3), min_size=2, max_size=60), st.floats(1, 4), st.sampled_from([0, np.inf]))
def test_every_place_is_seen_twice_and_every_frame_is_answered_in_order(steps_m, altitude_m, spare_views):
    frames = list(flight(steps_m, altitude_m=altitude_m))
    decoded_frames = selected(frames, spare_views=spare_views)
    assert [decoded.stereo_frame.left.stamp_ns for decoded in decoded_frames] == [
        frame.left.stamp_ns for frame in frames
    ]
    line_m = np.linspace(frames[0].local_from_camera[:2, 3], frames[-1].local_from_camera[:2, 3], 200)
    possible = times_seen([DecodedFrame(frame) for frame in frames], line_m)
    searched = [decoded for decoded in decoded_frames if decoded.status == "searched"]
    assert (times_seen(searched, line_m) >= possible.clip(max=2)).all()


def test_at_10_hz_and_1_m_s_one_frame_in_five_is_searched():
    assert statuses(selected(flight([0.1] * 51))).count("searched") == 11


def test_hovering_is_searched_now_and_then():
    assert statuses(selected(flight([0] * 11))).count("searched") == 3


@pytest.mark.parametrize(
    ("frames", "options"),
    [
        (flight([0.1] * 8), {"on_gpu": True}),
        (flight([0.1] * 8), {"camera__search_interval_s": 0}),
        (flight([0.1] * 8, rate_hz=2), {}),
        ((replace(frame, has_pose=False) for frame in flight([0.1] * 8)), {}),
    ],
    ids=["gpu", "setting", "slow camera", "no pose"],
)
def test_every_frame_is_searched(frames, options):
    assert statuses(selected(frames, **options)) == ["searched"] * 8


def test_the_last_frame_before_a_gap_is_searched():
    assert statuses(selected(flight([0, 0.1, 0.1, 5, 0.1]))) == ["searched", "skipped", *["searched"] * 3]


def test_the_next_frame_stands_in_for_a_black_one():
    frames = list(flight([0.1] * 8))
    frames[5] = replace(frames[5], left=replace(frames[5].left, decode=lambda: Picture(0 * PIXELS, (612, 512))))
    assert statuses(selected(frames))[5:7] == ["blank", "searched"]


def test_a_frame_that_was_let_go_is_dropped_only_if_its_ground_was_needed():
    first, *rest = flight([0.1] * 12)
    found = statuses(selected([first, *(frame.without_pixels() for frame in rest)]))
    assert found[1:5] == ["skipped"] * 4
    assert found[-4:] == ["dropped"] * 4


@pytest.mark.parametrize(
    ("altitude_m", "size_px", "options", "tiles"),
    [
        (2, (2448, 2048), {}, 1),
        (2, (2448, 2048), {"on_gpu": True}, 2),
        (2, (2448, 2048), {"camera__min_size_m": 0.01}, 3),
        (2, (2448, 2048), {"camera__min_size_m": 0.01, "camera__max_tiles": 1}, 1),
        (2, (2448, 2048), {"camera__min_size_m": 0.01, "spare_views": 6}, 2),
        (8, (2448, 2048), {}, 3),
        (6, (1224, 1024), {}, 2),
        (6, (612, 512), {}, 1),
    ],
)
def test_tiles_follow_the_smallest_size_the_pixels_and_the_time(altitude_m, size_px, options, tiles):
    (decoded,) = selected(flight([0], altitude_m=altitude_m, size_px=size_px), **options)
    assert decoded.tiles == tiles


@pytest.mark.parametrize("tiles", [2, 3, 6])
def test_tiles_cover_the_frame(tiles):
    covered = np.zeros((97, 131), bool)
    for window in windows(tiles)[1:]:
        covered[window.within(covered.shape)] = True
    assert covered.all()


def test_tiles_find_a_small_object_that_the_whole_frame_hides():
    survey = replace(SHORT, targets=(Target("box", 0.7, 0.5, 0.07),), altitude_m=4.4, line_length_m=0.3)
    first = stereo_frames(records(replace(survey, habitats=("sand",), size_px=(1836, 1536))))[:1]
    (whole,), (tiled,) = (search(first, camera__max_tiles=tiles, camera__min_size_m=0.03) for tiles in (1, 3))
    assert whole.observations == ()
    assert tiled.observations[0].box.centre_m[:2] == pytest.approx((0.7, 0.5), abs=0.1)
    assert tiled.smallest_m < 0.7 * whole.smallest_m


def test_a_replay_skips_frames_but_no_ground_and_no_object(tmp_path):
    survey = replace(SHORT, frame_rate_hz=10, speed_m_s=1)
    write_bag(survey, tmp_path / "bag")
    summary = replay(tmp_path / "bag", tmp_path)
    frames = rows(tmp_path / "frames.csv")
    assert len(frames) == summary.tally["searched"] + summary.tally["skipped"]
    assert len(frames) > 4 * summary.tally["searched"] - 4
    assert max(errors_m(survey, contacts(tmp_path))) < 0.05
    assert list(covered_m2(tmp_path)) == ["searched"]
    assert summary.remarks == []


def test_photographs_without_times_are_all_searched(tmp_path):
    """They may show different ground, though their table has one position for all."""
    for name in "abc":
        cv2.imwrite(str(tmp_path / f"{name}.png"), FIRST.left.decode().pixels)
    lines = [f"{name}.png,-35,150,18,2,0" for name in "abc"]
    (tmp_path / "nav.csv").write_text("\n".join(["image,latitude,longitude,depth,altitude,heading", *lines]))
    (tmp_path / "camera.yaml").write_text(
        "image_width: 612\nimage_height: 512\ncamera_matrix: {data: [700, 0, 306, 0, 700, 256, 0, 0, 1]}\n"
        "distortion_coefficients: {data: []}\n"
    )
    assert replay(tmp_path, tmp_path / "out").tally["searched"] == 3
