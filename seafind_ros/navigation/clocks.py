"""Puts every sensor's stamps on navigation's clock.

A record's lag is how far odometry's clock had run past the record's stamp when it arrived. A steady lag that is too
long for latency, or that is negative, is a clock, and is taken out. A shorter one may be either, so it widens sigma.
"""

from collections import deque
from dataclasses import dataclass, field, replace
from statistics import median
from typing import TypeVar

from seafind_ros.core.records import SECOND_NS, Altitude, Calibration, Fix, Frame, Odometry, Ping, Reading
from seafind_ros.core.settings import Settings

USUAL_LATENCY_S, MAX_LATENCY_S = 0.5, 5.0
AHEAD_S = 0.1  # of its arrival, from which a stamp is early
STEADY_S = 0.25  # the spread of lags that one offset explains
MIN_SPAN_S, MIN_STAMPS, MAX_HELD = 1.0, 3, 100  # of the records that show an offset
REPAIRED_SIGMA_S = 0.2  # the sensor's latency, which cannot be told from its offset
SENSORS = {
    Frame: "camera",
    Calibration: "camera",
    Ping: "sidescan",
    Odometry: "odometry",
    Fix: "fix",
    Altitude: "altitude",
}

R = TypeVar("R", bound=Reading)


@dataclass
class _Stream:
    offset_s: float = 0.0
    held: list[tuple[Reading, float]] = field(
        default_factory=list
    )  # with their lags, which the offset does not explain
    latencies_s: deque[float] = field(default_factory=lambda: deque(maxlen=15))


