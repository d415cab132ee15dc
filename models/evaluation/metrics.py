"""The headline metrics, each defined once, and numbers as a report holds them: null where undefined."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from models.arrays import Floats
from models.cells.numbers import LARGEST_EXACT
from models.model import Task
from models.solvers.families import Tweedie

_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class MetricDefinition:
    """`title` and `meaning` are for the console's readers."""

    task: Task
    title: str
    meaning: str
    # What `of_rows` is given: a row's error, deviance, hit, or the probability of its class.
    # A ranking metric is no mean over the rows.
    reads: Literal["errors", "deviances", "hits", "probabilities", "ranking"]
    of_rows: Callable[[Floats], Floats] = lambda values: values
    # From the weighted mean of those, and the target's variance: the metric, and its slope in that mean.
    of_mean: Callable[[float, float], tuple[float, float]] = lambda mean, variance: (mean, 1.0)
    higher_is_better: bool = False


def figure(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def ratio(part: float, whole: float) -> float | None:
    return figure(float(part) / float(whole)) if whole else None


def amount(weight: float) -> float:
    """A count of rows, unless weights make it a fraction."""
    return int(weight) if float(weight).is_integer() and weight < LARGEST_EXACT else float(weight)


def points(values: Floats) -> list[float | None]:
    return [figure(value) for value in values.tolist()]


def mean_of(figures: list[float | None]) -> float | None:
    """Of those that are defined."""
    defined = [value for value in figures if value is not None]
    return ratio(sum(defined), len(defined))


def log_losses(probabilities: Floats) -> Floats:
    """Each row's log loss, held finite as scikit-learn holds it."""
    losses: Floats = -np.log(probabilities.clip(_EPSILON, 1 - _EPSILON))
    return losses


def deviances(power: float, actual: Floats, predicted: Floats) -> Floats:
    """Each row's, as scikit-learn's `mean_tweedie_deviance`. NaN outside the family's range."""
    with np.errstate(all="ignore"):
        return np.where(actual < 0, np.nan, 2 * Tweedie(power).of_rows(np.log(predicted), actual)[0])


# Of each task, the one that says most to a newcomer comes first.
METRICS = {
    "accuracy": MetricDefinition(
        "classification",
        "Accuracy",
        "How often the prediction is right. Higher is better.",
        "hits",
        higher_is_better=True,
    ),
    "roc_auc": MetricDefinition(
        "classification",
        "ROC AUC",
        "How often a row of a class is ranked above a row that is not of it. 1 is perfect.",
        "ranking",
        higher_is_better=True,
    ),
    "log_loss": MetricDefinition(
        "classification",
        "Log loss",
        "How far off the stated chances are. Being sure and wrong costs most. 0 is perfect.",
        "probabilities",
        log_losses,
    ),
    "mae": MetricDefinition(
        "regression",
        "Average miss",
        "How far a prediction is from the truth, on average. 0 is perfect.",
        "errors",
        np.abs,
    ),
    "rmse": MetricDefinition(
        "regression",
        "RMSE",
        "Like the average miss, but large misses count for more. 0 is perfect.",
        "errors",
        np.square,
        lambda mean, _: (mean**0.5, 0.5 / mean**0.5 if mean else 0.0),
    ),
    "r2": MetricDefinition(
        "regression",
        "R²",
        "The share of the variation between rows that the model accounts for. 1 is perfect.",
        "errors",
        np.square,
        lambda mean, variance: (1 - mean / variance, -1 / variance) if variance else (math.nan, math.nan),
        higher_is_better=True,
    ),
    "deviance": MetricDefinition(
        "regression",
        "Deviance",
        "Like the squared miss, but measured against what is usual for a count or an amount. 0 is perfect.",
        "deviances",
    ),
}
if TYPE_CHECKING:
    Metric = str
else:
    Metric = Literal[tuple(METRICS)]


def metrics_of(task: Task) -> list[str]:
    return [name for name, metric in METRICS.items() if metric.task == task]
