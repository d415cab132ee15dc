"""What (XᵀX + λD)⁻¹ gives: standard errors, prediction intervals, and each training row's influence."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy
from msgspec.structs import replace

from models.arrays import Floats, require_shape
from models.chunks import Chunks
from models.features.design import Design
from models.features.encoder import Encoder
from models.features.examples import Examples
from models.features.rows import Rows
from models.learners.coefficients import list_coefficients
from models.learners.inference import with_test
from models.learners.learner import Influence
from models.learners.linear_regression.params import LinearRegressionParams
from models.learners.linear_regression.state import Leverage, LinearRegressionState
from models.learners.penalised import number_moments
from models.model import Model
from models.notices import Refusal, Unsupported
from models.scores.linear import LinearScore
from models.summaries.products import scaled_rows, squared, with_leading

_ROWS_AT_ONCE = 4096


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
    terms = [replace(intercept, coefficient=state.intercept)]
    terms += [replace(term, coefficient=None) if at in dropped else term for at, term in enumerate(slopes)]
    if leverage and state.noise:
        at_zero = np.append(1, -leverage.origin) @ leverage.root
        errors = np.linalg.norm([at_zero, *leverage.root[1:]], axis=1) * np.sqrt(state.noise.variance)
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
    encoder, examples = score.encoder, training_rows()
    origin = leverage.origin if leverage else number_moments(encoder)[0] * params.intercept
    own = with_leading(encoder.encode(row), origin, float(params.intercept)).to_dense()[0]
    if leverage:
        direction = leverage.root @ (own @ leverage.root)
    else:
        direction = _solve_by_passes(examples, encoder, origin, params, own)
    return examples.fold(partial(_weightiest, encoder, origin, direction, top), partial(_top_of, top))


def _weightiest(
    encoder: Encoder, origin: Floats, direction: Floats, top: int, chunk: Examples
) -> list[Influence]:
    answers = chunk.answers
    shares = answers.weight * with_leading(encoder.encode(chunk.rows), origin, 1.0).times(direction)
    return [
        Influence(int(answers.index[at]), float(shares[at]), float(shares[at] * answers.target[at]))
        for at in np.argsort(-np.abs(shares), kind="stable")[:top]
    ]


def _top_of(top: int, left: list[Influence], right: list[Influence]) -> list[Influence]:
    return sorted(left + right, key=lambda row: -abs(row.weight))[:top]


def _solve_by_passes(
    examples: Chunks[Examples], encoder: Encoder, origin: Floats, params: LinearRegressionParams, own: Floats
) -> Floats:
    """By conjugate gradients, for a model too wide to keep its inverse."""
    designs = examples.map(partial(_weighted_design, encoder, origin, params.intercept)).cache()
    penalty = np.append(0, (params.penalty or 0.0) * encoder.scale**2)
    diagonal = designs.fold(_column_squares, operator.add) + penalty
    linear_map = partial(scipy.sparse.linalg.LinearOperator, (len(own), len(own)), dtype=float)
    system = linear_map(lambda v: designs.fold(partial(_square_times, v), operator.add) + penalty * v)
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
        with_leading(encoder.encode(chunk.rows), origin, float(intercept)), np.sqrt(chunk.answers.weight)
    )


def _column_squares(design: Design) -> Floats:
    return squared(design).transposed_times(np.ones(len(design)))


def _square_times(vector: Floats, design: Design) -> Floats:
    return design.transposed_times(design.times(vector))
