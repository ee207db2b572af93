"""Frames for an acoustic modem: a contact in 28 bytes, and its thumbnail in as many as there is room for."""

import struct
import zlib
from dataclasses import replace
from math import dist, log2
from typing import Any, get_args

import cv2
import numpy as np
import pymap3d

from seafind_ros.contacts.contact import State
from seafind_ros.contacts.logbook import Logbook, Reported
from seafind_ros.core.errors import ContactError
from seafind_ros.core.records import SECOND_NS

CONTACT, THUMBNAIL = 0x11, 0x12  # the first byte: version 1, then the kind of frame
_HEAD = struct.Struct(">BHBH")  # that byte, the dive's tag, and an id of 24 bits
_BODY = struct.Struct(">iiHBBBBBBH")
_CHECK = struct.Struct(">I")
REPORT_BYTES = _HEAD.size + _BODY.size + _CHECK.size
KINDS, STATES = ("anomaly", "appeared", "disappeared"), get_args(State)
DEGREE = 10**7  # about a centimetre, anywhere on Earth, so that the decoder needs no datum
MOVED_M = 1.0


def dive_tag(dive: str) -> int:
    return zlib.crc32(dive.encode()) & 0xFFFF


def next_report(logbook: Logbook) -> tuple[int, bytes] | None:
    """The best contact that was never sent; or else the best whose state or place has changed since it was."""
    standing = {contact.id for contact in logbook.ranked()}
    for contact in sorted(logbook.ranked(every=True), key=lambda contact: contact.sent is not None):
        if (contact.sent or contact.id in standing) and (earth := (reported := logbook.placed(contact)).earth):
            state, *place = contact.sent or ("", 0.0, 0.0)
            moved_m = dist((0, 0), pymap3d.geodetic2enu(*earth.centre[:2], 0, *place, 0)[:2])
            if state != contact.state or moved_m > MOVED_M:
                logbook.fusion.keep(replace(contact, sent=(contact.state, *earth.centre[:2])))
                return contact.id, encode(reported, logbook.store.dive)
    return None


def encode(reported: Reported, dive: str) -> bytes:
    """In the present dive's navigation."""
    contact, earth = reported.contact, reported.earth
    if earth is None:
        raise ContactError(f"contact {contact.id} has no latitude or longitude yet")
    latitude, longitude, depth_m = earth.centre
    flags = KINDS.index(contact.kind) | STATES.index(contact.state) << 2 | contact.estimate.cut << 4
    body = _BODY.pack(
        round(latitude * DEGREE),
        round(longitude * DEGREE),
        int(np.clip(round(5 * depth_m), 0, 0xFFFF)),
        *(
            int(np.clip(round(16 * log2(100 * max(m, 0.01))), 0, 255))
            for m in (earth.sigma_m, *contact.estimate.box.size_m)
        ),
        round(255 * contact.confidence),
        flags,
        min(contact.sightings("camera"), 15) << 4 | min(contact.sightings("sidescan"), 15),
        contact.last_ns // SECOND_NS % 86400 // 2,
    )
    return _framed(CONTACT, dive, contact.id, body)


def thumbnail(logbook: Logbook, id_: int, most_bytes: int) -> bytes:
    """The largest WebP that fits, at a quality that is still worth looking at."""
    contact = logbook.fusion.find(id_)
    stored = logbook.store.pictures(contact.best.picture)[0]
    if not stored or (picture := cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_COLOR)) is None:
        raise ContactError(f"contact {id_} has no picture")
    for side_px in (160, 128, 96, 64, 48, 32, 24, 16):
        size = np.maximum(np.array(picture.shape[1::-1]) * min(side_px / max(picture.shape), 1), 1).astype(int)
        small = cv2.resize(picture, size.tolist(), interpolation=cv2.INTER_AREA)
        for quality in (80, 50, 25):
            webp = cv2.imencode(".webp", small, [cv2.IMWRITE_WEBP_QUALITY, quality])[1].tobytes()
            if len(frame := _framed(THUMBNAIL, logbook.store.dive, contact.id, webp)) <= most_bytes:
                return frame
    raise ContactError(f"the smallest thumbnail of contact {id_} takes {len(frame)} bytes")


def decode(frame: bytes) -> dict[str, Any]:
    """A contact's fields, or its id with `webp`."""
    content = frame[: -_CHECK.size]
    if len(content) < _HEAD.size or _CHECK.pack(zlib.crc32(content)) != frame[-_CHECK.size :]:
        raise ContactError(f"an acoustic frame of {len(frame)} bytes is damaged: its checksum is wrong")
    (kind, tag, high, low), body = _HEAD.unpack_from(content), content[_HEAD.size :]
    named = {"dive_tag": f"{tag:04x}", "id": high << 16 | low}
    if kind == THUMBNAIL:
        return named | {"webp": body}
    if kind != CONTACT or len(body) != _BODY.size:
        raise ContactError(f"an acoustic frame is of kind {kind:#x}, which this seafind does not read")
    latitude, longitude, depth, *sizes, confidence, flags, sightings, moment = _BODY.unpack(body)
    if flags & 3 >= len(KINDS) or flags >> 2 & 3 >= len(STATES):
        raise ContactError("an acoustic frame holds an unknown kind or state")
    return named | {
        "kind": KINDS[flags & 3],
        "state": STATES[flags >> 2 & 3],
        "latitude": latitude / DEGREE,
        "longitude": longitude / DEGREE,
        "navigation": "present",
        "depth_m": depth / 5,
        **{
            name: round(2 ** (v / 16) / 100, 2)
            for name, v in zip(("sigma_m", "length_m", "width_m"), sizes, strict=True)
        },
        "seen_whole": not flags & 16,
        "confidence": round(confidence / 255, 3),
        "camera_sightings": sightings >> 4,
        "sidescan_sightings": sightings & 15,
        "last_seen_utc": f"{moment // 1800:02}:{moment // 30 % 60:02}:{moment % 30 * 2:02}",
    }


def _framed(kind: int, dive: str, id_: int, body: bytes) -> bytes:
    content = _HEAD.pack(kind, dive_tag(dive), *divmod(id_, 1 << 16)) + body
    return content + _CHECK.pack(zlib.crc32(content))
