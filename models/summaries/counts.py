"""The weight that each class gives each word, level or group. It can be added to and taken from."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import compress, repeat
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Struct

from models.arrays import Floats, Ints, require_shape
from models.notices import Refusal

Key = TypeVar("Key", str, tuple[str, ...])

# After a subtraction, a remainder under this share of the sum's peak is rounding error.
ROUNDING = 1e-11
# One binary search takes as long as indexing so many keys.
_KEYS_A_SEARCH = 8


def never_learned(cause: str, column: str | None = None) -> Refusal:
    message = (
        f"These rows cannot all have been learned: {cause}. Nothing was forgotten."
        " Send each row exactly as it was learned, with its label, and only once."
    )
    return Refusal("never_learned", message, column)


def select(array: Any, sources: Ints, axis: int) -> Any:
    """The entries at `sources` along an axis, and zeros for -1."""
    padding = [(0, int(each == axis % array.ndim)) for each in range(array.ndim)]
    return np.pad(array, padding).take(sources, axis)


class Counts(Struct, Generic[Key], frozen=True):
    """`weights` is keys × classes. The keys are sorted, and each has weight in some class."""

    keys: tuple[Key, ...]
    weights: Floats
    peaks: Floats

    def __post_init__(self) -> None:
        require_shape("weights", self.weights, len(self.keys), *self.weights.shape[-1:])
        require_shape("peaks", self.peaks, len(self.keys))
        if (self.weights < 0).any():
            raise ValueError("a count is negative")

    @classmethod
    def of(cls, keys: Sequence[Key], weights: Floats) -> Counts[Key]:
        """From keys in any order, which may repeat or have no weight.

        >>> Counts.of(["b", "a", "b", "c"], np.array([[1.0], [2.0], [3.0], [0.0]])).weights.ravel()
        array([2., 4.])
        """
        held = np.asarray(weights.any(axis=1))
        found = list(compress(keys, held.tolist()))
        place = {key: at for at, key in enumerate(sorted(set(found)))}
        totals = np.zeros((len(place), weights.shape[1]))
        np.add.at(totals, np.array([place[key] for key in found], np.intp), weights[held])
        return cls(tuple(place), totals, totals.max(axis=1, initial=0))

    def find(self, keys: Sequence[Key]) -> Ints:
        """The place of each key, or -1."""
        own = self.keys
        if len(keys) > len(own) // _KEYS_A_SEARCH:
            place = dict(zip(own, range(len(own)), strict=True))
            return np.fromiter(map(place.get, keys, repeat(-1)), np.intp, len(keys))
        places = ((bisect_left(own, key), key) for key in keys)
        return np.array([at if own[at : at + 1] == (key,) else -1 for at, key in places], np.intp)

    def at(self, keys: Sequence[Key]) -> Floats:
        weights: Floats = select(self.weights, self.find(keys), 0)
        return weights

    def merge(self, other: Counts[Key]) -> Counts[Key]:
        known = other.find(self.keys) if len(self.keys) < len(other.keys) else self.find(other.keys)
        large, small = (other, self) if len(self.keys) < len(other.keys) else (self, other)
        weights = large.weights.copy()
        weights[known[known >= 0]] += small.weights[known >= 0]
        peaks = large.peaks.copy()
        peaks[known[known >= 0]] = np.maximum(peaks[known[known >= 0]], small.peaks[known >= 0])
        keys = large.keys
        if new := tuple(compress(small.keys, (known < 0).tolist())):
            places = [bisect_left(keys, key) for key in new]
            weights = np.insert(weights, places, small.weights[known < 0], axis=0)
            peaks = np.insert(peaks, places, small.peaks[known < 0])
            keys = tuple(sorted(keys + new))
        return Counts(keys, weights, np.maximum(peaks, weights.max(axis=1, initial=0)))

    def without(self, other: Counts[Key], cause: str, column: str | None = None) -> Counts[Key]:
        """`cause` is the refusal's, should a count go negative. It may hold {} for the key."""
        places = self.find(other.keys)
        left = select(self.weights, places, 0) - other.weights
        rounding = ROUNDING * select(self.peaks, places, 0)[:, None]
        for key in compress(other.keys, (left < -rounding).any(axis=1).tolist()):
            raise never_learned(cause.replace("{}", key if isinstance(key, str) else ", ".join(key)), column)
        weights = self.weights.copy()
        weights[places] = np.where(left > rounding, left, 0)
        held = np.asarray(weights.any(axis=1))
        return Counts(tuple(compress(self.keys, held.tolist())), weights[held], self.peaks[held])

    def of_classes(self, sources: Ints) -> Counts[Key]:
        return Counts(self.keys, select(self.weights, sources, 1), self.peaks)


def weigh_by_class(codes: Ints, size: int, classes: Ints, class_count: int, weight: Floats) -> Floats:
    """size × class_count totals of entries that each have a code, a class and a weight."""
    cells = np.multiply(codes, class_count, dtype=np.intp)
    cells += classes
    return np.bincount(cells, weight, size * class_count).astype(float).reshape(size, class_count)
