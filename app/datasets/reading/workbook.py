"""One sheet of a workbook."""

from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from app.datasets.limits import check_columns
from app.datasets.reading.layout import HEAD_ROWS, find_layout
from app.datasets.reading.markup import BROKEN_MARKUP, Merged, read_markup
from app.datasets.reading.source import Reading, Source, damaged, frame_of, no_rows, typed_cells
from models.cells.names import Names
from models.cells.series import spell_numbers
from models.cells.values import listed, quoted
from models.chunks import CHUNK_ROWS
from models.notices import Refusal, Remedy


def open_workbook(reading: Reading, path: Path) -> Source:
    try:
        markup = read_markup(path)
        book = fastexcel.read_excel(markup.workbook)
        reading.read_as.sheet, text = _choose_sheet(reading, book)
        check_columns(reading.settings, text.width)
        # As text, numbers are rounded to nine places. As floats, "007" is 7. Only a number is also a boolean.
        views = (_load(book, reading.read_as.sheet, dtype) for dtype in ("float", "boolean"))
        columns = [_exact_text(markup.day_zero, *cells) for cells in zip(text, *views, strict=True)]
    except (fastexcel.FastExcelError, pl.exceptions.PanicException, *BROKEN_MARKUP) as error:
        raise damaged("a workbook without a password", error) from error
    skipped = reading.options.skip_rows or 0
    head = frame_of([cells for cells, _ in columns]).slice(skipped, HEAD_ROWS).fill_null("")
    layout = find_layout(reading, head.rows())
    reading.read_as.skip_rows = skipped + layout.start
    first = skipped + layout.data_start
    if merged := [area for area in markup.merged.get(reading.read_as.sheet, []) if area.top >= first]:
        _fill_merged(reading, book, columns, merged)
    body = frame_of([typed_cells(cells[first:], is_number[first:]) for cells, is_number in columns])
    return Source(layout.header or [""] * body.width, lambda: body.iter_slices(CHUNK_ROWS))


def _load(book: fastexcel.ExcelReader, sheet: str, dtype: fastexcel.DType) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _choose_sheet(reading: Reading, book: fastexcel.ExcelReader) -> tuple[str, pl.DataFrame]:
    """The sheet that was asked for, or else the first visible one that holds more than a few notes."""
    if asked := reading.options.sheet:
        numbered = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
        if not (name := Names(book.sheet_names).find(asked) or numbered.get(asked)):
            sheets = listed(book.sheet_names, 20)
            raise Refusal("no_such_sheet", f"There is no sheet {quoted(asked)}. The sheets are {sheets}.")
        return name, _load(book, name, "string")
    loaded = (book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names)
    ranks = {
        s.name: (s.visible != "visible", s.height < 2, s.width < 2) for s in loaded if s.height and s.width
    }
    if not ranks:
        raise no_rows()
    name = min(ranks, key=ranks.__getitem__)
    if others := [other for other in ranks if other != name]:
        message = f"Only the sheet {quoted(name)} was read. Pass sheet= for another: {listed(others, 20)}."
        reading.warn("other_sheets", message, remedy=Remedy("reread", {"sheet": others[0]}))
    return name, _load(book, name, "string")


def _fill_merged(
    reading: Reading,
    book: fastexcel.ExcelReader,
    columns: list[tuple[pl.Series, pl.Series]],
    merged: list[Merged],
) -> None:
    """A cell that is merged down several rows holds for each of them."""
    assert reading.read_as.sheet
    sheet = book.load_sheet(reading.read_as.sheet, header_row=None, skip_rows=0, dtypes="string")
    for at, column in enumerate(sheet.available_columns()):
        text, is_number = columns[at]
        if areas := [area for area in merged if area.column == column.absolute_index]:
            rows = np.arange(len(text))
            for area in areas:
                rows[area.top : area.bottom + 1] = area.top
            columns[at] = text.gather(rows), is_number.gather(rows)
    message = (
        f"Merged cells, such as {merged[0].name}, were read as that value in each of their rows. "
        "Unmerge them if the rows below the first are empty."
    )
    reading.warn("merged_cells", message)


def _exact_text(
    day_zero: str, text: pl.Series, numbers: pl.Series, truths: pl.Series
) -> tuple[pl.Series, pl.Series]:
    """A column's cells as text, and which of them are numbers."""
    is_number = numbers.is_not_null() & truths.is_not_null() & ~text.is_in(["true", "false"]).fill_null(True)
    # A time of day comes as a moment on the day from which the workbook counts.
    text = text.str.strip_prefix(f"{day_zero} ").str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
    return spell_numbers(numbers).zip_with(is_number, text), is_number
