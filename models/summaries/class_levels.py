"""Counts, by class, of rows, of cells that are present, and of a column's levels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from models.arrays import Floats, Ints
from models.cells.column import Column, Folding
from models.cells.values import level_key
from models.features.examples import Examples
from models.features.levels import CALENDAR, CalendarUnit, Levels, sort_levels
from models.summaries.counts import ROUNDING, Counts, weigh_by_class

# No level and no column's name is empty.
MISSING = ALL_ROWS = ""


def count_gaps(examples: Examples, columns: Sequence[str], class_count: int) -> Counts[str]:
    """The weight of all rows, under ALL_ROWS, and of those that lack each column."""
    rows, classes, weight = examples.rows, examples.targets.classes, examples.targets.weight
    totals = {ALL_ROWS: np.bincount(classes, weight, class_count)}
    numbers_have_gaps = bool(columns) and np.isnan(rows.numbers.min(initial=0))
    for column in columns:
        if numbers_have_gaps or column not in rows.number_names:
            missing = rows.missing(column)
            totals[column] = np.bincount(classes[missing], weight[missing], class_count)
    return Counts.of(list(totals), np.array(list(totals.values()), float))


def without_gaps(gaps: Counts[str], other: Counts[str]) -> Counts[str]:
    """The rows are checked first, so that the refusal names the plainest cause."""
    rows = Counts.of([ALL_ROWS], other.at([ALL_ROWS]))
    gaps.without(rows, "a class has fewer rows than are to be forgotten")
    return gaps.without(other, 'their class has too few rows in which "{}" is missing')


def class_weights(gaps: Counts[str]) -> Floats:
    weights: Floats = gaps.at([ALL_ROWS])[0]
    return weights


def rounding_of(gaps: Counts[str]) -> float:
    return ROUNDING * float(gaps.peaks.max(initial=0))


class Spellings(Struct, frozen=True):
    """The weight of each way in which a column's levels were spelled."""

    weights: dict[str, float] = {}
    folding: Folding = 1

    def merge(self, other: Spellings) -> Spellings:
        weights = Counter(self.weights)
        weights.update(other.weights)
        return Spellings(dict(weights), self.folding)

    def without(self, other: Spellings, keys_left: Iterable[str]) -> Spellings:
        """A row may be forgotten under another spelling than it was learned by."""
        kept = set(keys_left)
        left = {name: weight - other.weights.get(name, 0) for name, weight in self.weights.items()}
        return Spellings(
            {
                n: w
                for n, w in left.items()
                if w > ROUNDING * self.weights[n] and level_key(n, self.folding) in kept
            },
            self.folding,
        )

    def commonest(self) -> dict[str, str]:
        """By `level_key`."""
        names: dict[str, str] = {}
        for name in sorted(self.weights, key=lambda name: (-self.weights[name], name)):
            names.setdefault(level_key(name, self.folding), name)
        return names


class LevelCounts(Struct, frozen=True):
    """A category column, or a date's month, weekday or hour. The keys are level keys, and MISSING."""

    column: Column
    calendar: CalendarUnit | None
    counts: Counts[str]
    spellings: Spellings

    @classmethod
    def of_columns(
        cls, examples: Examples, columns: Sequence[Column], classes: int
    ) -> tuple[LevelCounts, ...]:
        units: dict[str, list[CalendarUnit | None]] = {"category": [None], "date": [*CALENDAR]}
        return tuple(
            cls._of(examples, column, unit, classes)
            for column in columns
            for unit in units.get(column.type, [])
        )

    @classmethod
    def _of(cls, examples: Examples, column: Column, unit: CalendarUnit | None, classes: int) -> LevelCounts:
        rows, targets = examples.rows, examples.targets
        levels = Levels.of_calendar(rows.number(column.name), unit) if unit else rows.levels[column.name]
        names = [MISSING, *levels.names]
        weights = weigh_by_class(levels.codes + 1, len(names), targets.classes, classes, targets.weight)
        totals = zip(levels.names, weights[1:].sum(axis=1).tolist(), strict=True)
        spellings = Spellings({name: total for name, total in totals if total}, column.folding)
        return cls(
            column, unit, Counts.of([level_key(name, column.folding) for name in names], weights), spellings
        )

    def merge(self, other: LevelCounts) -> LevelCounts:
        spellings = self.spellings.merge(other.spellings)
        return LevelCounts(self.column, self.calendar, self.counts.merge(other.counts), spellings)

    def without(self, other: LevelCounts) -> LevelCounts:
        what = f'the {self.calendar} of "{self.column.name}"' if self.calendar else f'"{self.column.name}"'
        cause = f'their class has too few rows in which {what} is "{{}}"'
        counts = self.counts.without(other.counts, cause, self.column.name)
        spellings = self.spellings.without(other.spellings, counts.keys)
        return LevelCounts(self.column, self.calendar, counts, spellings)

    def of_classes(self, sources: Ints) -> LevelCounts:
        return LevelCounts(self.column, self.calendar, self.counts.of_classes(sources), self.spellings)

    @property
    def has_gaps(self) -> bool:
        return self.counts.keys[:1] == (MISSING,)

    def table(self) -> tuple[tuple[str, ...], Floats]:
        """The levels in order, as most often spelled, and their levels × classes weights."""
        commonest = self.spellings.commonest()
        names = [commonest.get(key, key) for key in self.counts.keys[self.has_gaps :]]
        if self.calendar:
            names = [name for name in CALENDAR[self.calendar] if name in names]
        else:
            names = sort_levels(self.column, names)
        return tuple(names), self.counts.at([level_key(name, self.column.folding) for name in names])
