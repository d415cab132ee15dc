"""The Dirichlet prior of a rate: given, or fitted from the groups."""

from __future__ import annotations

from typing import Annotated, Literal

import numpy as np
import scipy
from pydantic import Field, field_validator

from models.arrays import Floats
from models.cells.values import level_key
from models.learners.learner import Params

DEFAULT_PRIOR = 2.0
_LEAST_FITTED = 1e-3

Strength = Annotated[float, Field(ge=1e-6, le=1e12)]
Prior = Strength | dict[str, Strength]


class RateParams(Params):
    """The share of each outcome, overall or for each combination of category columns."""

    prior: Prior | Literal["auto"] = Field(
        DEFAULT_PRIOR,
        description="The Beta (Dirichlet) parameter: 1 gives the MLE, and 2 Laplace smoothing. One number for"
        " all outcomes; `{outcome: value}`, where an outcome left out takes 2; or `auto`, fitted from the"
        " groups.",
    )

    @field_validator("prior")
    @classmethod
    def _name_each_outcome_once(cls, prior: Prior | Literal["auto"]) -> Prior | Literal["auto"]:
        if isinstance(prior, dict) and len({*map(level_key, prior)} - {""}) < len(prior):
            raise ValueError("each outcome must have a name, and case or outer spaces do not make it another")
        return prior


def fit_prior(counts: Floats) -> Floats:
    """The α that makes the groups × outcomes counts likeliest, under the Dirichlet-multinomial law.

    Groups that differ no more than chance would send α to infinity, so it stops at each outcome's total.
    """
    distinct, repeats = np.unique(counts, axis=0, return_counts=True)
    sizes, totals, shares = distinct.sum(axis=1), counts.sum(axis=0), repeats / len(counts)
    gammaln, digamma = scipy.special.gammaln, scipy.special.digamma

    def loss(logs: Floats) -> tuple[float, Floats]:
        alpha = np.exp(logs)
        total = alpha.sum()
        likelihood = (gammaln(distinct + alpha) - gammaln(alpha)).sum(axis=1)
        likelihood += gammaln(total) - gammaln(sizes + total)
        slopes = (
            digamma(distinct + alpha) - digamma(alpha) + (digamma(total) - digamma(sizes + total))[:, None]
        )
        return -shares @ likelihood, -alpha * (shares @ slopes)

    low, high = np.full(len(totals), np.log(_LEAST_FITTED)), np.log(np.clip(totals, 1, 1e9))
    start = np.clip(
        np.log(np.maximum(DEFAULT_PRIOR * len(totals) * totals / totals.sum(), _LEAST_FITTED)), low, high
    )
    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 500}
    found = scipy.optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", bounds=list(zip(low, high, strict=True)), options=options
    )
    # The likelihood is too flat at its top for more digits to mean anything.
    return np.array([float(f"{alpha:.4g}") for alpha in np.exp(found.x)])
