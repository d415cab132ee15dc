"""Predictions row by row, as the API shows them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from models.arrays import Bools, Floats, Ints
from models.cells.column import LATEST_FOLDING, Label
from models.cells.numbers import plain_number
from models.cells.values import level_key
from models.model import Model
from models.notices import Notice
from models.prediction.decisions import has_margins
from models.prediction.predictions import Options, Predictions
from models.prediction.top_reasons import NO_REASON, TopReasons
from models.scores.explanation import Explanation

UNSURE = Notice("unsure", 'No label is as likely as "abstain_below" asks, so there is no prediction.')


class WordContribution(Struct, gc=False):
    word: str
    contribution: float


class Contribution(Struct, omit_defaults=True, gc=False):
    feature: str
    contribution: float
    words: list[WordContribution] | None = None
    factor: float | None = None


class Reasons(Struct, omit_defaults=True, gc=False):
    """`base` and the contributions add up to `score`. The largest in size, of either sign, comes first."""

    base: float
    score: float
    contributions: list[Contribution]
    centred: bool = False


def list_reasons(explanation: Explanation, score: Floats) -> list[Reasons]:
    names = list(explanation.by_column)
    shares = np.array(list(explanation.by_column.values())).reshape(len(names), len(score)).T
    order = np.argsort(-np.abs(shares), axis=1, kind="stable")
    # Adding 0 turns -0.0 into 0.0.
    ranked = np.take_along_axis(shares, order, axis=1) + 0.0
    contributions = [
        list(map(Contribution, map(names.__getitem__, places), values))
        for places, values in zip(order.tolist(), ranked.tolist(), strict=True)
    ]
    if explanation.by_word or explanation.factors:
        for row, of_row in enumerate(contributions):
            for entry in of_row:
                if entry.feature in explanation.by_word:
                    entry.words = ranked_words(explanation.by_word[entry.feature].of_row(row))
                if explanation.factors:
                    entry.factor = float(explanation.factors[entry.feature][row])
    return list(
        map(Reasons, explanation.base.tolist(), score.tolist(), contributions, repeat(explanation.centred))
    )


def ranked_words(shares: Iterable[tuple[str, float]]) -> list[WordContribution]:
    ranked = sorted(shares, key=lambda entry: (-abs(entry[1]), entry[0]))
    return [WordContribution(word, share) for word, share in ranked]


def _top_reasons(top: TopReasons) -> Iterable[list[Contribution]]:
    for places, values in zip(top.places.tolist(), top.contributions.tolist(), strict=True):
        ranked = zip(places, values, strict=True)
        yield [Contribution(top.columns[at], value) for at, value in ranked if at != NO_REASON]


class Answer(msgspec.Struct, omit_defaults=True, gc=False):
    """What is None is left out, but for `prediction`."""

    prediction: Label | None
    probabilities: object = None
    score: float | None = None
    distance: float | None = None
    interval: list[float] | None = None
    plausible: list[Label] | None = None
    explanation: Reasons | None = None
    warnings: Sequence[Notice] | None = None
    error: str | None = None
    points: float | None = None
    reasons: list[Contribution] | None = None


def label_key(label: Label) -> str:
    return label if isinstance(label, str) else json.dumps(label)


def class_key(label: Label) -> str:
    """The same for one class in every version, however each spells it."""
    return level_key(label_key(label), LATEST_FOLDING)


def is_field_name(name: str) -> bool:
    """Whether msgspec can key a Struct's field so: it writes such keys without escaping them."""
    return name.isprintable() and '"' not in name and "\\" not in name


@lru_cache(maxsize=256)
def _keyed_by(keys: tuple[str, ...]) -> Callable[..., object]:
    """Makes what encodes as an object with these keys, from its values. A Struct costs less than a dict."""
    if not all(map(is_field_name, keys)) or len(set(keys)) < len(keys):
        return lambda *values: dict(zip(keys, values, strict=True))
    fields = {f"class_{place}": key for place, key in enumerate(keys)}
    return msgspec.defstruct("Probabilities", list(fields), rename=fields, gc=False)


class AnswerWriter:
    __slots__ = ("by_label", "keys", "labels", "margins")

    def __init__(self, model: Model[Any]) -> None:
        self.labels = model.target.labels
        self.keys = tuple(map(label_key, self.labels))
        self.by_label = _keyed_by(self.keys)
        self.margins = has_margins(model)

    def outcomes(self, predictions: Predictions) -> list[Label]:
        """Each row's number or label."""
        if predictions.classes is None:
            numbers: list[Label] = predictions.score.tolist()
            return numbers
        return list(map(self.labels.__getitem__, predictions.classes.tolist()))

    def answers(self, predictions: Predictions, warnings: Iterable[Sequence[Notice]]) -> list[Answer]:
        probabilities, sets, why = predictions.probabilities, predictions.plausible, predictions.explanation
        points, reasons = predictions.points, predictions.reasons
        answers = list(
            map(
                Answer,
                self.outcomes(predictions),
                repeat(None) if probabilities is None else self._keyed(probabilities, predictions.likeliest),
                _listed(predictions.score if self.margins else None),
                _listed(predictions.distance),
                _listed(predictions.intervals),
                repeat(None)
                if sets is None or probabilities is None
                else self.likeliest_first(sets, probabilities),
                repeat(None) if why is None else list_reasons(why, predictions.score),
                warnings,
                repeat(None),
                repeat(None) if points is None else map(plain_number, points.tolist()),
                repeat(None) if reasons is None else _top_reasons(reasons),
            )
        )
        for row in () if predictions.unsure is None else np.flatnonzero(predictions.unsure).tolist():
            answers[row].prediction = None
            answers[row].warnings = [*(answers[row].warnings or ()), UNSURE]
        return answers

    def _keyed(self, probabilities: Floats, likeliest: Ints | None) -> Iterable[object]:
        if likeliest is None:
            return map(self.by_label, *probabilities.T.tolist())
        shown = zip(likeliest.tolist(), np.take_along_axis(probabilities, likeliest, 1).tolist(), strict=True)
        return (dict(zip(map(self.keys.__getitem__, places), own, strict=True)) for places, own in shown)

    def probabilities_in(self, answers: Sequence[Answer]) -> Floats | None:
        """rows × classes, read back from answers that list every class."""
        keyed: list[Any] = [answer.probabilities for answer in answers]
        if keyed[0] is None:
            return None
        is_dict = isinstance(keyed[0], dict)
        return np.array([list(own.values()) for own in keyed] if is_dict else list(map(astuple, keyed)))

    def narrow(self, answers: Sequence[Answer], options: Options) -> bool:
        """Applies `top` to answers that list every class. False if `abstain_below` withholds one."""
        if options.top is None and options.abstain_below is None:
            return True
        for answer in answers:
            keyed: Any = answer.probabilities
            shares = keyed.values() if isinstance(keyed, dict) else astuple(keyed)
            if options.abstain_below is not None and max(shares) < options.abstain_below:
                return False
            if options.top is not None:
                ranked = sorted(zip(self.keys, shares, strict=True), key=itemgetter(1), reverse=True)
                answer.probabilities = dict(ranked[: options.top])
        return True

    def likeliest_first(self, plausible: Bools, probabilities: Floats) -> list[list[Label]]:
        order = np.argsort(-probabilities, axis=1, kind="stable").tolist()
        sizes = plausible.sum(axis=1).tolist()
        return [[self.labels[at] for at in places[:size]] for places, size in zip(order, sizes, strict=True)]


def _listed(values: Floats | None) -> Iterable[Any]:
    return repeat(None) if values is None else values.tolist()
