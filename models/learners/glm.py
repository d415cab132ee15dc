"""A generalised linear model: minimise Σ weight · deviance(y, μ) + l2‖w‖² + l1‖w‖₁, with log μ = wᵀx + b.

An exposure e multiplies μ. The solvers see y / e under the weight e^(2 - power), which has the same deviance.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Struct, structs
from pydantic import Field, model_validator

from models.arrays import Floats, Ints, require_shape
from models.chunks import LocalChunks
from models.features.design import Design
from models.features.examples import Encoded, Examples
from models.features.part import target_too_large
from models.learners.coefficients import (
    INTERCEPT,
    TUNED_PENALTY,
    dropped_notices,
    list_coefficients,
    name_terms,
    too_wide_notice,
    with_test,
)
from models.learners.learner import Feedback, Learner, Outline, Proposal, Training, Updated
from models.learners.likelihood import Covariance, independent_terms
from models.learners.log_link import (
    LogLinkParams,
    check_target,
    family_for,
    family_proposed,
    require_in_range,
    variance_power,
)
from models.learners.penalised import L1, GlmProblem, check_l1, check_terms, fold_weights, penalty_grid_for
from models.learners.report import FitReport
from models.model import Fit, Model
from models.notices import Notice, Refusal, Remedy, Unsupported
from models.scores.linear import LinearScore
from models.solvers.cholesky import plain_inverse_factor
from models.solvers.cross_validation import PenaltySearch, tune
from models.solvers.descent import MOST_UNKNOWNS, has_hessian
from models.solvers.families import Deviance
from models.solvers.lasso import OverRows, Quadratic, minimise_lasso
from models.solvers.objective import Objective, Size, scores_of
from models.solvers.penalties import Penalties
from models.solvers.quasi_newton import SolverOptions

UNTUNED = 1.0
MOST_TERMS_KEPT = 1000
# Counts that vary this much more than Poisson's do make its standard errors a fifth too small.
_OVERDISPERSED = 1.5


class GlmParams(LogLinkParams):
    """Minimises Σ deviance(y, μ) + l2·‖w‖² + l1·‖w‖₁, where log μ = wᵀx + b + log exposure."""

    family: Literal["auto", "poisson", "gamma", "tweedie"] = Field(
        "auto",
        description="`poisson` for counts, `gamma` for amounts above 0, `tweedie` for amounts that may be 0. "
        "By default whichever of these the target is.",
    )
    l2: Annotated[float, Field(ge=0, le=1e100)] | Literal["auto"] = Field(
        0, description='The ridge penalty, or "auto" to choose it by cross-validation.'
    )
    l1: L1 = None

    @model_validator(mode="after")
    def _agree(self) -> GlmParams:
        check_l1(self.l1, self.l2)
        return self


class GlmState(Struct, frozen=True):
    """`errors` are the intercept's and the terms', with 0 for one that is not known.

    `gradient` and `hessian` are the deviance's, over the constant and the terms less their typical values.
    """

    dropped: tuple[int, ...] = ()
    errors: Floats | None = None
    gradient: Floats | None = None
    hessian: Floats | None = None


def check(outline: Outline, params: GlmParams) -> None:
    check_terms(outline, outputs=1)
    check_target(outline, params.family)


def fit(training: Training, params: GlmParams) -> Fit[GlmState]:
    found, encoder = FitReport(), training.encoder(drop_first=not (params.l2 or params.l1))
    extremes: Floats = training.examples.map_reduce(_extremes, np.maximum)
    least, most, fractions = extremes * [-1, 1, 1]
    name = params.family if params.family != "auto" else family_for(least, most, not fractions)
    require_in_range(training.target, name, least, most)
    if most > 1e100:
        raise target_too_large()
    resolved = params.resolved(name)
    power = variance_power(resolved) or 1.0
    problem = GlmProblem.of(training, encoder, Deviance(power), "auto")
    if training.exposure:
        problem = problem.changed(chunks=problem.objective.chunks.map(partial(_per_unit, power)))
    total, weight, positive = problem.objective.chunks.map_reduce(_totals, operator.add)
    start = np.zeros((1 + encoder.width, 1))
    start[0] = math.log(total / weight)
    l2, state = params.l2, GlmState()
    if l2 == "auto":
        held_out, tuning = fold_weights(training), None
        if np.count_nonzero(held_out) > 1:
            unit = (total / weight) ** (2 - power) * weight / training.survey.weight
            grid, search = penalty_grid_for(training, encoder, unit), (training.deadline, training.progress)
            tuning, start = tune(PenaltySearch(problem.objective, start, grid, held_out[:-1], None, *search))
        l2 = found.of_tuning(tuning, UNTUNED)
    problem, resolved["l2"] = problem.changed(penalties=Penalties(l2)), l2
    if params.l1:
        theta, resolved["l1"] = problem.solve_lasso(start, params.l1, found)
    else:
        problem = problem if l2 else problem.changed(free=independent_terms(problem))
        descent = problem.solve(start, "auto", np.array([weight - positive, positive]).clip(1e-9) / weight)
        found.of_descent(descent.converged, descent.curve, "auto")
        theta = descent.theta
    at = _around(problem, theta) if training.stored and encoder.width <= MOST_TERMS_KEPT else None
    if training.stored and not (l2 or params.l1):
        state = _inference(problem, start, theta, at if power == 1 else None, name, found)
    if at:
        shift = np.eye(len(theta))
        shift[1:, 0] = problem.centre - encoder.typical
        state = structs.replace(state, gradient=shift @ at.gradient, hessian=shift @ at.matrix @ shift.T)
    return Fit(
        resolved,
        problem.score(theta).exposed_to(training.exposure),
        state,
        found.diagnostics,
        tuple(found.warnings),
    )


def _extremes(chunk: Examples) -> Floats:
    """-least, most, and whether any has a fraction: of two chunks, the larger of each holds for both."""
    target = chunk.targets.target
    return np.array([-target.min(initial=np.inf), target.max(initial=-np.inf), (target % 1).any()])


def _per_unit(power: float, chunk: Encoded) -> Encoded:
    targets = chunk.targets
    if (exposure := targets.exposure) is None:
        return chunk
    weight = targets.weight * exposure ** (2 - power)
    return Encoded(
        chunk.design, replace(targets, target=targets.target / exposure, weight=weight, exposure=None)
    )


def _totals(chunk: Encoded) -> Floats:
    weight, target = chunk.targets.weight, chunk.targets.target
    return np.array([weight @ target, weight.sum(), weight @ (target > 0)])


def _inference(
    problem: GlmProblem, null: Floats, theta: Floats, at: Quadratic | None, family: str, found: FitReport
) -> GlmState:
    objective, terms = problem.objective, [INTERCEPT, *problem.encoder.terms()]
    found.warnings += dropped_notices([terms[place] for place in np.flatnonzero(~objective.free)])
    dropped, rank = tuple(np.flatnonzero(~objective.free[1:]).tolist()), int(objective.free.sum())
    left = problem.training.survey.weight - rank
    pearson = objective.chunks.map_reduce(
        partial(_pearson, objective.loss, objective.origin, theta), operator.add
    )
    dispersion = pearson / left if left > 0 else None
    found.diagnostics |= {
        "rank": rank,
        "deviance": at.value if at else objective.evaluate(theta)[0],
        "null_deviance": objective.evaluate(null)[0],
        "dispersion": dispersion,
    }
    if not has_hessian(objective):
        found.warnings.append(too_wide_notice(objective.unknowns, MOST_UNKNOWNS))
        return GlmState()
    covariance = Covariance.of(problem, theta, found, at)
    if diverging := [terms[place] for place in np.flatnonzero(covariance.diverging) if place]:
        message = (
            f"The target is 0 in every row that {name_terms(diverging)} sets apart, so the likeliest"
            ' mean there is 0, and no finite coefficient gives it. Merge rare levels, or set "l2" to "auto".'
        )
        found.warnings.append(Notice("partial_separation", message, diverging[0].columns[0], TUNED_PENALTY))
    if dispersion is None or not found.diagnostics["converged"]:
        return GlmState(dropped)
    # The deviance's Hessian is twice the information. A sandwich has the same factor in its filling.
    scale = 1.0 if problem.training.errors != "plain" else 2.0 if family == "poisson" else 2 * dispersion
    if family == "poisson" and problem.training.errors == "plain" and dispersion > _OVERDISPERSED:
        message = (
            f"The counts vary {dispersion:.3g} times as much as Poisson counts would, so the standard errors "
            'and p-values are too small. Set "errors" to "robust".'
        )
        found.warnings.append(Notice("plain_errors", message, None, Remedy("train", {"errors": "robust"})))
    return GlmState(dropped, covariance.errors(covariance.roots)[:, 0] * math.sqrt(scale))


def _pearson(loss: Any, origin: Floats, theta: Floats, chunk: Encoded) -> float:
    mean, targets = np.exp(scores_of(chunk.design, origin, theta)[0]), chunk.targets
    return float(targets.weight @ ((targets.target - mean) ** 2 / np.maximum(mean**loss.power, 1e-300)))


def _around(problem: GlmProblem, theta: Floats) -> Quadratic:
    rows = OverRows(replace(problem.objective, penalties=Penalties(), free=np.ones(len(theta), bool)))
    return Quadratic(theta, *rows.evaluate(theta), rows.hessian(theta, np.arange(len(theta))))


@dataclass(frozen=True)
class _Joined:
    """The earlier rows' model of the objective, and some further rows."""

    earlier: Quadratic
    rows: OverRows

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        (value, gradient), (more, slopes) = self.earlier.evaluate(theta), self.rows.evaluate(theta)
        return value + more, gradient + slopes

    def hessian(self, theta: Floats, places: Ints) -> Floats:
        return self.earlier.hessian(theta, places) + self.rows.hessian(theta, places)


