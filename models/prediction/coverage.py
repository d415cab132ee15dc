"""Intervals and sets of classes that hold the truth in a given share of cases."""

import math
from typing import Any

import numpy as np

from models.arrays import Bools, Floats
from models.features.rows import Rows
from models.learners.table import LEARNERS
from models.model import Model
from models.notices import Refusal, Unsupported
from models.prediction.doubts import Doubts


def intervals_of(model: Model[Any], rows: Rows, values: Floats, coverage: float) -> Floats:
    """rows × 2."""
    intervals = _unbounded_intervals(model, rows, values, coverage)
    if not model.never_negative:
        return intervals
    # A prediction below 0 gets the interval of 0: cutting its own could leave one point, as if it were sure.
    return np.maximum(intervals - np.minimum(values, 0)[:, None], 0)


def _unbounded_intervals(model: Model[Any], rows: Rows, values: Floats, coverage: float) -> Floats:
    """The learner's exact intervals where it has them, and otherwise conformal ones."""
    exact = LEARNERS[model.algorithm].intervals
    if exact and (intervals := exact(model, rows, coverage)) is not None:
        return intervals
    errors = _held_out_errors(model)
    reach = conformal_bound(errors, coverage)
    if math.isinf(reach):
        most = math.floor(1e4 * len(errors) / (len(errors) + 1)) / 1e4
        message = (
            f"{len(errors)} held-out rows support a coverage of at most {most:g}. "
            'Lower "coverage", or train on more rows.'
        )
        raise Refusal("coverage_too_high", message, "coverage")
    if model.fit.score.link == "log":
        return np.outer(values, [max(1 - reach, 0), 1 + reach])
    return np.column_stack([values - reach, values + reach])


def plausible_classes(
    model: Model[Any], probabilities: Floats | None, coverage: float, rows: Rows | None = None
) -> Bools:
    """rows × classes. The likeliest class is always among them, so no set is empty."""
    if probabilities is None:
        raise _needs_validation()
    bound = conformal_bound(_held_out_errors(model), coverage)
    top = probabilities.max(1)
    plausible: Bools = (1 - probabilities <= bound) | (probabilities == top[:, None])
    if model.answer_rules > 1:
        # No class passes the bound, and the likeliest alone would more often be wrong than right.
        unsure = (1 - top > bound) & (top < 0.5)
        plausible[unsure] = _likeliest_up_to(probabilities[unsure], coverage)
        if rows is not None:
            plausible[Doubts(model).unfounded(rows)] = True
    return plausible


def _likeliest_up_to(probabilities: Floats, total: float) -> Bools:
    """The fewest classes whose probabilities reach `total`, and any that tie with the last of them.

    >>> _likeliest_up_to(np.array([[0.1, 0.4, 0.2, 0.3]]), 0.8).tolist()
    [[False, True, True, True]]
    """
    falling = -np.sort(-probabilities, axis=1)
    last = (falling.cumsum(axis=1)[:, :-1] < total).sum(axis=1, keepdims=True)
    return probabilities >= np.take_along_axis(falling, last, axis=1)


def conformal_bound(errors: Floats, coverage: float) -> float:
    """The ⌈(n + 1) · coverage⌉-th least of n rising errors, or infinity where they are too few.

    >>> conformal_bound(np.arange(1.0, 10.0), 0.9), conformal_bound(np.arange(1.0, 10.0), 0.95)
    (9.0, inf)
    """
    # Rounded, because 100 × 0.07 is a hair above 7.
    rank = max(1, math.ceil(round((len(errors) + 1) * coverage, 9)))
    return float(errors[rank - 1]) if rank <= len(errors) else math.inf


def _held_out_errors(model: Model[Any]) -> Floats:
    if model.assessment.nonconformity is None:
        raise _needs_validation()
    return model.assessment.nonconformity


def _needs_validation() -> Unsupported:
    message = (
        '"coverage" is measured on held-out rows, and this version has none. Train it with validation, on '
        "enough rows to hold some out. Only least-squares linear_regression gives intervals without."
    )
    return Unsupported("needs_validation", message, "coverage")
