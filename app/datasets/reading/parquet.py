"""A Parquet file, some rows at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from app.datasets.limits import check_columns, check_size
from app.datasets.reading.source import Reading, Source, damaged, frame_of
from app.settings import MEGABYTE
from models.cells.numbers import LARGEST_EXACT
from models.chunks import CHUNK_ROWS

_CELLS_A_FRAME = 2**21
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
# NumPy's names for the units of pandas' periods, where those differ.
_UNITS = {"H": "h", "min": "m", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def open_parquet(reading: Reading, path: Path) -> Source:
    """With Arrow, as polars cannot open a file that holds a wide decimal or a zone such as +05:30."""
    with _refusing_damage(), _opened(path) as file:
        schema = file.schema_arrow
        names = [name for name, _, _ in _flattened(schema, [pa.nulls(0, field.type) for field in schema])]
        check_columns(reading.settings, len(names))
        check_size(reading.settings, file.metadata.num_rows * len(names))
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        spans = {column.path for column in file.schema if column.converted_type == "INTERVAL"}

    def frames() -> Iterator[pl.DataFrame]:
        size, rows = 0, min(CHUNK_ROWS, _CELLS_A_FRAME // max(len(names), 1) + 1)
        with _refusing_damage(), _opened(path) as file:
            for batch in file.iter_batches(rows):
                columns = [
                    _seconds(array) if name in spans else _series(field, array)
                    for name, field, array in _flattened(batch.schema, batch.columns)
                ]
                size += sum(map(_unpacked_size, columns))
                check_size(reading.settings, size)
                yield frame_of([_cells(column) for column in columns])

    return Source(names, frames, [at for at, name in enumerate(names) if name in index])


def _opened(path: Path) -> ParquetFile:
    # In nanoseconds, Spark's INT96 timestamps would end in the year 2262.
    return ParquetFile(path, coerce_int96_timestamp_unit="us", buffer_size=MEGABYTE // 16, pre_buffer=False)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (
        pa.ArrowException,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        OSError,
        OverflowError,
        ValueError,
    ) as error:
        raise damaged("Parquet", error) from error


def _flattened(
    fields: Any, arrays: list[pa.Array], prefix: str = ""
) -> Iterator[tuple[str, pa.Field, pa.Array]]:
    for field, array in zip(fields, arrays, strict=True):
        if pa.types.is_struct(field.type) and not _pandas_type(field):
            yield from _flattened(field.type, array.flatten(), f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field, array


def _pandas_type(field: pa.Field) -> dict[str, str]:
    """What pandas notes of a Period or an Interval."""
    notes = field.metadata or {}
    is_known = notes.get(b"ARROW:extension:name") in (b"pandas.period", b"pandas.interval")
    return dict(json.loads(notes.get(b"ARROW:extension:metadata", "{}"))) if is_known else {}


def _series(field: pa.Field, array: pa.Array) -> pl.Series:
    """Types that polars lacks are spelled out."""
    kind, noted = array.type, _pandas_type(field)
    if "freq" in noted:
        return _period_starts(array, noted["freq"])
    if "closed" in noted:
        left, right = "(["[noted["closed"] in ("left", "both")], ")]"[noted["closed"] in ("right", "both")]
        return _text([ends and f"{left}{ends['left']}, {ends['right']}{right}" for ends in array.to_pylist()])
    if isinstance(kind, pa.UuidType):
        return _text([cell and str(cell) for cell in array.to_pylist()])
    if isinstance(kind, pa.BaseExtensionType):
        return _series(field, array.storage)
    if pa.types.is_dictionary(kind):
        return _series(field, array.dictionary).gather(pl.Series(array.indices))
    if pa.types.is_decimal256(kind):
        numbers = pl.Series(array.cast(pa.string()))
        return _exact(numbers, numbers.cast(pl.Float64))
    if pa.types.is_timestamp(kind):
        return _moments(array)
    if pa.types.is_nested(kind):
        cells = array.to_pylist(maps_as_pydicts="lossy")
        return _text([None if cell is None else json.dumps(cell, default=str) for cell in cells])
    return pl.Series(array)


def _text(cells: list[str | None]) -> pl.Series:
    return pl.Series(cells, dtype=pl.String)


def _moments(array: pa.Array) -> pl.Series:
    """Each by the clock of its zone, with the offset."""
    zone, clock = array.type.tz, "%Y-%m-%d %H:%M:%S%.f"
    moments = pl.Series(array.cast(pa.timestamp("us"), safe=False))
    if zone in (None, "UTC"):
        return moments.dt.to_string(clock)
    if fixed := re.fullmatch(r"([-+])(\d\d):?(\d\d)", zone):
        return moments.dt.offset_by(f"{fixed[1].strip('+')}{fixed[2]}h{fixed[3]}m").dt.to_string(clock + zone)
    return moments.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.to_string(clock + "%:z")


def _period_starts(array: pa.Array, frequency: str) -> pl.Series:
    """pandas counts periods from 1970. A frequency such as Q-MAR or W-SUN names where they end."""
    unit, _, end = frequency.lstrip("0123456789").partition("-")
    counts = pl.Series(array)
    steps = counts.fill_null(0).to_numpy()
    if unit in ("Y", "A", "Q"):
        steps, unit = steps * (3 if unit == "Q" else 12) + _MONTHS.index(end or "DEC") - 11, "M"
    elif unit == "W":
        steps, unit = steps * 7 + _WEEKDAYS.index(end or "SUN") - 10, "D"
    elif unit == "B":
        steps, unit = (steps + 3) // 5 * 7 + (steps + 3) % 5 - 3, "D"
    starts = steps.astype(f"datetime64[{_UNITS.get(unit, unit)}]").astype("datetime64[us]")
    return pl.Series(starts).set(counts.is_null(), None).dt.to_string("%Y-%m-%d %H:%M:%S%.f")


def _seconds(array: pa.Array) -> pl.Series:
    """Parquet's own interval is months, days and milliseconds. As in SQL, a month has 30 days."""
    parts = (cell and np.frombuffer(cell, "<u4") @ [30 * 86_400, 86_400, 0.001] for cell in array.to_pylist())
    return pl.Series(list(parts), dtype=pl.Float64)


def _unpacked_size(column: pl.Series) -> int:
    """Repeats of a text share their memory, and so must be counted one by one."""
    if column.dtype == pl.String:
        return int(column.str.len_bytes().cast(pl.Int64).sum())
    return int(column.estimated_size())


def _cells(column: pl.Series) -> pl.Series:
    """Numbers as they are, and all else as the text that a CSV file would hold."""
    dtype = column.dtype
    if dtype == pl.Float64:
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if dtype.is_float():  # by way of its shortest spelling, so that 0.1 stays 0.1
        return column.cast(pl.String).cast(pl.Float64).fill_nan(None)
    if dtype.is_numeric():
        return _exact(column, (column if dtype.is_integer() else column.cast(pl.String)).cast(pl.Float64))
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if dtype == pl.Binary:
        return _text([None if cell is None else _spelled(cell) for cell in column.to_list()])
    return column.cast(pl.String)


def _exact(column: pl.Series, numbers: pl.Series) -> pl.Series:
    return column.cast(pl.String) if (numbers.abs() >= LARGEST_EXACT).any() else numbers


def _spelled(cell: bytes) -> str:
    """Hive and Impala store text as bytes. Other bytes are spelled so that they never pass for a number."""
    with suppress(UnicodeDecodeError):
        if not re.search(rb"[\x00-\x08\x0e-\x1f]", cell):
            return cell.decode()
    return "0x" + cell.hex()
