"""The array types of the core."""

from typing import Any

import numpy as np

Floats = np.ndarray[Any, np.dtype[np.float64]]
Ints = np.ndarray[Any, np.dtype[np.signedinteger[Any]]]
Bools = np.ndarray[Any, np.dtype[np.bool_]]
# A scipy.sparse.csr_array. SciPy is untyped, and loaded only where it is used.
Sparse = Any


def require_shape(name: str, array: np.ndarray[Any, Any], *shape: int) -> None:
    """Stored parts check their own arrays, because an imported model is untrusted."""
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape} where {shape} is needed")
