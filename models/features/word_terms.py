"""A text column as one sparse term a word."""

from __future__ import annotations

from bisect import bisect
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain, compress, pairwise, repeat
from math import sqrt
from typing import Any, Literal, Self

import numpy as np
import scipy
from msgspec.structs import replace

from models.arrays import Bools, Floats, Ints, Sparse, require_shape
from models.cells.column import Column
from models.features.part import LARGEST, Part, RowLayout, RowScore, RowWords, Term, by_output
from models.features.rows import Rows
from models.features.survey import Survey
from models.features.words import gather_runs, is_run, runs_of, split_words


class WordTerms(Part, frozen=True, tag="words", omit_defaults=True):
    """A word's term is its count, its presence, or its count times `idf` with the row scaled to length 1.

    With `characters`, some of `words` are runs of characters. A row's runs are scaled apart from its words.
    """

    column: str
    words: tuple[str, ...]
    weighting: Literal["count", "presence", "tfidf"]
    idf: Floats | None = None
    characters: bool = False

    def __post_init__(self) -> None:
        if (self.idf is not None) != (self.weighting == "tfidf"):
            raise ValueError("idf goes with the tfidf weighting")
        if self.idf is not None:
            require_shape("idf", self.idf, self.width)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def width(self) -> int:
        return len(self.words)

    @property
    def is_sparse(self) -> bool:
        return True

    @property
    def vocabulary(self) -> tuple[str, ...]:
        return self.words

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    @cached_property
    def _is_run(self) -> Bools:
        return np.fromiter(map(is_run, self.words if self.characters else repeat("")), bool, self.width)

    def terms(self) -> list[Term]:
        return [Term(f"{self.column}:{word}", self.columns, word) for word in self.words]

    def encode_sparse(self, rows: Rows) -> Sparse:
        text = rows.words[self.column].with_runs() if self.characters else rows.words[self.column]
        terms = self._places(text.vocabulary)[text.codes]
        known = terms >= 0
        starts = np.concatenate([[0], np.cumsum(known)])[text.starts].astype(np.int32)
        values = np.ones(starts[-1]) if self.weighting == "presence" else text.counts[known]
        matrix = scipy.sparse.csr_array((values, terms[known], starts), shape=(len(rows), self.width))
        # In one order whatever else is in the batch, so that sums round alike.
        matrix.sort_indices()
        if self.idf is not None:
            matrix.data *= self.idf[matrix.indices]
            owners = np.repeat(np.arange(len(rows)), np.diff(starts))
            owners = 2 * owners + self._is_run[matrix.indices] if self.characters else owners
            matrix.data /= np.sqrt(np.bincount(owners, matrix.data**2))[owners]
        return matrix

    def _places(self, words: Sequence[str]) -> Ints:
        return np.fromiter(map(self.index.get, words, repeat(-1)), np.int32, len(words))

    def by_word(self, rows: Rows, shares: Sparse) -> tuple[Sequence[str], Sparse]:
        """A run's share is split among the words that hold it, known or not."""
        if not self.characters:
            return self.words, shares
        text = rows.words[self.column]
        runs, starts, codes = text.runs()
        bounds, held = gather_runs(starts, text.codes)
        # Each entry of the text has its word's own term, and then one for each of the word's runs.
        entries = np.append(np.arange(len(text.codes)), np.arange(len(text.codes)).repeat(np.diff(bounds)))
        terms = np.append(self._places(text.vocabulary)[text.codes], self._places(runs)[codes[held]])
        entries, terms = entries[terms >= 0], terms[terms >= 0]
        cells, places = np.unique(text.owners[entries] * self.width + terms, return_inverse=True)
        counts = text.counts[entries]
        each = shares[np.divmod(cells, self.width)] / np.bincount(places, counts) if len(cells) else counts
        counted = np.unique(entries)
        totals = np.bincount(entries, counts * each[places])[counted]
        where, shape = (text.owners[counted], text.codes[counted]), (len(rows), len(text.vocabulary))
        return text.vocabulary, scipy.sparse.csr_array((totals, where), shape=shape)

    def project(self, rows: Rows, weights: Floats) -> Floats:
        scores: Floats = self.encode_sparse(rows) @ weights
        return scores

    def contributions(self, rows: Rows, weights: Floats, output: Ints) -> Sparse:
        shares = self.encode_sparse(rows)
        shares.data *= weights[shares.indices, np.repeat(output, np.diff(shares.indptr))]
        return shares

    def row_score(self, weights: Floats, layout: RowLayout) -> RowScore | None:
        idf, presence, find = self.idf, self.weighting == "presence", self.index.get
        if idf is not None and not ((idf > 1 / LARGEST) & (idf < LARGEST)).all():
            return None
        place, read, own = layout.places[self.column], layout.readers[self.column], by_output(weights)
        characters = self.characters
        # For a plain sum, Python's own floats are quicker than NumPy.
        weight_of: Any = np.ascontiguousarray(own).data.__getitem__ if idf is None and own.ndim == 1 else None

        def score(cells: Sequence[Any]) -> Any:
            if cells[place] is None:
                return 0.0
            words = self._words_of(read(cells[place]), layout)
            if not (known := [term for term in map(find, words) if term is not None]):
                return None
            if characters:
                known += [term for term in map(find, chain(*map(runs_of, words))) if term is not None]
            if weight_of:
                return sum(map(weight_of, set(known) if presence else known))
            terms, values = self._encode_row(Counter(known))
            return values.dot(own.take(terms, 0))

        return score

    def row_words(self, weights: Floats, layout: RowLayout) -> RowWords:
        place, read, index = layout.places[self.column], layout.readers[self.column], self.index

        def by_word(cells: Sequence[Any]) -> tuple[Sequence[str], Floats]:
            words = self._words_of(read(cells[place]), layout)
            # Each time that a term occurs, with the word in which it does.
            found = [(index[word], word) for word in words if word in index]
            if self.characters:
                found += [(index[run], word) for word in words for run in runs_of(word) if run in index]
            counts = Counter(term for term, _ in found)
            terms, values = self._encode_row(counts)
            shares = values[:, None] * weights.take(terms, 0)
            if not self.characters:
                return [self.words[term] for term in counts], by_output(shares)
            shares /= np.fromiter(counts.values(), float)[:, None]
            rows, holders = {term: row for row, term in enumerate(counts)}, dict[str, int]()
            places = [holders.setdefault(word, len(holders)) for _, word in found]
            totals = np.zeros((len(holders), weights.shape[1]))
            np.add.at(totals, places, shares[[rows[term] for term, _ in found]])
            return list(holders), by_output(totals)

        return by_word

    def _words_of(self, text: object, layout: RowLayout) -> list[str]:
        words = split_words(text, layout.columns[self.column].folding) if isinstance(text, str) else []
        if layout.ngrams > 1:
            words += [f"{first} {second}" for first, second in pairwise(words)]
        return words

    def _encode_row(self, counts: Counter[int]) -> tuple[Ints, Floats]:
        """From how often each term occurs in one text to those terms, and their values."""
        terms = np.fromiter(counts, np.intp, len(counts))
        if self.weighting == "presence":
            return terms, np.ones(len(terms))
        values = np.fromiter(counts.values(), float, len(terms))
        if self.idf is not None:
            values *= self.idf[terms]
            if self.characters:
                kinds = self._is_run[terms].astype(np.intp)
                values /= np.sqrt(np.bincount(kinds, values * values))[kinds]
            else:
                values /= sqrt(values.dot(values))
        return terms, values

    def unknown_texts(self, rows: Rows) -> Bools:
        text = rows.words[self.column]
        known = np.fromiter(map(self.index.__contains__, text.vocabulary), bool, len(text.vocabulary))
        found = np.concatenate([[0], np.cumsum(known[text.codes])])[text.starts]
        return np.asarray((found[1:] == found[:-1]) & ~text.missing)

    def grown(self, columns: Mapping[str, Column], survey: Survey, weight: float) -> Self:
        rows_with = survey.tallies[self.column].weights
        if not (new := sorted(word for word in rows_with if word not in self.index)):
            return self
        new_idf = 1 + np.log((1 + weight) / (1 + np.array([rows_with[word] for word in new])))
        places = [bisect(self.words, word) for word in new]
        words = np.insert(np.array(self.words, object), places, new)
        idf = None if self.idf is None else np.insert(self.idf, places, new_idf)
        return replace(self, words=tuple(words.tolist()), idf=idf)

    def subset(self, kept: Bools) -> Self:
        idf = None if self.idf is None else self.idf[kept]
        return replace(self, words=tuple(compress(self.words, kept)), idf=idf)


def rows_with(idf: Floats, weight: float) -> Floats:
    """The weight of the rows that hold each word, from its idf and that of all rows."""
    return np.maximum((1 + weight) * np.exp(1 - idf) - 1, 0)
