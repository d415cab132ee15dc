"""The classes' Gaussians, the score that follows from them, and rows drawn from them.

A direction in which no row differs from any other says nothing, and is left out. One in which only
a class's rows do not differ gets the variance that one more row, at the usual distance, would give it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats
from models.cells.column import Cell
from models.features.category_terms import CategoryTerms
from models.features.encoder import Encoder
from models.features.levels import CalendarUnit
from models.features.part import Part, Term
from models.learners.classes import draw_classes, nearest_dates, rows_of
from models.learners.gda.statistics import Statistics
from models.model import Model
from models.scores.densities import FullGaussians
from models.scores.gaussian import GaussianScore
from models.scores.linear import LinearScore
from models.scores.odds import outputs_of
from models.summaries.class_moments import Moments

# An eigenvalue under this share of the terms' own variance counts as 0.
_SINGULAR = 1e-11
_INVOLVED = 1e-6
_NO_VARIANCE = 1e-9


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
    parts: list[Part] = []
    blocks = [identity[:, :0]]
    for part, (_, span) in zip(full.dense, full.spans, strict=True):
        block = identity[:, span]
        if part.measures:
            spread = np.sqrt(moments.total_squares[span] / moments.weight[:, span].sum(axis=0))
            part = part.refitted(moments.mean[span], spread, drop_first=True)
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

    def flat_terms(self, encoder: Encoder) -> list[Term]:
        involved = ((self.flat**2).sum(axis=1) > _INVOLVED).tolist()
        return [term for term, flat in zip(encoder.terms(), involved, strict=True) if flat]

    def flat_columns(self, encoder: Encoder) -> list[str]:
        return list(dict.fromkeys(column for term in self.flat_terms(encoder) for column in term.columns))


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
            full = FullGaussians(gaussians.encoder, gaussians.centre + gaussians.steps, whitening)
            constant = LinearScore(Encoder(()), np.empty((0, len(bias))), bias)
            return GaussianScore(constant, log_prior, positive, ellipsoids=full)
        whitened = gaussians.steps @ self.pooled.matrix
        weights = self.pooled.matrix @ whitened.T
        at_centre = log_prior - 0.5 * (whitened**2).sum(axis=1)
        bias = at_centre + (gaussians.encoder.typical - gaussians.centre) @ weights
        return LinearScore(gaussians.encoder, outputs_of(weights, positive), outputs_of(bias, positive))


def sample(model: Model[Statistics], count: int, label: int | None, seed: int) -> list[dict[str, Cell]]:
    return list(draw(model, count, label, seed))


def draw(model: Model[Statistics], count: int, label: int | None, seed: int) -> Iterator[dict[str, Cell]]:
    statistics, rng = model.fit.state, np.random.default_rng(seed)
    moments, weights, encoder = statistics.moments, statistics.census.weights, statistics.encoder
    covariances = shrink(covariances_of(moments, weights), model.fit.params["shrinkage"])
    classes = draw_classes(weights, count, label, rng)
    terms = np.empty((count, encoder.width))
    for c in np.unique(classes).tolist():
        mean, covariance = moments.origin[c] + moments.offset[c], covariances[c % len(covariances)]
        terms[classes == c] = _draw_terms(encoder, mean, covariance, int((classes == c).sum()), rng)
    cells = _cells_of(encoder, terms)
    columns = {column.name: cells[column.name] for column in model.features}
    columns[model.target.column.name] = [model.target.classes[c] for c in classes.tolist()]
    return rows_of(columns)


def _draw_terms(
    encoder: Encoder, mean: Floats, covariance: Floats, count: int, rng: np.random.Generator
) -> Floats:
    terms = np.tile(mean, (count, 1))
    for part, span in encoder.spans:
        if isinstance(part, CategoryTerms) and part.width:
            # A level that the class never had is never drawn.
            probabilities = np.maximum(terms[:, span], _NO_VARIANCE) * (mean[span] > _NO_VARIANCE) + 1e-300
            drawn = rng.multinomial(1, probabilities / probabilities.sum(axis=1, keepdims=True))
            variances, directions = np.linalg.eigh(covariance[span, span])
            whitening = directions[:, variances > _NO_VARIANCE] / np.sqrt(variances[variances > _NO_VARIANCE])
            gain = covariance[:, span] @ whitening
            terms += (drawn - terms[:, span]) @ whitening @ gain.T
            terms[:, span] = drawn
            covariance = covariance - gain @ gain.T
    numbers = sum(part.width for part in encoder.parts if part.measures)
    spread = np.sqrt(np.maximum(covariance.diagonal()[:numbers], 0))
    scale = np.where(spread > 0, spread, 1)
    variances, directions = np.linalg.eigh(covariance[:numbers, :numbers] / scale / scale[:, None])
    root = directions * np.sqrt(np.maximum(variances, 0))
    terms[:, :numbers] += rng.standard_normal((count, numbers)) @ root.T * spread
    return terms


def _cells_of(encoder: Encoder, terms: Floats) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    calendars: dict[str, dict[CalendarUnit, list[str]]] = defaultdict(dict)
    for part, span in encoder.spans:
        if part.measures:
            cells |= zip(part.columns, terms[:, span].T, strict=False)
        elif isinstance(part, CategoryTerms) and part.width:
            slots = terms[:, span].argmax(axis=1).tolist()
            if part.calendar:
                calendars[part.column][part.calendar] = [part.levels[slot] for slot in slots]
            else:
                levels = (*part.levels, None)
                cells[part.column] = [levels[slot] for slot in slots]
    for column, wanted in calendars.items():
        cells[column] = nearest_dates(np.array(cells[column]), wanted).tolist()
    return cells
