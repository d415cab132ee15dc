"""From rows to terms. It is stored with a version, so serving encodes as training did."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import scipy
from msgspec import Struct

from models.arrays import Floats
from models.features.category_terms import MOST_DENSE_LEVELS, CategoryTerms
from models.features.design import Design
from models.features.number_terms import BucketTerms, GapTerms, NumberTerms, outside
from models.features.rows import Rows
from models.features.term import Term
from models.features.word_terms import WordTerms
from models.notices import Notice

DensePart = NumberTerms | GapTerms | BucketTerms | CategoryTerms
SparsePart = CategoryTerms | WordTerms
Part = DensePart | WordTerms
RowNotice = tuple[int, Notice]


class Encoding(Struct, frozen=True):
    """What a training request says about features."""

    standardize: bool = True
    polynomial: int = 1
    ngrams: int = 1


class Encoder(Struct, frozen=True, dict=True):
    """The terms of each part in turn, in the columns' own units.

    Penalties and kernels see (term - shift) / scale, which `standardized` gives.
    """

    dense: tuple[DensePart, ...]
    sparse: tuple[SparsePart, ...] = ()
    standardize: bool = False

    @classmethod
    def of(cls, parts: list[Part], *, standardize: bool = False) -> Encoder:
        """Dense parts come first, so the terms' order is that of the result's `parts`."""
        dense: list[DensePart] = []
        sparse: list[SparsePart] = []
        for part in parts:
            if isinstance(part, WordTerms) or (
                isinstance(part, CategoryTerms) and part.width > MOST_DENSE_LEVELS
            ):
                sparse.append(part)
            elif part.columns:
                dense.append(part)
        return cls(tuple(dense), tuple(sparse), standardize)

    @property
    def parts(self) -> tuple[Part, ...]:
        return (*self.dense, *self.sparse)

    @cached_property
    def spans(self) -> list[tuple[Part, slice]]:
        """Each part with the place of its terms."""
        bounds = pairwise(accumulate((part.width for part in self.parts), initial=0))
        return [(part, slice(*bound)) for part, bound in zip(self.parts, bounds, strict=True)]

    @cached_property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    @cached_property
    def typical(self) -> Floats:
        """The terms of a row that says nothing: mean numbers, average levels, no gaps and no words."""
        return np.concatenate([np.empty(0), *(part.typical for part in self.parts)])

    @cached_property
    def shift(self) -> Floats:
        shift = np.zeros(self.width)
        for part, span in self._standardized_parts():
            shift[span] = part.typical
        return shift

    @cached_property
    def scale(self) -> Floats:
        scale = np.ones(self.width)
        for part, span in self._standardized_parts():
            scale[span] = part.spread
        return scale

    def _standardized_parts(self) -> list[tuple[NumberTerms, slice]]:
        return [
            (part, span) for part, span in self.spans if self.standardize and isinstance(part, NumberTerms)
        ]

    def terms(self) -> list[Term]:
        return [term for part in self.parts for term in part.terms()]

    def encode(self, rows: Rows) -> Design:
        dense = self.dense[0].encode(rows) if len(self.dense) == 1 else self._side_by_side(rows)
        sparse = [part.encode_sparse(rows) for part in self.sparse]
        if len(sparse) > 1:
            return Design(dense, scipy.sparse.hstack(sparse, format="csr"))
        return Design(dense, *sparse)

    def _side_by_side(self, rows: Rows) -> Floats:
        dense = np.zeros((len(rows), sum(part.width for part in self.dense)))
        for part, (_, span) in zip(self.dense, self.spans, strict=False):
            if isinstance(part, CategoryTerms):
                part.mark(rows, dense, span.start)
            else:
                dense[:, span] = part.encode(rows)
        return dense

    def standardized(self, rows: Rows) -> Design:
        design = self.encode(rows)
        if not self._standardized_parts():
            return design
        split = design.dense.shape[1]
        dense = design.dense - self.shift[:split]
        dense /= self.scale[:split]
        return Design(dense, design.sparse)

    def doubts(self, rows: Rows) -> Iterator[RowNotice]:
        """A notice for each cell whose level training never saw, or whose number it would have refused."""
        for part in self.parts:
            if isinstance(part, CategoryTerms) and not part.calendar:
                levels = rows.levels[part.column]
                for row in np.flatnonzero(levels.positions(part.index, unseen=-1, missing=0) < 0).tolist():
                    yield row, unseen_level(part.column, levels.names[levels.codes[row]])
            elif isinstance(part, NumberTerms) and part.takes != "numbers":
                notices = [_out_of_range(column, part.takes) for column in part.columns]
                for row, place in np.argwhere(outside(part.takes, rows.matrix(part.columns))).tolist():
                    yield row, notices[place]


def _out_of_range(column: str, domain: str) -> Notice:
    allowed = "0 or 1" if domain == "flags" else "a count, 0 or more"
    message = f'Column "{column}" should be {allowed}. Its value is used as it is, so the answer may mislead.'
    return Notice("out_of_range", message, column)


def unseen_level(column: str, level: str) -> Notice:
    message = f'Column "{column}": "{level}" was not in the training data, so it counts as no evidence.'
    return Notice("unseen_level", message, column)
