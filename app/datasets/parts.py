"""Writing a dataset's files, some rows at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import accumulate

import polars as pl

from app.datasets.dataset import ColumnSummary
from app.datasets.profiling import Profiler
from app.datasets.storage import Storage, part_key
from app.datasets.stored import StoredTable, system_errors
from models.cells.column import Column
from models.cells.series import dtype_of, moments_of
from models.chunks import CHUNK_ROWS

_PART_BYTES = 64 * 2**20
# Compressing takes longer than the rest of writing, so only large datasets pay for it.
_UNCOMPRESSED_PARTS = 16


class Parts:
    """Cuts rows into Parquet files of one training chunk each, or of fewer rows where those are wide."""

    def __init__(self, storage: Storage, dataset_id: str, columns: Sequence[Column]) -> None:
        self._storage, self._id, self._columns = storage, dataset_id, columns
        self._waiting = self._stored([pl.Series(dtype=dtype_of(column)) for column in columns])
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
