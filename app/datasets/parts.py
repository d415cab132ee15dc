"""Writing a dataset's files, some rows at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import accumulate

import polars as pl

from app.datasets.dataset import ColumnSummary, sent_key
from app.datasets.profiling import Profiler
from app.datasets.storage import Storage, part_key
from app.datasets.stored import StoredTable, system_errors, without_repeats
from models.cells.column import Column
from models.cells.series import dtype_of, moments_of
from models.chunks import CHUNK_ROWS

_PART_BYTES = 64 * 2**20
# Compressing takes longer than the rest of writing, so only large datasets pay for it.
_UNCOMPRESSED_PARTS = 16


class Parts:
    """Cuts rows into Parquet files of one training chunk each, or of fewer rows where those are wide.

    Beside each file of an upload lies another, with the cells that were sent in some other spelling.
    """

    def __init__(
        self,
        storage: Storage,
        dataset_id: str,
        columns: Sequence[Column],
        fields: Sequence[str] = (),
        first: int = 0,
    ) -> None:
        """To go on from another dataset, give its `fields`, and the number of its parts as `first`."""
        self._storage, self._id, self._columns, self._first = storage, dataset_id, columns, first
        self._fields = fields or [str(at) for at in range(len(columns))]
        empty = {dtype: pl.Series(dtype=dtype) for dtype in set(map(dtype_of, columns))}
        self._waiting = self._frame([empty[dtype_of(column)] for column in columns], dated=True)
        self._sent: pl.DataFrame | None = None
        self._thread = ThreadPoolExecutor(1)
        self._saving: Future[None] | None = None
        self.sizes: list[int] = []

    def write(self, columns: Sequence[pl.Series], sent: Sequence[pl.Series] = ()) -> None:
        if sent:
            self._keep(self._frame(sent, dated=False))
        self._waiting = self._waiting.vstack(self._frame(columns, dated=True))
        while len(self._waiting) >= CHUNK_ROWS or self._size() > _PART_BYTES:
            self._cut()

    def flush(self) -> None:
        """Starts to write the last part. Summaries can be made meanwhile."""
        if len(self._waiting) or not self.sizes:
            self._cut()

    def finish(self) -> None:
        self.flush()
        self._await_saving()

    def stop(self) -> None:
        """Nothing is written after this."""
        self._thread.shutdown()

    def summary(self, at: int, column: Column, profiler: Profiler) -> ColumnSummary:
        return profiler.summary(column, self._fields[at], partial(self._rescan, self._fields[at]))

    def _rescan(self, field: str) -> Iterator[pl.Series]:
        self._await_saving()
        starts = (0, *accumulate(self.sizes))
        table = StoredTable(self._storage, self._id, starts, {field: field}, first=self._first)
        for start, size in zip(starts, self.sizes, strict=False):
            yield table.read([field], start, start + size).to_series()

    def _frame(self, columns: Sequence[pl.Series], *, dated: bool) -> pl.DataFrame:
        stored = {}
        for field, column, cells in zip(self._fields, self._columns, columns, strict=True):
            stored[field] = moments_of(cells) if dated and column.type == "date" else cells
        return pl.DataFrame(stored)

    def _keep(self, sent: pl.DataFrame) -> None:
        # In JSON, a column may hold numbers in one block and text in the next.
        if self._sent is not None and len(self._sent) and self._sent.dtypes != sent.dtypes:
            self._cut()
        self._sent = self._sent.vstack(sent) if self._sent is not None and len(self._sent) else sent

    def _size(self) -> float:
        return sum(frame.estimated_size() for frame in (self._waiting, self._sent) if frame is not None)

    def _cut(self) -> None:
        part, self._waiting = self._waiting.head(CHUNK_ROWS), self._waiting.slice(CHUNK_ROWS)
        sent = None
        if self._sent is not None:
            sent, self._sent = self._sent.head(CHUNK_ROWS), self._sent.slice(CHUNK_ROWS)
        self._await_saving()
        self._saving = self._thread.submit(self._save, part, sent, self._first + len(self.sizes))
        self.sizes.append(len(part))

    def _await_saving(self) -> None:
        if self._saving:
            self._saving.result()

    def _save(self, part: pl.DataFrame, sent: pl.DataFrame | None, number: int) -> None:
        files = {part_key(self._id, number): part}
        if sent is not None:
            files[sent_key(self._id, number)] = without_repeats(sent, part)
        for key, frame in files.items():
            with self._storage.create(key) as file, system_errors():
                frame.write_parquet(
                    file,
                    compression="uncompressed" if number < _UNCOMPRESSED_PARTS else "lz4",
                    statistics=False,
                    row_group_size=CHUNK_ROWS,
                )
