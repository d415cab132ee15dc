"""Poisson regression: minimise Σ weight · (exp(s) - y s) + λ‖w‖², where s = wᵀx + b."""

import operator
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from models.learners.coefficients import list_coefficients
from models.learners.learner import Learner, Params
from models.learners.penalised import GlmProblem, check_terms
from models.learners.report import FitReport
from models.model import Fit
from models.notices import Refusal
from models.solvers.penalties import Penalties


class PoissonParams(Params):
    """A log-linear model of counts."""

    l2: float = Field(0, ge=0, description="The penalty λ.")


@dataclass(frozen=True)
class Poisson:
    outputs = 1
    link = "log"
    max_curvature = 1.0

    def evaluate(self, scores, target, weight):
        mean = np.exp(scores)
        return float(weight @ (mean - target * scores)[0]), weight * (mean - target)

    def curvatures(self, scores):
        return np.exp(scores)


def fit(training, params):
    total, negative = training.examples.map_reduce(_totals, operator.add)
    if negative or not total:
        raise Refusal("wrong_target_type", "Counts must be 0 or more, and not all 0.")
    problem = GlmProblem.of(training, training.encoder(drop_first=not params.l2), Poisson(), "auto")
    start = np.zeros((1 + problem.encoder.width, 1))
    start[0] = np.log(total / training.survey.weight)
    descent, found = problem.changed(penalties=Penalties(params.l2)).solve(start, "auto"), FitReport()
    found.of_descent(descent.converged, descent.curve, "auto")
    score = problem.score(descent.theta)
    return Fit(params.model_dump(), score, None, found.diagnostics, tuple(found.warnings))


def _totals(chunk):
    return np.array([chunk.targets.weight @ chunk.targets.target, (chunk.targets.target < 0).sum()])


LEARNER = Learner(
    name="poisson",
    title="Poisson regression",
    task="regression",
    params=PoissonParams,
    state=None,
    check=lambda outline, _: check_terms(outline, outputs=1),
    fit=fit,
    describe=lambda model: {"terms": list_coefficients(model.fit.score, model.target)},
    distributes=lambda params: True,
)
