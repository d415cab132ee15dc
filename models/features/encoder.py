"""From rows to terms. It is stored with a version, so serving encodes as training did."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from operator import or_
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np
import scipy
from msgspec import Struct

from models.arrays import Floats
from models.features.design import Design
from models.features.part import Part, RowNotice, Term
from models.features.rows import Rows

# Every kind of term that a version may store.
_KINDS = (
    "bucket_terms:BucketTerms",
    "category_terms:CategoryTerms",
    "effect_terms:EffectTerms",
    "exposure_terms:ExposureTerms",
    "gap_terms:GapTerms",
    "number_terms:NumberTerms",
    "word_terms:WordTerms",
)
KINDS: list[type[Part]] = [resolve_name(f"models.features.{kind}") for kind in _KINDS]
if TYPE_CHECKING:
    StoredPart = Part
else:
    StoredPart = reduce(or_, KINDS)


class Encoding(Struct, frozen=True):
    """What a training request says about features."""

    standardize: bool = True
    polynomial: int = 1
    ngrams: int = 1
    characters: bool = False
    # By column, the level that the others are compared with.
    reference: dict[str, str] = {}


class Encoder(Struct, frozen=True, dict=True):
    """The terms of each part in turn, in the columns' own units.

    Penalties and kernels see (term - shift) / scale, which `standardized` gives.
    """

    dense: tuple[StoredPart, ...]
    sparse: tuple[StoredPart, ...] = ()
    standardize: bool = False

    def __post_init__(self) -> None:
        if any(part.vocabulary is not None for part in self.dense) or any(p.measures for p in self.sparse):
            raise ValueError("words are sparse, and numbers dense")

    @classmethod
    def of(cls, parts: list[Part], *, standardize: bool = False) -> Encoder:
        """Dense parts come first, so the terms' order is that of the result's `parts`."""
        dense = tuple(part for part in parts if part.columns and not part.is_sparse)
        return cls(dense, tuple(part for part in parts if part.is_sparse), standardize)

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

    def _standardized_parts(self) -> list[tuple[Part, slice]]:
        return [(part, span) for part, span in self.spans if self.standardize and part.measures]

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
            part.encode_into(rows, dense, span.start)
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
        return (notice for part in self.parts for notice in part.doubts(rows))
