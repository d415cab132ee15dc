"""Reading a dataset's rows, a range at a time."""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import polars as pl

from app.datasets.dataset import Dataset
from app.datasets.storage import Storage, part_key, storage_of
from app.settings import Settings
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


@dataclass(frozen=True)
class StoredTable:
    """Small and picklable, so that any thread or machine can read its own chunk."""

    storage: Storage
    dataset_id: str
    # The first row of each part, and then the number of rows.
    starts: Sequence[int]
    fields: Mapping[str, str]

    @classmethod
    def of(cls, settings: Settings, dataset: Dataset) -> Self:
        fields = {summary.facts.column.name: summary.field for summary in dataset.columns}
        return cls(storage_of(settings), dataset.id, (0, *accumulate(dataset.parts)), fields)

    @property
    def rows(self) -> int:
        return self.starts[-1]

    def read(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        """These columns, as Float64, Datetime or String, from row `start` up to row `stop`."""
        if not names:
            return pl.DataFrame()
        last = len(self.starts) - 2
        first = min(bisect_right(self.starts, start) - 1, last)
        parts = range(first, max(first, min(bisect_left(self.starts, stop) - 1, last)) + 1)
        names = list(dict.fromkeys(names))
        frame = pl.concat([self._read_part(part, names, start, stop) for part in parts])
        frame.columns = names
        return frame

    def _read_part(self, part: int, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        offset = max(start - self.starts[part], 0)
        length = max(min(stop, self.starts[part + 1]) - self.starts[part] - offset, 0)
        try:
            source = self.storage.source(part_key(self.dataset_id, part))
            scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
            return scan.select(self.fields[name] for name in names).slice(offset, length).collect()
        except FileNotFoundError as error:
            message = "The dataset's files are gone: it was deleted, or the storage was moved."
            raise Unsupported("dataset_deleted", message) from error
