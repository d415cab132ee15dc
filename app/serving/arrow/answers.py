"""Predictions as an Arrow stream, in the columns of batch scoring, with a batch for each block of rows."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import pyarrow as pa

from app.serving.arrow.layout import END
from app.serving.arrow.media import ARROW
from app.serving.inference import output_types
from app.serving.replies import Blocks, Reply
from app.serving.served import Served
from app.serving.tensors import BYTES
from models.arrays import Bools
from models.notices import Notice
from models.prediction.answers import UNSURE, label_key, list_reasons
from models.prediction.predictions import Options, Predictions
from models.prediction.reading import Reading
from models.prediction.top_reasons import NO_REASON

_HEADER = (b"content-type", ARROW.encode())
_TEXT = pa.string()
_TYPES = {np.dtype(float): pa.float64(), np.dtype(np.int64): pa.int64()}
_encode = msgspec.json.Encoder().encode
_labels: WeakKeyDictionary[Served, Any] = WeakKeyDictionary()
# What pyarrow imports at its first use is imported now, off the event loop.
pa.array([""]).take(pa.array(np.zeros(1, int)))


def as_arrow(served: Served, options: Options, _: int, blocks: Blocks) -> Reply:
    def pieces() -> Iterator[bytes]:
        for place, scored in enumerate(served.predictor.warned(blocks)):
            columns = dict(_columns(served, options, *scored))
            if not place:
                kinds = tuple(own.type.id for own in columns.values())
                schema, head = _schema(served.name, served.version, tuple(columns), kinds)
                yield head
            yield pa.RecordBatch.from_arrays([*columns.values()], schema=schema).serialize().to_pybytes()
        yield END

    return Reply([_HEADER], pieces())


@lru_cache(maxsize=64)
def _schema(model: str, version: int, names: tuple[str, ...], kinds: tuple[int, ...]) -> tuple[Any, bytes]:
    by_id = {kind.id: kind for kind in (_TEXT, pa.bool_(), *_TYPES.values())}
    fields = zip(names, map(by_id.__getitem__, kinds), strict=True)
    schema = pa.schema(list(fields), {"model": model, "version": str(version)})
    return schema, schema.serialize().to_pybytes()


def _columns(
    served: Served, options: Options, block: Reading, said: Predictions, warnings: dict[int, list[Notice]]
) -> Iterator[tuple[str, Any]]:
    count, writer = len(block.rows), served.predictor.writer
    failed = np.array([*map(bool, block.errors)]) if block.errors and any(block.errors) else None

    def numbers(values: np.ndarray[Any, Any], nulls: Bools | None = None) -> Any:
        mask = failed if nulls is None else nulls if failed is None else nulls | failed
        if mask is None and values.dtype in _TYPES:  # Without the questions that `pa.array` asks.
            buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
            return pa.Array.from_buffers(_TYPES[values.dtype], count, buffers)
        return pa.array(values, mask=mask)

    def as_json(values: Iterable[object]) -> Any:
        return pa.array([own and _encode(own) for own in values], _TEXT, mask=failed)

    if said.classes is None:
        yield "prediction", numbers(said.score)
    elif isinstance(labels := _labels_of(served), np.ndarray):
        yield "prediction", numbers(labels[said.classes], said.unsure)
    else:
        yield "prediction", labels.take(numbers(said.classes, said.unsure))
    if said.probabilities is not None:
        for place, level in enumerate(served.model.target.classes):
            unlisted = None if said.likeliest is None else ~(said.likeliest == place).any(axis=1)
            yield f"probability_{level}", numbers(said.probabilities[:, place], unlisted)
    if writer.margins:
        yield "score", numbers(said.score)
    if said.points is not None:
        yield "points", numbers(said.points)
    if top := said.reasons:
        names, beyond = pa.array(top.columns, _TEXT), (options.reasons or 0) - top.places.shape[1]
        for number, places in enumerate(
            np.pad(top.places, [(0, 0), (0, beyond)], constant_values=NO_REASON).T, 1
        ):
            yield f"reason_{number}", names.take(numbers(places, places == NO_REASON))
    if said.explanation is not None:
        with np.errstate(all="ignore"):
            explanations = list_reasons(said.explanation, said.score)
        yield "explanation", as_json(explanations)
    if said.intervals is not None:
        yield from zip(("interval_low", "interval_high"), map(numbers, said.intervals.T), strict=True)
    if said.plausible is not None and said.probabilities is not None:
        yield "plausible", as_json(writer.likeliest_first(said.plausible, said.probabilities))
    nothing = pa.nulls(count, _TEXT)
    yield "error", nothing if failed is None else pa.array(block.errors, _TEXT)
    for row in () if said.unsure is None else np.flatnonzero(said.unsure).tolist():
        warnings.setdefault(row, []).append(UNSURE)
    yield "warnings", as_json(map(warnings.get, range(count))) if warnings else nothing


def _labels_of(served: Served) -> Any:
    """Labels of mixed kinds become text."""
    if (found := _labels.get(served)) is None:
        kind, labels = output_types(served.model)["prediction"], served.model.target.labels
        if kind == BYTES:
            found = pa.array(list(map(label_key, labels)), _TEXT)
        else:
            found = np.array(labels, float if kind == "FP64" else None)
        _labels[served] = found
    return found
