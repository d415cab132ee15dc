"""What live and estimated metrics share. Classes go by name, since versions differ in theirs."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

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


def rank_bins(probabilities: Floats, steps: int) -> Ints:
    """Bins of the log odds: `steps` to a unit around even odds, and ever wider towards certainty."""
    bins: Ints = np.rint(np.arcsinh(log_odds(probabilities)) * steps).astype(np.int64)
    return bins


def area_under_roc(ranking: Mapping[tuple[int, bool], float]) -> float | None:
    """From the rows in each bin that are of a class, and those that are not."""
    if not ranking:
        return None
    bins, is_hit = np.array(list(ranking)).T
    sums = np.array([is_hit, 1 - is_hit]) * np.array(list(ranking.values()), float)
    return Ranking(BinnedSums.of(len(bins) + 1, bins.astype(float), sums)).area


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
