"""From counts and moments to estimates, and to a score that is linear where it can be. l is the smoothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats
from models.features.category_terms import CategoryTerms
from models.features.encoder import Encoder
from models.features.gap_terms import GapTerms
from models.features.number_terms import NumberTerms
from models.features.part import Part
from models.features.word_terms import WordTerms
from models.learners.naive_bayes.statistics import DOMAINS, Likelihood, NaiveBayesParams, Source, Statistics
from models.scores.densities import DiagonalGaussians
from models.scores.gaussian import GaussianScore
from models.scores.linear import LinearScore
from models.scores.odds import outputs_of
from models.summaries.class_levels import LevelCounts, class_weights, rounding_of
from models.summaries.class_moments import Moments

_LEAST_VARIANCE = 1e-9


@dataclass(frozen=True, slots=True)
class Table:
    """terms × classes, for the terms of `part`. Only a Bernoulli table has probabilities of absence."""

    likelihood: Likelihood
    part: Part
    counts: Floats
    probabilities: Floats
    absence: Floats | None = None
    source: Source | None = None


def estimate_tables(statistics: Statistics, smoothing: float) -> list[Table]:
    counted = zip(statistics.sources, statistics.counts, strict=True)
    return [
        *(_categorical(levels, smoothing) for levels in statistics.levels),
        *(_of_source(statistics, source, *source.items(counts), smoothing) for source, counts in counted),
    ]


def _categorical(counted: LevelCounts, smoothing: float) -> Table:
    levels, counts = counted.table()
    part = CategoryTerms(
        counted.column.name,
        levels,
        np.zeros(len(levels)),
        calendar=counted.calendar,
        folding=counted.column.folding,
    )
    return Table("categorical", part, counts, _shares(counts, smoothing))


def _of_source(
    statistics: Statistics, source: Source, items: tuple[str, ...], counts: Floats, smoothing: float
) -> Table:
    part: Part
    if source.text:
        weighting: Any = "presence" if source.likelihood == "bernoulli" else "count"
        part = WordTerms(source.columns[0], items, weighting, characters=source.characters)
    elif source.likelihood == "buckets":
        part = source.buckets
    else:
        zeros, takes = np.zeros(len(items)), DOMAINS[source.likelihood]
        part = NumberTerms(items, zeros, zeros, np.ones(len(items)), takes=takes)
    if source.likelihood != "bernoulli":
        return Table(source.likelihood, part, counts, _shares(counts, smoothing), source=source)
    lacking = statistics.present(source) - counts
    lacking[lacking <= rounding_of(statistics.gaps)] = 0
    presence, absence = _shares(np.stack([counts, lacking]), smoothing)
    return Table("bernoulli", part, counts, presence, absence, source)


def _shares(counts: Floats, smoothing: float) -> Floats:
    """(count + l) / (total + l·K) along the first axis. For 0 / 0 it is 1 / K, the limit as l falls."""
    smoothed = counts + smoothing
    totals = smoothed.sum(axis=0)
    shares = np.full(counts.shape, 1 / max(len(counts), 1))
    np.divide(smoothed, totals, out=shares, where=totals > 0)
    return shares


def estimate_variances(moments: Moments, params: NaiveBayesParams) -> Floats:
    """classes × terms: (squares + l · pooled) / (n + l), and at least 1e-9 of the term's own variance.

    A constant term has 0, and is no evidence. A class that never had the term takes the pooled variance.
    """
    total = moments.weight.sum(axis=0)
    pooled, overall = np.array([moments.squares.sum(axis=0), moments.total_squares]) / np.where(
        total, total, 1
    )
    variances = np.tile(pooled, (len(moments.weight), 1))
    if not params.shared_variance:
        squares, weight = moments.squares + params.smoothing * pooled, moments.weight + params.smoothing
        np.divide(squares, weight, out=variances, where=weight > 0)
    return np.where(overall > 0, np.maximum(variances, _LEAST_VARIANCE * overall), 0)


def estimate_means(moments: Moments) -> Floats:
    """classes × terms. A class that never had the term takes the mean of all."""
    return np.where(moments.weight > 0, moments.origin + moments.offset, moments.mean)


@dataclass(frozen=True, slots=True)
class _Evidence:
    """A part's terms × classes weights, and the columns × classes log likelihood of terms that are 0."""

    part: Part
    weights: Floats
    baseline: Floats | None = None
    # False where `baseline` is equal for all classes: it cancels, so no gap term has to remove it.
    needs_gaps: bool = True


