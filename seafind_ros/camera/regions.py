"""Regions of an anomaly map."""

from dataclasses import dataclass

import cv2
import numpy as np

from seafind_ros.arrays import Array

FINE = 4  # outlines are traced on a map this many times finer than the patches
_JOIN = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))
MOST_REGIONS = 32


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
    # Fouling and sediment break an object into pieces, so near neighbours are joined.
    _, labels = cv2.connectedComponents(cv2.dilate((anomaly >= skirt).astype(np.uint8), _JOIN))
    fine = cv2.resize(anomaly, None, fx=FINE, fy=FINE, interpolation=cv2.INTER_LINEAR)
    fine_labels = labels.repeat(FINE, 0).repeat(FINE, 1)
    size = np.array(fine.shape[::-1])
    regions = []
    for label in np.unique(labels[anomaly >= threshold]):
        patches = labels == label
        score = float(anomaly[patches].max())
        own = np.where(fine_labels == label, fine, -np.inf)
        # A strong object glows past its edge, so the outline rises with the peak.
        level = min(skirt + 0.4 * (score - skirt), own.max())
        hull = cv2.convexHull(cv2.findNonZero((own >= level).astype(np.uint8))).reshape(-1, 1, 2)
        corners = (hull + np.array([[0, 0], [1, 0], [1, 1], [0, 1]])).reshape(-1, 2).astype(np.int32)
        outline = cv2.convexHull(corners).reshape(-1, 2)
        cut = bool((outline < FINE).any() or (outline > size - FINE).any())
        regions.append(Region(outline / size, patches, score, cut))
    return sorted(regions, key=lambda region: -region.score)[:MOST_REGIONS]
