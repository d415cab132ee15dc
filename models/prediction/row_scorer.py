"""A linear score of one row, without the batch machinery, whose set-up costs more than the sum."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from math import exp, sqrt
from operator import gt, lt, mul, sub
from typing import Any

import numpy as np

from models.arrays import Floats
from models.cells.column import Column
from models.features.category_terms import NO_EVIDENCE, CategoryTerms
from models.features.encoder import Part
from models.features.number_terms import GapTerms, NumberTerms, fill_gaps
from models.features.word_terms import WordTerms
from models.features.words import split_words
from models.model import Model
from models.prediction.answers import Answer, AnswerWriter
from models.prediction.cells import reader_of
from models.prediction.decisions import log_odds_factor, positive_of, slopes_of
from models.prediction.doubts import Doubts
from models.prediction.reading import RowReader, missing_value
from models.scores.linear import LinearScore

# With cells and weights under this size nothing can overflow, so nothing needs checking.
LARGEST = 1e50
# Up to so many products, plain Python is done before NumPy has begun.
_FEW_NUMBERS = 64

# One for each class, or the only one.
Scores = Floats | float


def scoring_order(columns: Sequence[Column]) -> tuple[Column, ...]:
    """The order in which a `RowScorer` takes a row's cells: numbers first."""
    return tuple(sorted(columns, key=lambda column: column.type != "number"))


@lru_cache(maxsize=256)
def doubles(count: int) -> struct.Struct:
    return struct.Struct(f"{count}d")


def _by_output(weights: Floats) -> Floats:
    """A single output loses its axis, so that its scores are plain numbers."""
    return weights[:, 0] if weights.shape[1] == 1 else weights


class _NumberScores:
    """`of` raises TypeError or struct.error at a null, and gives None for a number out of range."""

    __slots__ = ("_least", "_most", "_pack", "_typical", "_weights")

    def __init__(self, typical: Floats, weights: Floats, least: Floats, most: Floats) -> None:
        few = weights.shape[1] == 1 and len(weights) <= _FEW_NUMBERS
        self._pack = None if few else doubles(len(weights)).pack
        self._typical: Any = typical.tolist() if few else typical
        self._least: Any = least.tolist() if few else least
        self._most: Any = most.tolist() if few else most
        self._weights: Any = weights.ravel().tolist() if few else _by_output(weights)

    def of(self, numbers: Sequence[Any]) -> Any:
        if self._pack is None:
            if any(map(lt, numbers, self._least)) or any(map(gt, numbers, self._most)):
                return None
            return sum(map(mul, map(sub, numbers, self._typical), self._weights))
        values = np.frombuffer(self._pack(*numbers))
        # A search of the bytes is several times quicker than `any`.
        if 1 in (values < self._least).tobytes() or 1 in (values > self._most).tobytes():
            return None
        return (values - self._typical).dot(self._weights)


class _LevelScores:
    def __init__(self, place: int, column: Column, part: CategoryTerms, weights: Floats) -> None:
        self.place, self._read, self._index = place, reader_of(column), part.index
        self._scores = _by_output(part.slot_scores(weights))
        self._of_a_gap: Scores = self._scores[len(part.levels) if part.missing_is_level else NO_EVIDENCE]

    def of(self, cells: Sequence[Any]) -> Scores | None:
        if cells[self.place] is None:
            return self._of_a_gap
        level = self._read(cells[self.place])
        slot = self._index.find(level) if isinstance(level, str) else None
        return None if slot is None else self._scores[slot]


class _WordScores:
    def __init__(self, place: int, column: Column, part: WordTerms, weights: Floats, ngrams: int) -> None:
        self.place, self._read, self._index = place, reader_of(column), part.index
        self._weights, self._idf, self._pairs = _by_output(weights), part.idf, ngrams > 1
        self._presence, self._folding = part.weighting == "presence", column.folding
        plain_sum = part.idf is None and self._weights.ndim == 1
        self._weight_of: Any = np.ascontiguousarray(self._weights).data.__getitem__ if plain_sum else None

    def of(self, cells: Sequence[Any]) -> Scores | None:
        if cells[self.place] is None:
            return 0.0
        text = self._read(cells[self.place])
        if not isinstance(text, str):
            return None
        words = split_words(text, self._folding)
        if self._pairs:
            words += [f"{first} {second}" for first, second in pairwise(words)]
        if self._weight_of:
            known = [term for term in map(self._index.get, words) if term is not None]
            return sum(map(self._weight_of, set(known) if self._presence else known)) if known else None
        counts: dict[Any, int] = Counter(map(self._index.get, words))
        counts.pop(None, None)
        if not counts:
            return None
        terms = np.fromiter(counts, np.intp, len(counts))
        values = np.ones(len(terms)) if self._presence else np.fromiter(counts.values(), float, len(terms))
        if self._idf is not None:
            values *= self._idf[terms]
            values /= sqrt(values.dot(values))
        scores: Scores = values.dot(self._weights.take(terms, 0))
        return scores


