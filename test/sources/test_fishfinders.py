"""Humminbird, Lowrance and Garmin files packed here byte by byte, not by PINGVerter's tables."""

import struct
from math import asinh, atan, degrees, radians, tan

import numpy as np
import pytest
from helpers import metres_between, seafind
from hypothesis import given
from hypothesis import strategies as st

from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import SECOND_NS, Fix, Odometry, Ping
from seafind_ros.core.settings import Settings
from seafind_ros.sources.dive import open_dive

START_S, PINGS = 1_600_000_000, 60
LATITUDE, LONGITUDE = -35.07, -70.73
COUNT, RANGE_M, DEPTH_M = 1000, 18.77, 3.0  # Humminbird's samples are 18.77 mm apart in fresh water
PORT_ECHO, STARBOARD_ECHO = 300, 700


def side(echo):
    samples = np.full(COUNT, 40, np.uint8)
    samples[echo] = 250
    return samples


def longitude(index):
    """Due east, at about 1.5 m/s and 10 pings a second."""
    return LONGITUDE + degrees(0.15 * index / 5.23e6)


def mercator(latitude_rad, index, radius_m):
    return round(radians(longitude(index)) * radius_m), round(asinh(tan(latitude_rad)) * radius_m)


def humminbird(folder):
    (folder / "R00001").mkdir()
    (folder / "R00001.DAT").write_bytes(struct.pack(">4B16xi8x10s22x", 0xC1, 0, 0, 1, START_S, b"R00001.SON"))
    for beam, echo in ((1, 0), (2, PORT_ECHO), (3, STARBOARD_ECHO)):
        records = b""
        for index in range(PINGS):
            east, north = mercator(atan(tan(radians(LATITUDE)) / 1.0067642927), index, 6378388)
            words = {0x80: index, 0x81: 100 * index, 0x82: east, 0x83: north, 0x84: 900, 0x85: 15, 0x87: 30}
            records += bytes.fromhex("c0deab21") + b"".join(struct.pack(">Bi", *field) for field in words.items())
            records += struct.pack(
                ">4BBi4BBi4B", 0x50, beam, 0x51, 0, 0x92, 455000, 0x53, 0, 0x54, 0, 0x95, 0, *b"V0W0"
            )
            records += struct.pack(">BiB", 0xA0, COUNT, 0x21) + side(echo).tobytes()
        (folder / f"R00001/B00{beam}.SON").write_bytes(records)
    return folder / "R00001.DAT", folder / "R00001/B003.SON"


def lowrance(folder, version, channels):
    # Where each format keeps its size, channel, count, ranges, date, depth, position and time.
    offsets = {2: (28, 32, 34, 40, 60, 64, 108, 140), 3: (8, 12, 44, 20, 40, 48, 92, 124)}[version]
    content = struct.pack("<4H", version, 1, 3200, 0)
    for index in range(PINGS):
        for channel, near_m, samples in channels:
            header = bytearray({2: 144, 3: 168}[version])
            fields = (
                struct.pack("<H", len(header) + len(samples)),
                struct.pack("<H", channel),
                struct.pack("<H", len(samples)),
                struct.pack("<2f", near_m / 0.3048, RANGE_M / 0.3048),
                struct.pack("<I", START_S),
                struct.pack("<f", DEPTH_M / 0.3048),
                struct.pack("<2i", *mercator(radians(LATITUDE), index, 6356752.3142)),
                struct.pack("<I", 100 * index),
            )
            for offset, field in ((0, struct.pack("<I", len(content))), *zip(offsets, fields, strict=True)):
                header[offset : offset + len(field)] = field
            content += header + samples.tobytes()
    path = folder / f"Chart.SL{version}"
    path.write_bytes(content)
    return path, path


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def structure(fields):
    """Garmin's: a count, and then each field's number, length and value."""
    content = varint(len(fields))
    for number, value in fields.items():
        content += varint(number << 3 | min(len(value), 7))
        content += varint(len(value)) + value if len(value) >= 7 else value
    return content


def garmin(folder):
    word = struct.Struct("<i").pack
    about = structure({0: b"00", 1: word(0), 2: b"00", 3: word(START_S - 631_065_600)})
    content = structure({0: word(0), 1: b"00", 2: word(3), 3: b"0", 5: about, 6: bytes(8)}).ljust(20480, b"\0")
    for index in range(PINGS):
        for beam, echo in ((1, 0), (2, PORT_ECHO), (3, STARBOARD_ECHO)):
            north, east = (word(round(angle / 360 * 2**32)) for angle in (LATITUDE, longitude(index)))
            depth, far = (varint(2 * round(1000 * metres)) for metres in (DEPTH_M, RANGE_M))
            body = structure({1: depth, 3: varint(0), 4: far, 7: word(COUNT), 9: north, 10: east, 12: varint(beam)})
            body += side(echo).astype("<u2").tobytes()
            state = structure({0: varint(2), 1: bytes([1, 1, beam])})
            magic, size = bytes.fromhex("86dae9b7"), struct.pack("<H", len(body))
            header = structure({0: magic, 1: state, 2: word(index), 3: word(0), 4: size, 5: word(100 * index)})
            content += header + bytes(4) + body + bytes(12)
    (folder / "Sonar001.RSD").write_bytes(content)
    return folder / "Sonar001.RSD", folder / "Sonar001.RSD"


