"""One object, and what its sightings together say of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import log, tanh
from typing import Literal

import cv2
import numpy as np
from scipy.special import expit

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.boxes import EarthBox, SeabedBox, points

Sensor = Literal["camera", "sidescan"]
State = Literal["tentative", "confirmed", "dismissed"]
SENSORS: tuple[Sensor, ...] = ("camera", "sidescan")

MAX_VIEWS, SEVERAL = 48, 2
WHOLE_SHARE = 0.7  # an uncut sighting much shorter than the object is a piece of it
# Log odds from the camera, from a fit as in benchmarks/whole_dives.py: by best rarity, and by log of the sightings.
# The prior is for a survey in which 2.2% of the frames hold an object.
PRIOR, BY_RARITY, BY_SIGHTINGS, RAREST = -7.75, 1.27, 0.92, 9.0
SUREST_CHANGE = 3.5  # log odds; the detector knows only the false alarms that it was trained on
COINCIDENCE = 2.0  # log odds, for two sensors that agree on a place
# The chance that the camera shows no hint of an object in full view: one that it saw moments ago, and any other.
OVERLOOKED_AT_ONCE, OVERLOOKED = 0.0001, 0.03
PLACES = 128  # equally likely places of the object, over its uncertainty ellipse
SURE, HOPELESS = 0.9, 0.1


@dataclass(frozen=True)
class View:
    """A sighting's place in odometry. With the distance run, a later fix can still correct it."""

    box: SeabedBox
    run_m: float
    cut: bool


@dataclass(frozen=True)
class Evidence:
    """One sensor's sightings of an object."""

    views: tuple[View, ...]  # a bounded choice of them
    count: int
    score: float
    strength: float  # the camera's best rarity, or the sidescan's best log odds
    picture: int  # the stored detection whose thumbnail shows it best
    picture_rank: float

    def joined(self, other: "Evidence") -> "Evidence":
        return replace(
            max(self, other, key=lambda evidence: evidence.picture_rank),
            views=_thinned(self.views + other.views),
            count=self.count + other.count,
            score=max(self.score, other.score),
            strength=max(self.strength, other.strength),
        )


