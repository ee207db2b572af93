"""The knots of a dive's track, filtered as they come and smoothed when they are asked for."""

from dataclasses import dataclass
from math import hypot, inf

from seafind_ros.geometry.transforms import swapped
from seafind_ros.navigation import smoother
from seafind_ros.navigation.smoother import Evidence, Gaussian, RotationEvidence, Step

LAG_FIXES = 40  # after so many more, a knot has nothing left to learn from another


@dataclass(frozen=True)
class Measurement:
    latitude: float
    longitude: float
    sigma_m: float
    doubt_m: float = 0.0  # the least sigma to state near it, where it may not be a measurement at all


@dataclass(frozen=True)
class Knot:
    """A moment of the dive. The distance and the variances are totals since its start."""

    time_s: float
    place_m: complex  # in the local frame
    reckoned_m: float
    variance_m2: float = 0.0  # what odometry's covariance and its jumps have added
    heading_variance_rad2: float = 0.0
    fix: Measurement | None = None


@dataclass(frozen=True)
class _NearestFix:
    sigma_m: float = inf
    reckoned_m: float = 0.0


@dataclass(frozen=True)
class Solution:
    """The position at a knot is `base_m` plus the rotation times `lever_m`."""

    base_m: complex
    lever_m: complex
    variance_m2: float
    min_sigma_m: float  # fixes' errors persist and drift is irregular, so the filter is not trusted below this


@dataclass
class _Entry:
    knot: Knot
    step: Step
    filtered: Gaussian
    evidence: Evidence
    slipped_m2: float  # in total
    fix_sigma_m: float  # inf if no fix was used here
    nearest: _NearestFix
    solution: Solution


class KnotChain:
    def __init__(self, drift: float, *, mirrored: bool) -> None:
        self._drift, self._mirrored = drift, mirrored
        self._entries: list[_Entry] = []
        self.times_s: list[float] = []
        self.fixed: list[int] = []  # the knots whose fixes were used
        self._final = 0  # the knots before this one are smoothed for good
        self._smoothed_fixes = 0

    def __len__(self) -> int:
        return len(self._entries)

    def knot(self, index: int) -> Knot:
        return self._entries[index].knot

    def variance_m2(self, index: int) -> float:
        """All that has been added since the start, by the vehicle's own word or by fixes that contradicted it."""
        return self._entries[index].knot.variance_m2 + self._entries[index].slipped_m2

    @property
    def evidence(self) -> Evidence:
        return self._entries[-1].evidence if self._entries else (RotationEvidence(), RotationEvidence())

    @property
    def newest(self) -> Solution:
        return self._entries[-1].solution

    def extend(self, knot: Knot, slip_m2: float = 0.0) -> None:
        """By dead reckoning. `slip_m2` is further variance for this step."""
        last = self._entries[-1] if self._entries else None
        before = last.knot if last else knot
        displacement_m = knot.place_m - before.place_m
        step = Step(
            displacement_m=swapped(displacement_m) if self._mirrored else displacement_m,
            reckoned_m=max(knot.reckoned_m - before.reckoned_m, 0),
            duration_s=max(knot.time_s - before.time_s, 0),
            variance_m2=max(knot.variance_m2 - before.variance_m2, 0) + slip_m2,
            heading_variance_rad2=max(knot.heading_variance_rad2 - before.heading_variance_rad2, 0),
        )
        state, _ = smoother.predict(last.filtered if last else smoother.initial(self._drift), step, self._drift)
        nearest = last.nearest if last else _NearestFix()
        slipped_m2 = slip_m2 + (last.slipped_m2 if last else 0)
        solution = _solution(state, self._min_sigma_m(nearest, knot))
        self._entries.append(_Entry(knot, step, state, self.evidence, slipped_m2, inf, nearest, solution))
        self.times_s.append(knot.time_s)

    def correct(self, fix_m: complex, sigma_m: float, min_sigma_m: float) -> None:
        """Use a fix at the newest knot."""
        entry = self._entries[-1]
        entry.filtered, entry.evidence = smoother.update(entry.filtered, entry.evidence, fix_m, sigma_m)
        entry.fix_sigma_m = min_sigma_m
        entry.nearest = self._nearer(entry.nearest, entry)
        entry.solution = _solution(entry.filtered, self._min_sigma_m(entry.nearest, entry.knot))
        self.fixed.append(len(self) - 1)
        if len(self.fixed) % LAG_FIXES == 0:
            self._smooth()
            self._final = self.fixed[-LAG_FIXES]

    def truncate(self, count: int) -> None:
        """Take back all but the first knots."""
        del self._entries[count:], self.times_s[count:]
        while self.fixed and self.fixed[-1] >= count:
            self.fixed.pop()
        self._final = min(self._final, self.fixed[-1] if self.fixed else 0)
        self._smoothed_fixes = -1
        for entry in self._entries[self.fixed[-1] if self.fixed else 0 :]:
            entry.solution = _solution(entry.filtered, self._min_sigma_m(entry.nearest, entry.knot))

    def solution(self, index: int) -> Solution:
        if self._smoothed_fixes != len(self.fixed) and self.fixed and self._final <= index < self.fixed[-1]:
            self._smooth()
        return self._entries[index].solution

    def _smooth(self) -> None:
        following = self._entries[self.fixed[-1]]
        state, nearest = following.filtered, self._nearer(_NearestFix(), following)
        for entry in reversed(self._entries[self._final : self.fixed[-1]]):
            state = smoother.smooth(entry.filtered, following.step, state, self._drift)
            nearest = self._nearer(nearest, entry)
            min_sigma_m = min(self._min_sigma_m(fix, entry.knot) for fix in (nearest, entry.nearest))
            entry.solution, following = _solution(state, min_sigma_m), entry
        self._smoothed_fixes = len(self.fixed)

    def _nearer(self, nearest: _NearestFix, entry: _Entry) -> _NearestFix:
        """Whichever leaves less uncertainty at this knot: a fix elsewhere, or its own."""
        if entry.fix_sigma_m <= self._min_sigma_m(nearest, entry.knot):
            return _NearestFix(entry.fix_sigma_m, entry.knot.reckoned_m)
        return nearest

    def _min_sigma_m(self, fix: _NearestFix, knot: Knot) -> float:
        return hypot(fix.sigma_m, self._drift * (knot.reckoned_m - fix.reckoned_m))


def _solution(state: Gaussian, min_sigma_m: float) -> Solution:
    base_m, lever_m, _ = state.mean[0].tolist()
    return Solution(base_m, lever_m, max(float(state.covariance[0, 0].real), 0), min_sigma_m)
