"""A rate's Dirichlet prior, and what the posterior says of each group. Counts are groups × outcomes."""

from __future__ import annotations

import numpy as np
import scipy

from models.arrays import Floats

DEFAULT_PRIOR = 2.0
_LEAST_FITTED = 1e-3
_NEGLIGIBLE = 1e-9
# The chance of being best is integrated over this many stretches, or fewer when groups are many.
_FEWEST_STRETCHES, _MOST_STRETCHES, _MOST_EVALUATIONS = 16, 1024, 1_000_000
_MOST_HALVINGS = 60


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


def shares_of(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(axis=1, keepdims=True)
    return shares


def map_estimate(counts: Floats, alpha: Floats) -> Floats:
    """The MAP, (k + α - 1) / Σ(k + α - 1). For 0 / 0, or a prior under 1, the posterior mean.

    >>> map_estimate(np.array([[4.0, 0.0]]), np.array([2.0, 2.0])) * 6
    array([[5., 1.]])
    """
    modes = counts + (alpha - 1)
    has_mode = (alpha.min() >= 1) & modes.any(axis=1, keepdims=True)
    return shares_of(np.where(has_mode, modes, counts + alpha))


def marginals(counts: Floats, alpha: Floats) -> tuple[Floats, Floats]:
    """Each outcome's share has the law Beta(a, b)."""
    own = counts + alpha
    return own, np.maximum(own.sum(axis=1, keepdims=True) - own, alpha.min())


def credible_intervals(a: Floats, b: Floats, coverage: float) -> Floats:
    """With equal tails. The last axis is the low and the high end."""
    ends: Floats = scipy.special.betaincinv(
        a[..., None], b[..., None], [(1 - coverage) / 2, (1 + coverage) / 2]
    )
    return ends


def probability_of_best(a: Floats, b: Floats) -> Floats:
    """For each outcome, the probability that a group's share of it is the highest of all groups."""
    return np.column_stack(
        [_chance_of_highest(own, other, a.shape[1]) for own, other in zip(a.T, b.T, strict=True)]
    )


def _chance_of_highest(a: Floats, b: Floats, outcomes: int) -> Floats:
    """The highest share has the distribution M = ΠF. Within a short stretch, the chance that it is a
    certain group's is that group's part in the rise of ln M."""
    laws, places, repeats = np.unique(
        np.column_stack([a, b]), axis=0, return_inverse=True, return_counts=True
    )
    low, high = credible_intervals(laws[:, 0], laws[:, 1], 1 - _NEGLIGIBLE).T
    contends = high >= low.max()
    (a, b), repeats = laws[contends].T, repeats[contends]
    stretches = np.clip(_MOST_EVALUATIONS // (len(a) * outcomes), _FEWEST_STRETCHES, _MOST_STRETCHES)

    def log_distributions(points: Floats) -> Floats:
        logs: Floats = np.log(np.maximum(scipy.special.betainc(a, b, points[:, None]), np.finfo(float).tiny))
        return logs

    points = np.concatenate([[0], np.linspace(low.max(), high.max(), stretches // 4), [1]])
    logs = log_distributions(points)
    for _ in range(_MOST_HALVINGS):
        coarse = np.flatnonzero(np.diff(np.exp(logs @ repeats)) > 1 / stretches)
        if not len(coarse):
            break
        middles = (points[coarse] + points[coarse + 1]) / 2
        points, logs = (
            np.insert(points, coarse + 1, middles),
            np.insert(logs, coarse + 1, log_distributions(middles), 0),
        )
    rises = np.diff(logs, axis=0)
    probabilities = np.zeros(len(laws))
    probabilities[contends] = (
        np.diff(np.exp(logs @ repeats)) / np.maximum(rises @ repeats, np.finfo(float).tiny) @ rises
    )
    return np.maximum(probabilities, 0)[places.ravel()]
