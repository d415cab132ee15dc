from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from app.http.limits import check_answer
from app.inspection.lookup import class_finder, unable
from app.inspection.schemas import Record, SampleRequest
from app.serving.replies import PIECE_BYTES
from app.settings import Settings
from models.cells.column import Label
from models.cells.values import json_value, listed, quoted
from models.learners.table import LEARNERS
from models.model import Model, Target
from models.notices import Refusal

_CLASSES_LISTED = 20


def draw(model: Model[Any], request: SampleRequest) -> list[Record]:
    return list(_records(model, request))


def stream_sample(
    name: str, version: int, model: Model[Any], request: SampleRequest, settings: Settings
) -> Iterator[bytes]:
    """A `Sample` in pieces. Rows are drawn alike, so the first piece tells the size of the whole."""
    batches = _batches(map(msgspec.json.encode, _records(model, request)))
    first = next(batches)
    check_answer(sum(map(len, first)) / len(first) * request.n, settings)
    opening = b'{"model":%b,"version":%d,"rows":[' % (msgspec.json.encode(name), version)
    return chain([opening + b",".join(first)], (b",".join([b"", *batch]) for batch in batches), [b"]}"])


def _batches(rows: Iterator[bytes]) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(row)
        if size >= PIECE_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _records(model: Model[Any], request: SampleRequest) -> Iterator[Record]:
    sample = LEARNERS[model.algorithm].draw
    if sample is None:
        raise unable(model, "sample")
    place = None if request.label is None else _class_of(model.target, request.label)
    columns = {column.name: column for column in (*model.features, model.target.column)}
    return (
        {name: json_value(columns[name], cell) for name, cell in row.items()}
        for row in sample(model, request.n, place, request.seed)
    )


def _class_of(target: Target, label: Label) -> int:
    place = class_finder(target)(label)
    if place is None:
        known = listed(target.labels, _CLASSES_LISTED)
        message = f"{quoted(label)} is no class of this model. Its classes are {known}."
        raise Refusal("unknown_label", message, "label")
    return place
