"""Decides which sightings are of the same object."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import permutations, product
from math import dist

import numpy as np

from seafind_ros.contacts.clearing import cleared
from seafind_ros.contacts.contact import Contact, View
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import ContactError
from seafind_ros.core.records import SECOND_NS
from seafind_ros.core.results import FrameResult
from seafind_ros.core.settings import Settings
from seafind_ros.navigation.navigator import Navigator

CELL_M = 20.0
SLACK_M = 0.08  # between sightings of one object in one pass
PASS_OVER_NS = 4 * SECOND_NS
GATE_SIGMAS, CROSS_SIGMAS = 2.0, 3.0
LENGTH_RATIO, LENGTH_SLACK_M = 1.4, 0.06
CROSS_RATIO = 3.5  # the sidescan's lengths are rough, and take in the shadow
CREDIBLE = 0.25  # the confidence that a camera contact needs to be taken for a change


class Fusion:
    """Sightings that overlap are joined at once. Across drift or sensors, they are joined when the later pass is over.

    Waiting keeps neighbours apart: if the same pass sees the older contact too, there are two objects.
    """

    def __init__(self, settings: Settings, navigator: Navigator, contacts: Iterable[Contact] = ()) -> None:
        self._navigator, self._max_drift_m = navigator, settings.contacts.max_drift_m
        self._drift = settings.navigation.drift_percent / 100
        self._cells: dict[tuple[int, int], set[int]] = defaultdict(set)
        self._merged: dict[int, int] = {}
        self._last_id = 0
        self.in_view: set[int] = set()
        self.contacts: dict[int, Contact] = {}
        self.changed: set[int] = set()  # ids since whoever stores them last cleared this
        for contact in contacts:
            self.keep(contact)
        self.changed.clear()

    def find(self, id_: int) -> Contact:
        """By its own id, or by one that has merged into it."""
        if contact := self.contacts.get(self._merged.get(id_, id_)):
            return contact
        raise ContactError(f"there is no contact {id_}")

    def add(self, sighting: Contact) -> Contact:
        """Take a contact of one view and no id yet, and return the contact that it is part of."""
        ((sensor, evidence),) = sighting.evidence.items()
        gaps = {
            near.id: self._gap_m(evidence.views[0], near.evidence[sensor].views)
            for near in self._kin(sighting)
            if sensor in near.evidence
        }
        nearest = min(gaps.values(), default=0)
        same = [self.contacts[id_] for id_, gap_m in gaps.items() if gap_m == nearest <= SLACK_M]
        contact = sighting if same else replace(sighting, id=self._last_id + 1)
        for other in same:
            again = sensor == "camera" and other.id not in self.in_view
            contact = self._join(other, contact, max(other.passes + again, contact.passes))
        self.keep(contact)
        self.in_view.add(contact.id)
        return contact

    def clear(self, frame: FrameResult, run_m: float) -> None:
        """Count the ground that this frame shows to be empty against the contacts that may lie there."""
        middle_m = np.mean(frame.ground, axis=0)[:2]
        reach_m = max(dist(middle_m, corner[:2]) for corner in frame.ground)
        for contact in self._near(middle_m):
            centre_m, covariance_m2 = self.whereabouts(contact, run_m)
            near = dist(centre_m, middle_m) < reach_m + 4 * covariance_m2.trace() ** 0.5
            # Where an object has gone, nothing is what the camera should see.
            if near and contact.kind != "disappeared":
                bits = contact.cleared | cleared(contact, centre_m, covariance_m2, frame)
                if bits != contact.cleared:
                    self.keep(replace(contact, cleared=bits, vanished=contact.vanished or contact.id in self.in_view))

    def whereabouts(self, contact: Contact, run_m: float) -> tuple[Array, Array]:
        """East and north in odometry as it stands after this distance run, and their covariance."""
        tie, seen = self._navigator.tie, contact.estimate
        (then_m, then_sigma_m), (now_m, now_sigma_m) = tie.offset(seen.run_m), tie.offset(run_m)
        drift_m = min(self._drift * abs(run_m - seen.run_m), np.hypot(then_sigma_m, now_sigma_m))
        return then_m - now_m + seen.box.centre_m[:2], contact.covariance_m2 + drift_m**2 * np.eye(2)

    def settle(self, stamp_ns: int | None = None) -> None:
        """Close the passes that are over by this stamp, or all of them."""
        for id_ in sorted(self.in_view):
            contact = self.contacts.get(id_)
            if contact and stamp_ns is not None and abs(stamp_ns - contact.last_ns) < PASS_OVER_NS:
                continue
            self.in_view.remove(id_)
            if contact and (
                fits := [(gap_m, o.id) for o in self._kin(contact) if (gap_m := self._fit(contact, o)) >= 0]
            ):
                earlier = self.contacts[min(fits)[1]]
                self.keep(self._join(earlier, contact, earlier.passes + contact.passes))

    def keep(self, contact: Contact) -> None:
        self.contacts[contact.id] = contact
        self.changed.add(contact.id)
        self._merged |= dict.fromkeys(contact.merged_ids, contact.id)
        self._last_id = max(self._last_id, contact.id, *contact.merged_ids)
        for evidence in contact.evidence.values():
            for view in evidence.views:
                self._cells[_cell(view.box.centre_m)].add(contact.id)

    def _fit(self, contact: Contact, other: Contact) -> float:
        """How far apart two contacts lie, if they may be one object, and otherwise -1."""
        own, theirs = contact.estimate, other.estimate
        lengths = [(view.box.size_m[0], view.cut) for view in (own, theirs)]
        if contact.evidence.keys() & other.evidence.keys():
            if other.turns[1] >= contact.turns[0] or not lengths_agree(lengths, LENGTH_RATIO):
                return -1
            sigma_m = np.linalg.norm([self._drift * (own.run_m - theirs.run_m), own.box.sigma_m, theirs.box.sigma_m])
            gate_m, gap_m = min(GATE_SIGMAS * sigma_m, self._max_drift_m), self._gap_m(own, other.best.views)
            return gap_m if gap_m <= gate_m else -1
        camera = contact if "camera" in contact.evidence else other
        if camera.confidence < CREDIBLE or not lengths_agree(lengths, CROSS_RATIO):
            return -1
        centre_m, covariance_m2 = self.whereabouts(other, own.run_m)
        sigma_m = (covariance_m2 + contact.covariance_m2).diagonal().max() ** 0.5
        gap_m = dist(centre_m, own.box.centre_m[:2])
        return gap_m if gap_m <= CROSS_SIGMAS * sigma_m + max(own.box.size_m[0], theirs.box.size_m[0]) / 2 else -1

    def _gap_m(self, view: View, others: Iterable[View]) -> float:
        """The least gap, less the drift between the views that fixes have revealed."""
        tie, gaps = self._navigator.tie, [np.inf]
        offset_m = tie.offset(view.run_m)[0]
        for other in reversed(list(others)):  # the newest is the likeliest to overlap
            shift_m = tie.offset(other.run_m)[0] - offset_m
            reach_m = view.box.size_m[0] + other.box.size_m[0] + self._max_drift_m + SLACK_M + np.abs(shift_m).sum()
            if dist(view.box.centre_m[:2], other.box.centre_m[:2]) <= reach_m:
                gaps.append(view.box.gap_m(other.box, shift_m))
                if gaps[-1] == 0:
                    break
        return float(min(gaps))

    def _near(self, place_m: Iterable[float]) -> list[Contact]:
        x, y = _cell(place_m)
        ids = set().union(*(self._cells.get(cell, ()) for cell in product((x - 1, x, x + 1), (y - 1, y, y + 1))))
        return [self.contacts[id_] for id_ in sorted(ids) if id_ in self.contacts]

    def _kin(self, contact: Contact) -> list[Contact]:
        """The others nearby. What has disappeared is never the same as what is there."""
        gone = contact.kind == "disappeared"
        near = self._near(contact.best.views[-1].box.centre_m)
        return [other for other in near if other.id != contact.id and (other.kind == "disappeared") == gone]

    def _join(self, other: Contact, contact: Contact, passes: int) -> Contact:
        self.changed.update(part.id for part in (other, contact) if self.contacts.pop(part.id, None))
        return other.joined(contact, passes=passes)


def _cell(place_m: Iterable[float]) -> tuple[int, int]:
    east, north, *_ = place_m
    return int(east // CELL_M), int(north // CELL_M)


def lengths_agree(lengths: Iterable[tuple[float, bool]], ratio: float) -> bool:
    """Each length comes with whether it was cut. A cut one may be any amount shorter, but none may be much longer."""
    return all(
        cut or other_m <= ratio * length_m + LENGTH_SLACK_M for (length_m, cut), (other_m, _) in permutations(lengths)
    )
