"""What live and estimated metrics share. Classes go by name, since versions differ in theirs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct

from models.arrays import Floats, Ints
from models.cells.column import Label
from models.evaluation.binned_sums import BinnedSums
from models.evaluation.metrics import mean_of, ratio
from models.evaluation.ranking import Ranking, log_odds
from models.prediction.answers import class_key

Key = TypeVar("Key")
Amount = TypeVar("Amount")
# Of each class: how often it was predicted, how often rightly, and how often it was the truth.
ClassCounts = Mapping[str, Sequence[float]]
_ENTRY = np.dtype([("bin", "<i2"), ("hits", "<f8"), ("misses", "<f8")])


def added(left: Mapping[Key, Amount], right: Mapping[Key, Amount]) -> dict[Key, Amount]:
    """Without the keys that come to 0, so that what is taken out leaves no trace."""
    if len(left) < len(right):
        left, right = right, left
    sums: dict[Key, Any] = dict(left)
    for key, amount in right.items():
        if total := sums.get(key, 0) + amount:
            sums[key] = total
        else:
            sums.pop(key, None)
    return sums


class RankedRows(Struct, frozen=True, array_like=True):
    """Of two classes, the rows that are of the first, and those that are not, in bins of its probability."""

    # As `_ENTRY`s, by rising bin.
    entries: bytes = b""

    @classmethod
    def of(cls, probabilities: Floats, hits: Floats, misses: Floats, steps: int) -> RankedRows:
        """There are `steps` bins to a unit of log odds around even odds, and ever fewer towards certainty."""
        bins = np.rint(np.arcsinh(log_odds(probabilities)) * steps).astype(np.intp)
        return cls._summed(bins, hits, misses)

    @classmethod
    def _summed(cls, bins: Ints, hits: Floats, misses: Floats) -> RankedRows:
        least = int(bins.min(initial=0))
        sums = np.array([np.bincount(bins - least, rows) for rows in (hits, misses)])
        entries = np.empty(len(used := np.flatnonzero(sums.any(axis=0))), _ENTRY)
        entries["bin"], (entries["hits"], entries["misses"]) = used + least, sums[:, used]
        return cls(entries.tobytes())

    def merge(self, other: RankedRows) -> RankedRows:
        if not self.entries or not other.entries:
            return self if self.entries else other
        return self._summed(*RankedRows(self.entries + other.entries)._columns())

    def negated(self) -> RankedRows:
        bins, hits, misses = self._columns()
        return self._summed(bins, -hits, -misses)

    def area(self, rows: int) -> float | None:
        """Under the ROC curve. None unless it holds all of so many rows."""
        bins, hits, misses = self._columns()
        if hits.sum() + misses.sum() < rows * (1 - 1e-9):
            return None
        return Ranking(BinnedSums(len(bins), 0.0, bins.astype(float), np.array([hits, misses]))).area

    def _columns(self) -> tuple[Ints, Floats, Floats]:
        entries = np.frombuffer(self.entries, _ENTRY)
        return entries["bin"].astype(np.intp), entries["hits"], entries["misses"]


def label_figures(counts: ClassCounts) -> dict[str, float | None]:
    rows = sum(predicted for predicted, _, _ in counts.values())
    return {
        "accuracy": ratio(sum(hits for _, hits, _ in counts.values()), rows),
        "balanced_accuracy": mean_of([ratio(hits, actual) for _, hits, actual in counts.values()]),
        "macro_f1": mean_of([ratio(2 * hits, said + actual) for said, hits, actual in counts.values()]),
    }


def per_class(counts: ClassCounts, labels: Sequence[Label]) -> list[dict[str, Any]]:
    """For these labels, and then for any other that occurs."""
    named: dict[str, Label] = {class_key(label): label for label in labels}
    named |= {key: key for key in sorted(counts.keys() - named.keys())}
    return [
        {
            "class": label,
            "precision": ratio(hits, predicted),
            "recall": ratio(hits, actual),
            "f1": ratio(2 * hits, predicted + actual),
            "support": actual,
        }
        for key, label in named.items()
        for predicted, hits, actual in [counts.get(key, (0, 0, 0))]
    ]
