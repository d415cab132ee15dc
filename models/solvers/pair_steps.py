"""SMO's inner loop, compiled."""

import numpy as np
from numba import njit

from models.arrays import Floats


@njit(cache=True, nogil=True, error_model="numpy")
def take_pair_steps(
    gram: Floats, dual: Floats, slack: Floats, low: Floats, high: Floats, enough: float, most_steps: int
) -> int:
    """Raise one dual and lower another until no pair's slack differs by more than `enough`.

    The pair is that of Fan, Chen and Lin (2005): the worst row, and the partner that gains most.
    `dual` and `slack` are changed in place. Returns the steps taken.
    """
    size = len(dual)
    diagonal, gains = np.empty(size), np.empty(size)
    for row in range(size):
        diagonal[row] = gram[row, row]
    for step in range(most_steps):
        rising, top, bottom = 0, -np.inf, np.inf
        for row in range(size):
            can_rise = slack[row] if dual[row] < high[row] else -np.inf
            can_fall = slack[row] if dual[row] > low[row] else np.inf
            if can_rise > top:
                rising, top = row, can_rise
            if can_fall < bottom:
                bottom = can_fall
        if not top - bottom > enough:
            return step
        for row in range(size):
            apart = top - slack[row]
            curvature = max(diagonal[rising] + diagonal[row] - 2 * gram[rising, row], 1e-300)
            gains[row] = apart * abs(apart) / curvature if dual[row] > low[row] else -1.0
        falling, best = 0, -np.inf
        for row in range(size):
            if gains[row] > best:
                falling, best = row, gains[row]
        curvature = max(diagonal[rising] + diagonal[falling] - 2 * gram[rising, falling], 1e-300)
        above, below = high[rising] - dual[rising], dual[falling] - low[falling]
        move = min((top - slack[falling]) / curvature, above, below)
        dual[rising] = high[rising] if move == above else dual[rising] + move
        dual[falling] = low[falling] if move == below else dual[falling] - move
        for row in range(size):
            slack[row] -= move * (gram[rising, row] - gram[falling, row])
    return most_steps
