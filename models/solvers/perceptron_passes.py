"""The perceptron's loops over rows, compiled."""

from typing import Any

import numpy as np

from models.arrays import Floats, Ints
from models.compiled import compiled
from models.solvers.compressed import Compressed
from models.solvers.row_loops import add_row, dot_row, prefetch_row

_AHEAD = 6
Bits = np.ndarray[Any, np.dtype[np.uint64]]


@compiled(fastmath={"reassoc", "contract"})
def linear_pass(
    x: Compressed,
    rows: Ints,
    classes: Ints,
    steps: Floats,
    length: int,
    starts: Ints,
    favoured: int,
    tie: float,
    weights: Floats,
    lag: Floats,
    clock: float,
) -> tuple[float, float]:
    """Whenever y·wᵀx ≤ 0, w += y·x. The last weight is that of the constant 1.

    `lag` sums each update times the clock, so that the mean of w over time is w - lag / clock. It is empty
    where no mean is wanted. Returns the updates made, and the clock.
    """
    updates = 0.0
    for start in starts:
        for visit in range(start, min(start + length, len(rows))):
            prefetch_row(x, rows[min(visit + _AHEAD, len(rows) - 1)])
            row, step = rows[visit], steps[visit]
            sign = 1.0 if classes[visit] == favoured else -1.0
            if sign * (dot_row(x, row, weights) + weights[-1]) <= tie:
                add_row(x, row, sign * step, weights)
                weights[-1] += sign * step
                if len(lag):
                    add_row(x, row, sign * step * clock, lag)
                    lag[-1] += sign * step * clock
                updates += step
            clock += step
    return updates, clock


@compiled()
def kernel_pass(
    gram: Floats, places: Ints, signs: Floats, steps: Floats, tie: float, scores: Floats
) -> Floats:
    """The same rule on a block of visits, to the rows at `places` of `gram` and `scores`. Adding y·φ(x)
    to w adds y·(K(x, ·) + 1) to every score. Returns each visit's signed step, 0 where it made no mistake."""
    taken = np.empty(len(signs))
    for visit in range(len(signs)):
        place = places[visit]
        taken[visit] = signs[visit] * steps[visit] if signs[visit] * scores[place] <= tie else 0.0
        if taken[visit]:
            for other in range(len(scores)):
                scores[other] += taken[visit] * (gram[place, other] + 1)
    return taken


@compiled()
def hash_numbers(bits: Bits, keys: Bits) -> Bits:
    """A hash of each row of doubles, whatever its columns' order. Every NaN is alike, and so is every 0."""
    hashes = np.empty(len(bits), np.uint64)
    for row in range(len(bits)):
        total = np.uint64(0)
        for column in range(len(keys)):
            value = bits[row, column]
            size = min(value & np.uint64(0x7FFFFFFFFFFFFFFF), np.uint64(0x7FF0000000000000))
            if size == 0 or size == np.uint64(0x7FF0000000000000):
                value = size
            total += (value ^ value >> np.uint64(32)) * keys[column]
        hashes[row] = total
    return hashes
