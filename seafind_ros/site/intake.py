"""Takes a run's contacts into a site's catalogue."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from urllib.parse import quote

from seafind_ros.contacts.contact import Contact
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.core.records import SECOND_NS
from seafind_ros.review.counterparts import counterparts, shows_same_frames
from seafind_ros.review.dive import RECORDING, recording_of
from seafind_ros.review.judgements import judgement_of
from seafind_ros.review.ledger import Judgement
from seafind_ros.site.absence import absent_objects
from seafind_ros.site.catalogue import Catalogue
from seafind_ros.site.looks import of_run
from seafind_ros.site.recognition import Recogniser
from seafind_ros.site.records import Entry, Run, SiteObject

SAME_START_NS = 60 * SECOND_NS  # two runs in one folder that start so nearly together are of one dive


def take_in(catalogue: Catalogue, name: str, manager: ContactManager, earlier: Iterable[ContactManager] = ()) -> None:
    """`earlier` are the other runs in the dive's folder, the newest first. A run may be taken in again as it grows."""
    store = manager.store
    if store.dive in catalogue.runs:
        object_ids = _as_before(catalogue, manager)
    else:
        recording = quote(os.fsencode(store.state.get(RECORDING, "")))  # a path need not be UTF-8
        run = Run(store.dive, name, len(catalogue.runs), store.first_stamp_ns(), recording)
        found = {old.store.dive: _counterparts(catalogue, old, manager) for old in earlier}
        object_ids = _found_again(catalogue, run, found)

    contacts = manager.ranked(every=True)  # so that the best get the lowest ids
    recogniser = _recogniser(catalogue, manager, object_ids)
    if recogniser:
        recogniser.recognise(contact.id for contact in contacts if contact.id not in object_ids)
        object_ids = recogniser.matches | object_ids
    for contact in contacts:
        entry = _entry(manager, contact, object_ids.get(contact.id) or catalogue.new_object(), recogniser)
        if contact.id in object_ids:
            entry = replace(entry, may_be=_doubts(catalogue, entry))
        _take_judgement(catalogue, entry, name)
        catalogue.put(entry)
    for other in list(catalogue.runs.values()):
        catalogue.put(replace(other, absent=None))


def take_in_adopted(catalogue: Catalogue, manager: ContactManager, contact_id: int) -> None:
    """A contact that has just been made of a box with no position."""
    catalogue.put(_entry(manager, manager.association.find(contact_id), catalogue.new_object(), None))


def find_absences(catalogue: Catalogue, manager: ContactManager) -> None:
    """Also of objects that only later dives saw, which shows when each arrived."""
    run = catalogue.runs[manager.store.dive]
    object_ids = {id_: entry.object_id for id_, entry in catalogue.of_run(run.id).items()}
    recogniser = _recogniser(catalogue, manager, object_ids)
    absent = set(absent_objects(recogniser, manager)) if recogniser else set()
    catalogue.put(replace(run, absent=tuple(sorted(absent - set(object_ids.values())))))


def _as_before(catalogue: Catalogue, manager: ContactManager) -> dict[int, int]:
    entries, object_ids = catalogue.of_run(manager.store.dive), {}
    for contact in manager.association.contacts.values():
        ids = [entries[id_].object_id for id_ in (contact.id, *contact.merged_ids) if id_ in entries]
        if ids:
            object_ids[contact.id] = max(ids, key=lambda id_: catalogue.objects[id_].judgement.is_given)
    return object_ids


def _found_again(catalogue: Catalogue, run: Run, found: dict[str, list[tuple[int, int]]]) -> dict[int, int]:
    """Enter a run in place of the earlier ones of its dive, and return the objects of the contacts that they had."""
    replaced = [
        other
        for other in catalogue.runs.values()
        if found.get(other.id) or (other.name == run.name and abs(other.first_ns - run.first_ns) < SAME_START_NS)
    ]
    for other in replaced:
        catalogue.put(replace(other, is_replaced=True))
    catalogue.put(replace(run, order=min(one.order for one in (run, *replaced))))

    pairs = [pair for own in found.values() for pair in own]
    # Where two contacts have become one, it is the one that was judged.
    object_ids: dict[int, int] = {}
    for id_, object_id in sorted(pairs, key=lambda pair: not catalogue.objects[pair[1]].judgement.is_given):
        object_ids.setdefault(id_, object_id)
    return object_ids


