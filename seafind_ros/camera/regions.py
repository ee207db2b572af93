"""Regions of an anomaly map, by hysteresis thresholding."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from seafind_ros.core.arrays import Array

UPSAMPLING = 4  # Outlines are traced on a map that is this many times finer than the patches.
MAX_REGIONS = 32
# These are fractions of the way from the low threshold to a region's peak.
OUTLINE_HEIGHT = 0.4  # The outline is drawn here, since a strong object raises the scores past its edge.
SECOND_PEAK_HEIGHT = 0.6  # A second peak must reach this to be another object.
_NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))
_PIXEL_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


@dataclass(frozen=True)
class Region:
    outline: Array  # convex, in normalised image coordinates
    patches: Array  # which of the map's patches it covers
    score: float
    cut: bool  # by the frame's edge

    @property
    def outline_fraction(self) -> float:
        """How much of the frame lies within the outline."""
        return cv2.contourArea(self.outline.astype(np.float32))


def find_regions(anomaly: Array, high: float, low: float) -> list[Region]:
    """Each connected component above `low` that somewhere reaches `high`, strongest first."""
    if anomaly.max() < high:
        return []
    labels = _split_at_peaks(_components(anomaly >= low), anomaly, high, low)
    fine = cv2.resize(anomaly, None, fx=UPSAMPLING, fy=UPSAMPLING, interpolation=cv2.INTER_LINEAR)
    fine_labels = labels.repeat(UPSAMPLING, 0).repeat(UPSAMPLING, 1)
    size = np.array(fine.shape[::-1])
    regions = []
    for label in np.unique(labels[anomaly >= high]):
        patches = labels == label
        score = float(anomaly[patches].max())
        own = np.where(fine_labels == label, fine, -np.inf)
        outline = _convex_outline(own >= min(_outline_level(score, low), own.max()))
        cut = bool((outline < UPSAMPLING).any() or (outline > size - UPSAMPLING).any())
        regions.append(Region(outline / size, patches, score, cut))
    return sorted(regions, key=lambda region: -region.score)[:MAX_REGIONS]


def _outline_level(score: float, low: float) -> float:
    return low + OUTLINE_HEIGHT * (score - low)


def _convex_outline(pixels: Array) -> Array:
    """The hull of these pixels' corners, not of their centres."""
    hull = cv2.convexHull(cv2.findNonZero(pixels.astype(np.uint8))).reshape(-1, 1, 2)
    corners = (hull + _PIXEL_CORNERS).reshape(-1, 2).astype(np.int32)
    return cv2.convexHull(corners).reshape(-1, 2)


def _components(raised: Array) -> Array:
    """A label for each patch. Fouling and sediment break an object into pieces, so near neighbours are joined."""
    return cv2.connectedComponents(cv2.dilate(raised.astype(np.uint8), _NEIGHBOURS))[1]


def _split_at_peaks(labels: Array, anomaly: Array, high: float, low: float) -> Array:
    """Objects that share a component, but whose outlines lie apart, each get a label of their own."""
    for label in np.unique(labels[anomaly >= high]):
        component = labels == label
        score = float(anomaly[component].max())
        cores = _components(component & (anomaly >= _outline_level(score, low)))
        peak_level = max(high, low + SECOND_PEAK_HEIGHT * (score - low))
        peaks = np.unique(cores[component & (anomaly >= peak_level)])
        if len(peaks) > 1:
            nearest = distance_transform_edt(~np.isin(cores, peaks), return_distances=False, return_indices=True)
            labels[component] = labels.max() + cores[tuple(nearest)][component]
    return labels
