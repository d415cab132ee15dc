"""What a Dirichlet posterior says of each group's shares. Counts are groups × outcomes."""

from __future__ import annotations

import numpy as np
import scipy

from models.arrays import Floats

_NEGLIGIBLE = 1e-9
# The chance of being best is integrated over this many stretches, or fewer when groups are many.
_FEWEST_STRETCHES, _MOST_STRETCHES, _MOST_EVALUATIONS = 16, 1024, 1_000_000
_MOST_HALVINGS = 60


def shares_of(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(axis=1, keepdims=True)
    return shares


def most_probable(counts: Floats, alpha: Floats) -> Floats:
    """The MAP, (k + α - 1) / Σ(k + α - 1). For 0 / 0, or a prior under 1, the posterior mean.

    >>> most_probable(np.array([[4.0, 0.0]]), np.array([2.0, 2.0])) * 6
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


def chances_of_being_best(a: Floats, b: Floats) -> Floats:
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
    chances = np.zeros(len(laws))
    chances[contends] = (
        np.diff(np.exp(logs @ repeats)) / np.maximum(rises @ repeats, np.finfo(float).tiny) @ rises
    )
    return np.maximum(chances, 0)[places.ravel()]
