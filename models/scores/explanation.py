"""A score, split among the input columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from models.arrays import Floats, Sparse
from models.features.part import Part, Term
from models.links import INVERSE_LINKS, Link


@dataclass(frozen=True, slots=True)
class WordShares:
    """A text column's contribution, split among its words: one sparse row for each row explained."""

    words: Sequence[str]
    shares: Sparse

    def of_row(self, row: int) -> Iterator[tuple[str, float]]:
        entries = slice(self.shares.indptr[row], self.shares.indptr[row + 1])
        words = (self.words[term] for term in self.shares.indices[entries].tolist())
        return zip(words, self.shares.data[entries].tolist(), strict=True)


@dataclass(frozen=True, slots=True)
class Explanation:
    """For each row, `base` and the contributions of all columns add up to the score."""

    base: Floats
    by_column: dict[str, Floats] = field(default_factory=dict)
    by_word: dict[str, WordShares] = field(default_factory=dict)
    # Each figure is less its mean over the classes.
    centred: bool = False
    # Under a log link: what each column multiplies `base` by.
    factors: dict[str, Floats] = field(default_factory=dict)

    def add(self, column: str, contribution: Floats) -> None:
        self.by_column[column] = self.by_column.get(column, 0.0) + contribution

    def add_terms(self, part: Part, contributions: Floats) -> None:
        """From a rows × terms matrix. A product's contribution goes in equal shares to its factors."""
        if len(part.columns) == 1 or contributions.shape[1] == 1:
            for column in part.columns:
                self.add(column, contributions.sum(axis=1) / len(part.columns))
            return
        terms: list[Term] = part.terms()
        for term, contribution in zip(terms, np.transpose(contributions), strict=True):
            for column in term.columns:
                self.add(column, contribution / len(term.columns))


def explain_prediction(link: Link, explanation: Explanation) -> Explanation:
    """In the target's units. Each column keeps its proportion of the way from the base to the prediction."""
    if link == "identity":
        return explanation
    inverse, total = INVERSE_LINKS[link], sum(explanation.by_column.values(), 0 * explanation.base)
    base, slope = inverse.of(explanation.base), inverse.secant(explanation.base, total)
    by_word = {
        column: WordShares(each.words, each.shares.multiply(slope[:, None]).tocsr())
        for column, each in explanation.by_word.items()
    }
    by_column = {name: slope * own for name, own in explanation.by_column.items()}
    factors = {name: np.exp(own) for name, own in explanation.by_column.items() if link == "log"}
    return Explanation(base, by_column, by_word, factors=factors)
