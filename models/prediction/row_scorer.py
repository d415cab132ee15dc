"""The score of one row, without the batch machinery, whose set-up costs more than the sum."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from itertools import chain
from math import exp, inf
from operator import gt, lt
from typing import Any

import numpy as np

from models.arrays import Floats
from models.cells.column import Column
from models.cells.numbers import plain_number
from models.features.number_terms import doubles
from models.features.part import LARGEST, RowLayout
from models.links import inverse_link
from models.model import Model
from models.prediction.answers import Answer, AnswerWriter
from models.prediction.cells import reader_of
from models.prediction.decisions import has_margins, log_odds_factor, positive_of, slopes_of
from models.prediction.doubts import Doubts
from models.prediction.points import card_of, points_line
from models.prediction.predictions import PLAIN, Options
from models.prediction.reading import RowReader, missing_value
from models.prediction.row_explainer import Addend, RowExplainer
from models.scores.densities import DiagonalGaussians
from models.scores.gaussian import GaussianScore
from models.scores.linear import LinearScore
from models.scores.odds import outputs_of

# Up to so many numbers, plain Python compares them sooner than NumPy.
_FEW_LIMITS = 64


def scoring_order(columns: Sequence[Column]) -> tuple[Column, ...]:
    """The order in which a `RowScorer` takes a row's cells: numbers first."""
    return tuple(sorted(columns, key=lambda column: column.type != "number"))


class RowScorer:
    """Gives what `predict` gives, to rounding, or None for a cell that is neither usual nor null."""

    __slots__ = (
        *("_bias", "_by_label", "_count", "_factor", "_labels", "_margins", "_markers", "_norms", "_link"),
        *("_least", "_most", "_parts", "_gap_parts", "_places", "_positive", "_rare_gaps", "_slopes"),
        *("_threshold", "_points_line", "_card", "_card_base", "_explainer", "_width"),
    )

    @classmethod
    def of(
        cls, model: Model[Any], reader: RowReader, writer: AnswerWriter, doubts: Doubts | None = None
    ) -> RowScorer | None:
        """None unless the score is linear but for diagonal Gaussians, and each part can score one row."""
        score = model.fit.score
        if not isinstance(score, LinearScore | GaussianScore):
            return None
        if isinstance(score, GaussianScore) and (score.zeros or score.ellipsoids):
            return None
        linear, bells = _linear_and_bells(score)
        if any(column.type == "date" for column in model.features) or not _is_tame(model, linear, bells):
            return None
        # The warning about fractions depends on how a cell is spelled.
        if reader.fractions or not all(own.numbers.is_identity and own.numbers.columns for own in bells):
            return None
        # A cell that no part reads would pass unchecked.
        parts = (*linear.encoder.parts, *(own.numbers for own in bells))
        read = {name for part in parts if not part.marks_gaps for name in part.columns}
        if read != {column.name for column in model.features}:
            return None
        scorer = cls(model, score, reader, writer, doubts)
        return scorer if all(scorer._parts + scorer._gap_parts) else None

    def __init__(
        self,
        model: Model[Any],
        score: LinearScore | GaussianScore,
        reader: RowReader,
        writer: AnswerWriter,
        doubts: Doubts | None = None,
    ) -> None:
        doubts, columns = doubts or Doubts(model), {column.name: column for column in model.features}
        places = {column.name: place for place, column in enumerate(scoring_order(model.features))}
        self._places = {name: places[name] for name, column in columns.items() if not column.is_exposure}
        layout = RowLayout(columns, places, {n: reader_of(c) for n, c in columns.items()}, reader.ngrams)
        linear, bells = _linear_and_bells(score)
        positive = score.positive if isinstance(score, GaussianScore) else None
        splits = [Addend(own.numbers.columns, own.row_split(layout, positive)) for own in bells]
        self._parts: list[Any] = [own.row_score(layout, positive) for own in bells]
        self._gap_parts: list[Any] = []
        for part, span in linear.encoder.spans:
            own = self._gap_parts if part.marks_gaps else self._parts
            own.append(part.row_score(linear.weights[span], layout))
        is_whole = all(self._parts + self._gap_parts)
        self._explainer = _explainer(model, linear, splits, layout) if is_whole else None
        self._count, self._markers = len(reader.number_names), reader.markers or None
        self._width = len(columns)
        few = self._count <= _FEW_LIMITS
        self._least: Any = doubts.least.tolist() if few else doubts.least
        self._most: Any = doubts.most.tolist() if few else doubts.most
        self._rare_gaps, self._link = doubts.rare_gaps, score.link
        self._slopes = None if (slopes := slopes_of(model)) is None else slopes.tolist()
        self._bias: Any = linear.bias.item() if linear.outputs == 1 else linear.bias
        self._labels, self._by_label, self._margins = writer.labels, writer.by_label, writer.margins
        self._factor, self._positive = log_odds_factor(model), positive_of(model.target)
        self._norms = np.where(linear.norms > 0, linear.norms, np.inf).tolist() if writer.margins else []
        self._threshold, card = model.target.threshold, card_of(model)
        self._points_line = points_line(model) if model.target.points and not card else None
        self._card: list[Any] | None = None
        if isinstance(card, LinearScore):
            self._card = [part.row_score(card.weights[span], layout) for part, span in card.encoder.spans]
            self._card_base = card.bias.item()

    def takes(self, options: Options) -> bool:
        """The rest is for `predict`, to answer or to refuse."""
        if options.coverage is not None or (options.threshold is not None and len(self._labels) != 2):
            return False
        if (options.explain or options.reasons) and not self._explainer:
            return False
        return self._factor is not None or options.threshold is options.top is options.abstain_below is None

    def answer(self, cells: Sequence[Any], options: Options = PLAIN) -> Answer | None:
        """From JSON scalars in `scoring_order`, whose numbers are null or floats up to `LARGEST`.

        It has every probability and a prediction: `top` and `abstain_below` are left to the caller.
        """
        numbers = cells[: self._count]
        if self._markers and not self._markers.isdisjoint(numbers):
            return None
        try:
            is_far, complete = self._is_far(numbers), None not in cells[self._count : self._width]
        except (TypeError, struct.error):  # A null, found at no cost to the rows that have none.
            is_far, complete = self._is_far(np.array(numbers, float).tolist()), False
        if is_far:
            return None
        shares = [part(cells) for part in (self._parts if complete else self._parts + self._gap_parts)]
        try:
            scores = sum(shares, 0.0) + self._bias
        except TypeError:  # A part gave None.
            return None
        answer: Answer | None
        if len(self._labels) > 2:
            answer = self._of_many(scores.tolist())
        elif not (answer := self._of_one(scores := float(scores), options.threshold)):
            return None
        if not complete:
            gaps = [name for name, place in self._places.items() if cells[place] is None]
            rare = (notice for name, notice in self._rare_gaps.items() if name in gaps)
            answer.warnings = [*map(missing_value, gaps), *rare]
        if self._card is not None:
            answer.points = plain_number(float(sum((part(cells) for part in self._card), self._card_base)))
        if options.explain or options.reasons:
            assert self._explainer
            return answer if self._explainer.add_to(answer, cells, shares, scores, options) else None
        return answer

    def _is_far(self, numbers: Sequence[Any]) -> bool:
        if self._count <= _FEW_LIMITS:
            return any(map(lt, numbers, self._least)) or any(map(gt, numbers, self._most))
        values = np.frombuffer(doubles(self._count).pack(*numbers))
        # A search of the bytes is several times quicker than `any`.
        return 1 in (values < self._least).tobytes() or 1 in (values > self._most).tobytes()

    def _of_one(self, score: float, threshold: float | None) -> Answer | None:
        if not self._labels:
            if self._link != "identity":
                with np.errstate(over="ignore"):
                    score = float(inverse_link(self._link, np.array(score)))
            return Answer(score, warnings=()) if score < inf else None
        chosen = self._positive if score > 0 else 1 - self._positive
        probabilities = None
        if self._factor is not None:
            odds = exp(-abs(score * self._factor))
            likely, unlikely = 1 / (1 + odds), odds / (1 + odds)
            probabilities = self._by_label(unlikely, likely) if chosen else self._by_label(likely, unlikely)
            threshold = self._threshold if threshold is None else threshold
            if threshold is not None:
                reached = (likely if score > 0 else unlikely) >= threshold
                chosen = self._positive if reached else 1 - self._positive
        answer = Answer(self._labels[chosen], probabilities, None, None, None, None, None, ())
        if self._margins:
            answer.score, answer.distance = score, score / self._norms[0]
        if self._points_line:
            answer.points = self._points_line[0] + self._points_line[1] * score
        return answer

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


