"""A model's scores on rows with known targets, as a summary that merges with others and gives `metrics`."""

from __future__ import annotations

from typing import Any, Protocol, Self

from models.arrays import Floats
from models.evaluation.classification import ClassSummary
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


def summarise(
    target: Target, scores: Floats, calibration: float | None, targets: Targets, *, margins: bool
) -> Summary:
    """A class of -1 in `targets` is one that the model lacks, and counts as a mistake."""
    if target.task == "regression":
        return NumberSummary.of(scores[:, 0], targets, target.power)
    return ClassSummary.of(target, scores, calibration if margins else 1.0, targets)


def merge_summaries(left: Summary, right: Summary) -> Summary:
    return left.merge(right)
