"""What a table's column titles mean."""

import re
from dataclasses import dataclass
from math import degrees

# Each column under the titles that it goes by, without case, punctuation or units.
_TITLES = {
    "frame": "image imagename imagefile imagefilename imagepath file filename filepath sourcefile photo relativepath",
    "time": "timestamp stamp datetime epoch utc timeutc utctime datetimeutc unixtime",
    "date": "dateutc utcdate",
    "latitude": "lat gpslatitude gpslat decimallatitude",
    "longitude": "lon long lng gpslongitude gpslon gpslong decimallongitude",
    "latitude minutes": "latmin latmins latminutes latitudemin",
    "longitude minutes": "lonmin lonmins lonminutes longmin longminutes longitudemin",
    "latitude seconds": "latsec latsecs latseconds latitudesec",
    "longitude seconds": "lonsec lonsecs lonseconds longsec longseconds longitudesec",
    "altitude": "alt",
    "heading": "yaw hdg",
    "uncertainty": "sigma accuracy positionsigma positionuncertainty positionaccuracy positionerror "
    "horizontaluncertainty horizontalaccuracy gpshpositioningerror coordinateuncertainty coordinateuncertaintyinmeters",
    **dict.fromkeys(("easting", "northing", "depth", "pitch", "roll", "kind", "x", "y", "x0", "y0", "x1", "y1"), ""),
}
# These count only in a table that has no plainer title for the same column.
_SECOND_CHOICES = {
    "frame": "name path picture",
    "time": "localtime timelocal localdatetime datetimelocal datetimeoriginal subsecdatetimeoriginal",
    "date": "localdate datelocal",
    "altitude": "altimeter",
    "heading": "gpsimgdirection trueheading",
}
_NAMES, _SECOND_NAMES = (
    {title: name for name, titles in table.items() for title in (name.replace(" ", ""), *titles.split())}
    for table in (_TITLES, _SECOND_CHOICES)
)
# What one of each unit is, in metres or degrees.
SCALES = {
    **dict.fromkeys(("", "m", "metre", "metres", "meter", "meters", "s", "px", "pixels"), 1.0),
    **dict.fromkeys(("°", "deg", "degree", "degrees", "dd", "decimal degrees"), 1.0),
    **dict.fromkeys(("true", "°t", "° true", "deg t", "degt", "deg true", "degrees true", "degrees_true"), 1.0),
    **dict.fromkeys(("rad", "radian", "radians"), degrees(1)),
    **dict.fromkeys(("ft", "feet"), 0.3048),
    "cm": 0.01,
    "mm": 0.001,
}
# A note in brackets after one of these may say anything. After the others it must be a unit that is known.
FREELY_NOTED = ("frame", "time", "date", "latitude", "longitude", "kind")
_BRACKETED = re.compile(r"([^(\[]*)[(\[]([^)\]]*)[)\]]?")
_UNIT_AT_END = re.compile(r"(.*)[ _/-]([^ _/-]+)")
_ANGLE_NOTES = ("n", "s", "e", "w", "north", "south", "east", "west", "dms", "ddm", "ddmm", "wgs84")


@dataclass(frozen=True)
class Column:
    name: str  # empty if it is none that we know
    title: str
    unit: str = ""  # or whatever else is noted after its title
    is_second_choice: bool = False


def read_title(title: str) -> Column:
    title = plain(title)
    for subject, unit in _readings(title):
        key = re.sub(r"[^a-z0-9]", "", subject)
        name = _NAMES.get(key) or _SECOND_NAMES.get(key, "")
        if name and (unit in SCALES or name in FREELY_NOTED):
            return Column(name, title, unit, key not in _NAMES or unit not in SCALES)
    return Column("", title)


def plain(text: str) -> str:
    """In lower case with single spaces, and with a degree sign even if it was not saved as UTF-8."""
    return " ".join(text.lower().replace("\udcb0", "°").replace("º", "°").split())


def _readings(title: str) -> list[tuple[str, str]]:
    """The ways in which a title may part into its subject and its unit."""
    readings = []
    if found := _BRACKETED.fullmatch(title):
        readings.append((found[1], found[2].strip()))
    if (found := _UNIT_AT_END.fullmatch(title)) and (found[2] in SCALES or found[2] in _ANGLE_NOTES):
        readings.append((found[1], found[2]))
    return [(title, ""), *readings]
