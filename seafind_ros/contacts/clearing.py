"""What a camera frame that shows nothing says against a contact."""

from math import dist

import numpy as np

from seafind_ros.contacts.contact import PLACES, Contact
from seafind_ros.core.arrays import Array
from seafind_ros.core.records import SECOND_NS
from seafind_ros.core.results import FrameResult
from seafind_ros.geometry.coverage import depth_inside

INSET_M = 0.15  # no more of an object than this need be in view
NEARBY_M = 0.5  # a box this near may be the same object, seen through a poor calibration
SAME_WATER_NS = 5 * SECOND_NS  # what the camera saw so lately, it would see again, however small
# A sunflower spiral, spaced so that each point stands for an equal share of a round Gaussian.
_SPIRAL = np.sqrt(-2 * np.log(1 - (np.arange(PLACES) + 0.5) / PLACES)) * np.exp(2.399963j * np.arange(PLACES))
_SPREAD = np.column_stack([_SPIRAL.real, _SPIRAL.imag])


def likely_places(centre_m: Array, covariance_m2: Array) -> Array:
    return np.asarray(centre_m + _SPREAD @ np.linalg.cholesky(covariance_m2).T)


def cleared(contact: Contact, centre_m: Array, covariance_m2: Array, frame: FrameResult) -> int:
    """A bit for each of the contact's likely places that this frame saw to be empty."""
    length_m, sigma_m = contact.estimate.box.size_m[0], covariance_m2.diagonal().max() ** 0.5
    reach_m = NEARBY_M + length_m / 2 + 3 * sigma_m
    if any(found.box and dist(found.box.centre_m[:2], centre_m) < reach_m for found in frame.detections):
        return 0
    just_seen = contact.sightings("camera") and abs(frame.stamp_ns - contact.last_ns) < SAME_WATER_NS
    if not frame.is_clear or (length_m < (frame.smallest_m or 0) and not just_seen):
        return 0
    places = likely_places(centre_m, covariance_m2)
    seen = depth_inside(np.array(frame.ground)[:, :2], places) > min(length_m / 2, INSET_M)
    for east_m, north_m, radius_m in frame.doubts:
        seen &= np.linalg.norm(places - (east_m, north_m), axis=1) > radius_m + length_m / 2 + INSET_M
    return int.from_bytes(np.packbits(seen).tobytes(), "big")
