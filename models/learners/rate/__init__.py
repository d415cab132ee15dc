"""The MLE and MAP of a proportion, overall or for each combination of category columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from math import prod
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Struct
from pydantic import Field, field_validator

from models.arrays import Floats, Ints
from models.cells.column import Column, Folding
from models.cells.values import cell_reader, label_of, level_key
from models.features.examples import Examples
from models.features.levels import sort_levels
from models.learners.classes import by_class, class_sources, remaining_classes
from models.learners.learner import MOST_ROWS_PROPOSED as MOST_ROWS_PROPOSED
from models.learners.learner import (
    Feedback,
    Learner,
    Outline,
    Params,
    Proposal,
    Training,
    Updated,
    offered,
    require_memory,
)
from models.learners.rate.posterior import (
    DEFAULT_PRIOR,
    credible_intervals,
    fit_prior,
    map_estimate,
    marginals,
    probability_of_best,
    shares_of,
)
from models.model import Fit, Model, Target
from models.notices import Notice, Refusal, setting
from models.scores.odds import RULED_OUT, outputs_of
from models.scores.table import Group, TableScore, find_groups, group_key
from models.summaries.class_levels import MISSING, Spellings
from models.summaries.counts import Counts, weigh_by_class

Strength = Annotated[float, Field(ge=1e-6, le=1e12)]
Prior = Strength | dict[str, Strength]
_COVERAGE = 0.95
_MOST_GROUPS_PROPOSED = 200
_BYTES_A_COUNT, _BYTES_A_LEVEL = 64, 300


def folding_of(features: Sequence[Column]) -> Folding:
    """A version's columns share one."""
    return features[0].folding if features else 1


class Statistics(Struct, frozen=True):
    """The keys of `counts` hold one level key for each feature, as `spellings` has one entry."""

    counts: Counts[Group]
    spellings: tuple[Spellings, ...]

    def __post_init__(self) -> None:
        if set(map(len, self.counts.keys)) - {len(self.spellings)}:
            raise ValueError("each group needs one level for each column")

    @classmethod
    def of(cls, features: Sequence[Column], classes: int, examples: Examples) -> Statistics:
        rows, targets = examples.rows, examples.targets
        groups, places = find_groups(rows, [column.name for column in features])
        weights = weigh_by_class(places, len(groups), targets.classes, classes, targets.weight)
        spellings = tuple(
            Spellings(rows.levels[column.name].weigh(targets.weight)[0], column.folding)
            for column in features
        )
        folding = folding_of(features)
        return cls(Counts.of([group_key(group, folding) for group in groups], weights), spellings)

    def merge(self, other: Statistics) -> Statistics:
        spellings = tuple(map(Spellings.merge, self.spellings, other.spellings))
        return Statistics(self.counts.merge(other.counts), spellings)

    def without(self, other: Statistics) -> Statistics:
        where = 'the group "{}" has' if self.spellings else "there are"
        counts = self.counts.without(other.counts, f"{where} too few rows with that outcome")
        spellings = tuple(
            own.without(less, (key[at] for key in counts.keys))
            for at, (own, less) in enumerate(zip(self.spellings, other.spellings, strict=True))
        )
        return Statistics(counts, spellings)

    def of_classes(self, sources: Ints) -> Statistics:
        return Statistics(self.counts.of_classes(sources), self.spellings)

    def table(self, features: Sequence[Column]) -> tuple[tuple[Group, ...], Floats]:
        """The groups in the order of their levels, as most often spelled, and their counts."""
        names = [spellings.commonest() for spellings in self.spellings]
        ranks = [
            {MISSING: len(own)} | {name: at for at, name in enumerate(sort_levels(column, own.values()))}
            for column, own in zip(features, names, strict=True)
        ]
        groups = [
            tuple(own.get(key, MISSING) for own, key in zip(names, keys, strict=True))
            for keys in self.counts.keys
        ]
        order = sorted(range(len(groups)), key=lambda at: list(map(dict.__getitem__, ranks, groups[at])))
        return tuple(groups[at] for at in order), self.counts.weights[order]


class RateParams(Params):
    """The share of each outcome, overall or for each combination of category columns."""

    prior: Prior | Literal["auto"] = Field(
        DEFAULT_PRIOR,
        description="The Beta (Dirichlet) parameter: 1 gives the MLE, and 2 Laplace smoothing. One number for"
        " all outcomes; `{outcome: value}`, where an outcome left out takes 2; or `auto`, fitted from the"
        " groups.",
        json_schema_extra=offered("Strength of the prior"),
    )

    @field_validator("prior")
    @classmethod
    def _name_each_outcome_once(cls, prior: Prior | Literal["auto"]) -> Prior | Literal["auto"]:
        if isinstance(prior, dict) and len({*map(level_key, prior)} - {""}) < len(prior):
            raise ValueError("each outcome must have a name, and case or outer spaces do not make it another")
        return prior


def check(outline: Outline, params: RateParams) -> None:
    for facts in outline.of_type("number", "date", "text"):
        message = (
            f'"rate" groups rows by categories, and "{facts.column.name}" is a {facts.column.type} column.'
            ' Name the columns to group by in "features" ([] for none), or make it a category with "types".'
        )
        remedy = setting(features=[kept.column.name for kept in outline.of_type("category")])
        raise Refusal("unsuited_column", message, facts.column.name, remedy=remedy)
    if params.prior == "auto" and not outline.features:
        message = 'The prior "auto" is fitted from groups. Name a category in "features", or give a number.'
        raise Refusal("unused_param", message)
    groups = min(outline.rows, prod(facts.distinct + 1 for facts in outline.features))
    needed = groups * (outline.classes * _BYTES_A_COUNT + len(outline.features) * _BYTES_A_LEVEL)
    require_memory(needed, outline.memory, f"Up to {groups:,} groups", 'Name fewer columns in "features".')


def fit(training: Training, params: RateParams) -> Fit[Statistics]:
    count = partial(Statistics.of, training.features, len(training.target.classes))
    statistics = training.examples.map_reduce(count, Statistics.merge)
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
    probabilities = map_estimate(np.vstack([counts, np.zeros(counts.shape[1])]), _alpha(prior, target))
    logs = np.log(
        np.where(probabilities > 0, probabilities, probabilities.max(axis=1, keepdims=True))
    ) - RULED_OUT * (probabilities == 0)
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
    a, b = marginals(counts, alpha)
    figures = {
        "counts": counts,
        "mle": shares_of(counts),
        "map": map_estimate(counts, alpha),
        "posterior_mean": shares_of(a),
        "credible_interval": credible_intervals(a, b, _COVERAGE),
        "chance_of_best": probability_of_best(a, b),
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


def _proposals(outline: Outline) -> Iterator[Proposal]:
    groups = prod(facts.distinct + (facts.missing > 0) for facts in outline.features)
    if len(outline.of_type("category")) == len(outline.features) and groups <= _MOST_GROUPS_PROPOSED:
        yield Proposal(10, {})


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
    title="Rates by group",
    needs_features=False,
    distributes=lambda params: True,
    forgets=True,
    proposals=_proposals,
)
