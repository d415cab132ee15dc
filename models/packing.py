"""A model at rest: JSON that refers to plain arrays. Nothing in it is ever unpickled or run."""

from __future__ import annotations

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, get_args
from zipfile import ZipFile

import msgspec
import numpy as np

from models.learners.table import LEARNERS
from models.model import Model

FORMAT = 4
# A magic string, a version, and two bytes for the length of the header.
_NPY_PREAMBLE = 10


@dataclass(frozen=True, slots=True)
class Packed:
    """`document` is JSON, in which each array is the name of a member of the `.npz` in `arrays`."""

    format: int
    document: bytes
    arrays: bytes


class _Header(msgspec.Struct):
    algorithm: str


def pack(model: Model[Any]) -> Packed:
    arrays: dict[str, Any] = {}

    def set_aside(value: object) -> object:
        if isinstance(value, np.ndarray):
            name = f"a{len(arrays)}"
            # One layout, because the rounding of a matrix product depends on it.
            arrays[name] = np.asarray(value, order="C")
            return name
        return plain_scalar(value)

    document = msgspec.json.encode(model, enc_hook=set_aside)
    np.savez(archive := io.BytesIO(), allow_pickle=False, **arrays)
    return Packed(FORMAT, document, archive.getvalue())


def unpack(packed: Packed) -> Model[Any]:
    if packed.format > FORMAT:
        raise ValueError(f"format {packed.format} is from a newer release; this one reads up to {FORMAT}")
    with ZipFile(io.BytesIO(packed.arrays)) as archive:
        return decode_model(packed.document, lambda _, name: _read_npy(archive.read(f"{name}.npy")))


def _read_npy(member: bytes) -> Any:
    """As `np.load`, which spends most of its time on headers that the last version had too."""
    start = _NPY_PREAMBLE + int.from_bytes(member[_NPY_PREAMBLE - 2 : _NPY_PREAMBLE], "little")
    shape, by_column, element = _read_npy_header(member[:start])
    return np.frombuffer(member, element, offset=start).copy().reshape(shape, order="F" if by_column else "C")


@lru_cache(maxsize=1024)
def _read_npy_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    np.lib.format.read_magic(stream := io.BytesIO(header))
    return np.lib.format.read_array_header_1_0(stream)


def decode_model(document: bytes, read_array: Callable[[np.dtype[Any], Any], Any]) -> Model[Any]:
    """`read_array` turns what stands for an array in the JSON into an array of the given type."""
    algorithm = msgspec.json.decode(document, type=_Header).algorithm
    if algorithm not in LEARNERS:
        raise msgspec.ValidationError(f'"{algorithm}" is not an algorithm')
    model: Model[Any] = msgspec.json.decode(
        document,
        type=model_type(algorithm),
        dec_hook=lambda kind, value: read_array(_element_type(kind), value),
    )
    return model


def model_type(algorithm: str) -> Any:
    return Model.__class_getitem__(LEARNERS[algorithm].state)  # type: ignore[attr-defined]


def _element_type(array_type: Any) -> np.dtype[Any]:
    (element,) = get_args(get_args(array_type)[1])
    return np.dtype(element if element in (np.float64, np.bool_) else np.int64)


def plain_scalar(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"{type(value).__name__} cannot be stored")
