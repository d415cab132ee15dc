"""A category column, or a date's month, weekday or hour, as one term a level."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import scipy
from msgspec.structs import replace

from models.arrays import Bools, Floats, Ints, Sparse, require_shape
from models.cells.column import Column, Folding
from models.features.algebra import Algebra, Vector
from models.features.levels import (
    CALENDAR,
    CalendarUnit,
    LevelIndex,
    Levels,
    index_levels,
    merge_spellings,
    sort_levels,
)
from models.features.part import Part, RowLayout, RowNotice, RowScore, Term, by_output
from models.features.rows import Rows
from models.features.survey import Survey
from models.notices import Notice

MOST_DENSE_LEVELS = 100
NO_EVIDENCE = -1


class CategoryTerms(Part, frozen=True, tag="category"):
    """The slots are the levels in order, then "missing" if that is a level. Each slot has a term, but
    for the first under `drop_first`. A row in no slot is encoded as `typical`, the training average."""

    column: str
    levels: tuple[str, ...]
    typical: Floats
    missing_is_level: bool = False
    drop_first: bool = False
    calendar: CalendarUnit | None = None
    folding: Folding = 1
    # How else the levels were spelled in training. SQL and ONNX cannot fold them all, and so list them.
    other_spellings: tuple[str, ...] = ()
    # The first level was named as the one to compare the others with.
    reference: bool = False

    def __post_init__(self) -> None:
        require_shape("typical", self.typical, self.width)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def width(self) -> int:
        return len(self.levels) + self.missing_is_level - self.drop_first

    @property
    def is_sparse(self) -> bool:
        return self.width > MOST_DENSE_LEVELS

    @property
    def is_rebased(self) -> bool:
        """Whether its coefficients are shown less the first level's, which has a term of its own."""
        return self.reference and not self.drop_first

    @property
    def gap_slot(self) -> int:
        return len(self.levels) if self.missing_is_level else NO_EVIDENCE

    @cached_property
    def index(self) -> LevelIndex:
        return index_levels(self.levels, self.folding)

    def terms(self) -> list[Term]:
        if self.calendar:
            named = [f"{self.calendar}={level}" for level in self.levels]
            terms = [Term(f"{self.column}:{name}", self.columns, name) for name in named]
        else:
            terms = [Term(f"{self.column}={level}", self.columns, level) for level in self.levels]
        # No level is empty, so the empty string can stand for a gap.
        gap = [Term(f"{self.column} is missing", self.columns, "")] * self.missing_is_level
        return (terms + gap)[self.drop_first :]

    def slots(self, rows: Rows) -> Ints:
        if self.calendar:
            levels = Levels.of_calendar(rows.number(self.column), self.calendar)
        else:
            levels = rows.levels[self.column]
        return levels.positions(self.index, unseen=NO_EVIDENCE, missing=self.gap_slot)

    def encode(self, rows: Rows) -> Floats:
        terms = np.zeros((len(rows), self.width))
        self.encode_into(rows, terms, 0)
        return terms

    def encode_into(self, rows: Rows, zeros: Floats, start: int) -> None:
        slots = self.slots(rows)
        cells = np.arange(len(slots)) * zeros.shape[1] + slots + (start - self.drop_first)
        if slots.min(initial=1) < self.drop_first:
            cells = cells[slots >= self.drop_first]
            zeros[slots == NO_EVIDENCE, start : start + self.width] = self.typical
        zeros.reshape(-1)[cells] = 1

    def encode_sparse(self, rows: Rows) -> Sparse:
        slots = self.slots(rows)
        has_term = slots >= self.drop_first
        starts = np.concatenate([[0], np.cumsum(has_term)])
        entries = (np.ones(starts[-1]), slots[has_term] - self.drop_first, starts)
        terms = scipy.sparse.csr_array(entries, shape=(len(slots), self.width))
        if (slots == NO_EVIDENCE).any():
            average = scipy.sparse.csr_array(self.typical[None])
            terms = terms + scipy.sparse.csr_array((slots == NO_EVIDENCE)[:, None].astype(float)) @ average
        return terms

    def slot_scores(self, weights: Floats) -> Floats:
        """What each slot adds to the typical row's score, then a row of zeros for no evidence."""
        nothing = np.zeros((1, weights.shape[1]))
        by_slot = np.vstack([nothing, weights]) if self.drop_first else weights
        return np.vstack([by_slot - self.typical @ weights, nothing])

    def project(self, rows: Rows, weights: Floats) -> Floats:
        return self.slot_scores(weights)[self.slots(rows)]

    def contributions(self, rows: Rows, weights: Floats, output: Ints) -> Floats:
        return self.slot_scores(weights)[self.slots(rows), output][:, None]

    def row_score(self, weights: Floats, layout: RowLayout) -> RowScore | None:
        place, read, find = layout.places[self.column], layout.readers[self.column], self.index.find
        scores, gap_slot = by_output(self.slot_scores(weights)), self.gap_slot

        def score(cells: Sequence[Any]) -> Any:
            if cells[place] is None:
                return scores[gap_slot]
            level = read(cells[place])
            slot = find(level) if isinstance(level, str) else None
            return None if slot is None else scores[slot]

        return None if self.calendar else score

    def formula(self, algebra: Algebra[Vector], columns: Mapping[str, Column], weights: Floats) -> Vector:
        slot = algebra.slot(columns[self.column], self.levels, missing=self.gap_slot, unseen=NO_EVIDENCE)
        *by_slot, nothing = self.slot_scores(weights)
        return algebra.lookup(slot, dict(enumerate(by_slot)), nothing)

    def doubts(self, rows: Rows) -> Iterator[RowNotice]:
        if not self.calendar:
            levels = rows.levels[self.column]
            for row in np.flatnonzero(levels.positions(self.index, unseen=-1, missing=0) < 0).tolist():
                yield row, unseen_level(self.column, levels.names[levels.codes[row]])

    def gap_effects(self, weights: Floats) -> Iterator[tuple[str, Floats]]:
        if self.missing_is_level:
            yield self.column, self.slot_scores(weights)[self.gap_slot]

    def grown(self, columns: Mapping[str, Column], survey: Survey, weight: float) -> Self:
        column, unit = columns[self.column], self.calendar
        tally = survey.calendars[self.column, unit] if unit else survey.tallies[self.column]
        new = [level for level in merge_spellings(column, tally.weights) if self.index.find(level) is None]
        missing_is_level = self.missing_is_level or (tally.missing > 0 and not unit)
        if not new and missing_is_level == self.missing_is_level:
            others = {level for level in tally.weights if self.levels[self.index.find(level) or 0] != level}
            return replace(self, other_spellings=tuple(sorted(others.union(self.other_spellings))))
        # The reference level stays first.
        fixed = self.drop_first or self.reference
        first, rest = self.levels[:fixed], [*self.levels[fixed:], *new]
        rest = sorted(rest, key=CALENDAR[unit].index) if unit else sort_levels(column, rest)
        shares = dict(zip((term.level for term in self.terms()), self.typical.tolist(), strict=True))
        slots = [*first, *rest, *[""] * missing_is_level][self.drop_first :]
        return replace(
            self,
            levels=(*first, *rest),
            typical=np.array([shares.get(f"{unit}={slot}" if unit else slot, 0.0) for slot in slots]),
            missing_is_level=missing_is_level,
            other_spellings=tuple(sorted({*self.other_spellings, *tally.weights} - {*first, *rest})),
        )

    def subset(self, kept: Bools) -> Self:
        levels, missing = tuple(compress(self.levels, kept)), self.missing_is_level and bool(kept[-1])
        left = replace(self, levels=levels, typical=self.typical[kept], missing_is_level=missing)
        left = replace(left, reference=self.reference and bool(kept[0]))
        others = (spelling for spelling in self.other_spellings if left.index.find(spelling) is not None)
        return replace(left, other_spellings=tuple(others))

    def refitted(self, means: Floats, spreads: Floats, *, drop_first: bool) -> Self:
        return replace(self, typical=(means / means.sum())[drop_first:], drop_first=drop_first)


def unseen_level(column: str, level: str) -> Notice:
    message = f'Column "{column}": "{level}" was not in the training data, so it counts as no evidence.'
    return Notice("unseen_level", message, column)
