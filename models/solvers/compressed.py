"""A design in the form that compiled loops take."""

from typing import Any, NamedTuple

import numpy as np

from models.arrays import Floats
from models.features.design import Design


class Compressed(NamedTuple):
    """Row i is dense[i], and `values` at `terms` in the places from starts[i] up to starts[i + 1].

    Terms count from the first dense one. The types never vary, so each loop is compiled once, and they are
    unsigned, which spares it the check for a negative index.
    """

    dense: Floats
    values: Floats
    terms: np.ndarray[Any, np.dtype[np.uint32]]
    starts: np.ndarray[Any, np.dtype[np.uint64]]

    @classmethod
    def of(cls, design: Design) -> "Compressed":
        dense, sparse = np.require(design.dense, float, ["C", "W"]), design.sparse
        if sparse is None:
            return cls(dense, np.empty(0), np.empty(0, np.uint32), np.zeros(len(dense) + 1, np.uint64))
        terms = (sparse.indices + dense.shape[1]).astype(np.uint32)
        return cls(dense, np.require(sparse.data, float, ["C", "W"]), terms, sparse.indptr.astype(np.uint64))
