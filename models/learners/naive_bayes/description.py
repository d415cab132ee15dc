"""What naive Bayes fitted, as `/parameters` shows it."""

from __future__ import annotations

from typing import Any

import numpy as np
from msgspec.structs import replace

from models.features.number_terms import GapTerms
from models.learners.class_tables import by_class, list_priors
from models.learners.coefficients import INTERCEPT, Coefficient, list_coefficients
from models.learners.naive_bayes.estimates import estimate_means, estimate_tables, estimate_variances
from models.learners.naive_bayes.params import NaiveBayesParams
from models.learners.naive_bayes.scoring import for_outputs, linear_form
from models.learners.naive_bayes.statistics import Statistics
from models.model import Model, Target
from models.summaries.class_levels import class_weights


def describe(model: Model[Statistics]) -> dict[str, Any]:
    statistics, target, params = model.fit.state, model.target, NaiveBayesParams(**model.fit.params)
    linear = params.shared_variance or not statistics.gaussians.terms
    return {
        **({"terms": _terms(statistics, params, target)} if linear else {}),
        "priors": list_priors(target, class_weights(statistics.gaps)),
        "likelihoods": _gaussian_rows(statistics, params, target) + _counted_rows(statistics, params, target),
    }


def _terms(statistics: Statistics, params: NaiveBayesParams, target: Target) -> list[Coefficient]:
    """For a row without gaps. A coefficient that a probability of 0 makes infinite is None."""
    linear, zeros = linear_form(statistics, params, with_gaussians=True)
    gaps = {t.columns for part in linear.encoder.parts if isinstance(part, GapTerms) for t in part.terms()}
    infinite = set()
    if zeros:
        counts = np.abs(np.vstack([zeros.bias, zeros.weights]))
        counts = counts if target.outputs > 1 else counts.sum(axis=1, keepdims=True)
        terms, labels = [INTERCEPT, *zeros.encoder.terms()], target.labels if target.outputs > 1 else [None]
        infinite = {(terms[at].columns, terms[at].level, labels[c]) for at, c in np.argwhere(counts).tolist()}
    return [
        replace(each, coefficient=None) if (each.columns, each.level, each.label) in infinite else each
        for each in list_coefficients(for_outputs(linear, target.positive), target)
        if not (each.level == "" and each.columns in gaps)
    ]


def _gaussian_rows(statistics: Statistics, params: NaiveBayesParams, target: Target) -> list[dict[str, Any]]:
    moments = statistics.moments
    means, variances = estimate_means(moments), estimate_variances(moments, params)
    return [
        {
            "term": term.name,
            "columns": term.columns,
            "level": None,
            "likelihood": "gaussian",
            "count": by_class(target, moments.weight[:, at]),
            "mean": by_class(target, means[:, at]),
            "variance": by_class(target, variances[:, at]),
        }
        for at, term in enumerate(statistics.gaussians.terms)
    ]


def _counted_rows(statistics: Statistics, params: NaiveBayesParams, target: Target) -> list[dict[str, Any]]:
    return [
        {
            "term": term.name,
            "columns": term.columns,
            "level": term.level,
            "likelihood": table.likelihood,
            "count": by_class(target, counts),
            "probability": by_class(target, probabilities),
        }
        for table in estimate_tables(statistics, params.smoothing)
        for term, counts, probabilities in zip(
            table.part.terms(), table.counts, table.probabilities, strict=True
        )
    ]
