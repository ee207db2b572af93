"""Sorts a dive's contacts into new and known while it goes on. The site is only read."""

from dataclasses import replace
from math import inf

from seafind_ros.contacts.contact import AtSite, Contact
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.review.judgements import with_judgement
from seafind_ros.site.absence import absent_objects
from seafind_ros.site.catalogue import Catalogue
from seafind_ros.site.history import History
from seafind_ros.site.recognition import Recogniser

REVIEW_EVERY_S = 30.0  # of the dive's time
MOVED_M = 0.3  # by a correction of navigation, after which a contact is matched again
UNSURE = AtSite("unsure")


class SiteWatch:
    """A contact is decided when its pass is over, and is unsure until then."""

    def __init__(self, catalogue: Catalogue, manager: ContactManager) -> None:
        self._manager, self._association = manager, manager.association
        self._georeference = manager.navigator.georeference
        ids = list(filter(catalogue.is_established, catalogue.objects))
        self._judgements = {id_: catalogue.objects[id_].judgement for id_ in ids}
        self._entries = [entry for id_ in ids for entry in catalogue.to_match(id_)]
        self._gone_before = set(filter(History(catalogue).is_gone, ids))
        self._recogniser: Recogniser | None = None
        self._in_view: set[int] = set()
        self._decided: dict[int, tuple[object, complex]] = {}  # each contact's evidence and place at that time
        self._reviewed_s, self._reviewed_results = -inf, -1

    def update(self, time_s: float) -> None:
        """After each result."""
        plane = self._recogniser.plane if self._recogniser else None
        if plane != self._georeference.plane or abs(time_s - self._reviewed_s) >= REVIEW_EVERY_S:
            self._reviewed_s = time_s
            self.review()
        else:
            self._decide([self._association.find(id_) for id_ in sorted(self._in_view)])

    def review(self) -> None:
        """Decide again whatever a fix has moved, and find what is gone."""
        manager, plane = self._manager, self._georeference.plane
        if plane and (self._recogniser is None or self._recogniser.plane != plane):
            self._recogniser = Recogniser(self._entries, self._georeference, plane)
            self._decided.clear()
        stale = [contact for contact in self._association.contacts.values() if self._is_stale(contact)]
        self._decide(stale)
        if self._recogniser and (stale or manager.tally["results"] != self._reviewed_results):
            self._reviewed_results = manager.tally["results"]
            self._put_those_in_view(self._recogniser)
            absent = absent_objects(self._recogniser, manager)
            manager.gone = [id_ for id_ in absent if self._judgements[id_].verdict != "rejected"]

    def _decide(self, contacts: list[Contact]) -> None:
        association, recogniser = self._association, self._recogniser
        self._in_view = set(association.in_view)
        for contact in (*contacts, *map(association.find, self._in_view)):
            if association.find(contact.id).site is None:
                association.keep(replace(contact, site=UNSURE))
        over = [contact for contact in contacts if contact.is_located and contact.id not in self._in_view]
        if recogniser is None or not over:
            return
        self._put_those_in_view(recogniser)
        for contact in over:
            recogniser.put(contact)
            self._decided[contact.id] = (contact.evidence, self._place_m(contact))
        for id_ in recogniser.recognise(contact.id for contact in over):
            contact = association.find(id_)
            site = self._at_site(contact, recogniser.matches.get(id_), recogniser.may_be.get(id_, ()))
            if contact.id == id_ and site != contact.site:
                association.keep(replace(contact, site=site))

    def _put_those_in_view(self, recogniser: Recogniser) -> None:
        """They are not decided yet, but each may be a rival, part of a pattern, or an object that seems to be gone."""
        for id_ in self._in_view:
            recogniser.put(self._association.find(id_))

    def _at_site(self, contact: Contact, object_id: int | None, may_be: tuple[int, ...]) -> AtSite:
        if object_id is None:
            return UNSURE if set(may_be) - self._gone_before else AtSite("new")
        judged = with_judgement(contact, self._judgements[object_id])
        return AtSite("known", object_id, judged.verdict, judged.label)

    def _is_stale(self, contact: Contact) -> bool:
        if not contact.is_located:
            return contact.site is None
        evidence, place_m = self._decided.get(contact.id, (None, 0j))
        return evidence is not contact.evidence or abs(self._place_m(contact) - place_m) > MOVED_M

    def _place_m(self, contact: Contact) -> complex:
        last = contact.best.sightings[-1]
        return self._georeference.correction(last.time_s)[0](complex(*last.box.centre_m[:2]))
