"""From an uploaded file to a stored dataset.

The first block of rows decides how each column is read, and every later one is checked while it is
converted. If one overturns a decision, the rest is only examined, and the file is read once more.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
from msgspec.structs import replace

from app.datasets.dataset import ColumnSummary, Dataset, Original, tallies_key
from app.datasets.options import NO_QUOTE, UploadOptions
from app.datasets.originals import Keeper
from app.datasets.parts import Parts
from app.datasets.profiling import Profiler, pack_tallies
from app.datasets.reading.blocks import QuotesAreText
from app.datasets.reading.columns import ColumnPass
from app.datasets.reading.decisions import asked_types, decide, grounds, reads_alike
from app.datasets.reading.decoding import is_guessed_wide, not_text
from app.datasets.reading.doubts import (
    refuse_contradictions,
    warn_of_guesses,
    warn_of_marker,
    warn_of_total,
    warn_of_unread,
)
from app.datasets.reading.evidence import Evidence, Seen
from app.datasets.reading.formats import open_source
from app.datasets.reading.naming import column_names, is_index, wrong_name_count
from app.datasets.reading.rows import data_frames
from app.datasets.reading.source import Reading, Source, no_rows
from app.datasets.storage import dataset_folder, storage_of
from app.settings import Settings
from models.cells.column import Column
from models.cells.values import quoted
from models.chunks import THREADS
from models.notices import Remedy

Item = TypeVar("Item")
# Each frame after the number of its first row.
Frames = Iterator[tuple[int, pl.DataFrame]]

_ROWS_WORTH_THREADS = 5000


@dataclass
class File:
    """A file to read, and what its sender said of it."""

    path: Path
    options: UploadOptions
    # Set once its quotes have turned out to be text.
    stray_quotes: str | None = None

    def open(self, settings: Settings, options: UploadOptions | None = None) -> tuple[Reading, Source]:
        reading = Reading(settings, options or self.options, Path(tempfile.mkdtemp(dir=self.path.parent)))
        if self.stray_quotes:
            reading.read_as.quote = NO_QUOTE
            reading.warn("stray_quotes", self.stray_quotes, remedy=Remedy("reread", {"quote": '"'}))
        return reading, open_source(reading, self.path)

    def frames(self, reading: Reading, source: Source, names: Sequence[str]) -> Frames:
        try:
            yield from data_frames(reading, source, names)
        except QuotesAreText as discovery:
            self.stray_quotes = str(discovery)
            raise

    def original(self, keys: list[str]) -> Original:
        return Original(keys=keys, options=self.options.model_dump(exclude_none=True, exclude={"name"}))


def ingest(settings: Settings, dataset_id: str, path: Path, options: UploadOptions) -> Dataset:
    file = File(path, options)
    return read_table([file], lambda: Table(dataset_id, [file], *file.open(settings)))


def read_table(files: Sequence[File], open_table: Callable[[], "Table"]) -> Dataset:
    """Starts over for each file whose quotes turn out to be text."""
    for _ in files:
        with suppress(QuotesAreText), closing(open_table()) as table:
            return table.read()
    with closing(open_table()) as table:
        return table.read()


def _ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Fetch the next item while this one is worked on."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: next(items, None))
        while (item := coming.result()) is not None:
            coming = thread.submit(lambda: next(items, None))
            yield item


class Table:
    """The rows of a file on their way into a dataset's folder, where all of `files` are kept too."""

    def __init__(self, dataset_id: str, files: Sequence[File], reading: Reading, source: Source) -> None:
        self._id, self._files, self._reading, self._source = dataset_id, files, reading, source
        self._storage = storage_of(reading.settings)
        self._names = column_names(reading, source)
        self._evidence = self._new_evidence()
        self._columns: list[Column] = []
        self._passes: list[ColumnPass] = []
        self._parts: Parts | None = None
        self._keeper: Keeper | None = None
        self._threads = ThreadPoolExecutor(THREADS)

    def read(self) -> Dataset:
        if not self._read_while_deciding():
            self._read_as_decided()
        assert self._parts
        assert self._keeper
        self._parts.flush()
        originals = list(map(File.original, self._files, self._keeper.finish()))
        dataset = self._finish(self._parts, originals)
        self._parts.finish()
        return dataset

    def close(self) -> None:
        self._threads.shutdown()
        self._stop_writing()

    def _read_while_deciding(self) -> bool:
        """Whether what was stored is right under the final decisions."""
        holds = True
        for first_row, frame in _ahead(self._frames()):
            seen = self._each(frame, Evidence.observe, self._evidence, frame, repeat(first_row))
            earlier, self._columns = self._columns, self._decide()
            holds = holds and all(map(reads_alike, earlier, self._columns, self._evidence))
            if not earlier:
                self._begin()
            if holds:
                self._store(frame, seen, first_row)
        if not self._columns:
            raise not_text() if is_guessed_wide(self._reading) else no_rows()
        for column, evidence in zip(self._columns, self._evidence, strict=True):
            refuse_contradictions(self._reading, column, evidence)
        return holds

    def _read_as_decided(self) -> None:
        self._begin()
        for first_row, frame in _ahead(self._frames()):
            self._store(frame, repeat(Seen()), first_row)

    def _finish(self, parts: Parts, originals: list[Original]) -> Dataset:
        reading = self._reading
        named = reading.options.column_names or self._source.header
        kept = [at for at, seen in enumerate(self._evidence) if not seen.is_empty or any(named[at : at + 1])]
        if reading.options.columns and len(kept) > len(named):
            raise wrong_name_count(len(named), len(kept))
        reading.read_as.empty_columns = len(self._names) - len(kept)
        rules, headings = grounds(reading, self._columns, self._evidence), self._headings()
        columns = [
            replace(
                self._summary(parts, at, is_named=any(named[at : at + 1])),
                heading=None if headings[at] == self._names[at] else headings[at],
                **rules[at],
            )
            for at in kept
        ]
        warn_of_total(reading, [done.profiler for done in self._passes], sum(parts.sizes))
        return Dataset(
            id=self._id,
            name=reading.options.name or self._id,
            parts=parts.sizes,
            columns=columns,
            read_as=reading.read_as,
            warnings=list(reading.notices.values()),
            originals=originals,
            has_tallies=self._keep_tallies([self._passes[at].profiler for at in kept], parts.sizes),
        )

    def _keep_tallies(self, profilers: Sequence[Profiler], sizes: Sequence[int]) -> bool:
        """A single part is read again as quickly."""
        if len(sizes) > 1:
            with self._storage.create(tallies_key(self._id)) as file:
                file.write(pack_tallies(profiler.tally() for profiler in profilers))
        return len(sizes) > 1

    def _headings(self) -> list[str]:
        """The columns' names, were it not for the option `columns`."""
        reading = self._reading
        options = reading.options.model_copy(update={"columns": None})
        return column_names(Reading(reading.settings, options, reading.scratch), self._source)

    def _new_evidence(self) -> list[Evidence]:
        asked, markers = asked_types(self._reading, self._names), self._reading.options.markers
        return [Evidence(name, asked.get(name), markers) for name in self._names]

    def _decide(self) -> list[Column]:
        return decide(self._reading, self._evidence)

    def _new_parts(self) -> Parts:
        return Parts(self._storage, self._id, self._columns)

    def _frames(self) -> Frames:
        return self._files[0].frames(self._reading, self._source, self._names)

    def _each(self, frame: pl.DataFrame, work: Callable[..., Item], *arguments: Iterable[Any]) -> list[Item]:
        if len(frame) < _ROWS_WORTH_THREADS:
            return list(map(work, *arguments))
        return list(self._threads.map(work, *arguments))

    def _begin(self) -> None:
        self._stop_writing()
        self._storage.delete_folder(dataset_folder(self._id))
        self._keeper = Keeper(self._storage, self._id, [file.path for file in self._files])
        self._parts = self._new_parts()
        self._passes = [ColumnPass(column) for column in self._columns]

    def _stop_writing(self) -> None:
        for writer in (self._parts, self._keeper):
            if writer:
                writer.stop()

    def _store(self, frame: pl.DataFrame, seen: Iterable[Seen], first_row: int) -> None:
        assert self._parts
        arguments = self._passes, self._columns, frame, seen, repeat(first_row)
        self._parts.write(self._each(frame, ColumnPass.convert, *arguments), frame.get_columns())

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
        facts = replace(summary.facts, is_index=is_index(reading, self._source, at, summary.facts))
        return replace(summary, facts=facts)
