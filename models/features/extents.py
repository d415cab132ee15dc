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


def revise_extents(extents: Mapping[str, Extent], rows: Rows, *, forget: bool) -> dict[str, Extent]:
    """After feedback. Forgetting a training row does not narrow `trained`: the next cell in is unknown."""
    sign, change = (-1, _without) if forget else (1, joined)
    measured, revised = measure_extents(rows), {}
    for name, extent in extents.items():
        trained, below, above, sent = extent.trained, extent.below, extent.above, measured[name].trained
        if sent and trained:
            inside = sent.cells
            if sent.low < trained.low or sent.high > trained.high:
                values = rows.number(name)
                lower, higher = values[values < trained.low], values[values > trained.high]
                below, above = change(below, Span.of(lower)), change(above, Span.of(higher))
                inside -= len(lower) + len(higher)
            trained = replace(trained, cells=max(1, trained.cells + sign * inside))
        elif sent and not extent.estimated:
            above = change(above, sent)
        gaps = max(0, extent.gaps + sign * measured[name].gaps)
        revised[name] = Extent(gaps, trained, below, above, extent.estimated)
    return revised


def _without(span: Span | None, gone: Span | None) -> Span | None:
    if span is None or gone is None:
        return span
    return replace(span, cells=span.cells - gone.cells) if span.cells > gone.cells else None


def measure_extents(rows: Rows) -> dict[str, Extent]:
    """Of the numbers, dates and categories."""
    count, width = rows.numbers.shape
    # NumPy reduces a few long rows many times faster than many short ones.
    abreast = math.gcd(count, 64)
    long = rows.numbers.reshape(count // abreast, abreast, width)
    lows, highs = long.min(axis=0, initial=np.inf).min(axis=0), long.max(axis=0, initial=-np.inf).max(axis=0)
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
