"""A frame as Arrow streams, which spares turning each of its cells into JSON."""

import io
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Self

MEDIA_TYPE = "application/vnd.apache.arrow.stream"
# The service answers up to so many rows sooner as JSON.
_FEW_ROWS = 24
_POLARS_TYPES = {
    *(f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)),
    *(
        "Float32",
        "Float64",
        "Decimal",
        "Boolean",
        "String",
        "Categorical",
        "Enum",
        "Date",
        "Datetime",
        "Null",
    ),
}
_TEXT_OR_TRUTH = ("string", "large_string", "boolean", "null")
_ARROW_TYPES = (*_TEXT_OR_TRUTH, "integer", "floating", "decimal", "date", "timestamp")


@dataclass(frozen=True)
class ArrowRows:
    """`table` is a polars frame or a pyarrow table."""

    table: Any
    columns: list[str]

    @classmethod
    def of(cls, frame: Any) -> Self | None:
        """None unless it is a frame of plain types and, if it is pandas', pyarrow is installed."""
        if hasattr(frame, "write_ipc_stream"):
            is_plain = {type(kind).__name__ for kind in frame.dtypes} <= _POLARS_TYPES
            table = frame if is_plain else None
        else:
            table = _from_pandas(frame) if hasattr(frame, "iloc") and hasattr(frame, "columns") else None
        return None if table is None or len(table) <= _FEW_ROWS else cls(table, list(map(str, frame.columns)))

    def __len__(self) -> int:
        return len(self.table)

    @property
    def id_column(self) -> str:
        name = "plainfit_id"
        while name in self.columns:
            name += "_"
        return name

    def stream(self, start: int, stop: int, ids: list[str] | None) -> bytes:
        part, sink = self.table[start:stop], io.BytesIO()
        if hasattr(part, "write_ipc_stream"):
            (part.hstack(type(part)({self.id_column: ids})) if ids else part).write_ipc_stream(sink)
        else:
            part = part.append_column(self.id_column, [ids]) if ids else part
            with import_module("pyarrow.ipc").new_stream(sink, part.schema) as writer:
                writer.write_table(part)
        return sink.getvalue()


def _from_pandas(frame: Any) -> Any:
    if len(frame) <= _FEW_ROWS:
        return None
    try:
        pa = import_module("pyarrow")
        arrays = [pa.array(column, from_pandas=True) for _, column in frame.items()]
    except (ImportError, NotImplementedError, OverflowError, TypeError, ValueError):
        return None
    for array, held in zip(arrays, frame.dtypes, strict=True):
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        # Among objects, pyarrow would make dates of times and floats of long whole numbers.
        names = _TEXT_OR_TRUTH if str(held) == "object" else _ARROW_TYPES
        if not any(getattr(pa.types, f"is_{name}")(kind) for name in names):
            return None
    return pa.Table.from_arrays(arrays, list(map(str, frame.columns)))
