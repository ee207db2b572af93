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
    prevalence: float | None = None  # if given, the fraction of right ones that the wrong ones are weighted to

    def curve(self) -> Array:
        """Rows of threshold, precision and recall, from the highest threshold down."""
        order = np.argsort(-self.scores, kind="stable")
        scores = self.scores[order]
        hits = np.cumsum(self.right[order])
        false_alarms = np.cumsum(~self.right[order])
        objects = max(int(self.right.sum()) + self.missed, 1)
        weight = 1.0
        if self.prevalence:
            weight = objects * (1 / self.prevalence - 1) / max((~self.right).sum(), 1)
        rows = np.column_stack([scores, hits / (hits + weight * false_alarms), hits / objects])
        is_last_of_ties = np.diff(scores, append=-np.inf) < 0
        return rows[is_last_of_ties]

    def average_precision(self) -> float:
        _, precision, recall = self.curve().T
        return float(precision @ np.diff(recall, prepend=0))

    def figure(self) -> Figure:
        """Average precision, with a bootstrap interval. The objects and the wrong candidates are resampled apart."""
        rng = np.random.default_rng(0)
        objects = np.append(self.scores[self.right], np.full(self.missed, np.nan))  # a missed one has no score
        wrong = self.scores[~self.right]
        values = []
        for _ in range(RESAMPLES):
            drawn_objects, drawn_wrong = rng.choice(objects, len(objects)), rng.choice(wrong, len(wrong))
            found = drawn_objects[~np.isnan(drawn_objects)]
            scores = np.append(found, drawn_wrong)
            right = np.arange(len(scores)) < len(found)
            values.append(Ranking(scores, right, len(objects) - len(found), self.prevalence).average_precision())
        return Figure("average precision", self.average_precision(), *np.quantile(values, TAILS).tolist())


def proportion(name: str, count: int, total: int) -> Figure:
    """With Clopper and Pearson's interval."""
    low = beta.ppf(TAILS[0], count, total - count + 1) if count else 0
    high = beta.ppf(TAILS[1], count + 1, total - count) if count < total else 1
    return Figure(name, count / total if total else np.nan, float(low), float(high))


def rate(name: str, count: int, exposure: float) -> Figure:
    """With the exact interval of a Poisson count."""
    low, high = np.nan_to_num(gamma.ppf(TAILS, [count, count + 1])) / exposure
    return Figure(name, count / exposure, float(low), float(high))


def matched(fits: Array) -> Array:
    """Which candidates (rows, best first) get an object (column). Each object goes to one."""
    free = np.ones(fits.shape[1], bool)
    right = np.zeros(len(fits), bool)
    for index, row in enumerate(fits):
        available = np.flatnonzero(row & free)
        if len(available):
            free[available[0]] = False
            right[index] = True
    return right


def at_threshold(hits: int, reported: int, objects: int, frames: int, hectares: float) -> list[Figure]:
    """What the settings in use give. A rate is left out where there is nothing to measure it against."""
    exposures = {"false alarms in 1,000 frames": frames / 1000, "false alarms a hectare": hectares}
    return [
        proportion("recall", hits, objects),
        proportion("precision", hits, reported),
        *(rate(name, reported - hits, exposure) for name, exposure in exposures.items() if exposure),
        Figure("hits", hits),
        Figure("false alarms", reported - hits),
    ]
