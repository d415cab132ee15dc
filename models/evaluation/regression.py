"""A regression's errors on some rows, summarised so that summaries merge."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Floats
from models.evaluation.binned_sums import BinnedSums
from models.evaluation.metrics import METRICS, deviances, figure, points, ratio
from models.evaluation.nonconformity import ERRORS_KEPT, spread_by_weight
from models.evaluation.shuffling import Reservoir
from models.features.examples import Targets
from models.features.survey import ColumnMoments
from models.links import Link
from models.model import Target

_VALUES_KEPT = 2**17
_POINTS_DRAWN = 300
_RESIDUAL_BINS = 30


@dataclass(frozen=True, slots=True)
class DevianceSums:
    """The model's deviance, and that of the best single `rate` for each unit of exposure.

    `exposure` is the weight behind that rate, by which two of them merge.
    """

    power: float
    model: float
    baseline: float
    rate: float
    exposure: float

    @classmethod
    def of(cls, power: float, predicted: Floats, targets: Targets) -> DevianceSums:
        actual, weight = targets.target, targets.weight
        units = np.ones(len(actual)) if targets.exposure is None else targets.exposure
        shares = weight * units ** (2 - power)
        rate = float(shares @ (actual / units) / shares.sum()) if len(actual) else 0.0
        baseline = float(weight @ deviances(power, actual, rate * units)) if rate else 0.0
        return cls(
            power, float(weight @ deviances(power, actual, predicted)), baseline, rate, float(shares.sum())
        )

    def merge(self, other: DevianceSums) -> DevianceSums:
        """As sums of squares do: the deviance within the two, and that between their rates."""
        rates, shares = np.array([self.rate, other.rate]), np.array([self.exposure, other.exposure])
        rate = float(shares @ rates / (shares.sum() or 1))
        between = shares @ np.where(shares * rate > 0, deviances(self.power, rates, np.full(2, rate)), 0)
        baseline = self.baseline + other.baseline + float(between)
        return DevianceSums(self.power, self.model + other.model, baseline, rate, float(shares.sum()))


@dataclass(frozen=True, slots=True)
class NumberSummary:
    rows: int
    actual: ColumnMoments
    squared: float
    absolute: float
    # The actual value, the predicted one and the weight of some rows.
    drawn: Reservoir
    # The weight and the weighted sum of the actual values in narrow stretches, for the baseline's MAE.
    stretches: BinnedSums
    deviance: DevianceSums | None = None

    @classmethod
    def of(cls, predicted: Floats, targets: Targets, power: float | None = None) -> NumberSummary:
        actual, weight = targets.target, targets.weight
        with np.errstate(all="ignore"):
            errors = actual - predicted
            return cls(
                len(actual),
                ColumnMoments.of(actual[:, None], weight),
                float(weight @ METRICS["rmse"].of_rows(errors)),
                float(weight @ METRICS["mae"].of_rows(errors)),
                Reservoir.of(ERRORS_KEPT, targets.index, np.column_stack([actual, predicted, weight])),
                BinnedSums.of(_VALUES_KEPT, actual, np.array([weight, weight * actual])),
                DevianceSums.of(power, predicted, targets) if power else None,
            )

    def merge(self, other: NumberSummary) -> NumberSummary:
        return NumberSummary(
            self.rows + other.rows,
            self.actual.merge(other.actual),
            self.squared + other.squared,
            self.absolute + other.absolute,
            self.drawn.merge(other.drawn),
            self.stretches.merge(other.stretches),
            self.deviance and other.deviance and self.deviance.merge(other.deviance),
        )

    @property
    def nonconformity(self) -> Floats | None:
        return self.errors_under("identity")

    def errors_under(self, link: Link) -> Floats | None:
        """Errors under a log link grow with the prediction, so they are kept as shares of it."""
        residuals, weight = self._residuals()
        with np.errstate(all="ignore"):
            errors = np.abs(residuals / self.drawn.values[:, 1] if link == "log" else residuals)
        return spread_by_weight(errors, weight) if np.isfinite(errors).all() else None

    @property
    def beats_baseline(self) -> bool:
        """By more than luck gives on so many rows."""
        if self.deviance and math.isfinite(self.deviance.model + self.deviance.baseline):
            return bool(self.deviance.model < self.deviance.baseline * (1 - min(4 / self.rows, 0.05)))
        return bool(self.squared < self.actual.squares[0] * (1 - min(4 / self.rows, 0.05)))

    def report(self, target: Target) -> dict[str, Any]:
        weight, mean, squares = self.actual.weight[0], self.actual.mean[0], self.actual.squares[0]
        with np.errstate(all="ignore"):
            deviation = np.abs(self.stretches.sums[1] - mean * self.stretches.sums[0]).sum()
        actual, predicted, _ = np.transpose(self.drawn.values[:_POINTS_DRAWN])
        own, guessed = (
            _figures(self.squared, self.absolute, squares, weight),
            _figures(squares, deviation, squares, weight),
        )
        if self.deviance:
            own["deviance"], guessed["deviance"] = (
                ratio(self.deviance.model, weight),
                ratio(self.deviance.baseline, weight),
            )
        return {
            "rows": self.rows,
            **own,
            "curves": {
                "predicted_actual": {"predicted": points(predicted), "actual": points(actual)},
                "residuals": self._histogram(),
            },
            "baseline": guessed,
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


def _figures(squared: float, absolute: float, squares: float, weight: float) -> dict[str, float | None]:
    """From weighted sums: of the squared and the absolute errors, and of squares about the target's mean."""
    with np.errstate(all="ignore"):
        means = np.divide([squared, absolute, squared], weight).tolist()
        variance = float(np.divide(squares, weight))
    named = zip(("rmse", "mae", "r2"), means, strict=True)
    return {name: figure(METRICS[name].of_mean(mean, variance)[0]) for name, mean in named}