class Clocks:
    def __init__(self, settings: Settings) -> None:
        self._given_s: dict[str, float | None] = settings.clocks.model_dump()
        self._max_gap_s = settings.navigation.max_gap_s
        self._streams = {name: _Stream() for name in SENSORS.values()}
        self._odometry: deque[tuple[int, int]] = deque(maxlen=10)  # stamps, and times of arrival
        self._remarks: dict[str, str] = {}
        self.suggested_s: dict[str, float] = {}  # for the settings, by sensor

    def add(self, record: Reading) -> list[Reading]:
        """The records that now have navigation's time. One whose lag is new waits for more that bear it out."""
        name = SENSORS[type(record)]
        stream, given_s = self._streams[name], self._given_s[f"{name}_s"]
        if isinstance(record, Odometry):
            record = _shifted(record, given_s or 0)
            if self._odometry and abs(record.stamp_ns - self._odometry[-1][0]) > self._max_gap_s * SECOND_NS:
                self._odometry.clear()
            if record.arrival_ns is not None and not (self._odometry and record.stamp_ns <= self._odometry[-1][0]):
                self._odometry.append((record.stamp_ns, record.arrival_ns))
            return [record]
        if given_s is not None:
            return [_shifted(record, given_s)]
        if isinstance(record, Calibration):  # it is often published once, long before
            return [_shifted(record, stream.offset_s)]
        lag_s = self._lag_s(record)
        if lag_s is None:
            return [*self._released(stream), self._timed(record, stream)]
        if -self._max_lead_s(stream) <= lag_s - stream.offset_s <= MAX_LATENCY_S:
            self._note_latency(name, lag_s - stream.offset_s)
            return [*self._released(stream), self._timed(record, stream)]
        stream.held.append((record, lag_s))
        return self._judged(name)

    def flush(self) -> list[Reading]:
        return [record for stream in self._streams.values() for record in self._released(stream)]

    def remarks(self) -> list[str]:
        return list(self._remarks.values())

    def _lag_s(self, record: Reading) -> float | None:
        """None unless odometry is arriving, as the clock to compare with."""
        if record.arrival_ns is None or len(self._odometry) < 2:  # noqa: PLR2004
            return None
        (first_ns, first_arrival_ns), (stamp_ns, arrival_ns) = self._odometry[0], self._odometry[-1]
        if stamp_ns <= first_ns or arrival_ns <= first_arrival_ns:
            return None
        rate = (stamp_ns - first_ns) / (arrival_ns - first_arrival_ns)  # a replay may be faster or slower than life
        elapsed_s = rate * (record.arrival_ns - arrival_ns) / SECOND_NS
        if abs(elapsed_s) > self._horizon_s:
            return None
        return (stamp_ns - record.stamp_ns) / SECOND_NS + elapsed_s

    @property
    def _horizon_s(self) -> float:
        """How far odometry's clock is extrapolated."""
        period_s = (self._odometry[-1][0] - self._odometry[0][0]) / SECOND_NS / (len(self._odometry) - 1)
        return min(2 * period_s, self._max_gap_s) + STEADY_S

    @property
    def _delays_s(self) -> list[float]:
        return [(arrival_ns - stamp_ns) / SECOND_NS for stamp_ns, arrival_ns in self._odometry]

    @property
    def _slack_s(self) -> float:
        """How wrong a lag may be: by jitter, or in a replay that is not in real time, by the extrapolation."""
        return min(max(self._delays_s) - min(self._delays_s), self._horizon_s)

    @property
    def _odometry_latency_s(self) -> float | None:
        """None if the times of arrival are on another clock than odometry's."""
        delay_s = max(self._delays_s)
        return max(delay_s, 0) if -AHEAD_S < min(self._delays_s) <= delay_s < MAX_LATENCY_S else None

    def _max_lead_s(self, stream: _Stream) -> float:
        """A record that only overtakes odometry seems early by odometry's own latency."""
        latency_s = self._odometry_latency_s
        margin_s = USUAL_LATENCY_S if stream.offset_s else AHEAD_S
        return margin_s + self._slack_s + (self._max_gap_s if latency_s is None else latency_s)

    def _note_latency(self, name: str, lag_s: float) -> None:
        stream = self._streams[name]
        if lag_s < 0 and self._odometry_latency_s is not None:
            lag_s = 0
        stream.latencies_s.append(max(abs(lag_s) - self._slack_s, 0))
        if len(stream.latencies_s) >= MIN_STAMPS and min(stream.latencies_s) > USUAL_LATENCY_S:
            self.suggested_s.setdefault(name, lag_s)
            self._remarks.setdefault(
                name,
                f"the {name}'s stamps are {abs(lag_s):.1f} s {'behind' if lag_s > 0 else 'ahead of'} odometry's when "
                f"they arrive, so sigma is wider: set clocks.{name}_s to {lag_s:.1f} if that is its clock, or to 0 "
                "if it is latency",
            )

    def _judged(self, name: str) -> list[Reading]:
        """Take the held records' lag for the offset once it is steady. A backlog's lag shrinks as it drains."""
        stream = self._streams[name]
        stamps_ns = {record.stamp_ns for record, _ in stream.held}
        is_enough = len(stamps_ns) >= MIN_STAMPS and max(stamps_ns) - min(stamps_ns) >= MIN_SPAN_S * SECOND_NS
        if not is_enough and len(stream.held) < MAX_HELD:
            return []
        lags_s = [lag_s for _, lag_s in stream.held]
        if max(lags_s) - min(lags_s) > STEADY_S + self._slack_s:
            return self._released(stream, 1)
        offset_s = min(lags_s) + (self._odometry_latency_s or 0)
        stream.offset_s = offset_s if offset_s < -AHEAD_S or offset_s > MAX_LATENCY_S / 2 else 0
        stream.latencies_s.clear()
        if stream.offset_s:
            self.suggested_s[name] = stream.offset_s
            self._remarks[name] = (
                f"the {name}'s clock is {abs(offset_s):.1f} s {'behind' if offset_s > 0 else 'ahead of'} navigation's, "
                f"as the times of arrival show. That is taken out; clocks.{name}_s gives it exactly"
            )
        return self._released(stream)

    def _released(self, stream: _Stream, count: int | None = None) -> list[Reading]:
        """Whatever of a held record's lag is still unexplained goes into its sigma."""
        released = stream.held[:count]
        del stream.held[:count]
        return [self._timed(record, stream, abs(lag_s - stream.offset_s)) for record, lag_s in released]

    def _timed(self, record: Reading, stream: _Stream, unexplained_s: float = 0.0) -> Reading:
        latency_s = median(stream.latencies_s) if stream.latencies_s else 0
        sigma_s = max(unexplained_s, latency_s if latency_s > USUAL_LATENCY_S else 0) / 2
        if stream.offset_s:
            sigma_s += REPAIRED_SIGMA_S + self._slack_s / 2
        return _shifted(record, stream.offset_s, sigma_s)


def _shifted(record: R, offset_s: float, sigma_s: float = 0.0) -> R:
    if not (offset_s or sigma_s):
        return record
    offset_ns = round(offset_s * SECOND_NS)
    return replace(record, stamp_ns=record.stamp_ns + offset_ns, clock_offset_ns=offset_ns, stamp_sigma_s=sigma_s)
