"""A regression's errors on some rows, summarised so that summaries merge."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Floats
from models.evaluation.figures import figure, points, ratio
from models.evaluation.ladder import Ladder
from models.evaluation.nonconformity import ERRORS_KEPT, spread_by_weight
from models.evaluation.shuffling import Draw
from models.features.examples import Answers
from models.features.survey import Spreads
from models.model import Target

_VALUES_KEPT = 2**17
_POINTS_DRAWN = 300
_RESIDUAL_BINS = 30


@dataclass(frozen=True, slots=True)
class NumberSummary:
    rows: int
    actual: Spreads
    squared: float
    absolute: float
    # The actual value, the predicted one and the weight of some rows.
    drawn: Draw
    # The weight and the weighted sum of the actual values in narrow stretches, for the baseline's MAE.
    stretches: Ladder

    @classmethod
    def of(cls, predicted: Floats, answers: Answers) -> NumberSummary:
        actual, weight = answers.target, answers.weight
        with np.errstate(all="ignore"):
            errors = np.abs(actual - predicted)
            return cls(
                len(actual),
                Spreads.of(actual[:, None], weight),
                float(weight @ errors**2),
                float(weight @ errors),
                Draw.of(ERRORS_KEPT, answers.index, np.column_stack([actual, predicted, weight])),
                Ladder.of(_VALUES_KEPT, actual, np.array([weight, weight * actual])),
            )

    def merge(self, other: NumberSummary) -> NumberSummary:
        return NumberSummary(
            self.rows + other.rows,
            self.actual.merge(other.actual),
            self.squared + other.squared,
            self.absolute + other.absolute,
            self.drawn.merge(other.drawn),
            self.stretches.merge(other.stretches),
        )

    @property
    def nonconformity(self) -> Floats | None:
        residuals, weight = self._residuals()
        return spread_by_weight(np.abs(residuals), weight) if np.isfinite(residuals).all() else None

    @property
    def beats_baseline(self) -> bool:
        """By more than luck gives on so many rows."""
        return bool(self.squared < self.actual.squares[0] * (1 - min(4 / self.rows, 0.05)))

    def report(self, target: Target) -> dict[str, Any]:
        weight, mean, squares = self.actual.weight[0], self.actual.mean[0], self.actual.squares[0]
        unexplained = ratio(self.squared, squares)
        with np.errstate(all="ignore"):
            deviation = np.abs(self.stretches.sums[1] - mean * self.stretches.sums[0]).sum()
        actual, predicted, _ = np.transpose(self.drawn.values[:_POINTS_DRAWN])
        return {
            "rows": self.rows,
            "rmse": _root(ratio(self.squared, weight)),
            "mae": ratio(self.absolute, weight),
            "r2": None if unexplained is None else figure(1 - unexplained),
            "curves": {
                "predicted_actual": {"predicted": points(predicted), "actual": points(actual)},
                "residuals": self._histogram(),
            },
            "baseline": {
                "rmse": _root(ratio(squares, weight)),
                "mae": ratio(deviation, weight),
                "r2": 0.0 if squares else None,
            },
        }

    def _residuals(self) -> tuple[Floats, Floats]:
        """With their weights."""
        actual, predicted, weight = np.transpose(self.drawn.values)
        with np.errstate(all="ignore"):
            return actual - predicted, weight

    def _histogram(self) -> dict[str, Any]:
        residuals, weight = self._residuals()
        finite = np.abs(residuals) < 1e300
        residuals, weight = residuals[finite], weight[finite]
        if not len(residuals):
            return {"edges": [], "shares": []}
        edges = np.linspace(residuals.min(), residuals.max(), _RESIDUAL_BINS + 1)
        counts = np.bincount(np.searchsorted(edges[1:-1], residuals, side="right"), weight, _RESIDUAL_BINS)
        return {"edges": points(edges), "shares": points(counts / weight.sum())}


def _root(value: float | None) -> float | None:
    return None if value is None else math.sqrt(value)
