"""What naive Bayes counts, and what it measures, in the columns that are not categories."""

from __future__ import annotations

from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import Struct

from models.arrays import Floats, Ints
from models.features.examples import Examples
from models.features.levels import SECONDS_A_DAY
from models.features.number_terms import BucketTerms, NumberTerms, count_monomials, expand
from models.features.rows import Rows
from models.features.term import Term
from models.features.words import is_pair
from models.learners.learner import require_memory
from models.learners.naive_bayes.params import BYTES_A_COUNT, require_in_range
from models.summaries.counts import Counts, weigh_by_class


class Source(Struct, frozen=True):
    """What is counted: a text column's words, some number columns, or one column's buckets.

    `bounds` are the least training value, the edges between the buckets, and the greatest.
    """

    likelihood: Literal["multinomial", "bernoulli", "buckets"]
    columns: tuple[str, ...]
    text: bool = False
    bounds: Floats | None = None

    def __post_init__(self) -> None:
        bucketed = self.bounds is not None and self.bounds.ndim == 1 and len(self.bounds) >= 2
        if not self.columns or bucketed != (self.likelihood == "buckets"):
            raise ValueError("a source needs columns, and bounds exactly when it has buckets")

    @property
    def buckets(self) -> BucketTerms:
        return BucketTerms(self.columns[0], np.empty(0) if self.bounds is None else self.bounds[1:-1])

    def items(self, counts: Counts[str]) -> tuple[tuple[str, ...], Floats]:
        """The words, the columns or the buckets, with their items × classes weights."""
        if self.text:
            return counts.keys, counts.weights
        names = self.columns if self.bounds is None else self._bucket_names
        return names, counts.at(names)

    @property
    def _bucket_names(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.buckets.width)))

    def count(self, examples: Examples, classes: int, ngrams: int, memory: float) -> Counts[str]:
        rows, own, weight = examples.rows, examples.answers.classes, examples.answers.weight
        if self.text:
            return self._count_words(examples, classes, ngrams, memory)
        if self.likelihood == "buckets":
            buckets = self.buckets
            weights = weigh_by_class(buckets.positions(rows) + 1, buckets.width + 1, own, classes, weight)
            return Counts.of(self._bucket_names, weights[1:])
        totals = []
        for column in self.columns:
            require_in_range(column, self.likelihood, rows.number(column))
            totals.append(np.bincount(own, weight * np.nan_to_num(rows.number(column)), classes))
        return Counts.of(self.columns, np.array(totals, float))

    def _count_words(self, examples: Examples, classes: int, ngrams: int, memory: float) -> Counts[str]:
        text, answers = examples.rows.words[self.columns[0]], examples.answers
        require_room(len(text.vocabulary), classes, memory)
        lengths = np.diff(text.starts)
        weight = np.repeat(answers.weight, lengths)
        if self.likelihood == "multinomial":
            weight *= text.counts
        own = np.repeat(answers.classes, lengths)
        weights = weigh_by_class(text.codes, len(text.vocabulary), own, classes, weight)
        if ngrams == 1 and is_pair("".join(text.vocabulary)):
            weights[np.fromiter(map(is_pair, text.vocabulary), bool)] = 0
        return Counts.of(text.vocabulary, weights)


def require_room(words: int, classes: int, memory: float) -> None:
    if words * classes * BYTES_A_COUNT > memory:
        way_out = 'Set "ngrams" to 1, leave out a text column, or merge rare classes.'
        what = f"Counting {words:,} words for {classes:,} classes"
        require_memory(words * classes * BYTES_A_COUNT, memory, what, way_out)


class Gaussians(Struct, frozen=True, dict=True):
    """The columns with a Gaussian likelihood: numbers, with their products, then dates in days."""

    numbers: tuple[str, ...]
    dates: tuple[str, ...]
    degree: int

    @cached_property
    def parts(self) -> list[NumberTerms]:
        def part(columns: tuple[str, ...], degree: int, unit: float) -> NumberTerms:
            width = count_monomials(len(columns), degree)
            return NumberTerms(columns, np.zeros(len(columns)), np.zeros(width), np.ones(width), degree, unit)

        kinds = ((self.numbers, self.degree, 1.0), (self.dates, 1, float(SECONDS_A_DAY)))
        return [part(*kind) for kind in kinds if kind[0]]

    @cached_property
    def terms(self) -> list[Term]:
        return [term for part in self.parts for term in part.terms()]

    def load(self, rows: Rows, positions: Ints) -> Floats:
        taken = Rows(rows.numbers.take(positions, axis=0), rows.number_names, {}, {})
        numbers = expand(taken.matrix(self.numbers), self.degree)
        return np.hstack([numbers, taken.matrix(self.dates) / SECONDS_A_DAY]) if self.dates else numbers
