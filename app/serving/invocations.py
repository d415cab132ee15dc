"""MLflow's scoring protocol and KServe's first, as adapters over the one prediction path."""

import csv
import io
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Mapping, Sequence
from email.message import Message
from itertools import chain, islice
from typing import Any

import msgspec
from pydantic import AliasChoices, AliasPath, BaseModel, Field, SkipValidation

from app.errors import Problem
from app.http.limits import check_cells, check_unparsed
from app.http.schemas import RequestModel
from app.serving.decoding import decode_json, validated
from app.serving.replies import JSON, NOT_RECORDED, Blocks, Reply, json_list, reply
from app.serving.schemas import IDS, Label, RowWarning, Value
from app.serving.seen import Seen
from app.serving.served import Served
from app.settings import Settings
from models.notices import Refusal
from models.prediction.predictions import Options
from models.prediction.reading import Reading, RowReader

Table = list[dict[str, Value]] | list[list[Value]] | list[Value] | dict[str, list[Value] | Value]
_FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_DELIMITERS = ",;\t|"
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN', re.DOTALL)

# The size of the body is the limit, as for a cell in JSON.
csv.field_size_limit(sys.maxsize)


class DataframeSplit(RequestModel):
    data: list[SkipValidation[list[Value]]]
    columns: list[str] | list[int] | None = Field(None, description="Without names: the model's, in order.")
    index: list[Any] | None = Field(None, description="Ignored.")


class InvocationParams(BaseModel):
    """Other params are ignored, as MLflow ignores those that a model does not take."""

    threshold: float | None = Field(None, ge=0, le=1)
    ids: list[str] | None = Field(None, fail_fast=True, description=IDS)


class Invocation(RequestModel):
    """Exactly one of the four forms of rows."""

    dataframe_split: DataframeSplit | None = None
    dataframe_records: list[SkipValidation[dict[str, Value]]] | None = None
    instances: SkipValidation[Table] | None = None
    inputs: SkipValidation[Table] | None = None
    params: InvocationParams | None = None


class Instances(BaseModel):
    """KServe's first protocol. Other fields, such as `signature_name`, are ignored."""

    instances: SkipValidation[Table] | None = None
    inputs: SkipValidation[Table] | None = Field(None, description="In place of `instances`.")
    ids: list[str] | None = Field(
        None,
        fail_fast=True,
        validation_alias=AliasChoices("ids", AliasPath("parameters", "ids"), AliasPath("params", "ids")),
        description=IDS,
    )


class InvocationResponse(BaseModel):
    predictions: list[Label]
    warnings: list[RowWarning] | None = Field(None, description="Only to say `not_recorded`.")


def invoke(served: Served, body: bytes, content_type: str, settings: Settings) -> bytes:
    return stream_invocation(served, body, {b"content-type": content_type.encode()}, settings).whole()


def stream_invocation(
    served: Served, body: bytes, headers: Mapping[bytes, bytes], settings: Settings, seen: Seen | None = None
) -> Reply:
    media = Message()
    media["content-type"] = headers.get(b"content-type", b"").decode("latin-1")
    if media.get_content_type() == "text/csv":
        reading = _read_csv(served, _text(body, media.get_content_charset("utf-8")), settings)
        return _reply(served, reading, InvocationParams(), settings, seen)
    request = validated(Invocation, _decode(body, settings))
    params = request.params or InvocationParams()
    return _reply(served, _read_json(served, request, params, settings), params, settings, seen)


def stream_instances(
    served: Served, body: bytes, _: Mapping[bytes, bytes], settings: Settings, seen: Seen | None = None
) -> Reply:
    request = validated(Instances, _decode(body, settings))
    params = InvocationParams(ids=request.ids)
    return _reply(served, _read_json(served, request, params, settings), params, settings, seen)


def without_nan(body: bytes) -> bytes:
    """These protocols' clients write a gap as Python's `json` does, as a bare NaN."""
    return _STRING_OR_NAN.sub(lambda found: found[1] or b"null", body) if b"NaN" in body else body


def _decode(body: bytes, settings: Settings) -> Any:
    check_unparsed(body, settings, 3, 4)
    return decode_json(without_nan(body).removeprefix(BOM_UTF8), settings.max_request_depth)


