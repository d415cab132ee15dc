"""Where the table starts in a sheet or a text, and whether its first row is a header."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from app.datasets.reading.source import Reading, no_rows
from models.cells.dates import read_date
from models.cells.numbers import read_number, unit_of
from models.cells.values import MARKERS, quoted

Kind = Literal["missing", "number", "date", "word"]
Row = Sequence[str]

_MOST_TITLE_ROWS = 60
_ROWS_COMPARED = 40
_COLUMNS_COMPARED = 200


@dataclass(frozen=True)
class Layout:
    # How many of the rows given lie above the table.
    start: int
    header: list[str] | None
    # The commonest number of cells in the rows of data.
    width: int


def kind_of(cell: str) -> Kind:
    return _kind_of(cell.strip()) if len(cell) < 100 else "word"


@lru_cache(maxsize=4096)
def _kind_of(cell: str) -> Kind:
    if not cell or cell.lower() in MARKERS:
        return "missing"
    units = (unit_of(cell),)
    if read_number(cell, ".", units) is not None or read_number(cell, ",", units) is not None:
        return "number"
    return "word" if read_date(cell, None) is None and read_date(cell, True) is None else "date"


def find_layout(reading: Reading, rows: Sequence[Row]) -> Layout:
    """From the first rows of a file, less those that the option `skip_rows` names."""
    filled = {at: [cell.strip() for cell in row] for at, row in enumerate(rows) if "".join(row).strip()}
    if not filled:
        raise no_rows()
    start = min(filled) if reading.options.skip_rows is not None else _find_start(filled)
    titles = [row for at, row in filled.items() if at < start]
    first, *body = (row for at, row in filled.items() if at >= start)
    if titles:
        message = (
            f"{len(titles)} line(s) above the table were skipped as a title, starting with "
            f"{quoted(next(filter(None, titles[0])))}. Pass skip_rows= to say where the table starts."
        )
        reading.warn("title_skipped", message)
    reading.read_as.header = _has_header(reading, first, body)
    data = body if reading.read_as.header else [first, *body]
    return Layout(start, first if reading.read_as.header else None, _commonest([len(row) for row in data]))


def _commonest(counts: Sequence[int]) -> int:
    return Counter(counts).most_common(1)[0][0] if counts else 0


def _count_filled(row: Row) -> int:
    return sum(map(bool, row))


def _find_start(rows: dict[int, list[str]]) -> int:
    """Pass over titles and notes: lines of words that are too narrow for the table, or stand apart."""
    places, cells = list(rows), list(rows.values())
    later = cells[len(cells) // 2 :]
    width, used = _commonest([len(row) for row in later]), max(map(_count_filled, later))
    start = 0
    while start < min(len(cells) - 1, _MOST_TITLE_ROWS) and _is_lone_title(cells[start], width, used):
        start += 1
    for at in range(start + 1, min(len(cells) - 1, _MOST_TITLE_ROWS)):
        above, row = cells[start:at], cells[at]
        if _count_filled(above[-1]) >= used and sum(_count_filled(line) >= used for line in above) > 2:
            break
        stands_apart = places[at] - places[at - 1] > 1
        is_wider = _count_filled(row) > max(map(_count_filled, above))
        if (stands_apart or is_wider) and _count_filled(row) >= used - 1:
            for_header, for_data = _typed_votes(row, cells[at + 1 :])
            is_narrow = stands_apart and is_wider and 2 * max(map(_count_filled, above)) <= used + 1
            if (for_header and not for_data and row != above[0]) or (is_narrow and len(above[0]) < width):
                return places[at]
    return places[start]


def _is_lone_title(row: Row, width: int, used: int) -> bool:
    if row[0].startswith("#") and (len(row) != width or row[0].startswith("# ")) and used > 1:
        return len(row) != width or _count_filled(row) < used
    if _count_filled(row) > 1 or used < 2 or kind_of(next(filter(None, row))) == "number":
        return False
    return len(row) < width or used > 2


def _column(rows: Sequence[Row], at: int) -> list[str]:
    return [row[at] for row in rows if at < len(row) and row[at]]


def _typed_votes(first: Row, body: Sequence[Row]) -> tuple[int, int]:
    """Over the columns of numbers or dates: how many are topped by a word, and how many by their own kind."""
    for_header = for_data = 0
    for at, cell in enumerate(first[:_COLUMNS_COMPARED]):
        kinds = Counter(map(kind_of, _column(body, at)[:_ROWS_COMPARED]))
        present = kinds.total() - kinds["missing"]
        if present and kinds["word"] < present / 2 and (kind := kind_of(cell)) != "missing":
            for_data += kind != "word" and kinds[kind] > 0
            for_header += kind == "word" or not kinds[kind]
    return for_header, for_data


def _repeat_votes(first: Row, body: Sequence[Row]) -> tuple[int, int]:
    """Over the columns of words: how many repeat their levels but not the top one, and how many that too."""
    for_header = for_data = 0
    for at, cell in enumerate(first[:_COLUMNS_COMPARED]):
        column = [value.casefold() for value in _column(body, at)]
        if cell and kind_of(cell) != "number":
            for_data += cell.casefold() in column
            for_header += cell.casefold() not in column and 0 < len(set(column)) <= len(column) / 2
    return for_header, for_data


def _counts_up(row: Row) -> bool:
    """Years, or the numbers that pandas gives to nameless columns, make a header of numbers."""
    numbers = [int(cell) for cell in row if cell.isascii() and cell.isdigit() and len(cell) < 5]
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    is_whole_row = len(numbers) >= _count_filled(row) - 1
    return is_whole_row and steps == {1} and (1900 <= numbers[0] <= 2100 or numbers[0] == 0)


def _has_header(reading: Reading, first: Row, body: Sequence[Row]) -> bool:
    if reading.options.header is not None:
        return reading.options.header
    body = [row for row in body if row != first] or body
    for_header, for_data = _typed_votes(first, body)
    if not for_header and not for_data:
        for_header, for_data = _repeat_votes(first, body)
        if reading.options.columns:
            return [cell.casefold() for cell in first] == [n.casefold() for n in reading.options.column_names]
        is_header = not for_data or for_header > for_data
    else:
        is_header = for_header > 0 or _is_numbered_header(first, body)
        if is_header and for_data > for_header and _repeat_votes(first, body)[1]:
            is_header = False
    if not body and all(kind_of(cell) != "word" for cell in first):
        is_header = False
    shown = ", ".join(map(quoted, first[:3])) + (", …" if len(first) > 3 else "")
    if is_header and for_data:
        message = f"The first row ({shown}) was taken as the header. If it is data, pass header=false."
        reading.warn("header_guessed", message)
    elif not is_header and not reading.options.columns:
        message = (
            f"The first row ({shown}) looks like data, so the columns are named column_1, column_2 and so "
            "on. Pass columns= to name them, or header=true if that row is the header."
        )
        reading.warn("no_header", message)
    return is_header


def _is_numbered_header(first: Row, body: Sequence[Row]) -> bool:
    if not _counts_up(first):
        return False
    # Rows of small whole numbers may begin with 0, 1, 2 by chance.
    return "0" not in first or any("." in cell for cell in _column(body, len(first) - 1) + _column(body, 0))
