"""Where a contact lies, by every fix so far."""

from dataclasses import dataclass, replace
from math import hypot, isfinite, nan

import numpy as np

from seafind_ros.contacts.contact import Contact, Pass
from seafind_ros.contacts.sightings import Estimate, combine
from seafind_ros.core.arrays import Array
from seafind_ros.geometry.boxes import EarthBox, SeabedBox, points
from seafind_ros.geometry.transforms import PlanarTransform, apply
from seafind_ros.navigation.georeference import EarthTransform, Georeference
from seafind_ros.navigation.navigator import Navigator


@dataclass(frozen=True)
class Placed:
    contact: Contact
    steering: SeabedBox | None = None  # in odometry as it stands now, read as east, north and up
    earth: EarthBox | None = None  # None until there is a fix or a datum
    covariance_m2: Array | None = None  # east and north on the Earth, with every error
    cut: bool = True
    depth_m: float = nan

    @property
    def size_m(self) -> tuple[float, float] | None:
        return self.steering.size_m if self.steering else self.contact.best.size_m


def place(contact: Contact, navigator: Navigator) -> Placed:
    if not contact.is_located:
        return Placed(contact, cut=contact.best.is_cut)
    georeference = navigator.georeference
    here = whereabouts(contact, georeference, navigator.now_s)[0]
    corners_m = apply(navigator.odometry_from_local(), np.array(here.box.corners_m))
    steering = SeabedBox(points(corners_m), here.box.sigma_m)
    if georeference.plane is None:
        return Placed(contact, steering, cut=here.cut, depth_m=-here.box.centre_m[2])
    estimate, sigma_m = corrected(contact, georeference)
    earth = EarthTransform(georeference.plane, PlanarTransform(), sigma_m).locate(estimate.box)
    return Placed(
        contact, steering, earth, estimate.covariance_m2 + sigma_m**2 * np.eye(2), estimate.cut, earth.centre[2]
    )


def corrected(contact: Contact, georeference: Georeference) -> tuple[Estimate, float]:
    """In the georeference's plane, with the sigma of navigation. The passes that were fixed best count most."""
    passes = contact.best.passes
    return _combined(passes, georeference, [georeference.correction(own.estimate.time_s)[1] for own in passes])


def whereabouts(contact: Contact, georeference: Georeference, time_s: float) -> tuple[Estimate, float]:
    """In the local frame as it lay at this moment, with the sigma of the drift since. The nearest passes count most."""
    passes = contact.best.passes
    sigmas_m = [georeference.relative_sigma_m(own.estimate.time_s, time_s) for own in passes]
    estimate, sigma_m = _combined(passes, georeference, sigmas_m)
    return estimate.transformed(georeference.correction(time_s)[0].inverse()), sigma_m


def _combined(passes: list[Pass], georeference: Georeference, sigmas_m: list[float]) -> tuple[Estimate, float]:
    transforms = [georeference.correction(own.estimate.time_s)[0] for own in passes]
    if len(passes) == 1:
        return passes[0].estimate.transformed(transforms[0]), sigmas_m[0]
    sightings = [
        replace(sighting, box=sighting.box.transformed(transform))
        for own, transform in zip(passes, transforms, strict=True)
        for sighting in own.sightings
    ]
    if not isfinite(sum(sigmas_m)):  # there is no fix yet
        return combine(sightings), sigmas_m[0]
    estimate = combine(sightings, {own.sightings[0].pass_s: m for own, m in zip(passes, sigmas_m, strict=True)})
    weights = [hypot(own.estimate.box.sigma_m, m) ** -2 for own, m in zip(passes, sigmas_m, strict=True)]
    return estimate, float(np.average(sigmas_m, weights=weights))
