"""Linear regression: minimise Σ weight · (y - wᵀx - b)² + λ‖w‖², or the same with |y - wᵀx - b|."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy
from msgspec.structs import replace

from models.arrays import Floats, require_shape
from models.chunks import Chunks
from models.features.category_terms import CategoryTerms
from models.features.design import Design
from models.features.encoder import Encoder
from models.features.examples import Encoded, Examples
from models.features.growth import grow_encoder, places_in
from models.features.number_terms import NumberTerms as NumberTerms
from models.features.rows import Rows
from models.learners.coefficients import list_coefficients, with_test
from models.learners.learner import (
    MOST_ROWS_PROPOSED,
    Feedback,
    Influence,
    Learner,
    Outline,
    Proposal,
    Training,
    Updated,
)
from models.learners.likelihood import sandwich
from models.learners.linear_regression.fitting import (
    MOST_TERMS_KEPT,
    LinearRegressionParams,
    Solved,
    conclude,
    finite,
    fit_by_gradient,
    fit_median,
    fit_wide,
    require_room,
    solve_directly,
)
from models.learners.linear_regression.lasso import fit_lasso, solve_lasso
from models.learners.linear_regression.statistics import Leverage, LinearRegressionState, SufficientStatistics
from models.learners.penalised import check_terms, number_moments
from models.learners.report import FitReport
from models.model import Fit, Model
from models.notices import Notice, Refusal, Unsupported
from models.scores.linear import LinearScore
from models.solvers.cholesky import plain_inverse_factor
from models.solvers.descent import MOST_UNKNOWNS
from models.summaries.gram import CONSTANT, FIRST_TERM, Gram
from models.summaries.products import scaled_rows, squared, with_leading

# A sum that forgetting brings within this share of what it was is taken to be 0.
_NOTHING = 1e-11
_DIGITS_LOST = Notice(
    "precision_lost",
    "Rows that were forgotten held numbers so much larger than the rest that the statistics have lost"
    " digits. Train again for an exact fit.",
)
_ROWS_AT_ONCE = 4096


def check(outline: Outline, params: LinearRegressionParams) -> None:
    check_terms(outline, outputs=1)
    if params.loss == "absolute":
        require_room(outline.rows, outline.terms, outline.memory)


def fit(training: Training, params: LinearRegressionParams) -> Fit[LinearRegressionState]:
    if params.loss == "absolute":
        return fit_median(training, params)
    encoder, found = training.encoder(drop_first=False), FitReport()
    if params.l1:
        return fit_lasso(training, encoder, params)
    # A penalised fit gains no inference from the statistics, so it forms them only if it can keep them.
    if encoder.width >= MOST_UNKNOWNS or (params.penalty != 0 and encoder.width > MOST_TERMS_KEPT):
        return fit_wide(training, encoder, params)
    solved = solve_directly(training, encoder, params, found, roughly=not training.stored)
    if params.solver != "auto":
        return _with_sandwich(training, fit_by_gradient(training, solved, params, found))
    return _with_sandwich(training, conclude(solved, params, found, stored=training.stored))


def _with_sandwich(training: Training, fit: Fit[LinearRegressionState]) -> Fit[LinearRegressionState]:
    score, leverage, found = fit.score, fit.state.leverage, FitReport(fit.diagnostics, list(fit.warnings))
    if not (leverage and fit.state.noise and isinstance(score, LinearScore)):
        return fit
    chunks, slopes = training.encoded(score.encoder), partial(_weighted_residuals, score)
    root = sandwich(training, chunks, leverage.origin, leverage.root, slopes, found)
    state = fit.state
    if training.errors != "plain":
        state = replace(state, sandwich=_errors_of(root, leverage.origin))
        found.diagnostics |= {"f_statistic": None, "f_p_value": None}
    return Fit(fit.params, score, state, found.diagnostics, tuple(found.warnings))


def _weighted_residuals(score: LinearScore, chunk: Encoded) -> Floats:
    centred, split = with_leading(chunk.design, score.encoder.typical, 1.0), chunk.design.dense.shape[1]
    constant = score.bias - score.encoder.typical[split:] @ score.weights[split:]
    return chunk.targets.weight * (
        centred.times(np.vstack([constant, score.weights])).T - chunk.targets.target
    )


def _errors_of(root: Floats, origin: Floats) -> Floats:
    return np.asarray(np.linalg.norm([np.append(1, -origin) @ root, *root[1:]], axis=1))


def update(model: Model[LinearRegressionState], feedback: Feedback) -> Updated[LinearRegressionState]:
    params, statistics = LinearRegressionParams(**model.fit.params), model.fit.state.ledger
    if params.loss == "absolute":
        message = "The absolute loss keeps no statistics to learn or forget with. The squared loss does."
        raise Unsupported("unsupported", message)
    if statistics is None:
        raise _too_wide()
    statistics = _grown(statistics, model, feedback)
    examples = feedback.examples
    rows = Gram.precise(
        statistics.origin, Encoded(statistics.encoder.encode(examples.rows), examples.targets)
    )
    statistics = (
        _without(statistics, rows)
        if feedback.forget
        else replace(statistics, gram=statistics.gram.merge(rows))
    )
    exact = _has_nine_digits(finite(statistics))
    found = FitReport(warnings=[] if exact else [_DIGITS_LOST])
    if params.l1:
        fit = solve_lasso(statistics, params, float(params.l1), found)
    else:
        fit = conclude(Solved.of(statistics, params.penalty or 0.0, params.intercept), params, found)
    if model.fit.state.sandwich is not None:
        # They need the rows themselves, and plain errors must not take their place.
        diagnostics = fit.diagnostics | {"f_statistic": None, "f_p_value": None}
        fit = replace(fit, state=replace(fit.state, sandwich=np.zeros(1)), diagnostics=diagnostics)
    # A refit would weigh every word anew, which takes the rows themselves.
    keeps_old_idf = any(column.type == "text" for column in model.features)
    return Updated(fit, model.target, exact and not keeps_old_idf)


def _with_leverage(model: Model[LinearRegressionState]) -> Fit[LinearRegressionState]:
    params, state = LinearRegressionParams(**model.fit.params), model.fit.state
    if params.l1 or state.ledger is None:
        return model.fit
    solved = Solved.of(state.ledger, params.penalty or 0.0, params.intercept)
    return replace(
        model.fit, state=replace(state, leverage=Leverage(solved.origin[FIRST_TERM:], solved.solution.root))
    )


def _has_nine_digits(statistics: SufficientStatistics) -> bool:
    gram = statistics.gram
    # A column that is constant has no length of its own to compare with.
    constant = 1e-9 * np.maximum(np.abs(statistics.origin), 1)
    return bool((gram.rounding <= np.where(gram.lengths > 0, 3e-5 * gram.lengths, constant)).all())


def _too_wide() -> Unsupported:
    message = (
        f"A linear regression keeps the statistics to learn and forget with for up to {MOST_TERMS_KEPT:,}"
        " terms, and this one needs more. Train it again on all the rows, or with fewer levels and words."
    )
    return Unsupported("unsupported", message)


def _grown(
    statistics: SufficientStatistics, model: Model[LinearRegressionState], feedback: Feedback
) -> SufficientStatistics:
    encoder = grow_encoder(statistics.encoder, model.features, feedback.examples, statistics.gram.weight)
    if encoder.width == statistics.encoder.width:
        # Rows that bring no term may still bring a spelling.
        return statistics if feedback.forget else replace(statistics, encoder=encoder)
    if feedback.forget:
        known = set(statistics.encoder.terms())
        term = next(term for term in encoder.terms() if term not in known)
        raise _never_learned(f'no row that it learned had "{term.name}"', term.columns[0])
    if encoder.width > MOST_TERMS_KEPT:
        raise _too_wide()
    places = np.append(range(FIRST_TERM), FIRST_TERM + places_in(statistics.encoder, encoder))
    origin = np.zeros(FIRST_TERM + encoder.width)
    origin[places] = statistics.origin
    return SufficientStatistics(encoder, origin, statistics.gram.placed(places, len(origin)))


def _without(statistics: SufficientStatistics, rows: Gram) -> SufficientStatistics:
    before, after = statistics.gram, statistics.gram.without(rows)
    if after.weight <= _NOTHING * before.weight:
        message = "Forgetting these rows would leave the model with none. Delete the model instead."
        raise Refusal("cannot_forget", message)
    counted = np.ones(statistics.encoder.width, bool)
    for part, span in statistics.encoder.spans:
        counted[span] = not part.measures
    had, left = (gram.sums.high[CONSTANT, FIRST_TERM:] for gram in (before, after))
    for place in np.flatnonzero(counted & (left < -_NOTHING * had)):
        term = statistics.encoder.terms()[place]
        raise _never_learned(f'fewer rows that it learned had "{term.name}"', term.columns[0])
    # Sums of squares and products of real rows have no negative variance in any direction.
    lengths = np.hypot(before.lengths, rows.lengths)
    lengths[lengths == 0] = 1
    scaled = after.sums.high / lengths[:, None] / lengths
    if plain_inverse_factor(scaled + _NOTHING * np.eye(len(lengths))) is None:
        raise _never_learned("taking them out would leave a negative variance")
    return replace(statistics, gram=after).keeping(~counted | (left > _NOTHING * had))


def _never_learned(cause: str, column: str | None = None) -> Refusal:
    message = f"The model cannot have learned these rows: {cause}. Send them exactly as they were learned."
    return Refusal("cannot_forget", message, column)


def _parts(model: Model[LinearRegressionState]) -> tuple[LinearScore, Leverage | None]:
    score, leverage = model.fit.score, model.fit.state.leverage
    assert isinstance(score, LinearScore)
    if leverage:
        require_shape("origin", leverage.origin, score.encoder.width)
    return score, leverage


def describe(model: Model[LinearRegressionState]) -> dict[str, Any]:
    (score, leverage), state = _parts(model), model.fit.state
    intercept, *slopes = list_coefficients(score, model.target)
    dropped = set(state.dropped)
    is_rebased = any(isinstance(part, CategoryTerms) and part.is_rebased for part in score.encoder.parts)
    terms = [intercept if is_rebased else replace(intercept, coefficient=state.intercept)]
    terms += [replace(term, coefficient=None) if at in dropped else term for at, term in enumerate(slopes)]
    if state.sandwich is not None:
        if state.sandwich.any():
            terms = [
                with_test(term, error) for term, error in zip(terms, state.sandwich.tolist(), strict=True)
            ]
    elif leverage and state.noise:
        errors = _errors_of(leverage.root, leverage.origin) * np.sqrt(state.noise.variance)
        freedom = state.noise.degrees_of_freedom
        terms = [with_test(term, error, freedom) for term, error in zip(terms, errors.tolist(), strict=True)]
    return {"terms": terms if model.fit.params.get("intercept", True) else terms[1:]}


def intervals(model: Model[LinearRegressionState], rows: Rows, coverage: float) -> Floats | None:
    """ŷ ± t · s · √(1 + xᵀ(XᵀX)⁻¹x), which is exact under Gaussian noise."""
    (score, leverage), noise = _parts(model), model.fit.state.noise
    if leverage is None or noise is None:
        return None
    design, spreads = score.encoder.encode(rows), np.empty(len(rows))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        span = slice(start, start + _ROWS_AT_ONCE)
        whitened = with_leading(design.take(span), leverage.origin, 1.0).times(leverage.root)
        spreads[span] = np.sqrt(noise.variance * (1 + np.square(whitened).sum(axis=1)))
    reach = scipy.special.stdtrit(noise.degrees_of_freedom, (1 + coverage) / 2) * spreads
    bounds: Floats = score.scores(rows) + reach[:, None] * [-1, 1]
    return bounds


def influence(
    model: Model[LinearRegressionState], row: Rows, top: int, training_rows: Callable[[], Chunks[Examples]]
) -> list[Influence]:
    """The prediction is Σ sᵢyᵢ, where sᵢ = weightᵢ xᵀ(XᵀX + λD)⁻¹xᵢ. These are the rows of largest |sᵢ|."""
    (score, leverage), params = _parts(model), LinearRegressionParams(**model.fit.params)
    if params.loss == "absolute":
        message = "A median is not a weighted sum of the training rows. The squared loss gives influence."
        raise Unsupported("unsupported", message)
    if params.l1:
        raise Unsupported(
            "unsupported", 'A lasso is not a weighted sum of the training rows. A fit without "l1" is.'
        )
    encoder, examples = score.encoder, training_rows()
    origin = leverage.origin if leverage else number_moments(encoder)[0] * params.intercept
    own = with_leading(encoder.encode(row), origin, float(params.intercept)).to_dense()[0]
    if leverage:
        direction = leverage.root @ (own @ leverage.root)
    else:
        direction = _solve_by_passes(examples, encoder, origin, params, own)
    return examples.map_reduce(
        partial(_weightiest, encoder, origin, direction, top), partial(Influence.weightiest, top)
    )


def _weightiest(
    encoder: Encoder, origin: Floats, direction: Floats, top: int, chunk: Examples
) -> list[Influence]:
    targets = chunk.targets
    shares = targets.weight * with_leading(encoder.encode(chunk.rows), origin, 1.0).times(direction)
    return Influence.of_shares(shares, targets, top)


def _solve_by_passes(
    examples: Chunks[Examples], encoder: Encoder, origin: Floats, params: LinearRegressionParams, own: Floats
) -> Floats:
    """By conjugate gradients, for a model too wide to keep its inverse."""
    designs = examples.map(partial(_weighted_design, encoder, origin, params.intercept)).cache()
    penalty = np.append(0, (params.penalty or 0.0) * encoder.scale**2)
    diagonal = designs.map_reduce(_column_squares, operator.add) + penalty
    linear_map = partial(scipy.sparse.linalg.LinearOperator, (len(own), len(own)), dtype=float)
    system = linear_map(lambda v: designs.map_reduce(partial(_square_times, v), operator.add) + penalty * v)
    scaling = linear_map(lambda v: v / np.where(diagonal > 0, diagonal, 1))
    direction, unfinished = scipy.sparse.linalg.cg(system, own, rtol=1e-10, maxiter=2000, M=scaling)
    if unfinished:
        message = (
            'The training rows do not settle this prediction, so it has no split. Train with "l2" above 0.'
        )
        raise Refusal("not_determined", message)
    return np.asarray(direction)


def _weighted_design(encoder: Encoder, origin: Floats, intercept: bool, chunk: Examples) -> Design:
    return scaled_rows(
        with_leading(encoder.encode(chunk.rows), origin, float(intercept)), np.sqrt(chunk.targets.weight)
    )


def _column_squares(design: Design) -> Floats:
    return squared(design).transposed_times(np.ones(len(design)))


def _square_times(vector: Floats, design: Design) -> Floats:
    return design.transposed_times(design.times(vector))


def _proposals(outline: Outline) -> Iterator[Proposal]:
    if (not outline.of_type("text") and outline.terms < outline.rows) or not outline.features:
        yield Proposal(10, {"l2": 0.0})
    if outline.features:
        yield Proposal(20, {"l2": "auto"}, rich_text=True)
    if outline.is_wide:
        yield Proposal(25, {"l1": "auto"})
    if outline.is_narrow and outline.terms < outline.rows <= MOST_ROWS_PROPOSED:
        yield Proposal(30, {"loss": "absolute"})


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
    title="Linear regression",
    distributes=lambda params: params.solver != "sgd" and params.loss != "absolute",
    forgets=True,
    derived=("state.leverage",),
    derive=_with_leverage,
    updates_only="with squared loss",
    proposals=_proposals,
    infers=lambda params: params.penalty == 0 and not params.l1 and params.loss == "squared",
)
