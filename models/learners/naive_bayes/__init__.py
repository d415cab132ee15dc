"""Naive Bayes: P(class | row) is proportional to P(class) times each column's P(cell | class)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats, Ints
from models.cells.column import Cell, ColumnFacts
from models.cells.column import Column as Column
from models.features.category_terms import CategoryTerms
from models.features.gap_terms import GapTerms as GapTerms
from models.features.levels import SECONDS_A_DAY, CalendarUnit
from models.features.number_terms import Domain as Domain
from models.features.number_terms import outside as outside
from models.features.part import Part
from models.features.word_terms import WordTerms as WordTerms
from models.features.words import is_pair, is_run
from models.learners.classes import (
    by_class,
    class_sources,
    draw_classes,
    draw_levels,
    list_priors,
    nearest_dates,
    remaining_classes,
    rows_of,
)
from models.learners.coefficients import INTERCEPT, Coefficient, list_coefficients
from models.learners.learner import MOST_ROWS_PROPOSED as MOST_ROWS_PROPOSED
from models.learners.learner import (
    Feedback,
    Learner,
    Outline,
    Proposal,
    Training,
    Updated,
    require_memory,
)
from models.learners.learner import Params as Params
from models.learners.naive_bayes.estimates import (
    Table,
    build_score,
    estimate_means,
    estimate_tables,
    estimate_variances,
    for_outputs,
    linear_form,
)
from models.learners.naive_bayes.statistics import (
    BYTES_A_COUNT,
    DEFAULT_BUCKETS,
    Likelihood,
    NaiveBayesParams,
    Source,
    Statistics,
    Summariser,
    require_in_range,
)
from models.model import Fit, Model, Target
from models.notices import Notice, Refusal, setting
from models.scores.linear import LinearScore
from models.summaries.class_levels import class_weights

_SUITED: dict[str, tuple[Likelihood, ...]] = {
    "category": ("categorical",),
    "text": ("multinomial", "bernoulli"),
    "number": ("gaussian", "buckets", "multinomial", "bernoulli"),
    "date": ("gaussian", "buckets"),
}


def fit(training: Training, params: NaiveBayesParams) -> Fit[Statistics]:
    summariser = Summariser.of(training, params)
    statistics = training.examples.map_reduce(
        summariser.summarise, partial(Statistics.merge, memory=training.memory)
    )
    statistics.moments.require_finite(summariser.gaussians.terms)
    training.progress(1.0)
    return _fit_of(statistics, params, training.target)


def update(model: Model[Statistics], feedback: Feedback) -> Updated[Statistics]:
    before = model.fit.state.of_classes(class_sources(feedback))
    classes, ngrams = len(feedback.target.classes), model.encoding.ngrams
    summariser = Summariser(
        model.features, before.sources, before.gaussians, classes, ngrams, feedback.memory
    )
    after = before.with_rows(summariser, feedback.examples, forget=feedback.forget)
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
            remedy = setting(params={"likelihoods": {source.columns[0]: "gaussian"}})
            yield Notice("lone_count", message, source.columns[0], remedy)


def check(outline: Outline, params: NaiveBayesParams) -> None:
    features = {facts.column.name: facts for facts in outline.features}
    for name, likelihood in params.likelihoods.items():
        if name not in features:
            message = (
                f'"likelihoods" names "{name}", which is not a feature. Add it to "features", or drop it.'
            )
            raise Refusal("unknown_column", message, name)
        _check_suits(features[name], likelihood)
    for facts in outline.of_type("number"):
        if facts.minimum is not None and facts.maximum is not None:
            extremes = np.array([facts.minimum, facts.maximum] + [0.5] * (facts.distinct > 2))
            require_in_range(facts.column.name, params.likelihood_of(facts.column), extremes)
    _check_all_used(outline, params)
    bucketed = sum(params.likelihood_of(facts.column) == "buckets" for facts in outline.features)
    needed = (outline.terms + bucketed * params.buckets) * outline.classes * BYTES_A_COUNT * 4
    way_out = 'Leave out columns with many levels, lower "polynomial", or merge rare classes.'
    require_memory(
        needed, outline.memory, f"{outline.terms:,} terms for {outline.classes:,} classes", way_out
    )


def _check_suits(facts: ColumnFacts, likelihood: Likelihood) -> None:
    column = facts.column
    # With two levels, the two likelihoods are the same.
    is_flag = column.type == "category" and likelihood == "bernoulli" and facts.distinct <= 2
    if likelihood not in _SUITED[column.type] and not is_flag:
        suited = " or ".join(f'"{name}"' for name in _SUITED[column.type])
        message = (
            f'The {column.type} column "{column.name}" cannot take the likelihood "{likelihood}".'
            f' Use {suited}, or change its type with "types".'
        )
        raise Refusal("unsuited_likelihood", message, column.name)


def _check_all_used(outline: Outline, params: NaiveBayesParams) -> None:
    used = {params.likelihood_of(facts.column) for facts in outline.features}
    of_numbers = {params.likelihood_of(facts.column) for facts in outline.of_type("number")}
    for option, given, needs, among in (
        ("buckets", params.buckets != DEFAULT_BUCKETS, "buckets", used),
        ("shared_variance", params.shared_variance, "gaussian", used),
        ("polynomial", outline.encoding.polynomial > 1, "gaussian", of_numbers),
    ):
        if given and needs not in among:
            message = (
                f'"{option}" applies to number columns with the likelihood "{needs}", and there are none.'
                f' Leave it out, or set "numbers" to "{needs}".'
            )
            raise Refusal("unused_param", message)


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
    gaps = {t.columns for part in linear.encoder.parts if part.marks_gaps for t in part.terms()}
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


def sample(model: Model[Statistics], count: int, label: int | None, seed: int) -> list[dict[str, Cell]]:
    return list(draw(model, count, label, seed))


def draw(model: Model[Statistics], count: int, label: int | None, seed: int) -> Iterator[dict[str, Cell]]:
    statistics, params, rng = (
        model.fit.state,
        NaiveBayesParams(**model.fit.params),
        np.random.default_rng(seed),
    )
    classes = draw_classes(class_weights(statistics.gaps), count, label, rng)
    cells: dict[str, Any] = _draw_gaussians(statistics, params, classes, rng)
    calendars: dict[str, dict[CalendarUnit, list[str]]] = defaultdict(dict)
    for table in estimate_tables(statistics, params.smoothing):
        part = table.part
        if table.source and part.width:
            cells |= _draw_counted(table, table.source, statistics.present(table.source), classes, rng)
        elif isinstance(part, CategoryTerms) and part.width:
            levels = [part.levels[at] for at in draw_levels(table.probabilities, classes, rng).tolist()]
            if part.calendar:
                calendars[part.column][part.calendar] = levels
            else:
                cells[part.column] = levels
    for column, wanted in calendars.items():
        cells[column] = nearest_dates(np.array(cells[column]) / SECONDS_A_DAY, wanted).tolist()
    columns = {column.name: cells.get(column.name, [None] * count) for column in model.features}
    columns[model.target.column.name] = [model.target.classes[c] for c in classes.tolist()]
    return rows_of(columns)


def _draw_gaussians(
    statistics: Statistics, params: NaiveBayesParams, classes: Ints, rng: np.random.Generator
) -> dict[str, Floats]:
    means, spreads = (
        estimate_means(statistics.moments),
        np.sqrt(estimate_variances(statistics.moments, params)),
    )
    cells = {}
    for at, term in enumerate(statistics.gaussians.terms):
        if len(term.columns) == 1 and statistics.moments.weight[:, at].any():
            unit = SECONDS_A_DAY if term.columns[0] in statistics.gaussians.dates else 1
            cells[term.columns[0]] = unit * rng.normal(means[classes, at], spreads[classes, at])
    return cells


def _draw_counted(
    table: Table, source: Source, present: Floats, classes: Ints, rng: np.random.Generator
) -> dict[str, Any]:
    if source.bounds is not None:
        buckets = draw_levels(table.probabilities, classes, rng)
        return {source.columns[0]: rng.uniform(source.bounds[buckets], source.bounds[buckets + 1])}
    # What a row of each class holds on average.
    means = table.counts / np.where(present > 0, present, 1)
    if table.part.vocabulary is not None:
        return {source.columns[0]: _draw_texts(table, table.part.vocabulary, means, classes, rng)}
    if source.likelihood == "bernoulli":
        values = rng.binomial(1, table.probabilities.T[classes])
    else:
        values = rng.poisson(np.minimum(table.probabilities * means.sum(axis=0), 1e18).T[classes])
    return dict(zip(source.columns, values.T.astype(float), strict=True))


def _draw_texts(
    table: Table, vocabulary: tuple[str, ...], means: Floats, classes: Ints, rng: np.random.Generator
) -> Iterator[str]:
    """Single words in no order. A multinomial text's length is Poisson, about its class's mean."""
    single = np.array([not (is_pair(word) or is_run(word)) for word in vocabulary])
    words, probabilities = np.array(vocabulary, object)[single], table.probabilities[single]
    if table.likelihood == "bernoulli":
        own = _set_aside(rng, len(classes) * len(words))
        return (" ".join(words[own.random(len(words)) < probabilities[:, c]]) for c in classes.tolist())
    lengths = 1 + rng.poisson(np.maximum(means[single].sum(axis=0) - 1, 0)[classes])
    draws, shares = {}, {}
    for c in np.unique(classes).tolist():
        draws[c] = _set_aside(rng, int(lengths[classes == c].sum()))
        cumulative = (probabilities[:, c] / probabilities[:, c].sum()).cumsum()
        shares[c] = cumulative / cumulative[-1]
    return (
        " ".join(words[shares[c].searchsorted(draws[c].random(length), side="right")].tolist())
        for c, length in zip(classes.tolist(), lengths.tolist(), strict=True)
    )


def _set_aside(rng: np.random.Generator, count: int) -> np.random.Generator:
    """The next `count` uniform numbers, for later. `rng` goes on from after them."""
    own = deepcopy(rng)
    assert isinstance(rng.bit_generator, np.random.PCG64)
    rng.bit_generator.advance(count)
    return own


def _word_shares(model: Model[Statistics], part: Part) -> Floats | None:
    for source, counts in zip(model.fit.state.sources, model.fit.state.counts, strict=True):
        if part.vocabulary is not None and source.text and source.columns == part.columns:
            return np.asarray(counts.at(part.vocabulary).sum(axis=1) / model.rows)
    return None


def _proposals(outline: Outline) -> Iterator[Proposal]:
    if outline.features:
        yield Proposal(20, {})
    if outline.may_curve:
        yield Proposal(50, {"numbers": "buckets"}, "if needed")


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
    title="Naive Bayes",
    distributes=lambda params: True,
    forgets=True,
    proposals=_proposals,
    term_shares=_word_shares,
    derived=("score",),
    derive=lambda model: _fit_of(model.fit.state, NaiveBayesParams(**model.fit.params), model.target),
)
