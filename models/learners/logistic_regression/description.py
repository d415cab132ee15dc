"""A logistic regression's coefficients, as `/parameters` shows them."""

from __future__ import annotations

import math
from typing import Any

from msgspec.structs import replace

from models.arrays import Floats, require_shape
from models.learners.coefficients import Coefficient, list_coefficients
from models.learners.inference import with_test
from models.learners.logistic_regression.state import LogisticRegressionState
from models.model import Model
from models.scores.linear import LinearScore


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
        replace(term, coefficient=None) if place % size - 1 in dropped else _with_odds(term)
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
    return replace(term, odds_ratio=math.exp(term.coefficient))
