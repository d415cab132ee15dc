"""A column's type, the rules by which its cells are read, and what is known of its values."""

from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import asdict, replace

ColumnType = Literal["number", "category", "text", "date"]
LevelKind = Literal["text", "number", "boolean", "date"]
DecimalMark = Literal[".", ","]
# Which spellings count as one level or word. A version keeps the rule that it was trained under.
Folding = Literal[1, 2]
LATEST_FOLDING: Folding = 2
Cell = float | str | None
Label = str | int | float | bool
# In front of a column's name, where a frame holds its cells as they were sent.
AS_SENT = "\x1fas sent\x1f"


class Column(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Stored with a dataset and with each version, so that a request is read as the file was."""

    name: str
    type: ColumnType
    # What a category's levels were in the data, and so how they are given back.
    level_kind: LevelKind = "text"
    # Settles "1,234" and "1.234": the other mark separates thousands.
    decimal: DecimalMark = "."
    # The currency or percent signs that its numbers may carry.
    units: tuple[str, ...] = ()
    # Settles "01/02/2024". None refuses such a date.
    day_first: bool | None = None
    # Markers of an empty cell, in lower case, beyond those that numbers and dates always have.
    missing: tuple[str, ...] = ()
    # The levels that false and true stand for, in a column of "No" and "Yes" or the like.
    no_yes: tuple[str, str] | None = None
    # 1 folds case. 2 also folds width and the letters that keyboards confuse, and takes emoji as words.
    folding: Folding = 1
    # A date is read by the clock that it is written in, and not moved to UTC by its offset.
    local_clock: bool = False
    # Its numbers are only 0 and 1, so false and true stand for them.
    zero_one: bool = False
    # None of its levels is written like "2.0", so that stands for the level "2".
    whole_levels: bool = False
    # It multiplies a model's mean: it must be above 0, and is 1 where it is missing.
    is_exposure: bool = False

    @property
    def holds(self) -> LevelKind:
        """What a cell is read as, whichever way a model then uses it."""
        return self.type if self.type == "number" or self.type == "date" else self.level_kind


class AsSent(Column, frozen=True, kw_only=True, omit_defaults=True):
    """A dataset's column whose cells are read as they were sent, not as they are stored.

    Its `decimal`, `day_first` and `missing` hold in place of those of the column that it is read as.
    """

    # Someone chose its type, so a cell that is not of that type is missing, and no fault.
    type_chosen: bool = False
    # The file's cells prove another decimal mark or order of day and month than the model's.
    overrules: bool = False

    @classmethod
    def of(cls, column: Column, *, type_chosen: bool = False, overrules: bool = False) -> Self:
        return cls(**asdict(column), type_chosen=type_chosen, overrules=overrules)

    def rules_for(self, column: Column) -> Column:
        return replace(column, decimal=self.decimal, day_first=self.day_first, missing=self.missing)


def frame_name(source: Column) -> str:
    return AS_SENT + source.name if isinstance(source, AsSent) else source.name


class ColumnFacts(Struct, frozen=True, kw_only=True):
    """What is known of a column without reading its rows."""

    column: Column
    rows: int
    missing: int
    distinct: int
    whole: bool = False
    minimum: float | None = None
    maximum: float | None = None
    # Every level of a category under its commonest spelling, or nothing if it has very many.
    levels: tuple[str, ...] = ()
    # The row numbers or index that a tool wrote beside the table.
    is_index: bool = False
