"""What is kept about a dataset beside its rows. The dataclasses are also what the API shows."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from app.datasets.storage import dataset_folder, part_key
from models.cells.column import ColumnFacts, ColumnType, DecimalMark, Label
from models.notices import Notice

Format = Literal["csv", "xlsx", "parquet", "json", "jsonl"]


@dataclass(frozen=True, slots=True)
class Bin:
    """How many values lie from `start` up to, but without, `end`."""

    start: int | float | str
    end: int | float | str
    count: int

    def __reduce__(self) -> tuple[Any, ...]:
        """A wide table has 100,000 to pass between processes, and this is the quick way to pickle them."""
        return Bin, (self.start, self.end, self.count)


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


class Rules(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Some of the rules by which a column is read. None says nothing."""

    type: ColumnType | None = None
    decimal: DecimalMark | None = None
    day_first: bool | None = None
    missing: tuple[str, ...] = ()


class ColumnSummary(Struct, frozen=True, kw_only=True):
    facts: ColumnFacts
    profile: Profile
    # Its name in the stored files, which is never the user's: polars reads some names as patterns.
    field: str
    distinct_is_estimate: bool = False
    # Where its rules came from: the upload's options, the file's cells, or a default that a cell depends on.
    told: Rules = Rules()
    proved: Rules = Rules()
    guessed: Rules = Rules()
    # What the first file calls it, where the option `columns` gave it another name.
    heading: str | None = None


class Original(Struct, frozen=True, kw_only=True):
    """A file as it was sent, in pieces that fit in memory."""

    keys: list[str]
    options: dict[str, Any]
    # For an appended file: the headings of the first file that it spells otherwise, and how.
    headings: dict[str, str] = {}


def sent_key(dataset_id: str, part: int) -> str:
    return part_key(dataset_id, part).removesuffix("parquet") + "sent.parquet"


def tallies_key(dataset_id: str) -> str:
    return f"{dataset_folder(dataset_id)}/tallies"


class Dataset(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    # The number of rows in each stored file.
    parts: list[int]
    columns: list[ColumnSummary]
    read_as: ReadAs | None = None
    warnings: list[Notice] = []
    created_at: datetime | None = None
    # The datasets that this one comes from by `reread` or `append`, with its parent last. Any may be gone.
    ancestors: list[str] = []
    # The first parts of an appended dataset stay in its ancestors' folders: each id, and how many it holds.
    shared: list[tuple[str, int]] = []
    originals: list[Original] = []
    # Whether the profilers' state is stored, so that appending need not read the old rows.
    has_tallies: bool = False

    @property
    def rows(self) -> int:
        return sum(self.parts)

    @property
    def facts(self) -> list[ColumnFacts]:
        return [column.facts for column in self.columns]

    @property
    def has_originals(self) -> bool:
        return bool(self.originals)

    def untold(self) -> "Dataset":
        """As a reread would find it, had its first file come with no options."""
        first, *later = self.originals
        columns = [replace(column, told=Rules()) for column in self.columns]
        return replace(self, originals=[replace(first, options={}), *later], columns=columns)

    def descends_from(self, dataset_id: str | None) -> bool:
        """Or is that dataset."""
        return dataset_id in (self.id, *self.ancestors)

    @property
    def folders(self) -> set[str]:
        """The ids of the folders that hold its files."""
        return {self.id, *(folder for folder, _ in self.shared)}

    @property
    def part_folders(self) -> list[str]:
        shared = [folder for folder, count in self.shared for _ in range(count)]
        return shared + [self.id] * (len(self.parts) - len(shared))

    @property
    def keys(self) -> list[str]:
        """All its files."""
        kinds = (part_key, sent_key) if self.has_originals else (part_key,)
        keys = [key(folder, part) for part, folder in enumerate(self.part_folders) for key in kinds]
        keys += [key for original in self.originals for key in original.keys]
        return [*keys, tallies_key(self.id)] if self.has_tallies else keys
