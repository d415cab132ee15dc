"""Rows whose cells have been read. Training and serving both start from this one form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.cells.column import Column
from models.features.levels import Levels
from models.features.words import Words


@dataclass(frozen=True, slots=True)
class Rows:
    """Numbers and dates (as seconds since 1970) share one matrix, with NaN for a missing cell."""

    numbers: Floats
    number_names: tuple[str, ...]
    levels: Mapping[str, Levels]
    words: Mapping[str, Words]

    @classmethod
    def of(
        cls, columns: Sequence[Column], cells: Mapping[str, Sequence[Any]], count: int, ngrams: int
    ) -> Rows:
        """From each column's cells, as `cell_reader` gives them."""
        names = number_names(columns)
        numbers = np.array([cells[name] for name in names], float).reshape(len(names), count)
        return cls(
            np.ascontiguousarray(numbers.T),
            names,
            {column.name: Levels.of(cells[column.name]) for column in columns if column.type == "category"},
            {
                column.name: Words.of(cells[column.name], ngrams, column.folding)
                for column in columns
                if column.type == "text"
            },
        )

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def nbytes(self) -> int:
        others: list[Levels | Words] = [*self.levels.values(), *self.words.values()]
        return self.numbers.nbytes + sum(column.nbytes for column in others)

    def number(self, name: str) -> Floats:
        return self.numbers[:, self.number_names.index(name)]

    def matrix(self, names: tuple[str, ...]) -> Floats:
        """The named number columns. It may be the rows' own array: do not write to it."""
        if names == self.number_names:
            return self.numbers
        place = {name: position for position, name in enumerate(self.number_names)}
        return self.numbers.take([place[name] for name in names], axis=1)

    def missing(self, name: str) -> Bools:
        if name in self.levels:
            return self.levels[name].codes < 0
        return self.words[name].missing if name in self.words else np.isnan(self.number(name))

    def exposure(self, name: str | None, positions: Ints | slice = slice(None)) -> Floats | None:
        """A missing one is 1."""
        return None if name is None else np.nan_to_num(self.number(name)[positions], nan=1.0)

    def without(self, name: str | None) -> Rows:
        """Without a number column."""
        kept = tuple(own for own in self.number_names if own != name)
        return self if kept == self.number_names else Rows(self.matrix(kept), kept, self.levels, self.words)

    def take(self, positions: Ints) -> Rows:
        return Rows(
            self.numbers.take(positions, axis=0),
            self.number_names,
            {name: levels.take(positions) for name, levels in self.levels.items()},
            {name: words.take(positions) for name, words in self.words.items()},
        )


def number_names(columns: Sequence[Column]) -> tuple[str, ...]:
    return tuple(column.name for column in columns if column.type in ("number", "date"))
