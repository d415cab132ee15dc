"""What the cells of a column look like. It is gathered over every row, whatever was decided before."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

import numpy as np
import polars as pl

from app.datasets.profiling import level_counts
from models.arrays import Bools, Floats
from models.cells.column import ColumnType
from models.cells.dates import read_date
from models.cells.numbers import GAPS, LARGEST_EXACT, NO_CENTS, PLAIN_FORMS, UNIT, digits_pattern
from models.cells.values import MARKERS, SPACES

# Single cells that settle a question, or show it to be open.
Sign = Literal[
    "word",
    "code",  # 007, +4930123456, or more digits than a float keeps
    "padded",  # 1.10, which as a level is not 1.1
    "point",  # 1.5 or 1,234,567
    "comma",  # 1,5 or 1.234.567
    "either_point",  # 1.234
    "either_comma",  # 1,234
    "percent",
    "day_first",
    "month_first",
    "either_order",
    "short_year",
]

_BEFORE = f"^[-+−–(]?[{GAPS}]*(?:(?:{UNIT})[{GAPS}]*[-−(]?)?"
_AFTER = rf"-?(?:[{GAPS}]*(?:{UNIT}))?\)?$"
_WITH_POINT = rf"{_BEFORE}(?:{digits_pattern('.')}|[0-9]+\.){_AFTER}"
_WITH_COMMA = f"{_BEFORE}{digits_pattern(',')}{_AFTER}"
# Among plain numbers, a point that cannot separate thousands.
_POINT = r"^[-+]?(?:0[0-9]*|[0-9]{4,})?\.|\.(?:[0-9]{0,2}|[0-9]{4,})$|\..*[eE]"
_LOW, _HIGH, _MARK = "(?:0?[1-9]|1[0-2])", "(?:1[3-9]|2[0-9]|3[01])", "[-/.] ?"
_DATE_SIGNS: dict[Sign, str] = {
    "day_first": f"{_HIGH}{_MARK}{_LOW}{_MARK}[0-9]{{2}}",
    "month_first": f"{_LOW}{_MARK}{_HIGH}{_MARK}[0-9]{{2}}",
    "either_order": f"{_LOW}{_MARK}{_LOW}{_MARK}[0-9]{{2}}",
    "short_year": f"[0-9]{{1,2}}{_MARK}(?:[0-9]{{1,2}}|[A-Za-z]+){_MARK}[0-9]{{2}}(?: |$)",
}
# Phone numbers and IP addresses that spell a number.
_OCTET = "(?:1[0-9]{2}|2[0-4][0-9]|25[0-5])"
_ADDRESS = re.compile(rf"[{SPACES}]*(?:\+[1-9](?: ?[0-9]){{8,14}}|{_OCTET}(?:\.{_OCTET}){{3}})[{SPACES}]*")
_INFINITIES = ["inf", "+inf", "-inf", "infinity", "-infinity", "∞"]
_DATES_TRIED = 200
_MOST_LEVELS = 5000
MOST_WORDS = 100


@dataclass(frozen=True)
class Example:
    row: int
    text: str


@dataclass(frozen=True)
class Seen:
    """What looking at a chunk has found out already, so that converting it need not."""

    # The cells as floats, if all are plainly written numbers or usual markers.
    numbers: pl.Series | None = None
    # The count of each cell, if all are trimmed words and none is a marker.
    levels: pl.DataFrame | None = None


@dataclass
class Evidence:
    name: str
    # What the options say of the column.
    asked: ColumnType | None
    given_markers: tuple[str, ...]
    numbers: int = 0
    # Of the numbers, those that need a decimal comma, and those with a percent sign.
    commas: int = 0
    percents: int = 0
    dates: int = 0
    words: int = 0
    # The first few distinct words in lower case, and the usual markers as they are spelled.
    vocabulary: Counter[str] = field(default_factory=Counter)
    markers: dict[str, Example] = field(default_factory=dict)
    units: set[str] = field(default_factory=set)
    signs: dict[Sign, Example] = field(default_factory=dict)
    some_numbers: set[float | str] = field(default_factory=set)
    is_empty: bool = True
    # While the column holds a bounded set of trimmed words, those that have been seen.
    _levels: set[str] | None = field(default_factory=set)

    def observe(self, cells: pl.Series, first_row: int) -> Seen:
        """Take in the next rows."""
        if not (present := cells.count()):
            return Seen()
        if self._levels and cells.dtype == pl.String:
            counts = level_counts(cells)
            if self._levels.issuperset(counts["level"].to_list()):
                self.words += present
                return Seen(levels=counts)
        numbers = cells.cast(pl.Float64, strict=False)
        values = numbers.to_numpy()
        is_plain = np.isfinite(values)
        plain = int(np.count_nonzero(is_plain))
        look = _Look(self, cells.cast(pl.String) if plain < present else cells, first_row)
        if first_row == 1 and cells.dtype == pl.String:
            look.at_addresses()
        if plain:
            self.is_empty, self._levels = False, None
            self.numbers += plain
            look.at_plain_numbers(values, is_plain)
        if plain == present:
            return Seen(numbers=numbers)
        others = look.cells.filter(~is_plain) if plain else look.cells
        if plain and look.at_markers(others):
            return Seen(numbers=pl.Series(np.where(is_plain, values, np.nan), nan_to_null=True))
        words = look.at_others(others)
        if self._levels is not None:
            self._levels.update(words.head(_MOST_LEVELS + 1).to_list())
            self._levels = self._levels if len(self._levels) <= _MOST_LEVELS else None
        return Seen()


def _has_leading_zero(cells: pl.Series) -> pl.Series:
    """The colon sorts just after the digits, and comparing is far quicker than matching."""
    return (cells >= "00") & (cells < "0:")


@dataclass
class _Look:
    """One look at one chunk of a column."""

    evidence: Evidence
    cells: pl.Series
    first_row: int

    def at_addresses(self) -> None:
        """One such cell may be a number. A column of them is not."""
        head = self.cells.head(200)
        # Four in five must match, so a miss in each of the first fifth settles it.
        first = head.head(head.null_count() + head.count() // 5 + 1)
        if not any(map(_ADDRESS.fullmatch, filter(None, first.to_list()))):
            return
        some = head.drop_nulls().to_list()
        if len(found := list(filter(_ADDRESS.fullmatch, some))) > max(0.8 * len(some), 1):
            self._note("code", found)

    def at_plain_numbers(self, values: Floats, is_plain: Bools) -> None:
        cells, evidence = self.cells, self.evidence
        if len(evidence.some_numbers) < MOST_WORDS:
            evidence.some_numbers.update(np.unique(values[is_plain][:2000])[:MOST_WORDS].tolist())
        # Once a column is known to hold fractions, a later 007 is just 7.
        if cells.dtype != pl.String or ("point" in evidence.signs and evidence.asked != "category"):
            return
        size = np.abs(np.where(is_plain, values, 0))
        if evidence.asked != "category" and (point := self._early_point(size)):
            evidence.signs["point"] = point
            return
        digits = np.floor(np.log10(np.maximum(size, 1))) + 1 + (values < 0)
        is_bare = (cells.str.len_bytes().to_numpy() == digits) & (size < LARGEST_EXACT)
        if not (is_odd := is_plain & ~is_bare).any():
            return
        odd = cells.filter(is_odd)
        if (is_suspect := _has_leading_zero(odd).to_numpy() | (size[is_odd] >= LARGEST_EXACT)).any():
            self._note_codes(odd.filter(is_suspect))
        for some in (odd.head(50), odd):
            if "point" not in evidence.signs:
                self._note("point", some.filter(some.str.contains(_POINT)))
        if "point" not in evidence.signs:
            self._note("either_point", odd.filter(odd.str.contains(".", literal=True)))
        if evidence.asked == "category":
            self._note("padded", odd.filter(odd.str.contains(r"\.[0-9]*[1-9]0+$|[eE+]")))

    def _early_point(self, size: Floats) -> Example | None:
        """A first point that makes a fraction, where no cell may be a code. Nothing else is then asked."""
        for at, cell in enumerate(self.cells.head(20).to_list()):
            if cell and re.search(_POINT, cell):
                is_all = (
                    size[at] % 1 and size.max() < LARGEST_EXACT and not _has_leading_zero(self.cells).any()
                )
                return Example(self.first_row + at, cell[:200]) if is_all else None
        return None

    def at_markers(self, cells: pl.Series) -> bool:
        """Whether these are all usual markers, which leave nothing else to look for."""
        distinct = cells.unique(maintain_order=True).head(MOST_WORDS).to_list()
        keys = {cell: cell.lower() for cell in distinct if cell is not None}
        if len(distinct) == MOST_WORDS or not MARKERS.issuperset(keys.values()):
            return False
        for cell, key in keys.items():
            if key not in self.evidence.markers:
                self.evidence.markers[key] = self._example(cell)
        return True

    def at_others(self, cells: pl.Series) -> pl.Series:
        """Each distinct cell is looked at once, and counts as often as it occurs. Gives the trimmed words."""
        evidence, text = self.evidence, pl.col("cell").str.strip_chars()
        tally = cells.alias("cell").to_frame().group_by("cell", maintain_order=True).len("count")
        tally = tally.with_columns(text=text, key=text.str.to_lowercase()).filter(pl.col("text") != "")
        evidence.is_empty = evidence.is_empty and tally.is_empty()
        if (is_marker := tally["key"].is_in([*MARKERS, *evidence.given_markers])).any():
            for cell, _, _, key in tally.filter(is_marker).iter_rows():
                if key in MARKERS and key not in evidence.markers:
                    evidence.markers[key] = self._example(cell)
            tally = tally.filter(~is_marker)
        if tally["text"].str.contains("[0-9０-９]").any():
            plain = pl.col("text").str.replace_many(PLAIN_FORMS).str.replace(NO_CENTS, "${1}${2}00${3}")
            tally = tally.with_columns(plain)
            tally = self._without_dates(self._without_numbers(tally))
        if evidence.numbers:  # infinity cannot be read, but does not speak against a column of numbers
            tally = tally.filter(~tally["key"].is_in(_INFINITIES))
        evidence.words += int(tally["count"].sum())
        self._note("word", tally["cell"])
        for _, count, _, key in tally.head(MOST_WORDS + 1).iter_rows():
            if len(evidence.vocabulary) <= MOST_WORDS or key in evidence.vocabulary:
                evidence.vocabulary[key[:200]] += count
        return tally["cell"].filter((tally["cell"] == tally["text"]) & (tally["text"].str.len_bytes() < 100))

    def _without_numbers(self, tally: pl.DataFrame) -> pl.DataFrame:
        text, evidence = tally["text"], self.evidence
        with_point, with_comma = text.str.contains(_WITH_POINT), text.str.contains(_WITH_COMMA)
        is_paired = text.str.contains("(", literal=True) == text.str.ends_with(")")
        with_point, with_comma = with_point & is_paired, with_comma & is_paired
        is_number = with_point | with_comma
        if not is_number.any():
            return tally
        cell, either = tally["cell"], with_point & with_comma
        evidence.numbers += int(tally["count"].filter(is_number).sum())
        evidence.commas += int(tally["count"].filter(~with_point & with_comma).sum())
        is_percent = is_number & text.str.contains("%", literal=True)
        evidence.percents += int(tally["count"].filter(is_percent).sum())
        evidence.units.update(text.filter(is_number).str.extract(f"({UNIT})").drop_nulls().unique())
        if len(evidence.some_numbers) < MOST_WORDS:
            evidence.some_numbers.update(text.filter(is_number).head(MOST_WORDS))
        self._note_codes(cell.filter(is_number))
        self._note("percent", cell.filter(is_percent))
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

    def _note(self, sign: Sign, found: pl.Series | list[str]) -> None:
        if len(found) and sign not in self.evidence.signs:
            self.evidence.signs[sign] = self._example(found[0])

    def _example(self, cell: str) -> Example:
        return Example(self.first_row + ((self.cells == cell).arg_max() or 0), cell.strip()[:200])
