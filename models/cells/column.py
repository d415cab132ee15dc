"""A column's type, the rules by which its cells are read, and what is known of its values."""

from typing import Literal

from msgspec import Struct

ColumnType = Literal["number", "category", "text", "date"]
Cell = float | str | None
Label = str | int | float | bool


class Column(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Stored with a dataset and with each version, so that a request is read as the file was."""

    name: str
    type: ColumnType
    # What a category's levels were in the data, and so how they are given back.
    level_kind: Literal["text", "number", "boolean"] = "text"


class ColumnFacts(Struct, frozen=True, kw_only=True):
    """What is known of a column without reading its rows."""

    column: Column
    rows: int
    missing: int
    distinct: int
    whole: bool = False
    minimum: float | None = None
    maximum: float | None = None
