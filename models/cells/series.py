"""A whole column at a time. Common spellings are read in polars, and the rest by `cell_reader`."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from msgspec.structs import replace

from models.cells.column import AsSent, Cell, Column, frame_name
from models.cells.numbers import GAPS, digits_pattern
from models.cells.values import CellError, cell_reader, json_value, marked_numbers

_LIKE_THOUSANDS = r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$"
# The form feed, which a number's reader trims, tells this 0 from one that was typed.
_PADDING = "0\f"
_ISO = r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-5][0-9](\.[0-9]{1,6})?$"


@dataclass(frozen=True, slots=True)
class Converted:
    """Float64 for numbers and dates (seconds since 1970), else String. Missing and unread cells are null."""

    values: pl.Series
    # The positions of the cells that could not be read, in order.
    unread: list[int]
    # What is wrong with the first of them.
    problem: str | None = None

    def named(self, name: str) -> Self:
        return type(self)(self.values.alias(name), self.unread, self.problem)


def cells_in(frame: pl.DataFrame, source: Column) -> pl.Series:
    """Without a name, since a series' own methods take one like `^GSPC $` for a pattern."""
    return frame.get_column(frame_name(source)).alias("")


def dtype_of(column: Column) -> type[pl.DataType]:
    return pl.Float64 if column.type in ("number", "date") else pl.String


def spell_numbers(numbers: pl.Series) -> pl.Series:
    """Whole numbers lose their ".0"."""
    return numbers.alias("").cast(pl.String).str.strip_suffix(".0").alias(numbers.name)


