"""The lines of an untidy block that polars reads just as Python's csv module does."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import polars as pl

from app.datasets.reading.dialect import FENCE, Dialect
from models.arrays import Bools


def is_plain(delimiter: str, quote: str | None) -> bool:
    """Whether polars can part cells by these."""
    return delimiter != " " and (delimiter + (quote or "")).isascii()


def parse_lines(text: bytes | memoryview, delimiter: str, quote: str | None, width: int) -> pl.DataFrame:
    # The empty first line keeps polars from taking text that starts with "x^" for a zlib stream.
    return pl.read_csv(
        b"".join([b"\n", text, b"\n"]),
        has_header=False,
        separator=delimiter,
        quote_char=quote,
        schema=_schema(width),
        missing_columns="insert",
    )[1:]


def _schema(width: int) -> dict[str, type[pl.String]]:
    return dict.fromkeys(map(str, range(width)), pl.String)


class PlainLines:
    """Where a record starts in one of these lines, the line is all of it, and is a row that fits the table.

    In a quoted line, every quote is in its place. In a bare one, quotes are text: none starts a cell, or
    one is stray.
    """

    def __init__(self, lines: Sequence[str], dialect: Dialect, columns: int) -> None:
        self._delimiter, self._quote, self._columns = dialect.delimiter or "\0", dialect.quote, columns
        text = pl.Series(lines, dtype=pl.String).str.strip_chars_end("\r\n")
        # Empty cells at the end are never too many.
        self._text = text.str.strip_chars_end(self._delimiter)
        self._is_bare, self._is_quoted, is_short, is_stray = self._sort(text)
        is_other = ~(self._is_bare | self._is_quoted)
        self._stops = {
            (short, stray): (is_other | (is_short & short) | (is_stray & stray)).tobytes() + b"\1"
            for short, stray in product((False, True), repeat=2)
        }
        self._is_wanted = np.ones(len(lines), bool)

    def next_other(self, at: int, *, or_short: bool, or_stray: bool) -> int:
        """The first line from `at` on that is not plain, or else the number of lines."""
        return self._stops[or_short, or_stray].find(1, at)

    def leave_out(self, start: int, end: int) -> None:
        self._is_wanted[start:end] = False

    def merged_with(self, rows: Mapping[int, list[str]]) -> pl.DataFrame:
        """These lines' rows, and the others, which are given by their first lines."""
        is_bare, is_quoted = self._is_bare & self._is_wanted, self._is_quoted & self._is_wanted
        frames = [pl.DataFrame(list(rows.values()), _schema(self._columns), orient="row")]
        if is_bare.any():
            frames.append(self._parse(is_bare, None).select(pl.all().str.strip_chars_start(" ")))
        if is_quoted.any():
            frames.append(self._parse(is_quoted, self._quote))
        places = np.concatenate([list(rows), np.flatnonzero(is_bare), np.flatnonzero(is_quoted)])
        frame = pl.concat(frames)[np.argsort(places, kind="stable")]
        return pl.DataFrame([cells.set(cells == "", None) for cells in frame])

    def _parse(self, which: Bools, quote: str | None) -> pl.DataFrame:
        text = self._text.filter(which).str.join("\n").cast(pl.Binary).item()
        return parse_lines(text, self._delimiter, quote, self._columns)

    def _sort(self, text: pl.Series) -> list[Bools]:
        """Which lines are bare, which are quoted, which have too few cells, and which a stray quote."""
        if not is_plain(self._delimiter, self._quote):
            return [np.zeros(len(text), bool)] * 4
        mark, gap = (f"\\x{ord(character):02x}" for character in (self._quote or "\0", self._delimiter))
        enclosed, start = f"(?:{mark}[^{mark}]*{mark})", f"[^{mark}{gap} ]"
        cell = f"(?:{enclosed}+|{start}[^{mark}{gap}]*)?"
        is_opened = text.str.contains(f"(?:^|{gap}) *{mark}")
        opened = text.set(~is_opened, None)
        is_quoted = opened.str.contains(f"^{cell}(?:{gap}{cell})*$").fill_null(False)
        # Text follows a closing quote, and no backslash may excuse it.
        is_stray = opened.str.contains(f"^(?: *{cell}{gap})* *{enclosed}+ *{start}").fill_null(False)
        is_stray &= ~text.str.contains("\\", literal=True)
        unquoted = text.set(~is_quoted, None).str.replace_all(enclosed, "").zip_with(is_quoted, text)
        widths = unquoted.str.count_matches(self._delimiter, literal=True) + 1
        fits = widths - (text.str.len_bytes() - self._text.str.len_bytes()) <= self._columns
        is_row = text.str.contains(rf"[^\s\x1c-\x1f{mark}{gap}]") & ~text.str.contains(FENCE, literal=True)
        kinds = (
            (~is_opened | is_stray) & is_row & fits,
            is_quoted & is_row & fits,
            widths < self._columns,
            is_stray,
        )
        return [kind.to_numpy() for kind in kinds]
