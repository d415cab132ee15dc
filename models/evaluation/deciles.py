"""Rows in ten groups of equal weight, by their prediction: what was predicted there, and what was so."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Floats, Ints
from models.evaluation.binned_sums import BinnedSums
from models.evaluation.metrics import amount, figure, points, ratio
from models.evaluation.ranking import Ranking, probabilities_at
from models.features.examples import Targets

_GROUPS = 10
_VALUES_KEPT = 2**17


@dataclass(frozen=True, slots=True)
class Deciles:
    """Lowest first. Tied rows that straddle an edge are shared between the two groups in proportion."""

    weight: Floats
    # quantities × groups.
    sums: Floats
    # The places of each group's least and greatest value.
    first: Ints
    last: Ints

    @classmethod
    def of(cls, weight: Floats, *quantities: Floats) -> Deciles:
        """From the sums at each value, in rising order."""
        reached = np.append(0, weight.cumsum())
        edges = np.linspace(0, reached[-1], _GROUPS + 1)
        edges = np.unique(edges if (weight % 1).any() else edges.round())
        sums = [np.diff(np.interp(edges, reached, np.append(0, own.cumsum()))) for own in quantities]
        first, last = reached.searchsorted(edges[:-1], "right"), reached.searchsorted(edges[1:])
        return cls(np.diff(edges), np.array(sums), first - 1, last - 1)

    @classmethod
    def of_ranking(cls, ranking: Ranking) -> Deciles:
        """With the expected hits, and the hits."""
        weight = ranking.hits + ranking.misses
        return cls.of(weight, weight * probabilities_at(ranking.scores), ranking.hits)

    def calibration_curve(self) -> dict[str, Any]:
        predicted, observed = self.sums[:2] / (self.sums[2] if len(self.sums) > 2 else self.weight)
        rows = [amount(total) for total in self.weight]
        return {"predicted": points(predicted), "observed": points(observed), "rows": rows}


def gains_table(ranking: Ranking, *, has_probabilities: bool) -> list[dict[str, Any]]:
    """The group that is likeliest to be of the class comes first."""
    found = Deciles.of_ranking(ranking)
    expected, hits = found.sums
    values = probabilities_at(ranking.scores) if has_probabilities else ranking.scores
    return [
        {
            "decile": len(hits) - at,
            "rows": amount(weight := found.weight[at]),
            "positives": amount(hits[at]),
            "lowest": figure(values[found.first[at]]),
            "highest": figure(values[found.last[at]]),
            "predicted": ratio(expected[at], weight) if has_probabilities else None,
            "observed": ratio(hits[at], weight),
            "lift": ratio(hits[at] / weight * found.weight.sum(), hits.sum()),
            "captured": ratio(hits[at:].sum(), hits.sum()),
        }
        for at in reversed(range(len(hits)))
    ]


def sums_by_prediction(predicted: Floats, targets: Targets) -> BinnedSums:
    """For a regression, by the prediction for one unit of exposure."""
    exposure = np.ones(len(predicted)) if targets.exposure is None else targets.exposure
    with np.errstate(all="ignore"):
        sums = targets.weight * np.array([np.ones(len(predicted)), predicted, targets.target, exposure])
        return BinnedSums.of(_VALUES_KEPT, np.nan_to_num(predicted / exposure), sums)


def regression_calibration(by_prediction: BinnedSums) -> dict[str, Any]:
    with np.errstate(all="ignore"):
        return Deciles.of(*by_prediction.sums).calibration_curve()
