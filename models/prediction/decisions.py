"""From scores to probabilities and classes."""

import math
from typing import Any

import numpy as np

from models.arrays import Floats, Ints
from models.learners.table import LEARNERS
from models.model import Model, Target


def probabilities_of(scores: Floats, target: Target) -> Floats:
    """rows × classes, from rows × outputs: the softmax, which for two classes is the logistic function.

    >>> from models.cells.column import Column
    >>> target = Target(Column(name="y", type="category"), ("no", "yes"), positive=1)
    >>> probabilities_of(np.log([[3.0]]), target).round(2).tolist()
    [[0.25, 0.75]]
    """
    # Class by class, because NumPy is slow to reduce a short last axis.
    odds = np.zeros((len(target.classes), len(scores)))
    odds[positive_of(target) if len(odds) == 2 else slice(None)] = scores.T
    with np.errstate(over="ignore", invalid="ignore"):
        odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds.T


def sloped(scores: Floats, slopes: Floats | None) -> Floats:
    """How far each class is behind the top one, times its own slope. The top one stays on top.

    >>> sloped(np.array([[1.0, -1.0, -1.0]]), np.array([2.0, 1.0, 3.0])).tolist()
    [[0.0, -2.0, -6.0]]
    """
    if slopes is None:
        return scores
    behind: Floats = scores - scores.max(axis=1, keepdims=True)
    return behind * slopes


def classes_of(scores: Floats, target: Target) -> Ints:
    """Each row's place in `target.classes`. Of two, a score of exactly 0 is not the positive one."""
    if len(target.classes) == 2:
        return np.where(scores[:, 0] > 0, positive_of(target), 1 - positive_of(target))
    chosen: Ints = scores.argmax(axis=1)
    return chosen


def decide(
    scores: Floats, probabilities: Floats | None, target: Target, threshold: float | None = None
) -> Ints:
    """As `classes_of`, unless there is a threshold: this one, or else the target's own."""
    threshold = target.threshold if threshold is None else threshold
    if threshold is None or probabilities is None:
        return classes_of(scores, target)
    positive = positive_of(target)
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


def threshold_log_odds(target: Target) -> float:
    """The log odds at which the prediction turns. A threshold of 0 or 1 makes them infinite."""
    if (threshold := target.threshold) is None:
        return 0.0
    return math.log(threshold / (1 - threshold)) if 0 < threshold < 1 else (threshold - 0.5) * math.inf


def positive_of(target: Target) -> int:
    return 1 if target.positive is None else target.positive


def has_margins(model: Model[Any]) -> bool:
    return LEARNERS[model.algorithm].margins


def log_odds_factor(model: Model[Any]) -> float | None:
    """What turns this model's scores into log odds. None where it gives no probabilities."""
    if model.target.task == "regression":
        return None
    return model.assessment.calibration if has_margins(model) else 1.0


def probabilities_in(model: Model[Any], scores: Floats) -> Floats | None:
    """From the model's own scores, calibrated where they are margins."""
    factor = log_odds_factor(model)
    return (
        None if factor is None else probabilities_of(sloped(scores, slopes_of(model)) * factor, model.target)
    )


def slopes_of(model: Model[Any]) -> Floats | None:
    """For each class, what multiplies `log_odds_factor`. None where that is 1 for all."""
    slopes, classes = model.assessment.slopes, model.target.classes
    return np.array([slopes.get(level, 1.0) for level in classes]) if slopes and len(classes) > 2 else None
