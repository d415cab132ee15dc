"""A linear score, term by term, with its tests and intervals, as `/parameters` shows it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import scipy
from msgspec import Struct, field
from msgspec.structs import replace

from models.arrays import Floats
from models.cells.column import Label
from models.cells.values import listed
from models.features.category_terms import CategoryTerms
from models.features.part import Part, Term
from models.model import Target
from models.notices import Notice, setting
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
    # Under a log link: exp(coefficient).
    relativity: float | None = None
    # What the coefficient, and so its ratio, compares the term with.
    against: str | None = None


def list_coefficients(score: LinearScore, target: Target) -> list[Coefficient]:
    """For each output in turn: its intercept, then the encoder's terms. An exposure's is no coefficient."""
    score, coefficients = score.fitted, []
    terms = [INTERCEPT, *score.encoder.terms()]
    labels: list[Label | None] = [*target.labels] if score.outputs > 1 else [None]
    for label, intercept, weights in zip(
        labels, score.intercept.tolist(), score.weights.T.copy(), strict=True
    ):
        against: list[str | None] = [None]
        for part, span in score.encoder.spans:
            if isinstance(part, CategoryTerms) and part.is_rebased:
                intercept, weights[span] = (
                    intercept + float(weights[span][0]),
                    weights[span] - weights[span][0],
                )
            against += _compared_with(part, weights[span])
        coefficients += [
            Coefficient(
                term=term.name,
                columns=term.columns,
                level=term.level,
                label=label,
                coefficient=value,
                relativity=math.exp(value) if score.link == "log" and value < 700 else None,
                against=base,
            )
            for term, value, base in zip(terms, [intercept, *weights.tolist()], against, strict=True)
        ]
    return coefficients


def _compared_with(part: Part, weights: Floats) -> list[str]:
    if part.measures:
        return ["one unit less"] * part.width
    if part.vocabulary is not None:
        return ["a text without it"] * part.width
    rounding = 1e-4 * np.abs(weights).sum()
    if not isinstance(part, CategoryTerms):
        is_centred = part.typical.any() and abs(part.typical @ weights) <= rounding
        base = "the average row" if is_centred else "no value: compare two of the column's coefficients"
        return ["the column's mean" if part.marks_gaps else base] * part.width
    if part.drop_first or part.reference:
        base = f"{part.column}={part.levels[0]}" if part.levels else "a gap"
    elif abs(weights.sum()) <= rounding:
        base = "the mean of the levels"
    elif abs(part.typical @ weights) <= rounding and part.typical.any():
        base = "the average row"
    elif weights.all():
        base = "no level: compare two levels' coefficients"
    else:
        base = part.terms()[int(np.abs(weights).argmin())].name
    return [base] * part.width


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


# A penalised fit has no standard errors.
TUNED_PENALTY = setting(params={"l2": "auto"}, errors=None)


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
    return [Notice("collinear", message + way_out, terms[0].columns[0], TUNED_PENALTY)]


def too_wide_notice(unknowns: int, limit: int) -> Notice:
    message = (
        f"With {unknowns:,} weights, past the limit of {limit:,}, this fit gives no standard errors and does"
        ' not look for dependent terms. So many weights usually predict better with "l2": "auto".'
    )
    return Notice("no_inference", message, None, TUNED_PENALTY)
