"""From one log probability a class to a score's outputs."""

import numpy as np

from models.arrays import Floats

# How far an impossible class stands below the best one. exp(-1000) is exactly 0 in double precision.
RULED_OUT = 1000.0


def outputs_of(by_class: Floats, positive: int | None) -> Floats:
    """The last axis, unchanged or, for two classes, as the one difference in favour of `positive`."""
    if positive is None:
        return by_class
    return np.asarray(by_class[..., [positive]] - by_class[..., [1 - positive]])
