"""Pings to ground, with no network in between."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers import odometry, settings
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from seafind_ros.core.errors import MessageError
from seafind_ros.core.records import SECOND_NS, Ping
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.sidescan.preprocessing.builder import SwathBuilder
from seafind_ros.sidescan.tiles import Grid
from seafind_ros.sources import sonar
from seafind_ros.sources.channels import PINGS, RAW_TYPE
from seafind_ros.sources.definitions import DEFINITIONS


def swept(heading, turn, side, gain=lambda _: 1, **values):
    """Fly an arc at 5 m past one bright spot. Returns where the tiles show it, where it is, and the tiles."""
    navigator = Navigator(settings(**values))
    builder, swaths, sign = SwathBuilder(settings(**values), navigator, live=False), [], 1 if side == "left" else -1
    yaws = heading + turn * np.linspace(-0.5, 0.5, 120)
    track = np.cumsum(0.1 * np.column_stack([np.cos(yaws), np.sin(yaws)]), axis=0)
    spot = track[60] + sign * 9 * np.array([-np.sin(yaws[60]), np.cos(yaws[60])])
    ground = np.sqrt(np.maximum(((np.arange(400) + 0.5) * 0.05) ** 2 - 25, 0))
    for index, (at, yaw) in enumerate(zip(track, yaws, strict=True)):
        places = at + sign * ground[:, None] * [-np.sin(yaw), np.cos(yaw)]
        samples = (
            gain(index) * (ground > 0) / (1 + ground) * (1 + 5 * np.exp(-np.square(places - spot).sum(axis=1) / 0.1))
        )
        navigator.add(odometry(index / 10, (*at, -10), Rotation.from_euler("z", yaw).as_quat()))
        swaths += builder.add(Ping(side, index * SECOND_NS // 10, "base_link", samples, 0, 0.05, 5.0))
    tiles = [swath.tile for swath in swaths + builder.flush()]
    tile = max(tiles, key=lambda tile: tile.levels.max())
    moments = cv2.moments((tile.levels > tile.levels.max() - 20).astype(np.uint8))
    return tile.grid.to_m(np.array([moments["m10"], moments["m01"]]) / moments["m00"]), spot, tiles


@given(st.floats(-np.pi, np.pi), st.floats(-0.6, 0.6), st.sampled_from(["left", "right"]))
def test_a_spot_lands_where_it_is(heading, turn, side):
    found, spot, _ = swept(heading, turn, side)
    assert found == pytest.approx(spot, abs=0.08)


def test_the_mount_moves_it():
    found, spot, _ = swept(np.pi / 2, 0, "right", mounts__sidescan=[-1, 0.2, 0, 0, 0, 0])
    assert found - spot == pytest.approx([-0.2, -1], abs=0.08)


def test_beam_pattern_and_a_gain_change_leave_no_trace_and_a_dropout_is_masked():
    (tile,) = swept(0, 0, "left", gain=lambda index: 0.05 if 20 <= index < 23 else 4 if index > 90 else 1)[2]
    assert np.percentile(tile.levels[tile.levels > 0], [5, 95]) == pytest.approx([128, 128], abs=4)
    assert 2 <= (tile.levels[2:-2, 100] == 0).sum() <= 4
    assert not tile.levels[:, :19].any()  # nadir


@given(st.floats(-7, 7), st.floats(-7, 7), st.floats(-50, 50))
def test_grids_map_onto_each_other(angle, other_angle, x):
    one = Grid(np.array([5e5, 6e6]), angle, 0.1, (9, 9))
    other = Grid(np.array([5e5 + 3, 6e6]), other_angle, 0.25, (9, 9))
    assert other.to_m(one.onto(other) @ [x, 4, 1]) == pytest.approx(one.to_m(np.array([x, 4])), abs=1e-4)


def raw(samples, dtype, beams, big_endian=False, rate=15000.0):
    data = samples.astype((">" if big_endian else "<") + sonar.SAMPLE_TYPES[dtype]).tobytes()
    image = SimpleNamespace(dtype=dtype, is_bigendian=big_endian, beam_count=beams, data=data)
    info = SimpleNamespace(sound_speed=0.0)
    return SimpleNamespace(
        image=image, ping_info=info, sample_rate=rate, sample0=7, samples_per_beam=len(samples) // beams
    )


@given(st.integers(0, 9), st.booleans())
def test_raw_sonar_images_of_any_type(dtype, big_endian):
    samples = np.arange(100)
    port, starboard = sonar.DECODERS[RAW_TYPE](raw(samples, dtype, 2, big_endian), 0, "", None)
    assert [port.side, starboard.side] == ["left", "right"]
    assert port.first == 7
    assert port.step_m == 0.05
    assert [*port.samples, *starboard.samples] == list(samples)
    assert [ping.side for ping in sonar.DECODERS[RAW_TYPE](raw(samples, dtype, 1), 0, "", "right")] == ["right"]


def test_a_missing_side_or_range_is_named():
    with pytest.raises(MessageError, match="does not say port or starboard"):
        list(sonar.DECODERS[RAW_TYPE](raw(np.arange(100), 0, 1), 0, "", None))
    (ping,) = sonar.DECODERS[RAW_TYPE](raw(np.arange(100), 0, 1, rate=0), 0, "", "left")
    with pytest.raises(MessageError, match=r"set sidescan\.range_m"):
        SwathBuilder(settings(), Navigator(settings()), live=True).add(ping)
    with pytest.raises(MessageError, match="range is over"):
        SwathBuilder(settings(), Navigator(settings()), live=True).add(replace(ping, step_m=1e6))


def test_the_built_in_definition_is_the_message_file():
    text = (Path(__file__).parents[2] / "msg/SidescanPing.msg").read_text()
    assert [line for line in text.splitlines() if not line.startswith("#")] == DEFINITIONS[PINGS.type].splitlines()
