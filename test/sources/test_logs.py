"""XTF and JSF files packed here by the byte offsets of their makers' descriptions, not by the readers' tables."""

import struct

import numpy as np
import pytest
import rasterio.warp
from helpers import metres_between, settings
from hypothesis import given
from hypothesis import strategies as st

from seafind_ros.core.errors import DiveError, MessageError
from seafind_ros.core.records import Fix, Odometry, Ping
from seafind_ros.sources.dive import open_dive

SAMPLES = np.concatenate([np.full(20, 5), np.linspace(900, 100, 44)]).astype("<u2")
PLACES = [(48.0 + 1e-5 * step, -68.0) for step in range(3)]  # northwards
UTM = "EPSG:32619"


def in_utm(latitude, longitude):
    (x,), (y,) = rasterio.warp.transform("EPSG:4326", UTM, [longitude], [latitude])
    return x, y


def xtf(port_order=-1, channels=((1, 600), (2, 600)), projected=False, layback_m=0, places=PLACES):
    head = bytearray(1024)
    head[0] = 123
    struct.pack_into("<HH", head, 164, 0 if projected else 3, len(channels))
    for index, (kind, khz) in enumerate(channels):
        struct.pack_into("<BBHHH24xf", head, 256 + 128 * index, kind, index, 1, 1, 2 if kind else 4, khz)
    for place in (None, *places):  # the first ping has no fix and no altitude yet, and all share one time
        ping = bytearray(256)
        if place:
            latitude = place[0] + layback_m / 111_190
            x, y = in_utm(latitude, place[1]) if projected else (place[1], latitude)
            struct.pack_into("<dd", ping, 128 if layback_m else 160, y, x)
            struct.pack_into("<f4x6f", ping, 184, layback_m, 14, 6, 0, 0, 0, 0)
        for index, (kind, khz) in enumerate(channels):
            samples = {0: SAMPLES.astype("<u4"), 1: SAMPLES[::port_order], 2: SAMPLES + 1}.get(kind, SAMPLES) * (
                khz == 600
            )
            channel = bytearray(64)
            struct.pack_into("<H2xf34xI", channel, 0, index, 32, len(samples))
            ping += channel + samples.tobytes()
        struct.pack_into("<HBBH4xIH6B", ping, 0, 0xFACE, 0, 0, len(channels), len(ping), 2013, 9, 10, 21, 13, 8, 13)
        head += ping
    return bytes(head)


def jsf(units=2, analytic=False, weighting=0, subsystems=(21,)):
    content = struct.pack("<HBBHBBBBHI", 0x1601, 13, 0, 2020, 0, 101, 0, 0, 0, 4) + b"roll"  # another kind of message
    for number, (latitude, longitude) in enumerate(PLACES):
        per_unit = {1: 1000, 3: 10, 4: 100}.get(units)
        x, y = np.multiply(in_utm(latitude, longitude), per_unit) if per_unit else (longitude * 6e5, latitude * 6e5)
        for subsystem in subsystems:
            for side in (0, 1):
                head, values = bytearray(240), (SAMPLES.astype(int) + side) * 5 * 2**weighting * (subsystem == 21)
                struct.pack_into("<iII", head, 0, 1378847588, 0, number)
                struct.pack_into("<H2xh", head, 30, 0b1001101001, analytic)
                struct.pack_into("<iih", head, 80, round(x), round(y - 5_000_000_000 * (units == 1)), units)
                struct.pack_into("<HI", head, 114, len(values), 666_667)
                struct.pack_into("<i4xif", head, 136, 14_000, 6000, 1500)
                struct.pack_into("<h", head, 168, weighting)
                struct.pack_into("<I", head, 200, 76_388_130)
                samples = np.outer(values, [-0.6, 0.8]).round().astype("<i2") if analytic else values.astype("<u2")
                body = head + samples.tobytes()
                content += struct.pack("<HBBHBBBBHI", 0x1601, 13, 0, 80, 0, subsystem, side, 0, 0, len(body)) + body
    return content


def read(folder, name, content, **values):
    (folder / name).write_bytes(content)
    dive = open_dive(folder / name, settings(**values))
    return dive, list(dive.records(pytest.fail))


