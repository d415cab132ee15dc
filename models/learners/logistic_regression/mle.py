"""The MLE: whether it exists, which terms it cannot identify, and the standard errors of the rest."""

from __future__ import annotations

import math
import operator
from functools import partial

import numpy as np
import scipy
from msgspec import Struct

from models.arrays import Bools, Floats
from models.features.examples import Encoded
from models.features.part import Term
from models.learners.coefficients import (
    INTERCEPT,
    TUNED_PENALTY,
    dropped_notices,
    name_terms,
    too_wide_notice,
)
from models.learners.likelihood import Covariance, independent_terms
from models.learners.penalised import GlmProblem, Solver
from models.learners.report import FitReport
from models.notices import Notice, Refusal
from models.solvers.descent import MOST_UNKNOWNS, has_hessian
from models.solvers.objective import Objective
from models.solvers.quasi_newton import Descent


class LogisticRegressionState(Struct, frozen=True):
    """`weight` is that of the rows learned so far. Only an MLE has standard errors.

    Standard errors are (1 + terms) × outputs, the intercept's first, with 0 for one that is not known.
    Past two classes, `contrast_errors` are those of each class's weights less the first class's.
    """

    weight: float
    dropped: tuple[int, ...] = ()
    errors: Floats | None = None
    contrast_errors: Floats | None = None
    # For learning online: the diagonal of the objective's Hessian, in the shape of `errors`.
    curvature: Floats | None = None

    def __post_init__(self) -> None:
        for errors in (self.errors, self.contrast_errors):
            if errors is not None and (errors.ndim != 2 or (errors < 0).any()):
                raise ValueError("standard errors are out of range")
        if self.curvature is not None and not (self.curvature.ndim == 2 and self.curvature.min() > 0):
            raise ValueError("the curvature must be above 0")
        if not self.weight > 0:
            raise ValueError("the weight must be above 0")


def fit_mle(
    problem: GlmProblem, start: Floats, solver: Solver, shares: Floats, found: FitReport
) -> tuple[Floats, LogisticRegressionState]:
    free = independent_terms(problem)
    problem, terms = problem.changed(free=free), [INTERCEPT, *problem.encoder.terms()]
    found.warnings += dropped_notices([terms[place] for place in np.flatnonzero(~free)])
    # Under this loss every row is on its own side, which proves that the classes are separable.
    separated = math.log(2) * problem.objective.chunks.map_reduce(_least_weight, min) * (1 - 1e-6)
    exact = problem.solve(start, "auto", shares, enough=separated)
    weight, dropped = problem.objective.size.weight, tuple(np.flatnonzero(~free[1:]).tolist())
    # Rows of one fold may be separable where all are not, and their boundary can still be scored.
    if exact.curve[-1] <= separated and problem.training.stored:
        message = (
            "The classes are completely separable, so no maximum-likelihood fit exists: the weights would"
            ' grow without end. Set "l2" to "auto" or to a number above 0.'
        )
        raise Refusal("separable", message, remedy=TUNED_PENALTY)
    descent = exact if solver == "auto" else problem.solve(start, solver, enough=separated)
    found.of_descent(descent.converged, descent.curve, solver)
    if not problem.training.stored:
        return descent.theta, LogisticRegressionState(weight, dropped)
    _assess(problem.objective, descent, shares, found)
    if not has_hessian(problem.objective):
        found.warnings.append(too_wide_notice(problem.objective.unknowns, MOST_UNKNOWNS))
        found.warnings += _separation_notices(terms, _lacking_a_class(problem, len(shares)))
        return descent.theta, LogisticRegressionState(weight)
    covariance = Covariance.of(problem, exact.theta, found)
    found.warnings += _separation_notices(terms, covariance.diverging)
    if problem.training.errors != "plain":
        found.diagnostics["likelihood_ratio_p_value"] = None
    if not descent.converged:
        return descent.theta, LogisticRegressionState(weight, dropped)
    if len(shares) == 2:
        return descent.theta, LogisticRegressionState(weight, dropped, covariance.errors(covariance.roots))
    roots = np.concatenate([np.zeros_like(covariance.roots[:1]), covariance.roots])
    errors = map(covariance.errors, (roots - roots.mean(axis=0), roots))
    return descent.theta, LogisticRegressionState(weight, dropped, *errors)


def _least_weight(chunk: Encoded) -> float:
    return float(chunk.targets.weight.min(initial=np.inf))


def _assess(objective: Objective, descent: Descent, shares: Floats, found: FitReport) -> None:
    rows, outputs = objective.size.weight, len(shares) - 1
    deviance, null_deviance = 2 * descent.curve[-1], 2 * rows * float(scipy.special.entr(shares).sum())
    rank = int(objective.free.sum()) * outputs
    gain = max(null_deviance - deviance, 0.0)
    found.diagnostics |= {
        "rank": rank,
        "log_likelihood": -deviance / 2,
        "deviance": deviance,
        "null_deviance": null_deviance,
        "pseudo_r2": gain / null_deviance,
        "likelihood_ratio_p_value": float(scipy.special.chdtrc(rank - outputs, gain))
        if rank > outputs
        else None,
        "aic": deviance + 2 * rank,
        "bic": deviance + math.log(rows) * rank,
    }


def _lacking_a_class(problem: GlmProblem, classes: int) -> Bools:
    """Without a Hessian, only the plainest case is found: a word or level that some class never has."""
    totals = problem.objective.chunks.map_reduce(partial(_class_totals, classes), operator.add)
    sparse = np.arange(problem.encoder.width) >= problem.objective.size.dense_terms
    return np.append(False, sparse & (totals == 0).any(axis=1))


def _class_totals(classes: int, chunk: Encoded) -> Floats:
    return chunk.design.transposed_times((chunk.targets.classes[:, None] == np.arange(classes)) * 1.0)


def _separation_notices(terms: list[Term], diverging: Bools) -> list[Notice]:
    named = [terms[place] for place in np.flatnonzero(diverging) if place]
    if not named:
        return []
    message = (
        f"Partial separation: some rows are told apart perfectly by {name_terms(named)}. The likeliest"
        " weights there are infinite, so those shown are only large, and have no standard errors."
        ' Set "l2" to "auto" or to a number above 0.'
    )
    return [Notice("partial_separation", message, named[0].columns[0], TUNED_PENALTY)]
