"""When and where a picture was taken, by its own EXIF tags."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from seafind_ros.sources.coordinates import HEMISPHERES, LIMITS_DEG, MINUTES_PER_DEGREE
from seafind_ros.sources.images import UNREADABLE, opened
from seafind_ros.sources.logged import attitude
from seafind_ros.sources.poses import Pose
from seafind_ros.sources.times import stamp_in_text, zone_ns

BELOW_SEA_LEVEL = (1, b"\x01")
MAX_SUBJECT_DISTANCE_M = 1000  # a larger one stands for infinity


@dataclass(frozen=True)
class Tags:
    stamp_ns: int | None = None
    has_position: bool = False
    pose: Pose | None = None  # which also takes a heading
    is_magnetic: bool = False  # its heading


def read_tags(path: Path, default_sigma_m: float) -> Tags:
    """A picture that cannot be read has none. It is reported when it is decoded."""
    try:
        with opened(path) as image:
            # For a PNG without early tags, Pillow would decode every pixel in search of late ones.
            if image.format == "PNG" and "exif" not in image.info:
                return Tags()
            exif = image.getexif()
            photo, gps = {**exif, **exif.get_ifd(IFD.Exif)}, dict(exif.get_ifd(IFD.GPSInfo))
    except UNREADABLE:
        return Tags()
    latitude = _coordinate_deg("latitude", gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef))
    longitude = _coordinate_deg("longitude", gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef))
    is_void = _text(gps.get(GPS.GPSStatus)) == "v"
    if latitude is None or longitude is None or is_void or not (latitude or longitude):
        return Tags(_stamp_ns(photo))
    if (heading_deg := _number(gps.get(GPS.GPSImgDirection))) is None:
        return Tags(_stamp_ns(photo), has_position=True)
    distance_m = _number(photo.get(Base.SubjectDistance)) or 0
    pose = Pose(
        latitude=latitude,
        longitude=longitude,
        depth_m=_depth_m(photo, gps),
        enu_from_body=attitude(heading_deg, 0, 0),
        altitude_m=distance_m if 0 < distance_m < MAX_SUBJECT_DISTANCE_M else None,
        measured_sigma_m=abs(_number(gps.get(GPS.GPSHPositioningError)) or default_sigma_m),
    )
    is_magnetic = _text(gps.get(GPS.GPSImgDirectionRef)) == "m"
    return Tags(_stamp_ns(photo), has_position=True, pose=pose, is_magnetic=is_magnetic)


def _text(value: object) -> str:
    return value.strip("\0 ").lower() if isinstance(value, str) else ""


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return None
    return number if isfinite(number) else None


def _stamp_ns(photo: Mapping[int, Any]) -> int | None:
    for moment, fraction, zone in (
        (Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal),
        (Base.DateTime, Base.SubsecTime, Base.OffsetTime),
    ):
        if text := _text(photo.get(moment)):
            digits = _text(photo.get(fraction))
            exact = f"{text}.{digits}" if digits.isdigit() else text
            return stamp_in_text(exact, "%Y:%m:%d", zone_ns(_text(photo.get(zone))))
    return None


def _coordinate_deg(axis: str, value: Any, hemisphere: object) -> float | None:
    """From degrees, minutes and seconds. Without its hemisphere it is no position."""
    parts = [_number(part) for part in (value if isinstance(value, tuple) else (value,))][:3]
    if not parts or parts[0] is None or _text(hemisphere) not in HEMISPHERES[axis]:
        return None
    magnitude_deg = sum(abs(part or 0) / MINUTES_PER_DEGREE**index for index, part in enumerate(parts))
    return HEMISPHERES[axis][_text(hemisphere)] * magnitude_deg if magnitude_deg <= LIMITS_DEG[axis] else None


def _depth_m(photo: Mapping[int, Any], gps: Mapping[int, Any]) -> float:
    if (depth_m := _number(photo.get(Base.WaterDepth))) is not None:
        return abs(depth_m)
    if gps.get(GPS.GPSAltitudeRef) in BELOW_SEA_LEVEL:
        return abs(_number(gps.get(GPS.GPSAltitude)) or 0)
    return 0.0
