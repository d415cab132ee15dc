"""Which delimiter and quote a text uses, and its records under them, however untidy its quoting."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from app.datasets.options import NO_QUOTE, UploadOptions
from app.datasets.reading.header import kind_of
from models.notices import Refusal, Remedy

# In the order of preference: a comma is the likeliest to be a part of a cell.
_DELIMITERS = "\t;|,"
_SAMPLE_RECORDS = 200
# It stands above and below a table that was copied from Markdown.
FENCE = "```"
_HINT = re.compile(r'"?sep=([^\r\n"])"?[\r\n]', re.I)
_R_CELL = r'(?:"(?:[^"\\]|\\.)*"|[^\s";|,]+(?:,\d+)?)'
_QUOTED_AND_SPACED = re.compile(f"{_R_CELL}(?: +{_R_CELL})+")

csv.field_size_limit(sys.maxsize)


@dataclass(frozen=True)
class Dialect:
    # None for a single column, whose cells are whole lines.
    delimiter: str | None
    quote: str | None

    def reader(self, lines: Iterator[str], escape: str | None = None) -> Iterator[list[str]]:
        return csv.reader(
            map(self._with_spaces, lines) if self.delimiter == " " else lines,
            delimiter=self.delimiter or "\0",
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=escape,
            skipinitialspace=True,
            strict=True,
        )

    @cached_property
    def spaces_after_a_quote(self) -> re.Pattern[str]:
        quote, delimiter = re.escape(self.quote or ""), re.escape(self.delimiter or "\0")
        return re.compile(f"({quote}) +(?={delimiter}|\r|$)")

    def _with_spaces(self, line: str) -> str:
        """Between aligned cells a tab is a space too, but the words after the last tab are one cell."""
        line, quote = line.strip(" \t\r\n"), self.quote
        if "\t" not in line:
            return line + "\n"
        before, _, last = line.rpartition("\t")
        if quote and quote not in last and last.lstrip()[:1].isalpha() and not before.count(quote) % 2:
            line = f"{before} {quote}{last.lstrip()}{quote}"
        pieces = line.split(quote) if quote else [line]
        pieces[::2] = [piece.replace("\t", " ") for piece in pieces[::2]]
        return (quote or "").join(pieces) + "\n"


@dataclass(frozen=True, slots=True)
class Record:
    cells: list[str]
    # The number of lines up to its end, and before it.
    end: int
    has_stray_quote: bool = False
    start: int = 0


def lines_of(text: str) -> list[str]:
    """As bytes, since `str.splitlines` also ends a line at a form feed and the like."""
    return list(map(bytes.decode, text.encode().splitlines(keepends=True)))


def records_of(
    lines: Sequence[str], dialect: Dialect, *, is_whole: bool, resume: Callable[[int], int] = int
) -> Iterator[Record]:
    """Unless `is_whole`, a last record whose quote is still open is left for the next block.

    Given a line where a record starts, `resume` may name a later one to go on from.
    """
    done = wasted = 0
    while (done := resume(done)) < len(lines):
        positions = iter(range(done, len(lines)))
        try:
            for cells in dialect.reader(lines[(seen := at)] for at in positions):
                start, done = done, seen + 1
                yield Record(cells, done, start=start)
                if resume(done) > done:
                    break
        except csv.Error as error:
            if done and not is_whole and "end of data" in str(error):
                return
            wasted += seen - done
            if wasted > 20 * len(lines):
                message = "The quotes in this file do not pair up. Pass quote=none to read them as text."
                raise Refusal(
                    "unpaired_quotes", message, remedy=Remedy("reread", {"quote": "none"})
                ) from error
            done += 1
            yield _mended(lines[done - 1], dialect, done)


def _mended(line: str, dialect: Dialect, end: int) -> Record:
    """One line that breaks the rules of quoting: spaces after a quote, backslashes, or a stray quote."""
    tight = dialect.spaces_after_a_quote.sub(r"\1", line)
    escapes = (None, "\\") if "\\" in line else (None,)
    for escape in escapes if "\\" not in (dialect.delimiter, dialect.quote) else ():
        with suppress(csv.Error):
            return Record(next(dialect.reader(iter([tight]), escape)), end, start=end - 1)
    cells = next(Dialect(dialect.delimiter, None).reader(iter([line])))
    return Record(cells, end, has_stray_quote=True, start=end - 1)


def has_delimiter_hint(lines: Sequence[str]) -> bool:
    """Whether the first line is Excel's "sep=;"."""
    return bool(lines and _HINT.match(lines[0]))


def find_dialect(lines: Sequence[str], options: UploadOptions) -> Dialect:
    quote = None if options.quote == NO_QUOTE else options.quote or _find_quote(lines)
    hint = _HINT.match(lines[0]) if lines else None
    delimiter = options.delimiter or (hint[1] if hint else _find_delimiter(lines, quote))
    if quote and delimiter == quote:
        raise Refusal("invalid_option", "The delimiter and the quote must differ. Pass another quote=.")
    return Dialect(delimiter, quote)


