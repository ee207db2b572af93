"""The record of one dive: frames, swaths and navigation in, stored contacts out."""

from collections import Counter
from dataclasses import dataclass, replace

from seafind_ros.contacts.contact import DOUBT, Contact, View
from seafind_ros.contacts.fusion import Fusion
from seafind_ros.contacts.store import Store
from seafind_ros.findings import FrameResult, SwathResult
from seafind_ros.navigation.boxes import EarthBox
from seafind_ros.navigation.coverage import Coverage, in_words
from seafind_ros.navigation.navigator import Navigator
from seafind_ros.settings import Settings

CUT_PICTURE_PENALTY = 100.0  # any whole view makes a better picture than any cut one


@dataclass(frozen=True)
class Reported:
    contact: Contact
    earth: EarthBox | None  # None until there is a fix or a datum


class Logbook:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.navigator = Navigator(settings)
        self.coverage = Coverage()
        self.fusion = Fusion(settings, self.navigator, store.restore(self.navigator, self.coverage))
        self.tally: Counter[str] = Counter()  # frames by status, and detections by what they lack
        self._min_confidence = settings.contacts.min_confidence
        for _, frame, _ in store.frames():
            self._count(frame)
        self.tally["swaths"] = len(store.swaths())

    def add(self, frame: FrameResult) -> None:
        self._count(frame)
        number, stamp_ns = self.store.add_frame(frame), frame.stamp_ns
        for detection in frame.detections:
            stored = self.store.add_detection(number, detection)
            if detection.box:
                view = View(detection.box, self.navigator.run_m(stamp_ns), detection.cut)
                rank = detection.score - CUT_PICTURE_PENALTY * detection.cut
                sighting = Contact(0, (view,), 1, stamp_ns, stamp_ns, detection.score, detection.margin, stored, rank)
                self.store.assign(stored, self.fusion.add(sighting))
        self.fusion.settle(stamp_ns)

    def add_swath(self, swath: SwathResult) -> None:
        stamp_ns, run_m = swath.stamp_ns, self.navigator.run_m(swath.stamp_ns)
        self.tally["swaths"] += 1
        self.store.add_swath(swath)
        self.coverage.add(swath.cells, run_m)
        for change in swath.changes:
            stored, view = self.store.add_detection(None, change), View(change.box, run_m, cut=False)
            # The detector's score is log odds already, so the contact's confidence is the detector's.
            sighting = Contact(
                0, (view,), 1, stamp_ns, stamp_ns, change.score, change.score + DOUBT, stored, change.score
            )
            self.store.assign(stored, self.fusion.add(replace(sighting, kind=change.kind, baseline=change.baseline)))
        self.fusion.settle(stamp_ns)

    def commit(self) -> None:
        fusion = self.fusion
        self.store.commit(self.navigator, self.coverage, [(id_, fusion.contacts.get(id_)) for id_ in fusion.changed])
        fusion.changed.clear()
        self.coverage.changed.clear()

    def reported(self) -> list[Reported]:
        """The contacts that we stand behind, best first, placed by every fix so far."""
        found = []
        for contact in sorted(self.fusion.contacts.values(), key=lambda contact: -contact.confidence):
            if contact.confidence >= self._min_confidence:
                anchor = self.navigator.tie.anchor(contact.estimate.run_m)
                found.append(Reported(contact, anchor.locate(contact.estimate.box) if anchor else None))
        return found

    def remarks(self) -> list[str]:
        """What a reader of the results must know about their gaps."""
        tally = self.tally
        texts = {
            "blank": "frames were black or showed only water, and were not searched",
            "too_far": "frames were taken beyond camera.max_range_m, and were not searched",
            "unreadable": "frames could not be read",
            "no_range": "boxes are in pixels only, and make no contact: their frames had no calibration or no range",
            "no_pose": "boxes have no position, and make no contact: odometry was missing or stale",
        }
        remarks = [f"{tally[key]} {text}" for key, text in texts.items() if tally[key]]
        if self.fusion.contacts and self.navigator.tie.origin is None:
            remarks.append("contacts have no latitude or longitude: there was no fix, and navigation.datum is not set")
        return remarks + ([in_words(self.coverage.areas_m2())] if self.coverage.blocks else [])

    def _count(self, frame: FrameResult) -> None:
        self.tally.update(["frames", frame.status])
        for detection in frame.detections:
            self.tally.update(["boxes", "placed" if detection.box else "no_pose" if detection.size_m else "no_range"])
