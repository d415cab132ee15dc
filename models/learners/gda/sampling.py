"""Rows drawn from a class's Gaussian.

An indicator cannot be drawn from a Gaussian, but its mean is a probability. So each category is drawn
from its means given those drawn before it, and then the numbers from their Gaussian given all of them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from models.arrays import Floats
from models.cells.column import Cell
from models.features.category_terms import CategoryTerms
from models.features.encoder import Encoder
from models.features.levels import CalendarUnit
from models.features.number_terms import NumberTerms
from models.learners.class_tables import draw_classes, nearest_dates, rows_of
from models.learners.gda.gaussians import covariances_of, shrink
from models.learners.gda.statistics import Statistics
from models.model import Model

_NO_VARIANCE = 1e-9


def sample(model: Model[Statistics], count: int, label: int | None, seed: int) -> list[dict[str, Cell]]:
    return list(draw(model, count, label, seed))


def draw(model: Model[Statistics], count: int, label: int | None, seed: int) -> Iterator[dict[str, Cell]]:
    statistics, rng = model.fit.state, np.random.default_rng(seed)
    moments, weights, encoder = statistics.moments, statistics.census.weights, statistics.encoder
    covariances = shrink(covariances_of(moments, weights), model.fit.params["shrinkage"])
    classes = draw_classes(weights, count, label, rng)
    terms = np.empty((count, encoder.width))
    for c in np.unique(classes).tolist():
        mean, covariance = moments.origin[c] + moments.offset[c], covariances[c % len(covariances)]
        terms[classes == c] = _draw_terms(encoder, mean, covariance, int((classes == c).sum()), rng)
    cells = _cells_of(encoder, terms)
    columns = {column.name: cells[column.name] for column in model.features}
    columns[model.target.column.name] = [model.target.classes[c] for c in classes.tolist()]
    return rows_of(columns)


def _draw_terms(
    encoder: Encoder, mean: Floats, covariance: Floats, count: int, rng: np.random.Generator
) -> Floats:
    terms = np.tile(mean, (count, 1))
    for part, span in encoder.spans:
        if isinstance(part, CategoryTerms) and part.width:
            # A level that the class never had is never drawn.
            chances = np.maximum(terms[:, span], _NO_VARIANCE) * (mean[span] > _NO_VARIANCE) + 1e-300
            drawn = rng.multinomial(1, chances / chances.sum(axis=1, keepdims=True))
            variances, directions = np.linalg.eigh(covariance[span, span])
            whitening = directions[:, variances > _NO_VARIANCE] / np.sqrt(variances[variances > _NO_VARIANCE])
            gain = covariance[:, span] @ whitening
            terms += (drawn - terms[:, span]) @ whitening @ gain.T
            terms[:, span] = drawn
            covariance = covariance - gain @ gain.T
    numbers = sum(part.width for part in encoder.parts if isinstance(part, NumberTerms))
    spread = np.sqrt(np.maximum(covariance.diagonal()[:numbers], 0))
    scale = np.where(spread > 0, spread, 1)
    variances, directions = np.linalg.eigh(covariance[:numbers, :numbers] / scale / scale[:, None])
    root = directions * np.sqrt(np.maximum(variances, 0))
    terms[:, :numbers] += rng.standard_normal((count, numbers)) @ root.T * spread
    return terms


def _cells_of(encoder: Encoder, terms: Floats) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    calendars: dict[str, dict[CalendarUnit, list[str]]] = defaultdict(dict)
    for part, span in encoder.spans:
        if isinstance(part, NumberTerms):
            cells |= zip(part.columns, terms[:, span].T, strict=False)
        elif isinstance(part, CategoryTerms) and part.width:
            slots = terms[:, span].argmax(axis=1).tolist()
            if part.calendar:
                calendars[part.column][part.calendar] = [part.levels[slot] for slot in slots]
            else:
                levels = (*part.levels, None)
                cells[part.column] = [levels[slot] for slot in slots]
    for column, wanted in calendars.items():
        cells[column] = nearest_dates(np.array(cells[column]), wanted).tolist()
    return cells
