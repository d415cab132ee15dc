"""A dataset that a job makes."""

from collections.abc import Sequence
from typing import Self

import polars as pl

from app.datasets.claims import Claim, discard, mark
from app.datasets.dataset import Dataset
from app.datasets.parts import Parts
from app.datasets.profiling import Profiler
from app.datasets.storage import storage_of
from app.settings import Settings
from models.cells.column import Column
from models.cells.series import dtype_of


class DatasetWriter:
    """The dataset exists once what `finish` gives has been registered."""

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
        # Nameless, because polars reads a name like ^x$ as a pattern.
        paired = zip(self._columns, columns, strict=True)
        columns = [cells.alias("").cast(dtype_of(column)) for column, cells in paired]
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
