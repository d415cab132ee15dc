"""From counts and moments to probabilities, means and variances. l is the smoothing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from models.arrays import Floats
from models.features.category_terms import CategoryTerms
from models.features.encoder import Part
from models.features.number_terms import NumberTerms
from models.features.word_terms import WordTerms
from models.learners.naive_bayes.params import DOMAINS, Likelihood, NaiveBayesParams
from models.learners.naive_bayes.sources import Source
from models.learners.naive_bayes.statistics import Statistics
from models.summaries.class_levels import LevelCounts, rounding_of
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
        part = WordTerms(
            source.columns[0], items, "presence" if source.likelihood == "bernoulli" else "count"
        )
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
