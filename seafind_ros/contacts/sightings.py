"""An object's place and size, from several sightings of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from seafind_ros.core.arrays import Array
from seafind_ros.geometry.boxes import SeabedBox, points
from seafind_ros.geometry.transforms import PlanarTransform

MAX_SIGHTINGS = 48
WHOLE_FRACTION = 0.7  # an uncut sighting much shorter than the object is a piece of it


@dataclass(frozen=True)
class Sighting:
    """A place in the local frame. With its time, any later fix can still correct it."""

    box: SeabedBox
    time_s: float
    cut: bool
    pass_s: float  # when the pass that it belongs to first saw the object
    shared_sigma_m: float = 0.0
    forward: complex = 0j  # the vehicle's heading as a unit, which turns the shared error; 0 if it is not known

    @property
    def own_sigma_m(self) -> float:
        return float(max(self.box.sigma_m**2 - self.shared_sigma_m**2, 1e-6) ** 0.5)

    def unshared_sigma_m(self, other: "Sighting") -> float:
        """How much of the two sightings' shared errors does not cancel. On the same heading, all of it does."""
        if not (self.forward and other.forward):
            return float(np.hypot(self.shared_sigma_m, other.shared_sigma_m))
        return abs(self.shared_sigma_m * self.forward - other.shared_sigma_m * other.forward)


@dataclass(frozen=True)
class Estimate:
    box: SeabedBox
    covariance_m2: Array  # east and north, without the error of navigation
    cut: bool  # no sighting showed the whole object
    time_s: float

    def transformed(self, transform: PlanarTransform) -> "Estimate":
        linear = transform.matrix[:2, :2]
        return replace(self, box=self.box.transformed(transform), covariance_m2=linear @ self.covariance_m2 @ linear.T)


def combine(sightings: Sequence[Sighting], navigation_sigmas_m: dict[float, float] | None = None) -> Estimate:
    """The mean of the sightings that show the whole object; failing those, the box around all its pieces.

    `navigation_sigmas_m` weighs the passes against each other. Sigma does not shrink, since errors repeat.
    """
    whole = whole_sightings(sightings)
    used, sigmas_m = whole or sightings, navigation_sigmas_m or {}
    weights = np.array([1 / (one.box.sigma_m**2 + sigmas_m.get(one.pass_s, 0) ** 2) for one in used])
    weights /= weights.sum()
    sigma_m = float(weights @ [one.box.sigma_m for one in used])
    time_s = used[0].time_s + float(weights @ [one.time_s - used[0].time_s for one in used])
    covariance_m2 = sigma_m**2 * np.eye(2)
    if not whole:
        return Estimate(_around_pieces(used, sigma_m), covariance_m2, cut=True, time_s=time_s)
    centres_m = np.array([one.box.centre_m for one in used])
    centre_m = weights @ centres_m
    offsets_m = (centres_m - centre_m)[:, :2]
    covariance_m2 += (weights * offsets_m.T) @ offsets_m
    typical = sorted(used, key=lambda one: one.box.size_m)[len(used) // 2].box
    corners_m = np.array(typical.corners_m) - typical.centre_m + centre_m
    box = SeabedBox(points(corners_m), float(covariance_m2.diagonal().max() ** 0.5))
    return Estimate(box, covariance_m2, cut=False, time_s=time_s)


def whole_sightings(sightings: Sequence[Sighting]) -> list[Sighting]:
    uncut = [one for one in sightings if not one.cut]
    if not uncut:
        return []
    cut_lengths_m = sorted(one.box.size_m[0] for one in sightings if one.cut)
    # A cut sighting scores weakly, so its outline can spread to the seabed. One does not overrule several whole ones.
    if len(uncut) > 1:
        cut_lengths_m = cut_lengths_m[:-1]
    length_m = max([float(np.median([one.box.size_m[0] for one in uncut])), *cut_lengths_m])
    return [one for one in uncut if one.box.size_m[0] >= WHOLE_FRACTION * length_m]


def thinned(sightings: Sequence[Sighting]) -> tuple[Sighting, ...]:
    """In order of time. Hovering must not grow a contact, so only the outermost and the newest whole ones stay."""
    kept = sorted(sightings, key=lambda one: one.time_s)
    if len(kept) <= MAX_SIGHTINGS:
        return tuple(kept)
    corners_m = np.concatenate([one.box.corners_m for one in kept])[:, :2]
    hull = cv2.convexHull((corners_m - corners_m[0]).astype(np.float32), returnPoints=False).ravel() // 4
    outermost = [kept[index] for index in hull[:: len(hull) // (MAX_SIGHTINGS // 2) + 1]]
    chosen = dict.fromkeys([*outermost, *whole_sightings(kept)[-MAX_SIGHTINGS // 3 :], kept[-1]])
    return tuple(sorted(chosen, key=lambda one: one.time_s))


def _around_pieces(sightings: Sequence[Sighting], sigma_m: float) -> SeabedBox:
    """A round object's boxes lie at any angle, and only the middles of their sides touch it."""
    pieces_m = np.array([one.box.corners_m for one in sorted(sightings, key=lambda one: np.prod(one.box.size_m))])
    middles_m = (pieces_m + np.roll(pieces_m, 1, axis=1)) / 2
    return SeabedBox.around(np.concatenate([*middles_m, pieces_m[-1]]), sigma_m)
