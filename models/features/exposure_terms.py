"""An exposure: a column that multiplies the mean of a log-link model."""

from __future__ import annotations

from collections.abc import Mapping
from math import log

import numpy as np

from models.arrays import Floats
from models.cells.column import Column
from models.features.algebra import Algebra, Vector
from models.features.part import Part, RowLayout, RowScore, Term
from models.features.rows import Rows


class ExposureTerms(Part, frozen=True, tag="exposure"):
    """One term, the column's log, whose weight is fixed at 1. A missing cell is an exposure of 1."""

    column: str

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def width(self) -> int:
        return 1

    @property
    def is_sparse(self) -> bool:
        """So that it can come last, after the terms that were fitted."""
        return True

    def terms(self) -> list[Term]:
        return [Term(f"log({self.column})", self.columns)]

    def encode(self, rows: Rows) -> Floats:
        values = np.nan_to_num(rows.number(self.column), nan=1.0)
        return np.log(np.where(values > 0, values, np.nan))[:, None]

    def row_score(self, weights: Floats, layout: RowLayout) -> RowScore:
        place, weight = layout.places[self.column], weights.item()
        return lambda cells: (
            0.0 if (cell := cells[place]) is None else weight * log(cell) if cell > 0 else None
        )

    def formula(self, algebra: Algebra[Vector], columns: Mapping[str, Column], weights: Floats) -> Vector:
        return algebra.transform(algebra.log(algebra.number(columns[self.column], 1.0)), weights)