DOWN = (2, 0, side(0))
BOTH = (5, -RANGE_M, np.concatenate([side(PORT_ECHO)[::-1], side(STARBOARD_ECHO)]))
WRITERS = {
    "humminbird": humminbird,
    "sl2": lambda folder: lowrance(folder, 2, [DOWN, BOTH]),
    "sl2, a channel a side": lambda folder: lowrance(
        folder, 2, [(3, 0, side(PORT_ECHO)), (4, 0, side(STARBOARD_ECHO))]
    ),
    "sl3": lambda folder: lowrance(folder, 3, [DOWN, BOTH]),
    "garmin": garmin,
}


def read(path):
    dive = open_dive(path, Settings())
    return dive, list(dive.records(lambda _: None))


def of_kind(records, kind):
    return [record for record in records if isinstance(record, kind)]


@pytest.mark.parametrize("name", WRITERS)
def test_echoes_are_on_their_side_at_their_range_time_and_place(name, tmp_path):
    dive, records = read(WRITERS[name](tmp_path)[0])
    assert dive.ping_count == PINGS
    assert len(dive.remarks) == 1  # that the course stands in for the heading
    port, starboard = of_kind(records, Ping)[20:22]
    assert port.side == "left"
    assert port.samples.argmax() == PORT_ECHO
    assert starboard.samples.argmax() == STARBOARD_ECHO
    assert port.step_m * COUNT == pytest.approx(RANGE_M, abs=0.01)
    assert port.altitude_m == pytest.approx(DEPTH_M)
    assert port.stamp_ns == (START_S + 1) * SECOND_NS
    fix = of_kind(records, Fix)[30]
    assert metres_between((fix.latitude, fix.longitude), (LATITUDE, longitude(30))) < 0.7
    assert fix.sigma_m == Settings().navigation.fix_sigma_m
    steps_m = np.diff([odometry.position_m[0] for odometry in of_kind(records, Odometry)])
    assert steps_m[15:-15] == pytest.approx(0.15, abs=0.02)


@pytest.mark.parametrize("name", WRITERS)
def test_damage_and_a_cut_cost_only_their_own_pings(name, tmp_path):
    path, samples = WRITERS[name](tmp_path)
    content = bytearray(samples.read_bytes()[:-500])
    content[len(content) // 2 : len(content) // 2 + 2500] = bytes(2500)
    samples.write_bytes(content)
    dive, records = read(path)
    assert 2 * PINGS - 6 <= len(of_kind(records, Ping)) < 2 * PINGS
    assert "skipped" in " ".join(dive.remarks)
    assert "cut short" in " ".join(dive.remarks)


@pytest.mark.parametrize("name", ["humminbird", "sl3", "garmin"])
def test_any_damage_is_read_past_or_refused(name, tmp_path):
    path, samples = WRITERS[name](tmp_path)
    sound = samples.read_bytes()[:32000]
    first_record = 20480 if name == "garmin" else 0

    @given(
        st.integers(0, 120), st.sampled_from([0, first_record, first_record + 1168]), st.binary(min_size=1, max_size=8)
    )
    def check(offset, start, noise):
        samples.write_bytes(sound[: start + offset] + noise + sound[start + offset + len(noise) :])
        try:
            count = open_dive(path, Settings()).ping_count
        except DiveError as error:
            assert path.stem in str(error)  # noqa: PT017
        else:
            assert count >= 2

    check()


@pytest.mark.parametrize("given_path", [".", "R00001", "R00001/B002.SON"])
def test_a_humminbird_recording_opens_by_any_of_its_parts(given_path, tmp_path):
    humminbird(tmp_path)
    dive, _ = read(tmp_path / given_path)
    assert dive.ping_count == PINGS
    assert "not read" not in " ".join(dive.remarks)


@pytest.mark.parametrize(("lost", "cause"), [("*.DAT", "lacks its R00001.DAT"), ("*/B00[23].SON", "no side imaging")])
def test_a_humminbird_recording_says_what_it_lacks(lost, cause, tmp_path):
    humminbird(tmp_path)
    for file in list(tmp_path.glob(lost)):
        file.unlink()
    with pytest.raises(DiveError, match=cause):
        read(tmp_path / "R00001")


def test_the_missing_extra_is_named(tmp_path):
    done = seafind("baseline", garmin(tmp_path)[0], "-o", tmp_path / "out", without=("pingverter",))
    assert 'pip install ".[fishfinder]"' in done.stderr
