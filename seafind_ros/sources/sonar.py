"""Sidescan messages to pings."""

from collections.abc import Iterator
from math import isfinite
from typing import Any

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import MessageError
from seafind_ros.core.limits import MAX_SAMPLES
from seafind_ros.core.records import SIDES, Ping, Side
from seafind_ros.sources.channels import IMAGE, PINGS, RAW_TYPE, SMARC

SAMPLE_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")  # by SonarImageData.dtype
ROW_TYPES = {"mono8": "u1", "8uc1": "u1", "mono16": "u2", "16uc1": "u2", "16sc1": "i2", "32sc1": "i4", "32fc1": "f4"}
SOUND_SPEED_M_S = 1500.0
MIN_SAMPLES = 32


def _from_ping(body: Any, stamp_ns: int, frame_id: str, _: Side | None) -> Iterator[Ping]:
    return both_sides(stamp_ns, frame_id, (body.port, body.starboard), body.range_m, body.altitude_m)


def _from_smarc(body: Any, stamp_ns: int, frame_id: str, _: Side | None) -> Iterator[Ping]:
    """Its definitions differ in what they add. Simulators put a whole second where the travel time belongs."""
    sound_m_s = _positive(getattr(body, "sound_velocity", 0)) or SOUND_SPEED_M_S
    range_m = getattr(body, "max_r", 0)
    if not range_m and body.max_duration < 1:
        range_m = body.max_duration * sound_m_s / 2
    return both_sides(
        stamp_ns, frame_id, (body.port_channel, body.starboard_channel), range_m, getattr(body, "altitude", 0)
    )


def _from_row(body: Any, stamp_ns: int, frame_id: str, side: Side | None) -> Iterator[Ping]:
    if min(body.height, body.width) != 1 or (kind := ROW_TYPES.get(body.encoding.lower())) is None:
        raise MessageError(f"a {body.width} x {body.height} {body.encoding} image is not one row of sidescan samples")
    sample = np.dtype((">" if body.is_bigendian else "<") + kind)
    samples = np.frombuffer(body.data, sample, min(body.width * body.height, len(body.data) // sample.itemsize))
    yield Ping(side or "left", stamp_ns, frame_id, _amplitudes(samples), 0, None, None)


def both_sides(
    stamp_ns: int, frame_id: str, sides: tuple[Any, Any], range_m: float, altitude_m: float
) -> Iterator[Ping]:
    if not sum(map(len, sides)):
        raise MessageError("a ping holds no samples")
    for side, samples in zip(SIDES, sides, strict=True):
        if len(samples):
            step_m = _positive(range_m / len(samples))
            yield Ping(side, stamp_ns, frame_id, _amplitudes(np.asarray(samples)), 0, step_m, _positive(altitude_m))


def _from_raw(body: Any, stamp_ns: int, frame_id: str, side: Side | None) -> Iterator[Ping]:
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
    if not MIN_SAMPLES <= len(samples) <= MAX_SAMPLES:
        raise MessageError(f"a ping has {len(samples)} samples a side; from {MIN_SAMPLES} to {MAX_SAMPLES} are read")
    with np.errstate(over="ignore", invalid="ignore"):
        values = samples.astype(np.float32)
    if not (finite := np.isfinite(values)).any():
        raise MessageError("a ping's samples are all NaN or infinite")
    values = np.where(finite, values, 0).clip(-1e15, 1e15)
    if samples.dtype.kind == "f" and values.mean() < -0.5 * values.std():  # decibels
        return np.where(values == 0, 0, 10 ** (values.clip(max=300) / 20))
    return np.abs(values)


DECODERS = {PINGS.type: _from_ping, SMARC.type: _from_smarc, RAW_TYPE: _from_raw, IMAGE: _from_row}
