"""From scores to probabilities and classes."""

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
    if len(target.classes) == 2:
        both = np.zeros((len(scores), 2))
        both[:, positive_of(target)] = scores[:, 0]
        scores = both
    with np.errstate(over="ignore", invalid="ignore"):
        odds: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def classes_of(scores: Floats, target: Target) -> Ints:
    """Each row's place in `target.classes`. Of two, a score of exactly 0 is not the positive one."""
    if len(target.classes) == 2:
        return np.where(scores[:, 0] > 0, positive_of(target), 1 - positive_of(target))
    chosen: Ints = scores.argmax(axis=1)
    return chosen


def positive_of(target: Target) -> int:
    return 1 if target.positive is None else target.positive


def has_margins(model: Model[Any]) -> bool:
    return LEARNERS[model.algorithm].margins


def log_odds_factor(model: Model[Any]) -> float | None:
    """What turns this model's scores into log odds. None where it gives no probabilities."""
    if model.target.task == "regression":
        return None
    return model.assessment.calibration if has_margins(model) else 1.0
