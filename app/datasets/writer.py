"""Writing a dataset, some rows at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import accumulate
from typing import Self

import polars as pl

from app.datasets.claims import Claim, discard, mark
from app.datasets.dataset import ColumnSummary, Dataset
from app.datasets.profiling import Profiler
from app.datasets.storage import Storage, part_key, storage_of
from app.datasets.stored import StoredTable, system_errors
from app.settings import Settings
from models.cells.column import Column
from models.cells.series import moments_of
from models.chunks import CHUNK_ROWS

_PART_BYTES = 64 * 2**20
# Compressing takes longer than the rest of writing, so only large datasets pay for it.
_UNCOMPRESSED_PARTS = 16


class Parts:
    """Cuts rows into Parquet files of one training chunk each, or of fewer rows where those are wide."""

    def __init__(self, storage: Storage, dataset_id: str, columns: Sequence[Column]) -> None:
        self._storage, self._id, self._columns = storage, dataset_id, columns
        self._waiting = self._stored([pl.Series(dtype=_dtype(column)) for column in columns])
        self._thread = ThreadPoolExecutor(1)
        self._saving: Future[None] | None = None
        self.sizes: list[int] = []

    def write(self, columns: Sequence[pl.Series]) -> None:
        self._waiting = self._waiting.vstack(self._stored(columns))
        while len(self._waiting) >= CHUNK_ROWS or self._waiting.estimated_size() > _PART_BYTES:
            self._cut()

    def finish(self) -> None:
        if len(self._waiting) or not self.sizes:
            self._cut()
        self._await_saving()

    def stop(self) -> None:
        """Nothing is written after this."""
        self._thread.shutdown()

    def summary(self, at: int, column: Column, profiler: Profiler) -> ColumnSummary:
        return profiler.summary(column, str(at), partial(self._rescan, str(at)))

    def _rescan(self, field: str) -> Iterator[pl.Series]:
        starts = (0, *accumulate(self.sizes))
        table = StoredTable(self._storage, self._id, starts, {field: field})
        for start, size in zip(starts, self.sizes, strict=False):
            yield table.read([field], start, start + size).to_series()

    def _stored(self, columns: Sequence[pl.Series]) -> pl.DataFrame:
        stored = {}
        for at, (column, cells) in enumerate(zip(self._columns, columns, strict=True)):
            stored[str(at)] = moments_of(cells) if column.type == "date" else cells
        return pl.DataFrame(stored)

    def _cut(self) -> None:
        part, self._waiting = self._waiting.head(CHUNK_ROWS), self._waiting.slice(CHUNK_ROWS)
        self._await_saving()
        self._saving = self._thread.submit(self._save, part, len(self.sizes))
        self.sizes.append(len(part))

    def _await_saving(self) -> None:
        if self._saving:
            self._saving.result()

    def _save(self, part: pl.DataFrame, number: int) -> None:
        with self._storage.create(part_key(self._id, number)) as file, system_errors():
            part.write_parquet(
                file,
                compression="uncompressed" if number < _UNCOMPRESSED_PARTS else "lz4",
                statistics=False,
                row_group_size=CHUNK_ROWS,
            )


def _dtype(column: Column) -> type[pl.DataType]:
    return pl.Float64 if column.type in ("number", "date") else pl.String


class DatasetWriter:
    """A dataset that a job makes. It exists once what `finish` gives has been registered."""

    def __init__(self, settings: Settings, columns: Sequence[Column]) -> None:
        self._storage, self._columns, self._claim = storage_of(settings), columns, Claim(settings)
        self._parts = Parts(self._storage, self._claim.id, columns)
        self._profilers = [Profiler(column) for column in columns]
        self._finished = False

    def __enter__(self) -> Self:
        mark(self._storage, self._claim.id)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with self._claim:
            self._parts.stop()
            if failure or not self._finished:
                discard(self._storage, self._claim.id)

    def write(self, columns: Sequence[pl.Series]) -> None:
        """The next rows: a series for each column, as `cells.series.convert` gives it."""
        columns = [cells.cast(_dtype(column)) for column, cells in zip(self._columns, columns, strict=True)]
        columns = [cells.fill_nan(None) if cells.dtype.is_float() else cells for cells in columns]
        for profiler, cells in zip(self._profilers, columns, strict=True):
            profiler.add(cells)
        self._parts.write(columns)

    def finish(self, name: str) -> Dataset:
        self._parts.finish()
        profiled = enumerate(zip(self._columns, self._profilers, strict=True))
        columns = [self._parts.summary(at, column, profiler) for at, (column, profiler) in profiled]
        self._finished = True
        return Dataset(id=self._claim.id, name=name, parts=self._parts.sizes, columns=columns)
