"""Regions of an anomaly map."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from seafind_ros.core.arrays import Array

FINE = 4  # outlines are traced on a map this many times finer than the patches
_JOIN = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))
MAX_REGIONS = 32
SEPARATE = 0.6  # of a region's height over its skirt, which a second peak must reach to be another object


@dataclass(frozen=True)
class Region:
    outline: Array  # convex, as shares of the image's width and height
    patches: Array  # which of the map's patches it covers
    score: float
    cut: bool


def find_regions(anomaly: Array, threshold: float, skirt: float) -> list[Region]:
    """Each stretch above `skirt` that somewhere reaches the threshold, strongest first."""
    if anomaly.max() < threshold:
        return []
    labels = _parted(_joined(anomaly >= skirt), anomaly, threshold, skirt)
    fine = cv2.resize(anomaly, None, fx=FINE, fy=FINE, interpolation=cv2.INTER_LINEAR)
    fine_labels = labels.repeat(FINE, 0).repeat(FINE, 1)
    size = np.array(fine.shape[::-1])
    regions = []
    for label in np.unique(labels[anomaly >= threshold]):
        patches = labels == label
        score = float(anomaly[patches].max())
        own = np.where(fine_labels == label, fine, -np.inf)
        level = min(_outline_level(score, skirt), own.max())
        hull = cv2.convexHull(cv2.findNonZero((own >= level).astype(np.uint8))).reshape(-1, 1, 2)
        corners = (hull + np.array([[0, 0], [1, 0], [1, 1], [0, 1]])).reshape(-1, 2).astype(np.int32)
        outline = cv2.convexHull(corners).reshape(-1, 2)
        cut = bool((outline < FINE).any() or (outline > size - FINE).any())
        regions.append(Region(outline / size, patches, score, cut))
    return sorted(regions, key=lambda region: -region.score)[:MAX_REGIONS]


def _outline_level(score: float, skirt: float) -> float:
    """A strong object glows past its edge, so the outline rises with the peak."""
    return skirt + 0.4 * (score - skirt)


def _joined(raised: Array) -> Array:
    """Labels for its stretches. Fouling and sediment break an object into pieces, so near neighbours are joined."""
    return cv2.connectedComponents(cv2.dilate(raised.astype(np.uint8), _JOIN))[1]


def _parted(labels: Array, anomaly: Array, threshold: float, skirt: float) -> Array:
    """Objects whose outlines lie apart, and only whose glows touch, each get a label of their own."""
    for label in np.unique(labels[anomaly >= threshold]):
        stretch = labels == label
        score = float(anomaly[stretch].max())
        cores = _joined(stretch & (anomaly >= _outline_level(score, skirt)))
        strong = np.unique(cores[stretch & (anomaly >= max(threshold, skirt + SEPARATE * (score - skirt)))])
        if len(strong) > 1:
            nearest = distance_transform_edt(~np.isin(cores, strong), return_distances=False, return_indices=True)
            labels[stretch] = labels.max() + cores[tuple(nearest)][stretch]
    return labels
