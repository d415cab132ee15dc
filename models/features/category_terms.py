"""A category column, or a date's month, weekday or hour, as one term a level."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy
from msgspec import Struct

from models.arrays import Floats, Ints, Sparse, require_shape
from models.cells.column import Folding
from models.features.levels import CalendarUnit, LevelIndex, Levels, index_levels
from models.features.rows import Rows
from models.features.term import Term

MOST_DENSE_LEVELS = 100
NO_EVIDENCE = -1


class CategoryTerms(Struct, frozen=True, dict=True, tag="category", tag_field="kind"):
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

    def __post_init__(self) -> None:
        require_shape("typical", self.typical, self.width)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def width(self) -> int:
        return len(self.levels) + self.missing_is_level - self.drop_first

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
        missing = len(self.levels) if self.missing_is_level else NO_EVIDENCE
        return levels.positions(self.index, unseen=NO_EVIDENCE, missing=missing)

    def encode(self, rows: Rows) -> Floats:
        terms = np.zeros((len(rows), self.width))
        self.mark(rows, terms, 0)
        return terms

    def mark(self, rows: Rows, zeros: Floats, start: int) -> None:
        """Write the terms into a row-major matrix of zeros, from its column `start`."""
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