def _reply(
    served: Served, reading: Reading, params: InvocationParams, settings: Settings, seen: Seen | None
) -> Reply:
    end = b',"warnings":%b}' % msgspec.json.encode([NOT_RECORDED]) if seen and seen.unrecorded else b"}"

    def write(blocks: Blocks) -> Reply:
        outcomes = [served.predictor.writer.outcomes(predictions) for _, predictions in blocks]
        return Reply([JSON], chain([b'{"predictions":'], json_list(outcomes, served.label_bytes + 1), [end]))

    options = Options(threshold=params.threshold)
    return reply(served, reading, options, settings, served.shortest_label, write, params.ids, seen)


def _read_json(
    served: Served, request: Invocation | Instances, params: InvocationParams, settings: Settings
) -> Reading:
    reader = served.reader(recorded=params.ids is not None)
    forms = [form for form in _FORMS if hasattr(request, form)]
    given = [table for form in forms if (table := getattr(request, form)) is not None]
    if len(given) != 1:
        raise Refusal("invalid_request", f"The body must hold exactly one of {', '.join(forms)}.")
    match table := given[0]:
        case DataframeSplit(columns=[str(), *_]):
            return _read_rows(
                served, reader, table.data, [str(name) for name in table.columns or ()], settings
            )
        case DataframeSplit():
            return _read_unnamed(served, reader, table.data, settings)
        case dict():
            return _read_columns(served, reader, table, settings)
        case [dict(), *_]:
            return _read_rows(served, reader, table, None, settings)
        case list():
            return _read_unnamed(served, reader, table, settings)
    raise Refusal("invalid_request", "The rows must be a list, or an object with a list for each column.")


def _read_rows(
    served: Served, reader: RowReader, rows: Sequence[Any], names: Sequence[str] | None, settings: Settings
) -> Reading:
    served.check_rows(len(rows), settings)
    return reader.read(rows, names)


def _read_unnamed(served: Served, reader: RowReader, rows: list[Any], settings: Settings) -> Reading:
    """A flat list is the cells of a model's only column, and otherwise one row."""
    names = [column.name for column in served.model.features]
    if rows and not isinstance(rows[0], list):
        rows = [[cell] for cell in rows] if len(names) == 1 else [rows]
    return _read_rows(served, reader, rows, names, settings)


def _read_columns(served: Served, reader: RowReader, table: dict[str, Any], settings: Settings) -> Reading:
    columns = {name: cells if isinstance(cells, list) else [cells] for name, cells in table.items()}
    count = max(map(len, columns.values()), default=1)
    served.check_rows(count, settings)
    for name, cells in columns.items():
        if len(cells) != count:
            message = f'Column "{name}" has {len(cells)} values, and another has {count}. They must agree.'
            raise Refusal("invalid_request", message, name)
    return reader.by_column(columns, count)


def _text(body: bytes, charset: str) -> str:
    try:
        return body.decode(charset).removeprefix("\ufeff")
    except (ValueError, LookupError):
        detail = (
            f"The CSV cannot be read as {charset}. Save it as UTF-8, or name its charset in Content-Type."
        )
        raise Problem(422, "invalid_encoding", detail) from None


def _read_csv(served: Served, text: str, settings: Settings) -> Reading:
    def records(delimiter: str) -> Any:
        return filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))

    def header(delimiter: str) -> list[str]:
        return [name.strip() for name in next(records(delimiter), ())]

    check_cells(max(map(text.count, _DELIMITERS)), settings)
    knows = served.predictor.reader.knows
    try:
        delimiter = max(_DELIMITERS, key=lambda delimiter: sum(map(knows, header(delimiter))))
        rows = list(islice(records(delimiter), 1, settings.max_predict_rows + 2))
    except csv.Error as error:
        raise Refusal("invalid_csv", f"The body is not CSV: {error}.") from None
    if not (names := header(delimiter)):
        raise Refusal("invalid_csv", "The CSV is empty. Send a header of column names, then the rows.")
    return _read_rows(served, served.predictor.reader, rows, names, settings)
