"""A category column as codes, and the order and spelling of its levels."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from models.arrays import Floats, Ints
from models.cells.column import Column, Folding
from models.cells.values import label_of, level_key

CalendarUnit = Literal["month", "weekday", "hour"]

SECONDS_A_DAY = 86_400
CALENDAR: dict[CalendarUnit, tuple[str, ...]] = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(str(hour) for hour in range(24)),
}


@dataclass(frozen=True, slots=True)
class Levels:
    """Row i holds names[codes[i]], or is missing where its code is -1.

    The names are spelled as in the data, so two may be one level, and some may be in no row.
    """

    codes: Ints
    names: Sequence[str]

    @classmethod
    def of(cls, cells: Sequence[str | None]) -> Levels:
        known: dict[str, int] = {}
        codes = [-1 if cell is None else known.setdefault(cell, len(known)) for cell in cells]
        return cls(np.array(codes, np.int32), list(known))

    @classmethod
    def of_calendar(cls, seconds: Floats, unit: CalendarUnit) -> Levels:
        missing = np.isnan(seconds)
        whole = np.floor(np.where(missing, 0, seconds)).astype(np.int64)
        if unit == "month":
            codes = whole.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64) % 12
        elif unit == "weekday":
            codes = (whole // SECONDS_A_DAY + 3) % 7  # 1970 began on a Thursday
        else:
            codes = whole // 3600 % 24
        return cls(np.where(missing, -1, codes), CALENDAR[unit])

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes + 64 * len(self.names)

    def take(self, positions: Ints) -> Levels:
        return Levels(self.codes.take(positions), self.names)

    def positions(self, index: Mapping[str, int], *, unseen: int, missing: int) -> Ints:
        """Each row's place in `index`, which is keyed by `level_key`."""
        folding = index.folding if isinstance(index, LevelIndex) else 1
        places = (index.get(level_key(name, folding), unseen) for name in self.names)
        return np.array([*places, missing]).take(self.codes)

    def weigh(self, weight: Floats) -> tuple[dict[str, float], float]:
        """The weight of each spelling that occurs, and that of the missing cells."""
        missing, *totals = np.bincount(self.codes + 1, weight, len(self.names) + 1).tolist()
        return {name: total for name, total in zip(self.names, totals, strict=True) if total}, missing


class LevelIndex(dict[str, int]):
    """Positions by `level_key`, with the folding that made the keys."""

    folding: Folding = 1

    def find(self, level: str) -> int | None:
        return self.get(level_key(level, self.folding))


def index_levels(levels: Iterable[str], folding: Folding = 1) -> LevelIndex:
    index = LevelIndex((level_key(level, folding), position) for position, level in enumerate(levels))
    index.folding = folding
    return index


def sort_levels(column: Column, levels: Iterable[str]) -> list[str]:
    """Numbers by value, text ignoring case. Feedback may bring a word to a column of numbers."""

    def place(level: str) -> tuple[float, str]:
        label = label_of(column, level)
        return math.inf if isinstance(label, str) else label, level_key(level, column.folding)

    return sorted(levels, key=place)


def merge_spellings(column: Column, spellings: Mapping[str, float]) -> dict[str, float]:
    """Each level's weight under its commonest spelling, in sorted order.

    >>> merge_spellings(Column(name="y", type="category"), {"yes": 1, "No": 2, "no": 1})
    {'No': 3.0, 'yes': 1.0}
    """
    commonest: dict[str, str] = {}
    totals: dict[str, float] = {}
    for spelling in sorted(spellings, key=lambda spelling: (-spellings[spelling], spelling)):
        level = commonest.setdefault(level_key(spelling, column.folding), spelling)
        totals[level] = totals.get(level, 0.0) + spellings[spelling]
    return {level: totals[level] for level in sort_levels(column, totals)}
