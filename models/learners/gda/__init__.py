"""Gaussian discriminant analysis: P(class | x) is proportional to the class's share times N(x; μ, Σ)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from models.cells.values import listed
from models.learners.class_changes import class_sources, remaining_classes
from models.learners.class_tables import by_class, list_priors
from models.learners.coefficients import list_coefficients
from models.learners.gda.discriminant import Discriminant
from models.learners.gda.gaussians import Gaussians
from models.learners.gda.params import GdaParams, check, require_room
from models.learners.gda.sampling import draw, sample
from models.learners.gda.statistics import Census, Plan, Statistics
from models.learners.gda.tuning import Tuned, tune
from models.learners.learner import Feedback, Learner, Training, Updated
from models.model import Fit, Model, Target
from models.notices import Notice
from models.scores.linear import LinearScore
from models.summaries.class_moments import Moments


def fit(training: Training, params: GdaParams) -> Fit[Statistics]:
    plan = Plan.of(training, params.covariance)
    tuned = tune(training, plan) if params.shrinkage == "auto" else Tuned(params.shrinkage, {})
    statistics = plan.statistics(training.examples.fold(plan.summarise, Moments.merge))
    fitted = _fit_of(statistics, tuned.shrinkage, training.target)
    training.progress(1.0)
    tried = [{"shrinkage": shrinkage, "log_loss": loss} for shrinkage, loss in tuned.losses.items()]
    diagnostics = fitted.diagnostics | ({"tuning": tried} if tried else {})
    return replace(fitted, diagnostics=diagnostics, warnings=tuned.warnings + fitted.warnings)


def update(model: Model[Statistics], feedback: Feedback) -> Updated[Statistics]:
    params, classes = GdaParams(**model.fit.params), len(feedback.target.classes)
    before = model.fit.state.of_classes(class_sources(feedback))
    rows = Census.of(model.features, classes, feedback.examples)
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
    of_classes = [column for own in discriminant.by_class for column in own.flat_columns(encoder)]
    for columns, cause in (
        (discriminant.total.flat_columns(encoder), "are constant or determine each other. Each counts once."),
        (discriminant.pooled.flat_columns(encoder), f"do not vary freely within any class. {floored}"),
        (list(dict.fromkeys(of_classes)), f"do not vary freely within {listed(classes)}. {floored}"),
    ):
        if columns:
            message = f"The covariance is singular: terms of {listed(columns)} {cause}"
            yield Notice("singular_covariance", message, columns[0] if len(columns) == 1 else None)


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
)
