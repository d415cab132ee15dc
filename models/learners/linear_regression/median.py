"""The absolute loss, which fits the median. Its solver needs every row at hand."""

from __future__ import annotations

import numpy as np

from models.arrays import Floats
from models.features.examples import Answers, Encoded
from models.learners.inference import dropped_notices
from models.learners.learner import Training, require_memory
from models.learners.linear_regression.direct import solve_directly
from models.learners.linear_regression.params import UNTUNED, LinearRegressionParams
from models.learners.linear_regression.state import LinearRegressionState
from models.learners.penalised import FEWER_TERMS, Findings, ladder_for, number_moments
from models.model import Fit
from models.notices import Refusal
from models.scores.linear import LinearScore
from models.solvers.absolute_loss import solve_absolute_loss
from models.solvers.descent import MOST_UNKNOWNS
from models.solvers.penalty_search import Ladder, Tuning, walk_downhill


def require_room(rows: int, terms: int, memory: int) -> None:
    way_out = f"{FEWER_TERMS} The squared loss has no such limit."
    if terms > MOST_UNKNOWNS:
        message = f"The absolute loss takes up to {MOST_UNKNOWNS:,} terms, and these are {terms:,}. {way_out}"
        raise Refusal("too_large_to_fit", message)
    what = f"The absolute loss on {rows:,} rows of {terms:,} terms"
    require_memory(8 * rows * (5 * terms + 40), memory, what, way_out)


def fit_median(training: Training, params: LinearRegressionParams) -> Fit[LinearRegressionState]:
    found, l2, encoder = Findings(), params.penalty, training.encoder(drop_first=False)
    require_room(training.survey.rows, encoder.width, training.memory)
    kept = np.ones(encoder.width, bool)
    if l2 == 0:
        squares = solve_directly(training, encoder, params, found, roughly=True)
        encoder, kept = squares.encoder, squares.solution.kept[1:]
        found.warnings += dropped_notices(
            [t for t, stays in zip(encoder.terms(), kept, strict=True) if not stays]
        )
    rows = Encoded.collect(training.encoded(encoder))
    centre, answers = number_moments(encoder)[0] * params.intercept, rows.answers
    x = rows.design.to_dense() - centre
    x /= encoder.scale
    x = x if kept.all() else x[:, kept]
    if l2 is None:
        distance = np.average(np.abs(answers.target - np.median(answers.target)), weights=answers.weight)
        ladder = ladder_for(training, encoder, 1 / (float(distance) or 1.0))
        l2 = found.of_tuning(_tune(training, x, answers, ladder, params.intercept), UNTUNED)
    fit = solve_absolute_loss(x, answers.target, answers.weight, l2, params.intercept, training.deadline)
    found.of_descent(fit.converged, fit.curve, "auto")
    weights = np.zeros(encoder.width)
    weights[kept] = fit.weights / encoder.scale[kept]
    bias = fit.intercept + (encoder.typical - centre) @ weights
    state = LinearRegressionState(
        float(fit.intercept - centre @ weights), tuple(np.flatnonzero(~kept).tolist())
    )
    score = LinearScore(encoder, weights[:, None], np.array([bias]))
    return Fit(params.resolved(l2), score, state, found.diagnostics, tuple(found.warnings))


def _tune(training: Training, x: Floats, answers: Answers, ladder: Ladder, intercept: bool) -> Tuning | None:
    y, weight = answers.target, answers.weight
    folds = np.unique(answers.fold)
    if len(folds) < 2:
        return None
    held = [answers.fold == fold for fold in folds if fold < training.folds]
    # Each fit starts afresh, so where one fold holds out plenty of rows it serves alone.
    held = held[:1] if held[0].sum() >= 5000 else held

    def mean_absolute_error(l2: float) -> float:
        total = 0.0
        for out in held:
            fit = solve_absolute_loss(x[~out], y[~out], weight[~out], l2, intercept, training.deadline)
            total += weight[out] @ np.abs(y[out] - x[out] @ fit.weights - fit.intercept)
        return float(total / sum(weight[out].sum() for out in held))

    return walk_downhill(ladder, mean_absolute_error, training.deadline)
