"""Whether a row names its columns or is one of their values."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, pairwise
from typing import Literal

from app.datasets.reading.source import Reading
from models.cells.dates import read_date
from models.cells.numbers import read_number, unit_of
from models.cells.values import MARKERS, quoted
from models.notices import Remedy

Kind = Literal["missing", "number", "date", "word"]
Row = Sequence[str]

_ROWS_COMPARED = 40
_COLUMNS_COMPARED = 200
# In a row of units, for a column that has none.
_DASHES = {"-", "--", "---", "–", "—", "[-]", "(-)"}
# These tell "message,spam" from a first row whose label is spam.
_USUAL_NAMES = {"body", "comment", "content", "description", "email", "id", "label", "message", "name"}
_USUAL_NAMES |= {"review", "sentence", "subject", "text", "title", "tweet"}


def kind_of(cell: str) -> Kind:
    return _kind_of(cell.strip()) if len(cell) < 100 else "word"


@lru_cache(maxsize=2 * _ROWS_COMPARED * _COLUMNS_COMPARED)
def _kind_of(cell: str) -> Kind:
    if not cell or cell.lower() in MARKERS:
        return "missing"
    if read_number(cell, ".") is not None:
        return "number"
    units = (unit_of(cell),)
    if read_number(cell, ".", units) is not None or read_number(cell, ",", units) is not None:
        return "number"
    return "word" if read_date(cell, None) is None and read_date(cell, True) is None else "date"


def _column(rows: Sequence[Row], at: int) -> Iterator[str]:
    return (row[at] for row in rows if at < len(row) and row[at])


def typed_votes(first: Row, body: Sequence[Row]) -> tuple[int, int]:
    """Over the columns of numbers or dates: how many are topped by a word, and how many by their own kind."""
    if years := _years_as_names(first, body):
        return years, 0
    for_header = for_data = 0
    for at, cell in enumerate(first[:_COLUMNS_COMPARED]):
        kinds = Counter(map(kind_of, islice(_column(body, at), _ROWS_COMPARED)))
        present = kinds.total() - kinds["missing"]
        if present and kinds["word"] < present / 2 and (kind := kind_of(cell)) != "missing":
            for_data += kind != "word" and kinds[kind] > 0
            for_header += kind == "word" or not kinds[kind]
    return for_header, for_data


def _is_year(cell: str) -> bool:
    return len(cell) == 4 and cell.isascii() and cell.isdigit() and "1800" <= cell <= "2100"


def _years_as_names(first: Row, body: Sequence[Row]) -> int:
    """How many columns are named by years: the row's only numbers, in order, and unlike those below."""
    cells = {at: cell for at, cell in enumerate(first[:_COLUMNS_COMPARED]) if kind_of(cell) == "number"}
    if not cells or not all(map(_is_year, cells.values())):
        return 0
    steps = {int(later) - int(earlier) for earlier, later in pairwise(cells.values())}
    columns = {at: list(islice(_column(body, at), _ROWS_COMPARED)) for at in cells}
    below = list(chain.from_iterable(columns.values()))
    if not below or 2 * sum(map(_is_year, below)) >= len(below) or min(steps, default=0) < 0 < max(steps):
        return 0
    if len(cells) > 2 and 0 not in steps:
        return len(cells)
    # One or two such numbers may be chance, unless no cell below has their shape.
    return 0 if any(len(cell) == 4 and cell.isdigit() for cell in below) else len(cells)


def _repeat_votes(first: Row, body: Sequence[Row]) -> tuple[int, int]:
    """Over the columns of words: how many repeat their levels but not the top one, and how many that too."""
    for_header = for_data = 0
    for at, cell in enumerate(first[:_COLUMNS_COMPARED]):
        column = [value.casefold() for value in _column(body, at)]
        if cell and kind_of(cell) != "number":
            is_gap = kind_of(cell) == "missing" and "number" in map(kind_of, column[:_ROWS_COMPARED])
            for_data += is_gap or cell.casefold() in column
            for_header += cell.casefold() not in column and 0 < len(set(column)) <= len(column) / 2
            for_header += 2 * (cell.casefold() in _USUAL_NAMES and cell.casefold() not in column)
    return for_header, for_data


def _counts_up(row: Row) -> bool:
    """Years, or the numbers that pandas gives to nameless columns, make a header of numbers."""
    numbers = [int(cell) for cell in row if cell.isascii() and cell.isdigit() and len(cell) < 5]
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    is_whole_row = len(numbers) >= sum(map(bool, row)) - 1
    return is_whole_row and steps == {1} and (1900 <= numbers[0] <= 2100 or numbers[0] == 0)


def has_header(reading: Reading, first: Row, body: Sequence[Row]) -> bool:
    if reading.options.header is not None:
        return reading.options.header
    body = [row for row in body if row != first] or body
    for_header, for_data = typed_votes(first, body)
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
    if is_header and (for_data or _years_as_names(first, body)):
        message = f"The first row ({shown}) was taken as the header. If it is data, pass header=false."
        reading.warn("header_guessed", message, remedy=Remedy("reread", {"header": False}))
    elif not is_header and not reading.options.columns:
        message = (
            f"The first row ({shown}) looks like data, so the columns are named column_1, column_2 and so "
            "on. Pass columns= to name them, or header=true if that row is the header."
        )
        reading.warn("no_header", message, remedy=Remedy("reread", {"header": True}))
    return is_header


def _is_numbered_header(first: Row, body: Sequence[Row]) -> bool:
    if not _counts_up(first):
        return False
    # Rows of small whole numbers may begin with 0, 1, 2 by chance.
    ends = chain(_column(body, len(first) - 1), _column(body, 0))
    numbered = (at for at, cell in enumerate(first[:_COLUMNS_COMPARED]) if cell.isdigit())
    below = ({*map(kind_of, islice(_column(body, at), _ROWS_COMPARED))} for at in numbered)
    return "0" not in first or any("." in cell for cell in ends) or any(kinds == {"word"} for kinds in below)


def are_units(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row under the header holds only what its columns are measured in."""
    over_numbers, of_their_kind = typed_votes(["" if cell in _DASHES else cell for cell in row], body)
    words = [cell for cell in row if kind_of(cell) != "missing" and cell not in _DASHES]
    has_dashes = len(row) > 1 and not _DASHES.isdisjoint(row)
    if has_dashes and body and _DASHES.issuperset(filter(None, row)):
        return True
    if of_their_kind or not over_numbers or not words:
        return False
    if all(word[0] in "([" and word[-1] in ")]" for word in words):
        return True
    are_apt = has_dashes or len(set(words)) > 1 or bool(unit_of(f"1{words[0]}"))
    return over_numbers == len(words) and are_apt and not any(word[0] in "<>0123456789" for word in words)
