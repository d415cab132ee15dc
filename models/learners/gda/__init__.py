"""Gaussian discriminant analysis: P(class | x) is proportional to the class's share times N(x; μ, Σ)."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce
from operator import add
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace
from pydantic import Field

from models.cells.values import listed
from models.features.examples import Examples
from models.learners.classes import by_class, class_sources, list_priors, remaining_classes
from models.learners.coefficients import list_coefficients
from models.learners.gda.gaussians import Discriminant, Gaussians, draw, sample
from models.learners.gda.statistics import ClassCounts, Statistics, Summariser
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
from models.learners.report import FitReport
from models.learners.report import not_tuned as not_tuned
from models.learners.report import search_cut_short as search_cut_short
from models.model import Fit, Model, Target
from models.notices import Notice, Refusal, setting
from models.scores.gaussian import GaussianScore
from models.scores.linear import LinearScore
from models.solvers.grid_search import Grid, Tuning, search_grid
from models.summaries.class_moments import Moments

# Each covariance is held as sums, on several threads, and again while it is factorised.
_COPIES, _COPIES_TO_TUNE = 16, 40
_SHRINKAGES = (0.0, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0)
UNTUNED = 0.5
_WORST_LOSS = -np.log(1e-15)
_TIE = 1e-9


class GdaParams(Params):
    """Each class is a Gaussian over the encoded columns."""

    covariance: Literal["shared", "per_class"] = Field(
        "shared",
        description="One covariance for all classes, which is linear, or one each, which is quadratic.",
        json_schema_extra=offered("Covariance", shared="One for all classes", per_class="One for each class"),
    )
    shrinkage: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] = Field(
        0.0,
        description="How far the covariance is pulled to its diagonal. `auto` chooses by cross-validation.",
        json_schema_extra=offered("Shrinkage"),
    )


def check(outline: Outline, params: GdaParams) -> None:
    for facts in outline.of_type("text"):
        message = (
            f'"gda" takes numbers, dates and categories, and "{facts.column.name}" is text.'
            ' Leave it out with "exclude", or use "naive_bayes" or "logistic_regression".'
        )
        raise Refusal("unsuited_column", message, facts.column.name, remedy=setting(algorithm="naive_bayes"))
    require_room(outline.terms, outline.classes, params, outline.memory)


def require_room(terms: int, classes: int, params: GdaParams, memory: float) -> None:
    matrices = classes if params.covariance == "per_class" else 1
    copies = _COPIES_TO_TUNE if params.shrinkage == "auto" else _COPIES
    way_out = 'Leave out columns with many levels, lower "polynomial", or use "naive_bayes".'
    needed = 8 * copies * terms * (matrices * terms + classes)
    require_memory(needed, memory, f"The covariance of {terms:,} terms", way_out)


def fit(training: Training, params: GdaParams) -> Fit[Statistics]:
    summariser = Summariser.of(training, params.covariance)
    found, shrinkage = FitReport(), params.shrinkage
    if shrinkage == "auto":
        shrinkage = found.of_tuning(search_shrinkage(training, summariser), UNTUNED, "shrinkage", "log_loss")
    statistics = summariser.statistics(training.examples.map_reduce(summariser.summarise, Moments.merge))
    fitted = _fit_of(statistics, shrinkage, training.target)
    training.progress(1.0)
    diagnostics, warnings = fitted.diagnostics | found.diagnostics, (*found.warnings, *fitted.warnings)
    return replace(fitted, diagnostics=diagnostics, warnings=warnings)


def update(model: Model[Statistics], feedback: Feedback) -> Updated[Statistics]:
    params, classes = GdaParams(**model.fit.params), len(feedback.target.classes)
    before = model.fit.state.of_classes(class_sources(feedback))
    rows = ClassCounts.of(model.features, classes, feedback.examples)
    census = before.census.without(rows) if feedback.forget else before.census.merge(rows)
    if not feedback.forget:
        require_room(census.encoder(before.numbers).width, classes, params, feedback.memory)
    target, kept = remaining_classes(feedback.target, census.weights > 0)
    after = before.with_rows(feedback.examples, census, forget=feedback.forget).of_classes(kept)
    return Updated(_fit_of(after, float(params.shrinkage), target), target, True)


def _fit_of(statistics: Statistics, shrinkage: float, target: Target) -> Fit[Statistics]:
    discriminant = Discriminant.of(Gaussians.of(statistics, shrinkage))
    singular = tuple(_singularities(discriminant, target))
    terms, rank = discriminant.total.matrix.shape
    return Fit(
        {"covariance": statistics.moments.crossed, "shrinkage": shrinkage},
        discriminant.score(target.positive),
        statistics,
        {"terms": terms, "rank": rank, "singular": bool(singular)},
        (*singular, *statistics.moments.lost_digits(statistics.encoder.terms())),
    )


def _singularities(discriminant: Discriminant, target: Target) -> Iterator[Notice]:
    encoder = discriminant.gaussians.encoder
    floored = 'A small variance stands in there. "shrinkage" above 0, or fewer columns, may fit better.'
    classes = [
        name for name, own in zip(target.classes, discriminant.by_class, strict=False) if own.flat.size
    ]
    of_classes = [term for own in discriminant.by_class for term in own.flat_terms(encoder)]
    total = discriminant.total.flat_terms(encoder)
    are_gaps = len(total) > 1 and all(term.level == "" for term in total)
    alike = "come together" if are_gaps else "are constant or determine each other"
    for terms, cause in (
        (total, f"{alike}. Each counts once."),
        (discriminant.pooled.flat_terms(encoder), f"do not vary freely within any class. {floored}"),
        (of_classes, f"do not vary freely within {listed(classes)}. {floored}"),
    ):
        if columns := list(dict.fromkeys(column for term in terms for column in term.columns)):
            valued = {column for term in terms if term.level != "" for column in term.columns}
            kinds = {
                "terms of": [column for column in columns if column in valued],
                "the gaps in": [column for column in columns if column not in valued],
            }
            subject = " and ".join(f"{kind} {listed(own)}" for kind, own in kinds.items() if own)
            message = f"The covariance is singular: {subject} {cause}"
            remedy = setting(params={"shrinkage": "auto"}) if floored in cause else UNSET
            yield Notice("singular_covariance", message, columns[0] if len(columns) == 1 else None, remedy)


def describe(model: Model[Statistics]) -> dict[str, Any]:
    """The rows and columns of each covariance are in the order of `means`."""
    score, target = model.fit.score, model.target
    gaussians = Gaussians.of(model.fit.state, model.fit.params["shrinkage"])
    means = zip(gaussians.encoder.terms(), (gaussians.centre + gaussians.steps).T, strict=True)
    matrices = gaussians.covariances.tolist()
    fitted = {
        "priors": list_priors(target, gaussians.weights),
        "means": [
            {"term": term.name, "columns": term.columns, "level": term.level, "mean": by_class(target, mean)}
            for term, mean in means
        ],
    }
    if isinstance(score, LinearScore):
        return {"terms": list_coefficients(score, target), **fitted, "covariance": matrices[0]}
    return {**fitted, "covariances": dict(zip(target.classes, matrices, strict=True))}


def search_shrinkage(training: Training, summariser: Summariser) -> Tuning | None:
    if not training.folds:
        return None
    positive = training.target.positive
    by_fold = training.examples.map_reduce(
        partial(_summarise_folds, summariser, training.folds), _merge_folds
    )
    others = (reduce(Moments.merge, by_fold[:fold] + by_fold[fold + 1 :]) for fold in range(training.folds))
    held_in = {
        fold: summariser.statistics(moments) for fold, moments in enumerate(others) if moments.weight.any()
    }
    held_out = training.examples.map_reduce(partial(_held_out_weight, training.folds), add)

    def log_loss(shrinkage: float) -> float:
        training.progress(_SHRINKAGES.index(shrinkage) / (len(_SHRINKAGES) + 1))
        scores = {
            fold: Discriminant.of(Gaussians.of(statistics, shrinkage)).score(positive)
            for fold, statistics in held_in.items()
        }
        return float(training.examples.map_reduce(partial(_held_out_loss, scores, positive), add) / held_out)

    return search_grid(Grid(_SHRINKAGES, tie=_TIE, preferred=0), log_loss, training.deadline)


def _in_fold(examples: Examples, fold: int) -> Examples:
    return examples.take(np.flatnonzero(examples.targets.fold == fold))


def _summarise_folds(summariser: Summariser, folds: int, examples: Examples) -> list[Moments]:
    """One for each fold, and a last for the rows that no fold holds out."""
    return [summariser.summarise(_in_fold(examples, fold)) for fold in range(folds + 1)]


def _held_out_weight(folds: int, examples: Examples) -> float:
    return float(examples.targets.weight @ (examples.targets.fold < folds))


def _merge_folds(left: list[Moments], right: list[Moments]) -> list[Moments]:
    return list(map(Moments.merge, left, right))


def _held_out_loss(
    scores: dict[int, GaussianScore | LinearScore], positive: int | None, examples: Examples
) -> float:
    total = 0.0
    for fold, score in scores.items():
        held_out = _in_fold(examples, fold)
        joint, targets = score.scores(held_out.rows), held_out.targets
        if positive is not None:
            joint = joint * (np.arange(2) == positive)
        losses = np.logaddexp.reduce(joint, axis=1) - joint[np.arange(len(joint)), targets.classes]
        total += float(targets.weight @ np.fmin(losses, _WORST_LOSS))
    return total


def _proposals(outline: Outline) -> Iterator[Proposal]:
    if outline.features and outline.is_narrow:
        yield Proposal(40, {})
    if outline.may_curve:
        yield Proposal(60, {"covariance": "per_class", "shrinkage": 0.1}, "if needed")


LEARNER = Learner(
    name="gda",
    task="classification",
    params=GdaParams,
    state=Statistics,
    check=check,
    fit=fit,
    describe=describe,
    update=update,
    sample=sample,
    draw=draw,
    title="Gaussian discriminant",
    distributes=lambda params: True,
    forgets=True,
    proposals=_proposals,
)
