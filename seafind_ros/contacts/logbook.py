"""The record of one dive: frames, swaths and navigation in, stored contacts out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np

from seafind_ros.contacts.contact import SENSORS, Contact, Evidence, Sensor, State, View
from seafind_ros.contacts.fusion import Fusion
from seafind_ros.contacts.store import Store
from seafind_ros.core.arrays import Array
from seafind_ros.core.errors import ContactError
from seafind_ros.core.limits import MAX_CONTACTS, MAX_NOTE_CHARACTERS
from seafind_ros.core.records import SECOND_NS, Odometry, Record
from seafind_ros.core.results import Change, Detection, FrameResult, SwathResult
from seafind_ros.core.settings import Settings
from seafind_ros.geometry.boxes import EarthBox
from seafind_ros.geometry.coverage import CELL_M, Cells, Cover, Coverage, in_words
from seafind_ros.navigation.navigator import Navigator

CUT_PICTURE_PENALTY = 100.0  # any whole view makes a better picture than any cut one
REMEMBERED = 8000  # frames and swaths, since after a restart the other nodes send their recent results again
GAPS = {
    "lost": "frames were lost on their way to the node, and were not searched",
    "dropped": "frames were dropped by a node that could not keep up, and were not searched",
    "obscured": "frames were too hazy, blurred or masked for their ground to count as searched",
    "blank": "frames were black or showed only water, and were not searched",
    "too_far": "frames were taken beyond camera.max_range_m, and were not searched",
    "paused": "frames came while detection was paused",
    "unreadable": "frames could not be read",
    "no_range": "boxes are in pixels only, and make no contact: their frames had no calibration or no range",
    "no_pose": "boxes have no position, and make no contact: odometry was missing or stale",
    "gaps": "gaps in odometry were longer than navigation.max_gap_s",
    "refused": f"sightings make no contact: the dive has reached the limit of {MAX_CONTACTS} contacts",
}


@dataclass(frozen=True)
class Reported:
    contact: Contact
    earth: EarthBox | None  # None until there is a fix or a datum

    @property
    def covariance_m2(self) -> Array:
        """East and north on the Earth, with the errors of the fixes and the drift since."""
        tie_m2 = self.earth.sigma_m**2 - self.contact.estimate.box.sigma_m**2 if self.earth else np.nan
        return self.contact.covariance_m2 + tie_m2 * np.eye(2)


class Logbook:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self.navigator = Navigator(settings)
        store.restore(self.navigator)
        self.fusion = Fusion(settings, self.navigator, store.contacts())
        self.fusion.in_view.update(store.state.get("in_view", ()))
        self.coverage: dict[Sensor, Coverage] = {
            sensor: Coverage(partial(store.block, sensor), store.state.get(sensor, ())) for sensor in SENSORS
        }
        self.tally = Counter[str](store.state.get("tally", {}))  # frames by status, and detections by what they lack
        self.notes = dict.fromkeys(store.state.get("notes", ()))  # what the sensors' side has remarked
        self.seabed_up_m = 0.0  # as the camera last saw it
        self._known = dict.fromkeys(store.recent(REMEMBERED // 2))

    def navigate(self, record: Record) -> None:
        newest_ns = self.navigator.poses.newest_ns
        if isinstance(record, Odometry) and newest_ns is not None:
            self.tally["gaps"] += record.stamp_ns - newest_ns > self.settings.navigation.max_gap_s * SECOND_NS
        self.navigator.add(record)

    def is_new(self, stamp_ns: int, side: str, score: float) -> bool:
        """Whether this frame or swath is offered for the first time. A clock set back can repeat a stamp."""
        if (stamp_ns, side, score) in self._known:
            return False
        self._known[stamp_ns, side, score] = None
        if len(self._known) > REMEMBERED:
            del self._known[next(iter(self._known))]
        return True

    def add(self, frame: FrameResult) -> None:
        self.tally.update({"turns": 1, "frames": 1, frame.status: 1, "lost": frame.lost})
        self.tally["obscured"] += frame.obscured
        self.note(*frame.remarks)
        self.store.add_frame(self.tally["turns"], frame)
        run_m = self.navigator.track.run_m(frame.stamp_ns)
        for found in frame.detections:
            self.tally.update(["boxes", "placed" if found.box else "no_pose" if found.size_m else "no_range"])
            view = View(found.box, run_m, found.cut) if found.box and (frame.moved or not found.cut) else None
            self._sight(found, view, frame.stamp_ns)
        if frame.ground:
            self.seabed_up_m = frame.ground[0][2]
            self.coverage["camera"].add(frame.cells(), run_m, by_level=True)
            self.fusion.clear(frame, run_m)
        self.fusion.settle(frame.stamp_ns)

    def add_swath(self, swath: SwathResult) -> None:
        self.tally.update(["turns", "swaths"])
        self.note(*swath.remarks)
        self.store.add_swath(self.tally["turns"], swath)
        run_m = self.navigator.track.run_m(swath.stamp_ns)
        self.coverage["sidescan"].add(swath.cells, run_m)
        for change in swath.changes:
            self._sight(change, View(change.box, run_m, cut=False), swath.stamp_ns)
        self.fusion.settle(swath.stamp_ns)

    def note(self, *remarks: str) -> None:
        self.notes |= dict.fromkeys(remarks[: max(50 - len(self.notes), 0)])

    def judge(self, id_: int, verdict: State | None, note: str | None = None) -> Contact:
        """With no verdict, the evidence decides again."""
        contact = self.fusion.find(id_)
        if len(note or "") > MAX_NOTE_CHARACTERS:
            raise ContactError(f"a note may be {MAX_NOTE_CHARACTERS} characters long at most")
        self.fusion.keep(replace(contact, verdict=verdict, note=contact.note if note is None else note))
        return self.fusion.find(id_)

    def commit(self) -> None:
        fusion = self.fusion
        self.store.state |= {"tally": self.tally, "notes": list(self.notes), "in_view": list(fusion.in_view)}
        self.store.state |= {sensor: coverage.counts.tolist() for sensor, coverage in self.coverage.items()}
        self.store.commit(self.navigator, self.coverage, {id_: fusion.contacts.get(id_) for id_ in fusion.changed})
        fusion.changed.clear()
        for coverage in self.coverage.values():
            coverage.stored()

    def placed(self, contact: Contact) -> Reported:
        """By every fix so far."""
        anchor = self.navigator.tie.anchor(contact.estimate.run_m)
        return Reported(contact, anchor.locate(contact.estimate.box) if anchor else None)

    def ranked(self, *, every: bool = False) -> list[Contact]:
        """The contacts that we stand behind, or `every` one; best first."""
        least = self.settings.contacts.min_confidence
        chosen = (
            contact
            for contact in self.fusion.contacts.values()
            if every or contact.state == "confirmed" or (contact.state != "dismissed" and contact.confidence >= least)
        )
        return sorted(chosen, key=lambda c: (c.state == "dismissed", -c.confidence, -c.best.strength, c.id))

    def ground(self, sensor: Sensor) -> Iterator[tuple[Cells, float]]:
        """Each stored block of coverage, with the distance run when it was last swept."""
        for key, run_m in self.store.blocks(sensor):
            if cells := self.coverage[sensor].block(key):
                yield cells, run_m

    def searched_in_words(self) -> str:
        """How much ground the camera searched, and down to what size. Empty if it searched none."""
        counts = Counter[float | None]()
        for cells, _ in self.ground("camera"):
            counts.update({size_m: int(mask.sum()) for size_m, mask in cells.by_size()})
        parts = [
            f"{count * CELL_M**2:.1f} m² " + (f"down to {size_m:g} m" if size_m else "down to an unknown size")
            for size_m, count in sorted(counts.items(), key=lambda item: item[0] or inf)
        ]
        return ", ".join(parts)

    def remarks(self) -> list[str]:
        """What a reader of the results must know about their gaps."""
        remarks = [*self.notes, *(f"{self.tally[key]} {text}" for key, text in GAPS.items() if self.tally[key])]
        if missed_m2 := self.coverage["camera"].areas_m2()[Cover.UNJUDGED]:
            remarks.append(f"{missed_m2} m² that the camera passed over was not searched")
        if self.fusion.contacts and self.navigator.tie.origin is None:
            remarks.append("contacts have no latitude or longitude: there was no fix, and navigation.datum is not set")
        return remarks + ([in_words(self.coverage["sidescan"].areas_m2())] if self.tally["swaths"] else [])

    def _sight(self, found: Detection | Change, view: View | None, stamp_ns: int) -> None:
        self.tally["detections"] += 1
        number, turn, contact = self.tally["detections"], self.tally["turns"], None
        if view and len(self.fusion.contacts) >= MAX_CONTACTS:
            self.tally["refused"] += 1
        elif view and isinstance(found, Change):
            evidence = Evidence((view,), 1, found.score, found.score, number, found.score)
            sighting = Contact(0, {"sidescan": evidence}, stamp_ns, stamp_ns, (turn, turn), found.kind, found.baseline)
            contact = self.fusion.add(sighting)
        elif view and isinstance(found, Detection):
            rank = found.score - CUT_PICTURE_PENALTY * found.cut
            evidence = Evidence((view,), 1, found.score, found.rarity, number, rank)
            contact = self.fusion.add(Contact(0, {"camera": evidence}, stamp_ns, stamp_ns, (turn, turn)))
        shown = any(seen.picture == number for seen in contact.evidence.values()) if contact else not found.box
        self.store.add_detection(number, turn, contact.id if contact else None, found, shown=shown)
