"""The sufficient statistics of least squares."""

from __future__ import annotations

from functools import reduce

import numpy as np
from msgspec import Struct

from models.arrays import Floats, Ints, require_shape
from models.features.design import Design
from models.features.examples import Encoded
from models.summaries.double_double import DoubleDouble, exact_bits
from models.summaries.products import blocks, bordered_square, cross, with_entries

TARGET, CONSTANT, FIRST_TERM = 0, 1, 2
_PRECISE_ROWS = 2048


class Gram(Struct, frozen=True):
    """Σ weight · a aᵀ over the rows, for a = (y, 1, x) - origin.

    Entry (i, j) is uncertain by about rounding[i] · rounding[j]. Sums are merged in double-double precision,
    so rows that were added precisely can be taken out again without a trace.
    """

    sums: DoubleDouble
    rounding: Floats

    def __post_init__(self) -> None:
        size = self.rounding.size
        require_shape("rounding", self.rounding, max(size, FIRST_TERM))
        require_shape("sums", self.sums.high, size, size)
        require_shape("sums", self.sums.low, size, size)

    @classmethod
    def of(cls, origin: Floats, chunk: Encoded, chosen: Ints | None = None) -> Gram:
        """In plain doubles, at the speed of one XᵀX; of the `chosen` rows alone, if any are given."""
        sums = np.zeros((len(origin), len(origin)))
        with np.errstate(over="ignore", invalid="ignore"):
            for span in blocks(chunk.design):
                places = span if chosen is None else chosen[span]
                target = chunk.targets.target[places] - origin[TARGET]
                if not len(target):
                    break
                design, weight = chunk.design.take(places), chunk.targets.weight[places]
                sums += bordered_square(design, origin[FIRST_TERM:], weight, target, 1.0)
        return cls(DoubleDouble.of(sums), np.sqrt(2.0**-52 * sums.diagonal()))

    @classmethod
    def by_fold(cls, origin: Floats, folds: int, chunk: Encoded) -> list[Gram]:
        return [cls.of(origin, chunk, np.flatnonzero(chunk.targets.fold == fold)) for fold in range(folds)]

    @classmethod
    def precise(cls, origin: Floats, chunk: Encoded) -> Gram:
        """To about 27 digits, at some ten times the cost."""
        rows = _PRECISE_ROWS * (1 if chunk.design.sparse is None else 4)
        starts = range(0, max(len(chunk.design), 1), rows)
        with np.errstate(over="ignore", invalid="ignore"):
            parts = (_precise_block(origin, chunk.take(slice(at, at + rows))) for at in starts)
            return reduce(cls.merge, parts)

    @property
    def weight(self) -> float:
        return float(self.sums.high[CONSTANT, CONSTANT])

    @property
    def lengths(self) -> Floats:
        return np.sqrt(np.maximum(self.sums.high.diagonal(), 0))

    @property
    def means(self) -> Floats:
        """From the origin."""
        return np.asarray(self.sums.high[CONSTANT] / self.weight)

    @property
    def variances(self) -> Floats:
        """0 for a column whose spread is no more than rounding."""
        places, totals = np.arange(len(self.rounding)), self.sums[CONSTANT]
        scaled = self.sums[places, places] * self.sums[CONSTANT, CONSTANT] - totals * totals
        squares = scaled.high / self.weight
        return np.where(squares > (4 * self.rounding) ** 2, squares / self.weight, 0.0)

    def merge(self, other: Gram) -> Gram:
        with np.errstate(over="ignore", invalid="ignore"):
            return Gram(self.sums + other.sums, np.hypot(self.rounding, other.rounding))

    def without(self, other: Gram) -> Gram:
        return self.merge(Gram(-other.sums, other.rounding))

    def take(self, places: Ints) -> Gram:
        return Gram(self.sums[np.ix_(places, places)], self.rounding[places])

    def placed(self, places: Ints, size: int) -> Gram:
        """Among `size` columns, of which the others are 0 in every row so far."""
        gram = Gram(DoubleDouble.of(np.zeros((size, size))), np.zeros(size))
        gram.sums[np.ix_(places, places)] = self.sums
        gram.rounding[places] = self.rounding
        return gram

    def mixed(self, sources: Ints, shares: Floats) -> Gram:
        """As if each column had had its share of its source column added to it."""
        rows = self.sums + self.sums[sources] * DoubleDouble.of(shares[:, None])
        sums = rows + rows[:, sources] * DoubleDouble.of(shares)
        return Gram(sums, self.rounding + shares * self.rounding[sources])


def merge_each(left: list[Gram], right: list[Gram]) -> list[Gram]:
    return [one.merge(other) for one, other in zip(left, right, strict=True)]


def _precise_block(origin: Floats, block: Encoded) -> Gram:
    design, weight = block.design, block.targets.weight
    raw = np.column_stack([block.targets.target, np.ones(len(design)), design.dense])
    dense = DoubleDouble.sum_of(raw, -origin[: raw.shape[1]])
    first, second, third, tail = _cut(design, dense, None)
    if (weight == 1).all():
        middle, last = cross(first, second), cross(first, third)
        sums = DoubleDouble.of_slices(
            cross(first, first), middle + middle.T, last + last.T + cross(tail, tail)
        )
    else:
        heavy_first, heavy_second, heavy_third, heavy_tail = _cut(design, dense, weight)
        sums = DoubleDouble.of_slices(
            cross(heavy_first, first),
            cross(heavy_first, second) + cross(heavy_second, first),
            cross(heavy_first, third) + cross(heavy_third, first) + cross(heavy_tail, tail),
        )
    precision = 2.0 ** -(49 + 2 * exact_bits(len(design)))
    return Gram(sums, np.sqrt(precision * sums.high.diagonal()))


def _cut(design: Design, dense: DoubleDouble, weight: Floats | None) -> list[Design]:
    """The four slices of the columns, each row times its weight if there is one."""
    bits, sparse = exact_bits(len(design)), design.sparse
    if weight is not None:
        dense = dense * DoubleDouble.of(weight[:, None])
    dense_slices = dense.cut(np.abs(dense.high).max(axis=0, initial=0), bits)
    if sparse is None:
        return [Design(part) for part in dense_slices]
    entries = DoubleDouble.of(sparse.data)
    if weight is not None:
        entries = DoubleDouble.product_of(sparse.data, np.repeat(weight, np.diff(sparse.indptr)))
    largest = np.zeros(sparse.shape[1])
    np.maximum.at(largest, sparse.indices, np.abs(entries.high))
    sparse_slices = entries.cut(largest[sparse.indices], bits)
    return [Design(d, with_entries(sparse, s)) for d, s in zip(dense_slices, sparse_slices, strict=True)]
