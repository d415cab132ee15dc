"""Logistic regression: minimise Σ weight · log(1 + exp(-y(wᵀx + b))) + λ‖w‖², or its softmax form."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import structs
from pydantic import Field, model_validator

from models.arrays import Bools, Floats, require_shape
from models.features.examples import Encoded
from models.learners.coefficients import Coefficient, list_coefficients, with_test
from models.learners.learner import MOST_ROWS_PROPOSED as MOST_ROWS_PROPOSED
from models.learners.learner import (
    Learner,
    Outline,
    Params,
    Proposal,
    Training,
)
from models.learners.logistic_regression.mle import LogisticRegressionState, fit_mle
from models.learners.logistic_regression.online import curvature_at, family_of, update
from models.learners.penalised import L1, GlmProblem, check_l1, check_terms, penalty_grid_for
from models.learners.report import FitReport
from models.model import Fit, Model
from models.scores.linear import LinearScore
from models.solvers.cross_validation import PenaltySearch, tune
from models.solvers.grid_search import Tuning
from models.solvers.penalties import UNPENALISED as UNPENALISED
from models.solvers.penalties import Penalties

# The penalty where "auto" has too few rows to choose one: a prior of variance 1.
UNTUNED = 0.5
# Past this, `auto` leaves word pairs and characters to the SVM, which fits them far sooner.
_MOST_CLASSES_FOR_RICH_TEXT = 10


class LogisticRegressionParams(Params):
    """Minimises Σ log(1 + exp(−y(wᵀx + b))) + λ‖w‖², or its softmax form past two classes."""

    l2: Annotated[float, Field(ge=0, le=1e100)] | Literal["auto"] | None = Field(
        None,
        description='The penalty λ: "auto", the default, chooses it by cross-validation; 0 gives the MLE.',
    )
    l1: L1 = None
    prior_variance: Annotated[float, Field(ge=1e-100, le=1e100)] | None = Field(
        None, description="σ², the variance of a Gaussian prior on each weight. It sets λ = 1 / (2σ²)."
    )
    solver: Literal["auto", "gd", "sgd"] = Field(
        "auto", description="The fastest exact solver, gradient descent, or stochastic gradient descent."
    )

    @model_validator(mode="after")
    def _agree(self) -> LogisticRegressionParams:
        if self.prior_variance is not None and self.l2 is not None:
            raise ValueError('"l2" and "prior_variance" both set the penalty: give one of them')
        check_l1(self.l1, self.l2, self.solver)
        return self

    @property
    def penalty(self) -> float | None:
        """λ, or None where it is to be tuned."""
        if self.prior_variance is not None:
            return 1 / (2 * self.prior_variance)
        if self.l2 is None and self.l1 is not None:
            return 0.0
        return None if self.l2 == "auto" else self.l2

    @property
    def is_mle(self) -> bool:
        return self.penalty == 0 and not self.l1

    def resolved(self, l2: float) -> dict[str, object]:
        return {"l2": l2, "solver": self.solver}


def check(outline: Outline, params: LogisticRegressionParams) -> None:
    check_terms(outline, outputs=outline.classes if outline.classes > 2 else 1)


def fit(training: Training, params: LogisticRegressionParams) -> Fit[LogisticRegressionState]:
    found, l2, target = FitReport(), params.penalty, training.target
    problem = GlmProblem.of(
        training, training.encoder(drop_first=params.is_mle), family_of(target), params.solver
    )
    weigh = partial(_weigh, len(target.classes), training.folds + 1)
    weights = problem.objective.chunks.map_reduce(weigh, operator.add)
    shares = weights.sum(axis=1) / weights.sum()
    start = _intercept_only(shares, problem)
    l1 = {}
    if params.l1:
        theta, l1["l1"] = problem.changed(penalties=Penalties(l2 := l2 or 0.0)).solve_lasso(
            start, params.l1, found
        )
        state = LogisticRegressionState(training.survey.weight)
    elif l2 == 0:
        theta, state = fit_mle(problem, start, params.solver, shares, found)
    else:
        tuning = None
        if l2 is None:
            tuning, warm = _tune(problem, start, weights)
            l2, start = found.of_tuning(tuning, UNTUNED), warm if params.solver == "auto" else start
        descent = problem.changed(penalties=Penalties(l2)).solve(
            start, params.solver, None if tuning else shares
        )
        found.of_descent(descent.converged, descent.curve, params.solver)
        theta, state = descent.theta, LogisticRegressionState(training.survey.weight)
    if training.stored:
        state = structs.replace(state, curvature=curvature_at(problem, theta, l2))
    return Fit(
        params.resolved(l2) | l1, problem.score(theta), state, found.diagnostics, tuple(found.warnings)
    )


def _weigh(classes: int, folds: int, chunk: Encoded) -> Floats:
    """The weight of each class in each fold, the last being that of the rows never held out."""
    cells = chunk.targets.classes * folds + chunk.targets.fold
    return np.bincount(cells, chunk.targets.weight, classes * folds).reshape(classes, folds).astype(float)


def _intercept_only(shares: Floats, problem: GlmProblem) -> Floats:
    target, logs = problem.training.target, np.log(shares)
    theta = np.zeros((1 + problem.encoder.width, target.outputs))
    theta[0] = logs - logs.mean() if target.positive is None else 2 * logs[target.positive] - logs.sum()
    return theta


def _tune(problem: GlmProblem, start: Floats, weights: Floats) -> tuple[Tuning | None, Floats]:
    """A class whose rows are all in one fold is never held out: no fit without them could know it."""
    training, objective = problem.training, problem.objective
    confined = np.count_nonzero(weights, axis=1) < 2
    if confined.sum() > len(confined) - 2:
        return None, start
    if confined.any():
        objective = replace(objective, chunks=objective.chunks.map(partial(_in_no_fold, confined)))
    grid, shares = penalty_grid_for(training, problem.encoder), weights.sum(axis=1) / weights.sum()
    held_out = weights[~confined, :-1].sum(axis=0)
    return tune(PenaltySearch(objective, start, grid, held_out, shares, training.deadline, training.progress))


def _in_no_fold(confined: Bools, chunk: Encoded) -> Encoded:
    targets = chunk.targets
    return Encoded(chunk.design, replace(targets, fold=np.where(confined[targets.classes], -1, targets.fold)))


def describe(model: Model[LogisticRegressionState]) -> dict[str, Any]:
    score, state = model.fit.score, model.fit.state
    assert isinstance(score, LinearScore)
    described: dict[str, Any] = {"terms": _terms(model, score, state.errors)}
    if state.contrast_errors is not None:
        against_first = LinearScore(
            score.encoder, score.weights - score.weights[:, :1], score.bias - score.bias[0]
        )
        contrasts = _terms(model, against_first, state.contrast_errors)[1 + score.encoder.width :]
        described |= {"reference_class": model.target.labels[0], "contrasts": contrasts}
    return described


def _terms(
    model: Model[LogisticRegressionState], score: LinearScore, errors: Floats | None
) -> list[Coefficient]:
    size, dropped = 1 + score.encoder.width, set(model.fit.state.dropped)
    terms = [
        structs.replace(term, coefficient=None) if place % size - 1 in dropped else _with_odds(term)
        for place, term in enumerate(list_coefficients(score, model.target))
    ]
    if errors is None:
        return terms
    require_shape("errors", errors, size, score.outputs)
    return [
        with_test(t, error) if error else t for t, error in zip(terms, errors.T.ravel().tolist(), strict=True)
    ]


def _with_odds(term: Coefficient) -> Coefficient:
    if term.coefficient is None or term.coefficient > 700:
        return term
    return structs.replace(term, odds_ratio=math.exp(term.coefficient))


def _proposals(outline: Outline) -> Iterator[Proposal]:
    if outline.features:
        yield Proposal(30, {"l2": "auto"}, rich_text=outline.classes <= _MOST_CLASSES_FOR_RICH_TEXT)
    if outline.is_wide and outline.classes == 2:
        yield Proposal(35, {"l1": "auto"})


LEARNER = Learner(
    name="logistic_regression",
    task="classification",
    params=LogisticRegressionParams,
    state=LogisticRegressionState,
    check=check,
    fit=fit,
    describe=describe,
    update=update,
    title="Logistic regression",
    distributes=lambda params: params.solver != "sgd",
    proposals=_proposals,
    infers=lambda params: params.is_mle,
)
