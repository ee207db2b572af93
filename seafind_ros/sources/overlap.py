"""Whether a navigation table's times take in the pictures' times, and what offset would make them."""

from collections.abc import Sequence
from datetime import datetime, timezone

import numpy as np

from seafind_ros.core.errors import DiveError
from seafind_ros.core.records import SECOND_NS
from seafind_ros.sources.times import HOUR_NS

# Whole hours are the likeliest, then halves, then quarters. Two zones are at most 26 hours apart.
ZONE_OFFSETS_NS = [np.arange(-26 * parts, 26 * parts + 1) * HOUR_NS // parts for parts in (1, 2, 4)]
FEW, NEARLY_ALL = 0.75, 0.95  # shares of the pictures


def share_within(stamps_ns: Sequence[int], span_ns: tuple[int, int], offset_ns: int) -> float:
    shifted_ns = np.array(stamps_ns) + offset_ns
    return float(np.mean((span_ns[0] <= shifted_ns) & (shifted_ns <= span_ns[1])))


def check_overlap(source: str, span_ns: tuple[int, int], stamps_ns: Sequence[int], offset_ns: int) -> None:
    """`offset_ns` is clocks.camera_s. A long dive still overlaps a table in local time, but at the wrong places."""
    share = share_within(stamps_ns, span_ns, offset_ns)
    if share >= FEW or (share and offset_ns):
        return
    spans = f"it runs {_span_text(*span_ns)}, and they run {_span_text(min(stamps_ns), max(stamps_ns))}"
    zone_ns = _zone_offset_ns(stamps_ns, span_ns)
    if zone_ns is None and not share:
        raise DiveError(
            f"the times in {source} do not take in the images': {spans}. If the two started together, "
            f"set clocks.camera_s={(span_ns[0] - min(stamps_ns)) / SECOND_NS:.15g}"
        )
    if zone_ns is None:
        return
    hours = abs(zone_ns) / HOUR_NS
    otherwise = "; or, if the clocks do agree, clocks.camera_s=0.001" if share else ""
    raise DiveError(
        f"the times in {source} are {hours:g} {'hour' if hours == 1 else 'hours'} from the images', as if one of them "
        f"were in local time: {spans}. Set clocks.camera_s={zone_ns // SECOND_NS}{otherwise}"
    )


def _zone_offset_ns(stamps_ns: Sequence[int], span_ns: tuple[int, int]) -> int | None:
    """Of the offsets that bring nearly all pictures within the span, the one that best centres them."""
    centring_ns = (sum(span_ns) - min(stamps_ns) - max(stamps_ns)) // 2
    for offsets_ns in ZONE_OFFSETS_NS:
        nearest_ns = int(offsets_ns[np.abs(offsets_ns - centring_ns).argmin()])
        if share_within(stamps_ns, span_ns, nearest_ns) >= NEARLY_ALL:
            return nearest_ns
    return None


def _span_text(first_ns: int, last_ns: int) -> str:
    first, last = (datetime.fromtimestamp(stamp_ns // SECOND_NS, timezone.utc) for stamp_ns in (first_ns, last_ns))
    return f"from {first:%Y-%m-%d %H:%M:%S} to {last:%Y-%m-%d %H:%M:%S}"
