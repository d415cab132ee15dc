"""Arithmetic in about twice the precision of a double, for sums whose leading digits cancel."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from models.arrays import Floats


class DoubleDouble(Struct, frozen=True):
    """An array whose entries are `high + low`, where `high` is that sum rounded to a double.

    >>> big = DoubleDouble.of(np.array([1e20]))
    >>> (big + DoubleDouble.of(np.array([1.0])) - big).high
    array([1.])
    """

    high: Floats
    low: Floats

    @classmethod
    def of(cls, values: Floats) -> DoubleDouble:
        return cls(values, np.zeros_like(values))

    @classmethod
    def sum_of(cls, left: Floats, right: Floats) -> DoubleDouble:
        """Knuth's error-free sum."""
        high = left + right
        moved = high - left
        return cls(high, (left - (high - moved)) + (right - moved))

    @classmethod
    def product_of(cls, left: Floats, right: Floats) -> DoubleDouble:
        """Dekker's error-free product."""
        (a, b), (c, d), high = _halves(left), _halves(right), left * right
        return cls(high, ((a * c - high) + a * d + b * c) + b * d)

    @property
    def T(self) -> DoubleDouble:
        return DoubleDouble(self.high.T, self.low.T)

    def __getitem__(self, places: Any) -> DoubleDouble:
        return DoubleDouble(self.high[places], self.low[places])

    def __setitem__(self, places: Any, values: DoubleDouble) -> None:
        self.high[places], self.low[places] = values.high, values.low

    def __neg__(self) -> DoubleDouble:
        return DoubleDouble(-self.high, -self.low)

    def __add__(self, other: DoubleDouble) -> DoubleDouble:
        leading = DoubleDouble.sum_of(self.high, other.high)
        return DoubleDouble.sum_of(leading.high, leading.low + (self.low + other.low))

    def __sub__(self, other: DoubleDouble) -> DoubleDouble:
        return self + -other

    def __mul__(self, other: DoubleDouble) -> DoubleDouble:
        leading = DoubleDouble.product_of(self.high, other.high)
        return DoubleDouble.sum_of(
            leading.high, leading.low + (self.high * other.low + self.low * other.high)
        )

    def __matmul__(self, other: DoubleDouble) -> DoubleDouble:
        """Precise relative to the largest entry in each row of the left and each column of the right."""
        bits = exact_bits(len(other.high))
        left = self.cut(np.abs(self.high).max(axis=-1, initial=0, keepdims=True), bits)
        right = other.cut(np.abs(other.high).max(axis=0, initial=0), bits)
        return DoubleDouble.of_slices(
            left.first @ right.first,
            left.first @ right.second + left.second @ right.first,
            left.first @ right.third + left.third @ right.first + left.tail @ right.tail,
        )

    @classmethod
    def of_slices(cls, first: Floats, second: Floats, third: Floats) -> DoubleDouble:
        """The sum of three parts, each far smaller than the one before."""
        leading = cls.sum_of(first, second)
        return cls.sum_of(leading.high, leading.low + third)

    def scaled(self, powers_of_two: Floats) -> DoubleDouble:
        return DoubleDouble(self.high * powers_of_two, self.low * powers_of_two)

    def inverse_root(self) -> DoubleDouble:
        """1 / √x, by one Newton step from the double's own."""
        guess = 1 / np.sqrt(self.high)
        excess = self * DoubleDouble.product_of(guess, guess)
        return DoubleDouble.sum_of(guess, guess * ((1 - excess.high) - excess.low) / 2)

    def cut(self, largest: Floats, bits: int) -> Slices:
        """Ozaki's splitting. `largest` bounds the size of the entries that will be summed together."""
        grid = np.ldexp(1.5, np.frexp(largest)[1] + 52 - bits)
        first = (self.high + grid) - grid
        rest = self.high - first
        grid = np.ldexp(grid, -bits)
        second = (rest + grid) - grid
        return Slices(first, second, (rest - second) + self.low, rest + self.low)


class Slices(NamedTuple):
    """first + second + third, and `tail` for the last two together.

    The first two have so few bits that BLAS multiplies and adds them without rounding.
    """

    first: Floats
    second: Floats
    third: Floats
    tail: Floats


def exact_bits(count: int) -> int:
    """The most bits that factors may have for a sum of `count` products to be exact."""
    return (53 - (count - 1).bit_length()) // 2


def _halves(values: Floats) -> tuple[Floats, Floats]:
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high
