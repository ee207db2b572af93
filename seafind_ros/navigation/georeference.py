"""The transform from the dive's local frame to the Earth at any moment, given every fix so far.

A fix that disagrees with dead reckoning is held back as a suspect. If the next ones agree with it, then either
odometry's axes are turned, or the fixes before were outliers, or the vehicle was carried off unawares.
"""

from bisect import bisect_right
from dataclasses import dataclass, replace
from math import hypot, inf

import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.boxes import EarthBox, SeabedBox, points
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.geometry.transforms import PlanarTransform
from seafind_ros.navigation.alignment import Alignment, estimate_alignment
from seafind_ros.navigation.knots import Knot, KnotChain, Measurement, Solution

GATE_SIGMAS = 3.5
SUSPECTS_TO_BELIEVE = 3
MAX_SET_M_S = 0.7  # no current that goes unnoticed is faster
RECENT_S = 30.0  # a suspect this soon after a good fix is taken for an outlier
BRIEF_S, FAR_SIGMAS = 60.0, 7.0  # fixes that are so far off, for no longer than this, may all be outliers
DOUBT_SIGMAS = 2.5  # a disagreement that is not settled lies this many sigmas out
MIRROR_MARGIN = 1.0  # log odds, so that the reading of the axes does not flap
REVISED_M = 0.3


@dataclass(frozen=True)
class EarthTransform:
    """The georeference at one moment."""

    plane: LocalPlane
    plane_from_local: PlanarTransform
    sigma_m: float

    def geodetic(self, places_m: Array) -> Array:
        """Latitude and longitude for east and north in the local frame, along the last axis."""
        return self.plane.geodetic(self.plane_from_local.points(places_m))

    def after(self, local_from_other: PlanarTransform) -> "EarthTransform":
        return replace(self, plane_from_local=self.plane_from_local.after(local_from_other))

    def local(self, geodetic: Array) -> Array:
        return self.plane_from_local.inverse().points(self.plane.metres(geodetic))

    def locate(self, box: SeabedBox) -> EarthBox:
        corrected = box.transformed(self.plane_from_local)
        places_m = np.array([corrected.centre_m, *corrected.corners_m])
        centre, *corners = points(np.column_stack([self.plane.geodetic(places_m), -places_m[:, 2]]))
        return EarthBox(centre, tuple(corners), hypot(box.sigma_m, self.sigma_m))


@dataclass(frozen=True)
class Uncertainty:
    """Of the position at one moment."""

    drift_m: float  # since the dive began, had there been no fix
    variance_m2: float  # likewise, beyond the drift
    sigma_m: float  # on the Earth
    dive: str = ""  # empty for the present one. Two dives share no error.

    def relative_to(self, other: "Uncertainty") -> float:
        """The sigma of one position against the other. What they share, such as the last fix's error, is left out."""
        if self.dive != other.dive:
            return hypot(self.sigma_m, other.sigma_m)
        reckoned_m = hypot(self.drift_m - other.drift_m, abs(self.variance_m2 - other.variance_m2) ** 0.5)
        return min(reckoned_m, hypot(self.sigma_m, other.sigma_m))


@dataclass(frozen=True)
class Prior:
    """What is known without the fixes."""

    rotation: complex = 1 + 0j  # from the local frame to east and north
    mirror_log_odds: float = -inf
    datum: Measurement | None = None
    datum_m: complex = 0j  # its place in the local frame


@dataclass(frozen=True)
class _Run:
    """Fixes that agree with each other, given odometry."""

    first: int  # its first knot
    jump_m: float  # from the run before


