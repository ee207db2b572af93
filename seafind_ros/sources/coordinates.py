"""Latitudes and longitudes as people write them."""

import re
from dataclasses import dataclass

HEMISPHERES = {
    "latitude": {"n": 1, "north": 1, "s": -1, "south": -1},
    "longitude": {"e": 1, "east": 1, "w": -1, "west": -1},
}
LIMITS_DEG = {"latitude": 90, "longitude": 360}
MINUTES_PER_DEGREE = 60

_PART = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_MARK = r"(?:deg|[ °d:'\"\u2019\u201d\u2032\u2033-])"
_ANGLE = re.compile(
    rf"(?P<before>north|south|east|west|[nsew])? ?(?P<sign>[-+])? ?(?P<degrees>{_PART}(?:e[-+]?[0-9]+)?)"
    rf"(?:{_MARK}{{1,4}}(?P<minutes>{_PART})(?:{_MARK}{{1,4}}(?P<seconds>{_PART}))?)?"
    rf"{_MARK}{{0,4}}(?P<after>north|south|east|west|[nsew])?(?<!-)"
)


@dataclass(frozen=True)
class Angle:
    """As it was written."""

    degrees: str  # without a sign
    minutes: float | None
    seconds: float | None
    is_negative: bool
    hemisphere: str

    @property
    def is_packed(self) -> bool:
        """Whether it has the digits of NMEA's form, in which 3504.2 is 35 degrees and 4.2 minutes."""
        return self.minutes is None and bool(re.fullmatch(r"[0-9]{4,5}\.[0-9]+", self.degrees))

    def magnitude_deg(self, *, packed: bool) -> float:
        degrees, minutes, seconds = float(self.degrees), self.minutes or 0.0, self.seconds or 0.0
        if packed and self.minutes is None:
            degrees, minutes = divmod(degrees, 100)
        if max(minutes, seconds) > MINUTES_PER_DEGREE or (minutes and degrees % 1):
            raise ValueError("which is neither decimal degrees, nor degrees and minutes")
        return degrees + (minutes + seconds / MINUTES_PER_DEGREE) / MINUTES_PER_DEGREE


def read_angle(text: str) -> Angle:
    """From text in lower case. A ValueError ends a sentence about the text."""
    found = _ANGLE.fullmatch(text.replace(",", ".").replace("\u2212", "-"))
    if not found or (found["before"] and found["after"]):
        raise ValueError("which is neither decimal degrees, nor degrees and minutes")
    return Angle(
        degrees=found["degrees"],
        minutes=float(found["minutes"]) if found["minutes"] else None,
        seconds=float(found["seconds"]) if found["seconds"] else None,
        is_negative=found["sign"] == "-",
        hemisphere=found["before"] or found["after"] or "",
    )


def signed_deg(angle: Angle, axis: str, *, packed: bool) -> float:
    """North or east is positive."""
    magnitude_deg = angle.magnitude_deg(packed=packed)
    if not magnitude_deg <= LIMITS_DEG[axis]:
        raise ValueError("which is out of range")
    if not angle.hemisphere:
        return -magnitude_deg if angle.is_negative else magnitude_deg
    if angle.hemisphere not in HEMISPHERES[axis]:
        raise ValueError(f"but {angle.hemisphere.upper()} is no hemisphere of a {axis}")
    sign = HEMISPHERES[axis][angle.hemisphere]
    if angle.is_negative and sign > 0:
        raise ValueError(f"whose minus sign contradicts the hemisphere {angle.hemisphere.upper()}")
    return sign * magnitude_deg