class RowScorer:
    """Gives what `predict` gives, to rounding, or None for a cell that is neither usual nor null."""

    __slots__ = (
        *("_bias", "_by_label", "_count", "_factor", "_labels", "_margins", "_markers", "_norms"),
        *("_fill", "_gap_weights", "_numbers", "_others", "_places", "_positive", "_rare_gaps", "_slopes"),
    )

    @classmethod
    def of(
        cls, model: Model[Any], reader: RowReader, writer: AnswerWriter, doubts: Doubts | None = None
    ) -> RowScorer | None:
        """None unless the score is linear in plain numbers, levels and words."""
        score = model.fit.score
        if not isinstance(score, LinearScore) or any(column.type == "date" for column in model.features):
            return None
        if reader.fractions:  # Its warning depends on how a cell is spelled.
            return None
        parts = score.encoder.parts
        scored = [name for part in parts if not isinstance(part, GapTerms) for name in part.columns]
        if sorted(scored) != sorted(column.name for column in model.features):
            return None
        return (
            cls(model, score, reader, writer, doubts)
            if all(map(_is_plain, parts)) and _is_tame(model, score)
            else None
        )

    def __init__(
        self,
        model: Model[Any],
        score: LinearScore,
        reader: RowReader,
        writer: AnswerWriter,
        doubts: Doubts | None = None,
    ) -> None:
        doubts = doubts or Doubts(model)
        columns = scoring_order(model.features)
        places = {column.name: place for place, column in enumerate(columns)}
        self._places = {column.name: places[column.name] for column in model.features}
        self._count = len(reader.number_names)
        typical, weights = np.zeros(self._count), np.zeros((self._count, score.outputs))
        self._fill, gap_weights = np.zeros(self._count), np.zeros((len(columns), score.outputs))
        others: list[_LevelScores | _WordScores] = []
        for part, span in score.encoder.spans:
            own = [places[name] for name in part.columns]
            if isinstance(part, NumberTerms):
                typical[own], weights[own] = part.typical, score.weights[span]
                self._fill[own] = part.fill
            elif isinstance(part, GapTerms):
                gap_weights[own] += score.weights[span]
            elif isinstance(part, CategoryTerms):
                others.append(_LevelScores(own[0], columns[own[0]], part, score.weights[span]))
            elif isinstance(part, WordTerms):
                others.append(_WordScores(own[0], columns[own[0]], part, score.weights[span], reader.ngrams))
        self._others, self._markers = tuple(others), reader.markers or None
        self._numbers = _NumberScores(typical, weights, doubts.least, doubts.most)
        self._gap_weights, self._rare_gaps = _by_output(gap_weights), doubts.rare_gaps
        self._slopes = None if (slopes := slopes_of(model)) is None else slopes.tolist()
        self._bias: Any = score.bias.item() if score.outputs == 1 else score.bias
        self._labels, self._by_label, self._margins = writer.labels, writer.by_label, writer.margins
        self._factor, self._positive = log_odds_factor(model), positive_of(model.target)
        self._norms = np.where(score.norms > 0, score.norms, np.inf).tolist() if writer.margins else []

    def answer(self, cells: Sequence[Any]) -> Answer | None:
        """From JSON scalars in `scoring_order`, whose numbers are null or floats up to `LARGEST`."""
        numbers = cells[: self._count]
        if self._markers and not self._markers.isdisjoint(numbers):
            return None
        try:
            scores, complete = self._numbers.of(numbers), True
        except (TypeError, struct.error):  # A null, found at no cost to the rows that have none.
            filled = fill_gaps(np.array(numbers, float), self._fill)
            scores, complete = self._numbers.of(filled.tolist()), False
        if scores is None:
            return None
        for other in self._others:
            if (share := other.of(cells)) is None:
                return None
            scores += share
            complete = complete and cells[other.place] is not None
        return self._of_scores(scores) if complete else self._with_gaps(cells, scores)

    def _with_gaps(self, cells: Sequence[Any], scores: Any) -> Answer:
        gaps = {name: place for name, place in self._places.items() if cells[place] is None}
        answer = self._of_scores(sum((self._gap_weights[place] for place in gaps.values()), scores))
        rare = (notice for name, notice in self._rare_gaps.items() if name in gaps)
        answer.warnings = [*map(missing_value, gaps), *rare]
        return answer

    def _of_scores(self, scores: Any) -> Answer:
        if len(self._labels) > 2:
            return self._of_many((scores + self._bias).tolist())
        score = float(scores) + self._bias
        if not self._labels:
            return Answer(score, None, None, None, None, None, None, ())
        chosen = self._positive if score > 0 else 1 - self._positive
        chances = None
        if self._factor is not None:
            odds = exp(-abs(score * self._factor))
            likely, unlikely = 1 / (1 + odds), odds / (1 + odds)
            chances = self._by_label(unlikely, likely) if chosen else self._by_label(likely, unlikely)
        if self._margins:
            return Answer(self._labels[chosen], chances, score, score / self._norms[0], None, None, None, ())
        return Answer(self._labels[chosen], chances, None, None, None, None, None, ())

    def _of_many(self, scores: list[float]) -> Answer:
        chosen = scores.index(top := max(scores))
        answer = Answer(self._labels[chosen], warnings=())
        if (factor := self._factor) is not None:
            if self._slopes is None:
                odds = [exp((score - top) * factor) for score in scores]
            else:
                odds = [
                    exp((s - top) * slope * factor) for s, slope in zip(scores, self._slopes, strict=True)
                ]
            total = sum(odds)
            answer.probabilities = self._by_label(*[share / total for share in odds])
        if self._margins:
            answer.score, answer.distance = top, top / self._norms[chosen]
        return answer


def _is_plain(part: Part) -> bool:
    if isinstance(part, NumberTerms):
        as_given = part.degree == 1 and part.unit == 1 and part.takes == "numbers"
        return as_given and bool((np.abs(part.fill) <= LARGEST).all())
    if isinstance(part, WordTerms):
        return part.idf is None or bool(((part.idf > 1 / LARGEST) & (part.idf < LARGEST)).all())
    return isinstance(part, GapTerms | CategoryTerms)


def _is_tame(model: Model[Any], score: LinearScore) -> bool:
    arrays = (score.weights, score.bias, score.encoder.typical, score.encoder.scale)
    if max(model.assessment.calibration or 1, *(np.abs(array).max(initial=0) for array in arrays)) > LARGEST:
        return False
    return bool(((score.norms == 0) | (score.norms > 1 / LARGEST)).all())
