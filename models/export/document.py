"""A model as one JSON document, and back. What comes in is untrusted."""

import math
from typing import Any, Literal

import msgspec
import numpy as np

from models.export.consistency import check_model
from models.model import Model
from models.notices import Refusal
from models.packing import FORMAT, decode_model, plain_scalar

# An array without values costs nothing to send, whatever its other sides claim.
_LONGEST_SIDE_OF_NOTHING = 100_000


class _Array(msgspec.Struct, forbid_unknown_fields=True):
    """`values` are in row-major order."""

    shape: list[int]
    values: list[float | bool]


class _Document(msgspec.Struct):
    format: Literal["plainfit-model"]
    format_version: int
    model: msgspec.Raw


def export_json(model: Model[Any]) -> bytes:
    body = msgspec.Raw(msgspec.json.encode(model, enc_hook=_write_array))
    return msgspec.json.encode(_Document("plainfit-model", FORMAT, body))


def import_json(document: bytes) -> Model[Any]:
    try:
        envelope = msgspec.json.decode(document, type=_Document)
        if not 1 <= envelope.format_version <= FORMAT:
            raise ValueError(
                f"it has format_version {envelope.format_version}, and this release reads 1 to {FORMAT}"
            )
        model = decode_model(bytes(envelope.model), _read_array)
        check_model(model)
    except (ValueError, LookupError, TypeError, ArithmeticError, Refusal) as fault:
        message = (
            f"This is not a usable export: {fault}. Send what GET .../export?format=json gave, unchanged."
        )
        raise Refusal("invalid_export", message) from fault
    return model


def _write_array(value: object) -> object:
    if isinstance(value, np.ndarray):
        return _Array(list(value.shape), value.ravel().tolist())
    return plain_scalar(value)


def _read_array(element_type: np.dtype[Any], written: Any) -> np.ndarray[Any, Any]:
    array = msgspec.convert(written, _Array)
    longest = max(len(array.values), _LONGEST_SIDE_OF_NOTHING)
    if math.prod(array.shape) != len(array.values) or not all(0 <= side <= longest for side in array.shape):
        raise ValueError("an array's shape does not fit its values")
    values = np.array(array.values, float).reshape(array.shape)
    with np.errstate(invalid="ignore"):
        typed = values.astype(element_type, copy=False)
    if not (np.isfinite(values) & (typed == values)).all():
        raise ValueError(f"an array holds a value that is no finite {element_type}")
    return typed