def _counterparts(catalogue: Catalogue, old: ContactManager, manager: ContactManager) -> list[tuple[int, int]]:
    """Contacts' ids, each with its object's. A box that made no contact becomes one, if its object was judged."""
    entries, pairs = catalogue.of_run(old.store.dive), []
    same_frames = shows_same_frames(old, recording_of(manager))
    for old_id, number in counterparts(old, manager, same_frames=same_frames).items():
        if old_id not in entries:
            continue
        object_id = entries[old_id].object_id
        if number > 0:
            pairs.append((number, object_id))
        elif catalogue.objects[object_id].judgement.is_given:
            pairs.append((manager.adopt(-number).id, object_id))
            manager.commit()
    return pairs


def _recogniser(catalogue: Catalogue, manager: ContactManager, object_ids: Mapping[int, int]) -> Recogniser | None:
    """Of the objects as other runs saw them. None if the dive has no place on the Earth."""
    georeference = manager.navigator.georeference
    if georeference.plane is None:
        return None
    entries = [
        entry for id_ in catalogue.objects for entry in catalogue.to_match(id_) if entry.run != manager.store.dive
    ]
    recogniser = Recogniser(entries, georeference, georeference.plane)
    for contact in manager.association.contacts.values():
        recogniser.put(contact, object_ids.get(contact.id))
    return recogniser


def _entry(manager: ContactManager, contact: Contact, object_id: int, recogniser: Recogniser | None) -> Entry:
    run, is_reported = manager.store.dive, manager.is_reported(replace(contact, verdict=None, site=None))
    if recogniser is None or not contact.is_located:
        return Entry(run, object_id, _thinned(contact), {}, None, is_reported)
    candidate = recogniser.contacts[contact.id]
    may_be = recogniser.may_be.get(contact.id, ())
    looks = of_run(candidate.looks, run)
    return Entry(run, object_id, _thinned(candidate.contact), looks, recogniser.place(contact.id), is_reported, may_be)


def _doubts(catalogue: Catalogue, entry: Entry) -> tuple[int, ...]:
    """What an object may be does not change when its dive is read again, or run again."""
    name = catalogue.runs[entry.run].name
    own = [other for other in catalogue.of_object(entry.object_id) if catalogue.runs[other.run].name == name]
    return tuple(sorted({id_ for other in own for id_ in other.may_be}))


def _thinned(contact: Contact) -> Contact:
    """Its looks stand for its sightings. The closest one stays, to say which source outlines it best."""
    evidence = {
        source: replace(own, sightings=tuple(sorted(own.sightings, key=lambda sighting: sighting.own_sigma_m)[:1]))
        for source, own in contact.evidence.items()
    }
    return replace(contact, evidence=evidence, site=None)


def _take_judgement(catalogue: Catalogue, entry: Entry, name: str) -> None:
    """One that was given in a dive's own folder, or by its mission, counts once, when it is first read."""
    given, known = judgement_of(entry.contact), catalogue.objects[entry.object_id]
    own = [other for other in catalogue.of_object(known.id) if catalogue.runs[other.run].name == name]
    read = [judgement_of(other.contact) for other in own]
    if not given.is_given or given in read or given.time_ms in set(known.judgement.replaces) - {0}:
        return
    if known.judgement in read or not known.judgement.is_given or known.judgement.time_ms in set(given.replaces) - {0}:
        catalogue.put(replace(known, judgement=given))
    else:
        catalogue.put(_with_both(known, given, name))


def _with_both(known: SiteObject, given: Judgement, name: str) -> SiteObject:
    """Neither author saw the other's judgement. The site's stands, and the dive's fills in what that leaves blank."""
    stored = known.judgement
    pairs = ((stored.verdict, given.verdict), (stored.label, given.label), (stored.note, given.note))
    is_disputed = any(one and other and one != other for one, other in pairs)
    judgement = replace(
        stored,
        verdict=stored.verdict or given.verdict,
        label=stored.label or given.label,
        note=stored.note or given.note,
    )
    return SiteObject(known.id, judgement, (*known.disputed_by, name) if is_disputed else known.disputed_by)
