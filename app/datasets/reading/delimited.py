"""Opens delimited text: its first lines tell the dialect, the header and where the rows begin."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

from app.datasets.limits import check_columns
from app.datasets.options import NO_QUOTE
from app.datasets.reading.blocks import BLOCK_BYTES, Body, decode, read_lines, used_width
from app.datasets.reading.dialect import (
    Record,
    find_dialect,
    has_delimiter_hint,
    lines_of,
    records_of,
)
from app.datasets.reading.layout import HEAD_ROWS, Layout, find_layout
from app.datasets.reading.source import Reading, Source
from models.cells.values import quoted

_HEAD_BYTES = 2**17
_SEPARATORS = [re.compile(mark) for mark in (",", ";", "\t", r"\|", "~", r"\^", ":", "  +")]


def open_delimited(reading: Reading, path: Path) -> Source:
    with path.open("rb") as file:
        if file.read(3) != b"\xef\xbb\xbf":
            file.seek(0)
        _skip_lines(reading, file, reading.options.skip_rows or 0)
        offset = file.tell()
        lines, is_whole = _head(reading, file)
    dialect = find_dialect(lines, reading.options)
    if reading.read_as.quote == NO_QUOTE:
        dialect = replace(dialect, quote=None)
    hint = int(has_delimiter_hint(lines))
    records = list(islice(records_of(lines[hint:], dialect, is_whole=is_whole), HEAD_ROWS))
    check_columns(reading.settings, max((used_width(record.cells) for record in records), default=0))
    layout = find_layout(reading, [record.cells for record in records])
    ends = [hint, *(hint + record.end for record in records)]
    first = layout.data_start
    reading.read_as.delimiter, reading.read_as.quote = dialect.delimiter, dialect.quote or NO_QUOTE
    reading.read_as.skip_rows = (reading.options.skip_rows or 0) + ends[layout.start]
    header = _header(reading, layout, records[first:])
    check_columns(reading.settings, len(header))
    _note_unsplit_rows(reading, [record.cells for record in records[layout.start :]])
    offset += sum(len(line.encode()) for line in lines[: ends[first]])
    width = min(max(layout.width, len(header)), len(header) + 1)
    return Source(header, lambda: Body(reading, dialect, len(header), width).frames(path, offset))


def _header(reading: Reading, layout: Layout, data: list[Record]) -> list[str]:
    if layout.header is None:
        return [""] * layout.width
    rows = [record.cells for record in data if record.cells]
    numbered = all(row[0] == str(number) for number, row in enumerate(rows, 1))
    if numbered and len(rows) > 1 and {used_width(row) for row in rows} >= {len(layout.header) + 1}:
        message = "The header has no name for the first column, which numbers the rows. It is called row_id."
        if {len(row) for row in rows} == {len(layout.header) + 1} and "id" not in layout.header[0].lower():
            reading.warn("row_numbers", message, "row_id")
            return ["row_id", *layout.header]
    return layout.header


def _note_unsplit_rows(reading: Reading, rows: list[list[str]]) -> None:
    """A spreadsheet that opens a file with the wrong delimiter saves each line as one cell."""
    if not reading.read_as.header or reading.options.delimiter or max(map(used_width, rows)) > 1:
        return
    lines = [row[0].strip() for row in rows if used_width(row)]
    for separator in _SEPARATORS:
        if 2 * sum(bool(separator.search(line)) for line in lines) > len(lines) and separator.search(
            lines[0]
        ):
            message = (
                f"The file was read as one column, though its header {quoted(lines[0])} and its rows look "
                "like several. Pass delimiter=, or save it again as CSV with a cell for each value."
            )
            reading.warn("one_column", message)


def _skip_lines(reading: Reading, file: IO[bytes], count: int) -> None:
    while count and (block := read_lines(reading, file, _HEAD_BYTES)[0]):
        lines = block.splitlines(keepends=True)
        file.seek(-sum(map(len, lines[count:])), 1)
        count -= len(lines[:count])


def _head(reading: Reading, file: IO[bytes]) -> tuple[list[str], bool]:
    head, is_whole = read_lines(reading, file, _HEAD_BYTES)
    while not is_whole and len(head) < BLOCK_BYTES and len(head.strip().splitlines()) < 30:
        more, is_whole = read_lines(reading, file, len(head))
        head += more
    return lines_of(decode(head)), is_whole
