"""Which rows are so unlike the training rows that their answers should not pass without a word."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np

from models.arrays import Bools, Floats
from models.cells.column import Column
from models.cells.values import json_value
from models.features.encoder import Encoder
from models.features.extents import Extent, Span
from models.features.number_terms import NumberTerms
from models.features.part import RowNotice
from models.features.rows import Rows, number_names
from models.learners.table import LEARNERS
from models.links import inverse_link
from models.model import FeatureProfile, Model
from models.notices import Notice
from models.prediction.decisions import log_odds_factor
from models.scores.gaussian import GaussianScore
from models.scores.linear import LinearScore
from models.scores.shapes import Score
from models.scores.table import TableScore

# Fewer cells than this show only a part of their column's range, so more room is left beyond it.
_ENOUGH_CELLS = 10
# Gaps are few up to the first count, and up to the second while under 1% of the rows.
_FEW_GAPS, _FEW_GAPS_OF_MANY = 30, 100
# A share of the rows. Where so few gaps are more than this, it is the table that is small.
_MOST_RARE = 0.2
# What a gap must move to be worth a warning: log odds, and a share of the median held-out error.
_HEAVY_ODDS, _HEAVY_ERROR = 0.25, 0.5
# Without a stored range, far is so many standard deviations, or so many times the deciles' own range.
_FAR_DEVIATIONS, _FAR_DECILES = 20, 30


class Doubts:
    """What a model has too little evidence for, prepared once for all its rows."""

    def __init__(self, model: Model[Any]) -> None:
        self._score, self._extents = model.fit.score, extents_of(model)
        self._features = [column.name for column in model.features]
        self._numbers = [column for column in model.features if column.type in ("number", "date")]
        self._names = number_names(self._numbers)
        limits = [_limits(self._extents.get(name, Extent()).span) for name in self._names]
        # In the order of the model's numbers and dates.
        self.least, self.most = np.array(limits, float).reshape(-1, 2).T.copy()
        self._flat: dict[int, Notice] = {}
        for name, end, limit in moving_ends(model):
            at, bounds = self._names.index(name), self.most if limit > end else self.least
            bounds[at], self._flat[at] = limit, _past_the_curve(name)
        parts = [part for encoder in _encoders(self._score) for part in encoder.parts]
        self._texts = {part.columns[0]: part for part in parts if part.vocabulary is not None}
        self._characters = model.encoding.characters
        self.rare_gaps = dict(_rare_gaps(model, self._extents))

    def of(self, rows: Rows) -> Iterator[RowNotice]:
        """Kind by kind, and so not in the order of the rows."""
        told: dict[str | None, Bools] = {}
        for notice, concerned in self._unlike_training(rows):
            if notice.code == "out_of_range":
                told[notice.column] = concerned
            yield from zip(np.flatnonzero(concerned).tolist(), repeat(notice))
        for row, notice in self._score.doubts(rows):
            if not (notice.code == "out_of_range" and notice.column in told and told[notice.column][row]):
                yield row, notice

    def unfounded(self, rows: Rows) -> Bools:
        """Rows that held-out errors say nothing of: a far number, a rare gap, or no evidence at all."""
        unlike, blank = np.zeros(len(rows), bool), {name: rows.missing(name) for name in self._features}
        for notice, concerned in self._unlike_training(rows):
            if notice.code == "no_known_words" and notice.column:
                blank[notice.column] = blank[notice.column] | concerned
            else:
                unlike |= concerned
        # A model of no columns was validated on just such rows.
        return unlike | np.all(list(blank.values()), axis=0) if blank else unlike

    def _unlike_training(self, rows: Rows) -> Iterator[tuple[Notice, Bools]]:
        """Each notice that concerns any of the rows, and which those are."""
        values = rows.matrix(self._names)
        far = (values < self.least) | (values > self.most)
        for at in np.flatnonzero(far.any(axis=0)).tolist() if far.any() else ():
            yield (
                self._flat.get(at) or _out_of_range(self._numbers[at], self._extents[self._names[at]]),
                far[:, at],
            )
        for name, part in self._texts.items():
            if (wordless := part.unknown_texts(rows)) is not None and wordless.any():
                yield _no_known_words(name, self._characters), wordless
        for name, notice in self.rare_gaps.items():
            if (gaps := rows.missing(name)).any():
                yield notice, gaps


def doubts_of(model: Model[Any], rows: Rows) -> Iterator[RowNotice]:
    """For a caller that asks once. `rows` may hold further columns."""
    return Doubts(model).of(rows)


def _encoders(score: Score) -> list[Encoder]:
    if isinstance(score, GaussianScore):
        return [part.encoder for part in (score.linear, score.ellipsoids) if part]
    return [] if isinstance(score, TableScore) else [score.encoder]


def _limits(span: Span | None) -> tuple[float, float]:
    """As far again beyond each end as the ends are apart.

    >>> _limits(Span(20.0, 120.0, 7000)), _limits(Span(1.0, 3.0, 2))
    ((-80.0, 220.0), (-9.0, 13.0))
    """
    if span is None:
        return -math.inf, math.inf
    room = (span.high - span.low or abs(span.high) or 1.0) * max(1.0, _ENOUGH_CELLS / span.cells)
    return span.low - room, span.high + room


def _out_of_range(column: Column, extent: Extent) -> Notice:
    seen = ""
    if (span := extent.span) and not extent.estimated:
        seen = f" ({json_value(column, span.low)} to {json_value(column, span.high)})"
    check = "Check the date, or train on rows nearer to it" if column.type == "date" else "Check its units"
    message = f'Column "{column.name}" is far outside what training saw{seen}, so the answer may mislead.'
    return Notice("out_of_range", f"{message} {check}.", column.name)


def moving_ends(model: Model[Any]) -> Iterator[tuple[str, float, float]]:
    """The ends at which a curve turns flat though it was still moving, each with the limit past it."""
    if isinstance(score := model.fit.score, LinearScore):
        for part, span in score.encoder.spans:
            ends = part.flat_ends(score.weights[span])
            yield from (
                (name, end, limit) for name, end, limit, push in ends if _is_heavy(model, score, push)
            )


def _past_the_curve(column: str) -> Notice:
    message = (
        f'Column "{column}" is well past the end of its curve, which stays flat from there, so the answer '
        "may mislead. Check its units, or train on rows that reach so far."
    )
    return Notice("out_of_range", message, column)


def _no_known_words(column: str, characters: bool) -> Notice:
    effect = "only its runs of characters count" if characters else "its text counts as no evidence"
    message = f'Column "{column}" has no word that the model knows, so {effect}.'
    return Notice("no_known_words", message, column)


def _rare_gaps(model: Model[Any], extents: dict[str, Extent]) -> Iterator[tuple[str, Notice]]:
    few = min(max(_FEW_GAPS, min(model.rows / 100, _FEW_GAPS_OF_MANY)), _MOST_RARE * model.rows)
    rare = {name: extent.gaps for name, extent in extents.items() if 0 < extent.gaps <= few}
    if not rare or LEARNERS[model.algorithm].sums_likelihoods:
        return
    for name in filter(rare.__contains__, _weighty_gaps(model)):
        count = "about " * extents[name].estimated + f"{rare[name]} of {model.rows:,} training rows"
        message = (
            f'Column "{name}" is missing, as it was in only {count}. What those few had in common weighs '
            "heavily on this answer. Send the value, or train without the column."
        )
        yield name, Notice("rare_gap", message, name)


def _weighty_gaps(model: Model[Any]) -> Iterator[str]:
    """In a score that is not linear, what a gap weighs depends on the rest of the row, so each counts."""
    score = model.fit.score
    if not isinstance(score, LinearScore):
        yield from (column.name for column in model.features)
        return
    for part, span in score.encoder.spans:
        effects = part.gap_effects(score.weights[span])
        yield from (name for name, push in effects if _is_heavy(model, score, push))


def _is_heavy(model: Model[Any], score: LinearScore, push: Floats) -> bool:
    if model.target.classes:
        size = float(np.ptp(push) if len(push) > 1 else abs(push[0]))
        return size * (log_odds_factor(model) or 1.0) > _HEAVY_ODDS
    errors = model.assessment.nonconformity
    usual = float(errors[len(errors) // 2]) if errors is not None and len(errors) else 0.0
    typical, gapped = inverse_link(score.link, np.append(score.bias, score.bias + push))
    return bool(abs(gapped - typical) > max(_HEAVY_ERROR * usual, 1e-9 * abs(typical)))


def extents_of(model: Model[Any]) -> dict[str, Extent]:
    """Those that the version stores or, if it is older than they are, what its other figures suggest."""
    if model.extents:
        return model.extents
    spreads, extents = dict(_spreads(model)), {}
    for column in model.features:
        if column.type != "text" and (profile := model.profiles.get(column.name)) and profile.shares:
            span = _estimated_span(profile, spreads.get(column.name), max(model.rows, _ENOUGH_CELLS))
            extents[column.name] = Extent(round(profile.shares[-1] * model.rows), span, estimated=True)
    return extents


def _estimated_span(profile: FeatureProfile, spread: float | None, rows: int) -> Span | None:
    """A span whose limits no training row is likely to have passed."""
    if profile.median is None or not profile.edges:
        return None
    inner = profile.edges[-1] - profile.edges[0]
    if spread is not None:
        # A spread that the deciles do not account for comes from a long tail. No cell can lie more than
        # √rows deviations out, however long that is.
        far = spread * (_FAR_DEVIATIONS if 2 * spread <= inner else max(_FAR_DEVIATIONS, math.sqrt(rows)))
    else:
        far = _FAR_DECILES * inner if len(profile.edges) > 4 else math.inf
    return Span(profile.median - far / 3, profile.median + far / 3, rows) if 0 < far < math.inf else None


def _spreads(model: Model[Any]) -> Iterator[tuple[str, float]]:
    """The standard deviation of each number and date that the score has one for."""
    score = model.fit.score
    if not LEARNERS[model.algorithm].sums_likelihoods:
        for part in chain.from_iterable(encoder.parts for encoder in _encoders(score)):
            if isinstance(part, NumberTerms):
                yield from zip(part.columns, (part.spread * part.unit).tolist(), strict=False)
    elif isinstance(score, GaussianScore):
        for gaussians in score.bells:
            with np.errstate(all="ignore"):
                shares = np.exp(score.log_prior)
                within = np.where(gaussians.precisions > 0, 1 / gaussians.precisions, 0)
                spreads = np.sqrt(shares @ (within + (gaussians.means - shares @ gaussians.means) ** 2))
            yield from zip(
                gaussians.numbers.columns, (spreads * gaussians.numbers.unit).tolist(), strict=False
            )
