"""Which of a site's objects a dive looked for and did not find."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import hypot

import numpy as np
from scipy.spatial import KDTree

from seafind_ros.contacts.clearing import SPREAD
from seafind_ros.contacts.contact import SURE
from seafind_ros.contacts.manager import ContactManager
from seafind_ros.contacts.matching import Candidate, Look
from seafind_ros.core.results import FrameResult
from seafind_ros.geometry.coverage import BLOCK, CELL_M, SIZES_M, Cells, Cover, Key
from seafind_ros.navigation.track import Track
from seafind_ros.site.recognition import Recogniser

MIN_SEARCHED = 0.95  # of the places where the object may lie
CLEAR_SIGMAS = 3.0  # within which any contact may be the object itself
BLOCK_M = BLOCK * CELL_M


@dataclass(frozen=True)
class _Whereabouts:
    """Where an object should lie, in the dive's corrected positions."""

    place_m: complex
    sigma_m: float


def absent_objects(recogniser: Recogniser, manager: ContactManager) -> list[int]:
    """The sidescan says so with a `disappeared`. The camera must have searched wherever the object may lie."""
    track, coverage = manager.navigator.track, manager.coverage[FrameResult.source]
    swept = dict(manager.store.blocks(FrameResult.source)) | coverage.changed  # each block's last time
    absent = {
        recogniser.disappeared(id_)
        for id_, candidate in recogniser.contacts.items()
        if candidate.contact.kind == "disappeared" and candidate.contact.confidence >= SURE
    }
    if len(track) and swept:
        search = _Search(recogniser, track, cache(coverage.block))
        nearby: dict[int, float] = {}
        for key, time_s in swept.items():
            middle_m = recogniser.georeference.correction(time_s)[0]((complex(*key) + 0.5 + 0.5j) * BLOCK_M)
            nearby |= dict.fromkeys(recogniser.objects_near(middle_m, BLOCK_M), time_s)
        absent |= {id_ for id_, time_s in nearby.items() if search.rules_out(id_, time_s)}
    return sorted(id_ for id_ in absent if id_ and not recogniser.is_seen(id_))


class _Search:
    def __init__(self, recogniser: Recogniser, track: Track, block: Callable[[Key], Cells | None]) -> None:
        self._recogniser, self._georeference, self._block = recogniser, recogniser.georeference, block
        rows = track.rows()
        self._times_s, self._track = rows[:, 0], KDTree(rows[:, 2:])

    def rules_out(self, object_id: int, about_s: float) -> bool:
        if self._recogniser.is_seen(object_id):
            return False
        known = self._recogniser.object(object_id)
        if known.contact.kind == "disappeared":  # nothing is what the camera should see there
            return False
        look = known.best[-1]
        time_s = self._passed_s(look, self._passed_s(look, about_s))
        where = self._whereabouts(known, time_s)
        length_m = min(own.box.size_m[0] for own in known.best)
        return self._searched(where, length_m, time_s) >= MIN_SEARCHED and not self._may_be_there(known, where)

    def _passed_s(self, look: Look, about_s: float) -> float:
        """When the vehicle was nearest to a place, by the correction that held at about that time."""
        local_m = self._georeference.correction(about_s)[0].inverse()(look.centre_m)
        return float(self._times_s[self._track.query([local_m.real, local_m.imag, look.box.centre_m[2]])[1]])

    def _whereabouts(self, known: Candidate, time_s: float) -> _Whereabouts:
        """By the two dives' fixes; or better, from a neighbour that both dives saw."""
        now = self._georeference.uncertainty(time_s)
        options = [
            _Whereabouts(look.centre_m, hypot(look.uncertainty.relative_to(now), look.box.sigma_m))
            for look in known.best
        ]
        for id_ in filter(self._recogniser.is_seen, self._recogniser.objects_around(known)):
            whole = [look for look in self._recogniser.object(id_).looks.get("camera", ()) if not look.cut]
            options += [
                _Whereabouts(
                    look.centre_m + late.centre_m - early.centre_m,
                    hypot(early.relative_sigma_m(look), late.uncertainty.relative_to(now), late.box.sigma_m),
                )
                for look in known.looks.get("camera", ())
                for early in whole
                if early.uncertainty.dive == look.uncertainty.dive
                for late in whole
                if not late.uncertainty.dive
            ]
        return min(options, key=lambda option: option.sigma_m)

    def _searched(self, where: _Whereabouts, length_m: float, time_s: float) -> float:
        """The share of its likely places that were searched for objects so small."""
        local_m = self._georeference.correction(time_s)[0].inverse()(where.place_m)
        cells = ((SPREAD * where.sigma_m + (local_m.real, local_m.imag)) // CELL_M).astype(int)
        return float(np.mean([self._is_searched(x, y, length_m) for x, y in cells.tolist()]))

    def _is_searched(self, x: int, y: int, length_m: float) -> bool:
        block = self._block((x // BLOCK, y // BLOCK))
        if block is None or block.levels is None or block.cover[y % BLOCK, x % BLOCK] != Cover.COMPARED:
            return False
        level = int(block.levels[y % BLOCK, x % BLOCK])
        return level > 0 and SIZES_M[level - 1] <= length_m

    def _may_be_there(self, known: Candidate, where: _Whereabouts) -> bool:
        """Whether any contact, however faint, lies there that is not known to be another object."""
        dives = _dives(known)
        for id_ in self._recogniser.contacts_near(where.place_m, CLEAR_SIGMAS * where.sigma_m):
            other = self._recogniser.matches.get(id_)
            if other is None or not dives & _dives(self._recogniser.object(other)):
                return True
        return False


def _dives(candidate: Candidate) -> set[str]:
    return {look.uncertainty.dive for looks in candidate.looks.values() for look in looks}
