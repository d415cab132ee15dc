"""From an uploaded file to a stored dataset.

The first block of rows decides how each column is read, and every later one is checked while it is
converted. If one overturns a decision, the rest is only examined, and the file is read once more.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import repeat
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from app.datasets.dataset import ColumnSummary, Dataset, ReadAs
from app.datasets.options import NO_QUOTE, UploadOptions
from app.datasets.parts import Parts
from app.datasets.reading.blocks import QuotesAreText
from app.datasets.reading.columns import ColumnPass
from app.datasets.reading.decisions import asked_types, decide, reads_alike
from app.datasets.reading.decoding import not_text
from app.datasets.reading.doubts import (
    refuse_contradictions,
    warn_of_guesses,
    warn_of_marker,
    warn_of_total,
    warn_of_unread,
)
from app.datasets.reading.evidence import Evidence, Seen
from app.datasets.reading.formats import open_source
from app.datasets.reading.naming import column_names, wrong_name_count
from app.datasets.reading.rows import data_frames
from app.datasets.reading.source import Reading, Source, no_rows
from app.datasets.storage import dataset_folder, storage_of
from app.settings import Settings
from models.cells.column import Column
from models.cells.values import quoted
from models.chunks import THREADS

Item = TypeVar("Item")

_ROWS_WORTH_THREADS = 5000


def ingest(settings: Settings, dataset_id: str, path: Path, options: UploadOptions) -> Dataset:
    reading = Reading(settings, options, path.parent)
    try:
        return _read(reading, dataset_id, path)
    except QuotesAreText as discovery:
        reading = Reading(settings, options, path.parent, ReadAs("csv", quote=NO_QUOTE))
        reading.warn("stray_quotes", str(discovery))
        return _read(reading, dataset_id, path)


def _read(reading: Reading, dataset_id: str, path: Path) -> Dataset:
    with closing(_Table(reading, open_source(reading, path), dataset_id)) as table:
        if not table.read_while_deciding():
            table.read_as_decided()
        return table.finish()


def _ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Fetch the next item while this one is worked on."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: next(items, None))
        while (item := coming.result()) is not None:
            coming = thread.submit(lambda: next(items, None))
            yield item


class _Table:
    def __init__(self, reading: Reading, source: Source, dataset_id: str) -> None:
        self._reading, self._source, self._id = reading, source, dataset_id
        self._names = column_names(reading, source)
        asked, markers = asked_types(reading, self._names), reading.options.markers
        self._evidence = [Evidence(name, asked.get(name), markers) for name in self._names]
        self._columns: list[Column] = []
        self._passes: list[ColumnPass] = []
        self._parts: Parts | None = None
        self._threads = ThreadPoolExecutor(THREADS)

    def read_while_deciding(self) -> bool:
        """Whether what was stored is right under the final decisions."""
        holds = True
        for first_row, frame in self._frames():
            seen = self._each(frame, Evidence.observe, self._evidence, frame, repeat(first_row))
            earlier, self._columns = self._columns, decide(self._reading, self._evidence)
            holds = holds and all(map(reads_alike, earlier, self._columns, self._evidence))
            if not earlier:
                self._begin()
            if holds:
                self._store(frame, seen, first_row)
        if not self._columns:
            # One stray NUL can pass for UTF-16, in which the file then has no line end.
            guessed_wide = self._reading.read_as.encoding in ("utf-16-le", "utf-16-be")
            raise not_text() if guessed_wide and not self._reading.options.encoding else no_rows()
        for column, evidence in zip(self._columns, self._evidence, strict=True):
            refuse_contradictions(self._reading, column, evidence)
        return holds

    def read_as_decided(self) -> None:
        self._begin()
        for first_row, frame in self._frames():
            self._store(frame, repeat(Seen()), first_row)

    def finish(self) -> Dataset:
        assert self._parts
        reading = self._reading
        self._parts.finish()
        named = reading.options.column_names or self._source.header
        kept = [at for at, seen in enumerate(self._evidence) if not seen.is_empty or any(named[at : at + 1])]
        if reading.options.columns and len(kept) > len(named):
            raise wrong_name_count(len(named), len(kept))
        reading.read_as.empty_columns = len(self._names) - len(kept)
        columns = [self._summary(self._parts, at, is_named=any(named[at : at + 1])) for at in kept]
        warn_of_total(reading, [done.profiler for done in self._passes], sum(self._parts.sizes))
        return Dataset(
            id=self._id,
            name=reading.options.name or self._id,
            parts=self._parts.sizes,
            columns=columns,
            read_as=reading.read_as,
            warnings=list(reading.notices.values()),
        )

    def close(self) -> None:
        self._threads.shutdown()
        if self._parts:
            self._parts.stop()

    def _frames(self) -> Iterator[tuple[int, pl.DataFrame]]:
        return _ahead(data_frames(self._reading, self._source, self._names))

    def _each(self, frame: pl.DataFrame, work: Callable[..., Item], *arguments: Iterable[Any]) -> list[Item]:
        if len(frame) < _ROWS_WORTH_THREADS:
            return list(map(work, *arguments))
        return list(self._threads.map(work, *arguments))

    def _begin(self) -> None:
        storage = storage_of(self._reading.settings)
        if self._parts:
            self._parts.stop()
        storage.delete_folder(dataset_folder(self._id))
        self._parts = Parts(storage, self._id, self._columns)
        self._passes = [ColumnPass(column) for column in self._columns]

    def _store(self, frame: pl.DataFrame, seen: Iterable[Seen], first_row: int) -> None:
        assert self._parts
        arguments = self._passes, self._columns, frame, seen, repeat(first_row)
        self._parts.write(self._each(frame, ColumnPass.convert, *arguments))

    def _summary(self, parts: Parts, at: int, *, is_named: bool) -> ColumnSummary:
        reading, column, evidence, done = (
            self._reading,
            self._columns[at],
            self._evidence[at],
            self._passes[at],
        )
        summary = parts.summary(at, done.final_rules(reading, column, evidence), done.profiler)
        present = summary.facts.rows - summary.facts.missing
        warn_of_unread(reading, column, done.unread, present)
        warn_of_guesses(reading, column, evidence)
        warn_of_marker(reading, column, done.profiler)
        if not present:
            reading.warn("empty_column", f"Column {quoted(column.name)} holds no values.", column.name)
        if not is_named and reading.read_as.header:
            message = f"Column {at + 1} has values but no name, so it is called {quoted(column.name)}."
            reading.warn("column_renamed", message, column.name)
        return summary
