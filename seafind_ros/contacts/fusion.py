"""Decides which sightings are of the same object."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from math import dist

import numpy as np

from seafind_ros.contacts.contact import Contact, View
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.records import SECOND_NS
from seafind_ros.settings import Settings

CELL_M = 20.0
SLACK_M = 0.08  # between sightings of one object in one pass
PASS_OVER_NS = 4 * SECOND_NS
GATE_SIGMAS = 2.0
LENGTH_RATIO, LENGTH_SLACK_M = 1.4, 0.06


class Fusion:
    """Sightings that overlap are joined at once. Across drift, they are joined when the later pass is over.

    Waiting keeps neighbours apart: if the same pass sees the older contact too, there are two objects.
    """

    def __init__(self, settings: Settings, navigator: Navigator, contacts: Iterable[Contact] = ()) -> None:
        self._navigator = navigator
        self._drift, self._max_drift_m = settings.navigation.drift_percent / 100, settings.contacts.max_drift_m
        self._cells: dict[tuple[int, int], set[int]] = defaultdict(set)
        self._in_view: set[int] = set()
        self._last_id = 0
        self.contacts: dict[int, Contact] = {}
        self.changed: set[int] = set()  # ids since whoever stores them last cleared this
        for contact in contacts:
            self._keep(contact)

    def add(self, sighting: Contact) -> int:
        """Take a contact of one view and no id yet, and return the id of the contact that it is part of."""
        gaps = {near.id: self._gap_m(sighting.views[0], near.views) for near in self._near(sighting)}
        nearest = min(gaps.values(), default=0)
        same = [self.contacts[id_] for id_, gap_m in gaps.items() if gap_m == nearest <= SLACK_M]
        contact = self._join(same, sighting if same else replace(sighting, id=self._last_id + 1))
        self._in_view.add(contact.id)
        return contact.id

    def settle(self, stamp_ns: int | None = None) -> None:
        """Close the passes that are over by this stamp, or all of them."""
        for id_ in sorted(self._in_view):
            contact = self.contacts.get(id_)
            if contact and stamp_ns is not None and abs(stamp_ns - contact.last_ns) < PASS_OVER_NS:
                continue
            self._in_view.remove(id_)
            if contact and (earlier := self._seen_before(contact)):
                self._join([earlier], contact)

    def _seen_before(self, contact: Contact) -> Contact | None:
        """The nearest earlier contact that drift could have put where this one is."""
        own, fits = contact.estimate, []
        for other in self._near(contact):
            if other.last_ns < contact.first_ns and _sizes_agree(own, other.estimate):
                run_m = self._navigator.run_m(contact.first_ns) - self._navigator.run_m(other.last_ns)
                sigma_m = np.linalg.norm([self._drift * run_m, own.box.sigma_m, other.estimate.box.sigma_m])
                if (gap_m := self._gap_m(own, other.views)) <= min(GATE_SIGMAS * float(sigma_m), self._max_drift_m):
                    fits.append((gap_m, other.id))
        return self.contacts[min(fits)[1]] if fits else None

    def _gap_m(self, view: View, others: Iterable[View]) -> float:
        """The least gap, less the drift between the views that fixes have revealed."""
        tie, gaps = self._navigator.tie, [np.inf]
        offset_m = tie.offset(view.run_m)[0]
        for other in others:
            shift_m = tie.offset(other.run_m)[0] - offset_m
            reach_m = view.box.size_m[0] + other.box.size_m[0] + self._max_drift_m + SLACK_M + np.abs(shift_m).sum()
            if dist(view.box.centre_m[:2], other.box.centre_m[:2]) <= reach_m:
                gaps.append(view.box.gap_m(other.box, shift_m))
                if gaps[-1] == 0:
                    break
        return float(min(gaps))

    def _near(self, contact: Contact) -> list[Contact]:
        x, y = _cell(contact.views[-1])
        ids = set().union(*(self._cells.get(cell, ()) for cell in product((x - 1, x, x + 1), (y - 1, y, y + 1))))
        return [
            self.contacts[id_]
            for id_ in sorted(ids)
            if id_ in self.contacts and self.contacts[id_].kind == contact.kind
        ]

    def _join(self, others: list[Contact], contact: Contact) -> Contact:
        self.changed.update(part.id for part in (*others, contact) if self.contacts.pop(part.id, None))
        for other in others:
            contact = other.joined(contact)
        self._keep(contact)
        return contact

    def _keep(self, contact: Contact) -> None:
        self.contacts[contact.id] = contact
        self.changed.add(contact.id)
        self._last_id = max(self._last_id, contact.id, *contact.merged_ids)
        for view in contact.views:
            self._cells[_cell(view)].add(contact.id)


def _cell(view: View) -> tuple[int, int]:
    east, north, _ = view.box.centre_m
    return int(east // CELL_M), int(north // CELL_M)


def _sizes_agree(one: View, other: View) -> bool:
    """A cut view may be any amount shorter than a whole one, but no view may be much longer."""
    return all(
        whole.cut or view.box.size_m[0] <= LENGTH_RATIO * whole.box.size_m[0] + LENGTH_SLACK_M
        for view, whole in ((one, other), (other, one))
    )
