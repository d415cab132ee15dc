"""What a column holds, gathered while its rows go by."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import msgspec
import numpy as np
import polars as pl
from msgspec import Struct

from app.datasets.dataset import Bin, ColumnSummary, Level, Profile
from app.datasets.distinct import DistinctCount, DistinctTally, Hashes, count_exactly, hash_numbers
from app.datasets.histogram import Histogram, HistogramTally
from models.cells.column import LATEST_FOLDING, Column, ColumnFacts
from models.cells.dates import iso_date
from models.cells.numbers import plain_number
from models.cells.series import seconds_of
from models.cells.values import label_of, level_key

Rescan = Callable[[], Iterable[pl.Series]]

_TOP_LEVELS = 10
_LEVELS_LISTED = 100
_SHOWN_LENGTH = 300
_SECONDS_A_DAY = 86_400
_TALLIED = 4096
_is_like_a_marker = re.compile(r"-(99+|[1-9]00+)\.0").fullmatch


class AmountsTally(Struct):
    histogram: HistogramTally
    count: int
    mean: float
    low: float
    high: float
    whole: bool


class Tally(Struct):
    """What a profiler has gathered. It is stored, so that appending need not read the old rows."""

    rows: int
    present: int
    distinct: DistinctTally
    amounts: AmountsTally | None = None
    spellings: dict[str, int] = {}


def pack_tallies(tallies: Iterable[Tally]) -> bytes:
    return _hashing() + msgspec.msgpack.encode(list(tallies))


def unpack_tallies(packed: bytes) -> list[Tally] | None:
    """None, if they were made by a release that hashed or folded levels in another way."""
    if not packed.startswith(hashing := _hashing()):
        return None
    return msgspec.msgpack.decode(packed.removeprefix(hashing), type=list[Tally])


def _hashing() -> bytes:
    return f"{LATEST_FOLDING} {_hashes(pl.Series(['a level']))[0]}\n".encode()


class Profiler:
    def __init__(self, column: Column) -> None:
        self._rows = self._present = self._row_of_low = 0
        self._distinct = DistinctCount()
        # The distinct values of the rows that were merged in, which a rescan does not reach.
        self._merged = 0
        self._is_date = column.type == "date"
        self.values = Amounts(self._is_date) if column.type in ("number", "date") else Spellings()

    def add(self, cells: pl.Series, counts: pl.DataFrame | None = None) -> None:
        """`counts` are the cells' `level_counts`, if those are at hand."""
        self._rows += len(cells)
        self._present += cells.count()
        if not cells.count():
            return
        if isinstance(self.values, Amounts):
            low = self.values.low
            self._distinct.add(self.values.add(cells.drop_nulls() if cells.has_nulls() else cells))
            if self.values.low < low and _is_like_a_marker(repr(self.values.low)):
                self._row_of_low = self._rows - len(cells) + (cells.arg_min() or 0) + 1
        else:
            self._distinct.add(self.values.add(level_counts(cells) if counts is None else counts))

    def tally(self) -> Tally:
        counts = self._rows, self._present, self._distinct.tally()
        if isinstance(self.values, Amounts):
            return Tally(*counts, amounts=self.values.tally() if self._present else None)
        return Tally(*counts, spellings=self.values.tally())

    def merge(self, other: Tally, distinct: int) -> None:
        """Take in other rows, which hold this many distinct values."""
        self._rows, self._present = self._rows + other.rows, self._present + other.present
        self._distinct.merge(other.distinct)
        self._merged += distinct
        if isinstance(self.values, Spellings):
            self.values.merge(other.spellings)
        elif other.amounts:
            self.values.merge(other.amounts)

    def suspected_marker(self) -> tuple[float, int] | None:
        """A least value such as -999, far below many other values, and the first row that holds it."""
        if not isinstance(self.values, Amounts) or not _is_like_a_marker(repr(low := self.values.low)):
            return None
        is_apart = self.values.next_low > low / 2 and self._distinct.total() > _TOP_LEVELS
        return (low, self._row_of_low) if is_apart else None

    def summary(self, column: Column, field: str, rescan: Rescan) -> ColumnSummary:
        amounts = self.values if isinstance(self.values, Amounts) and self._present else None
        whole = bool(amounts and amounts.whole and not self._is_date)
        distinct, is_estimate = self._count_distinct(rescan, whole or column.type == "category")
        is_listed = column.type == "category" and distinct <= _LEVELS_LISTED
        levels = self.values.levels() if is_listed and isinstance(self.values, Spellings) else []
        facts = ColumnFacts(
            column=column,
            rows=self._rows,
            missing=self._rows - self._present,
            distinct=distinct,
            whole=whole,
            minimum=amounts.low if amounts else None,
            maximum=amounts.high if amounts else None,
            levels=tuple(next(iter(spellings)) for spellings in levels) if len(levels) == distinct else (),
        )
        profile = self.values.profile(column) if self._present else Profile()
        return ColumnSummary(facts=facts, profile=profile, field=field, distinct_is_estimate=is_estimate)

    def _count_distinct(self, rescan: Rescan, may_identify: bool) -> tuple[int, bool]:
        count = self._distinct.total()
        if not self._distinct.is_estimate:
            return count, False
        if self._distinct.has_repeats or not may_identify or count < 0.9 * self._present:
            return min(count, self._present - self._distinct.has_repeats), True
        scanned = count_exactly(lambda: (_hashes(part.drop_nulls()) for part in rescan()), self._present)
        return self._merged + scanned, bool(self._merged)


