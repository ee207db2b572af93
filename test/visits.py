"""Quick dives over one site, each with its own heading, fixes and drift. As in flights.py, no network runs."""

from cmath import rect
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from flights import ALTITUDE_M, DEPTH_M, STEP_S, SURFACE_S, Flight, observed
from helpers import settings

from seafind_ros.camera.decoded import DecodedFrame
from seafind_ros.camera.projection import Projection, ground_outline_m
from seafind_ros.camera.sync import StereoSync
from seafind_ros.camera.tracking import Tracker
from seafind_ros.core.dives import new_dive_id
from seafind_ros.core.records import SECOND_NS, Frame
from seafind_ros.core.results import FrameResult
from seafind_ros.geometry.boxes import points
from seafind_ros.outputs.folder import OutputFolder
from seafind_ros.outputs.ledgers import open_ledger
from seafind_ros.outputs.site import DIVES, open_site
from seafind_ros.review.dive import DiveJudgements
from seafind_ros.review.verdicts import Judged, apply_review

DAY_NS = 86_400 * SECOND_NS
LENGTH_M, LINES, LINE_M, SPACING_M = 0.3, 7, 9.0, 1.2
# Alike, and closer together than two dives' navigation agrees.
PLACES = {"a": -1.5 - 1j, "b": -0.4 - 1.1j, "c": 1.2 + 0.2j, "d": -0.9 + 1.3j, "e": 0.4 + 1.5j, "f": 1.6 - 1.4j}


@dataclass(frozen=True)
class Visit:
    day: int
    objects: str  # the letters of those that lie there
    faults: tuple[str, ...] = ()
    seed: int = 0
    middle_m: complex = 0j  # of the ground that is searched
    smallest_m: float = 0.05
    has_patches: bool = True

    @property
    def name(self):
        return f"day{self.day}"


THREE = (Visit(1, "abcd"), Visit(2, "abde", ("yawed",)), Visit(3, "adef"))


class _Lawnmower(Flight):
    def __init__(self, visit):
        self._middle_m = visit.middle_m
        super().__init__([visit.seed, visit.day], visit.faults)
        self.length_m, self.objects = LENGTH_M, [PLACES[letter] for letter in visit.objects]

    def _path(self, rng):
        corners = [-100 + 0j]
        for line in range(LINES):
            corners += [complex(end * (-1) ** line * LINE_M / 2, line * SPACING_M) for end in (-1, 1)]
        corners = (np.array(corners) - 1j * SPACING_M * (LINES - 1) / 2) * rect(1, rng.uniform(0, 7)) + self._middle_m
        runs_m = np.cumsum(np.abs(np.diff(corners, prepend=corners[0])))
        steps_m = np.arange(0, runs_m[-1], STEP_S)
        places = np.interp(steps_m, runs_m, corners)
        self.set_m, self.descent = np.zeros(len(places), complex), (2 * SURFACE_S, 2 * SURFACE_S + 40)
        depths_m = np.interp(np.arange(len(places)), self.descent, [0, DEPTH_M - ALTITUDE_M])
        leg = (int(np.searchsorted(steps_m, runs_m[1])), len(places))
        return places, np.angle(np.gradient(places)), depths_m, leg


@cache
def recorded(visit):
    """Its navigation and the camera's results, in order. An observation's `reason` is its object's letter."""
    flight, config = _Lawnmower(visit), settings()
    sync, tracker, items = StereoSync(config), Tracker(), []

    def search(stereo_frames):
        for stereo_frame in stereo_frames:
            picture, outlines = flight.view(int(stereo_frame.left.name.partition("-")[2]))
            decoded = DecodedFrame(stereo_frame, picture)
            found = [
                replace(observed(Projection(decoded, config), outline), reason=visit.objects[number])
                for number, outline in outlines.items()
            ]
            found = [one if visit.has_patches else replace(one, patch=None) for one in tracker.follow(decoded, found)]
            outline_m = ground_outline_m(stereo_frame, stereo_frame.altitude_m)
            ground = () if outline_m is None else points(outline_m)
            items.append(
                replace(decoded.result(), observations=tuple(found), ground=ground, smallest_m=visit.smallest_m)
            )

    for original in flight.records():
        record = _dated(original, visit)
        if not isinstance(record, Frame):
            items.append(record)
        search(sync.add(record))
    search(sync.flush())
    return items


def _dated(record, visit):
    if isinstance(record, Frame):
        record = replace(record, name=f"{visit.name}-{record.name}")
    if not getattr(record, "arrival_ns", None):
        return record
    later_ns = visit.day * DAY_NS
    return replace(record, stamp_ns=record.stamp_ns + later_ns, arrival_ns=record.arrival_ns + later_ns)


def play(visit, manager, missing=""):
    """Yields after each frame. The objects in `missing` are not detected."""
    for item in recorded(visit):
        if isinstance(item, FrameResult):
            manager.add(
                replace(item, observations=tuple(one for one in item.observations if one.reason not in missing))
            )
            yield
        else:
            manager.navigate(item)
    manager.settle()


def search_into(folder, visit, missing="", config=None):
    """As `seafind run` does."""
    with closing(OutputFolder(folder, new_dive_id(), config or settings())) as output:
        list(play(visit, output.manager, missing))
        output.commit()
        DiveJudgements(output.manager, folder).inherit()
        output.finish()


def add_to_site(folder, *visits, missing=""):
    """As `seafind run` does for a site."""
    for visit in visits:
        search_into(folder / DIVES / visit.name, visit, missing)
    with open_site(folder) as site:
        site.take_in_dives()
        site.write()


def cards(folder):
    """Of a site or a dive, by their objects' letters. No object may have two."""
    with open_ledger(folder) as ledger:
        found = ledger.contents().cards
    assert len({card["reason"] for card in found}) == len(found)
    return {card["reason"]: card for card in found}


def judged(card, verdict, time_ms=1, **fields):
    """As a page that shows this card exports it."""
    seen = card["judgement"]
    replaces = (*seen["replaces"], seen["time_ms"])
    return Judged(dive=card["dive"], id=card["id"], verdict=verdict, time_ms=time_ms, replaces=replaces, **fields)


def apply(folder, *review, keep=None):
    with open_ledger(folder) as ledger:
        return apply_review(list(review), ledger, keep)


def letters(manager):
    """Of each contact's object, by the contact's id."""
    manager.commit()
    return {
        manager.association.find(id_).id: found.reason
        for frame in manager.store.frames()
        for found, id_ in zip(frame.result.observations, frame.contacts, strict=True)
    }