def update(model: Model[GlmState], feedback: Feedback) -> Updated[GlmState]:
    """Near a refit: the earlier rows are known by their deviance's gradient and Hessian at the last fit."""
    state, params, score = model.fit.state, GlmParams(**model.fit.params), model.fit.score
    assert isinstance(score, LinearScore)
    if state.gradient is None or state.hessian is None:
        message = f"A glm can learn and forget with up to {MOST_TERMS_KEPT:,} terms. Train this one again."
        raise Unsupported("unsupported", message)
    fitted, targets, power = score.fitted, feedback.examples.targets, variance_power(model.fit.params) or 1.0
    require_in_range(model.target, params.family, targets.target.min(), math.inf, targets)
    encoder, theta = fitted.encoder, np.vstack([fitted.bias, fitted.weights])
    require_shape("gradient", state.gradient, *theta.shape)
    design, size = encoder.encode(feedback.examples.rows).to_dense() - encoder.typical, len(theta)
    chunks = LocalChunks.of([_per_unit(power, Encoded(Design(design), targets))])
    scale, everything = np.append(0, encoder.scale), np.arange(size)
    free, measure = np.ones(size, bool), Size(len(design), float(targets.weight.sum()), size - 1, size - 1)
    rows = OverRows(Objective(chunks, Deviance(power), np.zeros(size - 1), scale, scale, free, measure))
    earlier, ridge = Quadratic(theta, 1.0, state.gradient, state.hessian), 2 * float(params.l2) * scale**2

    def with_rows(sign: int, theta: Floats) -> Quadratic:
        gradient = earlier.evaluate(theta)[1] + sign * rows.evaluate(theta)[1]
        return Quadratic(theta, 1.0, gradient, earlier.matrix + sign * rows.hessian(theta, everything))

    earlier = with_rows(-1, theta) if feedback.forget else earlier
    cost = float(params.l1 or 0) * scale
    cost[1 + np.array(state.dropped, np.intp)] = np.inf
    whole = Quadratic(theta, 1.0, earlier.gradient + ridge[:, None] * theta, earlier.matrix + np.diag(ridge))
    if (
        feedback.forget
        and plain_inverse_factor(whole.matrix + 1e-6 * np.diag(state.hessian.diagonal() + 1e-300)) is None
    ):
        message = "The model cannot have learned these rows: it holds less evidence than they would take out."
        raise Refusal("cannot_forget", message)
    options = SolverOptions(patience=1, tolerance=1e-14)
    theta = minimise_lasso(whole if feedback.forget else _Joined(whole, rows), cost, theta, options).theta
    after = with_rows(0 if feedback.forget else 1, theta)
    score = LinearScore(encoder, theta[1:], theta[0], "log").exposed_to(model.exposure)
    state = GlmState(state.dropped, None, after.gradient, after.matrix)
    return Updated(Fit(model.fit.params, score, state), model.target, exact=False)


def describe(model: Model[GlmState]) -> dict[str, Any]:
    score, state = model.fit.score, model.fit.state
    assert isinstance(score, LinearScore)
    terms = list_coefficients(score, model.target)
    for place in state.dropped:
        terms[1 + place] = structs.replace(terms[1 + place], coefficient=None, relativity=None)
    if state.errors is not None:
        terms = [
            with_test(t, error) if error else t for t, error in zip(terms, state.errors.tolist(), strict=True)
        ]
    return {"link": "log", "terms": terms}


def _proposals(outline: Outline) -> Iterator[Proposal]:
    """Ahead of least squares, so that a tie goes to the model that predicts nothing below 0."""
    if family := family_proposed(outline):
        yield Proposal(5, {"family": family, "l2": "auto" if outline.features else 0})


LEARNER = Learner(
    name="glm",
    task="regression",
    params=GlmParams,
    state=GlmState,
    check=check,
    fit=fit,
    describe=describe,
    update=update,
    title="Counts and amounts (GLM)",
    distributes=lambda params: True,
    forgets=True,
    proposals=_proposals,
    infers=lambda params: not (params.l1 or params.l2),
    takes_exposure=lambda params: True,
)
