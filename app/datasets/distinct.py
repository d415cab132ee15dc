"""Counting distinct values in bounded memory, from their 64-bit hashes."""

from collections.abc import Callable, Iterable

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

EXACT_UP_TO = 16_384
_HASHES_A_PASS = 2**23


def hash_numbers(values: NDArray[np.float64]) -> Hashes:
    """One to one, so that numbers never collide. Adding zero makes -0.0 equal 0.0."""
    bits = (values + 0.0).view(np.uint64)
    for odd in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(odd)
    return bits


def _unique(hashes: Hashes) -> Hashes:
    hashes.sort()
    is_new = np.ones(len(hashes), bool)
    is_new[1:] = hashes[1:] != hashes[:-1]
    return hashes.compress(is_new)


class DistinctTally(Struct):
    hashes: bytes
    below: int | None
    has_repeats: bool


class DistinctCount:
    """Keeps the smallest hashes: how densely they lie tells how many there are in all, to about 1%."""

    def __init__(self) -> None:
        self._kept: list[Hashes] = [np.empty(0, np.uint64)]
        self._below: np.uint64 | None = None
        self.has_repeats = False

    @property
    def is_estimate(self) -> bool:
        return self._below is not None

    def add(self, hashes: Hashes) -> None:
        if sum(map(len, self._kept)) > 2 * EXACT_UP_TO and len(kept := self._compact()) > EXACT_UP_TO:
            self._kept, self._below = [kept[:EXACT_UP_TO].copy()], kept[EXACT_UP_TO]
        self._kept.append(hashes if self._below is None else hashes[hashes < self._below])

    def total(self) -> int:
        count = len(self._compact())
        return count if self._below is None else round(count * 2**64 / int(self._below))

    def tally(self) -> DistinctTally:
        kept = self._compact()
        below = kept[EXACT_UP_TO] if len(kept) > EXACT_UP_TO else self._below
        hashes = kept[:EXACT_UP_TO].astype("<u8").tobytes()
        return DistinctTally(hashes, None if below is None else int(below), self.has_repeats)

    def merge(self, other: DistinctTally) -> None:
        self._kept.append(np.frombuffer(other.hashes, "<u8"))
        self.has_repeats |= other.has_repeats
        if other.below is not None and (self._below is None or other.below < self._below):
            self._below = np.uint64(other.below)
        if self._below is not None:
            self._kept = [hashes[hashes < self._below] for hashes in self._kept]

    def _compact(self) -> Hashes:
        hashes = np.concatenate(self._kept)
        self._kept = [_unique(hashes)]
        self.has_repeats |= len(self._kept[0]) < len(hashes)
        return self._kept[0]


def count_exactly(scan: Callable[[], Iterable[Hashes]], values: int) -> int:
    """In as many passes as memory asks for, each over its own share of the hashes."""
    passes = np.uint64(values // _HASHES_A_PASS + 1)
    return sum(
        len(_unique(np.concatenate([hashes[hashes % passes == share] for hashes in scan()])))
        for share in range(passes)
    )
