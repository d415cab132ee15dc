"""A column as an axis of an additive model's effect: the slot that a cell is in, and how far to the next.

The last slot of every axis is for a cell that has no other: a missing number, or a level that is not known.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct

from models.arrays import Floats, Ints, require_shape
from models.cells.column import Column, Folding
from models.cells.values import json_value
from models.features.algebra import Algebra, Vector
from models.features.bucket_terms import bucket_in
from models.features.levels import CALENDAR, CalendarUnit, LevelIndex, Levels, index_levels
from models.features.part import RowLayout
from models.features.rows import Rows

# From one row's JSON cells to its slot and fraction.
RowLocator = Callable[[Sequence[Any]], tuple[int, float]]


class NumberAxis(Struct, frozen=True, dict=True, tag="number", tag_field="kind"):
    """A slot for each knot of a broken line that is flat past its ends.

    With `steps`, a slot for each stretch between knots: a value on a knot is in the upper one.
    A date is measured in seconds or, with `calendar`, by its place in the year, the week or the day.
    """

    column: str
    knots: Floats
    steps: bool = False
    is_date: bool = False
    calendar: CalendarUnit | None = None

    def __post_init__(self) -> None:
        if self.knots.ndim != 1 or self.size < 2 or not (np.diff(self.knots) > 1e-300).all():
            raise ValueError("knots must rise")

    @property
    def size(self) -> int:
        return len(self.knots) + self.steps + 1

    @property
    def slopes(self) -> bool:
        return not self.steps and len(self.knots) > 1

    @property
    def name(self) -> str:
        return f"{self.column}:{self.calendar}" if self.calendar else self.column

    @property
    def positions(self) -> list[Any]:
        """The knots as the column's own values."""
        if self.calendar:
            return [CALENDAR[self.calendar][round(knot)] for knot in self.knots.tolist()]
        column = Column(name=self.column, type="date" if self.is_date else "number")
        return [json_value(column, knot) for knot in self.knots.tolist()]

    @property
    def labels(self) -> list[str]:
        """Of each slot. As among a category's terms, the empty one stands for a gap."""
        knots = [at if isinstance(at, str) else f"{at:.15g}" for at in self.positions]
        stretches = [f"[{low}, {high})" for low, high in pairwise(["-inf", *knots, "inf"])]
        return [*(stretches if self.steps else knots), ""]

    def values(self, rows: Rows) -> Floats:
        return measured(rows, self.column, self.calendar)

    def locate(self, rows: Rows) -> tuple[Ints, Floats | None]:
        return self.locate_values(self.values(rows))

    def locate_values(self, values: Floats) -> tuple[Ints, Floats | None]:
        if self.steps:
            return np.where(np.isnan(values), self.size - 1, self.knots.searchsorted(values, "right")), None
        position = np.interp(values, self.knots, np.arange(len(self.knots)))
        position[np.isnan(values)] = self.size - 1
        slots = position.astype(np.intp)
        return slots, position - slots if self.slopes else None

    @cached_property
    def _pieces(self) -> list[tuple[int, float, float]]:
        """For each count of knots passed: the slot, where it starts, and the fraction's slope."""
        knots = self.knots.tolist()
        if self.steps:
            return [(slot, 0.0, 0.0) for slot in range(len(knots) + 1)]
        inner = [(slot, low, 1 / (high - low)) for slot, (low, high) in enumerate(pairwise(knots))]
        return [(0, 0.0, 0.0), *inner, (len(knots) - 1, 0.0, 0.0)]

    def row_locator(self, layout: RowLayout) -> RowLocator:
        place, knots, pieces, gap = (
            layout.places[self.column],
            self.knots.tolist(),
            self._pieces,
            self.size - 1,
        )

        def locate(cells: Sequence[Any]) -> tuple[int, float]:
            if (value := cells[place]) is None:
                return gap, 0.0
            slot, start, slope = pieces[bisect_right(knots, value)]
            return slot, (value - start) * slope

        return locate

    def formula(
        self, algebra: Algebra[Vector], columns: Mapping[str, Column]
    ) -> tuple[Vector, Vector | None]:
        passed, pieces = bucket_in(algebra, columns[self.column], self.knots), np.array(self._pieces)

        def looked_up(field: int, for_a_gap: float) -> Vector:
            return algebra.lookup(passed, dict(enumerate(pieces[:, [field]])), np.array([for_a_gap]))

        slot = algebra.keep(looked_up(0, self.size - 1))
        if not self.slopes:
            return slot, None
        beyond = algebra.combine(algebra.number(columns[self.column], 0), "-", looked_up(1, 0))
        return slot, algebra.keep(algebra.combine(beyond, "*", looked_up(2, 0)))


def measured(rows: Rows, column: str, calendar: CalendarUnit | None) -> Floats:
    if calendar is None:
        return rows.number(column)
    codes = Levels.of_calendar(rows.number(column), calendar).codes
    return np.where(codes < 0, np.nan, codes)


class LevelAxis(Struct, frozen=True, dict=True, tag="levels", tag_field="kind"):
    """A slot for each group of levels. `groups` has the slot of each level, and then that of a gap."""

    column: str
    levels: tuple[str, ...]
    groups: Ints
    size: int
    folding: Folding = 1

    def __post_init__(self) -> None:
        require_shape("groups", self.groups, len(self.levels) + 1)
        if self.groups.dtype.kind != "i" or not 0 <= self.groups.min() <= self.groups.max() < self.size:
            raise ValueError("a level is in no group")

    @property
    def slopes(self) -> bool:
        return False

    @property
    def name(self) -> str:
        return self.column

    @property
    def labels(self) -> list[str]:
        members: list[list[str]] = [[] for _ in range(self.size)]
        for level, group in zip((*self.levels, "(missing)"), self.groups.tolist(), strict=True):
            members[group].append(level)
        return [*(", ".join(group) for group in members[:-1]), "(other)"]

    @cached_property
    def index(self) -> LevelIndex:
        return index_levels(self.levels, self.folding)

    @cached_property
    def _slots(self) -> Ints:
        """Of the levels, a gap, and an unseen level."""
        return np.append(self.groups, self.size - 1)

    def locate(self, rows: Rows) -> tuple[Ints, None]:
        return self.locate_levels(rows.levels[self.column]), None

    def locate_levels(self, levels: Levels) -> Ints:
        return self._slots[levels.positions(self.index, unseen=-1, missing=-2)]

    def row_locator(self, layout: RowLayout) -> RowLocator:
        place, read, find = layout.places[self.column], layout.readers[self.column], self.index.find
        *found, gap, unseen = [(slot, 0.0) for slot in self._slots.tolist()]
        usual = {level: found[at] for at, level in enumerate(self.levels) if read(level) == level}

        def locate(cells: Sequence[Any]) -> tuple[int, float]:
            if (cell := cells[place]) in usual:
                return usual[cell]
            if cell is None or (level := read(cell)) is None:
                return gap
            return unseen if (at := find(str(level))) is None else found[at]

        return locate

    def formula(self, algebra: Algebra[Vector], columns: Mapping[str, Column]) -> tuple[Vector, None]:
        level = algebra.slot(columns[self.column], self.levels, missing=len(self.levels), unseen=-1)
        table = dict(enumerate(self.groups[:, None].astype(float)))
        return algebra.keep(algebra.lookup(level, table, np.array([self.size - 1.0]))), None


Axis = NumberAxis | LevelAxis
