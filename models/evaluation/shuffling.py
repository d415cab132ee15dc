"""Random choices that depend on a row's own numbers and the seed alone, so that no chunk needs another."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Floats, Ints
from models.features.words import Words

Keys = np.ndarray[Any, np.dtype[np.uint64]]

_ROUNDS = 4


def scramble(values: Ints | Keys, seed: int) -> Keys:
    """SplitMix64: distinct values give distinct keys, in a random order."""
    keys = values.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    keys ^= keys >> np.uint64(31)
    return keys


def checksums(names: Iterable[str]) -> Ints:
    """The same on every machine. Versions store them, so the rule must not change."""
    return np.fromiter((zlib.crc32(name.encode(errors="replace")) for name in names), np.int64)


def text_keys(words: Words) -> Keys:
    """Equal for rows of the same words, in whichever chunks they are."""
    entries = scramble(checksums(words.vocabulary), 2)[words.codes] * words.counts.astype(np.uint64)
    return np.diff(np.append(np.uint64(0), entries.cumsum())[words.starts])


def permute(places: Ints, strata: Ints, sizes: Ints, seed: int) -> Ints:
    """Each place's image under a random permutation of its own stratum's places.

    Multiplying by an odd number and folding the high bits down each permute the numbers below a power
    of two. An image past the stratum's size is permuted again, until it falls inside.

    >>> sorted(permute(np.arange(6), np.zeros(6, int), np.array([6]), seed=1).tolist())
    [0, 1, 2, 3, 4, 5]
    """
    bits = np.maximum(np.frexp(np.maximum(sizes - 1, 1))[1], 2).astype(np.uint64)
    keys = scramble(np.arange(2 * _ROUNDS + len(sizes)), seed).astype(np.uint32)
    by_stratum = np.array([(1 << bits) - 1, (bits + 1) // 2, keys[2 * _ROUNDS :], sizes], np.uint32)
    images, pending = np.empty(len(places), np.int64), np.arange(len(places))
    walking = places.astype(np.uint32)
    while len(pending):
        mask, half, salt, size = by_stratum.take(strata[pending], axis=1) if len(sizes) > 1 else by_stratum
        walking += salt
        for factor, step in keys[: 2 * _ROUNDS].reshape(-1, 2):
            walking *= factor | np.uint32(1)
            walking += step
            walking &= mask
            walking ^= walking >> half
        images[pending] = walking
        outside = np.flatnonzero(walking >= size)
        pending, walking = pending.take(outside), walking.take(outside)
    return images


@dataclass(frozen=True, slots=True)
class Reservoir:
    """A uniform sample of at most `size` rows of values: those whose index scrambles to the least keys."""

    size: int
    keys: Keys
    values: Floats

    @classmethod
    def of(cls, size: int, index: Ints, values: Floats) -> Reservoir:
        return cls._least(size, scramble(index, -2), values)

    def merge(self, other: Reservoir) -> Reservoir:
        keys = np.concatenate([self.keys, other.keys])
        return self._least(self.size, keys, np.concatenate([self.values, other.values]))

    @classmethod
    def _least(cls, size: int, keys: Keys, values: Floats) -> Reservoir:
        kept = keys.argpartition(size)[:size] if len(keys) > size else np.arange(len(keys))
        kept = kept[keys[kept].argsort()]
        return cls(size, keys[kept], values[kept])
