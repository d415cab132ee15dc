"""The held-out errors that a version keeps, for `coverage`."""

import numpy as np

from models.arrays import Floats

ERRORS_KEPT = 5000


def spread_by_weight(errors: Floats, weight: Floats) -> Floats:
    """As many errors, rising, among which each one given recurs in proportion to its weight.

    >>> spread_by_weight(np.array([4.0, 1, 2, 3]), np.array([1.0, 1, 1, 5])).tolist()
    [1.0, 3.0, 3.0, 3.0]
    """
    if not len(errors):
        return errors
    order = errors.argsort()
    reached = (weight[order] / weight.mean()).cumsum()
    return errors[order[np.searchsorted(reached, np.arange(len(errors)) + 0.5)]]
