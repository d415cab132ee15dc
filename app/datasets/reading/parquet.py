"""A Parquet file, some rows at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from app.datasets.limits import check_columns, check_size
from app.datasets.reading.source import Reading, Source, damaged, frame_of
from models.cells.numbers import LARGEST_EXACT
from models.chunks import CHUNK_ROWS

_CELLS_A_FRAME = 2**21


def open_parquet(reading: Reading, path: Path) -> Source:
    with _refusing_damage():
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        names = [cells.name for cells in _flattened(pl.DataFrame(schema=scan.collect_schema()))]
        check_columns(reading.settings, len(names))
        check_size(reading.settings, scan.select(pl.len()).collect().item() * len(names))

    def frames() -> Iterator[pl.DataFrame]:
        size, rows = 0, min(CHUNK_ROWS, _CELLS_A_FRAME // max(len(names), 1) + 1)
        with _refusing_damage():
            for batch in scan.collect_batches(chunk_size=rows):
                columns = list(_flattened(batch))
                size += sum(map(_unpacked_size, columns))
                check_size(reading.settings, size)
                yield frame_of([_cells(column) for column in columns])

    return Source(names, frames)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        raise damaged("Parquet", error) from error


def _flattened(frame: pl.DataFrame, prefix: str = "") -> Iterator[pl.Series]:
    for column in frame:
        if column.dtype == pl.Struct:
            yield from _flattened(column.struct.unnest(), f"{prefix}{column.name}.")
        else:
            yield column.alias(prefix + column.name)


def _unpacked_size(column: pl.Series) -> int:
    """Repeats of a text share their memory, and so must be counted one by one."""
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        lengths = column.str.len_bytes() if column.dtype == pl.String else column.cat.len_bytes()
        return int(lengths.cast(pl.Int64).sum())
    return int(column.estimated_size())


def _cells(column: pl.Series) -> pl.Series:
    """Numbers as they are, and all else as the text that a CSV file would hold."""
    dtype = column.dtype
    if dtype == pl.Float64:
        return column.fill_nan(None)
    if dtype.is_float():  # by way of its shortest spelling, so that 0.1 stays 0.1
        return column.cast(pl.String).cast(pl.Float64).fill_nan(None)
    if dtype.is_numeric():
        numbers = column.cast(pl.Float64) if dtype.is_integer() else column.cast(pl.String).cast(pl.Float64)
        return column.cast(pl.String) if (numbers.abs() >= LARGEST_EXACT).any() else numbers
    if dtype == pl.Datetime:
        return column.dt.epoch("us").cast(pl.Datetime("us")).cast(pl.String).str.strip_suffix(".000000")
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if dtype.is_nested():
        spelled = [None if cell is None else json.dumps(cell, default=str) for cell in column.to_list()]
        return pl.Series(spelled, dtype=pl.String)
    return column.cast(pl.String)
