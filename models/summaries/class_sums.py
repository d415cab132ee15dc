"""Sums of powers, by class, from rows: fast for a fit, and in twice the precision for feedback."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from models.arrays import Floats, Ints
from models.features.examples import Targets
from models.summaries.double_double import DoubleDouble

# The terms of the rows at some positions, in an array of their own. NaN is a term that is missing.
Load = Callable[[Ints], Floats]

_BLOCK_CELLS = 100_000
_ORIGIN_ROWS = 9


def blocks_by_class(targets: Targets, class_count: int, cells_a_row: int) -> list[tuple[int, Ints]]:
    """Each class's positions, in blocks that stay in the processor's cache, in the order of memory."""
    classes = targets.target.astype(np.min_scalar_type(class_count))
    order = np.argsort(classes, kind="stable")
    ends = np.searchsorted(classes[order], np.arange(class_count), side="right").tolist()
    size = max(_BLOCK_CELLS // max(cells_a_row, 1), 1)
    blocks = (
        (c, order[at : min(at + size, end)])
        for c, (start, end) in enumerate(zip([0, *ends], ends, strict=False))
        for at in range(start, end, size)
    )
    return sorted(blocks, key=lambda block: block[1][0])


def place_origin(origin: Floats, unset: Any, block: Floats) -> None:
    """A middling value of the rows themselves: no outlier, and exactly the value of a constant term."""
    if not unset.any():
        return
    head = np.sort(block[:_ORIGIN_ROWS], axis=0)
    present = np.count_nonzero(~np.isnan(head), axis=0)
    middle = head[present // 2, np.arange(len(origin))]
    if not present.all():
        middle = np.where(present > 0, middle, np.fmin.reduce(block, axis=0))
    origin[unset] = np.nan_to_num(middle[unset], posinf=np.inf, neginf=-np.inf)


def power_sums(offsets: Floats, weight: Floats, unweighted: bool) -> Floats:
    """3 × terms: the weighted sums of the powers 0, 1 and 2, over the cells that are present."""
    # For so small a result, `@` would hold the interpreter's lock, and `dot` does not.
    first = np.dot(weight, offsets)
    total = np.full(len(first), weight.sum())
    if np.isnan(first).any():
        present = ~np.isnan(offsets)
        offsets = np.where(present, offsets, 0)
        total, first = np.dot(weight, present), np.dot(weight, offsets)
    second = np.einsum("ij,ij->j", offsets, offsets) if unweighted else np.dot(weight, offsets * offsets)
    return np.array([total, first, second])


def power_entries(offsets: Floats, weight: Floats) -> Floats:
    """rows × 3 × terms: what `power_sums` adds up."""
    present = ~np.isnan(offsets)
    offsets = np.where(present, offsets, 0)
    powers: Floats = np.stack([present, offsets, offsets * offsets], axis=1)
    return powers * weight[:, None, None]


def add_exactly(total: Floats, entries: Floats) -> None:
    """Add along the first axis of `entries` into `total`, which is a sum and what rounding took from it.

    >>> total = np.zeros((2, 1))
    >>> for entry in (1.0, 1e20, -1e20):
    ...     add_exactly(total, np.array([[entry]]))
    >>> total[0]
    array([1.])
    """
    # Rounded to one grid, the entries add up without error, and what is left of them is tiny.
    grid = np.ldexp(2.0, np.frexp(np.abs(entries).sum(axis=0))[1])
    coarse = (entries + grid) - grid
    leading = DoubleDouble.sum_of(total[0], coarse.sum(axis=0))
    whole = DoubleDouble.sum_of(leading.high, (entries - coarse).sum(axis=0) + leading.low + total[1])
    total[0], total[1] = whole.high, whole.low
