"""Logs of a sonar on a known arc, each with one of the faults that recorders leave."""

import struct
from dataclasses import dataclass

import numpy as np
import pymap3d
import pytest
from helpers import settings
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import Fix, Odometry, Ping
from seafind_ros.sources.dive import open_dive
from seafind_ros.sources.packets import Damage, Framing, packets

ORIGIN = (48.0, -68.0, 0)
COUNT, RATE_HZ, DEPTH_M = 100, 10, 12.0
SAMPLES = np.linspace(900, 100, 64).astype("<u2")
HEADINGS_DEG = 100 + 0.3 * np.arange(COUNT)
AHEAD = np.column_stack([np.sin(np.radians(HEADINGS_DEG)), np.cos(np.radians(HEADINGS_DEG))])
STARBOARD = AHEAD[:, ::-1] * [1, -1]
TRACK_M = np.cumsum(0.15 * AHEAD, axis=0)
NOWHERE = np.full((COUNT, 2), np.nan)


@dataclass(frozen=True)
class Log:
    sensor_m: tuple = tuple(TRACK_M)
    ship_m: tuple = tuple(NOWHERE)
    headings_deg: tuple = tuple(HEADINGS_DEG)
    gyro_deg: tuple = (0,) * COUNT
    layback_m: float = 0
    cable_m: int = 0


def degrees(at_m):
    """Latitude and longitude, or zeros for no position."""
    return pymap3d.enu2geodetic(*at_m, 0, *ORIGIN)[:2] if np.isfinite(at_m).all() else (0, 0)


def xtf_header(correction=1):
    head = bytearray(1024)
    head[0] = 123
    struct.pack_into("<HH", head, 164, 3, 2)
    for index in (0, 1):
        struct.pack_into("<BBHHH", head, 256 + 128 * index, index + 1, index, correction, 1, 2)
    return head


