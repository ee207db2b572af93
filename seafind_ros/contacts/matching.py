"""The odds that two contacts, seen on different passes or by different sensors, are one object."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations, product
from math import exp, hypot, inf, log, pi

from seafind_ros.contacts.appearance import appearance_log_odds
from seafind_ros.contacts.contact import Contact, Pass
from seafind_ros.contacts.sightings import Sighting
from seafind_ros.geometry.boxes import SeabedBox
from seafind_ros.navigation.georeference import Georeference, Uncertainty

PASS_OVER_S = 4.0
GATE_SIGMAS, CROSS_SIGMAS = 3.5, 3.0
LENGTH_RATIO, LENGTH_SLACK_M = 1.4, 0.06
LENGTH_RATIOS, ROUGH_RATIO = {"camera": LENGTH_RATIO}, 2.5  # by source; an echo's length changes with the aspect
CROSS_RATIO = 3.5  # between sensors, since the sidescan's lengths are rough and take in the shadow
CREDIBLE = 0.25  # the confidence that the closer look needs, to be taken for what another sensor saw
# How many neighbours an object has for each square of its own length. At this, none that lies three lengths away is
# taken for the object itself on the strength of position alone.
NEIGHBOURS = 0.003
BETTER_THAN_STATED = 4.0  # by this factor, as navigation is half of the time
OUTLINE_SIGMA = 0.1  # of an object's length
CLOSURE_SIGMA_M = 0.25  # within which a third object's two passes count as these two
PATTERN_LOG_ODDS, PATTERN_SIGMAS = 4.5, 3.0  # for each other object that agrees on the shift, and how closely it must
CROSS_LOG_ODDS = 8.0  # where two sensors agree exactly


@dataclass(frozen=True)
class Look:
    """One pass over a contact, in corrected positions."""

    box: SeabedBox
    cut: bool
    uncertainty: Uncertainty
    first: Sighting
    last: Sighting

    @staticmethod
    def of(own: Pass, georeference: Georeference) -> "Look":
        estimate = own.estimate
        box = estimate.box.transformed(georeference.correction(estimate.time_s)[0])
        return Look(box, estimate.cut, georeference.uncertainty(estimate.time_s), own.sightings[0], own.sightings[-1])

    @property
    def centre_m(self) -> complex:
        return complex(*self.box.centre_m[:2])

    def relative_sigma_m(self, other: "Look") -> float:
        """How far the two passes may be shifted against each other, as a whole."""
        if self.uncertainty.dive != other.uncertainty.dive:  # then not even the mount is shared
            mounts_m = hypot(self.first.shared_sigma_m, other.first.shared_sigma_m)
            return hypot(self.uncertainty.relative_to(other.uncertainty), mounts_m)
        return hypot(self.uncertainty.relative_to(other.uncertainty), self.first.unshared_sigma_m(other.first))

    def is_with(self, other: "Look") -> bool:
        """Whether both were in view at about the same time."""
        if self.uncertainty.dive != other.uncertainty.dive:
            return False
        return max(self.first.time_s, other.first.time_s) < min(self.last.time_s, other.last.time_s) + PASS_OVER_S


@dataclass(frozen=True)
class Candidate:
    contact: Contact
    looks: dict[str, list[Look]]  # by source

    @staticmethod
    def of(contact: Contact, georeference: Georeference) -> "Candidate":
        looks = {
            source: [Look.of(own, georeference) for own in evidence.passes]
            for source, evidence in contact.evidence.items()
            if evidence.sightings
        }
        return Candidate(contact, looks)

    @property
    def best(self) -> list[Look]:
        return next(looks for source, looks in self.looks.items() if self.contact.evidence[source] is self.contact.best)


def match_log_odds(one: Candidate, other: Candidate, neighbours: Sequence[Candidate], max_drift_m: float) -> float:
    """For being one object, against being two."""
    if (one.contact.kind == "disappeared") != (other.contact.kind == "disappeared"):
        return -inf
    shared = sorted(one.looks.keys() & other.looks.keys())
    if not shared:
        return _across_sensors(one, other)
    return min(_across_passes(one, other, source, neighbours, max_drift_m) for source in shared)


def posterior(
    best: Candidate,
    best_log_odds: float,
    fits: Iterable[tuple[float, Candidate]],
    log_odds: Callable[[Candidate, Candidate], float],
) -> float:
    """The chance that a contact's best fit is right, rather than none, or than a rival for either of the two."""
    odds_against = exp(-best_log_odds)
    for as_own, other in fits:
        if other is best:
            continue
        as_theirs = log_odds(best, other)
        # One that fits both of them is the same object again, and no rival.
        if min(as_own, as_theirs) <= 0:
            odds_against += exp(max(as_own, as_theirs) - best_log_odds)
    return 1 / (1 + odds_against)