def _find_quote(lines: Sequence[str]) -> str:
    filled = [line for line in lines[:_SAMPLE_RECORDS] if line.strip()]
    single = sum(bool(re.search(r"(^|[\t;|,]) ?'[^']*'([\t;|,]|\s*$)", line[:2000])) for line in filled)
    return "'" if single > max(0.6 * len(filled), 1) and not any('"' in line for line in filled) else '"'


def _sample(lines: Sequence[str], dialect: Dialect) -> list[Record]:
    records = islice(records_of(lines, dialect, is_whole=True), _SAMPLE_RECORDS)
    with suppress(Refusal):
        return [
            record for record in records if record.cells and not record.cells[0].startswith(("# ", FENCE))
        ]
    return []


def _find_delimiter(lines: Sequence[str], quote: str | None) -> str | None:
    filled = [line.strip() for line in lines[:_SAMPLE_RECORDS] if line.strip()]
    present = [mark for mark in _DELIMITERS if any(mark in line for line in lines[:_SAMPLE_RECORDS])]
    if _is_from_r(filled, quote) or ("\t" in present and _is_aligned(lines, quote)):
        return " "
    if present == [","] and "," not in filled[0] and _is_one_column(filled):
        return None
    samples = {mark: _sample(lines, Dialect(mark, quote)) for mark in present}
    fits = {mark: _fit(records, mark) for mark, records in samples.items() if records}
    best = max(fits, key=lambda mark: round(sum(fits[mark]), 6), default=None)
    if best and not _is_prose(samples[best]):
        return best
    return " " if _is_spaced_numbers(_spaced(filled, quote)) else None


def _is_one_column(lines: Sequence[str]) -> bool:
    """Under a header without a comma, the commas of "1,5" or "May 1, 2024" belong to the cells."""
    return all(kind_of(line) != "word" for line in lines[1:])


def _is_prose(records: Sequence[Record]) -> bool:
    """A single column whose cells sometimes hold the mark: unlike titles, whole lines keep coming."""
    later = records[len(records) // 2 :]
    widths = Counter(len(record.cells) for record in later)
    is_ragged = widths[1] >= len(later) / 4 or max(widths.values()) < len(later) / 2
    return len(records[0].cells) == 1 and is_ragged


def _fit(records: Sequence[Record], delimiter: str) -> tuple[float, float]:
    """The share of records that split alike, and a bonus for cells free of quotes and other delimiters."""
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1)
    cells = [cell for record in records[:30] for cell in record.cells[:30]]
    foreign = re.compile("[" + _DELIMITERS.replace(delimiter, "") + ']|^"|"$')
    clean = sum(not foreign.search(cell) or kind_of(cell) != "word" for cell in cells)
    return max(widths.values(), default=0) / len(records), 0.5 * clean / len(cells)


def _spaced(lines: Sequence[str], quote: str | None) -> list[list[str]]:
    return [record.cells for record in _sample(lines, Dialect(" ", quote))]


def _is_spaced_numbers(rows: Sequence[list[str]]) -> bool:
    if len(rows) < 2 or len({len(row) for row in rows[1:]}) > 1 or len(rows[0]) < 2:
        return False
    # R and pandas put no name over the rows' own names.
    nameless = len(rows[1]) - len(rows[0])
    if nameless and (nameless != 1 or len({row[0] for row in rows[1:]}) < max(len(rows) - 1, 2)):
        return False
    columns = ({kind_of(row[at]) for row in rows[1:]} for at in range(nameless, len(rows[1])))
    return any(kinds - {"missing"} == {"number"} for kinds in columns)


def _is_from_r(lines: Sequence[str], quote: str | None) -> bool:
    """R's write.table puts spaces between quoted words, which may hold any other delimiter."""
    if quote != '"' or len(lines) < 2 or not all(map(_QUOTED_AND_SPACED.fullmatch, lines[:2])):
        return False
    rows = _spaced(lines, quote)
    widths = {len(row) for row in rows[1:]}
    return '"' in lines[0] and len(widths) == 1 and widths.pop() - len(rows[0]) in (0, 1)


def _is_aligned(lines: Sequence[str], quote: str | None) -> bool:
    """Whether tabs only pad: they part the rows unevenly, or leave several numbers in one cell."""
    rows, tabbed = _spaced(lines, quote), [record.cells for record in _sample(lines, Dialect("\t", quote))]
    if not _is_spaced_numbers(rows) or len(rows[0]) != len(rows[1]) or len(tabbed) < 2:
        return False
    if all(any(map(_holds_numbers, row)) for row in tabbed[1:]):
        return True
    is_uneven = len({len(row) for row in tabbed}) > 1 and any("\t\t" in line.strip() for line in lines)
    return is_uneven and all(kind_of(cell) == "number" for row in rows[1:] for cell in row)


def _holds_numbers(cell: str) -> bool:
    kinds = [kind_of(part) for part in cell.split()]
    return kinds.count("number") > 1 and "word" not in kinds and kind_of(cell) == "word"
