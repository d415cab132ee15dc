"""The MLE and MAP of a proportion, overall or for each combination of category columns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from models.arrays import Floats
from models.cells.column import Column
from models.cells.values import cell_reader, label_of, level_key
from models.learners.class_changes import class_sources, remaining_classes
from models.learners.class_tables import by_class
from models.learners.learner import Feedback, Learner, Outline, Training, Updated, require_memory
from models.learners.rate import posterior
from models.learners.rate.prior import DEFAULT_PRIOR, Prior, RateParams, fit_prior
from models.learners.rate.statistics import Statistics, folding_of
from models.model import Fit, Model, Target
from models.notices import Notice, Refusal
from models.scores.odds import RULED_OUT, outputs_of
from models.scores.table import TableScore

_COVERAGE = 0.95
_BYTES_A_COUNT, _BYTES_A_LEVEL = 64, 300


def check(outline: Outline, params: RateParams) -> None:
    for facts in outline.of_type("number", "date", "text"):
        message = (
            f'"rate" groups rows by categories, and "{facts.column.name}" is a {facts.column.type} column.'
            ' Name the columns to group by in "features" ([] for none), or make it a category with "types".'
        )
        raise Refusal("unsuited_column", message, facts.column.name)
    if params.prior == "auto" and not outline.features:
        message = 'The prior "auto" is fitted from groups. Name a category in "features", or give a number.'
        raise Refusal("unused_param", message)
    groups = min(outline.rows, prod(facts.distinct + 1 for facts in outline.features))
    needed = groups * (outline.classes * _BYTES_A_COUNT + len(outline.features) * _BYTES_A_LEVEL)
    require_memory(needed, outline.memory, f"Up to {groups:,} groups", 'Name fewer columns in "features".')


def fit(training: Training, params: RateParams) -> Fit[Statistics]:
    count = partial(Statistics.of, training.features, len(training.target.classes))
    statistics = training.examples.fold(count, Statistics.merge)
    counts, target = statistics.counts.weights, training.target
    prior = by_class(target, fit_prior(counts)) if params.prior == "auto" else params.prior
    training.progress(1.0)
    return _fit_of(statistics, prior, training.features, target)


def update(model: Model[Statistics], feedback: Feedback) -> Updated[Statistics]:
    before, prior = model.fit.state.of_classes(class_sources(feedback)), model.fit.params["prior"]
    rows = Statistics.of(model.features, len(feedback.target.classes), feedback.examples)
    after = before.without(rows) if feedback.forget else before.merge(rows)
    if not after.counts.keys:
        message = (
            "Forgetting these rows would leave none, so nothing was forgotten. Delete the model instead."
        )
        raise Refusal("no_rows", message)
    named = ~np.isnan(_named_alpha(prior, feedback.target))
    target, kept = remaining_classes(feedback.target, after.counts.weights.any(axis=0) | named)
    return Updated(_fit_of(after.of_classes(kept), prior, model.features, target), target, True)


def named_classes(params: RateParams) -> Sequence[str]:
    return list(params.prior) if isinstance(params.prior, dict) else []


def _named_alpha(prior: Prior, target: Target) -> Floats:
    """NaN for each outcome that the prior does not name."""
    read, given = cell_reader(target.column), prior if isinstance(prior, dict) else {}
    named = {level_key(str(read(name)), target.column.folding): value for name, value in given.items()}
    return np.array([named.get(level_key(name, target.column.folding), np.nan) for name in target.classes])


def _alpha(prior: Prior, target: Target) -> Floats:
    return np.nan_to_num(_named_alpha(prior, target), nan=DEFAULT_PRIOR if isinstance(prior, dict) else prior)


def _fit_of(
    statistics: Statistics, prior: Prior, features: Sequence[Column], target: Target
) -> Fit[Statistics]:
    groups, counts = statistics.table(features)
    chances = posterior.most_probable(np.vstack([counts, np.zeros(counts.shape[1])]), _alpha(prior, target))
    logs = np.log(np.where(chances > 0, chances, chances.max(axis=1, keepdims=True))) - RULED_OUT * (
        chances == 0
    )
    scores = outputs_of(logs, target.positive)
    score = TableScore(
        tuple(column.name for column in features), groups, scores[:-1], scores[-1], folding_of(features)
    )
    unnamed = [
        name
        for name, alpha in zip(target.classes, _named_alpha(prior, target), strict=True)
        if np.isnan(alpha)
    ]
    warnings = [
        Notice(
            "prior_incomplete", f'"prior" does not name the outcome "{name}", so it takes {DEFAULT_PRIOR:g}.'
        )
        for name in (unnamed if isinstance(prior, dict) else [])
    ]
    return Fit({"prior": prior}, score, statistics, {"groups": len(groups)}, tuple(warnings))


def describe(model: Model[Statistics]) -> dict[str, Any]:
    target, alpha = model.target, _alpha(model.fit.params["prior"], model.target)
    groups, counts = model.fit.state.table(model.features)
    a, b = posterior.marginals(counts, alpha)
    figures = {
        "counts": counts,
        "mle": posterior.shares_of(counts),
        "map": posterior.most_probable(counts, alpha),
        "posterior_mean": posterior.shares_of(a),
        "credible_interval": posterior.credible_intervals(a, b, _COVERAGE),
        "chance_of_best": posterior.chances_of_being_best(a, b),
    }
    listed = [
        {
            "group": {
                column.name: label_of(column, level) if level else None
                for column, level in zip(model.features, group, strict=True)
            },
            **{name: by_class(target, values[at]) for name, values in figures.items()},
        }
        for at, group in enumerate(groups)
    ]
    return {"prior": by_class(target, alpha), "coverage": _COVERAGE, "groups": listed}


LEARNER = Learner(
    name="rate",
    task="classification",
    params=RateParams,
    state=Statistics,
    check=check,
    fit=fit,
    describe=describe,
    named_classes=named_classes,
    update=update,
)
