"""Sidescan messages to pings."""

from collections.abc import Iterator
from math import isfinite
from typing import Any

import numpy as np

from seafind_ros.arrays import Array
from seafind_ros.errors import MessageError
from seafind_ros.records import SIDES, Ping, Side

PING_TYPE, RAW_TYPE = "seafind_ros/msg/SidescanPing", "marine_acoustic_msgs/msg/RawSonarImage"
# For bags that carry no definitions, and for writing bags without ROS.
DEFINITIONS = {
    PING_TYPE: "std_msgs/Header header\nfloat32 range_m\nfloat32 altitude_m\nfloat32[] port\nfloat32[] starboard",
    RAW_TYPE: "std_msgs/Header header\nPingInfo ping_info\nfloat32 sample_rate\nuint32 samples_per_beam\n"
    "uint32 sample0\nfloat32[] tx_delays\nfloat32[] tx_angles\nfloat32[] rx_angles\nSonarImageData image",
    "marine_acoustic_msgs/msg/PingInfo": "float32 frequency\nfloat32 sound_speed\n"
    "float32[] tx_beamwidths\nfloat32[] rx_beamwidths",
    "marine_acoustic_msgs/msg/SonarImageData": "bool is_bigendian\nuint32 dtype\nuint32 beam_count\nuint8[] data",
}
SAMPLE_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")  # by SonarImageData.dtype
SOUND_SPEED_M_S = 1500.0
FEWEST_SAMPLES = 32


def from_ping(body: Any, stamp_ns: int, frame_id: str) -> Iterator[Ping]:
    if not len(body.port) + len(body.starboard):
        raise MessageError("a ping holds no samples")
    for side, samples in zip(SIDES, (body.port, body.starboard), strict=True):
        if len(samples):
            step_m = _positive(body.range_m / len(samples))
            yield Ping(
                side, stamp_ns, frame_id, _amplitudes(np.asarray(samples)), 0, step_m, _positive(body.altitude_m)
            )


def from_raw(body: Any, stamp_ns: int, frame_id: str, side: Side | None) -> Iterator[Ping]:
    """`side` is None on a topic whose messages hold port, then starboard."""
    image = body.image
    if image.dtype >= len(SAMPLE_TYPES):
        raise MessageError(f"unknown sample type {image.dtype}")
    sample = np.dtype((">" if image.is_bigendian else "<") + SAMPLE_TYPES[image.dtype])
    samples = np.frombuffer(image.data, sample, len(image.data) // sample.itemsize)
    sides = SIDES if side is None or image.beam_count == len(SIDES) else (side,)
    if image.beam_count > len(SIDES) or len(samples) % len(sides):
        raise MessageError(f"{image.beam_count} beams of {len(samples)} samples in all are not a sidescan ping")
    if side is None and image.beam_count < len(SIDES) and len(samples) != 2 * body.samples_per_beam:
        raise MessageError("a ping has one beam, but its topic's name does not say port or starboard")
    rate_hz = _positive(body.sample_rate)
    step_m = (_positive(body.ping_info.sound_speed) or SOUND_SPEED_M_S) / (2 * rate_hz) if rate_hz else None
    for own, beam in zip(sides, samples.reshape(len(sides), len(samples) // len(sides)), strict=True):
        yield Ping(own, stamp_ns, frame_id, _amplitudes(beam), int(body.sample0), step_m, None)


def _positive(value: float) -> float | None:
    return float(value) if isfinite(value) and value > 0 else None


def _amplitudes(samples: Array) -> Array:
    if len(samples) < FEWEST_SAMPLES:
        raise MessageError(f"a ping of {len(samples)} samples is too short")
    values = np.nan_to_num(samples.astype(np.float32), posinf=0, neginf=0)
    if samples.dtype.kind == "f" and values.mean() < -0.5 * values.std():  # decibels
        return np.where(values == 0, 0, 10 ** (values.clip(max=300) / 20))
    return np.abs(values)
