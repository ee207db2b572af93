"""The law of a clean frame's highest score, which turns a false-alarm rate into a threshold."""

from dataclasses import dataclass
from math import exp, log

import numpy as np

from seafind_ros.core.arrays import Array

BAND = (0.06, 0.004)  # rates a frame. Scores between these steer the scale; most objects score far higher.
QUIET = 0.25  # the quantile that steers the usual score. Faint objects and animals would lift the median.
USUAL_STEP, SCALE_STEP = 0.1, 0.015
FAINT_FOR_EACH_PLAIN = 0.5  # objects
FREEDOM = (0.5, 1.3)  # of the scale, against the model's own, so that no field of debris can hide itself


@dataclass(frozen=True)
class AdaptiveThreshold:
    """A Gumbel law: seabed passes `usual` ln 2 times a frame, and e times more rarely for each `scale` above it."""

    usual: float = 0.0
    scale: float = 1.0

    @staticmethod
    def of(scores: Array) -> "AdaptiveThreshold":
        median, high = np.quantile(scores, [0.5, 0.95]).tolist()
        return AdaptiveThreshold(median, max((high - median) / log(log(0.5) / log(0.95)), 0.1))

    def level(self, rate: float) -> float:
        return self.usual + self.scale * log(log(2) / rate)

    def rarity(self, score: float) -> float:
        """Minus the log of how often a clean frame scores this high."""
        return (score - self.usual) / self.scale - log(log(2))

    def learned(self, score: float, prior: "AdaptiveThreshold", *, suspect: bool) -> "AdaptiveThreshold":
        """Only the side of a level that a score lies on counts, so that no one frame can drag the law far."""
        low, high = (self.level(rate) for rate in BAND)
        excess = (low < score < high) - (BAND[0] - BAND[1])
        # Where plain objects abound, so do faint ones, whose scores in the band say nothing of the seabed.
        if score >= high and self.scale > prior.scale:
            excess -= FAINT_FOR_EACH_PLAIN
        scale = self.scale * exp(SCALE_STEP * excess)
        side = 0.0 if suspect else QUIET - (score < self.level(-log(QUIET)))
        return AdaptiveThreshold(
            self.usual + USUAL_STEP * side, float(np.clip(scale, *np.multiply(FREEDOM, prior.scale)))
        )
