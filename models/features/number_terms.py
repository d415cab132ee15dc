"""Number columns, their powers and products, their gaps and their buckets, as terms."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from itertools import combinations_with_replacement, pairwise
from math import comb
from typing import Literal

import numpy as np
from msgspec import Struct

from models.arrays import Bools, Floats, Ints, require_shape
from models.features.rows import Rows
from models.features.term import Term

Domain = Literal["numbers", "counts", "flags"]


def outside(domain: Domain, values: Floats) -> Bools:
    """A gap is in every domain."""
    if domain == "flags":
        return np.asarray((values != 0) & (values != 1) & ~np.isnan(values))
    return values < (0 if domain == "counts" else -np.inf)


def count_monomials(columns: int, degree: int) -> int:
    return comb(columns + degree, degree) - 1


def list_monomials(columns: int, degree: int) -> list[tuple[int, ...]]:
    """The factors of each term, by degree: x, z, x², xz, z²."""
    return [m for power in range(1, degree + 1) for m in combinations_with_replacement(range(columns), power)]


def expand(values: Floats, degree: int) -> Floats:
    if degree == 1:
        return values
    monomials = list_monomials(values.shape[1], degree)
    place = {monomial: position for position, monomial in enumerate(monomials)}
    terms = np.empty((len(monomials), len(values)))
    terms[: values.shape[1]] = values.T
    for position in range(values.shape[1], len(monomials)):
        *first, last = monomials[position]
        np.multiply(terms[place[tuple(first)]], terms[last], out=terms[position])
    return np.ascontiguousarray(terms.T)


def fill_gaps(values: Floats, fill: Floats) -> Floats:
    # The least of an array is NaN if any entry is, and needs no mask to find.
    return np.where(np.isnan(values), fill, values) if np.isnan(values.min(initial=0)) else values


class NumberTerms(Struct, frozen=True, dict=True, tag="numbers", tag_field="kind"):
    """Each column in its own units, then the products of up to `degree` of them.

    `fill` stands in for a column's missing cells. `typical` and `spread` are each term's training mean
    and standard deviation. Cells are divided by `unit` first, which turns a date's seconds into days.
    `takes` says what training allowed the cells to be.
    """

    columns: tuple[str, ...]
    fill: Floats
    typical: Floats
    spread: Floats
    degree: int = 1
    unit: float = 1.0
    takes: Domain = "numbers"

    def __post_init__(self) -> None:
        if not (1 <= self.degree <= 64 and self.unit > 0 and (self.spread > 0).all()):
            raise ValueError("degree, unit or spread is out of range")
        require_shape("fill", self.fill, len(self.columns))
        require_shape("typical", self.typical, self.width)
        require_shape("spread", self.spread, self.width)

    @property
    def width(self) -> int:
        return count_monomials(len(self.columns), self.degree)

    @cached_property
    def monomials(self) -> list[tuple[int, ...]]:
        return list_monomials(len(self.columns), self.degree)

    def terms(self) -> list[Term]:
        factors = [tuple(self.columns[position] for position in monomial) for monomial in self.monomials]
        return [Term(_spell(columns), columns) for columns in factors]

    def encode(self, rows: Rows) -> Floats:
        values = rows.matrix(self.columns)
        return expand(fill_gaps(values if self.unit == 1 else values / self.unit, self.fill), self.degree)

    def project(self, rows: Rows, weights: Floats) -> Floats:
        return (self.encode(rows) - self.typical) @ weights


def _spell(factors: tuple[str, ...]) -> str:
    return "*".join(name if power == 1 else f"{name}^{power}" for name, power in Counter(factors).items())


class GapTerms(Struct, frozen=True, tag="gaps", tag_field="kind"):
    """For each column, 1 where its cell is missing."""

    columns: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def typical(self) -> Floats:
        return np.zeros(self.width)

    def terms(self) -> list[Term]:
        return [Term(f"{column} is missing", (column,), "") for column in self.columns]

    def encode(self, rows: Rows) -> Floats:
        return np.column_stack([rows.missing(column) for column in self.columns]).astype(float)

    def project(self, rows: Rows, weights: Floats) -> Floats:
        return self.encode(rows) @ weights


class BucketTerms(Struct, frozen=True, tag="buckets", tag_field="kind"):
    """One term for each stretch between edges; a value on an edge is in the upper one, a gap in none."""

    column: str
    edges: Floats

    def __post_init__(self) -> None:
        if self.edges.ndim != 1 or (np.diff(self.edges) <= 0).any():
            raise ValueError("edges must rise")

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def width(self) -> int:
        return len(self.edges) + 1

    @property
    def typical(self) -> Floats:
        return np.zeros(self.width)

    def terms(self) -> list[Term]:
        bounds = ["-inf", *(f"{edge:.15g}" for edge in self.edges), "inf"]
        stretches = [f"[{low}, {high})" for low, high in pairwise(bounds)]
        return [Term(f"{self.column}={stretch}", self.columns, stretch) for stretch in stretches]

    def positions(self, rows: Rows) -> Ints:
        """Each row's bucket, or -1."""
        values = rows.number(self.column)
        return np.where(np.isnan(values), -1, np.searchsorted(self.edges, values, side="right"))

    def encode(self, rows: Rows) -> Floats:
        return np.asarray(self.positions(rows)[:, None] == np.arange(self.width), float)

    def project(self, rows: Rows, weights: Floats) -> Floats:
        return np.vstack([weights, np.zeros(weights.shape[1])])[self.positions(rows)]
