"""What a model says of rows, as arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.features.rows import Rows
from models.model import Model
from models.notices import Refusal, Unsupported
from models.prediction.coverage import intervals_of, plausible_classes
from models.prediction.decisions import decide, has_margins, log_odds_factor, probabilities_in
from models.prediction.points import points_of
from models.prediction.top_reasons import TopReasons, centres_reasons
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
    reasons: int | None = None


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
    points: Floats | None = None
    reasons: TopReasons | None = None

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
    explanation, reasons, score = None, None, model.fit.score
    if options.explain or options.reasons:
        split = score.explain(rows, np.zeros(len(rows), np.intp))
        explanation = explain_prediction(score.link, split) if options.explain else None
        reasons = TopReasons.of(model, split, options.reasons) if options.reasons else None
    finite = _finite_rows(values, intervals, explanation, reasons.contributions if reasons else None)
    return Predictions(values, finite, intervals=intervals, explanation=explanation, reasons=reasons)


def _classes(model: Model[Any], rows: Rows, scores: Floats, options: Options) -> Predictions:
    shape, probabilities = model.fit.score, probabilities_in(model, scores)
    if options.threshold is not None:
        _check_threshold(model)
    classes = decide(scores, probabilities, model.target, options.threshold)
    output = classes if scores.shape[1] > 1 else np.zeros(len(rows), np.intp)
    score = scores[np.arange(len(rows)), output] if scores.shape[1] > 1 else scores[:, 0]
    distance = None
    if has_margins(model) and isinstance(shape, LinearScore):
        # With no weights there is no boundary to measure from.
        distance = score / np.where(shape.norms > 0, shape.norms, np.inf)[output]
    plausible = None
    if options.coverage is not None:
        plausible = plausible_classes(model, probabilities, options.coverage, rows)
    explanation, reasons, points = None, None, points_of(model, rows, score)
    centred = centres_reasons(model)
    if options.explain:
        explanation = _explain(model, rows, output, centred and model.answer_rules > 1)
        score = score - scores.mean(axis=1) if explanation.centred else score
    if options.reasons:
        split = explanation if explanation and explanation.centred == centred else None
        reasons = TopReasons.of(model, split or _explain(model, rows, output, centred), options.reasons)
    finite = _finite_rows(
        scores, probabilities, distance, explanation, points, reasons.contributions if reasons else None
    )
    unsure = likeliest = None
    if probabilities is not None and options.abstain_below is not None:
        unsure = probabilities.max(axis=1) < options.abstain_below
    if probabilities is not None and options.top is not None:
        likeliest = np.argsort(-probabilities, axis=1, kind="stable")[:, : options.top]
    return Predictions(
        *(score, finite, classes, probabilities, plausible, distance, None),
        *(explanation, unsure, likeliest, points, reasons),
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


def _explain(model: Model[Any], rows: Rows, output: Ints, centred: bool) -> Explanation:
    if centred and isinstance(model.fit.score, LinearScore | GaussianScore):
        return model.fit.score.explain_centred(rows, output)
    return model.fit.score.explain(rows, output)


def _check_threshold(model: Model[Any]) -> None:
    if len(model.target.classes) != 2:
        raise _needs_two_classes(f"has {len(model.target.classes)}")
    if log_odds_factor(model) is None:
        message = (
            '"threshold" cuts a probability, and an svm or perceptron trained without validation has none. '
            'Train it with validation, or cut its "score" yourself.'
        )
        raise Unsupported("needs_validation", message, "threshold")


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
