"""A model's scores on rows with known targets, as a summary that merges with others and gives `metrics`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol, Self

from models.arrays import Floats
from models.evaluation.binned_sums import BinnedSums
from models.evaluation.classification import ClassSummary
from models.evaluation.deciles import regression_calibration, sums_by_prediction
from models.evaluation.regression import NumberSummary
from models.features.examples import Targets
from models.model import Target


class Summary(Protocol):
    @property
    def rows(self) -> int: ...

    @property
    def nonconformity(self) -> Floats | None: ...

    @property
    def beats_baseline(self) -> bool: ...

    def merge(self, other: Self) -> Self: ...

    def report(self, target: Target) -> dict[str, Any]: ...


@dataclass(frozen=True, slots=True)
class RegressionSummary:
    """The errors, and the calibration."""

    errors: NumberSummary
    by_prediction: BinnedSums

    @property
    def rows(self) -> int:
        return self.errors.rows

    @property
    def nonconformity(self) -> Floats | None:
        return self.errors.nonconformity

    @property
    def beats_baseline(self) -> bool:
        return self.errors.beats_baseline

    def merge(self, other: RegressionSummary) -> RegressionSummary:
        return RegressionSummary(
            self.errors.merge(other.errors), self.by_prediction.merge(other.by_prediction)
        )

    def report(self, target: Target) -> dict[str, Any]:
        metrics = self.errors.report(target)
        metrics["curves"]["calibration_by_count"] = regression_calibration(self.by_prediction)
        return metrics


def summarise(
    target: Target, scores: Floats, calibration: float | None, targets: Targets, *, margins: bool
) -> Summary:
    """A class of -1 in `targets` is one that the model lacks, and counts as a mistake."""
    if target.task == "regression":
        errors = NumberSummary.of(scores[:, 0], targets, target.power)
        return RegressionSummary(errors, sums_by_prediction(scores[:, 0], targets))
    return ClassSummary.of(target, scores, calibration if margins else 1.0, targets)


def merge_summaries(left: Summary, right: Summary) -> Summary:
    return left.merge(right)
