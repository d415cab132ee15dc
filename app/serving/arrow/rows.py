"""An Arrow stream as a request's rows. Each cell is read as the same value in JSON would be."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl

import msgspec
import numpy as np
import pyarrow as pa
from pyarrow import types

from app.errors import Problem
from app.http.bodies import inflate
from app.http.limits import check_cells, too_large
from app.serving.answering import Asked, is_quick, options_of
from app.serving.arrow.layout import MARK, doubles_in_place, measure, read_schema
from app.serving.arrow.media import QUERY
from app.serving.decoding import validated
from app.serving.replies import SMALL_BODY
from app.serving.schemas import PredictOptions
from app.serving.served import Served
from app.settings import MEGABYTE, Settings
from models.arrays import Floats
from models.cells.values import quoted
from models.notices import Refusal
from models.prediction.cells import Cells
from models.prediction.keys import require_distinct
from models.prediction.reading import Reading, RowReader

# One heap for the process, and no threads but its own.
pa.set_memory_pool(pa.system_memory_pool())
_READING = pa.ipc.IpcReadOptions(use_threads=False)
_TEXT = (pa.string(), pa.large_string(), pa.string_view())


class ArrowRequest:
    def __init__(self, body: bytes, headers: Mapping[bytes, bytes], settings: Settings) -> None:
        self._fields, self._id_column = _query(headers[QUERY])
        self._settings, body = settings, inflate(body, headers.get(b"content-encoding"), settings)
        self._batches: list[Any] = []
        with _refusing_damage(body):
            end = _schema_end(body)
            self._names, self._all_numbers, all_doubles = (_known_columns if end <= SMALL_BODY else _columns)(
                body[:end]
            )
            self._matrix = doubles_in_place(body, end, len(self._names)) if all_doubles else None
            if self._matrix is None:
                self._size = measure(body, settings)
                stream = pa.ipc.open_stream(pa.BufferReader(body), options=_READING)
                self._batches = [batch for batch in stream if batch.num_rows]
                for batch in self._batches:
                    batch.validate()
                self._count = sum(batch.num_rows for batch in self._batches)
            else:
                self._size, self._count = len(body), len(self._matrix)
                check_cells(self._matrix.size, settings)

    @staticmethod
    def is_light(body: bytes) -> bool:
        """Whether its schema is short. The limits of a small request bound the rest."""
        return _schema_end(body) <= SMALL_BODY

    def is_quick(self, served: Served) -> bool:
        as_they_stand = self._all_numbers and served.predictor.reader.all_numbers
        return (as_they_stand or self._size <= SMALL_BODY) and is_quick(
            served, self._count, self._fields, as_they_stand
        )

    @classmethod
    def first_id(cls, body: bytes, headers: Mapping[bytes, bytes], settings: Settings) -> str | None:
        """A faulty request is left to be refused later."""
        with suppress(Exception):
            if _query(headers[QUERY])[1] is not None:
                return next(iter(cls(body, headers, settings)._ids() or ()), None)
        return None

    def read(self, served: Served) -> Asked:
        served.check_rows(self._count, self._settings)
        require_distinct(self._names)
        ids = self._ids()
        reader = served.reader(recorded=ids is not None, lenient=self._fields.on_error == "row")
        return Asked(self._reading(reader), options_of(self._fields), ids)

    def _reading(self, reader: RowReader) -> Reading:
        if self._all_numbers and self._count and reader.takes_matrix(self._names):
            return reader.matrix(reader.number_names, self._numbers(reader.number_names))
        cells = {
            name: self._cells(place) if reader.reads(name) else ()
            for place, name in enumerate(self._names)
            if name != self._id_column or reader.knows(name)
        }
        return reader.by_column(cells, self._count)

    def _numbers(self, names: tuple[str, ...]) -> Floats:
        """Stored by column, as they came."""
        if self._matrix is not None:
            return self._matrix if names == self._names else self._matrix[:, [*map(self._names.index, names)]]
        batches = (own if names == self._names else own.select(names) for own in self._batches)
        parts = [own.to_tensor(null_to_nan=True, row_major=False).to_numpy() for own in batches]
        return np.asarray(parts[0] if len(parts) == 1 else np.concatenate(parts), float)

    def _ids(self) -> list[str] | None:
        if self._id_column is None:
            return None
        if self._id_column not in self._names:
            message = f'"ids" must name a column of the stream, and there is no {quoted(self._id_column)}.'
            raise Refusal("invalid_ids", message, "ids")
        cells = self._cells(self._names.index(self._id_column))
        ids = cells.tolist() if isinstance(cells, np.ndarray) else cells
        for row, own in enumerate(ids, 1):
            if type(own) not in (str, int):
                message = f"Row {row}: an id must be text or a whole number, and this one is {quoted(own)}."
                raise Refusal("invalid_ids", message, "ids", row)
        return list(map(str, ids))

    def _cells(self, place: int) -> Cells:
        if self._matrix is not None:
            return self._matrix[:, place]
        with _refusing_damage(column=(name := self._names[place])):
            chunks = [_widened(batch.column(place)) for batch in self._batches]
            if chunks and all(_is_number(own.type) and _keeps_digits(own) for own in chunks):
                return np.concatenate([own.to_numpy(zero_copy_only=False) for own in chunks])
            return list(chain.from_iterable(self._values(own, name) for own in chunks))

    def _values(self, array: Any, name: str) -> list[Any]:
        kind = array.type
        if types.is_dictionary(kind):
            levels, codes = self._values(array.dictionary, name), self._values(array.indices, name)
            array.validate(full=True)
            values = [None if code is None else levels[code] for code in codes]
            self._grow(sum(len(value) for value in values if isinstance(value, str)))
            return values
        if kind == pa.string_view() and len(array):
            # Each view begins with its length, and many may share their bytes.
            lengths = np.frombuffer(array.buffers()[1], "<u4", 4 * len(array))[::4]
            self._grow(int(lengths.sum()) - sum(own.size for own in array.buffers()[2:]))
        is_moment = types.is_date(kind) or types.is_timestamp(kind)
        is_scalar = types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind)
        if not (is_moment or is_scalar or kind in _TEXT or types.is_decimal(kind) or types.is_null(kind)):
            message = (
                f"Column {quoted(name)} has the Arrow type {quoted(str(kind))}. "
                "Send numbers, text, booleans, dates or timestamps."
            )
            raise Refusal("invalid_value", message, name)
        array.validate(full=True)
        if types.is_timestamp(kind) and kind.unit == "ns":
            array = array.cast(pa.timestamp("us", kind.tz), safe=False)
        cells: list[Any] = _widened(array).to_pylist()
        if is_moment or types.is_decimal(kind):
            return [own if own is None else own.isoformat() if is_moment else _number(own) for own in cells]
        return cells

    def _grow(self, size: int) -> None:
        """Text that is sent once counts for each row that holds it."""
        self._size += max(size, 0)
        if self._size > (most := self._settings.max_request_mb * MEGABYTE):
            raise too_large(most)


def _is_number(kind: Any) -> bool:
    return bool(types.is_integer(kind) or types.is_float64(kind))


def _widened(array: Any) -> Any:
    """A float32 by its shortest spelling, as an upload reads it: 9.9 must not fall below a step at 9.9."""
    return array.cast(pa.string()).cast(pa.float64()) if types.is_float32(array.type) else array


def _number(exact: Decimal) -> int | float:
    """A whole one may be a code, with more digits than a float keeps."""
    return int(exact) if exact == exact.to_integral_value() else float(exact)


def _keeps_digits(array: Any) -> bool:
    """NumPy would make floats of whole numbers with a gap, which spoils a long code."""
    return not (array.null_count and types.is_integer(array.type))


def _schema_end(body: bytes) -> int:
    """Streams from before Arrow 0.15 lack the four bytes that mark a message."""
    marked = 4 * body.startswith(MARK)
    return marked + 4 + int.from_bytes(body[marked : marked + 4], "little")


def _columns(head: bytes) -> tuple[tuple[str, ...], bool, bool]:
    """Their names, whether all hold numbers, and whether all hold doubles as NumPy does."""
    schema, is_little_endian = read_schema(head)
    all_doubles = is_little_endian and len(schema) > 0 and all(map(types.is_float64, schema.types))
    return tuple(schema.names), all(map(_is_number, schema.types)), all_doubles


# A caller sends the same ones again and again.
_known_columns = lru_cache(maxsize=64)(_columns)


@lru_cache(maxsize=64)
def _query(query: bytes) -> tuple[PredictOptions, str | None]:
    """The options, and the name of the column of ids."""
    fields: dict[str, Any] = dict(parse_qsl(query.decode(errors="replace"), keep_blank_values=True))
    id_column = fields.pop("ids", None)
    for name, text in fields.items():
        with suppress(ValueError):
            fields[name] = msgspec.json.decode(text, type=bool | int | float)
    return validated(PredictOptions, fields, "query"), id_column


@contextmanager
def _refusing_damage(body: bytes = b"", column: str | None = None) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except (
        pa.ArrowException,
        OSError,
        EOFError,
        ValueError,
        LookupError,
        OverflowError,
        struct.error,
    ) as error:
        cause = str(error).partition("\n")[0][:200].rstrip(".")
        if column is not None:
            message = f"Column {quoted(column)} of the Arrow stream cannot be read: {cause}."
            raise Refusal("invalid_arrow", message, column) from None
        if body.startswith(b"ARROW1"):
            cause = "it is in the file format. Write it as a stream"
        elif body.lstrip().startswith(b"{"):
            cause = "it looks like JSON. Send that as application/json"
        raise Problem(422, "invalid_arrow", f"The body is not a sound Arrow stream: {cause}.") from None
