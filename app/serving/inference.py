"""The Open Inference Protocol's /infer, as an adapter over the one prediction path."""

from __future__ import annotations

import math
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np

from app.errors import Problem
from app.http.bodies import inflate
from app.http.limits import check_cells, check_depth, check_unparsed
from app.serving.replies import (
    JSON,
    NOT_RECORDED,
    PIECE_BYTES,
    SMALL_BODY,
    Blocks,
    Headers,
    Reply,
    json_list,
    off_the_loop,
    reply,
)
from app.serving.seen import Seen
from app.serving.served import Served
from app.serving.tensors import (
    BYTES,
    Tensor,
    TensorParameters,
    binary_size,
    read_alike,
    read_tensors,
    write_tensor,
)
from app.settings import MEGABYTE, Settings
from models.model import Model
from models.notices import Refusal
from models.prediction.answers import label_key
from models.prediction.decisions import log_odds_factor
from models.prediction.keys import require_distinct
from models.prediction.predictions import Options
from models.prediction.reading import Reading, RowReader

JSON_LENGTH = b"inference-header-content-length"
_NUMBER_BYTES = 20


class _Parameters(msgspec.Struct):
    binary_data_output: bool = False
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    # Some clients take only scalars as parameters, so one row's id may come bare.
    ids: list[str] | str | None = None


class _Wanted(msgspec.Struct):
    name: str
    parameters: TensorParameters | None = None


class _InferRequest(msgspec.Struct):
    """Clients add fields and parameters of their own, which are ignored."""

    inputs: list[Tensor]
    id: str | None = None
    parameters: _Parameters | None = None
    outputs: list[_Wanted] | None = None


@dataclass(frozen=True, slots=True)
class _Call:
    request: _InferRequest
    attached: memoryview


_decode, _encode = msgspec.json.Decoder(_InferRequest).decode, msgspec.json.Encoder().encode


def output_types(model: Model[Any]) -> dict[str, str]:
    """The datatype of each output, by name."""
    kinds = set(map(type, model.target.labels))
    if kinds == {int} and all(abs(int(label)) < 2**63 for label in model.target.labels):
        prediction = "INT64"
    else:
        prediction = "FP64" if kinds <= {int, float} else "BOOL" if kinds == {bool} else BYTES
    others = ["probabilities"] * (log_odds_factor(model) is not None) + ["points"] * bool(model.target.points)
    return {"prediction": prediction} | dict.fromkeys(others, "FP64")


async def infer(
    served: Served, body: bytes, headers: Mapping[bytes, bytes], settings: Settings, seen: Seen | None = None
) -> tuple[bytes, Headers]:
    json_length = _json_length(headers)
    if b"content-encoding" in headers or (len(body) if json_length is None else json_length) > SMALL_BODY:
        return await off_the_loop(
            lambda: stream_inference(served, body, headers, settings, seen).with_headers()
        )
    call = _parse(body, json_length, settings)
    inputs = call.request.inputs
    # Numbers are taken as they stand, but levels and dates are read one by one.
    as_they_stand = served.predictor.reader.all_numbers and all(tensor.datatype != BYTES for tensor in inputs)
    rows = max((tensor.shape[0] for tensor in inputs if tensor.shape), default=1)
    if len(body) <= (MEGABYTE if as_they_stand else SMALL_BODY) and served.is_quick(rows):
        return _reply(served, call, settings, seen).with_headers()
    return await off_the_loop(lambda: _reply(served, call, settings, seen).with_headers())


def stream_inference(
    served: Served, body: bytes, headers: Mapping[bytes, bytes], settings: Settings, seen: Seen | None = None
) -> Reply:
    json_length = _json_length(headers)
    call = _parse(inflate(body, headers.get(b"content-encoding"), settings), json_length, settings)
    return _reply(served, call, settings, seen)


def inference_json(body: bytes, headers: Mapping[bytes, bytes], settings: Settings) -> bytes:
    return inflate(body, headers.get(b"content-encoding"), settings)[: _json_length(headers)]


def _json_length(headers: Mapping[bytes, bytes]) -> int | None:
    if (stated := headers.get(JSON_LENGTH)) is None:
        return None
    if not stated.isdigit() or len(stated) > 18:
        raise Problem(400, "invalid_header", "Inference-Header-Content-Length must be a count of bytes.")
    return int(stated)


def _parse(body: bytes, json_length: int | None, settings: Settings) -> _Call:
    document = body[:json_length]
    attached = memoryview(body)[len(document) :]
    document = document.removeprefix(BOM_UTF8)
    check_unparsed(document, settings)
    try:
        request = _decode(document)
    except RecursionError:
        check_depth(document, settings.max_request_depth)
        raise
    except ValueError as error:
        hint = " Send null for a missing number, or binary tensors." if b"NaN" in document else ""
        raise Problem(
            400, "invalid_request", f"The body is not an inference request: {error}.{hint}"
        ) from None
    if any(tensor.data for tensor in request.inputs):
        check_depth(document, settings.max_request_depth)
    return _Call(request, attached)


def _reply(served: Served, call: _Call, settings: Settings, seen: Seen | None) -> Reply:
    parameters = call.request.parameters or _Parameters()
    options = Options(threshold=parameters.threshold)
    ids = [parameters.ids] if isinstance(parameters.ids, str) else parameters.ids
    reading = _read(served, served.reader(recorded=ids is not None), call, settings)
    write = partial(_write, served, call.request, bool(seen and seen.unrecorded))
    return reply(served, reading, options, settings, served.shortest_label, write, ids, seen)


