"""From the bytes of a /predict request to its rows: by the model's own types where they fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec
import numpy as np
from fastapi.exceptions import RequestValidationError
from msgspec.structs import astuple
from pydantic import BaseModel, ValidationError

from app.http.bodies import check_json
from app.http.limits import check_depth
from models.arrays import Floats
from models.cells.numbers import LARGEST_EXACT
from models.features.part import LARGEST
from models.prediction.answers import is_field_name
from models.prediction.reading import Reading, RowReader
from models.prediction.row_scorer import scoring_order
from models.prediction.top_reasons import MOST_REASONS

Record = TypeVar("Record")
Body = TypeVar("Body", bound=BaseModel)

_Number = Annotated[float, msgspec.Meta(ge=-LARGEST, le=LARGEST)]
_Scalar = str | bool | Annotated[int, msgspec.Meta(ge=-LARGEST_EXACT, le=LARGEST_EXACT)] | _Number
# msgspec finds a key that is out of order by a linear search.
_MOST_KEYS = 512
# Up to this size a body holds too few records to matter, however empty they are.
_SHORT_BODY = 4096
# A number too large for a double becomes infinite, so that its refusal can name the row and the column.
_lenient = msgspec.json.Decoder(float_hook=float)


class UsualRequest(msgspec.Struct, Generic[Record], forbid_unknown_fields=True, gc=False):
    rows: list[Record]
    columns: tuple[str, ...] | None = None
    explain: bool = False
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    coverage: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None
    ids: list[str] | None = None
    top: Annotated[int, msgspec.Meta(ge=1)] | None = None
    abstain_below: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    reasons: Annotated[int, msgspec.Meta(ge=1, le=MOST_REASONS)] | None = None
    on_error: Literal["request", "row"] = "request"


class UsualDecoder:
    """Takes records with no unknown key, and compact rows of numbers alone.

    It refuses nothing: whatever else a body holds is left to `decode_json` and the `RowReader`.
    """

    __slots__ = ("_all_numbers", "_bounded", "_unbounded", "_width", "keys", "names")

    @staticmethod
    def of(reader: RowReader) -> UsualDecoder | None:
        features = tuple((c.name, c.type == "number") for c in scoring_order(reader.columns))
        names = {name for name, _ in features}
        if len(reader.known) > _MOST_KEYS or not all(map(is_field_name, names)):
            return None
        return _shared_decoder(features, tuple(sorted(filter(is_field_name, reader.known - names))))

    def __init__(self, features: Sequence[tuple[str, bool]], ignored: Sequence[str]) -> None:
        self.names = tuple(name for name, _ in features)
        self._all_numbers = all(is_number for _, is_number in features)
        keys = {f"cell_{place}": name for place, name in enumerate((*self.names, *ignored))}
        self.keys, self._width = tuple(keys.values()), len(keys)
        numbers = {name for name, is_number in features if is_number}
        fields: list[Any] = [
            (field, (_Number if name in numbers else _Scalar) | None, None) for field, name in keys.items()
        ]
        record: Any = msgspec.defstruct("Record", fields, rename=keys, forbid_unknown_fields=True, gc=False)
        self._bounded = self._unbounded = _decoder(record)
        if self._all_numbers:
            self._bounded = _decoder(record | tuple[_Number | None, ...])
            self._unbounded = _decoder(record | tuple[float | None, ...])

    def decode(self, body: bytes, bounded: bool = False) -> UsualRequest[tuple[Any, ...]] | None:
        """Each row becomes a tuple under `columns`; for records that is `names`, then the rest of `keys`.

        `bounded` keeps to the numbers that a `RowScorer` takes, a check that a large batch does without.
        """
        # Each record gets a place for every column, so `{}` would take hundreds of times its size.
        if len(body) > _SHORT_BODY and body.find(b"{", 1) > 0 and body.count(b"{") * self._width > len(body):
            return None
        try:
            request: UsualRequest[Any] = self._bounded(body) if bounded else self._unbounded(body)
            if request.columns is None:
                request.rows, request.columns = list(map(astuple, request.rows)), self.names
                return request
            if self._all_numbers and set(map(len, request.rows)) == {len(request.columns)}:
                return request
        except (ValueError, TypeError):  # The latter from a list among records, or the reverse.
            pass
        return None

    def read_decoded(self, rows: list[tuple[Any, ...]], reader: RowReader) -> Reading:
        """Rows of several requests, each of which begins with `names`."""
        if self._width > (count := len(self.names)):
            rows = [row[:count] for row in rows]
        return self.read(UsualRequest(rows, self.names), reader)

    def read(self, request: UsualRequest[tuple[Any, ...]], reader: RowReader) -> Reading:
        names, rows = request.columns or (), request.rows
        if not self._all_numbers or not rows:
            return reader.by_column(dict(zip(names, zip(*rows, strict=True), strict=False)), len(rows))
        if len(rows[0]) > len(names):
            rows = [row[: len(names)] for row in rows]
        return reader.matrix(names, _as_matrix(rows, len(names)))


def _as_matrix(rows: list[tuple[float | None, ...]], width: int) -> Floats:
    """By way of MessagePack, twice as fast as any other: it writes each float as a tag and eight bytes."""
    packed, step = msgspec.msgpack.encode(rows), len(msgspec.msgpack.encode((0.0,) * width))
    if (head := len(packed) - step * len(rows)) < 0 or not width:  # A null is shorter by more than the head.
        return np.array(rows, float).reshape(len(rows), width)
    values = np.ndarray((len(rows), width), ">f8", packed, head + step - 9 * width + 1, (step, 9))
    return values.astype(float, "F")


def _decoder(row: Any) -> Callable[[bytes], Any]:
    return msgspec.json.Decoder(UsualRequest[row]).decode


# Models with the same columns share one, as every version of a model usually does.
_shared_decoder = lru_cache(maxsize=256)(UsualDecoder)


def decode_json(body: bytes, max_depth: int) -> Any:
    check_depth(body, max_depth)
    try:
        try:
            return msgspec.json.decode(body)
        except msgspec.ValidationError:
            return _lenient.decode(body)
    except ValueError:
        check_json(body, max_depth)  # It words the refusal as on every other route.
        raise


def validated(schema: type[Body], fields: Any, place: str = "body") -> Body:
    """Refuses as FastAPI does for a body that it parses itself."""
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        faults = (
            error.errors(include_url=False, include_input=False) if isinstance(fields, dict) else [_NO_OBJECT]
        )
        raise RequestValidationError([{**fault, "loc": (place, *fault["loc"])} for fault in faults]) from None


_NO_OBJECT: Any = {"type": "model_attributes_type", "loc": (), "msg": ""}
