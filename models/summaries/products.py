"""Products of a design with itself, which leave its sparse terms sparse.

They use np.dot, which lets other threads run; @ does so only when its result is large.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from models.arrays import Floats, Sparse
from models.features.design import Design

_CACHED_CELLS = 250_000


def blocks(design: Design, cells: int = _CACHED_CELLS) -> Iterator[slice]:
    """Runs of rows that stay in the processor's cache while they are worked on."""
    rows = max(cells // (design.dense.shape[1] + 2), 512) if design.sparse is None else 32_768
    return (slice(start, start + rows) for start in range(0, len(design), rows))


def with_leading(design: Design, origin: Floats, *columns: Floats | float) -> Design:
    """The given columns, then the terms measured from `origin`, which is 0 for the sparse ones."""
    split = design.dense.shape[1]
    dense = np.empty((len(design), len(columns) + split))
    for place, column in enumerate(columns):
        dense[:, place] = column
    np.subtract(design.dense, origin[:split], out=dense[:, len(columns) :])
    return Design(dense, design.sparse)


def with_entries(sparse: Sparse, entries: Floats) -> Sparse:
    return scipy.sparse.csr_array((entries, sparse.indices, sparse.indptr), shape=sparse.shape)


def cross(left: Design, right: Design) -> Floats:
    """LᵀR, for two designs with the same terms."""
    dense: Floats = np.dot(left.dense.T, right.dense)
    if left.sparse is None or right.sparse is None:
        return dense
    lower = left.sparse.T @ right.dense
    upper = lower if left is right else right.sparse.T @ left.dense
    return np.block([[dense, upper.T], [lower, (left.sparse.T @ right.sparse).toarray()]])


def scaled_rows(design: Design, factors: Floats) -> Design:
    sparse = design.sparse
    if sparse is not None:
        sparse = with_entries(sparse, sparse.data * np.repeat(factors, np.diff(sparse.indptr)))
    return Design(design.dense * factors[:, None], sparse)


def squared(design: Design) -> Design:
    """Entry by entry."""
    return Design(design.dense**2, None if design.sparse is None else design.sparse.power(2))


def weighted_square(design: Design, weight: Floats) -> Floats:
    """XᵀWX, for weights that are not negative."""
    if not (weight == 1).all():
        design = scaled_rows(design, np.sqrt(weight))
    return cross(design, design)


def bordered_square(design: Design, origin: Floats, weight: Floats, *columns: Floats | float) -> Floats:
    """The `weighted_square` of `with_leading`, without a copy of rows that need no centring."""
    if design.sparse is not None or design.dense.size < _CACHED_CELLS / 16 or origin.any():
        return weighted_square(with_leading(design, origin, *columns), weight)
    dense, border = design.dense, np.empty((len(columns), len(design)))
    for place, column in enumerate(columns):
        border[place] = column
    if not (weight == 1).all():
        root = np.sqrt(weight)
        dense, border = dense * root[:, None], border * root
    count = len(columns)
    square = np.empty((count + design.width, count + design.width))
    square[count:, count:], square[:count, :count] = np.dot(dense.T, dense), np.dot(border, border.T)
    square[:count, count:] = [np.dot(column, dense) for column in border]
    square[count:, :count] = square[:count, count:].T
    return square