def _linear_and_bells(score: LinearScore | GaussianScore) -> tuple[LinearScore, Sequence[DiagonalGaussians]]:
    """The linear part has the outputs of the whole score."""
    if isinstance(score, LinearScore):
        return score, ()
    weights, bias = (outputs_of(own, score.positive) for own in (score.linear.weights, score.linear.bias))
    return LinearScore(score.linear.encoder, weights, bias), score.bells


def _explainer(
    model: Model[Any], linear: LinearScore, bells: list[Addend], layout: RowLayout
) -> RowExplainer | None:
    """Its addends are in the order of the scorer's shares, where the Gaussians come first."""
    addends, gaps = list(bells), []
    for part, span in linear.encoder.spans:
        weights = linear.weights[span]
        own = Addend(part.columns, part.row_split(weights, layout), part.row_words(weights, layout))
        # Beside Gaussians, a batch lists no word that weighs the same in both classes.
        if part.vocabulary is not None and (bells or not own.words):
            return None
        if part.marks_gaps and own.split:
            gaps.append((own.columns, own.split))
        elif not part.marks_gaps and (own.split or part.splits_evenly):
            addends.append(own)
        else:
            return None
    names = dict.fromkeys(
        chain(*(part.columns for part in linear.encoder.parts), *(b.columns for b in bells))
    )
    return RowExplainer(model, list(names), addends, gaps, linear.bias)


def _is_tame(model: Model[Any], score: LinearScore, bells: Sequence[DiagonalGaussians]) -> bool:
    arrays: list[Floats] = [score.weights, score.bias, score.encoder.typical, score.encoder.scale]
    arrays += [array for own in bells for array in (own.means, own.precisions)]
    sizes = (max(array.max(initial=0), -array.min(initial=0)) for array in arrays)
    if max(model.assessment.calibration or 1, *sizes) > LARGEST:
        return False
    return not has_margins(model) or bool(((score.norms == 0) | (score.norms > 1 / LARGEST)).all())
