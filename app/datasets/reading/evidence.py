"""What the cells of a column look like. It is gathered over every row, whatever was decided before."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

import polars as pl

from models.cells.column import ColumnType
from models.cells.dates import read_date
from models.cells.numbers import GAPS, UNIT, digits_pattern
from models.cells.values import MARKERS

# Single cells that settle a question, or show it to be open.
Sign = Literal[
    "word",
    "code",  # 007, or more digits than a float keeps
    "padded",  # 1.10, which as a level is not 1.1
    "point",  # 1.5 or 1,234,567
    "comma",  # 1,5 or 1.234.567
    "either_point",  # 1.234
    "either_comma",  # 1,234
    "day_first",
    "month_first",
    "either_order",
    "short_year",
]

_AFFIX = f"(?:[-+−–(){GAPS}]|{UNIT}){{0,5}}"
_WITH_POINT = rf"^{_AFFIX}(?:{digits_pattern('.')}|[0-9]+\.){_AFFIX}$"
_WITH_COMMA = f"^{_AFFIX}{digits_pattern(',')}{_AFFIX}$"
_EITHER_POINT = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_LOW, _HIGH, _MARK = "(?:0?[1-9]|1[0-2])", "(?:1[3-9]|2[0-9]|3[01])", "[-/.] ?"
_DATE_SIGNS: dict[Sign, str] = {
    "day_first": f"{_HIGH}{_MARK}{_LOW}{_MARK}[0-9]{{2}}",
    "month_first": f"{_LOW}{_MARK}{_HIGH}{_MARK}[0-9]{{2}}",
    "either_order": f"{_LOW}{_MARK}{_LOW}{_MARK}[0-9]{{2}}",
    "short_year": f"[0-9]{{1,2}}{_MARK}(?:[0-9]{{1,2}}|[A-Za-z]+){_MARK}[0-9]{{2}}(?: |$)",
}
_DATES_TRIED = 200
_LARGEST_EXACT = 2**53
MOST_WORDS = 100


@dataclass(frozen=True)
class Example:
    row: int
    text: str


@dataclass
class Evidence:
    name: str
    # What the options say of the column.
    asked: ColumnType | None
    given_markers: tuple[str, ...]
    numbers: int = 0
    # Of the numbers, those that need a decimal comma.
    commas: int = 0
    dates: int = 0
    words: int = 0
    # The first few distinct words in lower case, and the usual markers as they are spelled.
    vocabulary: Counter[str] = field(default_factory=Counter)
    markers: dict[str, Example] = field(default_factory=dict)
    units: set[str] = field(default_factory=set)
    signs: dict[Sign, Example] = field(default_factory=dict)
    some_numbers: set[float | str] = field(default_factory=set)
    is_empty: bool = True

    def observe(self, cells: pl.Series, first_row: int) -> pl.Series | None:
        """Take in the next rows. Gives them as floats where that is all there is to them."""
        if cells.null_count() == len(cells):
            return None
        numbers = cells.cast(pl.Float64, strict=False)
        is_plain = numbers.is_finite().fill_null(False)
        plain = int(is_plain.sum())
        self.is_empty = self.is_empty and not plain
        self.numbers += plain
        if len(self.some_numbers) < MOST_WORDS:
            self.some_numbers.update(numbers.head(2000).drop_nulls().unique().head(MOST_WORDS))
        look = _Look(self, cells.cast(pl.String) if plain < cells.count() else cells, first_row)
        if plain and cells.dtype == pl.String:
            look.at_plain_numbers(numbers, is_plain)
        if plain < cells.count():
            look.at_others(look.cells.filter(~is_plain).drop_nulls())
        return numbers if plain == cells.count() else None


@dataclass
class _Look:
    """One look at one chunk of a column."""

    evidence: Evidence
    cells: pl.Series
    first_row: int

    def at_plain_numbers(self, numbers: pl.Series, is_plain: pl.Series) -> None:
        cells, signs = self.cells, self.evidence.signs
        if "code" not in signs:
            size = numbers.abs()
            zeros = cells.str.starts_with("0") & (size >= 1) | cells.str.starts_with("00")
            self._note_codes(cells.filter(zeros | (size >= _LARGEST_EXACT) & is_plain))
        if "point" not in signs:
            dotted = cells.filter(is_plain & cells.str.contains(".", literal=True))
            is_open = dotted.str.contains(_EITHER_POINT)
            self._note("either_point", dotted.filter(is_open))
            self._note("point", dotted.filter(~is_open))
        if self.evidence.asked == "category":
            self._note("padded", cells.filter(cells.str.contains(r"\.[0-9]*[1-9]0+$|[eE+]")))

    def at_others(self, cells: pl.Series) -> None:
        """Each distinct cell is looked at once, and counts as often as it occurs."""
        evidence = self.evidence
        tally = pl.DataFrame({"cell": cells.unique(maintain_order=True), "count": cells.unique_counts()})
        tally = tally.with_columns(text=pl.col("cell").str.strip_chars()).filter(pl.col("text") != "")
        evidence.is_empty = evidence.is_empty and tally.is_empty()
        tally = tally.with_columns(key=pl.col("text").str.to_lowercase())
        is_marker = tally["key"].is_in(list(MARKERS))
        for cell, key in tally.filter(is_marker).select("cell", "key").iter_rows():
            if key not in evidence.markers:
                evidence.markers[key] = self._example(cell)
        tally = tally.filter(~is_marker & ~tally["key"].is_in(list(evidence.given_markers)))
        if tally["text"].str.contains("[0-9]").any():
            tally = self._without_dates(self._without_numbers(tally))
        evidence.words += int(tally["count"].sum())
        self._note("word", tally["cell"])
        for key, count in tally.head(MOST_WORDS + 1).select("key", "count").iter_rows():
            if len(evidence.vocabulary) <= MOST_WORDS or key in evidence.vocabulary:
                evidence.vocabulary[key[:200]] += count

    def _without_numbers(self, tally: pl.DataFrame) -> pl.DataFrame:
        text, evidence = tally["text"], self.evidence
        with_point, with_comma = text.str.contains(_WITH_POINT), text.str.contains(_WITH_COMMA)
        is_number = with_point | with_comma
        if not is_number.any():
            return tally
        cell, either = tally["cell"], with_point & with_comma
        evidence.numbers += int(tally["count"].filter(is_number).sum())
        evidence.commas += int(tally["count"].filter(~with_point & with_comma).sum())
        evidence.units.update(text.filter(is_number).str.extract(f"({UNIT})").drop_nulls().unique())
        if len(evidence.some_numbers) < MOST_WORDS:
            evidence.some_numbers.update(text.filter(is_number).head(MOST_WORDS))
        self._note_codes(cell.filter(is_number))
        self._note("point", cell.filter(with_point & ~with_comma))
        self._note("comma", cell.filter(~with_point & with_comma))
        self._note("either_point", cell.filter(either & text.str.contains(r"[0-9]\.[0-9]")))
        self._note("either_comma", cell.filter(either & text.str.contains(",", literal=True)))
        return tally.filter(~is_number)

    def _without_dates(self, tally: pl.DataFrame) -> pl.DataFrame:
        """Of many distinct cells only some are tried: converting the column then checks them all."""
        could_be = tally["text"].str.contains("[0-9]{2}") & (tally["text"].str.len_bytes() < 80)
        candidates = tally.filter(could_be)
        tried = candidates.gather_every(len(candidates) // _DATES_TRIED + 1)
        is_date = pl.Series(
            [
                read_date(text, True) is not None or read_date(text, False) is not None
                for text in tried["text"]
            ],
            dtype=pl.Boolean,
        )
        if not is_date.any():
            return tally
        total = int(candidates["count"].sum())
        dates = round(total * int(tried["count"].filter(is_date).sum()) / int(tried["count"].sum()))
        self.evidence.dates += dates
        failed = tried.filter(~is_date)
        self.evidence.words += total - dates - int(failed["count"].sum())
        for sign, pattern in _DATE_SIGNS.items():
            if sign not in self.evidence.signs:
                found = candidates["text"].str.contains(f"^(?:[A-Za-z]+,? )?{pattern}")
                if sign == "either_order":  # 03/03 is the same day both ways
                    parts = candidates["text"].str.extract_groups("([0-9]+)[^0-9]+([0-9]+)").struct.unnest()
                    found &= parts[:, 0].str.strip_prefix("0") != parts[:, 1].str.strip_prefix("0")
                self._note(sign, candidates["cell"].filter(found))
        return pl.concat([tally.filter(~could_be), failed])

    def _note_codes(self, cells: pl.Series) -> None:
        if "code" in self.evidence.signs or cells.is_empty():
            return
        text = cells.str.strip_chars()
        self._note("code", cells.filter(text.str.contains("^0[0-9]")))
        long = cells.filter(text.str.contains("^[-+]?[0-9]{16,300}$"))
        self._note("code", pl.Series(islice((cell for cell in long if int(cell) != float(cell)), 1)))

    def _note(self, sign: Sign, found: pl.Series) -> None:
        if len(found) and sign not in self.evidence.signs:
            self.evidence.signs[sign] = self._example(found[0])

    def _example(self, cell: str) -> Example:
        return Example(self.first_row + (self.cells.index_of(cell) or 0), cell.strip()[:200])