def build_score(
    statistics: Statistics, params: NaiveBayesParams, positive: int | None
) -> GaussianScore | LinearScore:
    # A product with a missing factor is left out whole, which no linear term can say.
    gaussians_are_linear = params.shared_variance and statistics.gaussians.degree == 1
    linear, zeros = linear_form(statistics, params, with_gaussians=gaussians_are_linear)
    gaussians = () if gaussians_are_linear else tuple(_diagonal_gaussians(statistics, params))
    if zeros is None and not gaussians:
        return for_outputs(linear, positive)
    return GaussianScore(linear, _log_prior(statistics), positive, gaussians, zeros=zeros)


def for_outputs(by_class: LinearScore, positive: int | None) -> LinearScore:
    weights, bias = outputs_of(by_class.weights, positive), outputs_of(by_class.bias, positive)
    return LinearScore(by_class.encoder, weights, bias)


def linear_form(
    statistics: Statistics, params: NaiveBayesParams, *, with_gaussians: bool
) -> tuple[LinearScore, LinearScore | None]:
    """One output a class: the logs of the factors above 0 and, if any factor is 0, the count of those."""
    tables = [table for table in estimate_tables(statistics, params.smoothing) if _is_informative(table)]
    log_prior = _log_prior(statistics)
    logs = [_evidence(table, lambda p: np.log(np.where(p > 0, p, 1))) for table in tables]
    linear = _assemble(
        [*(_shared_variance_evidence(statistics, params) if with_gaussians else ()), *logs], log_prior
    )
    zeros = [_evidence(table, lambda p: (p == 0).astype(float)) for table in tables if _has_zeros(table)]
    return linear, _assemble(zeros, np.zeros(len(log_prior))) if zeros else None


def _is_informative(table: Table) -> bool:
    """A date that always has the same hour, say, has no terms for it."""
    return not (isinstance(table.part, CategoryTerms) and table.part.calendar and table.part.width < 2)


def _has_zeros(table: Table) -> bool:
    return not (table.probabilities.all() and (table.absence is None or table.absence.all()))


def _log_prior(statistics: Statistics) -> Floats:
    weights = class_weights(statistics.gaps)
    log_prior: Floats = np.log(weights / weights.sum())
    return log_prior


def _evidence(table: Table, measure: Callable[[Floats], Floats]) -> _Evidence:
    if table.absence is None:
        return _Evidence(table.part, measure(table.probabilities))
    absent = measure(table.absence)
    baseline = absent if table.part.measures else absent.sum(axis=0, keepdims=True)
    return _Evidence(table.part, measure(table.probabilities) - absent, baseline)


def _precisions(statistics: Statistics, params: NaiveBayesParams) -> Floats:
    variances = estimate_variances(statistics.moments, params)
    return np.divide(1, variances, out=np.zeros(variances.shape), where=variances > np.finfo(float).tiny)


def _spans(statistics: Statistics) -> Iterator[tuple[NumberTerms, slice]]:
    start = 0
    for part in statistics.gaussians.parts:
        yield part, slice(start, start := start + part.width)


def _diagonal_gaussians(statistics: Statistics, params: NaiveBayesParams) -> Iterator[DiagonalGaussians]:
    for part, span in _spans(statistics):
        means, precisions = estimate_means(statistics.moments), _precisions(statistics, params)
        yield DiagonalGaussians(part, means[:, span].copy(), precisions[:, span].copy())


def _shared_variance_evidence(statistics: Statistics, params: NaiveBayesParams) -> Iterator[_Evidence]:
    """From any point t, class c gets (x - t)(μ - t) / σ² - (μ - t)² / 2σ², less what all classes get.

    Halfway between two classes a term is no evidence, so that point can stand in for a missing cell.
    """
    moments = statistics.moments
    two_classes = len(moments.weight) == 2
    centre = estimate_means(moments).mean(axis=0)
    steps = np.where(moments.weight > 0, moments.means_from(centre), moments.mean - centre)
    weights = steps * _precisions(statistics, params)
    for part, span in _spans(statistics):
        centred = replace(part, fill=centre[span][: len(part.columns)], typical=centre[span])
        baseline = -0.5 * (weights * steps)[:, span].T
        yield _Evidence(centred, weights[:, span].T, baseline, not two_classes and part.degree == 1)


def _assemble(evidence: list[_Evidence], prior: Floats) -> LinearScore:
    """Each column's `baseline` goes into the bias, and a gap term subtracts it where the cell is missing."""
    bias = prior.copy()
    parts, weights = [each.part for each in evidence], [each.weights for each in evidence]
    for each in evidence:
        if each.baseline is not None:
            bias += each.baseline.sum(axis=0)
            if each.needs_gaps:
                parts.append(GapTerms(each.part.columns))
                weights.append(-each.baseline)
    encoder = Encoder.of(parts)
    of_part = dict(zip(map(id, parts), weights, strict=True))
    ordered = [np.empty((0, len(prior))), *(of_part[id(part)] for part in encoder.parts)]
    return LinearScore(encoder, np.ascontiguousarray(np.concatenate(ordered)), bias)
