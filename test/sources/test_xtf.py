"""XTF files packed here by the byte offsets of Triton's format description, not by the reader's library."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seafind_ros.errors import DiveError, MessageError
from seafind_ros.records import Odometry, Ping
from seafind_ros.sources.messages import decode
from seafind_ros.sources.xtf import Xtf

SAMPLES = np.concatenate([np.full(20, 5), np.linspace(900, 100, 44)]).astype("<u2")


def xtf(port_order=-1, kinds=(1, 2), units=3):
    head = bytearray(1024)
    head[0] = 123
    struct.pack_into("<HH", head, 164, units, 2)
    for index, kind in enumerate(kinds):
        struct.pack_into("<BBHHH", head, 256 + 128 * index, kind, index, 1, 1, 2)
    packets = []
    for latitude in (0, 48.0, 48.00001):  # the first ping has no fix yet, and all three share one time
        ping = bytearray(256)
        struct.pack_into(
            "<HBBH4xIH6B", ping, 0, 0xFACE, 0, 0, 2, 256 + 2 * (64 + SAMPLES.nbytes), 2013, 9, 10, 21, 13, 8, 13
        )
        struct.pack_into("<dd", ping, 160, latitude, -68.0 * bool(latitude))
        struct.pack_into("<6f", ping, 192, 14, 6, 0, 0, 0, 90)
        for index, samples in enumerate((SAMPLES[::port_order], SAMPLES + 1)):
            channel = bytearray(64)
            struct.pack_into("<H2xf", channel, 0, index, 32)
            struct.pack_into("<I", channel, 42, len(samples))
            ping += channel + samples.tobytes()
        packets.append(ping)
    return bytes(head + b"".join(packets))


def read(path, content):
    path.write_bytes(content)
    return [record for _, message in Xtf([path]).messages() for record in decode(message)]


@pytest.mark.parametrize("port_order", [1, -1])
def test_pings_and_navigation(tmp_path, port_order):
    (tmp_path / "a.pyxtf_idx").write_bytes(b"not a pickle, and never opened")
    records = read(tmp_path / "a.xtf", xtf(port_order))
    pings, poses = ([record for record in records if isinstance(record, kind)] for kind in (Ping, Odometry))
    assert [(ping.side, ping.step_m, ping.altitude_m) for ping in pings] == [("left", 0.5, 6), ("right", 0.5, 6)] * 2
    assert list(pings[0].samples) == list(SAMPLES)
    assert pings[0].stamp_ns == 1378847588_130000000 < pings[2].stamp_ns
    assert poses[1].position_m == pytest.approx([0, 1.112, -14], abs=0.001)
    assert poses[1].quaternion == pytest.approx([0, 0, 0, 1])  # heading east


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (xtf(kinds=(3, 3)), "is not sidescan"),
        (xtf(units=0), "projected metres"),
        (xtf()[:-9], "cut short"),
        (xtf()[:1024], "no sidescan ping"),
    ],
    ids=range(4),
)
def test_other_files_are_named(tmp_path, content, message):
    with pytest.raises(DiveError, match=message):
        read(tmp_path / "a.xtf", content)


@given(st.dictionaries(st.integers(0, len(xtf()) - 1), st.integers(0, 255), min_size=1, max_size=60))
def test_a_damaged_file_gives_records_or_a_clear_error(tmp_path_factory, damage):
    content = bytes(damage.get(index, byte) for index, byte in enumerate(xtf()))
    try:
        records = read(tmp_path_factory.mktemp("xtf") / "a.xtf", content)
    except (DiveError, MessageError):
        return
    assert all(np.isfinite(record.samples).all() for record in records if isinstance(record, Ping))
