"""A number column as one term a bucket."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from models.arrays import Floats, Ints
from models.cells.column import Column
from models.features.algebra import Algebra, Vector
from models.features.part import Part, Term
from models.features.rows import Rows


class BucketTerms(Part, frozen=True, tag="buckets"):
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

    def formula(self, algebra: Algebra[Vector], columns: Mapping[str, Column], weights: Floats) -> Vector:
        bucket = bucket_in(algebra, columns[self.column], self.edges)
        return algebra.lookup(bucket, dict(enumerate(weights)), np.zeros(weights.shape[1]))


def bucket_in(algebra: Algebra[Vector], column: Column, edges: Floats) -> Vector:
    """How many edges a cell has reached, or -1 for a gap."""
    zero, one = algebra.constant([0]), algebra.constant([1])
    bucket = zero
    if len(edges):
        passed = algebra.if_above(algebra.constant(edges), algebra.number(column, 0), zero, one)
        bucket = algebra.transform(passed, np.ones((len(edges), 1)))
    return algebra.keep(algebra.if_above(algebra.gap(column), zero, algebra.constant([-1]), bucket))
