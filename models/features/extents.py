"""How far each column's numbers reached in the rows that a model learned from, and how often it was empty."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from models.arrays import Floats
from models.features.rows import Rows


class Span(Struct, frozen=True):
    """The least and the greatest of some cells, and how many they are. Dates are in seconds."""

    low: float
    high: float
    cells: int

    def __post_init__(self) -> None:
        if not (self.low <= self.high and self.cells > 0):
            raise ValueError("a span needs cells, and low must not be above high")

    @classmethod
    def of(cls, values: Floats) -> Span | None:
        present = values[~np.isnan(values)]
        return cls(float(present.min()), float(present.max()), len(present)) if len(present) else None


def joined(left: Span | None, right: Span | None) -> Span | None:
    if left is None or right is None:
        return left or right
    return Span(min(left.low, right.low), max(left.high, right.high), left.cells + right.cells)


class Extent(Struct, frozen=True, omit_defaults=True):
    """`below` and `above` are of the cells that feedback brought from outside `trained`. They are kept
    apart, so that forgetting those cells brings the range back."""

    gaps: int = 0
    trained: Span | None = None
    below: Span | None = None
    above: Span | None = None
    # `trained` was judged from the column's spread, for a version stored without it.
    estimated: bool = False

    @property
    def span(self) -> Span | None:
        return joined(self.trained, joined(self.below, self.above))

    def with_rows(self, rows: Rows, column: str, *, forget: bool) -> Extent:
        gaps = int(np.count_nonzero(rows.missing(column)))
        counted = replace(self, gaps=max(0, self.gaps + (-gaps if forget else gaps)))
        if column not in rows.number_names:
            return counted
        values, trained, change = rows.number(column), self.trained, _without if forget else joined
        low, high = (trained.low, trained.high) if trained else (-math.inf, -math.inf)
        if trained:
            inside = int(np.count_nonzero((values >= low) & (values <= high)))
            trained = replace(trained, cells=max(1, trained.cells + (-inside if forget else inside)))
        below = change(self.below, Span.of(values[values < low]))
        above = change(self.above, Span.of(values[values > high]))
        return replace(counted, trained=trained, below=below, above=above)


def _without(span: Span | None, gone: Span | None) -> Span | None:
    if span is None or gone is None:
        return span
    return replace(span, cells=span.cells - gone.cells) if span.cells > gone.cells else None


def measure_extents(rows: Rows) -> dict[str, Extent]:
    """Of the numbers, dates and categories."""
    numbers = rows.numbers
    lows, highs = numbers.min(axis=0, initial=np.inf), numbers.max(axis=0, initial=-np.inf)
    extents = {name: Extent(int(np.count_nonzero(rows.missing(name)))) for name in rows.levels}
    for name, low, high in zip(rows.number_names, lows.tolist(), highs.tolist(), strict=True):
        # The least is NaN if any cell is, so only a column with gaps is read again.
        span = Span(low, high, len(rows)) if low <= high else Span.of(rows.number(name))
        extents[name] = Extent(len(rows) - (span.cells if span else 0), span)
    return extents


def merge_extents(left: Mapping[str, Extent], right: Mapping[str, Extent]) -> dict[str, Extent]:
    """Of two chunks of one training."""
    return {
        name: Extent(extent.gaps + right[name].gaps, joined(extent.trained, right[name].trained))
        for name, extent in left.items()
    }
