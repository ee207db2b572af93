"""Times as cameras name their files, and as tables state them. A time without a zone is taken as UTC."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timezone
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from statistics import median

from seafind_ros.core.records import SECOND_NS

MINUTE_NS, HOUR_NS = 60 * SECOND_NS, 3600 * SECOND_NS
LATEST_NS = 2**32 * SECOND_NS
MAX_DAY_NUMBER = 100_000
MIN_PERIOD_NS = SECOND_NS // 250
EXAMPLES = "seconds since 1970, or 2021-04-30T01:02:03.400Z"
DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y:%m:%d", "%Y.%m.%d", "%Y%m%d"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
TIME_OF_DAY = re.compile(r"\d\d?:\d\d|\d{6}(?!\d)", re.ASCII)

_DATE_IN_NAME = re.compile(
    r"(?<!\d)(?P<date>(?:19|20)\d\d[-_.]?\d\d[-_.]?\d\d)(?:[-_T ]| at )?"
    r"(?P<hour>\d\d)[-_.:h]?(?P<minute>\d\d)[-_.:m]?(?P<second>\d\d)"
    # After a dash or an underscore, only milliseconds or microseconds are a fraction. Other digits count frames.
    r"(?P<fraction>[.,]\d{1,9}|[-_]?(?:\d{6}|\d{3}))?(?!\d)(?P<zone>\+\d\d:?\d\d(?!\d))?",
    re.ASCII,
)
_EPOCH_IN_NAME = re.compile(r"(?<![\d.])(1\d{9})(?:\.(\d{1,9})|_?(\d{9}|\d{6}|\d{3}))?(?!\d)", re.ASCII)
_MOMENT = re.compile(
    r"(?P<date>.{6,20}?)[t_, ]+(?P<hour>\d\d?):?(?P<minute>\d\d)(?::?(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)? ?(?P<zone>[-+]\d\d?(?::?\d\d)?)?",
    re.ASCII,
)
_EPOCH = re.compile(r"\d{1,19}(?:[.,]\d*)?(?:e\+?\d\d?)?", re.ASCII)
_ZONE = re.compile(r"([-+])(\d\d?):?(\d\d)?", re.ASCII)


def stamp_in_name(name: str) -> int | None:
    if found := _DATE_IN_NAME.search(name):
        day = _day(re.sub(r"\D", "", found["date"]), "%Y%m%d")
        return _stamp_ns(day, int(found["hour"]), found, 0)
    if found := _EPOCH_IN_NAME.search(name):
        return int(found[1]) * SECOND_NS + _fraction_ns(found[2] or found[3])
    return None


def date_formats(texts: Iterable[str]) -> list[str]:
    """A format for each way in which a column's dates can be read. There are two for a column of 03/04/2021."""
    dates = sorted({found["date"] for text in texts if (found := _MOMENT.fullmatch(text.lower()))})
    readings = {tuple(_day(text, form) for text in dates): form for form in reversed(DATE_FORMATS)}
    fewest_unread = min(days.count(None) for days in readings)
    return [form for days, form in readings.items() if days.count(None) == fewest_unread]


def stamp_in_text(text: str, date_format: str, default_zone_ns: int = 0) -> int | None:
    """A date with a time of day; or seconds, milliseconds, microseconds or nanoseconds since 1970."""
    text = text.lower()
    if re.fullmatch(r"(19|20)\d{12}(\.\d+)?", text):  # a date and a time with nothing between them
        return stamp_in_name(text)
    if _EPOCH.fullmatch(text):
        count = Decimal(text.replace(",", "."))
        stamps_ns = (int(count * unit_ns) for unit_ns in (SECOND_NS, 1_000_000, 1000, 1))
        return next((stamp_ns for stamp_ns in stamps_ns if stamp_ns < LATEST_NS), None)
    if not (found := _MOMENT.fullmatch(text)):
        return None
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "pm" else 0)
    is_utc = text.endswith(("z", "utc", "gmt"))
    return _stamp_ns(_day(found["date"], date_format), hour, found, 0 if is_utc else default_zone_ns)


def zone_ns(text: str) -> int:
    """How far ahead of UTC a zone such as +10:00 or UTC-3 is."""
    if not (found := _ZONE.search(text)):
        return 0
    ahead_ns = (int(found[2]) * 60 + int(found[3] or 0)) * MINUTE_NS
    return -ahead_ns if found[1] == "-" else ahead_ns


def zone_in_note_ns(note: str) -> int:
    """The zone that a column's title states, as in "time (UTC+10)"."""
    found = re.search(r"(?:utc|gmt) ?([-+][\d:]+)", note)
    return zone_ns(found[1]) if found else 0


def are_day_numbers(stamps_ns: Sequence[int]) -> bool:
    """A spreadsheet counts days since 1900. Read as seconds, they come faster than any navigation does."""
    distinct_ns = sorted(set(stamps_ns))
    if len(distinct_ns) <= 1 or distinct_ns[-1] > MAX_DAY_NUMBER * SECOND_NS:
        return False
    return median(later - earlier for earlier, later in pairwise(distinct_ns)) < MIN_PERIOD_NS


def spread_within_seconds(stamps_ns: Sequence[int]) -> list[int]:
    """A clock that counts whole seconds gives several readings one time. They are spread evenly over that second."""
    if any(stamp_ns % SECOND_NS for stamp_ns in stamps_ns):
        return list(stamps_ns)
    totals = Counter(stamps_ns)
    seen = Counter[int]()
    spread_ns = []
    for stamp_ns in stamps_ns:
        spread_ns.append(stamp_ns + SECOND_NS * seen[stamp_ns] // totals[stamp_ns])
        seen[stamp_ns] += 1
    return spread_ns


@lru_cache(maxsize=1024)
def _day(text: str, date_format: str) -> date | None:
    with suppress(ValueError):
        return datetime.strptime(text, date_format).replace(tzinfo=timezone.utc).date()
    return None


def _stamp_ns(day: date | None, hour: int, found: re.Match[str], default_zone_ns: int) -> int | None:
    if day is None:
        return None
    try:
        minute, second = int(found["minute"]), int(found["second"] or 0)
        moment = datetime(day.year, day.month, day.day, hour, minute, second, tzinfo=timezone.utc)
    except ValueError:
        return None
    ahead_ns = zone_ns(found["zone"]) if found["zone"] else default_zone_ns
    stamp_ns = int(moment.timestamp()) * SECOND_NS + _fraction_ns(found["fraction"]) - ahead_ns
    return stamp_ns if 0 <= stamp_ns < LATEST_NS else None


def _fraction_ns(digits: str | None) -> int:
    return int((digits or "").lstrip(".,_-").ljust(9, "0")[:9])