def pad_fractions(spelled: pl.Series) -> pl.Series:
    """Beside text with decimal commas, the number 1.234 must not be taken for thousands."""
    return spelled.str.replace(_LIKE_THOUSANDS, "${1}" + _PADDING)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as they were typed. One of spaces alone is empty."""
    if cells.dtype == pl.Float64:
        return spell_numbers(cells)
    return cells.str.strip_suffix(_PADDING).set((cells.str.strip_chars() == "").fill_null(False), None)


def convert(series: pl.Series, source: Column, target: Column) -> Converted:
    """A column stored as `source`, read as `target`."""
    cells = series.alias("")
    converted = (
        _reread(cells, source, target) if isinstance(source, AsSent) else _convert(cells, source, target)
    )
    return converted.named(series.name)


def _reread(cells: pl.Series, source: AsSent, target: Column) -> Converted:
    converted = read_sent(cells, rules := source.rules_for(target))
    if not (source.type_chosen and converted.unread):
        return converted
    places = np.delete(converted.unread, read_sent(cells.gather(converted.unread), source).unread).tolist()
    return Converted(converted.values, places, read_sent(cells.gather(places[:1]), rules).problem)


def _convert(series: pl.Series, source: Column, target: Column) -> Converted:
    if source.type == "date":
        series = seconds_of(series)
    # None of these rules changes a cell that has been read.
    rules = {name: getattr(target, name) for name in ("folding", "zero_one", "local_clock")}
    if replace(source, **rules) == target:
        return Converted(series, [])
    if source.type == "number":
        return read_numbers(series, target)
    if source.type == target.type == "date" and not target.missing:
        return Converted(series, [])
    if source.holds != "text":
        return _read_each(series, target, source)
    return read_text(series, target)


def seconds_of(series: pl.Series) -> pl.Series:
    if not series.dtype.is_temporal():
        return series
    # In NumPy, because polars divides by multiplying with the inverse, which rounds differently.
    micros = series.alias("").dt.epoch("us").cast(pl.Float64).to_numpy()
    return pl.Series(series.name, micros / 1e6, nan_to_null=True)


def moments_of(seconds: pl.Series) -> pl.Series:
    """Dates as they are stored."""
    whole = (exact := seconds.alias("")).floor()
    micros = whole.cast(pl.Int64) * 10**6 + ((exact - whole) * 1e6).round().cast(pl.Int64)
    return micros.cast(pl.Datetime("us")).alias(seconds.name)


def read_sent(cells: pl.Series, column: Column) -> Converted:
    """Cells as a file holds them: text, or numbers where its format has those."""
    return read_numbers(cells, column) if cells.dtype == pl.Float64 else read_text(cells, column)


def read_numbers(numbers: pl.Series, column: Column) -> Converted:
    """Cells that are numbers already."""
    return _read_numbers(numbers.alias(""), column).named(numbers.name)


def _read_numbers(numbers: pl.Series, column: Column) -> Converted:
    if column.type != "number":
        return _read_each(numbers, column)
    if np.count_nonzero(np.isfinite(numbers.to_numpy())) == numbers.count():
        return Converted(_unmarked(numbers, column), [])
    return _complete(numbers, numbers.set(~numbers.is_finite().fill_null(True), None), column)


def read_text(text: pl.Series, column: Column) -> Converted:
    """Cells as a file spells them."""
    return _read_text(text.alias(""), column).named(text.name)


def _read_text(text: pl.Series, column: Column) -> Converted:
    if column.type == "number":
        return _complete(text, _common_numbers(text, column), column)
    if column.type == "date":
        return _complete(text, _common_dates(text, column), column)
    if column.holds != "number":
        text = text.str.strip_suffix(_PADDING)
    if column.level_kind != "text" or column.no_yes or column.whole_levels:
        return _read_each(text, column)
    text = text.str.strip_chars()
    empty = text.str.to_lowercase().is_in(["", *column.missing]) if column.missing else text == ""
    return Converted(text.set(empty.fill_null(False), None) if empty.any() else text, [])


def _common_numbers(text: pl.Series, column: Column) -> pl.Series:
    if column.decimal == ".":
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() > text.null_count() + len(text) // 20:
            numbers = numbers.zip_with(numbers.is_not_null(), _written_numbers(text, column))
    else:
        numbers = _written_numbers(text, column)
    finite = numbers.is_finite()
    return numbers if finite.all() else numbers.set(~finite.fill_null(True), None)


def _written_numbers(text: pl.Series, column: Column) -> pl.Series:
    digits = digits_pattern(column.decimal)
    forms = [f"-?{digits}"]
    for unit in map(re.escape, column.units):
        if not re.search("[.E]", unit):  # these would pass for a part of the number
            forms += [f"-?{unit}[{GAPS}]?{digits}", f"-?{digits}[{GAPS}]?{unit}"]
    text = text.str.strip_chars()
    bare = text.str.replace_all(f"[^0-9eE+{column.decimal}-]", "").str.replace(",", ".", literal=True)
    is_common = text.str.contains(f"^(?:{'|'.join(forms)})$").fill_null(False)
    return bare.cast(pl.Float64, strict=False).set(~is_common, None)


def _common_dates(text: pl.Series, column: Column) -> pl.Series:
    if column.day_first is not None:
        iso = "${3}-${2}-${1}" if column.day_first else "${3}-${1}-${2}"
        text = text.str.replace(r"^([0-9]{2})/([0-9]{2})/([0-9]{4})", iso)
        text = text.str.replace(r"^([0-9]{2})\.([0-9]{2})\.([0-9]{4})", iso)
    offset = "[-+][01][0-9]:[0-5][0-9]" if column.local_clock else r"\+00:00"
    text = text.str.replace(" ", "T", literal=True).str.replace(f"(:[0-9.]+)(Z|{offset})$", "${1}")
    width = text.str.len_bytes().fill_null(0)
    text = (text + "T00:00:00").zip_with(width == 10, (text + ":00").zip_with(width == 16, text))
    text = text.set(~text.str.contains(_ISO).fill_null(False), None)
    return seconds_of(text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False))


def _complete(cells: pl.Series, common: pl.Series, column: Column) -> Converted:
    """Fill in what the quick reading left out."""
    if column.type == "number":
        common = _unmarked(common, column)
    elif column.missing:
        common = common.set(cells.str.to_lowercase().is_in(column.missing).fill_null(False), None)
    if common.null_count() == cells.null_count():
        return Converted(common, [])
    left = (common.is_null() & cells.is_not_null()).arg_true()
    rest = _read_each(cells.gather(left), column)
    return Converted(common.scatter(left, rest.values), left.gather(rest.unread).to_list(), rest.problem)


def _unmarked(numbers: pl.Series, column: Column) -> pl.Series:
    marked = list(marked_numbers(column))
    return numbers.set(numbers.is_in(marked).fill_null(False), None) if marked else numbers


def _read_each(cells: pl.Series, column: Column, source: Column | None = None) -> Converted:
    """Read each distinct cell once."""
    dtype = dtype_of(column)
    if cells.null_count() == len(cells):
        return Converted(cells.cast(dtype), [])
    read, distinct = cell_reader(column), cells.unique(maintain_order=True)
    spellings, values = distinct.to_list(), list[Cell]()
    problems: dict[int, str] = {}
    for at, cell in enumerate(spellings):
        try:
            values.append(read(json_value(source, cell) if source else cell))
        except CellError as error:
            values.append(None)
            problems[at] = str(error)
    if cells.dtype == pl.String == dtype and values == spellings:
        return Converted(cells, [])
    codes = cells.replace_strict(distinct, np.arange(len(distinct)), return_dtype=pl.Int64)
    unread = codes.is_in(list(problems)).arg_true().to_list() if problems else []
    first = next(iter(problems.values()), None)
    return Converted(pl.Series(cells.name, values, dtype).gather(codes), unread, first)