@dataclass(frozen=True)
class Contact:
    id: int
    evidence: dict[Sensor, Evidence]
    first_ns: int
    last_ns: int
    turns: tuple[int, int]  # the first and last frame or swath that showed it, counted along the dive
    kind: str = "anomaly"
    baseline: EarthBox | None = None  # where a change lies in the baseline's navigation
    merged_ids: tuple[int, ...] = ()
    passes: int = 1
    cleared: int = 0  # a bit for each of its likely places that the camera has since seen to be empty
    vanished: bool = False  # that was in the very pass that saw it, as with an animal
    verdict: State | None = None  # from an operator or the mission
    note: str = ""
    sent: tuple[str, float, float] | None = None  # state, latitude and longitude in its last acoustic report

    @property
    def best(self) -> Evidence:
        """The camera places an object far better than the sidescan."""
        return self.evidence.get("camera") or self.evidence["sidescan"]

    def sightings(self, sensor: Sensor) -> int:
        return self.evidence[sensor].count if sensor in self.evidence else 0

    @cached_property
    def confidence(self) -> float:
        """The chance that there is an object here."""
        odds, cleared = COINCIDENCE * (len(self.evidence) > 1), self.cleared.bit_count() / PLACES
        if sidescan := self.evidence.get("sidescan"):
            odds += SUREST_CHANGE * tanh(sidescan.strength / SUREST_CHANGE)
        if camera := self.evidence.get("camera"):
            odds += PRIOR + BY_RARITY * min(camera.strength, RAREST) + BY_SIGHTINGS * log(camera.count)
            if self.vanished:
                return float(expit(odds + log(1 - (1 - OVERLOOKED_AT_ONCE) * cleared) / camera.count**0.5))
        return float(expit(odds + log(1 - (1 - OVERLOOKED) * cleared)))

    @property
    def state(self) -> State:
        """Without a verdict, it takes a second pass or a second sensor to confirm, and a second look to dismiss."""
        if self.verdict:
            return self.verdict
        if self.passes > 1 and self.confidence >= SURE:
            return "confirmed"
        return "dismissed" if self.cleared and self.confidence < HOPELESS else "tentative"

    @property
    def estimate(self) -> View:
        return self._placed[0]

    @property
    def covariance_m2(self) -> Array:
        """East and north, in odometry as it stood when the object was seen."""
        return self._placed[1]

    @cached_property
    def _placed(self) -> tuple[View, Array]:
        """The mean of the views that show the whole object; failing those, the box around all its pieces."""
        whole = _whole(self.best.views)
        views = whole or self.best.views
        weights = np.array([view.box.sigma_m**-2 for view in views])
        weights /= weights.sum()
        run_m, sigma_m = (weights @ [(view.run_m, view.box.sigma_m) for view in views]).tolist()
        covariance = sigma_m**2 * np.eye(2)
        if not whole:
            # A round object's boxes lie at any angle, and only the middles of their sides touch it.
            pieces = np.array([view.box.corners_m for view in sorted(views, key=lambda view: np.prod(view.box.size_m))])
            middles = (pieces + np.roll(pieces, 1, axis=1)) / 2
            box = SeabedBox.around(np.concatenate([*middles, pieces[-1]]), sigma_m)
            return View(box, run_m, cut=True), covariance
        centres = np.array([view.box.centre_m for view in views])
        centre = weights @ centres
        covariance += (weights * (centres - centre)[:, :2].T) @ (centres - centre)[:, :2]
        typical = sorted(views, key=lambda view: view.box.size_m)[len(views) // 2].box
        corners = np.array(typical.corners_m) - typical.centre_m + centre
        box = SeabedBox(points(corners), float(covariance.diagonal().max() ** 0.5))
        return View(box, run_m, cut=False), covariance

    def joined(self, other: "Contact", *, passes: int) -> "Contact":
        """Both as one, under the older id. An id of 0 has not been given yet, and leaves no trace."""
        ids = sorted({self.id, other.id, *self.merged_ids, *other.merged_ids} - {0})
        both = {s: self.evidence[s].joined(other.evidence[s]) for s in self.evidence.keys() & other.evidence.keys()}
        change = max(self, other, key=lambda one: one.evidence["sidescan"].score if one.baseline else -np.inf)
        return Contact(
            id=ids[0],
            evidence=self.evidence | other.evidence | both,
            first_ns=min(self.first_ns, other.first_ns),
            last_ns=max(self.last_ns, other.last_ns),
            turns=(min(self.turns[0], other.turns[0]), max(self.turns[1], other.turns[1])),
            kind=change.kind,
            baseline=change.baseline,
            merged_ids=tuple(ids[1:]),
            passes=passes,
            verdict="confirmed" if "confirmed" in (self.verdict, other.verdict) else self.verdict or other.verdict,
            note="; ".join(filter(None, (self.note, other.note))),
            sent=min(self, other, key=lambda one: one.id or np.inf).sent,
        )


def _whole(views: tuple[View, ...]) -> list[View]:
    uncut = [view for view in views if not view.cut]
    if not uncut:
        return []
    usual_m = float(np.median([view.box.size_m[0] for view in uncut]))
    cut_m = sorted(view.box.size_m[0] for view in views if view.cut)
    # A cut view scores weakly, so its outline can spread to the seabed. One alone does not overrule several whole ones.
    length_m = max([usual_m, *(cut_m[:-1] if len(uncut) >= SEVERAL else cut_m)])
    return [view for view in uncut if view.box.size_m[0] >= WHOLE_SHARE * length_m]


def _thinned(views: tuple[View, ...]) -> tuple[View, ...]:
    """Hovering must not grow a contact. Keep the views on its outline, and the newest whole ones."""
    if len(views) <= MAX_VIEWS:
        return views
    corners = np.concatenate([view.box.corners_m for view in views])[:, :2]
    hull = cv2.convexHull((corners - corners[0]).astype(np.float32), returnPoints=False).ravel() // 4
    outermost = dict.fromkeys(views[index] for index in hull[:: len(hull) // (MAX_VIEWS // 2) + 1])
    return tuple(outermost | dict.fromkeys([*_whole(views)[-MAX_VIEWS // 3 :], views[-1]]))
