"""exp, compiled to vector instructions. NumPy's takes one double at a time unless the CPU has AVX-512."""

from math import factorial, log

import numpy as np

from models.arrays import Floats
from models.compiled import compiled

# Taylor's series of 2^r. For |r| ≤ 1/2 what is left out is under 2e-16.
_SERIES = tuple(log(2) ** power / factorial(power) for power in range(12, -1, -1))
_LOG2_E = 1 / log(2)
# Added to a whole number k, this leaves the exponent field of 2^k in the lowest bits.
_EXPONENT_BIAS = 2.0**52 + 1023


@compiled(fastmath={"contract", "nnan"})
def exponentiate(values: Floats) -> None:
    """In place, for a vector of values up to about 0. Nothing comes out under 2^-500, lest products of
    the results be subnormal, which is slow."""
    for place in range(len(values)):
        power = max(values[place] * _LOG2_E, -500.0)
        whole = np.floor(power + 0.5)
        series = 0.0
        for coefficient in _SERIES:
            series = series * (power - whole) + coefficient
        bits = np.float64(whole + _EXPONENT_BIAS).view(np.int64) << 52
        values[place] = series * np.int64(bits).view(np.float64)
