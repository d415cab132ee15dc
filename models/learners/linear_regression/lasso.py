"""Least squares with an L1 penalty: from the sufficient statistics or, if those are large, by passes."""

from __future__ import annotations

from functools import partial, reduce

import numpy as np

from models.arrays import Floats
from models.features.encoder import Encoder
from models.features.examples import Encoded
from models.learners.learner import Training
from models.learners.linear_regression.fitting import (
    MOST_TERMS_KEPT,
    LinearRegressionParams,
    finite,
    flat_start,
)
from models.learners.linear_regression.statistics import (
    LinearRegressionState,
    SufficientStatistics,
    View,
    origin_for,
    statistics_encoder,
)
from models.learners.penalised import UNTUNED_L1, GlmProblem, encoded
from models.learners.report import FitReport
from models.model import Fit
from models.scores.linear import LinearScore
from models.solvers.families import Squared
from models.solvers.lasso import Fold, Quadratic, minimise_lasso, tune_lasso
from models.solvers.penalties import Penalties
from models.solvers.quasi_newton import SolverOptions
from models.summaries.gram import CONSTANT, FIRST_TERM, TARGET, Gram, merge_each


def fit_lasso(
    training: Training, full: Encoder, params: LinearRegressionParams
) -> Fit[LinearRegressionState]:
    found, l2, encoder = FitReport(), params.penalty or 0.0, statistics_encoder(training, full)
    assert params.l1
    if encoder.width > MOST_TERMS_KEPT:
        problem = GlmProblem.of(training, full, Squared(), "auto", intercept=params.intercept)
        start = flat_start(problem, params.intercept)
        theta, used = problem.changed(penalties=Penalties(l2)).solve_lasso(start, params.l1, found)
        return _fit_of(problem.score(theta), params, used, found, None)
    origin, count = (
        origin_for(training, encoder, intercept=params.intercept),
        training.folds * (params.l1 == "auto"),
    )
    by_fold = partial(Gram.by_fold, origin, count + 1) if count else partial(_as_one_fold, origin)
    grams = encoded(training, encoder).map_reduce(by_fold, merge_each)
    statistics = finite(SufficientStatistics(encoder, origin, reduce(Gram.merge, grams)))
    l1 = params.l1
    if l1 == "auto":
        view, tuning = statistics.view(drop_first=False), None
        if sum(gram.weight > 0 for gram in grams) > 1:
            sums, total = (
                [view.of(gram).sums.high for gram in grams[:-1] if gram.weight],
                view.of(statistics.gram).sums.high,
            )
            folds = [_fold(view, total, held, l2) for held in sums]
            whole, cost = _squares(view, total, l2), _unit_cost(view, params)
            tuning = tune_lasso(whole, folds, cost, _only_constant(total, params), training.deadline)[0]
        l1 = found.of_tuning(tuning, UNTUNED_L1, "l1")
    return solve_lasso(statistics, params, l1, found)


def _as_one_fold(origin: Floats, chunk: Encoded) -> list[Gram]:
    return [Gram.of(origin, chunk)]


def _squares(view: View, sums: Floats, l2: float) -> Quadratic:
    matrix = 2 * (sums[CONSTANT:, CONSTANT:] + np.diag(l2 * np.append(0, view.encoder.scale) ** 2))
    return Quadratic(
        np.zeros((len(matrix), 1)), float(sums[TARGET, TARGET]), -2 * sums[CONSTANT:, [TARGET]], matrix
    )


def _fold(view: View, total: Floats, held: Floats, l2: float) -> Fold:
    own, weight = _squares(view, held, 0), float(held[CONSTANT, CONSTANT])
    share = 1 - weight / float(total[CONSTANT, CONSTANT])
    return Fold(_squares(view, total - held, l2), share, lambda theta: max(own.evaluate(theta)[0], 0), weight)


def _unit_cost(view: View, params: LinearRegressionParams) -> Floats:
    return np.append(0 if params.intercept else np.inf, view.encoder.scale)


def _only_constant(sums: Floats, params: LinearRegressionParams) -> Floats:
    theta = np.zeros((len(sums) - CONSTANT, 1))
    theta[0] = params.intercept * sums[CONSTANT, TARGET] / sums[CONSTANT, CONSTANT]
    return theta


def solve_lasso(
    statistics: SufficientStatistics, params: LinearRegressionParams, l1: float, found: FitReport
) -> Fit[LinearRegressionState]:
    view = statistics.view(drop_first=False)
    sums, origin = view.of(statistics.gram).sums.high, statistics.origin[view.places]
    squares, options = _squares(view, sums, params.penalty or 0.0), SolverOptions(patience=1, tolerance=1e-15)
    descent = minimise_lasso(squares, l1 * _unit_cost(view, params), _only_constant(sums, params), options)
    found.of_descent(descent.converged, descent.curve, "auto")
    constant, weights = np.vsplit(descent.theta, [1])
    bias = origin[TARGET] + constant[0] + (view.encoder.typical - origin[FIRST_TERM:]) @ weights
    return _fit_of(LinearScore(view.encoder, weights, bias), params, l1, found, statistics)


def _fit_of(
    score: LinearScore,
    params: LinearRegressionParams,
    l1: float,
    found: FitReport,
    statistics: SufficientStatistics | None,
) -> Fit[LinearRegressionState]:
    state = LinearRegressionState(float(score.intercept[0]) * params.intercept, ledger=statistics)
    resolved = params.resolved(params.penalty or 0.0) | {"l1": l1}
    diagnostics = found.diagnostics | {"terms_kept": int(np.count_nonzero(score.weights))}
    return Fit(resolved, score, state, diagnostics, tuple(found.warnings))
