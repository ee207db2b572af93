"""Which of a dive's contacts a site knows already, by the matching that joins a dive's own passes.

Two dives share no error, so position alone seldom decides. The seabed around an object does, or the pattern of its
neighbours, and each match then fixes how the two dives lie to each other for the objects near it.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from seafind_ros.contacts.appearance import appearance_log_odds
from seafind_ros.contacts.association import MAX_REACH_M, MAX_RIVALS, MIN_POSTERIOR
from seafind_ros.contacts.contact import Contact
from seafind_ros.contacts.index import SpatialIndex
from seafind_ros.contacts.matching import GATE_SIGMAS, Candidate, match_log_odds, posterior
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.navigation.georeference import Georeference
from seafind_ros.site.looks import as_one, moved_to, on_earth, places_in
from seafind_ros.site.records import Entry

MAX_SHIFT_M = 15.0  # between two dives, over which contacts are joined without the seabed's appearance
MAX_CROSS_SIGMA_M = 2.0  # beyond which one dive's camera and another's sidescan may agree by chance
CLEAR_LOG_ODDS = 6.0  # such matches come first, since the others lean on them
POSSIBLE_LOG_ODDS = -3.0


class Recogniser:
    """Objects and contacts go by their ids. All places are in the dive's plane."""

    def __init__(self, entries: Sequence[Entry], georeference: Georeference, plane: LocalPlane) -> None:
        self.georeference, self.plane = georeference, plane
        self.matches: dict[int, int] = {}  # an object, by contact
        self.may_be: dict[int, tuple[int, ...]] = {}  # objects, by each contact that was tried and matched none
        self.contacts: dict[int, Candidate] = {}
        self._members = defaultdict[int, set[int]](set)  # contacts, by object
        self._entries = defaultdict[int, list[tuple[Entry, complex]]](list)
        self._objects: dict[int, Candidate] = {}  # made when first needed, since a site may be far larger than a dive
        self._object_index, self._contact_index = SpatialIndex(), SpatialIndex()
        self._sigma_m = 0.0  # of the site's worst navigation
        for entry, place_m in zip(entries, places_in(plane, entries), strict=True):
            if place_m is not None:
                look = Candidate(entry.contact, entry.looks).best[-1]
                self._entries[entry.object_id].append((entry, place_m))
                self._object_index.put(entry.object_id, place_m, look.box.size_m[0])
                self._sigma_m = max(self._sigma_m, look.uncertainty.sigma_m)

    def put(self, contact: Contact, object_id: int | None = None) -> None:
        """Take a contact as it now stands, as undecided unless its object is given."""
        for id_ in (contact.id, *contact.merged_ids):
            self._remove(id_)
        if not contact.is_located:
            return
        self.contacts[contact.id] = on_earth(contact, self.georeference, self.plane)
        look = self.contacts[contact.id].best[-1]
        self._contact_index.put(contact.id, look.centre_m, look.box.size_m[0])
        if object_id and object_id in self._entries:
            self._join(contact.id, object_id)

    def recognise(self, ids: Iterable[int]) -> list[int]:
        """Decide these contacts. Returns them, and the earlier ones that a match has made worth another try."""
        tried = dict.fromkeys(id_ for id_ in ids if id_ in self.contacts)
        for min_log_odds in (CLEAR_LOG_ODDS, 0):
            waiting = [id_ for id_ in tried if id_ not in self.matches]
            while waiting:
                matched = [id_ for id_ in waiting if self._match(id_, min_log_odds)]
                around = {other for id_ in matched for other in self._contacts_around(self.contacts[id_])}
                waiting = sorted(around & self.may_be.keys())
                tried |= dict.fromkeys(waiting)
        return list(tried)

    def object(self, id_: int) -> Candidate:
        """With the looks of the contacts that have matched it."""
        if id_ not in self._objects:
            known = [moved_to(entry, place_m) for entry, place_m in self._entries[id_]]
            self._objects[id_] = as_one([*known, *(self.contacts[member] for member in sorted(self._members[id_]))])
        return self._objects[id_]

    def place(self, contact_id: int) -> tuple[float, float]:
        """Its latitude and longitude."""
        centre_m = self.contacts[contact_id].best[-1].box.centre_m
        latitude, longitude = self.plane.geodetic(np.array(centre_m[:2])).tolist()
        return latitude, longitude

    def is_seen(self, object_id: int) -> bool:
        return bool(self._members[object_id])

    def objects_near(self, place_m: complex, reach_m: float) -> list[int]:
        return self._object_index.near(place_m, reach_m)

    def contacts_near(self, place_m: complex, reach_m: float) -> list[int]:
        return self._contact_index.near(place_m, reach_m)

    def objects_around(self, candidate: Candidate) -> list[int]:
        return self._object_index.nearest(candidate.best[-1].centre_m, self._reach_m(candidate), MAX_RIVALS)

    def disappeared(self, contact_id: int) -> int | None:
        """The object that a sidescan's `disappeared` is of."""
        candidate = self.contacts[contact_id]
        as_present = replace(candidate, contact=replace(candidate.contact, kind="appeared"))
        return self._weighed(as_present, 0)[0]

    def _match(self, contact_id: int, min_log_odds: float) -> bool:
        object_id, possible = self._weighed(self.contacts[contact_id], min_log_odds)
        if object_id is None:
            self.may_be[contact_id] = possible
            return False
        self._join(contact_id, object_id)
        return True

    def _weighed(self, candidate: Candidate, min_log_odds: float) -> tuple[int | None, tuple[int, ...]]:
        """The object that a contact is, if that is clear; and those that it may be."""
        objects = {id_: self.object(id_) for id_ in self.objects_around(candidate)}
        if not objects:
            return None, ()
        rivals = [
            self.contacts[id_]
            for id_ in self._contacts_around(candidate)
            if id_ != candidate.contact.id and id_ not in self.matches
        ]
        neighbours = [candidate, *objects.values(), *rivals]

        def log_odds(one: Candidate, other: Candidate) -> float:
            return match_log_odds(one, other, neighbours, MAX_SHIFT_M)

        def with_rival(known: Candidate, other: Candidate) -> float:
            is_contact = any(other is rival for rival in rivals)
            return log_odds(known, other) if is_contact else _as_duplicates(known, other)

        odds = {id_: log_odds(candidate, other) for id_, other in objects.items()}
        ranked = sorted((id_ for id_ in odds if odds[id_] > POSSIBLE_LOG_ODDS), key=lambda id_: -odds[id_])
        if not ranked or odds[ranked[0]] <= min_log_odds or _is_guess(candidate, objects[ranked[0]]):
            return None, tuple(ranked)
        best = objects[ranked[0]]
        fits = [(odds[id_], objects[id_]) for id_ in ranked]
        fits += [(_as_duplicates(candidate, one), one) for one in rivals if log_odds(best, one) > POSSIBLE_LOG_ODDS]
        is_clear = posterior(best, odds[ranked[0]], fits, with_rival) >= MIN_POSTERIOR
        return ranked[0] if is_clear else None, tuple(ranked)

    def _contacts_around(self, candidate: Candidate) -> list[int]:
        return self._contact_index.nearest(candidate.best[-1].centre_m, self._reach_m(candidate), MAX_RIVALS)

    def _reach_m(self, candidate: Candidate) -> float:
        look = candidate.best[-1]
        sigma_m = look.uncertainty.sigma_m + self._sigma_m + 2 * look.box.sigma_m
        return min(GATE_SIGMAS * sigma_m, MAX_REACH_M) + look.box.size_m[0]

    def _join(self, contact_id: int, object_id: int) -> None:
        self.matches[contact_id] = object_id
        self.may_be.pop(contact_id, None)
        self._members[object_id].add(contact_id)
        self._objects.pop(object_id, None)

    def _remove(self, contact_id: int) -> None:
        self.contacts.pop(contact_id, None)
        self.may_be.pop(contact_id, None)
        self._contact_index.remove(contact_id)
        if object_id := self.matches.pop(contact_id, None):
            self._members[object_id].discard(contact_id)
            self._objects.pop(object_id, None)


def _as_duplicates(one: Candidate, other: Candidate) -> float:
    """The log odds that two which were left apart are one object after all. Only their surroundings can show it."""
    patches = [
        (own.patch, other.contact.evidence[source].patch)
        for source, own in one.contact.evidence.items()
        if source in other.contact.evidence
    ]
    log_odds = max((appearance_log_odds(*pair) for pair in patches), default=0)
    return log_odds if log_odds > CLEAR_LOG_ODDS else -inf


def _is_guess(one: Candidate, other: Candidate) -> bool:
    if one.looks.keys() & other.looks.keys():
        return False
    return min(one.best[-1].relative_sigma_m(look) for look in other.best) > MAX_CROSS_SIGMA_M
