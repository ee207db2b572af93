"""Frames for an acoustic modem: a contact in 28 bytes, and its thumbnail in as many as there is room for."""

import struct
import zlib
from dataclasses import replace
from math import hypot, log2
from typing import Any, get_args

import cv2
import numpy as np
import pymap3d

from seafind_ros.contacts.contact import Contact, State
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.contacts.placement import Placed
from seafind_ros.core.errors import ContactError
from seafind_ros.core.records import SECOND_NS

CONTACT, THUMBNAIL = 0x11, 0x12  # the first byte: version 1, then the kind of frame
_HEAD = struct.Struct(">BHBH")  # that byte, the dive's tag, and an id of 24 bits
# Latitude, longitude, depth, sigma, length, width, confidence, flags, sightings and the time of day.
_BODY = struct.Struct(">iiHBBBBBBH")
_CHECK = struct.Struct(">I")
REPORT_BYTES = _HEAD.size + _BODY.size + _CHECK.size
KINDS, STATES = ("anomaly", "appeared", "disappeared", "target"), get_args(State)
STEPS_PER_DEGREE = 10**7  # about a centimetre, anywhere on Earth, so that the decoder needs no datum
DEPTH_STEPS_PER_M = 5
STEPS_PER_DOUBLING = 16  # of a length
DAY_S, TIME_STEP_S = 86_400, 2
STATE_SHIFT, CUT_FLAG = 2, 1 << 4  # in the flags, whose lowest two bits are the kind
MOVED_M = 1.0  # a contact that has moved further is sent again


def dive_tag(dive: str) -> int:
    return zlib.crc32(dive.encode()) & 0xFFFF


def next_report(manager: ContactManager) -> tuple[int, bytes] | None:
    """The best contact that was never sent; or else the best whose state or position has changed since it was."""
    standing = {contact.id for contact in manager.ranked()}
    for contact in sorted(manager.ranked(every=True), key=lambda contact: contact.sent is not None):
        if not contact.sent and contact.id not in standing:
            continue
        placed = manager.placed(contact)
        if placed.earth is None:
            continue
        latitude, longitude, _ = placed.earth.centre
        if _is_news(contact, latitude, longitude):
            manager.association.keep(replace(contact, sent=(contact.state, latitude, longitude)))
            return contact.id, encode(placed, manager.store.dive)
    return None


def _is_news(contact: Contact, latitude: float, longitude: float) -> bool:
    if not contact.sent:
        return True
    sent_state, sent_latitude, sent_longitude = contact.sent
    east_m, north_m, _ = pymap3d.geodetic2enu(latitude, longitude, 0, sent_latitude, sent_longitude, 0)
    return sent_state != contact.state or hypot(east_m, north_m) > MOVED_M


def encode(placed: Placed, dive: str) -> bytes:
    """In the present dive's navigation."""
    contact, earth = placed.contact, placed.earth
    if earth is None:
        raise ContactError(f"contact {contact.id} has no latitude or longitude yet")
    latitude, longitude, depth_m = earth.centre
    flags = KINDS.index(contact.kind) | STATES.index(contact.state) << STATE_SHIFT
    if placed.cut:
        flags |= CUT_FLAG
    body = _BODY.pack(
        round(latitude * STEPS_PER_DEGREE),
        round(longitude * STEPS_PER_DEGREE),
        int(np.clip(round(DEPTH_STEPS_PER_M * depth_m), 0, 0xFFFF)),
        *map(_length_byte, (earth.sigma_m, *(placed.size_m or (0, 0)))),
        round(255 * contact.confidence),
        flags,
        min(contact.sightings("camera"), 15) << 4 | min(contact.sightings("sidescan"), 15),
        contact.last_ns // SECOND_NS % DAY_S // TIME_STEP_S,
    )
    return _framed(CONTACT, dive, contact.id, body)


def thumbnail(manager: ContactManager, id_: int, max_bytes: int) -> bytes:
    """The largest WebP that fits, at a quality that is still worth looking at."""
    contact = manager.association.find(id_)
    stored = manager.store.pictures(contact.best.picture)[0]
    picture = cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_COLOR) if stored else None
    if picture is None:
        raise ContactError(f"contact {id_} has no picture")
    for side_px in (160, 128, 96, 64, 48, 32, 24, 16):
        size = np.maximum(np.array(picture.shape[1::-1]) * min(side_px / max(picture.shape), 1), 1).astype(int)
        small = cv2.resize(picture, size.tolist(), interpolation=cv2.INTER_AREA)
        for quality in (80, 50, 25):
            webp = cv2.imencode(".webp", small, [cv2.IMWRITE_WEBP_QUALITY, quality])[1].tobytes()
            frame = _framed(THUMBNAIL, manager.store.dive, contact.id, webp)
            if len(frame) <= max_bytes:
                return frame
    raise ContactError(f"the smallest thumbnail of contact {id_} takes {len(frame)} bytes")


def decode(frame: bytes) -> dict[str, Any]:
    """A contact's fields, or its id with `webp`."""
    content = frame[: -_CHECK.size]
    if len(content) < _HEAD.size or _CHECK.pack(zlib.crc32(content)) != frame[-_CHECK.size :]:
        raise ContactError(f"an acoustic frame of {len(frame)} bytes is damaged: its checksum is wrong")
    kind, tag, id_high, id_low = _HEAD.unpack_from(content)
    body = content[_HEAD.size :]
    named = {"dive_tag": f"{tag:04x}", "id": id_high << 16 | id_low}
    if kind == THUMBNAIL:
        return named | {"webp": body}
    if kind != CONTACT or len(body) != _BODY.size:
        raise ContactError(f"an acoustic frame is of kind {kind:#x}, which this seafind does not read")
    return named | _contact_fields(body)


def _contact_fields(body: bytes) -> dict[str, Any]:
    latitude, longitude, depth, sigma, length, width, confidence, flags, sightings, time = _BODY.unpack(body)
    kind = flags & 0b11
    state = flags >> STATE_SHIFT & 0b11
    if kind >= len(KINDS) or state >= len(STATES):
        raise ContactError("an acoustic frame holds an unknown kind or state")
    minutes, second = divmod(time * TIME_STEP_S, 60)
    hour, minute = divmod(minutes, 60)
    return {
        "kind": KINDS[kind],
        "state": STATES[state],
        "latitude": latitude / STEPS_PER_DEGREE,
        "longitude": longitude / STEPS_PER_DEGREE,
        "navigation": "present",
        "depth_m": depth / DEPTH_STEPS_PER_M,
        "sigma_m": _length_m(sigma),
        "length_m": _length_m(length),
        "width_m": _length_m(width),
        "seen_whole": not flags & CUT_FLAG,
        "confidence": round(confidence / 255, 3),
        "camera_sightings": sightings >> 4,
        "sidescan_sightings": sightings & 15,
        "last_seen_utc": f"{hour:02}:{minute:02}:{second:02}",
    }


def _length_byte(length_m: float) -> int:
    """On a logarithmic scale that starts at a centimetre."""
    return int(np.clip(round(STEPS_PER_DOUBLING * log2(100 * max(length_m, 0.01))), 0, 255))


def _length_m(byte: int) -> float:
    return round(2 ** (byte / STEPS_PER_DOUBLING) / 100, 2)


def _framed(kind: int, dive: str, id_: int, body: bytes) -> bytes:
    content = _HEAD.pack(kind, dive_tag(dive), *divmod(id_, 1 << 16)) + body
    return content + _CHECK.pack(zlib.crc32(content))
