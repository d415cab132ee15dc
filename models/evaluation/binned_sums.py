"""Sums by value, in bounded memory."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from models.arrays import Floats

_FINEST_STEP = 2.0**-30


@dataclass(frozen=True, slots=True)
class BinnedSums:
    """`sums` has a column for each of the distinct `values`, which rise.

    Exact up to `size` values. More are rounded down to the finest power of two, `step`, that leaves so
    few. These grids nest, so the order of merging does not matter.
    """

    size: int
    step: float
    values: Floats
    sums: Floats

    @classmethod
    def of(cls, size: int, values: Floats, sums: Floats) -> BinnedSums:
        order = values.argsort()
        return cls._condensed(size, 0.0, values[order], sums.take(order, axis=1))

    def merge(self, other: BinnedSums) -> BinnedSums:
        values = np.concatenate([self.values, other.values])
        order = values.argsort(kind="stable")
        sums = np.hstack([self.sums, other.sums]).take(order, axis=1)
        return self._condensed(self.size, max(self.step, other.step), values[order], sums)

    @classmethod
    def _condensed(cls, size: int, step: float, values: Floats, sums: Floats) -> BinnedSums:
        while True:
            if step:
                values = np.floor(values.clip(-1e290, 1e290) / step) * step
            is_new = values[1:] != values[:-1]
            if np.count_nonzero(is_new) < size:
                break
            step = 2 * step or _FINEST_STEP
        if is_new.all():
            return cls(size, step, values, sums)
        places = np.append(0, is_new.cumsum())
        totals = np.array([np.bincount(places, own) for own in sums], float)
        return cls(size, step, values[np.append(True, is_new)], totals)
