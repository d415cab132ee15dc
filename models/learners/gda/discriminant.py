"""From the classes' Gaussians to a score, whether or not their covariances can be inverted.

A direction in which no row differs from any other says nothing, and is left out. One in which only
a class's rows do not differ gets the variance that one more row, at the usual distance, would give it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from models.arrays import Floats
from models.features.encoder import Encoder
from models.learners.gda.gaussians import Gaussians
from models.scores.densities import Ellipsoids
from models.scores.gaussian import GaussianScore
from models.scores.linear import LinearScore
from models.scores.odds import outputs_of

# A variance is none, below this share of the terms' own.
_SINGULAR = 1e-11
_INVOLVED = 1e-6


@dataclass(frozen=True, slots=True)
class Whitening:
    """`matrix` is terms × directions. It turns a covariance into the identity."""

    matrix: Floats
    # Of the covariance, relative to the one whose whitening it started from.
    log_determinant: float
    # terms × the directions that had no variance, in units of the terms' spread.
    flat: Floats

    @classmethod
    def of_total(cls, covariance: Floats, spread: Floats) -> Whitening:
        scale = np.where(spread > 0, spread, 1)
        variances, directions = np.linalg.eigh(covariance / scale / scale[:, None])
        kept = variances > _SINGULAR
        matrix = directions[:, kept] / np.sqrt(variances[kept]) * ((spread > 0) / scale)[:, None]
        return cls(matrix, 0.0, directions[:, ~kept])

    def refine(self, covariance: Floats, weight: float, spread: Floats) -> Whitening:
        """For the covariance of a narrower group, whose rows have this weight."""
        variances, turn = np.linalg.eigh(self.matrix.T @ covariance @ self.matrix)
        matrix = self.matrix @ turn
        lengths = np.linalg.norm(matrix * spread[:, None], axis=0)
        flat = variances <= _SINGULAR * lengths**2
        variances[flat] = 1 / (weight + 1)
        directions = matrix[:, flat] * spread[:, None] / lengths[flat]
        return Whitening(matrix / np.sqrt(variances), float(np.log(variances).sum()), directions)

    def flat_columns(self, encoder: Encoder) -> list[str]:
        involved = ((self.flat**2).sum(axis=1) > _INVOLVED).tolist()
        terms = (term for term, flat in zip(encoder.terms(), involved, strict=True) if flat)
        return list(dict.fromkeys(column for term in terms for column in term.columns))


@dataclass(frozen=True, slots=True)
class Discriminant:
    """`by_class` is empty where the covariance is shared."""

    gaussians: Gaussians
    total: Whitening
    pooled: Whitening
    by_class: list[Whitening]

    @classmethod
    def of(cls, gaussians: Gaussians) -> Discriminant:
        within, weights = gaussians.pooled, gaussians.weights
        covariance = within + gaussians.steps.T * gaussians.shares @ gaussians.steps
        spread = np.sqrt(np.maximum(covariance.diagonal(), 0))
        total = Whitening.of_total(covariance, spread)
        pooled = total.refine(within, weights.sum(), spread)
        own = zip(gaussians.covariances, weights, strict=True) if len(gaussians.covariances) > 1 else ()
        return cls(gaussians, total, pooled, [pooled.refine(each, weight, spread) for each, weight in own])

    def score(self, positive: int | None) -> GaussianScore | LinearScore:
        gaussians = self.gaussians
        # While tuning, a class may have no rows.
        log_prior = np.log(np.maximum(gaussians.shares, np.finfo(float).tiny))
        if self.by_class:
            bias = log_prior - 0.5 * np.array([each.log_determinant for each in self.by_class])
            whitening = np.array([each.matrix for each in self.by_class])
            ellipsoids = Ellipsoids(gaussians.encoder, gaussians.centre + gaussians.steps, whitening)
            constant = LinearScore(Encoder(()), np.empty((0, len(bias))), bias)
            return GaussianScore(constant, log_prior, positive, ellipsoids=ellipsoids)
        whitened = gaussians.steps @ self.pooled.matrix
        weights = self.pooled.matrix @ whitened.T
        at_centre = log_prior - 0.5 * (whitened**2).sum(axis=1)
        bias = at_centre + (gaussians.encoder.typical - gaussians.centre) @ weights
        return LinearScore(gaussians.encoder, outputs_of(weights, positive), outputs_of(bias, positive))
