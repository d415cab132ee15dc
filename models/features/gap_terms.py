"""Missing cells, as terms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import compress
from typing import ClassVar, Self

import numpy as np
from msgspec.structs import replace

from models.arrays import Bools, Floats
from models.cells.column import Column
from models.features.algebra import Algebra, Vector
from models.features.part import Part, RowLayout, RowScore, RowSplit, Term, by_output
from models.features.rows import Rows, number_names
from models.features.survey import Survey


class GapTerms(Part, frozen=True, tag="gaps"):
    """For each column, 1 where its cell is missing."""

    marks_gaps: ClassVar[bool] = True

    columns: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.columns)

    def terms(self) -> list[Term]:
        return [Term(f"{column} is missing", (column,), "") for column in self.columns]

    def encode(self, rows: Rows) -> Floats:
        return np.column_stack([rows.missing(column) for column in self.columns]).astype(float)

    def row_score(self, weights: Floats, layout: RowLayout) -> RowScore:
        effects = [*zip((layout.places[name] for name in self.columns), by_output(weights), strict=True)]
        return lambda cells: sum(effect for place, effect in effects if cells[place] is None)

    def row_split(self, weights: Floats, layout: RowLayout) -> RowSplit:
        places = [layout.places[name] for name in self.columns]
        return lambda cells: by_output(np.array([[cells[place] is None] for place in places]) * weights)

    def formula(self, algebra: Algebra[Vector], columns: Mapping[str, Column], weights: Floats) -> Vector:
        return algebra.transform(algebra.join([algebra.gap(columns[name]) for name in self.columns]), weights)

    def gap_effects(self, weights: Floats) -> Iterator[tuple[str, Floats]]:
        return zip(self.columns, weights, strict=True)

    def grown(self, columns: Mapping[str, Column], survey: Survey, weight: float) -> Self:
        found = zip(number_names(list(columns.values())), survey.numbers.has_gaps, strict=True)
        return replace(self, columns=tuple(name for name, gaps in found if gaps or name in self.columns))

    def subset(self, kept: Bools) -> Self:
        return replace(self, columns=tuple(compress(self.columns, kept)))