def is_guess(one: Candidate, other: Candidate, neighbours: Sequence[Candidate]) -> bool:
    """Whether only their places speak for a match, among like objects that navigation could as well have put there."""
    for source in one.looks.keys() & other.looks.keys():
        first, second = min(product(one.looks[source], other.looks[source]), key=_relative_sigma_m)
        relative_m = first.relative_sigma_m(second)
        appearance = appearance_log_odds(one.contact.evidence[source].patch, other.contact.evidence[source].patch)
        if relative_m < max(first.box.size_m[0], second.box.size_m[0]) or appearance > 0:
            return False
        # Drift seldom puts one object exactly on another. A wrong clock does, since it acts along the row.
        is_drift = first.first.unshared_sigma_m(second.first) < relative_m / 2
        is_exact = is_drift and _gap_m(first, second, 0j) < first.box.size_m[0] / 2
        if appearance == 0 and (is_exact or _shifted_alike(first, second, source, neighbours)):
            return False
        looks = [look for candidate in neighbours for look in candidate.looks.get(source, ())]
        if any(_is_double(look, own, GATE_SIGMAS * relative_m) for look in looks for own in (first, second)):
            return True
    return False


def _is_double(look: Look, own: Look, reach_m: float) -> bool:
    """Another object of the same size, that the same pass saw nearby."""
    if look is own or not look.is_with(own) or abs(look.centre_m - own.centre_m) > reach_m:
        return False
    return _lengths_agree(look, own, LENGTH_RATIO)


def _relative_sigma_m(pair: tuple[Look, Look]) -> float:
    return pair[0].relative_sigma_m(pair[1])


def _lengths_agree(first: Look, second: Look, ratio: float) -> bool:
    """A cut look may be any amount shorter than the other, but neither may be much longer than a whole one."""
    return all(
        one.cut or other.box.size_m[0] <= ratio * one.box.size_m[0] + LENGTH_SLACK_M
        for one, other in ((first, second), (second, first))
    )


def _across_passes(
    one: Candidate, other: Candidate, source: str, neighbours: Sequence[Candidate], max_drift_m: float
) -> float:
    pairs = list(product(one.looks[source], other.looks[source]))
    if any(first.is_with(second) for first, second in pairs):
        return -inf
    # The two passes whose navigation is most alike say the most. If one pass saw both, there are two objects.
    first, second = min(pairs, key=_relative_sigma_m)
    ratio = LENGTH_RATIOS.get(source, ROUGH_RATIO)
    if not _lengths_agree(first, second, ratio):
        return -inf
    length_m = max(first.box.size_m[0], second.box.size_m[0], LENGTH_SLACK_M)
    own_m = hypot(first.first.own_sigma_m, second.first.own_sigma_m, OUTLINE_SIGMA * length_m)
    shift_m, relative_m = 0j, first.relative_sigma_m(second)
    if first.cut and second.cut and relative_m > length_m:  # Two pieces have only their places to go by.
        return -inf
    if closure := _loop_closure(first, second, source, neighbours):
        shift_m, relative_m = closure[0], min(closure[1], relative_m)
    gap_m = _gap_m(first, second, shift_m)
    if gap_m > GATE_SIGMAS * hypot(relative_m, own_m):
        return -inf

    appearance = appearance_log_odds(one.contact.evidence[source].patch, other.contact.evidence[source].patch)
    if gap_m > max_drift_m + 2 * own_m and appearance <= 0:
        return -inf
    density = sum(_gaussian(gap_m, hypot(relative_m / factor, own_m)) for factor in (1, BETTER_THAN_STATED)) / 2
    # Objects are often laid in rows, so a pattern may repeat. It never overrules seabed that looks different.
    pattern = PATTERN_LOG_ODDS * _shifted_alike(first, second, source, neighbours) if appearance >= 0 else 0
    return log(density * length_m**2 / NEIGHBOURS) + appearance + pattern


