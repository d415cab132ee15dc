"""A stored frame, read under a model's rules. A bad cell marks its row, and stops nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, repeat
from typing import Any

import numpy as np
import polars as pl

from app.errors import Fault
from models.arrays import Bools
from models.cells.column import AsSent, Cell, Column
from models.cells.series import cells_in, convert, read_sent, seconds_of
from models.cells.values import CellError, cell_reader, json_value
from models.features.extents import Extent
from models.features.frames import rows_of_frame
from models.features.part import RowNotice
from models.features.rows import Rows
from models.model import Model
from models.notices import Notice
from models.prediction.doubts import doubts_of
from models.prediction.predictions import OVERFLOW
from models.prediction.reading import largest_fractions, may_be_fractions, percent_unclear
from models.roles import exposure_faults

_FAULTS_LISTED = 10
# Of a notice: its code and its column.
Kind = tuple[str, str | None]


@dataclass(frozen=True)
class Batch:
    """`start` is the place of its first row in the dataset. `faults` are by place in this batch."""

    start: int
    rows: Rows
    faults: dict[int, Fault]
    # Of cells whose spelling, or absence, leaves doubt.
    notices: list[RowNotice] = field(default_factory=list)

    @classmethod
    def read(
        cls,
        start: int,
        frame: pl.DataFrame,
        columns: Sequence[Column],
        sources: Mapping[str, Column],
        ngrams: int,
        extents: Mapping[str, Extent] | None = None,
    ) -> Batch:
        values, problems, notices = [], [], list[RowNotice]()
        fractions = largest_fractions(columns, extents or {})
        for column in columns:
            if (source := sources.get(column.name)) is None:
                values.append(pl.repeat(None, frame.height, dtype=pl.String, eager=True).alias(column.name))
                continue
            stored = cells_in(frame, source)
            converted = convert(stored, source, column)
            if isinstance(source, AsSent) and source.overrules:
                notices += _overruled(stored, converted.values, source, column)
            if column.name in fractions:
                small = may_be_fractions(converted.values.to_numpy(), fractions[column.name])
                places = np.flatnonzero(small & ~_has_percent_sign(stored, source)).tolist()
                notices += zip(places, repeat(percent_unclear(column.name)))
            if column.is_exposure:
                notices += zip(converted.values.is_null().arg_true(), repeat(_unit_exposure(column.name)))
            values.append(converted.values.alias(column.name))
            problems.append(
                (column.name, converted.unread, _problems(stored, converted.unread, source, column))
            )
        rows = rows_of_frame(pl.DataFrame(values) if values else frame, columns, ngrams)
        batch = cls(start, rows, {}, notices)
        for name, places, messages in problems:
            for place, message in zip(places, messages, strict=True):
                batch.mark(place, message, name)
        for place, name, fault in exposure_faults(columns, rows):
            batch.mark(place, fault, name)
        return batch

    def mark(self, place: int, problem: str, column: str | None = None) -> None:
        if place not in self.faults:
            row = self.start + place + 1
            where = f"Row {row}" if column is None else f'Row {row}, column "{column}"'
            self.faults[place] = Fault(row=row, column=column, message=f"{where}: {problem}")

    def mark_overflows(self, finite: Bools) -> None:
        for place in np.flatnonzero(~finite).tolist():
            self.mark(place, OVERFLOW)

    @property
    def sound(self) -> Bools:
        sound = np.ones(len(self.rows), bool)
        sound[list(self.faults)] = False
        return sound


def _overruled(cells: pl.Series, values: pl.Series, source: AsSent, column: Column) -> Iterator[RowNotice]:
    """The cells that the model's own rules read as another value."""
    if column.holds == "date":
        rule, option = f"the {'day' if source.day_first else 'month'} comes first", "day_first"
    else:
        rule, option = f'"{source.decimal}" is the decimal mark', "decimal"
    message = (
        f'Other cells of the file show that {rule}, so column "{column.name}" is read that way, and not as '
        f"/predict reads it. To settle it, read the dataset again with the option {option}."
    )
    places = (values != read_sent(cells, column).values).arg_true().to_list()
    return zip(places, repeat(Notice("read_as_proved", message, column.name)))


def _unit_exposure(column: str) -> Notice:
    return Notice("missing_value", f'Column "{column}" has no value, so the exposure counts as 1.', column)


def _has_percent_sign(cells: pl.Series, source: Column) -> Bools:
    if cells.dtype == pl.String:
        return cells.str.contains("[%％]").fill_null(False).to_numpy()
    return np.full(len(cells), "%" in source.units and not isinstance(source, AsSent))


def _problems(stored: pl.Series, places: list[int], source: Column, column: Column) -> Iterator[str]:
    """`convert` words only the first."""
    read = cell_reader(source.rules_for(column) if isinstance(source, AsSent) else column)

    @cache
    def problem(cell: Cell) -> str:
        try:
            read(cell if isinstance(source, AsSent) else json_value(source, cell))
        except CellError as error:
            return str(error)
        return f"The value is not a {column.type}."

    return map(problem, seconds_of(stored.gather(places)).to_list() if places else [])


@dataclass(frozen=True)
class Troubles:
    """What went wrong in some chunks, in a size that does not grow with them."""

    failed: int = 0
    first_faults: list[Fault] = field(default_factory=list)
    # The rows that each kind of notice concerns, and the first notice of that kind.
    counts: Counter[Kind] = field(default_factory=Counter)
    first_notices: dict[Kind, tuple[int, Notice]] = field(default_factory=dict)

    @classmethod
    def of(cls, batch: Batch, model: Model[Any]) -> Troubles:
        counts: Counter[Kind] = Counter()
        first: dict[Kind, tuple[int, Notice]] = {}
        with np.errstate(all="ignore"):
            for place, notice in chain(batch.notices, doubts_of(model, batch.rows)):
                if place in batch.faults:
                    continue
                counts[notice.code, notice.column] += 1
                first.setdefault((notice.code, notice.column), (batch.start + place + 1, notice))
        faults = [batch.faults[place] for place in sorted(batch.faults)[:_FAULTS_LISTED]]
        return cls(len(batch.faults), faults, counts, first)

    def merge(self, later: Troubles) -> Troubles:
        return Troubles(
            self.failed + later.failed,
            [*self.first_faults, *later.first_faults][:_FAULTS_LISTED],
            self.counts + later.counts,
            later.first_notices | self.first_notices,
        )

    def notices(self) -> list[Notice]:
        return [
            Notice(notice.code, f"{_and_others(row, self.counts[kind] - 1)} {notice.message}", notice.column)
            for kind, (row, notice) in self.first_notices.items()
        ]


def _and_others(row: int, others: int) -> str:
    return f"Row {row}, and {others:,} more like it." if others else f"Row {row}."
