"""Rows drawn from naive Bayes: a class, then each column from its own likelihood."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from models.arrays import Floats, Ints
from models.cells.column import Cell
from models.features.category_terms import CategoryTerms
from models.features.levels import SECONDS_A_DAY, CalendarUnit
from models.features.word_terms import WordTerms
from models.features.words import is_pair
from models.learners.class_tables import draw_classes, draw_levels, nearest_dates, rows_of
from models.learners.naive_bayes.estimates import Table, estimate_means, estimate_tables, estimate_variances
from models.learners.naive_bayes.params import NaiveBayesParams
from models.learners.naive_bayes.sources import Source
from models.learners.naive_bayes.statistics import Statistics
from models.model import Model
from models.summaries.class_levels import class_weights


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
    if isinstance(table.part, WordTerms):
        return {source.columns[0]: _draw_texts(table, table.part.words, means, classes, rng)}
    if source.likelihood == "bernoulli":
        values = rng.binomial(1, table.probabilities.T[classes])
    else:
        values = rng.poisson(np.minimum(table.probabilities * means.sum(axis=0), 1e18).T[classes])
    return dict(zip(source.columns, values.T.astype(float), strict=True))


def _draw_texts(
    table: Table, vocabulary: tuple[str, ...], means: Floats, classes: Ints, rng: np.random.Generator
) -> Iterator[str]:
    """Single words in no order. A multinomial text's length is Poisson, about its class's mean."""
    single = np.array([not is_pair(word) for word in vocabulary])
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
