"""A text column as one sparse term a word."""

from __future__ import annotations

from functools import cached_property
from itertools import repeat
from typing import Literal

import numpy as np
import scipy
from msgspec import Struct

from models.arrays import Floats, Sparse, require_shape
from models.features.rows import Rows
from models.features.term import Term


class WordTerms(Struct, frozen=True, dict=True, tag="words", tag_field="kind"):
    """A word's term is its count, its presence, or its count times `idf` with the row scaled to length 1."""

    column: str
    words: tuple[str, ...]
    weighting: Literal["count", "presence", "tfidf"]
    idf: Floats | None = None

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
    def typical(self) -> Floats:
        return np.zeros(self.width)

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    def terms(self) -> list[Term]:
        return [Term(f"{self.column}:{word}", self.columns, word) for word in self.words]

    def encode_sparse(self, rows: Rows) -> Sparse:
        text = rows.words[self.column]
        places = np.fromiter(map(self.index.get, text.vocabulary, repeat(-1)), np.int32, len(text.vocabulary))
        terms = places[text.codes]
        known = terms >= 0
        starts = np.concatenate([[0], np.cumsum(known)])[text.starts].astype(np.int32)
        values = np.ones(starts[-1]) if self.weighting == "presence" else text.counts[known]
        matrix = scipy.sparse.csr_array((values, terms[known], starts), shape=(len(rows), self.width))
        # In one order whatever else is in the batch, so that sums round alike.
        matrix.sort_indices()
        if self.idf is not None:
            matrix.data *= self.idf[matrix.indices]
            owners = np.repeat(np.arange(len(rows)), np.diff(starts))
            matrix.data /= np.sqrt(np.bincount(owners, matrix.data**2))[owners]
        return matrix

    def project(self, rows: Rows, weights: Floats) -> Floats:
        scores: Floats = self.encode_sparse(rows) @ weights
        return scores
