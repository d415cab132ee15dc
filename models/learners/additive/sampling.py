"""What one pass finds of the targets, and the bounded sample on which knots and pairs are chosen."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from models.arrays import Floats
from models.features.examples import Examples
from models.features.joining import join_examples
from models.learners.learner import Training
from models.solvers.objective import row_hash

MOST_ROWS, _FEWEST_ROWS, _MOST_ENTRIES = 120_000, 1000, 9_000_000
# Whole weights count rows while they average no more than this.
_HEAVIEST_COUNT = 100


@dataclass(frozen=True, slots=True)
class TargetCensus:
    """By class, before class weights: the rows, their weight, and its squares. A regression has one class."""

    sums: Floats
    whole_weights: bool
    least: float
    most: float

    @classmethod
    def of(cls, factors: Floats, chunk: Examples) -> TargetCensus:
        target, own = chunk.targets.target, _classes(len(factors), chunk)
        weight = chunk.targets.weight / factors[own]
        sums = np.array([np.bincount(own, weight**power, len(factors)) for power in range(3)], float)
        whole = np.allclose(weight, weight.round(), rtol=1e-12, atol=0)
        return cls(sums, whole, target.min(initial=np.inf), target.max(initial=-np.inf))

    def merge(self, other: TargetCensus) -> TargetCensus:
        whole = self.whole_weights and other.whole_weights
        return TargetCensus(
            self.sums + other.sums, whole, min(self.least, other.least), max(self.most, other.most)
        )


def _classes(count: int, chunk: Examples) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
    return chunk.targets.classes if count > 1 else np.zeros(len(chunk.rows), np.intp)


@dataclass(frozen=True)
class Sample:
    """`rates` are the shares of each class's rows that were drawn: a rare class keeps more of its own."""

    examples: Examples
    census: TargetCensus
    factors: Floats
    rates: Floats

    @classmethod
    def of(cls, training: Training, entries_a_row: int) -> Sample:
        classes = len(training.target.classes) or 1
        factors = np.ones(classes) if training.class_weights is None else training.class_weights
        census = training.examples.map_reduce(partial(TargetCensus.of, factors), TargetCensus.merge)
        rows, wanted = census.sums[0], np.clip(_MOST_ENTRIES // entries_a_row, _FEWEST_ROWS, MOST_ROWS)
        rising = np.sort(rows)
        each = ((wanted - (rising.cumsum() - rising)) / np.arange(classes, 0, -1)).max()
        rates = np.minimum(each / np.maximum(rows, 1), 1) if rows.sum() > wanted else np.ones(classes)
        drawn = training.examples.map_reduce(partial(_drawn, rates, training.seed), lambda a, b: a + b)
        return cls(join_examples(drawn) if len(drawn) > 1 else drawn[0], census, factors, rates)

    @property
    def is_whole(self) -> bool:
        return bool((self.rates == 1).all())

    @property
    def class_weights(self) -> Floats:
        """Of all rows."""
        return np.asarray(self.census.sums[1] * self.factors)

    @property
    def weights_in_all(self) -> Floats:
        """Of the drawn rows, so that they stand for all."""
        return self.examples.targets.weight / self.rates[_classes(len(self.rates), self.examples)]

    def inflation(self, *, drawn: bool) -> float:
        """The weight of one observation: Kish's Σw² / Σw, but for weights that count rows."""
        _, weight, squares = self.census.sums * (self.rates if drawn else 1)
        return float(self.factors**2 @ (weight if self._weights_count else squares) / (self.factors @ weight))

    @property
    def _weights_count(self) -> bool:
        rows, weight, _ = self.census.sums.sum(axis=1)
        return bool(self.census.whole_weights and weight <= _HEAVIEST_COUNT * rows)

    @property
    def counts(self) -> Floats:
        """How many observations each drawn row is."""
        own = self.examples.targets.weight / self.factors[_classes(len(self.rates), self.examples)]
        return own if self._weights_count else np.ones(len(own))

    @property
    def observations(self) -> float:
        return float(self.examples.targets.weight.sum()) / self.inflation(drawn=True)


def _drawn(rates: Floats, seed: int, chunk: Examples) -> list[Examples]:
    if (rates == 1).all():
        return [chunk]
    chosen = row_hash(chunk.targets, seed) < rates[_classes(len(rates), chunk)]
    return [join_examples([chunk.take(np.flatnonzero(chosen))])]
