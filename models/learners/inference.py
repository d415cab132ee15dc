"""Standard errors, tests and intervals of coefficients, and the terms that cannot have any."""

from __future__ import annotations

import math
from collections.abc import Sequence

import scipy
from msgspec.structs import replace

from models.cells.values import listed
from models.features.term import Term
from models.learners.coefficients import Coefficient
from models.notices import Notice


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
