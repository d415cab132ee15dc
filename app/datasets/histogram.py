"""A histogram with round edges, from values that arrive in pieces and whose range is not known."""

import math
import sys
from decimal import Decimal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from models.arrays import Floats

_FINE_BINS = 1000
_SHOWN_BINS = 20


class HistogramTally(Struct):
    low: float
    high: float
    exponent: int
    first: int
    counts: list[float]


class Histogram:
    """Counts in fine bins, 10**exponent wide, which merge by tens as the range grows."""

    def __init__(self) -> None:
        self.low, self.high = math.inf, -math.inf
        self._exponent = -300
        self._first = 0
        self._counts: Floats = np.zeros(0)

    def add(self, values: Floats, low: float, high: float) -> None:
        exponent = self._widen(low, high)
        # The nudge keeps 0.3 out of the bin below, where rounding would put it.
        self._count(exponent, np.floor(values * 10.0**-exponent + 1e-6).astype(np.int64))

    def tally(self) -> HistogramTally:
        return HistogramTally(self.low, self.high, self._exponent, self._first, self._counts.tolist())

    def merge(self, other: HistogramTally) -> None:
        exponent = max(self._widen(other.low, other.high), other.exponent)
        bins = _coarser(other.first, len(other.counts), exponent - other.exponent)
        self._count(exponent, bins, other.counts)

    def _widen(self, low: float, high: float) -> int:
        """Gives the exponent that the new range needs."""
        self.low, self.high = min(self.low, low), max(self.high, high)
        span = self.high / _FINE_BINS - self.low / _FINE_BINS
        finest = max(span, max(-self.low, self.high) * 1e-11, 1e-300)
        return max(self._exponent, math.ceil(math.log10(finest)))

    def _count(self, exponent: int, bins: NDArray[np.int64], weights: list[float] | None = None) -> None:
        first, last = int(bins.min()), int(bins.max())
        if len(self._counts):
            before = _coarser(self._first, len(self._counts), exponent - self._exponent)
            first, last = min(first, int(before[0])), max(last, int(before[-1]))
        counts = np.bincount(bins - first, weights, last - first + 1).astype(np.float64)
        if len(self._counts):
            counts += np.bincount(before - first, self._counts, len(counts))
        self._counts = counts
        self._first, self._exponent = first, exponent

    def bins(self, narrowest: float) -> list[tuple[float, float, int]]:
        """At most twenty bins, 1, 2 or 5 times a power of ten wide: the start, end and count of each."""
        fine, unit = self._first + np.arange(len(self._counts)), Decimal(10) ** self._exponent
        if self.low == self.high:
            return [(self.low, self.low + 1, int(self._counts.sum()))]
        steps = (factor * 10**power for power in range(19) for factor in (1, 2, 5))
        low, high = self._first, int(fine[-1])
        step = next(s for s in steps if high // s - low // s < _SHOWN_BINS and s * unit >= narrowest)
        first = low // step
        counts = np.bincount(fine // step - first, self._counts)
        edges = [float((first + at) * step * unit) for at in range(len(counts) + 1)]
        edges[0], edges[-1] = max(edges[0], -sys.float_info.max), min(edges[-1], sys.float_info.max)
        return list(zip(edges, edges[1:], map(int, counts.tolist()), strict=False))


def _coarser(first: int, count: int, digits: int) -> NDArray[np.int64]:
    """Where each of a run of bins falls, among bins that are 10**digits times as wide."""
    return (first + np.arange(count, dtype=np.int64)) // np.int64(10 ** min(digits, 18))
