"""Naive Bayes: P(class | row) is proportional to P(class) times each column's P(cell | class)."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from models.learners.class_changes import class_sources, remaining_classes
from models.learners.learner import Feedback, Learner, Training, Updated
from models.learners.naive_bayes.description import describe
from models.learners.naive_bayes.params import NaiveBayesParams, check
from models.learners.naive_bayes.sampling import draw, sample
from models.learners.naive_bayes.scoring import build_score
from models.learners.naive_bayes.statistics import Plan, Statistics
from models.model import Fit, Model, Target
from models.notices import Notice
from models.scores.linear import LinearScore
from models.summaries.class_levels import class_weights


def fit(training: Training, params: NaiveBayesParams) -> Fit[Statistics]:
    plan = Plan.of(training, params)
    statistics = training.examples.fold(plan.summarise, partial(Statistics.merge, memory=training.memory))
    statistics.moments.require_finite(plan.gaussians.terms)
    training.progress(1.0)
    return _fit_of(statistics, params, training.target)


def update(model: Model[Statistics], feedback: Feedback) -> Updated[Statistics]:
    before = model.fit.state.of_classes(class_sources(feedback))
    classes, ngrams = len(feedback.target.classes), model.encoding.ngrams
    plan = Plan(model.features, before.sources, before.gaussians, classes, ngrams, feedback.memory)
    after = before.with_rows(plan, feedback.examples, forget=feedback.forget)
    target, kept = remaining_classes(feedback.target, class_weights(after.gaps) > 0)
    return Updated(
        _fit_of(after.of_classes(kept), NaiveBayesParams(**model.fit.params), target), target, True
    )


def _fit_of(statistics: Statistics, params: NaiveBayesParams, target: Target) -> Fit[Statistics]:
    score = build_score(statistics, params, target.positive)
    counted = zip(statistics.sources, statistics.counts, strict=True)
    diagnostics = {
        "linear": isinstance(score, LinearScore),
        "vocabulary": {source.columns[0]: len(counts.keys) for source, counts in counted if source.text},
    }
    warnings = (*_lone_counts(statistics), *statistics.moments.lost_digits(statistics.gaussians.terms))
    return Fit(params.model_dump(), score, statistics, diagnostics, warnings)


def _lone_counts(statistics: Statistics) -> Iterator[Notice]:
    for source in statistics.sources:
        if source.likelihood == "multinomial" and not source.text and len(source.columns) == 1:
            message = (
                f'Column "{source.columns[0]}" is no evidence: the multinomial likelihood compares counts'
                ' with each other, and it is the only one. Give it "gaussian" or "buckets" in "likelihoods".'
            )
            yield Notice("lone_count", message, source.columns[0])


LEARNER = Learner(
    name="naive_bayes",
    task="classification",
    params=NaiveBayesParams,
    state=Statistics,
    check=check,
    fit=fit,
    describe=describe,
    update=update,
    sample=sample,
    draw=draw,
    sums_likelihoods=True,
)