def assert_clean(records, gain=1, within_m=0.02):
    pings, poses, fixes = ([record for record in records if isinstance(record, kind)] for kind in (Ping, Odometry, Fix))
    assert [ping.side for ping in pings] == ["left", "right"] * 3
    assert {round(ping.step_m, 4) for ping in pings} == {0.5}
    assert {ping.altitude_m for ping in pings} == {6}
    assert [*pings[0].samples, *pings[1].samples] == pytest.approx(gain * np.concatenate([SAMPLES, SAMPLES + 1]))
    assert pings[0].stamp_ns == 1378847588_130000000
    assert pings[2].stamp_ns > pings[0].stamp_ns
    assert poses[1].position_m - poses[0].position_m * [1, 1, 0] == pytest.approx([0, 1.112, -14], abs=within_m)
    assert np.abs(poses[1].quaternion) == pytest.approx([0, 0, 0.7071, 0.7071], abs=1e-3)  # heading north
    assert metres_between((fixes[2].latitude, fixes[2].longitude), PLACES[2]) < within_m


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"port_order": 1},
        {"projected": True},
        {"layback_m": 30},
        {"channels": ((0, 4), (1, 600), (2, 600))},
        {"channels": ((1, 100), (2, 100), (1, 600), (2, 600))},
    ],
    ids=str,
)
def test_every_form_of_xtf(tmp_path, form):
    (tmp_path / "a.pyxtf_idx").write_bytes(b"not a pickle, and never opened")
    assert_clean(read(tmp_path, "a.xtf", xtf(**form), navigation__crs=UTM)[1])


@pytest.mark.parametrize(
    "form",
    [{}, {"units": 1}, {"units": 3}, {"units": 4}, {"analytic": True}, {"weighting": 3}, {"subsystems": (0, 20, 21)}],
    ids=str,
)
def test_every_form_of_jsf(tmp_path, form):
    # Millimetres of a UTM northing do not fit 32 bits, so such files use a local grid.
    local = "+proj=tmerc +lon_0=-69 +k=0.9996 +x_0=500000 +y_0=-5000000 +datum=WGS84"
    assert_clean(
        read(tmp_path, "a.JSF", jsf(**form), navigation__crs=local if form == {"units": 1} else UTM)[1], 5, 0.15
    )


def test_a_setting_chooses_the_frequency(tmp_path):
    records = read(
        tmp_path, "a.xtf", xtf(channels=((1, 600), (2, 600), (1, 900), (2, 900))), sidescan__frequency_khz=550
    )[1]
    assert_clean(records)


def test_pings_between_two_fixes_are_spread_along_the_way(tmp_path):
    records = read(tmp_path, "a.xtf", xtf(places=[PLACES[0], PLACES[0], PLACES[2]]))[1]
    assert_clean(records)


@pytest.mark.parametrize(("name", "content"), [("a.xtf", xtf()), ("a.jsf", jsf())], ids=["xtf", "jsf"])
def test_a_log_that_was_cut_off_gives_what_it_has(tmp_path, name, content):
    dive, records = read(tmp_path, name, content[:-9])
    assert sum(isinstance(record, Ping) for record in records) in (4, 5)
    assert "cut short" in dive.remarks[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xtf", xtf(channels=((3, 0), (3, 0))), "is not sidescan"),
        ("a.xtf", xtf(projected=True), "projected metres: set navigation.crs"),
        ("a.xtf", xtf()[:1024], "no sidescan ping"),
        ("a.jsf", jsf(subsystems=(0,)), "is not sidescan"),
        ("a.jsf", jsf(units=7), "unknown units 7"),
        ("a.jsf", jsf(analytic=9), "format 9"),
        ("a.jsf", xtf(), "is not a JSF file"),
    ],
    ids=range(7),
)
def test_other_files_are_named(tmp_path, name, content, message):
    with pytest.raises(DiveError, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize(("name", "clean"), [("a.xtf", xtf()), ("a.jsf", jsf())], ids=["xtf", "jsf"])
@given(st.dictionaries(st.integers(0, 3000), st.integers(0, 255), min_size=1, max_size=60))
def test_a_damaged_file_gives_records_or_a_clear_error(tmp_path_factory, name, clean, damage):
    content = bytes(damage.get(index, byte) for index, byte in enumerate(clean))
    try:
        records = read(tmp_path_factory.mktemp("log"), name, content)[1]
    except (DiveError, MessageError):
        return
    assert all(np.isfinite(record.samples).all() for record in records if isinstance(record, Ping))
