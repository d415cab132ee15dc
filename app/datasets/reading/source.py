"""What every format is turned into: a header, and frames of cells whose meaning is still open."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from msgspec import UNSET

from app.datasets.dataset import ReadAs
from app.datasets.options import UploadOptions
from app.settings import Settings
from models.cells.numbers import LARGEST_EXACT
from models.cells.series import pad_fractions
from models.notices import Notice, Refusal, Remedy


@dataclass
class Reading:
    """One upload while it is read: what was asked, and what has been decided and noticed so far."""

    settings: Settings
    options: UploadOptions
    # For files that are unpacked or decoded on the way.
    scratch: Path
    read_as: ReadAs = field(default_factory=lambda: ReadAs("csv"))
    notices: dict[tuple[str, str | None], Notice] = field(default_factory=dict)

    def warn(self, code: str, message: str, column: str | None = None, remedy: Remedy | None = None) -> None:
        """Of each kind, a column keeps the first."""
        self.notices.setdefault((code, column), Notice(code, message, column, remedy or UNSET))


@dataclass(frozen=True)
class Source:
    # One name a column, which is empty where the file has none.
    header: Sequence[str]
    # One pass over the rows. A column is String, or Float64 where the format itself says "number".
    frames: Callable[[], Iterator[pl.DataFrame]]
    # The positions of the columns that the format itself marks as a dataframe's index.
    index: Sequence[int] = ()


def frame_of(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({str(at): cells for at, cells in enumerate(columns)})


def typed_cells(text: pl.Series, is_number: pl.Series) -> pl.Series:
    """A column of a format that tells numbers from text, given with its numbers spelled out."""
    numbers = text.set(~is_number, None).cast(pl.Float64, strict=False)
    too_long = (numbers.abs() >= LARGEST_EXACT) & text.str.contains("^-?[0-9]+$")
    if numbers.null_count() == text.null_count() and not too_long.any():
        return numbers
    if 2 * is_number.sum() < text.count() and not text.str.contains("[0-9],[0-9]").any():
        return text
    return pad_fractions(text).zip_with(is_number, text)


def no_rows() -> Refusal:
    return Refusal("no_rows", "The file holds no rows of data. Send a table with at least one row.")


def damaged(kind: str, error: BaseException) -> Refusal:
    cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
    if not isinstance(error, Exception):  # a panic's text is Rust's internals
        cause = "it is damaged, or uses a feature that is not supported"
    return Refusal("unreadable_file", f"The file cannot be read as {kind} ({cause}). Save or send it again.")
