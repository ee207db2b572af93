"""The distribution of a clean frame's highest score, which turns a false-alarm rate into thresholds."""

from dataclasses import dataclass
from math import exp, log

import numpy as np

from seafind_ros.camera.regions import Region
from seafind_ros.core.arrays import Array
from seafind_ros.core.settings import CameraSettings

UNCLEARED_RATE = 0.15  # a frame. Ground that scores above this rate's level is never taken as clear.
HYSTERESIS = 1.0  # log odds between the high threshold and the low one

# Scores between the levels of these rates a frame steer the scale. Most objects score far higher.
BAND_START_RATE = 0.06
BAND_END_RATE = 0.004
STEERING_QUANTILE = 0.25  # It steers the median. Faint objects and animals would lift the median itself.
MEDIAN_STEP = 0.1
SCALE_STEP = 0.015
FAINT_OBJECTS_PER_CLEAR_ONE = 0.5
SCALE_LIMITS = (0.5, 1.3)  # times the model's own scale, so that no field of debris can hide itself
# From a fit as in benchmarks/whole_dives.py. The prior is for a survey in which 2.2% of the frames hold an object.
PRIOR_LOG_ODDS, LOG_ODDS_BY_RARITY, MAX_RARITY = -7.75, 1.27, 9.0


@dataclass(frozen=True)
class AdaptiveThreshold:
    """A Gumbel law: seabed passes `median` ln 2 times a frame, and e times more rarely for each `scale` above it."""

    median: float = 0.0
    scale: float = 1.0

    @staticmethod
    def of(scores: Array) -> "AdaptiveThreshold":
        median, high = np.quantile(scores, [0.5, 0.95]).tolist()
        return AdaptiveThreshold(median, max((high - median) / log(log(0.5) / log(0.95)), 0.1))

    def level(self, rate: float) -> float:
        """The score that clean seabed passes `rate` times a frame."""
        return self.median + self.scale * log(log(2) / rate)

    def rarity(self, score: float) -> float:
        """Minus the log of how often a clean frame scores this high."""
        return (score - self.median) / self.scale - log(log(2))

    def learned(self, score: float, prior: "AdaptiveThreshold", *, suspect: bool) -> "AdaptiveThreshold":
        """Only the side of a level that a score lies on counts, so that no one frame can drag the law far.

        A frame that is `suspect` of holding an object does not move the median.
        """
        median = self.median if suspect else self._next_median(score)
        return AdaptiveThreshold(median, self._next_scale(score, prior.scale))

    def _next_median(self, score: float) -> float:
        if score < self.level(-log(STEERING_QUANTILE)):
            return self.median - MEDIAN_STEP * (1 - STEERING_QUANTILE)
        return self.median + MEDIAN_STEP * STEERING_QUANTILE

    def _next_scale(self, score: float, prior_scale: float) -> float:
        band_end = self.level(BAND_END_RATE)
        in_band = self.level(BAND_START_RATE) < score < band_end
        excess = float(in_band) - (BAND_START_RATE - BAND_END_RATE)
        # Where clear objects abound, so do faint ones, whose scores in the band say nothing of the seabed.
        if score >= band_end and self.scale > prior_scale:
            excess -= FAINT_OBJECTS_PER_CLEAR_ONE
        return float(np.clip(self.scale * exp(SCALE_STEP * excess), *np.multiply(SCALE_LIMITS, prior_scale)))


@dataclass(frozen=True)
class Thresholds:
    """One frame's, in log odds. By hysteresis, a region reaches `high` somewhere and extends down to `low`."""

    report: float  # A region that reaches this is reported. A weaker one only leaves its ground uncleared.
    high: float
    large_fraction: float | None = None  # If given, a weaker region that covers more of the frame is reported too.

    @staticmethod
    def of(threshold: AdaptiveThreshold, camera: CameraSettings) -> "Thresholds":
        report = threshold.level(camera.false_alarms_per_1000_frames / 1000)
        return Thresholds(report, high=min(threshold.level(UNCLEARED_RATE), report))

    @property
    def low(self) -> float:
        return self.high - HYSTERESIS

    def reports(self, region: Region) -> bool:
        if region.score >= self.report:
            return True
        return self.large_fraction is not None and bool(region.patches.mean() > self.large_fraction)


def object_log_odds(rarity: float) -> float:
    """That one sighting of this rarity is an object."""
    return PRIOR_LOG_ODDS + LOG_ODDS_BY_RARITY * min(rarity, MAX_RARITY)