class Georeference:
    def __init__(self, drift: float) -> None:
        self.drift = drift
        self.knots: list[Knot] = []  # as they were given. All else follows from them and the prior.
        self.prior = Prior()
        self.mirrored = False
        self.revised_s = inf  # the earliest moment that has moved much since a caller last reset this
        self._start()

    def add(self, knot: Knot) -> None:
        self.knots.append(knot)
        if len(self.knots) == 1:
            self._solve_again()
        else:
            self._take(knot)
        if knot.fix:
            self._judge_mirror()

    def set_prior(self, prior: Prior) -> None:
        before, self.prior = self.prior, prior
        if (before.datum, before.datum_m) != (prior.datum, prior.datum_m):
            self._solve_again()
        self._align()
        self._judge_mirror()

    @property
    def has_suspects(self) -> bool:
        return bool(self._suspects)

    @property
    def largest_slip_m(self) -> float:
        return max(run.jump_m for run in self._runs)

    def correction(self, time_s: float) -> tuple[PlanarTransform, float]:
        """From the local frame to the plane, and the sigma of that. Before any fix, it changes nothing."""
        if self.plane is None:
            return PlanarTransform(), inf
        before, after, fraction = self._around(time_s)
        (first_m, first_sigma_m), (last_m, last_sigma_m) = self._shift(before), self._shift(after)
        shift_m = first_m + fraction * (last_m - first_m)
        sigma_m = first_sigma_m + fraction * (last_sigma_m - first_sigma_m)
        sigma_m = max(sigma_m, self._doubt_m(time_s), self._jump_doubt_m(before, time_s))
        return PlanarTransform(self.alignment.rotation, shift_m, self.mirrored), sigma_m

    def transform(self, time_s: float) -> EarthTransform | None:
        """None before any fix."""
        return EarthTransform(self.plane, *self.correction(time_s)) if self.plane else None

    def uncertainty(self, time_s: float) -> Uncertainty:
        if not len(self._chain):
            return Uncertainty(0, 0, inf)
        reckoned_m, variance_m2 = self._totals(time_s)
        return Uncertainty(self.drift * reckoned_m, variance_m2, self.correction(time_s)[1])

    def relative_sigma_m(self, first_s: float, second_s: float) -> float:
        return self.uncertainty(first_s).relative_to(self.uncertainty(second_s))

    def _start(self) -> None:
        self._chain = KnotChain(self.drift, mirrored=self.mirrored)
        self._suspects: list[tuple[int, complex]] = []  # knots, each with its fix less the predicted position
        self._runs = [_Run(0, 0.0)]
        self._residual_m = 0j  # a running mean, of the fixes less the estimate
        self.plane: LocalPlane | None = None
        self.alignment = Alignment(self.prior.rotation)

    def _solve_again(self) -> None:
        self._start()
        self.revised_s = -inf
        self._add_datum(self.knots[0] if self.knots else Knot(0, self.prior.datum_m, 0))
        for knot in self.knots:
            self._take(knot)

    def _add_datum(self, first: Knot) -> None:
        if self.prior.datum:
            reckoned_m = first.reckoned_m - abs(first.place_m - self.prior.datum_m)
            self._take(Knot(first.time_s - 1e-3, self.prior.datum_m, reckoned_m, fix=self.prior.datum))

    def _take(self, knot: Knot) -> None:
        self._chain.extend(knot)
        if knot.fix is None:
            return
        if self.plane is None:
            self.plane = LocalPlane(knot.fix.latitude, knot.fix.longitude)
            self.revised_s = -inf
            self._use(knot.fix)
            return
        innovation_m = self._fix_m(knot.fix) - self._position_m(self._chain.newest)
        if abs(innovation_m) <= GATE_SIGMAS * hypot(self._sigma_m(self._chain.newest), knot.fix.sigma_m):
            self._suspects = []
            self._use(knot.fix)
            self._drop_outlasted_run()
            return
        self._suspects = [suspect for suspect in self._suspects if self._agrees(self._chain.knot(suspect[0]), knot)]
        self._suspects.append((len(self._chain) - 1, innovation_m))
        if len(self._suspects) >= SUSPECTS_TO_BELIEVE:
            self._believe()

    def _use(self, fix: Measurement) -> None:
        chain, fix_m = self._chain, self._fix_m(fix)
        predicted_m = self._position_m(chain.newest)
        # Fixes that stay to one side of the estimate show that it lags, or that they are biased.
        chain.correct(fix_m, fix.sigma_m, max(fix.sigma_m, fix.doubt_m, 0.7 * abs(self._residual_m)))
        self._align()
        corrected_m = self._position_m(chain.newest)
        self._residual_m += 0.3 * (fix_m - corrected_m - self._residual_m)
        if abs(corrected_m - predicted_m) > REVISED_M:
            self.revised_s = min(self.revised_s, chain.times_s[chain.fixed[max(len(chain.fixed) - 5, 0)]])

    def _align(self) -> None:
        before = self.alignment.rotation
        self.alignment = estimate_alignment(self._chain.evidence[0], self.prior.rotation)
        if abs(self.alignment.rotation - before) > 0.01:  # noqa: PLR2004
            self.revised_s = -inf

    def _judge_mirror(self) -> None:
        other = self._chain.evidence[1]
        log_odds = estimate_alignment(other, self.prior.rotation).log_evidence - self.alignment.log_evidence
        log_odds += -self.prior.mirror_log_odds if self.mirrored else self.prior.mirror_log_odds
        if log_odds > MIRROR_MARGIN:
            self.mirrored = not self.mirrored
            self._solve_again()

    def _agrees(self, first: Knot, second: Knot) -> bool:
        """By the distances alone, which hold however odometry's axes lie."""
        if not (first.fix and second.fix):
            return False
        run_m = abs(second.place_m - first.place_m)
        allowed_m = GATE_SIGMAS * hypot(first.fix.sigma_m, second.fix.sigma_m)
        allowed_m += MAX_SET_M_S * (second.time_s - first.time_s)
        return abs(abs(self._fix_m(second.fix) - self._fix_m(first.fix)) - run_m) < allowed_m

    def _believe(self) -> None:
        chain, (first, innovation_m) = self._chain, self._suspects[0]
        believed, last_used = {index for index, _ in self._suspects}, chain.fixed[-1]
        self._suspects = []
        gap_s = chain.times_s[first] - chain.times_s[last_used]
        is_thin = len(chain.fixed) < SUSPECTS_TO_BELIEVE
        knots = [chain.knot(index) for index in range(last_used + 1, len(chain))]
        self.revised_s = min(self.revised_s, chain.times_s[last_used])

        if self._refit(last_used + 1, knots, believed, first, 0.0):
            return
        if is_thin and abs(innovation_m) > MAX_SET_M_S * gap_s:
            self._drop_fixes(0, first)
            return
        self._refit(last_used + 1, knots, believed, first, abs(innovation_m) ** 2)
        self._runs.append(_Run(first, abs(innovation_m)))

    def _refit(self, start: int, knots: list[Knot], believed: set[int], first: int, slip_m2: float) -> bool:
        """Use the believed fixes, with a slip spread over the time before them. Says whether they then all fit."""
        chain = self._chain
        gap_s = chain.times_s[first] - chain.times_s[start - 1] + 1e-9
        chain.truncate(start)
        for index, knot in enumerate(knots, start):
            chain.extend(knot, slip_m2 * (knot.time_s - chain.times_s[-1] + 1e-9) / gap_s if index <= first else 0)
            if knot.fix and index in believed:
                chain.correct(self._fix_m(knot.fix), knot.fix.sigma_m, knot.fix.sigma_m)
        self._residual_m = 0j
        self._align()
        return all(self._fits(index) for index in chain.fixed[-2 * SUSPECTS_TO_BELIEVE :]) and self._is_rigid(start)

    def _fits(self, index: int) -> bool:
        fix = self._chain.knot(index).fix
        return bool(fix and abs(self._fix_m(fix) - self._position_m(self._chain.solution(index))) < 2.5 * fix.sigma_m)

    def _is_rigid(self, start: int) -> bool:
        """Whether a rotation explains the step across a gap, with no more drift than is usual."""
        chain = self._chain
        first, last = start - 1, chain.fixed[-SUSPECTS_TO_BELIEVE]
        stretch_m = abs(self._shift(last)[0] - self._shift(first)[0])
        reckoned_m = self.drift * (chain.knot(last).reckoned_m - chain.knot(first).reckoned_m)
        return stretch_m < 2.5 * hypot(reckoned_m, (chain.variance_m2(last) - chain.variance_m2(first)) ** 0.5)

    def _drop_outlasted_run(self) -> None:
        """A brief run of fixes that lies far from the longer one after it was a burst of outliers."""
        if len(self._runs) < 2:  # noqa: PLR2004
            return
        chain, (brief, present) = self._chain, self._runs[-2:]
        lasted_s = chain.times_s[present.first] - chain.times_s[brief.first]
        is_outlasted = chain.times_s[-1] - chain.times_s[present.first] > 2 * lasted_s
        is_far = present.jump_m > FAR_SIGMAS * self._sigma_m(chain.newest)
        if lasted_s < BRIEF_S and is_outlasted and is_far:
            self._runs.pop()
            self._drop_fixes(brief.first, present.first)

    def _drop_fixes(self, start: int, end: int) -> None:
        """Take back the fixes from one knot up to another, and judge the later ones afresh."""
        chain = self._chain
        resume = max((index + 1 for index in chain.fixed if index < start), default=0)
        knots = [chain.knot(index) for index in range(resume, len(chain))]
        self.revised_s = min(self.revised_s, chain.times_s[resume])
        if resume:
            chain.truncate(resume)
            self._runs.pop()
            self._align()
        else:
            self._start()
        for index, knot in enumerate(knots, resume):
            self._take(replace(knot, fix=None) if index < end else knot)

    def _doubt_m(self, time_s: float) -> float:
        """The least sigma while fixes disagree and it is not yet settled which are right."""
        chain, doubt_m = self._chain, 0.0
        last_used_s = chain.times_s[chain.fixed[-1]]
        is_thin = len(chain.fixed) < SUSPECTS_TO_BELIEVE
        for index, innovation_m in self._suspects:
            gap_s = chain.times_s[index] - last_used_s
            may_be_right = gap_s > RECENT_S and abs(innovation_m) < MAX_SET_M_S * gap_s
            if (may_be_right and time_s > last_used_s) or (is_thin and gap_s <= RECENT_S):
                doubt_m = max(doubt_m, abs(innovation_m))
        if len(self._runs) > 1:
            (earlier, present), gap_s = self._runs[-2:], self._gap_s(self._runs[-1].first)
            since_s = chain.times_s[present.first]
            is_young = last_used_s - since_s < min(since_s - chain.times_s[earlier.first], BRIEF_S)
            if is_young and present.jump_m > MAX_SET_M_S * gap_s and time_s > since_s - gap_s:
                doubt_m = max(doubt_m, present.jump_m)
        return doubt_m / DOUBT_SIGMAS

    def _jump_doubt_m(self, index: int, time_s: float) -> float:
        """A fix that may be no measurement has moved the track on both sides of it, as far as the next real one."""
        chain = self._chain
        place = bisect_right(chain.fixed, index)
        knots = [chain.knot(fixed) for fixed in chain.fixed[max(place - 1, 0) : place + 1]]
        doubts_m = [knot.fix.doubt_m if knot.fix else 0.0 for knot in knots]
        return float(np.interp(time_s, [knot.time_s for knot in knots], doubts_m)) if any(doubts_m) else 0.0

    def _gap_s(self, index: int) -> float:
        """From the fix before this knot's."""
        chain = self._chain
        return chain.times_s[index] - chain.times_s[chain.fixed[max(bisect_right(chain.fixed, index - 1) - 1, 0)]]

    def _around(self, time_s: float) -> tuple[int, int, float]:
        times_s = self._chain.times_s
        index = bisect_right(times_s, time_s)
        before, after = max(index - 1, 0), min(index, len(times_s) - 1)
        if before == after:
            return before, after, 0.0
        return before, after, (time_s - times_s[before]) / (times_s[after] - times_s[before])

    def _totals(self, time_s: float) -> tuple[float, float]:
        """The distance reckoned and the variance added by this moment."""
        before, after, fraction = self._around(time_s)
        first, last = (
            (self._chain.knot(index).reckoned_m, self._chain.variance_m2(index)) for index in (before, after)
        )
        return first[0] + fraction * (last[0] - first[0]), first[1] + fraction * (last[1] - first[1])

    def _shift(self, index: int) -> tuple[complex, float]:
        """What is added to a rotated place at this knot, and the sigma of that."""
        solution = self._chain.solution(index)
        rotated_m = PlanarTransform(self.alignment.rotation, 0j, self.mirrored)(self._chain.knot(index).place_m)
        return self._position_m(solution) - rotated_m, max(self._sigma_m(solution), solution.min_sigma_m)

    def _position_m(self, solution: Solution) -> complex:
        return solution.base_m + self.alignment.rotation * solution.lever_m

    def _sigma_m(self, solution: Solution) -> float:
        return float((solution.variance_m2 + abs(solution.lever_m) ** 2 * self.alignment.variance) ** 0.5)

    def _fix_m(self, fix: Measurement) -> complex:
        plane = self.plane or LocalPlane(fix.latitude, fix.longitude)
        return complex(*plane.metres(np.array([fix.latitude, fix.longitude])))
