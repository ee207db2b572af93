"""From a frame's anomaly map to its detections: each region is measured on the seabed, and kept or rejected."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from seafind_ros.camera.agreement import SecondViews
from seafind_ros.camera.projection import Footprint, Projection
from seafind_ros.camera.regions import Region, find_regions
from seafind_ros.camera.scorer import Scores
from seafind_ros.camera.threshold import AdaptiveThreshold, Thresholds
from seafind_ros.core.arrays import Array
from seafind_ros.core.observations import Observation
from seafind_ros.core.results import NO_SCORE
from seafind_ros.geometry.boxes import SeabedBox

MASKED_SCORE = np.float32(NO_SCORE + 1)  # It is above NO_SCORE, which marks a frame that was not searched.
MIN_NOVELTY = 1.0  # log odds from the density, from which novelty is given as a reason
HEAT_SPAN = 8  # log odds from the coldest colour to the hottest


@dataclass(frozen=True)
class Candidate:
    """A region that reaches the high hysteresis threshold."""

    region: Region
    strong: bool  # whether it scores high enough to be reported
    footprint: Footprint | None  # only a strong region is ranged
    box: SeabedBox | None  # the footprint's, or else on a level seabed
    transient: bool  # whether a second view contradicts it
    fits: bool  # whether it may be of the size that is looked for

    @property
    def rejected(self) -> bool:
        return self.transient or not self.fits


def find_candidates(
    scores: Scores,
    valid: Array,
    thresholds: Thresholds,
    projection: Projection,
    height_m: float | None,
    second_views: SecondViews,
) -> list[Candidate]:
    """Strongest first."""
    candidates = []
    for region in find_regions(_masked_anomaly(scores, valid), thresholds.high, thresholds.low):
        strong = thresholds.reports(region)
        footprint = projection.footprint(region.outline) if strong else None
        box = footprint.box if footprint else projection.level_box(region.outline, height_m)
        transient = footprint is not None and second_views.contradict(region.outline, footprint)
        candidates.append(Candidate(region, strong, footprint, box, transient, projection.fits(region, box)))
    return candidates


@dataclass(frozen=True)
class Findings:
    """One frame's candidates, with the maps that they came from."""

    scores: Scores
    valid: Array
    thresholds: Thresholds
    candidates: Sequence[Candidate]

    @cached_property
    def score(self) -> float:
        """The frame's highest, outside the mask and the rejected regions."""
        anomaly = _masked_anomaly(self.scores, self.valid)
        for candidate in self.candidates:
            if candidate.rejected:
                anomaly[candidate.region.patches] = MASKED_SCORE
        return float(anomaly.max())

    @cached_property
    def heat(self) -> Array:
        """The anomaly map from 0 to 1, with the threshold at one half."""
        return (0.5 + (_masked_anomaly(self.scores, self.valid) - self.thresholds.report) / HEAT_SPAN).clip(0, 1)

    @property
    def strong_regions(self) -> list[Region]:
        """Rejected ones too, since they are not seabed either."""
        return [candidate.region for candidate in self.candidates if candidate.strong]

    @cached_property
    def strong_patches(self) -> Array:
        patches = np.zeros(self.valid.shape, bool)
        for region in self.strong_regions:
            patches |= region.patches
        return patches

    @property
    def uncleared(self) -> list[SeabedBox]:
        """Ground that scores too high to be taken as clear, whether or not it is reported."""
        return [candidate.box for candidate in self.candidates if candidate.box and not candidate.transient]

    def detections(self, projection: Projection, threshold: AdaptiveThreshold) -> tuple[Observation, ...]:
        detections = []
        for candidate in self.candidates:
            if candidate.strong and not candidate.rejected:
                region = candidate.region
                detection = projection.detection(region, candidate.footprint, threshold.rarity(region.score), self.heat)
                detections.append(replace(detection, reason=self._reason(region)))
        return tuple(detections)

    def _reason(self, region: Region) -> str:
        if self.scores.novelty[region.patches].max() < MIN_NOVELTY:
            return "made"
        if self.scores.made[region.patches].max() > 0:
            return "both"
        return "novel"


def _masked_anomaly(scores: Scores, valid: Array) -> Array:
    return np.where(valid, scores.anomaly, MASKED_SCORE)