def xtf_packet(kind, size, index, channels=0):
    packet = bytearray(size)
    struct.pack_into("<HBBH4xIH5B", packet, 0, 0xFACE, kind, 0, channels, size, 2020, 5, 6, 7, 8, index // RATE_HZ)
    return packet


def xtf_pings(log, samples=SAMPLES, ground_range_m=0):
    pings = []
    for index in range(COUNT):
        ping = xtf_packet(0, 256 + 2 * (64 + samples.nbytes), index, 2)
        ping[21] = index % RATE_HZ * 10
        struct.pack_into("<fdd", ping, 124, log.gyro_deg[index], *degrees(log.ship_m[index]))
        struct.pack_into("<dd", ping, 160, *degrees(log.sensor_m[index]))
        struct.pack_into("<Hf4xff12xf", ping, 182, log.cable_m, log.layback_m, DEPTH_M, 6, log.headings_deg[index])
        sides = [
            struct.pack("<H2xff30xI18x", number, 32, ground_range_m, len(side)) + side.tobytes()
            for number, side in enumerate((samples[::-1], samples))
        ]
        pings.append(ping[:256] + b"".join(sides))
    return pings


def xtf(log):
    return xtf_header() + b"".join(xtf_pings(log))


def jsf_pings(log, tow_point_cm=(0, 0), valid=0b1010_0100_1001):
    pings = []
    for index in range(COUNT):
        head = bytearray(240)
        latitude, longitude = degrees(log.sensor_m[index])
        struct.pack_into("<iII", head, 0, 1588748880 + index // RATE_HZ, 0, index)
        struct.pack_into("<H4xhh", head, 30, valid, *tow_point_cm)
        struct.pack_into("<iih", head, 80, round(longitude * 6e5), round(latitude * 6e5), 2)
        struct.pack_into("<HI", head, 114, len(SAMPLES), 666_667)
        struct.pack_into("<i4xi", head, 136, round(DEPTH_M * 1000), 6000)
        struct.pack_into("<H", head, 172, round(log.headings_deg[index] * 100))
        struct.pack_into("<I", head, 200, index * 100)
        struct.pack_into("<f4xH", head, 228, log.layback_m, log.cable_m * 10)
        body = head + SAMPLES.tobytes()
        sides = [struct.pack("<HBBHBBBBHI", 0x1601, 13, 0, 80, 0, 21, side, 0, 0, len(body)) + body for side in (0, 1)]
        pings.append(bytearray(b"".join(sides)))
    return pings


class Read:
    def __init__(self, folder, content, name="a.xtf"):
        (folder / name).write_bytes(content)
        dive = open_dive(folder / name, settings())
        records = list(dive.records(pytest.fail))
        self.remarks = " | ".join(dive.remarks)
        self.pings = [record for record in records if isinstance(record, Ping) and record.side == "left"]
        self.fixes = [record for record in records if isinstance(record, Fix)]
        self.track_m = np.array([pymap3d.geodetic2enu(f.latitude, f.longitude, 0, *ORIGIN)[:2] for f in self.fixes])
        rotations = Rotation.from_quat([record.quaternion for record in records if isinstance(record, Odometry)])
        self.headings_deg = (90 - rotations.as_euler("ZYX", degrees=True)[:, 0]) % 360


def test_a_vehicles_own_track_is_dead_reckoning_and_needs_no_remark(tmp_path):
    read = Read(tmp_path, xtf(Log()))
    assert read.track_m == pytest.approx(TRACK_M, abs=0.01)
    assert {fix.sigma_m for fix in read.fixes} == {None}
    assert read.remarks == ""


@pytest.mark.parametrize("logged_deg", [0, np.nan, -9999, 270])
def test_the_course_stands_in_for_an_absent_or_stuck_heading(tmp_path, logged_deg):
    read = Read(tmp_path, xtf(Log(headings_deg=[logged_deg] * COUNT)))
    assert read.headings_deg == pytest.approx(HEADINGS_DEG, abs=1.5)
    assert "100 of 100 pings had no heading" in read.remarks


def test_the_course_is_not_turned_by_held_fixes_or_a_jump(tmp_path):
    track_m = np.repeat(TRACK_M[::5], 5, axis=0)
    assert Read(tmp_path, xtf(Log(track_m, headings_deg=[0] * COUNT))).headings_deg == pytest.approx(
        HEADINGS_DEG, abs=3
    )
    track_m = TRACK_M.copy()
    track_m[50:] += 4 * STARBOARD[50]
    assert Read(tmp_path, xtf(Log(track_m, headings_deg=[0] * COUNT))).headings_deg == pytest.approx(
        HEADINGS_DEG, abs=2
    )


def test_a_compass_that_drops_out_keeps_its_crab_angle(tmp_path):
    headings_deg = HEADINGS_DEG + 15
    headings_deg[40:50] = 0
    read = Read(tmp_path, xtf(Log(headings_deg=headings_deg)))
    assert read.headings_deg == pytest.approx(HEADINGS_DEG + 15, abs=0.1)


def test_a_jsf_heading_that_is_flagged_invalid_is_not_used(tmp_path):
    content = b"".join(jsf_pings(Log(headings_deg=HEADINGS_DEG + 90), valid=0b10_0100_0001))
    assert Read(tmp_path, content, "a.jsf").headings_deg == pytest.approx(HEADINGS_DEG, abs=5)


SHIP_M = TRACK_M + 16 * AHEAD  # 20 m of cable, at a depth of 12 m
TOWS = {
    "the antenna in the sensor's fields": Log(SHIP_M, layback_m=16),
    "the antenna in both": Log(SHIP_M, SHIP_M, layback_m=16),
    "only the ship, and cable out": Log(NOWHERE, SHIP_M, cable_m=20),
    "only the ship's heading": Log(NOWHERE, SHIP_M, [0] * COUNT, HEADINGS_DEG, layback_m=16),
    "a layback that was applied already": Log(TRACK_M, SHIP_M, layback_m=16),
    "the sensor's own position, and cable out": Log(cable_m=20),
}


@pytest.mark.parametrize("name", TOWS)
def test_xtf_puts_a_towed_sonar_where_it_was(tmp_path, name):
    assert Read(tmp_path, xtf(TOWS[name])).track_m == pytest.approx(TRACK_M, abs=0.02)


@pytest.mark.parametrize("tow", [{"layback_m": 16}, {"cable_m": 20}, {"layback_m": 16, "cable_m": 50}], ids=str)
def test_jsf_measures_from_the_tow_point(tmp_path, tow):
    content = b"".join(jsf_pings(Log(SHIP_M + 7 * AHEAD - 2 * STARBOARD, **tow), (700, 200)))
    assert Read(tmp_path, content, "a.jsf").track_m == pytest.approx(TRACK_M, abs=0.3)


def test_a_longer_tow_is_less_certain(tmp_path):
    short, long = (Read(tmp_path, xtf(Log(layback_m=layback_m))).fixes[0].sigma_m for layback_m in (10, 200))
    assert short < 5
    assert long >= 20


def test_a_towed_sonar_without_a_heading_cuts_the_corner(tmp_path):
    ship_m = np.cumsum([(0.3, 0)] * 50 + [(0, -0.3)] * 50, axis=0)  # east, then 15 m south
    read = Read(tmp_path, xtf(Log(ship_m, headings_deg=[0] * COUNT, layback_m=15)))
    # On a tractrix, the tangent of half the cable's angle falls by e for each cable length that is run.
    assert read.headings_deg[-1] == pytest.approx(180 - np.degrees(2 * np.arctan(np.exp(-1))), abs=1.5)


@pytest.mark.parametrize(("kind", "layout", "per_tenth"), [(107, "<Hdd", 1000), (42, "<I8xdd", 100_000)])
def test_positions_in_navigation_packets_are_interpolated(tmp_path, kind, layout, per_tenth):
    content = xtf_header()
    for index, ping in enumerate(xtf_pings(Log(NOWHERE))):
        content += ping
        if index % 9 == 0:
            packet = xtf_packet(kind, 64, index)
            struct.pack_into(layout, packet, 21, index % RATE_HZ * per_tenth, *degrees(TRACK_M[index]))
            content += packet
    assert Read(tmp_path, content).track_m == pytest.approx(TRACK_M, abs=0.02)


@pytest.mark.parametrize("index", [0, 40])
def test_a_wild_position_moves_no_other_ping(tmp_path, index):
    track_m = TRACK_M.copy()
    track_m[index] = (90_000, -4000)
    read = Read(tmp_path, xtf(Log(track_m)))
    assert read.track_m[-99:] == pytest.approx(TRACK_M[1:], abs=0.01)
    assert "far from those around them" in read.remarks


def test_pings_in_a_long_loss_of_position_are_left_out_and_counted(tmp_path):
    track_m = TRACK_M.copy()
    track_m[20:70] = np.nan
    read = Read(tmp_path, xtf(Log(track_m)))
    assert len(read.pings) == 50
    assert "50 of 100 pings had no position" in read.remarks


XTF_DAMAGE = {
    "no marker": (0, b"\0\0"),
    "a length of 0": (10, struct.pack("<I", 0)),
    "too short": (10, struct.pack("<I", 300)),
    "too long": (10, struct.pack("<I", 5000)),
    "longer than the file": (10, struct.pack("<I", 5_000_000)),
    "month 13": (16, b"\x0d"),
    "year 0": (14, b"\0\0"),
    "another year": (14, struct.pack("<H", 2031)),
    "an impossible range": (256 + 4, struct.pack("<f", 1e9)),
    "too many samples": (256 + 42, struct.pack("<I", 9999)),
}
JSF_DAMAGE = {"a date before 1970": (384 + 16, struct.pack("<i", -5)), "unknown samples": (16 + 34, b"\x09")}


@pytest.mark.parametrize("index", [0, 50])
@pytest.mark.parametrize("name", XTF_DAMAGE | JSF_DAMAGE)
def test_a_damaged_ping_costs_only_itself(tmp_path, name, index):
    offset, damage = (XTF_DAMAGE | JSF_DAMAGE)[name]
    pings = xtf_pings(Log()) if name in XTF_DAMAGE else jsf_pings(Log())
    pings[index][offset : offset + len(damage)] = damage
    if name in XTF_DAMAGE:
        read = Read(tmp_path, xtf_header() + b"".join(pings))
    else:
        read = Read(tmp_path, b"".join(pings), "a.jsf")
    assert read.track_m == pytest.approx(np.delete(TRACK_M, index, axis=0), abs=0.3)
    assert "skipped" in read.remarks


def test_a_misdated_ping_between_held_fixes_costs_only_itself(tmp_path):
    pings = xtf_pings(Log(np.repeat(TRACK_M[::5], 5, axis=0), headings_deg=[0] * COUNT))
    pings[52][14:16] = struct.pack("<H", 2031)
    assert Read(tmp_path, xtf_header() + b"".join(pings)).headings_deg == pytest.approx(
        np.delete(HEADINGS_DEG, 52), abs=3
    )


def test_a_log_whose_every_date_is_impossible_says_so(tmp_path):
    pings = [ping[:14] + b"\0\0" + ping[16:] for ping in xtf_pings(Log())]
    with pytest.raises(DiveError, match=r"100 damaged records.*is impossible"):
        Read(tmp_path, xtf_header() + b"".join(pings))


@given(st.binary(min_size=1, max_size=200), st.integers(1, 6))
def test_junk_between_packets_costs_none_of_them(tmp_path_factory, junk, place):
    whole = [b"\xaa\x55\x08" + bytes([number] * 5) for number in range(8)]
    path = tmp_path_factory.mktemp("packets") / "log"
    path.write_bytes(b"".join([*whole[:place], junk.replace(b"\xaa", b"\0"), *whole[place:]]))
    damage = Damage(path)
    assert list(packets(path, 0, Framing(b"\xaa\x55", 3, lambda header: header[2]), damage)) == whole
    assert len(damage.remarks()) == 1


@pytest.mark.parametrize(("stated_m", "extent_m"), [(25, 25), (0, (32**2 - 6**2) ** 0.5)])
def test_samples_in_ground_range_are_not_corrected_twice(tmp_path, stated_m, extent_m):
    samples = SAMPLES.copy()
    samples[20] = 5000
    ping = Read(tmp_path, xtf_header(2) + b"".join(xtf_pings(Log(), samples, stated_m))).pings[0]
    slant_m = (ping.samples.argmax() + 0.5) * ping.step_m
    assert (slant_m**2 - ping.altitude_m**2) ** 0.5 == pytest.approx(20.5 / 64 * extent_m, abs=0.2)
