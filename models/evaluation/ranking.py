"""How well a score orders one class above the rest: the ROC and precision-recall curves."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.evaluation.binned_sums import BinnedSums

CURVE_POINTS = 100


@dataclass(frozen=True, slots=True)
class Ranking:
    """The weight of the class, and of the rest, at each distinct score."""

    binned: BinnedSums

    @classmethod
    def of(cls, size: int, scores: Floats, is_hit: Bools, weight: Floats) -> Ranking:
        return cls(BinnedSums.of(size, scores, np.array([weight * is_hit, weight * ~is_hit])))

    def merge(self, other: Ranking) -> Ranking:
        return Ranking(self.binned.merge(other.binned))

    @property
    def scores(self) -> Floats:
        return self.binned.values

    @property
    def hits(self) -> Floats:
        return self.binned.sums[0, :]

    @property
    def misses(self) -> Floats:
        return self.binned.sums[1, :]

    @property
    def is_defined(self) -> bool:
        return bool(self.hits.any() and self.misses.any())

    @property
    def share(self) -> float | None:
        """The class's part of the weight, which is the average precision of guessing."""
        return float(self.hits.sum() / self.binned.sums.sum()) if self.is_defined else None

    @property
    def area(self) -> float | None:
        """The chance that a row of the class outranks another row, ties counting half."""
        if not self.is_defined:
            return None
        misses = self.misses / self.misses.sum()
        return min(1.0, float(self.hits @ (misses.cumsum() - misses / 2) / self.hits.sum()))

    @property
    def average_precision(self) -> float | None:
        if not self.is_defined:
            return None
        recall, _, precision = self.rates()
        return min(1.0, float(np.diff(recall, prepend=0) @ precision))

    @property
    def separation(self) -> float | None:
        """Kolmogorov and Smirnov's statistic, between the scores of the class and those of the rest."""
        if not self.is_defined:
            return None
        recall, false_alarms, _ = self.rates()
        return float(np.abs(recall - false_alarms).max())

    def rates(self) -> tuple[Floats, Floats, Floats]:
        """The true and false positive rates and the precision, as the cut falls from score to score."""
        hits, misses = self.hits[::-1].cumsum(), self.misses[::-1].cumsum()
        return hits / hits[-1], misses / misses[-1], hits / (hits + misses)

    def landmarks(self) -> Ints:
        """Places in `rates`, evenly spaced along the ROC curve."""
        if len(self.scores) <= CURVE_POINTS:
            return np.arange(len(self.scores))
        recall, false_alarms, _ = self.rates()
        return np.unique(np.searchsorted(recall + false_alarms, np.linspace(0, 2, CURVE_POINTS)))


def log_odds(probabilities: Floats) -> Floats:
    """Clipped, so that 0 and 1 rank just past every other value."""
    with np.errstate(divide="ignore"):
        odds: Floats = np.log(probabilities) - np.log1p(-probabilities)
    return odds.clip(-800, 800)


def probabilities_at(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))
