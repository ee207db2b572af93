"""Puts contacts into a form that another dive can match, whose odometry and plane are different."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import cv2
import numpy as np

from seafind_ros.contacts.contact import Contact, Evidence
from seafind_ros.contacts.matching import Candidate, Look
from seafind_ros.core.arrays import Array
from seafind_ros.core.observations import Patch
from seafind_ros.geometry.plane import LocalPlane
from seafind_ros.geometry.transforms import PlanarTransform
from seafind_ros.navigation.georeference import Georeference
from seafind_ros.site.records import Entry

MIN_ROTATION = 0.01  # radians. Less moves no pixel of a patch by much, and is not worth the blur.
MAX_ANGLE_COSINE = 0.999  # between two places, seen from the Earth's centre: about 300 km

Looks = dict[str, list[Look]]


def on_earth(contact: Contact, georeference: Georeference, plane: LocalPlane) -> Candidate:
    """A located contact of the present dive, with true north up in its patches."""
    transform = georeference.correction(contact.best.sightings[-1].time_s)[0]
    evidence = {source: _north_up(own, transform) for source, own in contact.evidence.items()}
    looks = Candidate.of(contact, georeference).looks
    if contact.baseline and "sidescan" in looks:
        # Every dive that is compared with a baseline agrees on a change's place there, however it navigated.
        shift_m = complex(*plane.metres(np.array(contact.baseline.centre[:2]))) - looks["sidescan"][-1].centre_m
        looks["sidescan"] = [_in_baseline(look, shift_m, contact.baseline.sigma_m) for look in looks["sidescan"]]
    return Candidate(replace(contact, evidence=evidence), looks)


def of_run(looks: Looks, run: str) -> Looks:
    return {
        source: [replace(look, uncertainty=replace(look.uncertainty, dive=run)) for look in own]
        for source, own in looks.items()
    }


def places_in(plane: LocalPlane, entries: Sequence[Entry]) -> list[complex | None]:
    """None for one that has no place, or is so far off that the plane would fold it back."""
    geodetic = np.array([entry.place or (np.nan, np.nan) for entry in entries]).reshape(-1, 2)
    is_near = _direction(geodetic) @ _direction(np.array([plane.latitude, plane.longitude])) > MAX_ANGLE_COSINE
    places_m = plane.metres(np.nan_to_num(geodetic)).tolist()
    return [complex(*place_m) if near else None for place_m, near in zip(places_m, is_near, strict=True)]


def moved_to(entry: Entry, place_m: complex) -> Candidate:
    shift_m = place_m - Candidate(entry.contact, entry.looks).best[-1].centre_m
    looks = {
        source: [replace(look, box=look.box.moved(shift_m)) for look in own] for source, own in entry.looks.items()
    }
    return Candidate(entry.contact, looks)


def as_one(candidates: Sequence[Candidate]) -> Candidate:
    """Every dive's looks at one object."""
    contact = reduce(lambda one, other: one.joined(other, passes=1), (candidate.contact for candidate in candidates))
    looks: Looks = {}
    for candidate in candidates:
        for source, own in candidate.looks.items():
            looks.setdefault(source, []).extend(own)
    return Candidate(contact, looks)


def _in_baseline(look: Look, shift_m: complex, sigma_m: float) -> Look:
    return replace(look, box=look.box.moved(shift_m), uncertainty=replace(look.uncertainty, sigma_m=sigma_m))


def _north_up(evidence: Evidence, transform: PlanarTransform) -> Evidence:
    patch = evidence.patch
    if patch is None or (abs(transform.rotation - 1) < MIN_ROTATION and not transform.mirrored):
        return evidence
    grey = cv2.imdecode(np.frombuffer(patch.png, np.uint8), cv2.IMREAD_GRAYSCALE) if patch.png else None
    if grey is None:
        return evidence
    linear = transform.matrix[:2, :2] * [[1, -1], [-1, 1]]  # rows run from north to south
    middle = np.full(2, (len(grey) - 1) / 2)
    matrix = np.column_stack([linear, middle - linear @ middle])
    has_data = cv2.warpAffine(cv2.erode(grey, np.ones((3, 3), np.uint8)), matrix, grey.shape, flags=cv2.INTER_NEAREST)
    turned = cv2.warpAffine(grey, matrix, grey.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    png = cv2.imencode(".png", np.where(has_data > 0, turned.clip(1), 0).astype(np.uint8))[1].tobytes()
    return replace(evidence, patch=Patch(png, patch.side_m))


def _direction(geodetic: Array) -> Array:
    latitude, longitude = np.radians(geodetic).T
    return np.stack([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)], -1)
