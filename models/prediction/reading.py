"""A request's rows, matched to columns by name and read as the training file's cells were."""

from __future__ import annotations

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any, TypeVar

import numpy as np

from models.arrays import Bools, Floats
from models.cells.column import Column
from models.cells.names import Names
from models.cells.numbers import unit_of
from models.cells.values import CellError, marked_numbers
from models.features.extents import Extent
from models.features.levels import Levels
from models.features.rows import Rows, number_names
from models.features.words import Words
from models.model import Model
from models.notices import Notice, Refusal
from models.prediction.cells import Cells, read_cells, read_numbers, reader_of
from models.prediction.keys import KeyCheck, require_distinct
from models.roles import exposure_faults

Given = TypeVar("Given")
# What is wrong with some rows, by their number. None where a bad row refuses the request.
_Faults = dict[int, str] | None


@dataclass(frozen=True)
class Reading:
    rows: Rows
    columns: Sequence[Column]
    # For each row, the notices of its unknown keys and unclear cells. Empty where no row has any.
    unknown: Sequence[Sequence[Notice]] = ()
    # As they were sent, in the columns that the reader keeps.
    cells: Mapping[str, Cells] = field(default_factory=dict)
    # From a lenient reader: for each row, why it cannot be answered.
    errors: Sequence[str | None] | None = None
    # Known to have no gap, and no cell that the model doubts. See `Predictor.screened`.
    familiar: bool = False

    @cached_property
    def warnings(self) -> dict[int, list[Notice]]:
        """By row, from 0. Rows without any are absent."""
        warnings: defaultdict[int, list[Notice]] = defaultdict(list)
        gaps = np.isnan(self.rows.numbers)
        gapped = {self.rows.number_names[at]: gaps[:, at] for at in np.flatnonzero(gaps.any(axis=0)).tolist()}
        gapped |= {name: self.rows.missing(name) for name in (*self.rows.levels, *self.rows.words)}
        for column in self.columns:
            if (
                column.name in gapped
                and not column.is_exposure
                and (places := gapped[column.name].nonzero()[0].tolist())
            ):
                notice = missing_value(column.name)
                for row in places:
                    warnings[row].append(notice)
        for row, notices in enumerate(self.unknown):
            if notices:
                warnings[row] += notices
        return dict(warnings)

    def count_gaps(self) -> int:
        others = (self.rows.missing(name) for name in (*self.rows.levels, *self.rows.words))
        return int(sum(map(np.count_nonzero, (np.isnan(self.rows.numbers), *others))))

    def between(self, start: int, stop: int) -> Reading:
        if start == 0 and stop >= len(self.rows):
            return self
        rows = self.rows.take(np.arange(start, min(stop, len(self.rows))))
        cells = {name: sent[start:stop] for name, sent in self.cells.items()}
        errors = self.errors and self.errors[start:stop]
        return Reading(rows, self.columns, self.unknown[start:stop], cells, errors, self.familiar)


