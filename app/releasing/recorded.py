"""The records with outcomes, as rows that follow a dataset's in training."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import replace

from app.datasets.claims import discard
from app.datasets.dataset import Dataset
from app.datasets.storage import storage_of
from app.datasets.writer import DatasetWriter
from app.db.database import shared_clock
from app.jobs.context import JobContext
from app.records.rows import weight_of
from app.records.store import Record, settled_records
from app.records.tables import RecordRow
from app.records.tallies import predicting
from app.registry.publishing import lock_records
from models.cells.column import Cell, Column
from models.cells.series import dtype_of
from models.cells.values import CellError, cell_reader
from models.notices import Notice
from models.training.plan import Layout
from models.training.reading import ready_name

# Groups of numbers or dates are made up from here downwards, where no real one is.
_OWN_GROUPS = -1e9 - 0.5


@dataclass(frozen=True)
class Recorded:
    """The records as they stood when the job took them."""

    context: JobContext
    predicts: str
    until: datetime

    @classmethod
    def of(cls, context: JobContext, predicts: str) -> "Recorded":
        with context.database.write() as session:
            # Whatever outcome is stored after this has a later time.
            lock_records(session, context.request["name"])
            return cls(context, predicts, shared_clock(session))

    def batches(self) -> Iterator[list[Record]]:
        with self.context.database.read() as session:
            is_in_time = RecordRow.outcome_at <= self.until
            yield from settled_records(session, self.context.request["name"], self.predicts, is_in_time)


def predicts_of(layout: Layout) -> str:
    return predicting(
        "regression" if layout.target.type == "number" else "classification", layout.target.name
    )


class RecordReader:
    """Reads records by the columns of a plan. A cell that these cannot take is missing."""

    def __init__(self, layout: Layout, dataset: Dataset) -> None:
        self._target, self._dataset = layout.target, dataset
        # Each with its role, if it has one.
        self.columns = [("", column) for column in (layout.target, *layout.features)]
        self.columns += layout.roles.columns.items()
        self._unread: dict[str, int] = {}
        self._done = 0

    def read(self, records: Sequence[Record]) -> list[pl.Series]:
        rows = [
            record.row | {self._target.name: msgspec.json.decode(record.actual or b"")} for record in records
        ]
        series = []
        for role, column in self.columns:
            cells = self._cells(column, [row.get(column.name) for row in rows])
            if role == "weight":
                cells = list(map(weight_of, cells))
            elif role:
                own = (
                    self._own_times(column, records)
                    if role == "order_by"
                    else self._own_groups(column, records)
                )
                cells = [default if cell is None else cell for cell, default in zip(cells, own, strict=True)]
            series.append(pl.Series(cells, dtype=dtype_of(column), strict=False))
        self._done += len(records)
        return series

    def _cells(self, column: Column, values: Sequence[object]) -> list[Any]:
        read, cells = cell_reader(column), list[Cell]()
        for value in values:
            try:
                cells.append(read(value))
            except CellError:
                cells.append(None)
                self._unread[column.name] = self._unread.get(column.name, 0) + 1
        return cells

    def _own_groups(self, column: Column, records: Sequence[Record]) -> list[Cell]:
        places = range(self._done, self._done + len(records))
        return [_OWN_GROUPS - at if column.type in ("number", "date") else f"\x1f{at}" for at in places]

    def _own_times(self, column: Column, records: Sequence[Record]) -> list[Cell]:
        """A number has no known unit, so records then come after all the dataset's rows, in their order."""
        if column.type == "date":
            return [record.created_at.timestamp() for record in records]
        last = next(facts.maximum for facts in self._dataset.facts if facts.column.name == column.name) or 0
        return [last + 1 + self._done + at for at in range(len(records))]

    def notices(self) -> list[Notice]:
        message = '{:,} cells of "{}" in the records are not of its type, and were read as missing.'
        return [
            Notice("unreadable_cells", message.format(count, name), name)
            for name, count in self._unread.items()
        ]


@contextmanager
def as_table(context: JobContext, reader: RecordReader, batches: Iterator[list[Record]]) -> Iterator[Dataset]:
    """Stored for the length of the block, and never registered."""
    columns = [replace(column, name=ready_name(column, role)) for role, column in reader.columns]
    with DatasetWriter(context.settings, columns) as writer:
        for records in batches:
            writer.write(reader.read(records))
        table = writer.finish("records")
        try:
            yield table
        finally:
            discard(storage_of(context.settings), table.id)
