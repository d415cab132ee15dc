"""The explanation and the reasons of one row, from the shares that its `RowScorer` has added up."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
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

# The weight of each output in what is explained. None where there is only one.
Contrast = Floats | None


class Addend(NamedTuple):
    """How one share of a score is split. Without a `split`, it goes evenly to its columns."""

    columns: tuple[str, ...]
    split: RowSplit | None = None
    words: RowWords | None = None


class RowExplainer:
    """`names` are the columns in the order that breaks ties. `gaps` count only in a row that has some."""

    def __init__(
        self,
        model: Model[Any],
        names: Sequence[str],
        addends: Sequence[Addend],
        gaps: Sequence[tuple[tuple[str, ...], RowSplit]],
        bias: Floats,
    ) -> None:
        place = {name: at for at, name in enumerate(names)}
        self._names, self._bias, self._link, self._count = names, bias, model.fit.score.link, len(addends)
        self._splits = [own.split for own in addends if own.split]
        self._gaps = [([place[name] for name in columns], split) for columns, split in gaps]
        self._texts = [(place[own.columns[0]], own.words) for own in addends if own.words]
        # A row's figures are its shares, then the splits' values, then 0. Most columns take just one whole.
        self._whole, self._rest, end = [-1] * len(names), [], len(addends)
        for share, own in enumerate(addends):
            for name in own.columns:
                source, fraction = (end, 1.0) if own.split else (share, 1 / len(own.columns))
                end += bool(own.split)
                if fraction == 1 and self._whole[place[name]] < 0:
                    self._whole[place[name]] = source
                else:
                    self._rest.append((place[name], source, fraction))
        self._reason_places = [place[name] for name in reason_columns(model)]
        self._least, self._centres_reasons = least_reason(model), centres_reasons(model)
        self._centres = self._centres_reasons and model.answer_rules > 1

    def add_to(
        self, answer: Answer, cells: Sequence[Any], shares: Sequence[Any], scores: Any, options: Options
    ) -> bool:
        """`shares` follow the addends and any gaps, and with the bias make `scores`. False on an overflow."""
        if options.explain and not self._explain(answer, cells, shares, scores):
            return False
        if options.reasons:
            pushes = self._pushes(cells, shares, _contrast(scores, self._centres_reasons))
            slope, names = 1.0 if self._link == "identity" else self._through_link(pushes)[1], self._names
            hardest = sorted(self._reason_places, key=pushes.__getitem__, reverse=True)[: options.reasons]
            answer.reasons = [
                Contribution(names[at], slope * pushes[at]) for at in hardest if pushes[at] > self._least
            ]
            return slope == 1 or isfinite(slope * max(map(abs, pushes), default=0))
        return True

    def _explain(self, answer: Answer, cells: Sequence[Any], shares: Sequence[Any], scores: Any) -> bool:
        pushes = self._pushes(cells, shares, contrast := _contrast(scores, self._centres))
        if self._link == "identity":
            slope, (base, score) = 1.0, _combined([self._bias.squeeze(), scores], contrast)
        else:
            (base, slope), score = self._through_link(pushes), float(answer.prediction or 0)
        # Adding 0 turns -0.0 into 0.0.
        shown = [slope * push + 0.0 for push in pushes]
        sizes, entries = list(map(abs, shown)), list(map(Contribution, self._names, shown))
        if not isfinite(base + sum(sizes)):
            return False
        for at, by_word in self._texts:
            words, own = by_word(cells)
            entries[at].words = ranked_words(zip(words, _combined(slope * own, contrast), strict=True))
        if self._link == "log":
            with np.errstate(over="ignore"):
                for entry, factor in zip(entries, np.exp(pushes).tolist(), strict=True):
                    entry.factor = factor
        order = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
        answer.explanation = Reasons(base, score, list(map(entries.__getitem__, order)), self._centres)
        return True

    def _pushes(self, cells: Sequence[Any], shares: Sequence[Any], contrast: Contrast) -> list[float]:
        """Each column's contribution, on the score's own scale."""
        figures = _combined(shares[: self._count], contrast)
        for split in self._splits:
            figures += own if isinstance(own := split(cells), list) else _combined(own, contrast)
        figures.append(0.0)
        pushes = list(map(figures.__getitem__, self._whole))
        for at, source, fraction in self._rest:
            pushes[at] += figures[source] * fraction
        for places, split in self._gaps if len(shares) > self._count else ():
            for at, push in zip(places, _combined(split(cells), contrast), strict=True):
                pushes[at] += push
        return pushes

    def _through_link(self, pushes: list[float]) -> tuple[float, float]:
        """The base in the target's units, and what multiplies each push. See `explain_prediction`."""
        inverse = INVERSE_LINKS[self._link]
        with np.errstate(all="ignore"):
            return inverse.of(self._bias).item(), inverse.secant(self._bias, np.array([sum(pushes)])).item()


def _contrast(scores: Any, centred: bool) -> Contrast:
    """The top output, less the mean of all if centred."""
    if isinstance(scores, float):
        return None
    contrast = np.full(len(scores), -1 / len(scores) if centred else 0.0)
    contrast[scores.argmax()] += 1
    return contrast


def _combined(figures: Iterable[Any], contrast: Contrast) -> list[float]:
    """One number from each figure's outputs."""
    if isinstance(figures, np.ndarray):
        combined: list[float] = (figures if contrast is None else figures.dot(contrast)).tolist()
        return combined
    return list(map(float, figures if contrast is None else ((own * contrast).sum() for own in figures)))
