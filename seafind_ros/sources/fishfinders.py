"""What the recordings of Humminbird, Lowrance and Garmin have in common."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import atan, sinh

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.core.records import SECOND_NS, Side
from seafind_ros.sources.log_entries import LATEST_TIME_S, LoggedFix, LoggedPing
from seafind_ros.sources.packets import Damage

SAME_PING_NS = SECOND_NS // 50
# It has no error of its own for a file that it does not know.
PINGVERTER_FAULTS = (EOFError, ValueError, LookupError, TypeError, OverflowError, AttributeError, NameError, SystemExit)


@dataclass(frozen=True)
class HalfPing:
    side: Side
    fix: LoggedFix
    altitude_m: float  # the depth of water under the transducer
    step_m: float
    samples: Array  # from near to far


def stamp_ns(start_s: int, elapsed_ms: int) -> int:
    """A unit whose clock was never set counts from 1970."""
    if not 0 <= start_s < LATEST_TIME_S:
        start_s = 0
    return start_s * SECOND_NS + elapsed_ms * 1_000_000


def mercator_latitude_rad(north_m: float, radius_m: float) -> float:
    return atan(sinh(north_m / radius_m))


def whole_pings(halves: Iterable[HalfPing], damage: Damage) -> Iterator[LoggedPing]:
    """Port and starboard are records of their own. One without its partner still counts."""
    waiting: HalfPing | None = None
    for half in halves:
        if half.fix.time_ns >= LATEST_TIME_S * SECOND_NS:
            damage.skip("a ping has an impossible date")
        elif waiting and _are_partners(waiting, half):
            yield _ping([waiting, half])
            waiting = None
        else:
            if waiting:
                yield _ping([waiting])
            waiting = half
    if waiting:
        yield _ping([waiting])


def _are_partners(one: HalfPing, other: HalfPing) -> bool:
    is_alike = one.step_m == other.step_m and len(one.samples) == len(other.samples)
    return is_alike and one.side != other.side and abs(one.fix.time_ns - other.fix.time_ns) <= SAME_PING_NS


def _ping(halves: list[HalfPing]) -> LoggedPing:
    """The transducer is on a boat, level and at the surface."""
    first = halves[0]
    sides = {"left": np.zeros(0), "right": np.zeros(0)} | {half.side: half.samples for half in halves}
    range_m = first.step_m * len(first.samples)
    return LoggedPing(first.fix, 0.0, first.altitude_m, 0.0, 0.0, range_m, sides["left"], sides["right"])