def _write(served: Served, request: _InferRequest, unrecorded: bool, blocks: Blocks) -> Reply:
    types, parameters = output_types(served.model), request.parameters or _Parameters()
    values = _output_values(served, blocks, types["prediction"])
    tensors = []
    for name, wanted in {wanted.name: wanted for wanted in request.outputs or map(_Wanted, types)}.items():
        if name not in types:
            raise Refusal("no_such_output", f'There is no output "{name}". Ask for {" or ".join(types)}.')
        own_choice = wanted.parameters.binary_data if wanted.parameters else None
        tensors.append(Tensor(name, list(values[name].shape), types[name]))
        if parameters.binary_data_output if own_choice is None else own_choice:
            tensors[-1].parameters = TensorParameters(binary_size(types[name], values[name]))
    echo: dict[str, Any] = {} if request.id is None else {"id": request.id}
    if unrecorded:
        echo["parameters"] = {"warning": NOT_RECORDED.code}
    heading = _encode({"model_name": served.name, "model_version": str(served.version), **echo})

    def slices(tensor: Tensor) -> Iterator[np.ndarray[Any, Any]]:
        flat = values[tensor.name].ravel()
        step = max(1, PIECE_BYTES // (_NUMBER_BYTES + (tensor.datatype == BYTES) * served.label_bytes))
        return (flat[start : start + step] for start in range(0, len(flat), step))

    def document() -> Iterator[bytes]:
        for place, tensor in enumerate(tensors):
            yield b"," if place else heading[:-1] + b',"outputs":['
            if tensor.parameters:
                yield _encode(tensor)
            else:
                yield _encode(tensor)[:-1] + b',"data":'
                yield from json_list((part.tolist() for part in slices(tensor)), 1)
                yield b"}"
        yield b"]}"

    if not (binary := [tensor for tensor in tensors if tensor.parameters]):
        return Reply([JSON], document())
    attached = (
        write_tensor(tensor.name, tensor.datatype, part, binary=True)[1]
        for tensor in binary
        for part in slices(tensor)
    )
    length = sum(map(len, document()))
    headers = [(b"content-type", b"application/octet-stream"), (JSON_LENGTH, b"%d" % length)]
    return Reply(headers, chain(document(), attached))


def _read(served: Served, reader: RowReader, call: _Call, settings: Settings) -> Reading:
    inputs = call.request.inputs
    if not inputs:
        if reader.columns:
            raise Refusal("no_inputs", "There are no inputs. Send one for each column that you have.")
        return reader.read([{}])
    if len(inputs) == 1 and _is_whole_table(inputs[0], reader):
        names = [column.name for column in reader.columns]
        count = math.prod(inputs[0].shape) // len(names)
        served.check_rows(count, settings)
        if (table := read_alike(inputs, math.prod(inputs[0].shape), call.attached)) is not None:
            return reader.matrix(names, table.reshape(count, len(names)))
        (flat,) = read_tensors(inputs, call.attached)
        return reader.by_column({name: flat[at :: len(names)] for at, name in enumerate(names)}, count)
    names, count = [tensor.name for tensor in inputs], _count_rows(inputs, reader)
    served.check_rows(count, settings)
    check_cells(count * len(inputs), settings)
    if reader.all_numbers and (columns := read_alike(inputs, count, call.attached)) is not None:
        return reader.matrix(names, columns.T)
    require_distinct(names)
    return reader.by_column(dict(zip(names, read_tensors(inputs, call.attached), strict=True)), count)


def _is_whole_table(tensor: Tensor, reader: RowReader) -> bool:
    """An array has no names: it stands for a model's number columns in order, or for its only column."""
    width = len(reader.columns)
    if width == 1:
        return tensor.name not in reader.known and math.prod(tensor.shape[1:]) == 1
    is_one_row = tensor.shape == [width] and tensor.name not in reader.known
    return width > 1 and reader.all_numbers and (tensor.shape[1:] == [width] or is_one_row)


def _count_rows(inputs: list[Tensor], reader: RowReader) -> int:
    count = math.prod(inputs[0].shape[:1])
    usual = [count, 1]
    for tensor in [tensor for tensor in inputs if tensor.shape != usual]:
        if math.prod(tensor.shape[1:]) != 1:
            table = f", or one of shape [n, {len(reader.columns)}]" if reader.all_numbers else ""
            raise tensor.refusal(f"has the shape {tensor.shape}. Send one of [n, 1] for each column{table}.")
        if (rows := math.prod(tensor.shape)) != count:
            raise tensor.refusal(f'has {rows} rows, and "{inputs[0].name}" has {count}. They must agree.')
    return count


def _output_values(served: Served, scored: Blocks, datatype: str) -> dict[str, np.ndarray[Any, Any]]:
    blocks = [predictions for _, predictions in scored]
    labels = served.predictor.writer.labels
    as_tensor = np.array([*map(label_key, labels)], object) if datatype == BYTES else np.array(labels)
    outcomes = [block.score if block.classes is None else as_tensor[block.classes] for block in blocks]
    values = {"prediction": np.concatenate(outcomes)[:, None]}
    if chances := [block.probabilities for block in blocks if block.probabilities is not None]:
        values["probabilities"] = np.concatenate(chances)
    if points := [block.points for block in blocks if block.points is not None]:
        values["points"] = np.concatenate(points)[:, None]
    return values
