"""Logistic regression: minimise Σ weight · log(1 + exp(-y(wᵀx + b))) + λ‖w‖², or its softmax form."""

import operator
from dataclasses import replace
from functools import partial

import numpy as np

from models.arrays import Bools, Floats
from models.features.examples import Encoded
from models.learners.learner import Learner, Outline, Training
from models.learners.logistic_regression.description import describe
from models.learners.logistic_regression.feedback import update
from models.learners.logistic_regression.likelihood import fit_likeliest
from models.learners.logistic_regression.params import UNTUNED, LogisticRegressionParams
from models.learners.logistic_regression.state import LogisticRegressionState
from models.learners.penalised import Findings, Problem, check_terms, ladder_for
from models.model import Fit
from models.solvers.cross_validation import Search, tune
from models.solvers.losses import Logistic, Softmax
from models.solvers.penalty_search import Tuning


def check(outline: Outline, params: LogisticRegressionParams) -> None:
    check_terms(outline, outputs=outline.classes if outline.classes > 2 else 1)


def fit(training: Training, params: LogisticRegressionParams) -> Fit[LogisticRegressionState]:
    found, l2, target = Findings(), params.penalty, training.target
    loss = Softmax(target.outputs) if target.positive is None else Logistic(target.positive)
    problem = Problem.of(training, training.encoder(drop_first=l2 == 0), loss, params.solver)
    weigh = partial(_weigh, len(target.classes), training.folds + 1)
    weights = problem.objective.chunks.fold(weigh, operator.add)
    shares = weights.sum(axis=1) / weights.sum()
    start = _knowing_only(shares, problem)
    if l2 == 0:
        theta, state = fit_likeliest(problem, start, params.solver, shares, found)
    else:
        tuning = None
        if l2 is None:
            tuning, warm = _tune(problem, start, weights)
            l2, start = found.of_tuning(tuning, UNTUNED), warm if params.solver == "auto" else start
        descent = problem.changed(l2=l2).solve(start, params.solver, None if tuning else shares)
        found.of_descent(descent.converged, descent.curve, params.solver)
        theta, state = descent.theta, LogisticRegressionState(training.survey.weight)
    return Fit(params.resolved(l2), problem.score(theta), state, found.diagnostics, tuple(found.warnings))


def _weigh(classes: int, folds: int, chunk: Encoded) -> Floats:
    """The weight of each class in each fold, the last being that of the rows never held out."""
    cells = chunk.answers.classes * folds + chunk.answers.fold
    return np.bincount(cells, chunk.answers.weight, classes * folds).reshape(classes, folds).astype(float)


def _knowing_only(shares: Floats, problem: Problem) -> Floats:
    """The best fit that uses no term."""
    target, logs = problem.training.target, np.log(shares)
    theta = np.zeros((1 + problem.encoder.width, target.outputs))
    theta[0] = logs - logs.mean() if target.positive is None else 2 * logs[target.positive] - logs.sum()
    return theta


def _tune(problem: Problem, start: Floats, weights: Floats) -> tuple[Tuning | None, Floats]:
    """A class whose rows are all in one fold is never held out: no fit without them could know it."""
    training, objective = problem.training, problem.objective
    confined = np.count_nonzero(weights, axis=1) < 2
    if confined.sum() > len(confined) - 2:
        return None, start
    if confined.any():
        objective = replace(objective, chunks=objective.chunks.map(partial(_in_no_fold, confined)))
    ladder, shares = ladder_for(training, problem.encoder), weights.sum(axis=1) / weights.sum()
    held_out = weights[~confined, :-1].sum(axis=0)
    return tune(Search(objective, start, ladder, held_out, shares, training.deadline, training.progress))


def _in_no_fold(confined: Bools, chunk: Encoded) -> Encoded:
    answers = chunk.answers
    return Encoded(chunk.design, replace(answers, fold=np.where(confined[answers.classes], -1, answers.fold)))


LEARNER = Learner(
    name="logistic_regression",
    task="classification",
    params=LogisticRegressionParams,
    state=LogisticRegressionState,
    check=check,
    fit=fit,
    describe=describe,
    update=update,
)
