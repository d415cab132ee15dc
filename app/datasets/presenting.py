"""A dataset's rows as they leave the service: JSON, CSV or Parquet."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import polars as pl
from polars.io.plugins import register_io_source

from app.datasets.dataset import ColumnSummary, Dataset
from app.datasets.stored import StoredTable, system_errors
from app.settings import Settings
from models.cells.numbers import LARGEST_WHOLE
from models.cells.series import seconds_of, spell_numbers
from models.cells.values import json_value

_FORMULA = r"^[=+\-@\t\r＝＋－＠]"
_SIGNED_NUMBER = r"^[-+][0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?$"


def _read(table: StoredTable, start: int, stop: int) -> pl.DataFrame:
    """Under the stored names, since polars reads some of the user's as patterns."""
    frame = table.read(list(table.fields), start, stop)
    frame.columns = list(table.fields.values())
    return frame


def rows_as_json(settings: Settings, dataset: Dataset, start: int, stop: int) -> bytes:
    table = StoredTable.of(settings, dataset)
    frame = _read(table, start, stop)
    columns = [
        [json_value(facts.column, cell) for cell in seconds_of(cells).to_list()]
        for facts, cells in zip(dataset.facts, frame.iter_columns(), strict=True)
    ]
    items = [dict(zip(table.fields, row, strict=True)) for row in zip(*columns, strict=True)]
    return msgspec.json.encode({"items": items, "next": str(stop) if stop < table.rows else None})


def part_as_csv(settings: Settings, dataset: Dataset, part: int) -> bytes:
    table = StoredTable.of(settings, dataset)
    frame = _read(table, table.starts[part], table.starts[part + 1])
    columns = {str(at): _as_text(cells) for at, cells in enumerate(frame.iter_columns())}
    text = pl.DataFrame(columns)
    if part == 0:
        names = defused(pl.Series(list(table.fields)))
        text = pl.DataFrame([tuple(names)], schema=text.schema, orient="row").vstack(text)
    return text.write_csv(include_header=False).encode()


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return defused(cells)
    if cells.dtype.is_temporal():
        return cells.dt.to_string("%Y-%m-%dT%H:%M:%S%.f").str.strip_suffix("T00:00:00")
    return spell_numbers(cells)


def defused(text: pl.Series) -> pl.Series:
    """Text that a spreadsheet would run gets a leading apostrophe."""
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text)


def save_as_parquet(settings: Settings, dataset: Dataset, path: Path) -> None:
    table = StoredTable.of(settings, dataset)

    def read(start: int, stop: int) -> pl.DataFrame:
        columns = zip(dataset.columns, _read(table, start, stop), strict=True)
        return pl.DataFrame({summary.facts.column.name: _typed(summary, cells) for summary, cells in columns})

    def parts(*_: object) -> Iterator[pl.DataFrame]:
        return map(read, table.starts[:-1], table.starts[1:])

    with system_errors():
        register_io_source(parts, schema=read(0, 0).schema).sink_parquet(path)


def _typed(summary: ColumnSummary, cells: pl.Series) -> pl.Series:
    """Whole numbers and booleans, which are stored as floats and levels, get types of their own."""
    facts, levels = summary.facts, {level.value for level in summary.profile.top}
    if facts.whole and max(-(facts.minimum or 0), facts.maximum or 0) < LARGEST_WHOLE:
        return cells.cast(pl.Int64)
    if facts.column.level_kind == "boolean" and levels <= {False, True}:
        return cells == "true"
    return cells
