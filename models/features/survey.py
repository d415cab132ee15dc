"""One pass over the training rows: what an encoder must know of each column."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from models.arrays import Bools, Floats
from models.cells.column import Column
from models.features.examples import Examples
from models.features.levels import CALENDAR, CalendarUnit, Levels
from models.features.words import Words

Key = TypeVar("Key")

# Raw sums of squares are used while centring them costs fewer digits than this ratio has.
_MOST_CANCELLATION = 1e3


@dataclass(frozen=True, slots=True)
class ColumnMoments:
    """Per column, over the cells that are present: their weight, mean, and squares about that mean."""

    weight: Floats
    mean: Floats
    squares: Floats
    has_gaps: Bools

    @classmethod
    def of(cls, values: Floats, weight: Floats) -> ColumnMoments:
        with np.errstate(all="ignore"):
            total = np.full(values.shape[1], weight.sum())
            # np.dot lets other threads run, where @ with so small a result does not.
            mean = np.dot(weight, values) / total
            if (weight == 1).all():
                raw = np.einsum("ij,ij->j", values, values)
            else:
                raw = np.einsum("ij,ij,i->j", values, values, weight)
            squares = raw - total * mean**2
            has_gaps = np.zeros(len(mean), bool)
            # Gaps, an empty chunk and a mean that dwarfs the spread all end up here.
            for column in np.flatnonzero(~(raw <= _MOST_CANCELLATION * squares)):
                present = ~np.isnan(values[:, column])
                has_gaps[column] = not present.all()
                total[column], mean[column], squares[column] = _centred(
                    values[present, column], weight[present]
                )
        return cls(total, mean, squares, has_gaps)

    def merge(self, other: ColumnMoments) -> ColumnMoments:
        weight = self.weight + other.weight
        share = np.divide(other.weight, weight, out=np.zeros_like(weight), where=weight > 0)
        with np.errstate(all="ignore"):
            step = other.mean - self.mean
            squares = self.squares + other.squares + self.weight * share * step * step
            return ColumnMoments(weight, self.mean + share * step, squares, self.has_gaps | other.has_gaps)


def _centred(values: Floats, weight: Floats) -> tuple[float, float, float]:
    if not len(values):
        return 0.0, 0.0, 0.0
    # About the first value, so that a constant column has exactly that mean and no spread.
    offsets, total = values - values[0], weight.sum()
    mean = weight @ offsets / total
    return total, values[0] + mean, weight @ (offsets - mean) ** 2


@dataclass(frozen=True, slots=True)
class Tally:
    """The weight of the rows that hold each spelling or word, and of those that are missing."""

    weights: Mapping[str, float]
    missing: float

    @classmethod
    def of_words(cls, words: Words, weight: Floats) -> Tally:
        totals = np.bincount(words.codes, np.repeat(weight, np.diff(words.starts)), len(words.vocabulary))
        found = {word: total for word, total in zip(words.vocabulary, totals.tolist(), strict=True) if total}
        return cls(found, float(weight @ words.missing))

    def merge(self, other: Tally) -> Tally:
        weights = Counter(self.weights)
        weights.update(other.weights)
        return Tally(weights, self.missing + other.missing)


@dataclass(frozen=True, slots=True)
class Survey:
    rows: int
    weight: float
    numbers: ColumnMoments
    tallies: Mapping[str, Tally]
    calendars: Mapping[tuple[str, CalendarUnit], Tally]
    target_sum: float = 0.0

    @classmethod
    def of(cls, columns: Sequence[Column], examples: Examples) -> Survey:
        rows, weight = examples.rows, examples.targets.weight
        tallies = {name: Tally(*levels.weigh(weight)) for name, levels in rows.levels.items()}
        tallies |= {name: Tally.of_words(words, weight) for name, words in rows.words.items()}
        calendars = {
            (column.name, unit): Tally(*Levels.of_calendar(rows.number(column.name), unit).weigh(weight))
            for column in columns
            if column.type == "date"
            for unit in CALENDAR
        }
        moments = ColumnMoments.of(rows.numbers, weight)
        with np.errstate(over="ignore", invalid="ignore"):
            target_sum = float(weight @ examples.targets.target)
        return cls(len(rows), float(weight.sum()), moments, tallies, calendars, target_sum)

    def merge(self, other: Survey) -> Survey:
        return Survey(
            self.rows + other.rows,
            self.weight + other.weight,
            self.numbers.merge(other.numbers),
            _merge_each(self.tallies, other.tallies),
            _merge_each(self.calendars, other.calendars),
            self.target_sum + other.target_sum,
        )


def _merge_each(left: Mapping[Key, Tally], right: Mapping[Key, Tally]) -> dict[Key, Tally]:
    return {key: tally.merge(right[key]) for key, tally in left.items()}