class RowReader:
    """`ignored` are the keys that a row may hold without a warning."""

    _kept: tuple[str, ...] = ()
    _lenient = False

    def __init__(
        self,
        columns: Sequence[Column],
        ngrams: int,
        ignored: Iterable[str] = (),
        extents: Mapping[str, Extent] | None = None,
    ) -> None:
        self.columns, self.ngrams = tuple(columns), ngrams
        self.number_names = number_names(columns)
        # Numbers that mean a missing cell in one column or another.
        self.markers = frozenset().union(*(marked_numbers(c) for c in columns if c.type == "number"))
        self.fractions = largest_fractions(columns, extents or {})
        self.all_numbers = all(column.type == "number" and not column.is_exposure for column in columns)
        self._read = frozenset(column.name for column in columns)
        self.known = self._read.union(ignored)

    @classmethod
    def of(cls, model: Model[Any]) -> RowReader:
        others = [column.name for column in (model.target.column, model.weight) if column]
        return cls(model.features, model.encoding.ngrams, (*model.unused, *others), model.extents)

    def variant(self, kept: Sequence[str] = (), *, lenient: bool = False) -> RowReader:
        """One that keeps these columns' cells and, if `lenient`, marks a bad row where this one refuses."""
        if not kept and not lenient:
            return self
        reader = copy.copy(self)
        reader._kept, reader._lenient = tuple(kept), lenient
        return reader

    @cached_property
    def _names(self) -> Names:
        return Names(self.known)

    def knows(self, key: str) -> bool:
        return key in self.known or self._names.find(key) is not None

    def reads(self, key: str) -> bool:
        """Whether the cells under this key may be looked at."""
        return any(name in self._read or name in self._kept for name in (key, self._names.find(key)))

    def takes_matrix(self, names: Iterable[str]) -> bool:
        """Whether the number columns alone stand for rows with these keys."""
        return self.all_numbers and not self._kept and set() < self._read <= set(names) <= self.known

    def _respelled(self, given: Mapping[str, Given]) -> Mapping[str, Given]:
        """A key in another case, spacing or Unicode form stands for its column, unless that is given too."""
        if given.keys() <= self.known:
            return given
        meant = [self._names.find(key) for key in given]
        claims = Counter(meant)
        names = (name if name and claims[name] == 1 else key for key, name in zip(given, meant, strict=True))
        return dict(zip(names, given.values(), strict=True))

    def read(self, rows: Sequence[Any], columns: Sequence[str] | None = None) -> Reading:
        faults: _Faults = {} if self._lenient else None
        return self._records(rows, faults) if columns is None else self._compact(rows, columns, faults)

    def by_column(self, cells: Mapping[str, Cells], count: int, faults: _Faults = None) -> Reading:
        """From `count` cells under each name."""
        cells, faults = self._respelled(cells), {} if self._lenient and faults is None else faults
        unknown = KeyCheck(self.columns, self.known).notices(cells, row=1) if count else []
        return self._reading(cells, count, [unknown] * count if unknown else (), faults)

    def matrix(self, names: Sequence[str], values: Floats) -> Reading:
        """From rows × names, with NaN for a missing cell."""
        as_they_stand = self.all_numbers and not self.markers and tuple(names) == self.number_names
        if as_they_stand and not (self.fractions or self._kept or self._lenient or np.isinf(values).any()):
            return Reading(Rows(values, self.number_names, {}, {}), self.columns)
        require_distinct(names)
        return self.by_column(dict(zip(names, values.T, strict=True)), len(values))

    def _records(self, records: Sequence[Any], faults: _Faults) -> Reading:
        for row, record in enumerate(records, 1):
            if not isinstance(record, dict):
                message = f'Row {row} must be an object of columns and values, or a list under "columns".'
                _note(faults, row, message)
        if faults:
            records = [{} if row in faults else record for row, record in enumerate(records, 1)]
        unknown: list[Sequence[Notice]] = []
        keys: set[str] = set().union(*records)
        if any(map(self.knows, keys - self.known)):
            records = self._respelled_records(records)
            keys = set().union(*records)
        if not keys <= self.known:
            unknown = self._check_keys(records, faults)
        names = keys.intersection((*(column.name for column in self.columns), *self._kept))
        cells = {name: list(map(dict.get, records, repeat(name))) for name in names}
        return self._reading(cells, len(records), unknown, faults)

    def _check_keys(self, records: Sequence[dict[str, Any]], faults: _Faults) -> list[Sequence[Notice]]:
        check, unknown = KeyCheck(self.columns, self.known), []
        checked: dict[tuple[str, ...], Sequence[Notice]] = {}
        refused: dict[tuple[str, ...], str] = {}
        for row, layout in enumerate(map(tuple, records), 1):
            if layout not in checked:
                try:
                    checked[layout] = check.notices(dict.fromkeys(layout), row)
                except Refusal as refusal:
                    if faults is None:
                        raise
                    checked[layout], refused[layout] = (), refusal.message.removeprefix(f"Row {row}")
            if layout in refused:
                _note(faults, row, f"Row {row}{refused[layout]}")
            unknown.append(checked[layout])
        return unknown

    def _respelled_records(self, records: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        names = {layout: list(self._respelled(dict.fromkeys(layout))) for layout in set(map(tuple, records))}
        return [dict(zip(names[tuple(record)], record.values(), strict=True)) for record in records]

    def _compact(self, rows: Sequence[Any], names: Sequence[str], faults: _Faults) -> Reading:
        require_distinct(names)
        for row, values in enumerate(rows, 1):
            if not isinstance(values, list | tuple):
                message = f'Row {row} must be a list of values in the order of "columns".'
                _note(faults, row, message)
            elif len(values) != len(names):
                message = (
                    f"Row {row} has {len(values)} values for {len(names)} columns. "
                    "Give one for each column, and null where there is none."
                )
                _note(faults, row, message)
        if faults:
            rows = [[None] * len(names) if row in faults else values for row, values in enumerate(rows, 1)]
        cells = dict(zip(names, zip(*rows, strict=True), strict=bool(rows)))
        return self.by_column(cells, len(rows), faults)

    def _reading(
        self, cells: Mapping[str, Cells], count: int, notices: Sequence[Sequence[Notice]], faults: _Faults
    ) -> Reading:
        if faults is not None:
            sent = (column for column in self.columns if column.name in cells)
            cells = {**cells, **{c.name: _readable(c, cells[c.name], faults) for c in sent}}
        rows = self._rows(cells, count)
        for place, name, fault in exposure_faults(self.columns, rows):
            message = f'Row {place + 1}, column "{name}": {fault}'
            if faults is None:
                raise Refusal("invalid_value", message, name, place + 1)
            faults.setdefault(place + 1, message)
        for name, largest in self.fractions.items():
            small = np.flatnonzero(may_be_fractions(rows.number(name), largest)).tolist()
            if bare := {row for row in small if unit_of(str(cells[name][row]).strip()) != "%"}:
                notice, so_far = percent_unclear(name), notices or [()] * count
                notices = [[*own, notice] if row in bare else own for row, own in enumerate(so_far)]
        kept = {name: cells[name] for name in self._kept if name in cells}
        errors = None if faults is None else list(map(faults.get, range(1, count + 1)))
        return Reading(rows, self.columns, notices, kept, errors)

    def _rows(self, cells: Mapping[str, Cells], count: int) -> Rows:
        numbers = np.empty((len(self.number_names), count))
        free = iter(numbers)
        levels, words = {}, {}
        for column in self.columns:
            given = cells.get(column.name)
            if column.type in ("number", "date"):
                next(free)[:] = np.nan if given is None else read_numbers(column, given)
                continue
            read = [None] * count if given is None else read_cells(column, given)
            if column.type == "category":
                levels[column.name] = Levels.of(read)
            else:
                words[column.name] = Words.of(read, self.ngrams, column.folding)
        return Rows(np.ascontiguousarray(numbers.T), self.number_names, levels, words)


def _note(faults: _Faults, row: int, message: str) -> None:
    if faults is None:
        raise Refusal("invalid_row", message, row=row)
    faults.setdefault(row, message)


def _readable(column: Column, cells: Cells, faults: dict[int, str]) -> list[Any]:
    """With a gap for each cell that cannot be read."""
    read, kept = reader_of(column), cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
    for place, cell in enumerate(kept):
        try:
            read(cell)
        except CellError as error:
            kept[place] = None
            faults.setdefault(place + 1, f'Row {place + 1}, column "{column.name}": {error}')
    return kept


def missing_value(column: str) -> Notice:
    return Notice("missing_value", f'Column "{column}" has no value, so it counts as missing.', column)


def largest_fractions(columns: Iterable[Column], extents: Mapping[str, Extent]) -> dict[str, float]:
    """For each column of percentages, the largest number whose hundredfold would fit among them too."""
    largest = {}
    for column in columns:
        if column.type == "number" and "%" in column.units:
            span = extents.get(column.name, Extent()).span
            top = max(abs(span.low), abs(span.high)) if span else 100
            largest[column.name] = max(top, min(2 * top, 100)) / 100
    return largest


def may_be_fractions(numbers: Floats, largest: float) -> Bools:
    return np.asarray((numbers != 0) & (np.abs(numbers) <= largest))


def percent_unclear(column: str) -> Notice:
    message = (
        f'Column "{column}" was trained on percentages, so a number without a percent sign is read as one: '
        '0.05 is 0.05%, not 5%. Write it with its sign, like "5%".'
    )
    return Notice("percent_unclear", message, column)
