"""One column on its way from the file to the storage."""

import re
from collections import Counter

import polars as pl
from msgspec.structs import replace

from app.datasets.profiling import Profiler, Spellings
from app.datasets.reading.doubts import Unread
from app.datasets.reading.evidence import MOST_WORDS, Evidence, Seen
from app.datasets.reading.source import Reading
from models.cells.column import Column
from models.cells.series import Converted, read_numbers, read_text
from models.cells.values import NO_YES, level_key, quoted

# A character of a script without spaces is about half a word.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_CELLS_MEASURED = 1000
# So few phrases, each coming so often on average, are the choices of a form however long they are.
_MOST_CHOICES, _ROWS_A_CHOICE = 50, 20


class ColumnPass:
    """Converts a column's chunks, and keeps what its final rules and its profile depend on."""

    def __init__(self, column: Column) -> None:
        self.profiler, self.unread = Profiler(column), Unread()
        self._measured: list[str] = []

    def convert(self, column: Column, cells: pl.Series, seen: Seen, first_row: int) -> pl.Series:
        if seen.levels is not None and column.holds == "text":
            self._measure(cells)
            self.profiler.add(cells, seen.levels)
            return cells
        if cells.dtype == pl.Float64:
            converted = read_numbers(cells, column)
        elif seen.numbers is not None and column.type == "number" and column.decimal == ".":
            converted = read_numbers(seen.numbers, column) if column.missing else Converted(seen.numbers, [])
        else:
            converted = read_text(cells, column)
        if converted.problem and not self.unread.count:
            self.unread.first_row, self.unread.problem = first_row + converted.unread[0], converted.problem
        self.unread.count += len(converted.unread)
        if converted.unread and len(self.unread.texts) <= MOST_WORDS:
            texts = cells.gather(converted.unread).cast(pl.String).str.strip_chars().str.to_lowercase()
            self.unread.texts.update(texts.unique().head(MOST_WORDS + 1))
        self._measure(converted.values)
        self.profiler.add(converted.values)
        return converted.values

    def _measure(self, cells: pl.Series) -> None:
        if cells.dtype == pl.String and len(self._measured) < _CELLS_MEASURED:
            present = cells.drop_nulls() if cells.has_nulls() else cells
            self._measured += [cell[:200] for cell in present.gather_every(len(present) // 500 + 1).to_list()]

    def final_rules(self, reading: Reading, column: Column, evidence: Evidence) -> Column:
        """What only the whole column tells. None of it changes what was stored."""
        if not isinstance(self.profiler.values, Spellings):
            # What was read as missing in the file is missing in a request too.
            texts = [text for text in self.unread.texts if len(text) < 50]
            learned = sorted(texts) if len(self.unread.texts) <= MOST_WORDS else []
            return replace(column, missing=(*column.missing, *learned))
        if column.type == "text" or column.level_kind != "text":
            return column
        if not evidence.asked and self._is_prose():
            return replace(column, type="text")
        levels = self.profiler.values.levels()
        if varied := next((list(spellings) for spellings in levels if len(spellings) > 1), None):
            message = (
                f"Column {quoted(column.name)} spells a level in several ways, like {quoted(varied[0])} and "
                f"{quoted(varied[1])}. Models take those as one level, under the commonest spelling."
            )
            reading.warn("levels_merged", message, column.name)
        spelled = {level_key(spelling): spelling for spelling, *_ in levels[:3]}
        pair = next((pair for pair in NO_YES[1:4] if spelled.keys() == set(pair)), None)
        return replace(column, no_yes=(spelled[pair[0]], spelled[pair[1]])) if pair else column

    def _is_prose(self) -> bool:
        """Text has several words a cell. The more often its cells repeat, the longer they must be."""
        if not (cells := self._measured) or self._is_closed_set():
            return False
        counts = Counter(cells)
        lengths = (n * (len(cell.split()) + len(_UNSPACED.findall(cell)) / 2) for cell, n in counts.items())
        words, distinct = sum(lengths) / len(cells), len(counts)
        return words >= (2.5 if distinct > len(cells) / 2 else 4 if distinct > 30 else 7) and distinct > 1

    def _is_closed_set(self) -> bool:
        assert isinstance(self.profiler.values, Spellings)
        counts = self.profiler.values.tally().values()
        return len(counts) <= _MOST_CHOICES and sum(counts) >= _ROWS_A_CHOICE * len(counts)
