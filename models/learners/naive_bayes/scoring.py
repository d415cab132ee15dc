"""From the estimates to a score: a linear one wherever the model is linear."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats
from models.features.category_terms import CategoryTerms
from models.features.encoder import Encoder, Part
from models.features.number_terms import GapTerms, NumberTerms
from models.learners.naive_bayes.estimates import Table, estimate_means, estimate_tables, estimate_variances
from models.learners.naive_bayes.params import NaiveBayesParams
from models.learners.naive_bayes.statistics import Statistics
from models.scores.densities import Bells
from models.scores.gaussian import GaussianScore
from models.scores.linear import LinearScore
from models.scores.odds import outputs_of
from models.summaries.class_levels import class_weights


@dataclass(frozen=True, slots=True)
class _Evidence:
    """A part's terms × classes weights, and the columns × classes that each column adds by being there."""

    part: Part
    weights: Floats
    standing: Floats | None = None
    # Where what stands is the same for every class, a missing cell need not take it back.
    needs_gaps: bool = True


def build_score(
    statistics: Statistics, params: NaiveBayesParams, positive: int | None
) -> GaussianScore | LinearScore:
    # A product with a missing factor is left out whole, which no linear term can say.
    bells_are_linear = params.shared_variance and statistics.gaussians.degree == 1
    linear, zeros = linear_form(statistics, params, with_gaussians=bells_are_linear)
    bells = () if bells_are_linear else tuple(_bells(statistics, params))
    if zeros is None and not bells:
        return for_outputs(linear, positive)
    return GaussianScore(linear, _log_prior(statistics), positive, bells, zeros=zeros)


def for_outputs(by_class: LinearScore, positive: int | None) -> LinearScore:
    weights, bias = outputs_of(by_class.weights, positive), outputs_of(by_class.bias, positive)
    return LinearScore(by_class.encoder, weights, bias)


def linear_form(
    statistics: Statistics, params: NaiveBayesParams, *, with_gaussians: bool
) -> tuple[LinearScore, LinearScore | None]:
    """One output a class: the logs of the factors above 0 and, if any factor is 0, the count of those."""
    tables = [table for table in estimate_tables(statistics, params.smoothing) if _tells(table)]
    log_prior = _log_prior(statistics)
    logs = [_evidence(table, lambda p: np.log(np.where(p > 0, p, 1))) for table in tables]
    linear = _assemble([*(_shared_bells(statistics, params) if with_gaussians else ()), *logs], log_prior)
    zeros = [_evidence(table, lambda p: (p == 0).astype(float)) for table in tables if _has_zeros(table)]
    return linear, _assemble(zeros, np.zeros(len(log_prior))) if zeros else None


def _tells(table: Table) -> bool:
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
    standing = absent if isinstance(table.part, NumberTerms) else absent.sum(axis=0, keepdims=True)
    return _Evidence(table.part, measure(table.probabilities) - absent, standing)


def _precisions(statistics: Statistics, params: NaiveBayesParams) -> Floats:
    variances = estimate_variances(statistics.moments, params)
    return np.divide(1, variances, out=np.zeros(variances.shape), where=variances > np.finfo(float).tiny)


def _spans(statistics: Statistics) -> Iterator[tuple[NumberTerms, slice]]:
    start = 0
    for part in statistics.gaussians.parts:
        yield part, slice(start, start := start + part.width)


def _bells(statistics: Statistics, params: NaiveBayesParams) -> Iterator[Bells]:
    for part, span in _spans(statistics):
        means, precisions = estimate_means(statistics.moments), _precisions(statistics, params)
        yield Bells(part, means[:, span].copy(), precisions[:, span].copy())


def _shared_bells(statistics: Statistics, params: NaiveBayesParams) -> Iterator[_Evidence]:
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
        standing = -0.5 * (weights * steps)[:, span].T
        yield _Evidence(centred, weights[:, span].T, standing, not two_classes and part.degree == 1)


def _assemble(evidence: list[_Evidence], prior: Floats) -> LinearScore:
    """What a column adds by being there is in the bias, and a gap term takes it back."""
    bias = prior.copy()
    parts, weights = [each.part for each in evidence], [each.weights for each in evidence]
    for each in evidence:
        if each.standing is not None:
            bias += each.standing.sum(axis=0)
            if each.needs_gaps:
                parts.append(GapTerms(each.part.columns))
                weights.append(-each.standing)
    encoder = Encoder.of(parts)
    of_part = dict(zip(map(id, parts), weights, strict=True))
    ordered = [np.empty((0, len(prior))), *(of_part[id(part)] for part in encoder.parts)]
    return LinearScore(encoder, np.ascontiguousarray(np.concatenate(ordered)), bias)
