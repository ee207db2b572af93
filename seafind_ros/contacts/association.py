"""Decides which sightings are of the same object, in corrected positions.

Within a pass, a sighting joins the contact that the pictures follow it from, or that it overlaps. Across passes and
sensors, two contacts are joined once the later pass is over and no neighbour fits nearly as well. Whenever a fix moves
the past, the contacts that it moved are matched again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import hypot, inf

from seafind_ros.contacts.contact import Contact
from seafind_ros.contacts.index import SpatialIndex
from seafind_ros.contacts.matching import GATE_SIGMAS, PASS_OVER_S, Candidate, is_guess, match_log_odds, posterior
from seafind_ros.contacts.sightings import Sighting, whole_sightings
from seafind_ros.core.errors import ContactError
from seafind_ros.core.settings import Settings
from seafind_ros.geometry.boxes import SeabedBox
from seafind_ros.navigation.georeference import Uncertainty
from seafind_ros.navigation.navigator import Navigator

TOUCHING_M = 0.08  # between sightings of one object in one pass
MIN_DRIFT_M = 0.05  # a drift that cannot carry any object onto its neighbour
MAX_REACH_M = 50.0  # from a contact, to another that may be the same object
STALE_M = 2.0  # by which small corrections may have moved a contact since it was indexed
MIN_POSTERIOR = 0.75
MAX_TRACKS, MAX_RIVALS = 1000, 60
COME_BACK_RATIO, COME_BACK_M = 1.5, 1.0  # the path between two passes is this much longer than the straight line


class Association:
    def __init__(self, settings: Settings, navigator: Navigator, contacts: Iterable[Contact] = ()) -> None:
        self._navigator, self._georeference = navigator, navigator.georeference
        self._max_drift_m = settings.contacts.max_drift_m
        self._index = SpatialIndex()
        self._merged: dict[int, int] = {}
        self._tracks: dict[tuple[str, int], int] = {}
        self._last_id = 0
        self.contacts: dict[int, Contact] = {}
        self.in_view: dict[int, float] = {}  # ids, each with the time of its last sighting
        self.changed: set[int] = set()  # ids since whoever stores them last cleared this
        for contact in contacts:
            self.keep(contact)
        self.changed.clear()
        self._georeference.revised_s = inf

    def find(self, id_: int) -> Contact:
        """By its own id, or by one that has merged into it."""
        if contact := self.contacts.get(self._merged.get(id_, id_)):
            return contact
        raise ContactError(f"there is no contact {id_}")

    def add_apart(self, new: Contact) -> Contact:
        """Give a contact the next id, and join it to no other."""
        contact = replace(new, id=self._last_id + 1)
        self.keep(contact)
        return contact

    def add(self, new: Contact, time_s: float, track: int = 0) -> Contact:
        """Take a contact of one observation and no id yet, and return the contact that it is part of."""
        self._follow_corrections()
        (source,) = new.evidence
        same = self._overlapped(new, source, time_s)
        if followed := self._tracks.get((source, track)):
            same = _without_chains([self.find(followed), *(one for one in same if one is not self.find(followed))])
        contact = new if same else replace(new, id=self._last_id + 1)
        for other in same:
            contact = self._continued(other, contact, source, time_s)
        self.keep(contact)
        self.in_view[contact.id] = time_s
        if track:
            self._tracks.pop((source, track), None)
            self._tracks[source, track] = contact.id
            if len(self._tracks) > MAX_TRACKS:
                del self._tracks[next(iter(self._tracks))]
        return contact

    def settle(self, time_s: float | None = None) -> None:
        """Close the passes that are over by this moment, or all of them, and match what they saw."""
        self._follow_corrections()
        over = [id_ for id_, last_s in self.in_view.items() if time_s is None or abs(time_s - last_s) >= PASS_OVER_S]
        for id_ in over:
            del self.in_view[id_]
        self._match(over)

    def near(self, place_m: complex, reach_m: float) -> list[Contact]:
        """Those within about this reach of a corrected place."""
        return [self.contacts[id_] for id_ in self._index.near(place_m, reach_m + STALE_M)]

    def keep(self, contact: Contact) -> None:
        known = self.contacts.get(contact.id)
        self.contacts[contact.id] = contact
        self.changed.add(contact.id)
        self._merged |= dict.fromkeys(contact.merged_ids, contact.id)
        self._last_id = max(self._last_id, contact.id, *contact.merged_ids)
        if known is None or known.evidence is not contact.evidence:
            self._put_in_index(contact)

    def _put_in_index(self, contact: Contact) -> None:
        if contact.is_located:
            looks = [look for looks in self._candidate(contact).looks.values() for look in looks]
            centre_m = looks[-1].centre_m
            self._index.put(
                contact.id, centre_m, max(abs(look.centre_m - centre_m) + look.box.size_m[0] for look in looks)
            )

    def _candidate(self, contact: Contact) -> Candidate:
        return Candidate.of(contact, self._georeference)

    def _follow_corrections(self) -> None:
        revised_s, self._georeference.revised_s = self._georeference.revised_s, inf
        if revised_s == inf:
            return
        moved = [
            contact
            for contact in self.contacts.values()
            if any(own.sightings and own.sightings[-1].time_s >= revised_s for own in contact.evidence.values())
        ]
        for contact in moved:
            self._put_in_index(contact)
        self._match([contact.id for contact in moved if contact.id not in self.in_view])

    def _overlapped(self, new: Contact, source: str, time_s: float) -> list[Contact]:
        """The contacts that a sighting touches, where navigation is too good for that to be a coincidence."""
        if not new.is_located:
            return []
        (sighting,) = new.best.sightings
        box = sighting.box.transformed(self._georeference.correction(time_s)[0])
        uncertainty = self._georeference.uncertainty(time_s)
        gaps_m = {
            other.id: self._gap_m(sighting, box, uncertainty, other.evidence[source].sightings)
            for other in self.near(complex(*box.centre_m[:2]), box.size_m[0])
            if source in other.evidence and (other.kind == "disappeared") == (new.kind == "disappeared")
        }
        nearest_m = min(gaps_m.values(), default=inf)
        return _without_chains(
            [self.contacts[id_] for id_, gap_m in gaps_m.items() if gap_m == nearest_m <= TOUCHING_M]
        )

    def _gap_m(self, sighting: Sighting, box: SeabedBox, uncertainty: Uncertainty, others: Sequence[Sighting]) -> float:
        """`box` and `uncertainty` are the sighting's, by every fix so far."""
        georeference, nearest_m = self._georeference, inf
        for other in reversed(others):  # the newest is the likeliest to overlap
            length_m = max(box.size_m[0], other.box.size_m[0])
            drift_m = hypot(
                uncertainty.relative_to(georeference.uncertainty(other.time_s)), sighting.unshared_sigma_m(other)
            )
            if drift_m <= max(length_m / 2, MIN_DRIFT_M):
                nearest_m = min(nearest_m, box.gap_m(other.box.transformed(georeference.correction(other.time_s)[0])))
            if nearest_m == 0:
                break
        return nearest_m

    def _continued(self, known: Contact, new: Contact, source: str, time_s: float) -> Contact:
        """A sighting belongs to the contact's last pass while that is in view, and otherwise begins another."""
        passes, earlier = max(known.passes, new.passes), known.evidence[source].sightings
        if new.kind == "target" and new.is_located:  # A wreck's first parts may be reported before its whole is seen.
            length_m = max(one.box.size_m[0] for one in new.evidence[source].sightings)
            known = replace(known, evidence=known.evidence | {source: known.evidence[source].as_parts(length_m)})
        if earlier and known.id in self.in_view and not new.id:
            evidence = new.evidence[source]
            sightings = tuple(replace(one, pass_s=earlier[-1].pass_s) for one in evidence.sightings)
            new = replace(new, evidence={source: replace(evidence, sightings=sightings)})
        elif earlier and known.id not in self.in_view and self._came_back(earlier[-1].time_s, time_s):
            passes = max(known.passes + 1, new.passes)
        return self._joined(known, new, passes)

    def _came_back(self, first_s: float, second_s: float) -> bool:
        """A vehicle that hovers, or runs straight on, has made no second pass by losing an object for a while."""
        first, second = self._navigator.track.at(first_s), self._navigator.track.at(second_s)
        straight_m = hypot(second.east_m - first.east_m, second.north_m - first.north_m)
        return abs(second.run_m - first.run_m) > COME_BACK_RATIO * straight_m + COME_BACK_M

    def _match(self, ids: list[int]) -> None:
        waiting = list(ids)
        while waiting:
            contact = self.contacts.get(waiting.pop(0))
            if contact is None or not contact.is_located:
                continue
            candidate = self._candidate(contact)
            neighbours = self._neighbours(candidate)
            if partner := self._partner(candidate, neighbours):
                joined = self._joined(partner.contact, contact, self._passes(partner, candidate))
                self.keep(joined)
                # That shows how the two passes lie to each other, which may settle the neighbours too.
                others = [joined.id, *(one.contact.id for one in neighbours if one.contact.passes == 1)]
                waiting += [id_ for id_ in others if id_ not in waiting and id_ not in self.in_view]

    def _neighbours(self, candidate: Candidate) -> list[Candidate]:
        look = candidate.best[-1]
        reach_m = min(GATE_SIGMAS * (2 * look.uncertainty.sigma_m + look.box.sigma_m + 1), MAX_REACH_M)
        ids = self._index.nearest(look.centre_m, reach_m + look.box.size_m[0] + STALE_M, MAX_RIVALS)
        return [self._candidate(self.contacts[id_]) for id_ in ids if id_ != candidate.contact.id]

    def _partner(self, candidate: Candidate, neighbours: list[Candidate]) -> Candidate | None:
        """The neighbour that is the same object, if it is far likelier than that none is, or that a rival is."""

        def log_odds(one: Candidate, other: Candidate, max_drift_m: float = inf) -> float:
            return match_log_odds(one, other, [candidate, *neighbours], max_drift_m)

        fits = [(log_odds(candidate, other), other) for other in neighbours]
        best_log_odds, best = max(fits, key=lambda fit: fit[0], default=(-inf, candidate))
        if best_log_odds <= 0 or best.contact.id in self.in_view:
            return None
        # One that is too far off to be joined is still a rival, or a nearer neighbour would win by default.
        if log_odds(candidate, best, self._max_drift_m) <= 0:
            return None
        if is_guess(candidate, best, [candidate, *neighbours]):
            return None
        return best if posterior(best, best_log_odds, fits, log_odds) >= MIN_POSTERIOR else None

    def _passes(self, one: Candidate, other: Candidate) -> int:
        is_again = not one.looks.keys() & other.looks.keys() or self._came_back(
            one.best[-1].last.time_s, other.best[0].first.time_s
        )
        if is_again:
            return one.contact.passes + other.contact.passes
        return max(one.contact.passes, other.contact.passes)

    def _joined(self, known: Contact, other: Contact, passes: int) -> Contact:
        for part in (known, other):
            if self.contacts.pop(part.id, None):
                self.changed.add(part.id)
                self._index.remove(part.id)
                self.in_view.pop(part.id, None)
        return known.joined(other, passes=passes)


def _without_chains(contacts: list[Contact]) -> list[Contact]:
    """A sighting may join the pieces of one object, but never two objects that have each been seen whole."""
    whole = [contact for contact in contacts if len(whole_sightings(contact.best.sightings)) > 1]
    return [contact for contact in contacts if all(contact is not other for other in whole[1:])]
