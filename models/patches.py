"""What learning changed in a model, in about as many bytes as it changed.

A model is taken as a tree of dicts, lists and arrays. A patch is a like tree of changes, in MessagePack.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from models.arrays import Bools, Ints
from models.learners.table import LEARNERS
from models.model import Model
from models.packing import model_type, plain_scalar

Array = np.ndarray[Any, Any]
# Rows times insertions, up to which inserted rows are looked for.
_MOST_ALIGNED = 20_000_000
_SHORT_LIST = 16
_SPARSE_FIELDS = {"values", "terms", "starts"}


class _Whole(Struct, array_like=True, tag="whole"):
    """Bytes within `value` stand for the array at that place in `arrays`."""

    value: Any
    arrays: list[tuple[str, list[int], bytes]]


class _Members(Struct, array_like=True, tag="members"):
    changed: list[tuple[str | int, _Change]]
    removed: list[str] = []


class _Inserted(Struct, array_like=True, tag="inserted"):
    """Items of a list, each with its place in the longer one."""

    items: list[tuple[int, Any]]


class _Cells(Struct, array_like=True, tag="cells"):
    """Rows of zeros are `inserted`. Then, in `rows`, the cells that `mask` marks take `values`."""

    inserted: bytes
    rows: bytes
    mask: bytes
    values: bytes


_Change = _Whole | _Members | _Inserted | _Cells
_DECODER = msgspec.msgpack.Decoder(_Change)


@dataclass
class _Edited:
    """An array with its changes so far. They are made at the end, so that a chain of them costs one copy."""

    base: Array
    # Which row stands at each place. Those of `base` are numbered first, and then the inserted ones.
    order: Ints
    edits: list[tuple[Ints, Bools, Array]] = field(default_factory=list)

    def change(self, cells: _Cells) -> None:
        inserted, rows = (np.frombuffer(own, "<u4") for own in (cells.inserted, cells.rows))
        if count := len(inserted):
            self.order = np.insert(
                self.order, inserted - np.arange(count), len(self.order) + np.arange(count)
            )
        width = self.base[0].size
        mask = np.unpackbits(np.frombuffer(cells.mask, np.uint8), count=len(rows) * width).reshape(-1, width)
        self.edits.append(
            (self.order[rows], mask > 0, np.frombuffer(cells.values, self.base.dtype.newbyteorder("<")))
        )

    def made(self) -> Array:
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places))
        array = _spread(self.base, places[: len(self.base)], len(places))
        for rows, mask, values in self.edits:
            row, column = np.nonzero(mask)
            array.reshape(len(array), -1)[places[rows][row], column] = values
        return array


def _spread(array: Array, places: Ints, rows: int) -> Array:
    """A copy with so many rows, the further ones being zeros."""
    if rows == len(array):
        return array.copy()
    longer = np.zeros((rows, *array.shape[1:]), array.dtype)
    longer[places] = array
    return longer


def _tree(model: Model[Any]) -> tuple[Any, list[Any]]:
    """Bytes, of which a model has none, stand for the arrays."""
    arrays: list[Any] = []

    def set_aside(value: object) -> object:
        if not isinstance(value, np.ndarray):
            return plain_scalar(value)
        arrays.append(np.asarray(value, order="C"))
        return b"%d" % (len(arrays) - 1)

    return msgspec.to_builtins(model, enc_hook=set_aside, builtin_types=[bytes], str_keys=True), arrays


def make_patch(parent: Model[Any], child: Model[Any]) -> bytes:
    """It leaves out what the learner can derive from the rest."""
    (old, old_arrays), (new, new_arrays) = _tree(parent), _tree(child)
    for path in LEARNERS[child.algorithm].derived:
        *within, last = ("fit", *path.split("."))
        for tree in (old, new):
            reduce(getitem, within, tree).pop(last, None)
    return msgspec.msgpack.encode(_Comparison(old_arrays, new_arrays).of(old, new) or _Members([]))


def apply_patches(model: Model[Any], patches: Iterable[bytes]) -> Model[Any]:
    tree, arrays = _tree(model)
    for patch in patches:
        tree = _changed(tree, _DECODER.decode(patch), arrays)

    def array_at(_: Any, place: bytes) -> Any:
        array = arrays[int(place)]
        return array.made() if isinstance(array, _Edited) else array

    patched: Model[Any] = msgspec.convert(
        tree, model_type(model.algorithm), builtin_types=[bytes], str_keys=True, dec_hook=array_at
    )
    derive = LEARNERS[model.algorithm].derive
    return replace(patched, fit=derive(patched)) if derive else patched


def _changed(node: Any, change: _Change, arrays: list[Any]) -> Any:
    if isinstance(change, _Whole):
        first = len(arrays)
        arrays += [np.frombuffer(data, kind).reshape(shape).copy() for kind, shape, data in change.arrays]
        return _with_arrays(change.value, lambda place: first + place) if change.arrays else change.value
    if isinstance(change, _Cells):
        if not isinstance(array := arrays[int(node)], _Edited):
            array = arrays[int(node)] = _Edited(array, np.arange(len(array)))
        array.change(change)
        return node
    node = list(node) if isinstance(node, tuple) else node
    if isinstance(change, _Inserted):
        for place, item in change.items:
            node.insert(place, item)
        return node
    for name in change.removed:
        del node[name]
    for key, own in change.changed:
        node[key] = _changed(node.get(key) if isinstance(node, dict) else node[key], own, arrays)
    return node


def _with_arrays(node: Any, renumber: Any) -> Any:
    if isinstance(node, bytes):
        return b"%d" % renumber(int(node))
    if isinstance(node, dict):
        return {key: _with_arrays(own, renumber) for key, own in node.items()}
    return [_with_arrays(own, renumber) for own in node] if isinstance(node, list | tuple) else node


@dataclass(frozen=True)
class _Comparison:
    old_arrays: list[Array]
    new_arrays: list[Array]

    def of(self, old: Any, new: Any, inserted: Ints | None = None) -> _Change | None:
        """None where nothing has changed."""
        if isinstance(old, bytes) and isinstance(new, bytes):
            return self._arrays(self.old_arrays[int(old)], new, inserted)
        if isinstance(old, dict) and isinstance(new, dict):
            return self._dicts(old, new)
        if isinstance(old, list | tuple) and isinstance(new, list | tuple):
            return self._lists(old, new)
        return None if type(old) is type(new) and old == new else self._whole(new)

    def _whole(self, new: Any) -> _Whole:
        arrays: list[tuple[str, list[int], bytes]] = []

        def keep(place: int) -> int:
            array = self.new_arrays[place]
            arrays.append((array.dtype.str, list(array.shape), array.tobytes()))
            return len(arrays) - 1

        return _Whole(_with_arrays(new, keep), arrays)

    def _dicts(self, old: dict[str, Any], new: dict[str, Any]) -> _Change | None:
        kept = [key for key in old if key in new]
        if kept != list(new)[: len(kept)] and not any(map(_is_branch, new.values())):
            return self._whole(new)
        inserted = self._new_entries(old, new) if old.keys() == new.keys() == _SPARSE_FIELDS else None
        changed: list[tuple[str | int, _Change]] = []
        for key, own in new.items():
            if key not in old:
                changed.append((key, self._whole(own)))
            elif (_is_branch(own) or own != old[key]) and (change := self.of(old[key], own, inserted)):
                changed.append((key, change))
        removed = [key for key in old if key not in new]
        return _Members(changed, removed) if changed or removed else None

    def _new_entries(self, old: dict[str, Any], new: dict[str, Any]) -> Ints | None:
        """Of a sparse matrix: the places of the entries that it did not have."""

        def keys(arrays: list[Array], matrix: dict[str, Any]) -> Ints:
            starts, terms = arrays[int(matrix["starts"])], arrays[int(matrix["terms"])]
            return np.asarray((np.arange(len(starts) - 1) << 32).repeat(np.diff(starts)) + terms)

        if not all(isinstance(own, bytes) for own in (*old.values(), *new.values())):
            return None
        return np.flatnonzero(
            ~np.isin(keys(self.new_arrays, new), keys(self.old_arrays, old), assume_unique=True)
        )

    def _lists(self, old: Any, new: Any) -> _Change | None:
        if len(new) > _SHORT_LIST and _is_name(new[0]) and all(map(_is_name, old[:1])):
            if old == new:
                return None
            known = set(old)
            items = [(place, item) for place, item in enumerate(new) if item not in known]
            is_longer = [item for item in new if item in known] == list(old)
            return _Inserted(items) if is_longer else self._whole(new)
        if len(old) != len(new):
            return self._whole(new)
        changed = [
            (at, change) for at, pair in enumerate(zip(old, new, strict=True)) if (change := self.of(*pair))
        ]
        return _Members(list(changed)) if changed else None

    def _arrays(self, old: Array, place: bytes, inserted: Ints | None) -> _Change | None:
        if (new := self.new_arrays[int(place)]) is old:
            return None
        if not (
            old.size and old.ndim and old.dtype == new.dtype and old.shape[1:] == new.shape[1:] and new.ndim
        ):
            return self._whole(place)
        # By their bits, so that -0.0 is not taken for 0.0.
        before, after = (own.reshape(len(own), old[0].size).view(f"u{old.itemsize}") for own in (old, new))
        if inserted is None or len(inserted) != len(new) - len(old):
            inserted = _inserted_rows(before[:, 0] ^ before[:, -1] >> 1, after[:, 0] ^ after[:, -1] >> 1)
        if inserted is None:
            return self._whole(place)
        if len(inserted):
            before = _spread(before, np.delete(np.arange(len(new)), inserted), len(new))
        differs = before != after
        rows = np.unique(np.flatnonzero(differs) // after.shape[1])
        if not len(rows) and not len(inserted):
            return None
        mask, values = differs[rows], after[rows][differs[rows]]
        if values.nbytes + 4 * len(rows) > new.nbytes:
            return self._whole(place)
        added, changed = (own.astype("<u4").tobytes() for own in (inserted, rows))
        return _Cells(
            added, changed, np.packbits(mask).tobytes(), values.astype(f"<u{old.itemsize}").tobytes()
        )


def _is_branch(node: Any) -> bool:
    return isinstance(node, bytes | dict | list | tuple)


def _is_name(item: Any) -> bool:
    """A word, a level, or a group of levels."""
    return isinstance(item, str) or (isinstance(item, tuple) and all(isinstance(own, str) for own in item))


def _inserted_rows(old: Array, new: Array) -> Ints | None:
    """The places in `new` without which it differs least from `old`, by dynamic programming."""
    count, size = len(new) - len(old), len(old)
    if count < 0 or count * size > _MOST_ALIGNED:
        return None
    # fewest[i]: the least differences among old[:i], after so many insertions before it.
    fewest, entries = np.append(0, (old != new[:size]).cumsum()), []
    for shift in range(1, count + 1):
        differences = np.append(0, (old != new[shift:][:size]).cumsum())
        entries.append((fewest - differences).astype(np.int32))
        fewest = np.minimum.accumulate(entries[-1]) + differences
    places = [size]
    for entry in reversed(entries):
        places.append(int(entry[: places[-1] + 1].argmin()))
    return np.array(places[:0:-1], np.intp) + np.arange(count)
