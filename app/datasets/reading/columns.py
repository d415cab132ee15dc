"""One column on its way from the file to the storage."""

import re

import polars as pl
from msgspec.structs import replace

from app.datasets.profiling import Profiler, Spellings
from app.datasets.reading.doubts import Unread
from app.datasets.reading.evidence import MOST_WORDS, Evidence
from app.datasets.reading.source import Reading
from models.cells.column import Column
from models.cells.series import read_numbers, read_text
from models.cells.values import NO_YES, level_key, quoted

# A character of a script without spaces is about half a word.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_CELLS_MEASURED = 1000


class ColumnPass:
    """Converts a column's chunks, and keeps what its final rules and its profile depend on."""

    def __init__(self, column: Column) -> None:
        self.profiler, self.unread = Profiler(column), Unread()
        self._measured: list[str] = []

    def convert(self, column: Column, cells: pl.Series, plain: pl.Series | None, first_row: int) -> pl.Series:
        """`plain` holds the cells as floats, if they are all plainly written numbers."""
        if cells.dtype == pl.Float64:
            converted = read_numbers(cells, column)
        elif plain is not None and column.type == "number" and column.decimal == ".":
            converted = read_numbers(plain, column)
        else:
            converted = read_text(cells, column)
        if converted.problem and not self.unread.count:
            self.unread.first_row, self.unread.problem = first_row + converted.unread[0], converted.problem
        self.unread.count += len(converted.unread)
        if converted.unread and len(self.unread.texts) <= MOST_WORDS:
            texts = cells.gather(converted.unread).cast(pl.String).str.strip_chars().str.to_lowercase()
            self.unread.texts.update(texts.unique().head(MOST_WORDS + 1))
        if converted.values.dtype == pl.String and len(self._measured) < _CELLS_MEASURED:
            present = converted.values.drop_nulls()
            self._measured += present.gather_every(len(present) // 200 + 1).str.head(200).to_list()
        self.profiler.add(converted.values)
        return converted.values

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
        if not (cells := self._measured):
            return False
        words = sum(len(cell.split()) + len(_UNSPACED.findall(cell)) / 2 for cell in cells) / len(cells)
        distinct = len(set(cells))
        return words >= (2.5 if distinct > len(cells) / 2 else 4 if distinct > 30 else 7) and distinct > 1
