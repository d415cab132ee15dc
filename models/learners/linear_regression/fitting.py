"""The three ways to fit: from the sufficient statistics, by descent, and, for the median, on all rows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial, reduce
from typing import Annotated, Literal

import numpy as np
import scipy
from msgspec.structs import replace
from pydantic import Field, model_validator

from models.arrays import Floats
from models.features.encoder import Encoder
from models.features.examples import Encoded, Targets
from models.features.part import target_too_large, term_too_large
from models.learners.coefficients import TUNED_PENALTY, dropped_notices, too_wide_notice
from models.learners.learner import Params, Training, offered, require_memory
from models.learners.linear_regression.statistics import (
    Leverage,
    LinearRegressionState,
    Noise,
    SufficientStatistics,
    origin_for,
    statistics_encoder,
)
from models.learners.penalised import (
    FEWER_TERMS,
    L1,
    GlmProblem,
    check_l1,
    encoded,
    fold_weights,
    number_moments,
    penalty_grid_for,
)
from models.learners.report import FitReport
from models.model import Fit
from models.notices import Notice, Refusal
from models.scores.linear import LinearScore
from models.solvers.absolute_loss import solve_absolute_loss
from models.solvers.cross_validation import PenaltySearch, tune
from models.solvers.descent import MOST_UNKNOWNS
from models.solvers.families import Squared
from models.solvers.grid_search import Grid, PenaltyGrid, Tuning, search_grid, walk_downhill
from models.solvers.least_squares import LeastSquares, RidgeFolds, solve_least_squares, value_at
from models.solvers.penalties import Penalties
from models.summaries.gram import FIRST_TERM, TARGET, Gram, merge_each

# The penalty where "auto" has too few rows to choose one.
UNTUNED = 1.0
Variance = Annotated[float, Field(ge=1e-100, le=1e100)]
MOST_TERMS_KEPT = 1000
# The work, in multiplications, up to which the precise sums cost too little to be worth avoiding.
_CHEAP = 3e7


class LinearRegressionParams(Params):
    """Minimises Σ(y − wᵀx − b)² + λ‖w‖²."""

    l2: Annotated[float, Field(ge=0, le=1e200)] | Literal["auto"] | None = Field(
        None,
        description="The penalty λ: 0 for least squares, which is the default, a number for ridge, "
        'or "auto" to choose it by cross-validation.',
    )
    l1: L1 = None
    prior_variance: Variance | None = Field(
        None, description="τ², the variance of a Gaussian prior on each weight. It sets λ = σ² / τ²."
    )
    noise_variance: Variance | None = Field(
        None, description="σ², the variance of the target about the line. It goes with prior_variance."
    )
    intercept: bool = Field(
        True,
        description="False sends the fit through the origin.",
        json_schema_extra=offered("Fit an intercept"),
    )
    solver: Literal["auto", "gd", "sgd"] = Field(
        "auto", description="The fastest exact solver, gradient descent, or stochastic gradient descent."
    )
    loss: Literal["squared", "absolute"] = Field(
        "squared",
        description='"absolute" fits the median instead of the mean, for data with outliers.',
        json_schema_extra=offered("Aim at", squared="The mean", absolute="The median"),
    )

    @model_validator(mode="after")
    def _agree(self) -> LinearRegressionParams:
        if (self.prior_variance is None) != (self.noise_variance is None):
            raise ValueError('"prior_variance" and "noise_variance" set the penalty together: give both')
        if self.prior_variance is not None and self.l2 is not None:
            raise ValueError('"l2" and "prior_variance" both set the penalty: give one of them')
        check_l1(self.l1, self.l2, self.solver)
        if self.loss == "absolute" and self.l1:
            raise ValueError('"l1" goes with the squared loss')
        if self.loss == "absolute" and self.solver != "auto":
            raise ValueError('the absolute loss has a solver of its own: leave "solver" out')
        if self.loss == "absolute" and self.prior_variance is not None:
            raise ValueError('"noise_variance" describes Gaussian noise: with the absolute loss, give "l2"')
        return self

    @property
    def penalty(self) -> float | None:
        """λ, or None where it is to be tuned."""
        if self.prior_variance is not None and self.noise_variance is not None:
            return self.noise_variance / self.prior_variance
        return None if self.l2 == "auto" else self.l2 or 0.0

    def resolved(self, l2: float) -> dict[str, object]:
        return {"l2": l2, "intercept": self.intercept, "solver": self.solver, "loss": self.loss}


@dataclass(frozen=True, slots=True)
class Solved:
    """`gram` and `origin` are in the terms of `encoder`."""

    statistics: SufficientStatistics
    encoder: Encoder
    gram: Gram
    origin: Floats
    solution: LeastSquares
    l2: float

    @classmethod
    def of(cls, statistics: SufficientStatistics, l2: float, intercept: bool) -> Solved:
        # Without an intercept to stand for it, the first level needs its own term.
        view = statistics.view(drop_first=intercept and not l2)
        gram, origin = view.of(statistics.gram), statistics.origin[view.places]
        with np.errstate(over="ignore"):
            penalty = np.minimum(l2 * view.encoder.scale**2, 1e300)
        return cls(
            statistics, view.encoder, gram, origin, solve_least_squares(gram, origin, penalty, intercept), l2
        )

    @property
    def dropped(self) -> tuple[int, ...]:
        return tuple(np.flatnonzero(~self.solution.kept[1:]).tolist())

    def is_accurate(self, roughly: bool) -> bool:
        """Whether sums in plain doubles were enough. They cannot tell a dependent term from a near one."""
        if not self.solution.kept[1:][self.gram.lengths[FIRST_TERM:] > 0].all():
            return False
        if roughly or self.l2:
            return self.solution.error < 1e-7
        noise_is_seen = self.solution.residual_squares > 1e6 * self.gram.rounding[TARGET] ** 2
        return self.solution.error < 1e-10 and noise_is_seen


def solve_directly(
    training: Training, full: Encoder, params: LinearRegressionParams, found: FitReport, *, roughly: bool
) -> Solved:
    """`full` has a term for every level. Seven digits will do for a fit that is wanted only `roughly`."""
    encoder = statistics_encoder(training, full)
    origin = origin_for(training, encoder, intercept=params.intercept)
    l2, statistics = params.penalty, None
    if l2 is None and training.folds:
        folds = encoded(training, encoder).map_reduce(
            partial(Gram.by_fold, origin, training.folds + 1), merge_each
        )
        statistics = finite(SufficientStatistics(encoder, origin, reduce(Gram.merge, folds)))
        l2 = found.of_tuning(_tune(training, statistics, folds, params.intercept), UNTUNED)
    elif l2 is None:
        l2 = found.of_tuning(None, UNTUNED)
    training.progress(0.5)
    if roughly or training.survey.rows * len(origin) * (len(origin) + 50) > _CHEAP:
        statistics = statistics or finite(SufficientStatistics.of(training, encoder, origin, precise=False))
        if (solved := Solved.of(statistics, l2, params.intercept)).is_accurate(roughly):
            return solved
    return Solved.of(
        finite(SufficientStatistics.of(training, encoder, origin, precise=True)), l2, params.intercept
    )


def finite(statistics: SufficientStatistics) -> SufficientStatistics:
    sums = np.abs(statistics.gram.sums.high)
    if (sums < 1e290 / max(statistics.gram.weight, 1)).all():
        return statistics
    largest = int(np.nan_to_num(sums.diagonal(), nan=np.inf).argmax())
    if largest < FIRST_TERM:
        raise target_too_large()
    raise term_too_large(statistics.encoder.terms()[largest - FIRST_TERM])


def _tune(
    training: Training, statistics: SufficientStatistics, folds: list[Gram], intercept: bool
) -> Tuning | None:
    if sum(fold.weight > 0 for fold in folds) < 2:
        return None
    view = statistics.view(drop_first=False)
    error = RidgeFolds([view.of(fold) for fold in folds], view.encoder.scale, intercept).mean_squared_error
    grid = penalty_grid_for(training, view.encoder)
    if view.encoder.width > 200:
        return walk_downhill(grid, error, training.deadline)
    return search_grid(Grid(grid.penalties), error, math.inf)


def conclude(
    solved: Solved, params: LinearRegressionParams, found: FitReport, *, stored: bool = True
) -> Fit[LinearRegressionState]:
    encoder, origin, solution = solved.encoder, solved.origin, solved.solution
    bias = value_at(solution.coefficients, origin, encoder.typical)
    score = LinearScore(encoder, solution.coefficients.high[1:, None].copy(), np.array([bias]))
    noise = None if solved.l2 else _assess(solved, params.intercept, found)
    if solved.dropped:
        terms = encoder.terms()
        found.warnings += dropped_notices([terms[place] for place in solved.dropped])
    state = LinearRegressionState(
        value_at(solution.coefficients, origin, np.zeros(encoder.width)),
        solved.dropped,
        Leverage(origin[FIRST_TERM:], solution.root) if stored else None,
        noise,
        solved.statistics if stored and solved.statistics.encoder.width <= MOST_TERMS_KEPT else None,
    )
    diagnostics = {"converged": True} | found.diagnostics
    return Fit(params.resolved(solved.l2), score, state, diagnostics, tuple(found.warnings))


def _assess(solved: Solved, intercept: bool, found: FitReport) -> Noise | None:
    """A row of weight 2 counts as two rows. Through the origin, R² and F compare with predicting 0."""
    gram, squares, rank = solved.gram, solved.solution.residual_squares, int(solved.solution.kept.sum())
    rows, left = gram.weight, round(gram.weight - rank, 9)
    total = float(gram.variances[TARGET] * rows if intercept else gram.sums.high[TARGET, TARGET])
    unexplained = min(squares / total, 1.0) if total else None
    found.diagnostics |= {"rank": rank, "r2": None if unexplained is None else 1 - unexplained}
    if left <= 0:
        message = (
            f"{rows:g} rows, counted by weight, are too few to measure the noise about {rank} coefficients,"
            ' so there are no standard errors. Add rows, use fewer terms, or set "l2".'
        )
        found.warnings.append(Notice("no_inference", message, None, TUNED_PENALTY))
        return None
    slopes = rank - intercept
    f = max(total - squares, 0) / slopes / (squares / left) if slopes and squares else None
    likelihood = -rows / 2 * (math.log(2 * math.pi * squares / rows) + 1) if squares else None
    found.diagnostics |= {
        "degrees_of_freedom": left,
        "residual_std_error": math.sqrt(squares / left),
        "adjusted_r2": None if unexplained is None else 1 - unexplained * (rows - intercept) / left,
        "f_statistic": f,
        "f_p_value": None if f is None else float(scipy.special.fdtrc(slopes, left, f)),
        "log_likelihood": likelihood,
        "aic": None if likelihood is None else 2 * rank - 2 * likelihood,
        "bic": None if likelihood is None else math.log(rows) * rank - 2 * likelihood,
    }
    return Noise(squares / left, left)


def fit_wide(
    training: Training, encoder: Encoder, params: LinearRegressionParams
) -> Fit[LinearRegressionState]:
    found, l2 = FitReport(), params.penalty
    if l2 == 0:
        encoder = training.encoder(drop_first=params.intercept)
        found.warnings.append(too_wide_notice(encoder.width, MOST_UNKNOWNS))
    problem = GlmProblem.of(training, encoder, Squared(), params.solver, intercept=params.intercept)
    start = flat_start(problem, params.intercept)
    if l2 is None:
        tuning, weights = None, fold_weights(training)
        if np.count_nonzero(weights) > 1:
            grid = penalty_grid_for(training, encoder)
            search = PenaltySearch(
                problem.objective, start, grid, weights[:-1], None, training.deadline, training.progress
            )
            tuning, warm = tune(search)
            start = warm if params.solver == "auto" else start
        l2 = found.of_tuning(tuning, UNTUNED)
    score = _descend(problem.changed(penalties=Penalties(l2)), start, params, found)
    state = LinearRegressionState(float(score.intercept[0]) * params.intercept)
    return Fit(params.resolved(l2), score, state, found.diagnostics, tuple(found.warnings))


def fit_by_gradient(
    training: Training, solved: Solved, params: LinearRegressionParams, found: FitReport
) -> Fit[LinearRegressionState]:
    """The statistics still choose the penalty, name dependent terms and give the standard errors."""
    problem = GlmProblem.of(training, solved.encoder, Squared(), params.solver, intercept=params.intercept)
    problem = problem.changed(penalties=Penalties(solved.l2), free=solved.solution.kept)
    score = _descend(problem, flat_start(problem, params.intercept), params, found)
    exact = conclude(solved, params, found, stored=training.stored)
    noise = exact.state.noise if found.diagnostics["converged"] else None
    state = replace(exact.state, intercept=float(score.intercept[0]) * params.intercept, noise=noise)
    return replace(exact, score=score, state=state)


def flat_start(problem: GlmProblem, intercept: bool) -> Floats:
    start = np.zeros((1 + problem.encoder.width, 1))
    start[0] = origin_for(problem.training, problem.encoder, intercept=intercept)[TARGET]
    return start


def _descend(
    problem: GlmProblem, start: Floats, params: LinearRegressionParams, found: FitReport
) -> LinearScore:
    at_start = problem.objective.evaluate(start)[0]
    if not np.isfinite(at_start):
        raise target_too_large()
    # A fit that passes through every row has no relative tolerance to meet.
    descent = problem.solve(start, params.solver, enough=1e-20 * at_start)
    found.of_descent(descent.converged, descent.curve, params.solver)
    return problem.score(descent.theta)


def require_room(rows: int, terms: int, memory: int) -> None:
    way_out = f"{FEWER_TERMS} The squared loss has no such limit."
    if terms > MOST_UNKNOWNS:
        message = f"The absolute loss takes up to {MOST_UNKNOWNS:,} terms, and these are {terms:,}. {way_out}"
        raise Refusal("too_large_to_fit", message)
    what = f"The absolute loss on {rows:,} rows of {terms:,} terms"
    require_memory(8 * rows * (5 * terms + 40), memory, what, way_out)


def fit_median(training: Training, params: LinearRegressionParams) -> Fit[LinearRegressionState]:
    found, l2, encoder = FitReport(), params.penalty, training.encoder(drop_first=False)
    require_room(training.survey.rows, encoder.width, training.memory)
    kept = np.ones(encoder.width, bool)
    if l2 == 0:
        squares = solve_directly(training, encoder, params, found, roughly=True)
        encoder, kept = squares.encoder, squares.solution.kept[1:]
        found.warnings += dropped_notices(
            [t for t, stays in zip(encoder.terms(), kept, strict=True) if not stays]
        )
    rows = Encoded.collect(training.encoded(encoder))
    centre, targets = number_moments(encoder)[0] * params.intercept, rows.targets
    x = rows.design.to_dense() - centre
    x /= encoder.scale
    x = x if kept.all() else x[:, kept]
    if l2 is None:
        distance = np.average(np.abs(targets.target - np.median(targets.target)), weights=targets.weight)
        grid = penalty_grid_for(training, encoder, 1 / (float(distance) or 1.0))
        l2 = found.of_tuning(_tune_median(training, x, targets, grid, params.intercept), UNTUNED)
    fit = solve_absolute_loss(x, targets.target, targets.weight, l2, params.intercept, training.deadline)
    found.of_descent(fit.converged, fit.curve, "auto")
    weights = np.zeros(encoder.width)
    weights[kept] = fit.weights / encoder.scale[kept]
    bias = fit.intercept + (encoder.typical - centre) @ weights
    state = LinearRegressionState(
        float(fit.intercept - centre @ weights), tuple(np.flatnonzero(~kept).tolist())
    )
    score = LinearScore(encoder, weights[:, None], np.array([bias]))
    return Fit(params.resolved(l2), score, state, found.diagnostics, tuple(found.warnings))


def _tune_median(
    training: Training, x: Floats, targets: Targets, grid: PenaltyGrid, intercept: bool
) -> Tuning | None:
    y, weight = targets.target, targets.weight
    folds = np.unique(targets.fold)
    if len(folds) < 2:
        return None
    held = [targets.fold == fold for fold in folds if fold < training.folds]
    # Each fit starts afresh, so where one fold holds out plenty of rows it serves alone.
    held = held[:1] if held[0].sum() >= 5000 else held

    def mean_absolute_error(l2: float) -> float:
        total = 0.0
        for out in held:
            fit = solve_absolute_loss(x[~out], y[~out], weight[~out], l2, intercept, training.deadline)
            total += weight[out] @ np.abs(y[out] - x[out] @ fit.weights - fit.intercept)
        return float(total / sum(weight[out].sum() for out in held))

    return walk_downhill(grid, mean_absolute_error, training.deadline)
