"""One object, and what its sightings together say of it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, log
from typing import Literal

from scipy.special import expit

from seafind_ros.contacts.sightings import Estimate, Sighting, combine, thinned
from seafind_ros.core.observations import Patch
from seafind_ros.geometry.boxes import EarthBox

State = Literal["tentative", "confirmed", "dismissed"]
SiteStatus = Literal["new", "known", "gone", "unsure"]

BY_SIGHTINGS = 0.92  # log odds for each factor of e in their number, from a fit as in benchmarks/whole_dives.py
COINCIDENCE = 2.0  # log odds, for two sensors that agree on a place
# The chance that the camera shows no hint of an object in full view: one that it saw moments ago, and any other.
OVERLOOKED_AT_ONCE, OVERLOOKED = 0.0001, 0.03
LIKELY_POINTS = 128  # equally likely places of the object, over its uncertainty ellipse
PART = 0.4  # of a target's length
CUT_PICTURE_PENALTY = 100.0  # any whole view makes a better picture than any cut one
SURE, HOPELESS = 0.9, 0.1


@dataclass(frozen=True)
class Pass:
    """The sightings of an object that one pass of one sensor gave. They share the error of navigation."""

    sightings: tuple[Sighting, ...]

    @cached_property
    def estimate(self) -> Estimate:
        return combine(self.sightings)


@dataclass(frozen=True)
class Evidence:
    """One source's sightings of an object."""

    sightings: tuple[Sighting, ...]  # a bounded choice of those that have a position
    count: int
    score: float  # the best of them
    log_odds: float
    picture: int  # the stored observation whose thumbnail shows it best
    picture_rank: float
    is_cut: bool = False  # in that observation
    size_m: tuple[float, float] | None = None
    patch: Patch | None = None
    height_m: float | None = None

    @cached_property
    def passes(self) -> list[Pass]:
        by_start = defaultdict[float, list[Sighting]](list)
        for sighting in self.sightings:
            by_start[sighting.pass_s].append(sighting)
        return [Pass(tuple(sightings)) for sightings in by_start.values()]

    def as_parts(self, length_m: float) -> "Evidence":
        """With each sighting that is far shorter than this taken for a part of the object."""
        sightings = tuple(replace(one, cut=one.cut or one.box.size_m[0] < PART * length_m) for one in self.sightings)
        if not all(one.cut for one in sightings):
            return self
        return replace(self, sightings=sightings, picture_rank=self.picture_rank - CUT_PICTURE_PENALTY)

    def joined(self, other: "Evidence") -> "Evidence":
        patches = [patch for patch in (self.patch, other.patch) if patch]
        best = max(self, other, key=lambda evidence: evidence.picture_rank)
        return replace(
            best,
            sightings=thinned(self.sightings + other.sightings),
            count=self.count + other.count,
            score=max(self.score, other.score),
            log_odds=max(self.log_odds, other.log_odds),
            height_m=best.height_m if best.height_m is not None else self.height_m or other.height_m,
            patch=max(patches, key=lambda patch: len(patch.png), default=None),  # the one that shows the most
        )


@dataclass(frozen=True)
class AtSite:
    """What a site's catalogue says of a contact."""

    status: SiteStatus
    id: int = 0  # the site's, if it is known
    verdict: State | None = None
    label: str = ""


@dataclass(frozen=True)
class Contact:
    id: int
    evidence: dict[str, Evidence]  # by source
    first_ns: int
    last_ns: int
    kind: str = "anomaly"
    baseline: EarthBox | None = None  # where a change lies in the baseline's navigation
    merged_ids: tuple[int, ...] = ()
    passes: int = 1  # by a second sensor, or by a vehicle that left the object and came back
    cleared: int = 0  # a bit for each of its likely places that the camera has since seen to be empty
    vanished: bool = False  # that was in the very pass that saw it, as with an animal
    verdict: State | None = None  # from an operator or the mission
    note: str = ""
    label: str = ""  # the operator's own class
    judged_ms: tuple[int, ...] = ()  # the time of each judgement that a person has given, with the standing one last
    sent: tuple[str, float, float] | None = None  # state, latitude and longitude in its last acoustic report
    site: AtSite | None = None  # None unless the dive was given a site

    @cached_property
    def best(self) -> Evidence:
        """Of the source that outlines it most closely."""
        return min(
            self.evidence.values(),
            key=lambda evidence: min((sighting.own_sigma_m for sighting in evidence.sightings), default=inf),
        )

    @property
    def is_located(self) -> bool:
        return bool(self.best.sightings)

    @property
    def is_judged(self) -> bool:
        return bool(self.verdict or self.note or self.label or self.judged_ms)

    @property
    def height_m(self) -> float | None:
        return next((own.height_m for own in self.evidence.values() if own.height_m is not None), None)

    def sightings(self, source: str | None = None) -> int:
        """By one source, or by all."""
        return sum(evidence.count for name, evidence in self.evidence.items() if source in (None, name))

    @cached_property
    def confidence(self) -> float:
        """The chance that there is an object here."""
        log_odds = sum(own.log_odds + BY_SIGHTINGS * log(own.count) for own in self.evidence.values())
        log_odds += COINCIDENCE * (len(self.evidence) - 1)
        cleared = self.cleared.bit_count() / LIKELY_POINTS
        if self.vanished:
            return float(expit(log_odds + log(1 - (1 - OVERLOOKED_AT_ONCE) * cleared) / self.best.count**0.5))
        return float(expit(log_odds + log(1 - (1 - OVERLOOKED) * cleared)))

    @property
    def state(self) -> State:
        """A verdict on this dive outranks the site's, and that outranks the evidence."""
        site_verdict = self.site.verdict if self.site else None
        return self.verdict or site_verdict or self.machine_state

    @property
    def machine_state(self) -> State:
        """It takes a second pass or a second sensor to confirm, and a second look to dismiss."""
        if self.passes > 1 and self.confidence >= SURE:
            return "confirmed"
        return "dismissed" if self.cleared and self.confidence < HOPELESS else "tentative"

    def joined(self, other: "Contact", *, passes: int) -> "Contact":
        """Both as one, under the older id. An id of 0 has not been given yet, and leaves no trace."""
        ids = sorted({self.id, other.id, *self.merged_ids, *other.merged_ids} - {0})
        evidence = self.evidence | other.evidence
        for source in self.evidence.keys() & other.evidence.keys():
            evidence[source] = self.evidence[source].joined(other.evidence[source])
        telling = max(self, other, key=lambda one: (one.baseline is not None, one.kind != "anomaly", one.best.score))
        verdicts = (self.verdict, other.verdict)
        return Contact(
            id=ids[0],
            evidence=evidence,
            first_ns=min(self.first_ns, other.first_ns),
            last_ns=max(self.last_ns, other.last_ns),
            kind=telling.kind,
            baseline=telling.baseline,
            merged_ids=tuple(ids[1:]),
            passes=passes,
            verdict="confirmed" if "confirmed" in verdicts else self.verdict or other.verdict,
            note="; ".join(filter(None, (self.note, other.note))),
            label=self.label or other.label,
            judged_ms=tuple(sorted({*self.judged_ms, *other.judged_ms})),
            sent=min(self, other, key=lambda one: one.id or inf).sent,
            site=max(filter(None, (self.site, other.site)), key=lambda site: site.id > 0, default=None),
        )
