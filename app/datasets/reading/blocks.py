"""Delimited text, a block at a time: polars parses what is tidy, and Python's csv module the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from app.datasets.limits import cell_too_long, check_columns
from app.datasets.reading.decoding import not_text, wrong_encoding
from app.datasets.reading.dialect import FENCE, Dialect, lines_of, records_of
from app.datasets.reading.lines import PlainLines, is_plain, parse_lines
from app.datasets.reading.rows import blank_rows
from app.datasets.reading.source import Reading
from app.settings import MEGABYTE
from models.notices import Refusal, Remedy

BLOCK_BYTES = 8 * MEGABYTE
_UNQUOTED = Remedy("reread", {"quote": "none"})


class QuotesAreText(Exception):
    """Tab-separated text turned out to have no quoting, so it must be read again."""


def read_lines(reading: Reading, file: IO[bytes], size: int) -> tuple[bytes, bool]:
    """Whole lines, about `size` bytes of them, and whether they are the last."""
    block = file.read(size)
    while len(block) == size:
        # A carriage return at the very end may be half of a line ending.
        if end := block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1:
            file.seek(end - size, 1)
            return block[:end], False
        if size > max(4 * BLOCK_BYTES, 4 * reading.settings.max_cell_length):
            check_columns(reading.settings, max(map(block.count, b",;\t|")))
            raise cell_too_long(reading.settings, "In a line without an end", None, None)
        block, size = block + file.read(size), 2 * size
    return block.removesuffix(b"\x1a"), True


def decode(block: bytes) -> str:
    if b"\0" in block:
        raise not_text()
    try:
        return block.decode()
    except UnicodeDecodeError as error:
        raise wrong_encoding("utf-8", error) from error


def used_width(cells: list[str]) -> int:
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def _count(block: bytes, mark: str) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(mark)))


@dataclass
class Body:
    reading: Reading
    dialect: Dialect
    columns: int
    # The cells in a tidy row: one more than the columns where each row ends in a delimiter.
    width: int
    rows: int = 0

    def frames(self, path: Path, offset: int) -> Iterator[pl.DataFrame]:
        # Work is done column by column, so a wide table needs larger blocks to keep them long.
        size = min(max(BLOCK_BYTES, self.columns * BLOCK_BYTES // 512), 4 * BLOCK_BYTES)
        is_last = False
        with path.open("rb") as file:
            while not is_last:
                file.seek(offset)
                block, is_last = read_lines(self.reading, file, size)
                tidy = block if is_last else self._without_open_quote(block)
                frame, used = self._parse_tidy(tidy), len(tidy)
                if frame is None:
                    frame, used = self._parse_untidy(block, is_last)
                self._check_swallowed_rows(block[:used], frame)
                self.rows += len(frame) - len(blank_rows(frame))
                offset += used
                yield frame

    def _is_quoted(self, block: bytes) -> bool:
        return self.dialect.quote is not None and self.dialect.quote.encode() in block

    def _without_open_quote(self, block: bytes) -> bytes:
        quote, end = self.dialect.quote or "", len(block)
        is_open = self._is_quoted(block) and _count(block, quote) % 2
        while is_open and end:
            start = block.rfind(b"\n", 0, end - 1) + 1
            is_open, end = not block.count(quote.encode(), start, end) % 2, start
        return block[:end]

    def _parse_tidy(self, block: bytes) -> pl.DataFrame | None:
        """None unless every row has its cells and every quote is in its place."""
        delimiter, quote = (
            self.dialect.delimiter or "\0",
            self.dialect.quote if self._is_quoted(block) else None,
        )
        if not block or b"\0" in block or not is_plain(delimiter, quote):
            return None
        if b"\r" in block and _count(block, "\r") != block.count(b"\r\n"):
            return None
        try:
            if quote and not _is_well_quoted(block, delimiter, quote):
                return None
            frame = parse_lines(memoryview(block)[: _content_end(block)], delimiter, quote, self.width)
        except pl.exceptions.PolarsError:
            return None
        surplus = _count(block, delimiter) - len(frame) * (self.width - 1)
        if surplus and quote:
            surplus -= sum(int(cells.str.count_matches(delimiter, literal=True).sum()) for cells in frame)
        if surplus or (self.width > self.columns and frame.to_series(-1).count()):
            return None
        return frame[:, : self.columns]

    def _parse_untidy(self, block: bytes, is_last: bool) -> tuple[pl.DataFrame, int]:
        lines, rows, row, end = lines_of(decode(block)), {}, self.rows, 0
        plain = PlainLines(lines, self.dialect, self.columns)

        def resume(at: int) -> int:
            """The first row with each fault is read here, so that its warning can name it."""
            said = self.reading.notices
            short, stray = ("short_row", None) not in said, ("stray_quotes", None) not in said
            return plain.next_other(at, or_short=short, or_stray=stray)

        for record in records_of(lines, self.dialect, is_whole=is_last, resume=resume):
            cells = [] if record.cells == [FENCE] else record.cells
            is_blank = not "".join(cells).strip()
            row, end = row + record.start - end + (not is_blank), record.end
            plain.leave_out(record.start, end)
            if record.has_stray_quote:
                self._note_stray_quote(row)
            if len(cells) != self.columns:
                if not is_blank:
                    self._check_width(cells, row)
                cells = cells[: self.columns] + [""] * (self.columns - len(cells))
            rows[record.start] = cells
        plain.leave_out(end := resume(end), len(lines))
        return plain.merged_with(rows), len(block) - sum(len(line.encode()) for line in lines[end:])

    def _check_width(self, cells: list[str], row: int) -> None:
        expected = f"{'the header has' if self.reading.read_as.header else 'most rows have'} {self.columns}"
        if (used := used_width(cells)) > self.columns:
            message = (
                f"Row {row} has {used} cells, but {expected}. Put quotes around a cell that holds the "
                "delimiter, or pass delimiter=, quote= or skip_rows= if one of those was misjudged."
            )
            raise Refusal("too_many_cells", message, row=row)
        if len(cells) < self.columns:
            message = (
                f"Row {row} has {len(cells)} cell(s), but {expected}. In this and any other short row, the "
                "last columns were read as missing. Remove it if it is a note and not data."
            )
            self.reading.warn("short_row", message)

    def _note_stray_quote(self, row: int) -> None:
        self._drop_quoting_of_tabs(f"Row {row} has a stray quote")
        message = (
            f"Row {row} has a stray quote, so the quotes in this and any such row were kept as text. "
            "Pass quote=none if the file has no quoting."
        )
        self.reading.warn("stray_quotes", message, remedy=_UNQUOTED)

    def _check_swallowed_rows(self, block: bytes, frame: pl.DataFrame) -> None:
        """Two stray quotes can pair up, and turn the rows between them into one cell."""
        if not self._is_quoted(block) or not self.dialect.delimiter or self.columns < 2:
            return
        if _count(block, "\n") <= len(frame):
            return
        delimiter = f"\\x{{{ord(self.dialect.delimiter):x}}}"
        for at, cells in enumerate(frame):
            other, before, after = f"[^{delimiter}\n]*", at, self.width - 1 - at
            line = "(?:" + other + delimiter + "){%d}" + other
            # With two columns, any two lines of prose with a comma would pass.
            least = int(self.width == 2 and self.dialect.delimiter == ",")
            rows = (
                f"^{line % after}\n(?:[\r\n]*{line % (self.width - 1)}\n){{{least},}}[\r\n]*{line % before}$"
            )
            if self.width < 200 and (found := cells.str.contains(rows).arg_true()).len():
                fault = f"Row {self.rows + found[0] + 1} has a quoted cell whose lines look like rows"
                self._drop_quoting_of_tabs(fault)
                self.reading.warn(
                    "rows_in_a_cell", f"{fault}. If they are, pass quote=none.", remedy=_UNQUOTED
                )

    def _drop_quoting_of_tabs(self, fault: str) -> None:
        if self.dialect.delimiter == "\t" and not self.reading.options.quote:
            raise QuotesAreText(f'{fault}, so all quotes were read as text. Pass quote=" to undo that.')


def _content_end(block: bytes) -> int:
    """Where the line endings at the end of a block begin."""
    tail = block[-100:]
    return len(block) - len(tail) + len(tail.rstrip(b"\r\n"))


def _is_well_quoted(block: bytes, delimiter: str, quote: str) -> bool:
    mark, gap = (f"\\x{ord(character):02x}" for character in (quote, delimiter))
    cell = f"(?:(?:{mark}[^{mark}]*{mark})+|[^{mark}{gap}\r\n]*)"
    pattern = rf"\A{cell}(?:(?:{gap}|\r?\n){cell})*\z"
    return bool(pl.Series([block]).cast(pl.String).str.contains(pattern).item())