def level_counts(cells: pl.Series) -> pl.DataFrame:
    counts = cells.alias("level").value_counts()
    return counts.drop_nulls() if cells.has_nulls() else counts


def _hashes(cells: pl.Series) -> Hashes:
    if cells.dtype != pl.String:
        return hash_numbers(seconds_of(cells).to_numpy())
    if len(cells) < 100:
        return (
            pl.Series([level_key(level, LATEST_FOLDING) for level in cells.to_list()], dtype=pl.String)
            .hash()
            .to_numpy()
        )
    keys = cells.str.to_lowercase()
    unusual = (cells.str.len_bytes() != cells.str.len_chars()).arg_true()
    if len(unusual):
        keys = keys.scatter(unusual, [level_key(level, LATEST_FOLDING) for level in cells.gather(unusual)])
    return keys.hash().to_numpy()


class Amounts:
    """The values of a column of numbers or dates."""

    def __init__(self, are_dates: bool) -> None:
        self._unit = _SECONDS_A_DAY if are_dates else 1
        self._histogram = Histogram()
        self._count, self._mean = 0, 0.0
        self.low, self.high = np.inf, -np.inf
        # The least value above `low`. It is right only where `low` is like a marker.
        self.next_low = np.inf
        # For dates: that all are at midnight.
        self.whole = True
        self._last: float | None = None

    @property
    def ends_in_its_sum(self) -> bool:
        """Whether the last value is the total of three or more before it. A sum of 1 is too often chance."""
        if self._last is None or self._count < 4 or self._last in (0, 1):
            return False
        return math.isclose(self._last, self._mean * self._count / 2, rel_tol=1e-6)

    def add(self, cells: pl.Series) -> Hashes:
        values = cells.to_numpy()
        units = values if self._unit == 1 else values / self._unit
        low, high = float(values.min()), float(values.max())
        self._histogram.add(units, low / self._unit, high / self._unit)
        above = float(values.min(where=values > low, initial=np.inf)) if _is_like_a_marker(repr(low)) else low
        self.next_low = sorted({self.low, self.next_low, low, above, np.inf})[1]
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.whole = self.whole and bool((units == np.floor(units)).all())
        self._count, self._last = self._count + len(values), float(values[-1])
        # Scaled first, since a plain sum of large numbers overflows.
        share = len(values) / self._count
        self._mean = self._mean * (1 - share) + float((values * (1 / self._count)).sum())
        return hash_numbers(values)

    def tally(self) -> AmountsTally:
        return AmountsTally(self._histogram.tally(), self._count, self._mean, self.low, self.high, self.whole)

    def merge(self, other: AmountsTally) -> None:
        """Leaves `next_low` and `ends_in_its_sum` behind: they speak of one file."""
        self._histogram.merge(other.histogram)
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.whole, self._count = self.whole and other.whole, self._count + other.count
        share = other.count / self._count
        self._mean = self._mean * (1 - share) + other.mean * share

    def profile(self, column: Column) -> Profile:
        show: Callable[[float], float | str] = iso_date if column.type == "date" else plain_number
        bins = self._histogram.bins(narrowest=int(self.whole))
        mean = round(self._mean) if column.type == "date" else float(f"{self._mean:.14g}")
        return Profile(
            minimum=show(self.low),
            maximum=show(self.high),
            mean=show(float(min(max(mean, self.low), self.high))),
            histogram=[Bin(show(start * self._unit), show(end * self._unit), n) for start, end, n in bins],
        )


class Spellings:
    """The values of a column of levels or text. Past a bound, only the commonest are still counted."""

    def __init__(self) -> None:
        self._tally: Counter[str] = Counter()

    def add(self, counts: pl.DataFrame) -> Hashes:
        hashes = _hashes(counts["level"])
        if len(counts) > _TALLIED:
            # Ties go by hash, so that every chunk keeps the same ones.
            counts = counts.top_k(_TALLIED, by=["count", pl.col("level").hash()])
        for level, count in counts.iter_rows():
            self._tally[level[:_SHOWN_LENGTH]] += count
        if len(self._tally) > 2 * _TALLIED:
            self._tally = Counter(dict(self._commonest()[:_TALLIED]))
        return hashes

    def tally(self) -> dict[str, int]:
        return dict(self._commonest()[:_TALLIED])

    def merge(self, other: Mapping[str, int]) -> None:
        self._tally.update(other)

    def _commonest(self) -> list[tuple[str, int]]:
        return sorted(self._tally.items(), key=lambda entry: (-entry[1], entry[0]))

    def levels(self) -> list[Counter[str]]:
        """Each level's spellings, with the commonest level and the commonest spelling first."""
        merged: dict[str, Counter[str]] = {}
        for spelling, count in self._commonest():
            merged.setdefault(level_key(spelling, LATEST_FOLDING), Counter())[spelling] = count
        return sorted(merged.values(), key=lambda spellings: -spellings.total())

    def profile(self, column: Column) -> Profile:
        top = [(next(iter(spellings)), spellings.total()) for spellings in self.levels()[:_TOP_LEVELS]]
        return Profile(top=[Level(label_of(column, level), count) for level, count in top])
