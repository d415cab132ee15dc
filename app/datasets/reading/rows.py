"""The rows of a source that are data."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from app.datasets.limits import cell_too_long
from app.datasets.reading.header import kind_of
from app.datasets.reading.source import Reading, Source
from models.cells.values import quoted

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean)\b.{0,20}", re.I)
_SUBTOTAL = (
    r"^(?:(?i:total:?|summe|(?:sub-? ?total|zwischensumme|sous-total)\b.{0,30})|.{1,30} Total|Total \S+)$"
)
_ROWS_OF_A_REPORT = 5000


def blank_rows(frame: pl.DataFrame) -> pl.Series:
    """The positions of the rows that hold nothing but spaces."""
    return _rows_like(frame, [""] * frame.width)


def _rows_like(frame: pl.DataFrame, texts: Sequence[str]) -> pl.Series:
    places = _may_be(frame.to_series(), texts[0]).fill_null(True).arg_true()
    for cells, text in zip(frame, texts, strict=True):
        if places.is_empty():
            break
        cells = cells.gather(places)
        if cells.dtype == pl.String:
            places = places.filter(cells.str.strip_prefix("\ufeff").str.strip_chars().fill_null("") == text)
        else:
            places = places.clear() if text else places.filter(cells.is_null())
    return places


def _may_be(cells: pl.Series, text: str) -> pl.Series:
    """Comparing is far quicker than trimming, and white space sorts before "!" or after "~"."""
    if cells.dtype != pl.String:
        return cells.is_null()
    return (cells < "!") | ((cells >= text) & (cells < text + "!")) | (cells > "~")


def data_frames(reading: Reading, source: Source, names: Sequence[str]) -> Iterator[tuple[int, pl.DataFrame]]:
    """Frames without blank rows and repeats of the header, each after the number of its first row."""
    reading.read_as.blank_rows, first_row, last = 0, 1, None
    for frame in source.frames():
        blank = blank_rows(frame)
        reading.read_as.blank_rows += len(blank)
        frame = _without_headers(reading, source, _without(frame, blank), first_row)
        if len(frame):
            _check_lengths(reading, frame, names, first_row)
            if first_row == 1:
                _note_subtotals(reading, frame.head(min(len(frame) - 1, _ROWS_OF_A_REPORT)))
            yield first_row, frame
            first_row, last = first_row + len(frame), frame
    if last is not None:
        _note_footer(reading, last, first_row - 1)


def _without(frame: pl.DataFrame, places: pl.Series) -> pl.DataFrame:
    return frame.filter(~pl.int_range(pl.len()).is_in(places.implode())) if len(places) else frame


def _without_headers(reading: Reading, source: Source, frame: pl.DataFrame, first_row: int) -> pl.DataFrame:
    """Files that were joined end to end repeat their header."""
    words = sum(kind_of(name) == "word" for name in source.header[:10])
    if words < 2 or reading.read_as.format not in ("csv", "xlsx"):
        return frame
    repeats = _rows_like(frame, source.header)
    if len(repeats):
        message = f"The header comes again before row {first_row + repeats[0]}. Each repeat was skipped."
        reading.warn("header_repeated", message)
    return _without(frame, repeats)


def _check_lengths(reading: Reading, frame: pl.DataFrame, names: Sequence[str], first_row: int) -> None:
    limit = reading.settings.max_cell_length
    large = (cells for cells in frame if cells.estimated_size() > limit and cells.dtype == pl.String)
    for cells in (cells for cells in large if (cells.str.len_bytes() > limit).any()):
        if len(found := (cells.str.len_chars() > limit).arg_true()):
            row, name = first_row + found[0], names[int(cells.name)]
            raise cell_too_long(reading.settings, f"Row {row}, column {quoted(name)}", name, row)


def _note_subtotals(reading: Reading, frame: pl.DataFrame) -> None:
    labels = (cells for cells in frame[:, :2] if cells.dtype == pl.String and frame.width > 1)
    for cells in labels:
        if len(found := cells.str.strip_chars().str.contains(_SUBTOTAL).arg_true()):
            message = (
                f"Row {found[0] + 1} is labelled {quoted(cells[found[0]])}. It and any like it were kept as "
                "data: remove them from the file if they are subtotals."
            )
            reading.warn("subtotals_kept", message)


def _note_footer(reading: Reading, frame: pl.DataFrame, row: int) -> None:
    (at, label), *others = ((at, cell) for at, cell in enumerate(frame.row(-1)) if cell is not None)
    if not isinstance(label, str) or kind_of(label) != "word" or (frame[:, at] == label).sum() > 1:
        return
    if _TOTAL.fullmatch(label.strip()) or (not others and frame.width > 2):
        message = (
            f"Row {row}, the last, starts with {quoted(label)}. It was kept as data: remove it from the file "
            "if it is a total or a note."
        )
        reading.warn("footer_kept", message)
