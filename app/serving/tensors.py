"""The Open Inference Protocol's tensors, as JSON and as bytes."""

from __future__ import annotations

import math
import struct
from collections import Counter
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np

from models.arrays import Floats
from models.notices import Refusal
from models.prediction.cells import Cells

BYTES = "BYTES"
_ELEMENTS = {
    "BOOL": np.dtype("?"),
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
_LENGTH = struct.Struct("<I")
_Size = Annotated[int, msgspec.Meta(ge=0, le=2**40)]


class TensorParameters(msgspec.Struct, omit_defaults=True, gc=False):
    binary_data_size: _Size | None = None
    binary_data: bool | None = None


class Tensor(msgspec.Struct, omit_defaults=True, gc=False):
    name: str
    shape: Annotated[list[_Size], msgspec.Meta(max_length=8)]
    datatype: str
    data: list[Any] | None = None
    parameters: TensorParameters | None = None

    @property
    def binary_size(self) -> int | None:
        return self.parameters.binary_data_size if self.parameters else None

    def refusal(self, complaint: str) -> Refusal:
        return Refusal("invalid_tensor", f'Input "{self.name}" {complaint}', self.name)


def read_tensors(tensors: list[Tensor], attached: memoryview) -> list[Cells]:
    """Each tensor's elements, flat and in row-major order. `attached` is what follows the JSON."""
    stated = sum(tensor.binary_size or 0 for tensor in tensors)
    if stated != len(attached):
        message = (
            f"The inputs' binary_data_size add up to {stated}, and {len(attached)} bytes follow the JSON. "
            "Check them, and Inference-Header-Content-Length."
        )
        raise Refusal("invalid_tensor", message)
    elements, start = [], 0
    for tensor in tensors:
        if tensor.datatype != BYTES and tensor.datatype not in _ELEMENTS:
            raise tensor.refusal(f"has an unknown datatype. Use one of {', '.join([BYTES, *_ELEMENTS])}.")
        size = tensor.binary_size
        cells = _from_json(tensor) if size is None else _from_bytes(tensor, attached[start : start + size])
        if len(cells) != math.prod(tensor.shape):
            raise tensor.refusal(f"has {len(cells)} values, which do not fill the shape {tensor.shape}.")
        elements.append(cells)
        start += size or 0
    return elements


def read_alike(tensors: list[Tensor], length: int, attached: memoryview) -> Floats | None:
    """tensors × length in one step, where all are binary, of one type of number, and sound."""
    element = _ELEMENTS.get(tensors[0].datatype)
    if element is None or element.kind == "b" or len(attached) != len(tensors) * length * element.itemsize:
        return None
    if {(tensor.datatype, tensor.binary_size) for tensor in tensors} != {
        (tensors[0].datatype, length * element.itemsize)
    }:
        return None
    # The copy also aligns them, which the JSON before them may have undone.
    return np.frombuffer(attached, element).astype(float).reshape(len(tensors), length)


def _from_json(tensor: Tensor) -> list[Any]:
    if (data := tensor.data) is None:
        raise tensor.refusal('has no values. Give it "data", or a binary_data_size.')
    for length in tensor.shape[1:]:
        if not (data and isinstance(data[0], list)):
            break
        if not all(isinstance(row, list) and len(row) == length for row in data):
            raise tensor.refusal(f"is not nested as its shape {tensor.shape} says.")
        data = list(chain.from_iterable(data))
    return data


def _from_bytes(tensor: Tensor, raw: memoryview) -> Cells:
    if tensor.datatype == BYTES:
        return _strings(tensor, bytes(raw))
    element = _ELEMENTS[tensor.datatype]
    if len(raw) % element.itemsize:
        raise tensor.refusal(f"has {len(raw)} bytes, which is no whole number of {tensor.datatype} values.")
    return np.frombuffer(raw, element)


def _strings(tensor: Tensor, raw: bytes) -> list[str]:
    strings: list[str] = []
    end, most = 0, math.prod(tensor.shape)
    while end < len(raw):
        start = end + _LENGTH.size
        end = start + int.from_bytes(raw[end:start], "little")
        if end > len(raw) or len(strings) == most:
            raise tensor.refusal(f"does not hold {most} BYTES values, each after its 4-byte length.")
        try:
            strings.append(raw[start:end].decode())
        except UnicodeDecodeError:
            raise tensor.refusal(f"is not UTF-8 at value {len(strings) + 1}.") from None
    return strings


def binary_size(datatype: str, values: np.ndarray[Any, Any]) -> int:
    if datatype != BYTES:
        return values.size * _ELEMENTS[datatype].itemsize
    counts = Counter(values.ravel().tolist())
    return sum((_LENGTH.size + len(text.encode())) * count for text, count in counts.items())


def write_tensor(
    name: str, datatype: str, values: np.ndarray[Any, Any], *, binary: bool
) -> tuple[Tensor, bytes]:
    """The tensor's place in the JSON, and the bytes that follow it."""
    shape = list(values.shape)
    if not binary:
        return Tensor(name, shape, datatype, values.ravel().tolist()), b""
    if datatype == BYTES:
        strings = values.ravel().tolist()
        framed = {text: _LENGTH.pack(len(encoded := text.encode())) + encoded for text in set(strings)}
        raw = b"".join(map(framed.__getitem__, strings))
    else:
        raw = values.astype(_ELEMENTS[datatype], copy=False).tobytes()
    return Tensor(name, shape, datatype, parameters=TensorParameters(len(raw))), raw
