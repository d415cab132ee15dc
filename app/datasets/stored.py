"""Reading a dataset's rows, a range at a time."""

import os
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import polars as pl

from app.datasets.dataset import Dataset, sent_key
from app.datasets.storage import Storage, part_key, storage_of
from app.settings import Settings
from models.cells.series import pad_fractions, spell_numbers
from models.chunks import CHUNK_ROWS
from models.notices import Unsupported


@contextmanager
def system_errors() -> Iterator[None]:
    """polars reports a failed write, such as to a full disk, as an error of its own."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        if number := re.search(r"\(os error (\d+)\)", str(error)):
            raise OSError(int(number[1]), os.strerror(int(number[1]))) from error
        raise


@contextmanager
def refusing_deleted() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        message = "The dataset's files are gone: it was deleted, or the storage was moved."
        raise Unsupported("dataset_deleted", message) from error


def without_repeats(sent: pl.DataFrame, typed: pl.DataFrame) -> pl.DataFrame:
    """The cells as they were sent, with null for those that the typed cells give back.

    A call to polars costs as much as thousands of cells do, so short columns go end to end.
    """
    alike, kept, rows = defaultdict(list), sent.to_dict(), len(sent)
    for pair in zip(sent, typed, strict=True):
        alike[pair[0].dtype, pair[1].dtype].append(pair)
    step = max(CHUNK_ROWS // max(rows, 1), 1)
    for pairs in (kind[at : at + step] for kind in alike.values() for at in range(0, len(kind), step)):
        stacked = _without_repeats(*(pl.concat(side, rechunk=step > 1) for side in zip(*pairs, strict=True)))
        kept |= {cells.name: stacked.slice(at * rows, rows) for at, (cells, _) in enumerate(pairs)}
    return pl.DataFrame(kept)


def _without_repeats(sent: pl.Series, typed: pl.Series) -> pl.Series:
    if typed.dtype.is_temporal() or (sent.dtype == pl.Float64 and typed.dtype == pl.String):
        return sent
    repeats = (sent == _as_sent(typed, sent)).fill_null(False)
    if typed.dtype != sent.dtype:
        # Where a float gets an exponent is up to the release of polars that spells it.
        size = typed.abs()
        repeats &= ((size >= 1e-4) & (size < 1e15)) | (size == 0)
    return sent.set(repeats, None)


def _as_sent(typed: pl.Series, like: pl.Series) -> pl.Series:
    return spell_numbers(typed) if typed.dtype == pl.Float64 and like.dtype == pl.String else typed


def _with_repeats(sent: pl.Series, typed: pl.Series) -> pl.Series:
    if sent.null_count() == 0 or (repeats := _as_sent(typed, sent)).dtype != sent.dtype:
        return sent
    return sent.zip_with(sent.is_not_null(), repeats)


def _joined(pieces: Sequence[pl.Series]) -> pl.Series:
    """A column that holds numbers in one part and text in another is text."""
    if 0 < sum(piece.dtype == pl.String for piece in pieces) < len(pieces):
        pieces = [one if one.dtype == pl.String else pad_fractions(spell_numbers(one)) for one in pieces]
    return pl.concat(pieces)


@dataclass(frozen=True)
class StoredTable:
    """Small and picklable, so that any thread or machine can read its own chunk."""

    storage: Storage
    dataset_id: str
    # The first row of each part, and then the number of rows.
    starts: Sequence[int]
    fields: Mapping[str, str]
    # The folder of each part, unless all are in the dataset's own.
    folders: Sequence[str] = ()
    # The number of the first part.
    first: int = 0

    @classmethod
    def of(cls, settings: Settings, dataset: Dataset) -> Self:
        fields = {summary.facts.column.name: summary.field for summary in dataset.columns}
        folders = dataset.part_folders if dataset.shared else ()
        return cls(storage_of(settings), dataset.id, (0, *accumulate(dataset.parts)), fields, folders)

    @property
    def rows(self) -> int:
        return self.starts[-1]

    def read(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        """These columns, as Float64, Datetime or String, from row `start` up to row `stop`."""
        if not names:
            return pl.DataFrame()
        names = list(dict.fromkeys(names))
        frame = pl.concat(
            [self._read_part(part_key, part, names, start, stop) for part in self._parts(start, stop)]
        )
        frame.columns = names
        return frame

    def read_as_sent(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        """The same cells as the file had them: String, or Float64 where its format itself said "number".

        Only a dataset that has originals can give them.
        """
        if not names:
            return pl.DataFrame()
        names, parts = list(dict.fromkeys(names)), []
        for part in self._parts(start, stop):
            sent, typed = (self._read_part(key, part, names, start, stop) for key in (sent_key, part_key))
            parts.append(map(_with_repeats, sent, typed))
        frame = pl.DataFrame(list(map(_joined, zip(*parts, strict=True))))
        frame.columns = names
        return frame

    def _parts(self, start: int, stop: int) -> range:
        last = len(self.starts) - 2
        first = min(bisect_right(self.starts, start) - 1, last)
        return range(first, max(first, min(bisect_left(self.starts, stop) - 1, last)) + 1)

    def _read_part(
        self, key: Callable[[str, int], str], part: int, names: Sequence[str], start: int, stop: int
    ) -> pl.DataFrame:
        offset = max(start - self.starts[part], 0)
        length = max(min(stop, self.starts[part + 1]) - self.starts[part] - offset, 0)
        folder = self.folders[part] if self.folders else self.dataset_id
        with refusing_deleted():
            source = self.storage.source(key(folder, self.first + part))
            scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
            return scan.select(self.fields[name] for name in names).slice(offset, length).collect()