def _shifted_alike(first: Look, second: Look, source: str, neighbours: Sequence[Candidate]) -> int:
    """How many other objects seem to be shifted between the two passes just as this one would be.

    Where drift carries an object onto its neighbour's place, the true shift still explains more of the pattern.
    """
    shift_m = second.centre_m - first.centre_m
    looks = [look for one in neighbours for look in one.looks.get(source, ())]
    with_first = [look for look in looks if look is not first and look.is_with(first)]
    with_second = [look for look in looks if look is not second and look.is_with(second)]
    is_rough = first.cut or second.cut
    count = sum(any(_fits(early, late, shift_m, is_rough=is_rough) for early in with_first) for late in with_second)
    return max(count - 1, 0) if is_rough else count  # One rough fit comes about by chance too often.


def _fits(early: Look, late: Look, shift_m: complex, *, is_rough: bool) -> bool:
    """The middle of a piece is only roughly that of its object, and so is a shift that is measured from one."""
    length_m = max(early.box.size_m[0], late.box.size_m[0])
    tolerance_m = PATTERN_SIGMAS * hypot(early.first.own_sigma_m, late.first.own_sigma_m) + OUTLINE_SIGMA * length_m
    if is_rough or early.cut or late.cut:
        tolerance_m += length_m / 2
    if abs(late.centre_m - early.centre_m - shift_m) > min(tolerance_m, length_m):
        return False
    return _lengths_agree(early, late, LENGTH_RATIO)


def _loop_closure(
    first: Look, second: Look, source: str, neighbours: Sequence[Candidate]
) -> tuple[complex, float] | None:
    """The shift between two passes and its sigma, from a third object that both are known to have seen."""
    closures = [
        (
            late.centre_m - early.centre_m,
            hypot(early.relative_sigma_m(first), late.relative_sigma_m(second), early.first.own_sigma_m),
        )
        for neighbour in neighbours
        for early, late in permutations(neighbour.looks.get(source, ()), 2)
        if not (early.cut or late.cut) and not {id(early), id(late)} & {id(first), id(second)}
    ]
    best = min(closures, key=lambda closure: closure[1], default=None)
    return best if best and best[1] < min(CLOSURE_SIGMA_M, first.relative_sigma_m(second)) else None


def _across_sensors(one: Candidate, other: Candidate) -> float:
    """Two sensors' false alarms seldom coincide, so any fit counts, and the nearest most."""
    first, second = min(product(one.best, other.best), key=_relative_sigma_m)
    closer = one if first.first.own_sigma_m < second.first.own_sigma_m else other
    if closer.contact.confidence < CREDIBLE or not _lengths_agree(first, second, CROSS_RATIO):
        return -inf
    sigma_m = hypot(first.uncertainty.relative_to(second.uncertainty), first.box.sigma_m, second.box.sigma_m)
    length_m = max(first.box.size_m[0], second.box.size_m[0])
    sigmas = max(abs(second.centre_m - first.centre_m) - length_m / 2, 0) / sigma_m
    return CROSS_LOG_ODDS - sigmas**2 / 2 if sigmas <= CROSS_SIGMAS else -inf


def _gap_m(first: Look, second: Look, shift_m: complex) -> float:
    """Between their middles; or, if either is only a piece, between their boxes."""
    if first.cut or second.cut:
        return first.box.moved(shift_m).gap_m(second.box)
    return abs(second.centre_m - first.centre_m - shift_m)


def _gaussian(gap_m: float, sigma_m: float) -> float:
    return exp(-((gap_m / sigma_m) ** 2) / 2) / (2 * pi * sigma_m**2)
