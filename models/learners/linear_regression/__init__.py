"""Linear regression: minimise Σ weight · (y - wᵀx - b)² + λ‖w‖², or the same with |y - wᵀx - b|."""

from models.learners.learner import Learner, Outline, Training
from models.learners.linear_regression.direct import MOST_LEDGER_TERMS, conclude, solve_directly
from models.learners.linear_regression.feedback import update
from models.learners.linear_regression.iterative import fit_by_gradient, fit_wide
from models.learners.linear_regression.leverage import describe, influence, intervals
from models.learners.linear_regression.median import fit_median, require_room
from models.learners.linear_regression.params import LinearRegressionParams
from models.learners.linear_regression.state import LinearRegressionState
from models.learners.penalised import Findings, check_terms
from models.model import Fit
from models.solvers.descent import MOST_UNKNOWNS


def check(outline: Outline, params: LinearRegressionParams) -> None:
    check_terms(outline, outputs=1)
    if params.loss == "absolute":
        require_room(outline.rows, outline.terms, outline.memory)


def fit(training: Training, params: LinearRegressionParams) -> Fit[LinearRegressionState]:
    if params.loss == "absolute":
        return fit_median(training, params)
    encoder, found = training.encoder(drop_first=False), Findings()
    # A penalised fit gains no inference from the statistics, so it forms them only if it can keep them.
    if encoder.width >= MOST_UNKNOWNS or (params.penalty != 0 and encoder.width > MOST_LEDGER_TERMS):
        return fit_wide(training, encoder, params)
    solved = solve_directly(training, encoder, params, found, roughly=not training.stored)
    if params.solver != "auto":
        return fit_by_gradient(training, solved, params, found)
    return conclude(solved, params, found, stored=training.stored)


LEARNER = Learner(
    name="linear_regression",
    task="regression",
    params=LinearRegressionParams,
    state=LinearRegressionState,
    check=check,
    fit=fit,
    describe=describe,
    update=update,
    intervals=intervals,
    influence=influence,
)
