"""A linear score, term by term, with its tests and intervals, as `/parameters` shows it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import scipy
from msgspec import Struct, field
from msgspec.structs import replace

from models.cells.column import Label
from models.cells.values import listed
from models.features.part import Term
from models.model import Target
from models.notices import Notice
from models.scores.linear import LinearScore

INTERCEPT = Term("(intercept)", ())


class Coefficient(Struct, frozen=True, kw_only=True):
    """In the columns' own units. Inference fields are None where the method gives none."""

    term: str
    columns: tuple[str, ...]
    level: str | None
    label: Label | None = field(default=None, name="class")
    coefficient: float | None
    std_error: float | None = None
    statistic: float | None = None
    p_value: float | None = None
    interval: tuple[float, float] | None = None
    odds_ratio: float | None = None


def list_coefficients(score: LinearScore, target: Target) -> list[Coefficient]:
    """For each output in turn: its intercept, then the encoder's terms."""
    terms = [INTERCEPT, *score.encoder.terms()]
    labels: list[Label | None] = [*target.labels] if score.outputs > 1 else [None]
    return [
        Coefficient(term=term.name, columns=term.columns, level=term.level, label=label, coefficient=value)
        for label, intercept, weights in zip(
            labels, score.intercept.tolist(), score.weights.T.tolist(), strict=True
        )
        for term, value in zip(terms, [intercept, *weights], strict=True)
    ]


def with_test(
    coefficient: Coefficient, std_error: float, degrees_of_freedom: float = math.inf
) -> Coefficient:
    """With its two-sided test and 95% interval, by Student's t or, by default, Wald's z."""
    if (estimate := coefficient.coefficient) is None:
        return coefficient
    reach = float(scipy.special.stdtrit(degrees_of_freedom, 0.975)) * std_error
    interval = (estimate - reach, estimate + reach) if math.isfinite(reach) else None
    coefficient = replace(coefficient, std_error=std_error, interval=interval)
    if not std_error or not math.isfinite(statistic := estimate / std_error):
        return coefficient
    p_value = 2 * float(scipy.special.stdtr(degrees_of_freedom, -abs(statistic)))
    return replace(coefficient, statistic=statistic, p_value=p_value)


def name_terms(terms: Sequence[Term]) -> str:
    return listed([term.name for term in terms])


def dropped_notices(terms: Sequence[Term]) -> list[Notice]:
    if not terms:
        return []
    message = (
        f"The terms before them determine {name_terms(terms)} exactly, so these were dropped and have no"
        if len(terms) > 1
        else f"The terms before it determine {name_terms(terms)} exactly, so it was dropped and has no"
    )
    way_out = ' coefficient. Use "exclude" to choose which column goes, or "l2" to keep all.'
    return [Notice("collinear", message + way_out, terms[0].columns[0])]


def too_wide_notice(unknowns: int, limit: int) -> Notice:
    message = (
        f"With {unknowns:,} weights, past the limit of {limit:,}, this fit gives no standard errors and does"
        ' not look for dependent terms. So many weights usually predict better with "l2": "auto".'
    )
    return Notice("no_inference", message)
