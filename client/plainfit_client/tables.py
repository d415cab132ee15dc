"""Users' tables as the service takes them. pandas and polars are known by their methods, not imported."""

import datetime
import math
import os
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol, Self, cast

from plainfit_client.transport import encode


class Frame(Protocol):
    """A pandas or polars DataFrame."""

    @property
    def columns(self) -> Any: ...


Row = Mapping[str, Any]
Table = Frame | Iterable[Row]
FilePath = str | os.PathLike[str]

_ROW_NUMBER = "plainfit_row"
_FLOAT32 = ("float32", "float[pyarrow]")


@dataclass(frozen=True)
class Rows:
    """Records or, with `columns`, lists of cells."""

    rows: list[Any]
    columns: list[str] | None = None

    @classmethod
    def of(cls, table: Table | Row) -> Self:
        frame: Any = table
        if _is_frame(table):
            if hasattr(frame, "iter_rows"):
                cells = frame.iter_rows()
            else:
                cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
            readers = [_of_float32 if str(kind).lower() in _FLOAT32 else plain for kind in frame.dtypes]
            rows = [[read(cell) for read, cell in zip(readers, row, strict=True)] for row in cells]
            return cls(rows, list(map(str, frame.columns)))
        # A row of a pandas frame is no Mapping, but has its methods.
        records = [frame] if hasattr(table, "items") or not isinstance(table, Iterable) else list(frame)
        if not all(hasattr(row, "items") for row in records):
            raise TypeError(
                "Rows must be a pandas or polars frame, a list of dicts, or one dict. "
                "To predict a file or a Dataset, use score()."
            )
        return cls([{str(name): plain(cell) for name, cell in row.items()} for row in records])

    def __len__(self) -> int:
        return len(self.rows)

    def body(self, start: int = 0, stop: int | None = None) -> dict[str, Any]:
        return {"rows": self.rows[start:stop]} | ({"columns": self.columns} if self.columns else {})


def _is_frame(table: object) -> bool:
    return hasattr(table, "columns") and hasattr(table, "to_numpy")


def plain(cell: Any) -> Any:
    """A cell as JSON holds it. An infinity goes as text, so that the service names its row and column."""
    if cell is None or isinstance(cell, str | int):
        return cell
    if isinstance(cell, Decimal) and cell.is_finite() and cell == cell.to_integral_value():
        return int(cell)
    if isinstance(cell, float | Decimal):
        return None if math.isnan(cell) else str(cell) if math.isinf(cell) else float(cell)
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    if hasattr(cell, "dtype") and cell.ndim == 0:
        if cell.dtype == "float32":
            return _of_float32(cell.item())
        return plain((cell.astype("datetime64[us]") if cell.dtype.kind == "M" else cell).item())
    return cell if isinstance(cell, list | dict) else str(cell)


def _of_float32(cell: float | None) -> Any:
    """By its shortest spelling, as an upload reads it."""
    if cell is None or not math.isfinite(cell):
        return plain(cell)
    spellings = (float(f"{cell:.{digits}g}") for digits in range(1, 10))
    return next(own for own in spellings if array("f", [own])[0] == cell)


def numbered(table: Table) -> Table:
    """With one more column, so that no row is blank: the service skips those of an upload."""
    frame: Any = table
    if not _is_frame(table):
        return [row | {_ROW_NUMBER: at} for at, row in enumerate(Rows.of(table).rows)]
    if hasattr(frame, "with_row_index"):
        frame = frame.with_row_index(_ROW_NUMBER)
    else:
        frame = frame.assign(**{_ROW_NUMBER: range(len(frame))})
    return cast(Frame, frame)


def as_file(table: Table) -> tuple[bytes, dict[str, Any]]:
    """A file's content, and the options that leave nothing about it to be guessed."""
    frame: Any = table
    if not _is_frame(table):
        return b"\n".join(map(encode, Rows.of(table).rows)), {"format": "jsonl"}
    text = frame.write_csv() if hasattr(frame, "write_csv") else frame.to_csv(index=False)
    options = {"format": "csv", "header": True, "delimiter": ",", "decimal": ".", "encoding": "utf-8"}
    return text.encode(), options | {"skip_rows": 0}
