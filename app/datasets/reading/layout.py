"""Where the table starts in a sheet or a text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from app.datasets.reading.header import Row, are_units, has_header, kind_of, typed_votes
from app.datasets.reading.source import Reading, no_rows
from models.cells.values import quoted
from models.notices import Remedy

# How many of a file's first rows tell its layout.
HEAD_ROWS = 1000
_MOST_TITLE_ROWS = 100
_RULE = re.compile(r"[:+|]*[-=]{2}[-=:+| ]*")


@dataclass(frozen=True)
class Layout:
    # How many of the rows given lie above the table, and how many above its data.
    start: int
    data_start: int
    header: list[str] | None
    # The commonest number of cells in the rows of data.
    width: int


def find_layout(reading: Reading, rows: Sequence[Row]) -> Layout:
    """From the first rows of a file, less those that the option `skip_rows` names."""
    filled = {at: [cell.strip() for cell in row] for at, row in enumerate(rows) if "".join(row).strip()}
    if not filled:
        raise no_rows()
    start = min(filled) if reading.options.skip_rows is not None else _Top(filled).start()
    if titles := [row for at, row in filled.items() if at < start]:
        message = (
            f"{len(titles)} line(s) above the table were skipped as a title, starting with "
            f"{quoted(next(filter(None, titles[0])))}. Pass skip_rows= to say where the table starts."
        )
        reading.warn("title_skipped", message, remedy=Remedy("reread", {"skip_rows": 0}))
    first, *body = (row for at, row in filled.items() if at >= start)
    if body and reading.options.header is None and _is_rule(body[0]):
        message = "The line under the header was skipped. Pass header=true to keep it."
        reading.warn("rule_skipped", message, remedy=Remedy("reread", {"header": True}))
        return Layout(start, _row_after(filled, start) + 1, first, _commonest_width(body[1:]))
    reading.read_as.header = has_header(reading, first, body)
    if not reading.read_as.header:
        return Layout(start, start, None, _commonest_width([first, *body]))
    if not body or reading.options.header or not are_units(body[0], body[1:]):
        return Layout(start, start + 1, first, _commonest_width(body))
    message = (
        f"The row under the header was skipped: it holds units such as {quoted(max(body[0], key=len))}, "
        "and no data. Pass header=true to keep it."
    )
    reading.warn("units_skipped", message, remedy=Remedy("reread", {"header": True}))
    return Layout(start, _row_after(filled, start) + 1, first, _commonest_width(body))


def _is_rule(row: Row) -> bool:
    """Markdown and database consoles draw a line under the header."""
    return all(_RULE.fullmatch(cell) for cell in row if cell)


def _row_after(filled: dict[int, list[str]], place: int) -> int:
    return next(at for at in filled if at > place)


def _commonest_width(rows: Sequence[Row]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


class _Top:
    """The first rows that are not blank. Titles are too narrow for the table, or stand apart from it."""

    def __init__(self, rows: dict[int, list[str]]) -> None:
        self._places, self._rows = list(rows), list(rows.values())
        self._filled = [sum(map(bool, row)) for row in self._rows]
        later = max(len(rows) // 2, min(len(rows) - 1, 1))
        self._width, self._full = _commonest_width(self._rows[later:]), max(self._filled[later:])

    def start(self) -> int:
        candidates = range(min(len(self._rows) - 1, _MOST_TITLE_ROWS))
        first = next((at for at in candidates if not self._is_title(at)), len(candidates))
        for at in candidates[first + 1 :]:
            if self._begins_table(first, at):
                return self._places[at]
            if self._is_data(at):
                break
        return self._places[first]

    def _votes(self, at: int) -> tuple[int, int]:
        return typed_votes(self._rows[at], self._rows[at + 1 :])

    def _stands_apart(self, at: int) -> bool:
        return self._places[at] - self._places[at - 1] > 1

    def _is_data(self, at: int) -> bool:
        """Far enough into rows of the table's own shape that no header can follow."""
        return (
            at > 10
            and all(len(row) == self._width for row in self._rows[at - 10 : at])
            and (self._filled[at] > 2 or self._full <= 2 or self._votes(at)[1] > 0)
        )

    def _is_title(self, at: int) -> bool:
        row = self._rows[at]
        if self._full < 2:
            return False
        if row[0].startswith("#") and len(row) != self._width:
            return row[0] != "#" or len(row) == 1
        if self._filled[at] > 1 or kind_of(max(row)) == "number":
            return False
        if len(row) < self._width or self._stands_apart(at + 1):
            return True
        # Padded to the table's width, it may as well be a header with blank names.
        return self._full > 2 and not self._votes(at + 1)[1] and (bool(row[0]) or not self._rows[at + 1][0])

    def _begins_table(self, first: int, at: int) -> bool:
        """Whether the rows from `first` up to this one are notes above a header."""
        if self._filled[at] < max(self._full - 1, 1) or self._rows[at] == self._rows[first]:
            return False
        widest = max(self._filled[first:at])
        is_wider, stands_apart = self._filled[at] > widest, self._stands_apart(at)
        if (
            stands_apart
            and is_wider
            and len(self._rows[first]) < self._width
            and 2 * widest <= self._full + 1
        ):
            return True
        top = self._rows[first]
        is_comment = all(row[0].startswith("# ") for row in self._rows[first:at])
        # Such as "Sales, 2024", which splits like a row.
        is_phrase = at == first + 1 and kind_of(top[0]) == "word" and "number" in map(kind_of, top[1:])
        if not (is_wider or stands_apart or is_comment or is_phrase):
            return False
        for_header, for_data = self._votes(at)
        return not for_data and for_header >= (1 if is_wider or stands_apart or is_comment else self._full)
