"""An explanation, row by row, as the API shows it."""

from itertools import repeat

import numpy as np
from msgspec import Struct

from models.arrays import Floats
from models.scores.explanation import Explanation, WordShares


class WordContribution(Struct, gc=False):
    word: str
    contribution: float


class Contribution(Struct, omit_defaults=True, gc=False):
    feature: str
    contribution: float
    words: list[WordContribution] | None = None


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
    if explanation.by_word:
        for row, of_row in enumerate(contributions):
            for entry in of_row:
                if entry.feature in explanation.by_word:
                    entry.words = _ranked_words(explanation.by_word[entry.feature], row)
    return list(
        map(Reasons, explanation.base.tolist(), score.tolist(), contributions, repeat(explanation.centred))
    )


def _ranked_words(shares: WordShares, row: int) -> list[WordContribution]:
    ranked = sorted(shares.of_row(row), key=lambda entry: (-abs(entry[1]), entry[0]))
    return [WordContribution(word, share) for word, share in ranked]
