"""The squared loss by descent: for terms too many to solve directly, and for the gd and sgd solvers."""

from __future__ import annotations

import operator
from functools import partial

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats
from models.features.encoder import Encoder
from models.features.examples import Examples
from models.features.overflow import target_too_large
from models.learners.inference import too_wide_notice
from models.learners.learner import Training
from models.learners.linear_regression.direct import Solved, conclude
from models.learners.linear_regression.ledger import origin_for
from models.learners.linear_regression.params import UNTUNED, LinearRegressionParams
from models.learners.linear_regression.state import LinearRegressionState
from models.learners.penalised import Findings, Problem, ladder_for
from models.model import Fit
from models.scores.linear import LinearScore
from models.solvers.cross_validation import Search, tune
from models.solvers.descent import MOST_UNKNOWNS
from models.solvers.losses import Squared
from models.summaries.gram import TARGET


def fit_wide(
    training: Training, encoder: Encoder, params: LinearRegressionParams
) -> Fit[LinearRegressionState]:
    found, l2 = Findings(), params.penalty
    if l2 == 0:
        encoder = training.encoder(drop_first=params.intercept)
        found.warnings.append(too_wide_notice(encoder.width, MOST_UNKNOWNS))
    problem = Problem.of(training, encoder, Squared(), params.solver, intercept=params.intercept)
    start = _flat_start(problem, params.intercept)
    if l2 is None:
        tuning, weights = None, training.examples.fold(partial(_weigh_folds, training.folds), operator.add)
        if np.count_nonzero(weights) > 1:
            ladder = ladder_for(training, encoder)
            search = Search(
                problem.objective, start, ladder, weights[:-1], None, training.deadline, training.progress
            )
            tuning, warm = tune(search)
            start = warm if params.solver == "auto" else start
        l2 = found.of_tuning(tuning, UNTUNED)
    score = _descend(problem.changed(l2=l2), start, params, found)
    state = LinearRegressionState(float(score.intercept[0]) * params.intercept)
    return Fit(params.resolved(l2), score, state, found.diagnostics, tuple(found.warnings))


def fit_by_gradient(
    training: Training, solved: Solved, params: LinearRegressionParams, found: Findings
) -> Fit[LinearRegressionState]:
    """The statistics still choose the penalty, name dependent terms and give the standard errors."""
    problem = Problem.of(training, solved.encoder, Squared(), params.solver, intercept=params.intercept)
    problem = problem.changed(l2=solved.l2, free=solved.solution.kept)
    score = _descend(problem, _flat_start(problem, params.intercept), params, found)
    exact = conclude(solved, params, found, stored=training.stored)
    noise = exact.state.noise if found.diagnostics["converged"] else None
    state = replace(exact.state, intercept=float(score.intercept[0]) * params.intercept, noise=noise)
    return replace(exact, score=score, state=state)


def _flat_start(problem: Problem, intercept: bool) -> Floats:
    start = np.zeros((1 + problem.encoder.width, 1))
    start[0] = origin_for(problem.training, problem.encoder, intercept=intercept)[TARGET]
    return start


def _descend(problem: Problem, start: Floats, params: LinearRegressionParams, found: Findings) -> LinearScore:
    at_start = problem.objective.evaluate(start)[0]
    if not np.isfinite(at_start):
        raise target_too_large()
    # A fit that passes through every row has no relative tolerance to meet.
    descent = problem.solve(start, params.solver, enough=1e-20 * at_start)
    found.of_descent(descent.converged, descent.curve, params.solver)
    return problem.score(descent.theta)


def _weigh_folds(folds: int, chunk: Examples) -> Floats:
    return np.bincount(chunk.answers.fold, chunk.answers.weight, folds + 1).astype(float)
