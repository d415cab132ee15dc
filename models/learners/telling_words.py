"""The words that speak most for each class, by their weights and by how often training saw them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Floats
from models.cells.column import Label
from models.features.word_terms import WordTerms, rows_with
from models.features.words import is_run
from models.learners.table import LEARNERS
from models.model import Model
from models.scores.gaussian import GaussianScore
from models.scores.kernel import KernelScore
from models.scores.linear import LinearScore
from models.scores.odds import outputs_of

_WORDS_A_SIDE = 15


@dataclass(frozen=True)
class TellingWord:
    column: str
    word: str
    # The class that it speaks for. None in a regression, where `strength` has a sign instead.
    label: Label | None
    strength: float
    seen: float | None


def telling_words(model: Model[Any]) -> list[TellingWord]:
    """strength = weight × √seen, which goes as the weight over its standard error. Strongest first."""
    labels, found = model.target.labels, []
    for part, weights in _word_weights(model):
        seen = _times_seen(model, part)
        # Of a word that is everywhere, a class's weight rests only on that class's rows.
        evidence = np.ones(part.width) if seen is None else np.minimum(seen, model.rows / max(1, len(labels)))
        evidence = np.sqrt(evidence) * ~np.fromiter(map(is_run, part.words), bool, part.width)
        # Smoothing can even make a word that was seen once speak for the class that it was not in.
        evidence *= seen is None or seen > 1.5
        sides: list[tuple[Label | None, Floats, int]]
        if model.target.outputs > 1:
            centred = weights.T - weights.mean(axis=1)
            sides = [(label, own, 1) for label, own in zip(labels, centred, strict=True)]
        elif (positive := model.target.positive) is not None:
            sides = [(labels[positive], weights[:, 0], 1), (labels[1 - positive], -weights[:, 0], 1)]
        else:
            sides = [(None, weights[:, 0], 1), (None, -weights[:, 0], -1)]
        for label, own, sign in sides:
            strengths = own * evidence
            found += [
                TellingWord(
                    part.column,
                    part.words[at],
                    label,
                    sign * float(strengths[at]),
                    None if seen is None else float(seen[at]),
                )
                for at in np.argpartition(-strengths, min(_WORDS_A_SIDE, part.width) - 1)[:_WORDS_A_SIDE]
                if strengths[at] > 0
            ]
    return sorted(found, key=lambda word: (-abs(word.strength), word.word))


def _word_weights(model: Model[Any]) -> Iterator[tuple[WordTerms, Floats]]:
    """Of one occurrence of each word."""
    score = model.fit.score.linear if isinstance(model.fit.score, GaussianScore) else model.fit.score
    if not isinstance(score, LinearScore | KernelScore):
        return
    weights = score.weights if isinstance(score, LinearScore) else score.pull()
    if weights.shape[1] > model.target.outputs:
        weights = outputs_of(weights, model.target.positive)
    for part, span in score.encoder.spans:
        if isinstance(part, WordTerms) and part.width:
            yield part, weights[span] if part.idf is None else weights[span] * part.idf[:, None]


def _times_seen(model: Model[Any], part: WordTerms) -> Floats | None:
    if (shares := LEARNERS[model.algorithm].term_shares(model, part)) is not None:
        return np.abs(shares) * model.rows
    return None if part.idf is None else rows_with(part.idf, model.rows)
