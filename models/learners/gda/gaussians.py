"""The classes' Gaussians, over the terms of the fitted model: each category lacks its first level."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats
from models.features.category_terms import CategoryTerms
from models.features.encoder import DensePart, Encoder
from models.features.number_terms import NumberTerms
from models.learners.gda.statistics import Statistics
from models.summaries.class_moments import Moments


@dataclass(frozen=True, slots=True)
class Gaussians:
    """Class c has the mean `centre + steps[c]`. There is one covariance, or one a class."""

    encoder: Encoder
    weights: Floats
    centre: Floats
    steps: Floats
    covariances: Floats

    @classmethod
    def of(cls, statistics: Statistics, shrinkage: float) -> Gaussians:
        moments = statistics.moments
        encoder, mapping = _fitted_terms(statistics)
        weights = moments.weight[:, 0] if statistics.encoder.width else statistics.census.weights
        steps = (moments.means_from(moments.mean) * (moments.total_squares > 0)) @ mapping
        covariances = shrink(mapping.T @ covariances_of(moments, weights) @ mapping, shrinkage)
        return cls(encoder, weights, moments.mean @ mapping, steps, covariances)

    @property
    def shares(self) -> Floats:
        shares: Floats = self.weights / self.weights.sum()
        return shares

    @property
    def pooled(self) -> Floats:
        shared = len(self.covariances) == 1
        return self.covariances[0] if shared else np.tensordot(self.shares, self.covariances, 1)


def covariances_of(moments: Moments, weights: Floats) -> Floats:
    divisors = weights if moments.crossed == "per_class" else weights.sum(keepdims=True)
    return moments.scatter / np.where(divisors > 0, divisors, 1)[:, None, None]


def shrink(covariances: Floats, shrinkage: float) -> Floats:
    """(1 - s) Σ + s diag(Σ)."""
    return covariances * np.where(np.eye(covariances.shape[-1], dtype=bool), 1, 1 - shrinkage)


def _fitted_terms(statistics: Statistics) -> tuple[Encoder, Floats]:
    """The model's encoder, and the matrix that turns the statistics' terms into its terms."""
    moments, full = statistics.moments, statistics.encoder
    identity = np.eye(full.width)
    gap_of = {term.columns[0]: at for at, term in enumerate(full.terms()) if term.level == ""}
    parts: list[DensePart] = []
    blocks = [identity[:, :0]]
    for part, (_, span) in zip(full.dense, full.spans, strict=True):
        block = identity[:, span]
        if isinstance(part, NumberTerms):
            spread = np.sqrt(moments.total_squares[span] / moments.weight[:, span].sum(axis=0))
            part = replace(part, typical=moments.mean[span], spread=np.where(spread > 0, spread, 1))
        elif isinstance(part, CategoryTerms):
            if part.calendar and part.width < 2:
                continue
            shares = moments.mean[span][1:] / (moments.mean[span].sum() or 1)
            part, block = replace(part, typical=shares, drop_first=True), block[:, 1:]
            if part.calendar and part.column in gap_of:
                # A missing date counts as the average month, weekday and hour.
                block = block + np.outer(identity[gap_of[part.column]], shares)
        parts.append(part)
        blocks.append(block)
    return Encoder(tuple(parts)), np.hstack(blocks)
