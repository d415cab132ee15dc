"""The explanation and the reasons of one row, from the shares that its `RowScorer` has added up."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from models.arrays import Floats
from models.features.part import RowSplit, RowWords
from models.links import INVERSE_LINKS
from models.model import Model
from models.prediction.answers import Answer, Contribution, Reasons, ranked_words
from models.prediction.predictions import Options
from models.prediction.top_reasons import centres_reasons, least_reason, reason_columns


class Addend(NamedTuple):
    """How one share of a score is split. Without a `split`, it goes evenly to its columns."""

    columns: tuple[str, ...]
    split: RowSplit | None = None
    words: RowWords | None = None


class RowExplainer:
    """`names` are the columns in the order that breaks ties in an explanation."""

    def __init__(
        self, model: Model[Any], names: Sequence[str], addends: Sequence[Addend], bias: Floats
    ) -> None:
        place = {name: at for at, name in enumerate(names)}
        self._names, self._bias, self._link = names, bias, model.fit.score.link
        self._addends = [([place[name] for name in own.columns], own.split) for own in addends]
        self._texts = [(place[own.columns[0]], own.words) for own in addends if own.words]
        self._reason_places, self._least = (
            [place[name] for name in reason_columns(model)],
            least_reason(model),
        )
        self._centres_reasons = centres_reasons(model)
        self._centres = self._centres_reasons and model.answer_rules > 1

    def add_to(
        self, answer: Answer, cells: Sequence[Any], shares: Sequence[Any], scores: Any, options: Options
    ) -> bool:
        """`shares` follow the addends, and `scores` is their sum with the bias. False on an overflow."""
        if options.explain:
            contrast = self._contrast(scores, self._centres)
            pushes = self._pushes(cells, shares, contrast)
            base, slope = self._in_own_units(pushes, contrast)
            shown = pushes if slope == 1 else [slope * push + 0.0 for push in pushes]
            sizes, entries = list(map(abs, shown)), list(map(Contribution, self._names, shown))
            if not isfinite(base + sum(sizes)):
                return False
            for at, words in self._texts:
                found, own = words(cells)
                entries[at].words = ranked_words(
                    zip(found, (slope * own.dot(contrast)).tolist(), strict=True)
                )
            if self._link == "log":
                with np.errstate(over="ignore"):
                    for entry, factor in zip(entries, np.exp(pushes).tolist(), strict=True):
                        entry.factor = factor
            order = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
            score: Any = scores if len(contrast) == 1 else float(scores.dot(contrast))
            score = score if self._link == "identity" else answer.prediction
            answer.explanation = Reasons(base, score, [entries[at] for at in order], self._centres)
        if options.reasons:
            contrast = self._contrast(scores, self._centres_reasons)
            pushes = self._pushes(cells, shares, contrast)
            slope = 1.0 if self._link == "identity" else self._in_own_units(pushes, contrast)[1]
            hardest = sorted(self._reason_places, key=pushes.__getitem__, reverse=True)[: options.reasons]
            answer.reasons = [
                Contribution(self._names[at], slope * pushes[at])
                for at in hardest
                if pushes[at] > self._least
            ]
            return slope == 1 or isfinite(slope * max(map(abs, pushes), default=0))
        return True

    def _contrast(self, scores: Any, centred: bool) -> Floats:
        """The weight of each output in what is explained: the top one, less the mean of all if centred."""
        if len(self._bias) == 1:
            return _ONLY
        contrast = np.full(len(scores), -1 / len(scores) if centred else 0.0)
        contrast[scores.argmax()] += 1
        return contrast

    def _pushes(self, cells: Sequence[Any], shares: Sequence[Any], contrast: Floats) -> list[float]:
        pushes = [0.0] * len(self._names)
        for (places, split), share in zip(self._addends, shares, strict=False):
            if split:
                for at, push in zip(places, split(cells).dot(contrast).tolist(), strict=True):
                    pushes[at] += push
            else:
                push = float(share if contrast is _ONLY else (share * contrast).sum()) / len(places)
                for at in places:
                    pushes[at] += push
        return pushes

    def _in_own_units(self, pushes: list[float], contrast: Floats) -> tuple[float, float]:
        """The base, and what multiplies each push. See `explain_prediction`."""
        if self._link == "identity":
            return float(self._bias.dot(contrast)), 1.0
        inverse = INVERSE_LINKS[self._link]
        with np.errstate(all="ignore"):
            return inverse.of(self._bias).item(), inverse.secant(self._bias, np.array([sum(pushes)])).item()


_ONLY = np.ones(1)
