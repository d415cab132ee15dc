"""Opens delimited text: its first lines tell the dialect, the header and where the rows begin."""

import re
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import IO

from app.datasets.limits import check_columns
from app.datasets.options import NO_QUOTE
from app.datasets.reading.blocks import BLOCK_BYTES, Body, decode, read_lines, used_width
from app.datasets.reading.dialect import (
    Dialect,
    Record,
    find_dialect,
    has_delimiter_hint,
    lines_of,
    records_of,
)
from app.datasets.reading.header import kind_of
from app.datasets.reading.layout import HEAD_ROWS, find_layout
from app.datasets.reading.source import Reading, Source
from models.cells.values import quoted
from models.notices import Remedy

_HEAD_BYTES = 2**17
_ID = re.compile(r"(?i)id$|^id\b|^id_")
_GAP = re.compile(r"\s*[,;|]\s*|\s+")
_SEPARATORS = (",", ";", "\t", "|", "~", "^", ":", "  ")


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
    header, index = layout.header or [""] * layout.width, list[int]()
    if layout.header and _has_row_names(header, records[first:], dialect, lines[ends[first] :]):
        message = "The header has no name for the first column, which names the rows. It is called row_id."
        reading.warn("row_numbers", message, "row_id")
        header, index = ["row_id", *header], [0]
    check_columns(reading.settings, len(header))
    is_quoted = lines[ends[layout.start]].startswith('"')
    _note_unsplit_rows(reading, [record.cells for record in records[layout.start :]], is_quoted=is_quoted)
    if dialect.delimiter is None:
        _note_table_under_prose(reading, lines)
    offset += sum(len(line.encode()) for line in lines[: ends[first]])
    width = min(max(layout.width, len(header)), len(header) + 1)
    return Source(header, lambda: Body(reading, dialect, len(header), width).frames(path, offset), index)


def _has_row_names(header: list[str], data: list[Record], dialect: Dialect, lines: list[str]) -> bool:
    """R's write.table starts each row with its name, and the header with none."""
    rows, width = [record.cells for record in data if record.cells], len(header) + 1
    if len(rows) < 2 or {len(row) for row in rows} != {width} or width not in map(used_width, rows):
        return False
    names = [row[0] for row in rows]
    if len(set(names)) < len(names):
        return False
    if dialect.delimiter == " " or lines[0].startswith(f'"{names[0]}"'):
        return True
    if dialect.delimiter == "\t" and kind_of(names[0]) == "word":
        return "word" not in map(kind_of, rows[0][1:])
    # Under a name like "id", the cell too many is more likely a delimiter that lacks its quotes.
    is_numbered = names == [str(number) for number in range(1, len(rows) + 1)]
    return is_numbered and not _ID.search(header[0])


def _note_table_under_prose(reading: Reading, lines: list[str]) -> None:
    """Many lines of prose make a file look like one column of text."""
    rows = [(at, _GAP.split(line.strip())) for at, line in enumerate(lines) if line.strip()]
    width = len(rows[-1][1])
    table = list(takewhile(lambda row: len(row[1]) == width and _are_numbers(row[1]), reversed(rows)))
    if width > 1 and 3 <= len(table) < len(rows) - 1 and kind_of(lines[rows[-1][0]]) == "word":
        at, above = rows[-len(table) - 1]
        start = (reading.options.skip_rows or 0) + (at if len(above) == width else table[-1][0])
        message = (
            f"The file was read as one column, though a table seems to start in line {start + 1}. "
            f"Pass skip_rows={start} to read that."
        )
        reading.warn("one_column", message, remedy=Remedy("reread", {"skip_rows": start}))


def _are_numbers(cells: list[str]) -> bool:
    return 2 * sum(kind_of(cell) != "word" for cell in cells) >= len(cells)


def _note_unsplit_rows(reading: Reading, rows: list[list[str]], *, is_quoted: bool) -> None:
    """A spreadsheet that opens a file with the wrong delimiter saves each line as one cell."""
    if not reading.read_as.header or reading.options.delimiter or max(map(used_width, rows)) > 1:
        return
    lines = [row[0].strip() for row in rows if used_width(row)]
    for separator in _SEPARATORS:
        if separator in lines[0] and 2 * sum(separator in line for line in lines) > len(lines):
            message = (
                f"The file was read as one column, though its header {quoted(lines[0])} and its rows look "
                "like several. Pass delimiter=, or save it again as CSV with a cell for each value."
            )
            options = {"delimiter": {"\t": "tab", "  ": "space"}.get(separator, separator)}
            # No delimiter splits a line that is quoted whole.
            remedy = None if is_quoted else Remedy("reread", options)
            reading.warn("one_column", message, remedy=remedy)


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
