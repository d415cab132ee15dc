"""SMO's inner loop, compiled.

A search for the largest of some doubles does not compile to vector instructions, but one for the largest
integer does. So each candidate becomes an integer that sorts like its value and ends in its row.
"""

from typing import Any

import numpy as np

from models.arrays import Floats
from models.compiled import compiled

# It has room for a working set of 16,384 rows.
_ROW_BITS = (1 << 14) - 1
_LOWEST = -(1 << 63)


@compiled(inline="always")
def _rank(value: float, row: int) -> Any:
    bits = np.float64(value).view(np.int64)
    return (bits ^ ((bits >> 63) & ~_LOWEST)) & ~_ROW_BITS | row


@compiled(error_model="numpy", fastmath={"contract"})
def take_pair_steps(
    gram: Any, dual: Floats, slack: Floats, low: Floats, high: Floats, enough: float, most_steps: int
) -> int:
    """Raise one dual and lower another until no pair's slack differs by more than `enough`.

    The pair is that of Fan, Chen and Lin (2005): the worst row, and the partner that gains most.
    `dual` and `slack` are changed in place. Returns the steps taken.
    """
    size = len(dual)
    # Added to a row's slack, these rule it out where its dual cannot rise, or cannot fall.
    diagonal, no_rise, no_fall = np.empty(size), np.empty(size), np.empty(size)
    for row in range(size):
        diagonal[row] = gram[row, row]
        no_rise[row] = 0.0 if dual[row] < high[row] else -np.inf
        no_fall[row] = 0.0 if dual[row] > low[row] else np.inf
    rising, falling, move = 0, 0, 0.0
    for step in range(most_steps + 1):
        raised, lowered, worst = gram[rising], gram[falling], _LOWEST
        for row in range(size):
            left = slack[row] - move * (np.float64(raised[row]) - np.float64(lowered[row]))
            slack[row] = left
            worst = max(worst, _rank(left + no_rise[row], row))
        rising = worst & _ROW_BITS
        raised, top, own = gram[rising], slack[rising] + no_rise[rising], diagonal[rising]
        best, violators = _LOWEST, 0
        for row in range(size):
            apart = top - (slack[row] + no_fall[row])
            violators += apart > enough
            curvature = max(own + diagonal[row] - 2.0 * raised[row], 1e-200)
            best = max(best, _rank(apart * abs(apart) / curvature, row))
        if violators == 0 or step == most_steps:
            return step
        falling = best & _ROW_BITS
        curvature = max(own + diagonal[falling] - 2.0 * raised[falling], 1e-200)
        above, below = high[rising] - dual[rising], dual[falling] - low[falling]
        move = min((top - slack[falling]) / curvature, above, below)
        dual[rising] = high[rising] if move == above else dual[rising] + move
        dual[falling] = low[falling] if move == below else dual[falling] - move
        for row in (rising, falling):
            no_rise[row] = 0.0 if dual[row] < high[row] else -np.inf
            no_fall[row] = 0.0 if dual[row] > low[row] else np.inf
    return most_steps
