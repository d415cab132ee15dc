"""What is kept about a dataset beside its rows. The dataclasses are also what the API shows."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from msgspec import Struct

from models.cells.column import ColumnFacts, DecimalMark, Label
from models.notices import Notice

Format = Literal["csv", "xlsx", "parquet", "json", "jsonl"]


@dataclass(frozen=True)
class Bin:
    """How many values lie from `start` up to, but without, `end`."""

    start: int | float | str
    end: int | float | str
    count: int


@dataclass(frozen=True)
class Level:
    value: Label
    count: int


@dataclass(frozen=True)
class Profile:
    """Numbers and dates have a range, a mean and a histogram. Other columns have their commonest values."""

    minimum: int | float | str | None = None
    maximum: int | float | str | None = None
    mean: int | float | str | None = None
    histogram: list[Bin] = field(default_factory=list)
    top: list[Level] = field(default_factory=list)


@dataclass
class ReadAs:
    """How the file was read. What its format does not have is null."""

    format: Format
    compression: Literal["gzip", "zip"] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    sheet: str | None = None
    skip_rows: int = 0
    header: bool = True
    decimal: DecimalMark = "."
    day_first: bool | None = None
    blank_rows: int = 0
    empty_columns: int = 0


class ColumnSummary(Struct, frozen=True, kw_only=True):
    facts: ColumnFacts
    profile: Profile
    # Its name in the stored files, which is never the user's: polars reads some names as patterns.
    field: str
    distinct_is_estimate: bool = False


class Dataset(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    # The number of rows in each stored file.
    parts: list[int]
    columns: list[ColumnSummary]
    read_as: ReadAs | None = None
    warnings: list[Notice] = []
    created_at: datetime | None = None

    @property
    def rows(self) -> int:
        return sum(self.parts)

    @property
    def facts(self) -> list[ColumnFacts]:
        return [column.facts for column in self.columns]
