"""Each shape of score, from raw columns to probabilities, in an `Algebra`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np

from models.arrays import Floats
from models.cells.column import Label
from models.cells.values import level_key
from models.features.algebra import Algebra, Vector
from models.features.part import Part
from models.links import inverse_link_in
from models.model import Model
from models.notices import Unsupported
from models.prediction.decisions import log_odds_factor, positive_of, slopes_of
from models.prediction.points import card_of, points_line
from models.prediction.top_reasons import centres_reasons, reason_columns
from models.scores.densities import DiagonalGaussians, FullGaussians
from models.scores.gaussian import GaussianScore
from models.scores.linear import LinearScore
from models.scores.odds import RULED_OUT, outputs_of
from models.scores.table import TableScore, group_key

_WAY_OUT = "Use format=json, which holds every model."


@dataclass(frozen=True)
class Outputs(Generic[Vector]):
    """For a regression, `scores` is the prediction. Otherwise the prediction is the one of `labels` with
    the first largest score, and `probabilities` follow the model's classes."""

    scores: Vector
    labels: Sequence[Label] = ()
    probabilities: Vector | None = None
    points: Vector | None = None


class Formula(Generic[Vector]):
    def __init__(self, model: Model[Any], algebra: Algebra[Vector]) -> None:
        for column in model.features:
            if column.type == "text" or column.holds == "date":
                kind = "text" if column.type == "text" else "a date"
                message = (
                    f'SQL and ONNX take numbers and categories, and "{column.name}" is {kind}. {_WAY_OUT}'
                )
                raise Unsupported("cannot_export", message, column.name)
        self._model, self._algebra = model, algebra
        self._columns = {column.name: column for column in model.features}

    def answer(self) -> Outputs[Vector]:
        algebra, target = self._algebra, self._model.target
        scores = algebra.keep(self._scores())
        if target.task == "regression":
            return Outputs(inverse_link_in(algebra, self._model.fit.score.link, scores))
        ranked, labels, points = scores, target.labels, self._points(scores) if target.points else None
        if len(labels) == 2:
            # The positive class comes second, so that it loses a tie.
            positive = positive_of(target)
            ranked = algebra.transform(scores, np.array([[0.0, 1.0]]))
            scores = algebra.transform(scores, np.eye(2)[[positive]])
            labels = [labels[1 - positive], labels[positive]]
        factor = log_odds_factor(self._model)
        probabilities = None if factor is None else self._softmax(scores, factor)
        if probabilities is not None and target.threshold is not None:
            chance = algebra.transform(probabilities, np.eye(2)[:, [positive_of(target)]])
            sides = algebra.constant([1, 0]), algebra.constant([0, 1])
            ranked = algebra.keep(algebra.if_above(algebra.constant([target.threshold]), chance, *sides))
        return Outputs(ranked, labels, probabilities, points)

    def _points(self, scores: Vector) -> Vector:
        if card := card_of(self._model):
            return self._linear(card) if isinstance(card, LinearScore) else self._table(card)
        algebra, (start, slope) = self._algebra, points_line(self._model)
        return algebra.combine(algebra.constant([start]), "+", algebra.transform(scores, np.array([[slope]])))

    def contributions(self) -> dict[str, Vector]:
        """What each column that may be a reason adds to each output, as an explanation splits the score."""
        algebra, score = self._algebra, self._model.fit.score
        if isinstance(score, TableScore):
            moved = algebra.combine(self._table(score), "-", algebra.constant(score.unseen))
            share = algebra.combine(moved, "/", algebra.constant([len(score.columns)]))
            return dict.fromkeys(reason_columns(self._model), share)
        if not isinstance(score, LinearScore):
            message = (
                'SQL gives "reasons" for a linear score, an additive model or a rate, and this score is made '
                "of Gaussian densities. POST .../score gives them for every model."
            )
            raise Unsupported("cannot_export", message, "reasons")
        weights = score.weights - score.weights.mean(axis=1, keepdims=True) * centres_reasons(self._model)
        shares: dict[str, list[Vector]] = {name: [] for name in self._columns}
        for part, span in score.encoder.spans:
            for name, share in self._by_column(part, weights[span]).items():
                shares[name].append(share)
        return {name: self._sum(shares[name]) for name in reason_columns(self._model) if shares[name]}

    def _by_column(self, part: Part, weights: Floats) -> dict[str, Vector]:
        """A product's contribution goes in equal shares to its factors."""
        algebra, names, outputs = self._algebra, part.columns, weights.shape[1]
        if len(names) == 1:
            return {names[0]: part.formula(algebra, self._columns, weights)}
        shares = np.array([[t.columns.count(name) / len(t.columns) for name in names] for t in part.terms()])
        side_by_side = (shares[:, :, None] * weights[:, None]).reshape(len(weights), -1)
        split, picks = part.formula(algebra, self._columns, side_by_side), np.eye(len(names) * outputs)
        return dict(
            zip(names, (algebra.transform(split, own) for own in np.hsplit(picks, len(names))), strict=True)
        )

    def _softmax(self, scores: Vector, factor: float) -> Vector:
        algebra = self._algebra
        behind = algebra.combine(scores, "-", algebra.keep(algebra.largest(scores)))
        slopes = slopes_of(self._model)
        factors = algebra.constant([factor] if slopes is None else factor * slopes)
        odds = algebra.keep(algebra.exp(algebra.combine(behind, "*", factors)))
        total = algebra.transform(odds, np.ones((len(self._model.target.classes), 1)))
        return algebra.combine(odds, "/", algebra.keep(total))

    def _scores(self) -> Vector:
        score = self._model.fit.score
        if isinstance(score, LinearScore):
            return self._linear(score)
        if isinstance(score, GaussianScore):
            return self._gaussian(score)
        if isinstance(score, TableScore):
            return self._table(score)
        message = (
            f"A kernel model is a sum over its training rows, which SQL and ONNX exports omit. {_WAY_OUT}"
        )
        raise Unsupported("cannot_export", message)

    def _sum(self, vectors: Sequence[Vector]) -> Vector:
        if len(vectors) == 1:
            return vectors[0]
        half = len(vectors) // 2
        return self._algebra.combine(self._sum(vectors[:half]), "+", self._sum(vectors[half:]))

    def _linear(self, score: LinearScore) -> Vector:
        parts = [
            part.formula(self._algebra, self._columns, score.weights[span])
            for part, span in score.encoder.spans
        ]
        return self._sum([self._algebra.constant(score.bias), *parts])

    def _gaussian(self, score: GaussianScore) -> Vector:
        algebra = self._algebra
        densities = [
            self._diagonal_gaussians(gaussians) for gaussians in score.bells if gaussians.numbers.width
        ]
        if score.ellipsoids and score.ellipsoids.whitening.size:
            densities.append(self._full_gaussians(score.ellipsoids))
        joint = algebra.keep(self._sum([self._linear(score.linear), *densities]))
        if score.zeros:
            joint = self._rule_out(joint, algebra.keep(self._linear(score.zeros)), score.log_prior)
        return algebra.transform(joint, outputs_of(np.eye(len(score.log_prior)), score.positive))

    def _diagonal_gaussians(self, gaussians: DiagonalGaussians) -> Vector:
        algebra, numbers = self._algebra, gaussians.numbers
        zero, one = algebra.constant([0]), algebra.constant([1])
        terms = numbers.terms_in(algebra, self._columns)
        there = [algebra.combine(one, "-", algebra.gap(self._columns[name])) for name in numbers.columns]
        present = numbers.products_in(algebra, there)
        by_class = []
        for mean, precision, height in zip(
            gaussians.means, gaussians.precisions, gaussians.heights, strict=True
        ):
            step = algebra.combine(terms, "-", algebra.constant(mean))
            fall = algebra.combine(algebra.combine(step, "*", step), "*", algebra.constant(precision / 2))
            density = algebra.if_above(
                present, zero, algebra.combine(algebra.constant(height), "-", fall), zero
            )
            by_class.append(algebra.transform(density, np.ones((numbers.width, 1))))
        return algebra.join(by_class)

    def _full_gaussians(self, gaussians: FullGaussians) -> Vector:
        algebra, encoder = self._algebra, gaussians.encoder
        steps = [
            part.formula(algebra, self._columns, np.eye(part.width)) for part in encoder.parts if part.width
        ]
        centred = algebra.keep(algebra.join(steps))
        by_class = []
        for mean, whitening in zip(gaussians.means, gaussians.whitening, strict=True):
            step = algebra.combine(centred, "-", algebra.constant(mean - encoder.typical))
            white = algebra.keep(algebra.transform(step, whitening))
            halves = np.full((whitening.shape[1], 1), -0.5)
            by_class.append(algebra.transform(algebra.combine(white, "*", white), halves))
        return algebra.join(by_class)

    def _rule_out(self, joint: Vector, zeros: Vector, log_prior: Floats) -> Vector:
        algebra = self._algebra
        zero, one = algebra.constant([0]), algebra.constant([1])
        best = algebra.keep(algebra.largest(algebra.if_above(zeros, zero, algebra.constant([-1e300]), joint)))
        marked = algebra.if_above(
            zeros, zero, algebra.combine(best, "-", algebra.constant([RULED_OUT])), joint
        )
        any_left = algebra.keep(algebra.largest(algebra.if_above(zeros, zero, zero, one)))
        return algebra.keep(algebra.if_above(any_left, zero, marked, algebra.constant(log_prior)))

    def _table(self, score: TableScore) -> Vector:
        """Groups are numbered anew after each column, so that keys stay small however many there are."""
        algebra = self._algebra
        found, places = algebra.constant([0]), [0] * len(score.groups)
        for at, name in enumerate(score.columns):
            levels = list(
                {
                    level_key(group[at], score.folding): group[at] for group in score.groups if group[at]
                }.values()
            )
            slots = {level_key(level, score.folding): slot for slot, level in enumerate([*levels, ""])}
            slot = algebra.slot(self._columns[name], levels, missing=len(levels), unseen=len(slots))
            stride = len(slots) + 1
            keys = [
                p * stride + slots[group_key(g, score.folding)[at]]
                for p, g in zip(places, score.groups, strict=True)
            ]
            numbered = {key: place for place, key in enumerate(dict.fromkeys(keys))}
            key = algebra.combine(algebra.combine(found, "*", algebra.constant([stride])), "+", slot)
            table = {key: np.array([place], float) for key, place in numbered.items()}
            found = algebra.keep(algebra.lookup(key, table, np.array([-1.0])))
            places = [numbered[key] for key in keys]
        return algebra.lookup(found, dict(zip(places, score.table, strict=True)), score.unseen)
