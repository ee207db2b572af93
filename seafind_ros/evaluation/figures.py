"""Rates and average precision, each with its 95% interval."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import beta, gamma

from seafind_ros.core.arrays import Array

TAILS = (0.025, 0.975)
RESAMPLES = 500


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Ranking:
    """Candidates with their scores, and whether each is right. Objects that none points at count as missed."""

    scores: Array
    right: Array
    missed: int = 0
    prevalence: float | None = None  # if given, the share of right ones that the wrong ones are weighted to

    def curve(self) -> Array:
        """Rows of threshold, precision and recall, from the highest threshold down."""
        order = np.argsort(-self.scores, kind="stable")
        scores, hits, wrong = self.scores[order], np.cumsum(self.right[order]), np.cumsum(~self.right[order])
        objects = max(int(self.right.sum()) + self.missed, 1)
        weight = objects * (1 / self.prevalence - 1) / max((~self.right).sum(), 1) if self.prevalence else 1
        return np.column_stack([scores, hits / (hits + weight * wrong), hits / objects])[
            np.diff(scores, append=-np.inf) < 0
        ]

    def average_precision(self) -> float:
        _, precision, recall = self.curve().T
        return float(precision @ np.diff(recall, prepend=0))

    def figure(self) -> Figure:
        """With an interval from resampling the objects and the wrong candidates apart."""
        rng, values = np.random.default_rng(0), []
        found, wrong = np.append(self.scores[self.right], [np.nan] * self.missed), self.scores[~self.right]
        for _ in range(RESAMPLES):
            objects, others = (rng.choice(part, len(part)) for part in (found, wrong))
            scores = np.append(objects[~np.isnan(objects)], others)
            right = np.arange(len(scores)) < len(scores) - len(others)
            values.append(Ranking(scores, right, int(np.isnan(objects).sum()), self.prevalence).average_precision())
        return Figure("average precision", self.average_precision(), *np.quantile(values, TAILS).tolist())


def share(name: str, count: int, total: int) -> Figure:
    """With Clopper and Pearson's interval."""
    low, high = beta.ppf(TAILS[0], count, total - count + 1), beta.ppf(TAILS[1], count + 1, total - count)
    return Figure(
        name, count / total if total else np.nan, float(np.nan_to_num(low)), float(np.nan_to_num(high, nan=1))
    )


def rate(name: str, count: int, exposure: float) -> Figure:
    """With the exact interval of a Poisson count."""
    low, high = np.nan_to_num(gamma.ppf(TAILS, [count, count + 1])) / exposure
    return Figure(name, count / exposure, float(low), float(high))


def matched(fits: Array) -> Array:
    """Which candidates (rows, best first) get an object (column). Each object goes to one."""
    free, right = np.ones(fits.shape[1], bool), np.zeros(len(fits), bool)
    for index, row in enumerate(fits):
        if (row & free).any():
            free[(row & free).argmax()], right[index] = False, True
    return right


def at_threshold(hits: int, reported: int, objects: int, frames: int, hectares: float) -> list[Figure]:
    """What the settings in use give. A rate is left out where there is nothing to measure it against."""
    exposures = {"false alarms in 1,000 frames": frames / 1000, "false alarms a hectare": hectares}
    return [
        share("recall", hits, objects),
        share("precision", hits, reported),
        *(rate(name, reported - hits, exposure) for name, exposure in exposures.items() if exposure),
        Figure("hits", hits),
        Figure("false alarms", reported - hits),
    ]
