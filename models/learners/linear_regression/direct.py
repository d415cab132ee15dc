"""The squared loss, solved from its sufficient statistics."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import scipy

from models.arrays import Floats
from models.features.encoder import Encoder
from models.features.overflow import target_too_large, term_too_large
from models.learners.inference import dropped_notices
from models.learners.learner import Training
from models.learners.linear_regression.ledger import Ledger, ledger_encoder, origin_for
from models.learners.linear_regression.params import UNTUNED, LinearRegressionParams
from models.learners.linear_regression.state import Leverage, LinearRegressionState, Noise
from models.learners.penalised import Findings, encoded, ladder_for
from models.model import Fit
from models.notices import Notice
from models.scores.linear import LinearScore
from models.solvers.least_squares import LeastSquares, RidgeFolds, solve_least_squares, value_at
from models.solvers.penalty_search import Tuning, walk_downhill
from models.summaries.gram import FIRST_TERM, TARGET, Gram, merge_each

MOST_LEDGER_TERMS = 1000
# The work, in multiplications, up to which the precise sums cost too little to be worth avoiding.
_CHEAP = 3e7


@dataclass(frozen=True, slots=True)
class Solved:
    """`gram` and `origin` are in the terms of `encoder`."""

    ledger: Ledger
    encoder: Encoder
    gram: Gram
    origin: Floats
    solution: LeastSquares
    l2: float

    @classmethod
    def of(cls, ledger: Ledger, l2: float, intercept: bool) -> Solved:
        # Without an intercept to stand for it, the first level needs its own term.
        view = ledger.view(drop_first=intercept and not l2)
        gram, origin = view.of(ledger.gram), ledger.origin[view.places]
        with np.errstate(over="ignore"):
            penalty = np.minimum(l2 * view.encoder.scale**2, 1e300)
        return cls(
            ledger, view.encoder, gram, origin, solve_least_squares(gram, origin, penalty, intercept), l2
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
    training: Training, full: Encoder, params: LinearRegressionParams, found: Findings, *, roughly: bool
) -> Solved:
    """`full` has a term for every level. Seven digits will do for a fit that is wanted only `roughly`."""
    encoder = ledger_encoder(training, full)
    origin = origin_for(training, encoder, intercept=params.intercept)
    l2, ledger = params.penalty, None
    if l2 is None and training.folds:
        folds = encoded(training, encoder).fold(partial(Gram.by_fold, origin, training.folds + 1), merge_each)
        ledger = finite(Ledger(encoder, origin, reduce(Gram.merge, folds)))
        l2 = found.of_tuning(_tune(training, ledger, folds, params.intercept), UNTUNED)
    elif l2 is None:
        l2 = found.of_tuning(None, UNTUNED)
    training.progress(0.5)
    if roughly or training.survey.rows * len(origin) * (len(origin) + 50) > _CHEAP:
        ledger = ledger or finite(Ledger.of(training, encoder, origin, precise=False))
        if (solved := Solved.of(ledger, l2, params.intercept)).is_accurate(roughly):
            return solved
    return Solved.of(finite(Ledger.of(training, encoder, origin, precise=True)), l2, params.intercept)


def finite(ledger: Ledger) -> Ledger:
    sums = np.abs(ledger.gram.sums.high)
    if (sums < 1e290 / max(ledger.gram.weight, 1)).all():
        return ledger
    largest = int(np.nan_to_num(sums.diagonal(), nan=np.inf).argmax())
    if largest < FIRST_TERM:
        raise target_too_large()
    raise term_too_large(ledger.encoder.terms()[largest - FIRST_TERM])


def _tune(training: Training, ledger: Ledger, folds: list[Gram], intercept: bool) -> Tuning | None:
    if sum(fold.weight > 0 for fold in folds) < 2:
        return None
    view = ledger.view(drop_first=False)
    error = RidgeFolds([view.of(fold) for fold in folds], view.encoder.scale, intercept).mean_squared_error
    ladder = ladder_for(training, view.encoder)
    if view.encoder.width > 200:
        return walk_downhill(ladder, error, training.deadline)
    return Tuning({l2: error(l2) for l2 in ladder.penalties})


def conclude(
    solved: Solved, params: LinearRegressionParams, found: Findings, *, stored: bool = True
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
        solved.ledger if stored and solved.ledger.encoder.width <= MOST_LEDGER_TERMS else None,
    )
    diagnostics = {"converged": True} | found.diagnostics
    return Fit(params.resolved(solved.l2), score, state, diagnostics, tuple(found.warnings))


def _assess(solved: Solved, intercept: bool, found: Findings) -> Noise | None:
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
        found.warnings.append(Notice("no_inference", message))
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
