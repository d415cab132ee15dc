"""What a model says of rows, as arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.features.rows import Rows
from models.learners.table import LEARNERS
from models.model import Model
from models.notices import Refusal, Unsupported
from models.prediction.coverage import intervals_of, plausible_classes
from models.prediction.decisions import (
    classes_of,
    has_margins,
    log_odds_factor,
    positive_of,
    probabilities_of,
    sloped,
    slopes_of,
)
from models.scores.explanation import Explanation, explain_prediction
from models.scores.gaussian import GaussianScore
from models.scores.linear import LinearScore
from models.scores.shapes import responses


@dataclass(frozen=True, slots=True)
class Options:
    explain: bool = False
    threshold: float | None = None
    coverage: float | None = None
    top: int | None = None
    abstain_below: float | None = None


PLAIN = Options()


@dataclass(frozen=True, slots=True)
class Predictions:
    """One entry for each row. What the model lacks, or was not asked for, is None."""

    # A regression's prediction. Otherwise the score of the predicted class; of two, of `positive`.
    score: Floats
    # False where the arithmetic overflowed: nothing else in that row means anything.
    finite: Bools
    # Places in `target.classes`, and rows × classes.
    classes: Ints | None = None
    probabilities: Floats | None = None
    plausible: Bools | None = None
    distance: Floats | None = None
    intervals: Floats | None = None
    explanation: Explanation | None = None
    # Where the likeliest class is less likely than `abstain_below`. `classes` still names it.
    unsure: Bools | None = None
    # The places of the `top` likeliest classes, likeliest first.
    likeliest: Ints | None = None

    def require_finite(self, first_row: int = 1) -> None:
        if not self.finite.all():
            row = first_row + int(self.finite.argmin())
            raise Refusal("overflow", f"Row {row}: {OVERFLOW}", row=row)


OVERFLOW = "the prediction overflows, because a number is far too large. Check the row's values and units."


def predict(model: Model[Any], rows: Rows, options: Options = PLAIN) -> Predictions:
    """Refuses options that the model cannot honour, even of no rows; never a row."""
    if options.top is not None or options.abstain_below is not None:
        _require_probabilities(model, "abstain_below" if options.top is None else "top")
    with np.errstate(all="ignore"):
        scores = responses(model.fit.score, rows)
        if model.target.task == "regression":
            return _numbers(model, rows, scores[:, 0], options)
        return _classes(model, rows, scores, options)


def _numbers(model: Model[Any], rows: Rows, values: Floats, options: Options) -> Predictions:
    if options.threshold is not None:
        raise _needs_two_classes("predicts a number")
    intervals = None if options.coverage is None else intervals_of(model, rows, values, options.coverage)
    explanation, score = None, model.fit.score
    if options.explain:
        explanation = explain_prediction(score.link, score.explain(rows, np.zeros(len(rows), np.intp)))
    finite = _finite_rows(values, intervals, explanation)
    return Predictions(values, finite, intervals=intervals, explanation=explanation)


def _classes(model: Model[Any], rows: Rows, scores: Floats, options: Options) -> Predictions:
    shape, factor = model.fit.score, log_odds_factor(model)
    probabilities = None
    if factor is not None:
        probabilities = probabilities_of(sloped(scores, slopes_of(model)) * factor, model.target)
    if options.threshold is None:
        classes = classes_of(scores, model.target)
    else:
        classes = _cut(model, probabilities, options.threshold)
    output = classes if scores.shape[1] > 1 else np.zeros(len(rows), np.intp)
    score = scores[np.arange(len(rows)), output]
    distance = None
    if has_margins(model) and isinstance(shape, LinearScore):
        # With no weights there is no boundary to measure from.
        distance = score / np.where(shape.norms > 0, shape.norms, np.inf)[output]
    plausible = None
    if options.coverage is not None:
        plausible = plausible_classes(model, probabilities, options.coverage, rows)
    explanation = None
    if options.explain and _is_centred(model) and isinstance(shape, LinearScore | GaussianScore):
        explanation, score = shape.explain_centred(rows, output), score - scores.mean(axis=1)
    elif options.explain:
        explanation = shape.explain(rows, output)
    finite = _finite_rows(scores, probabilities, distance, explanation)
    unsure = likeliest = None
    if probabilities is not None and options.abstain_below is not None:
        unsure = probabilities.max(axis=1) < options.abstain_below
    if probabilities is not None and options.top is not None:
        likeliest = np.argsort(-probabilities, axis=1, kind="stable")[:, : options.top]
    return Predictions(
        score, finite, classes, probabilities, plausible, distance, None, explanation, unsure, likeliest
    )


def _require_probabilities(model: Model[Any], option: str) -> None:
    if model.target.task == "regression":
        message = f'"{option}" needs a model of classes, and this one predicts a number. Leave it out.'
        raise Refusal("needs_classes", message, option)
    if log_odds_factor(model) is None:
        message = (
            f'"{option}" goes by probabilities, and an svm or perceptron trained without validation has '
            "none. Train it with validation."
        )
        raise Unsupported("needs_validation", message, option)


def _is_centred(model: Model[Any]) -> bool:
    """A log likelihood is below 0 for the class that wins too. Of two classes, the score is a difference."""
    return model.answer_rules > 1 and model.target.outputs > 1 and LEARNERS[model.algorithm].sums_likelihoods


def _cut(model: Model[Any], probabilities: Floats | None, threshold: float) -> Ints:
    if len(model.target.classes) != 2:
        raise _needs_two_classes(f"has {len(model.target.classes)}")
    if probabilities is None:
        message = (
            '"threshold" cuts a probability, and an svm or perceptron trained without validation has none. '
            'Train it with validation, or cut its "score" yourself.'
        )
        raise Unsupported("needs_validation", message, "threshold")
    positive = positive_of(model.target)
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


def _needs_two_classes(instead: str) -> Refusal:
    message = f'"threshold" needs a model of two classes, and this one {instead}. Leave it out.'
    return Refusal("needs_two_classes", message, "threshold")


def _finite_rows(first: Floats, *others: Floats | Explanation | None) -> Bools:
    finite = np.ones(len(first), bool)
    for part in (first, *others):
        arrays = [part.base, *part.by_column.values()] if isinstance(part, Explanation) else [part]
        for array in arrays:
            if array is not None and not (entries := np.isfinite(array)).all():
                finite &= entries.reshape(len(first), -1).all(axis=1)
    return finite
