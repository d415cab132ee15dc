"""The Cholesky factor of a Gram matrix, without the columns that earlier ones determine."""

import numpy as np
import scipy

from models.arrays import Bools, Floats
from models.summaries.double_double import DoubleDouble

# A factor found in doubles has about four digits left when its inverse has entries this large.
_LARGEST_PLAIN_INVERSE = 1e6
_PANEL = 48


def inverse_factor(matrix: DoubleDouble, doubt: Floats) -> tuple[Floats, Bools]:
    """The upper triangular W with WᵀAW = I on the columns that are kept, and which those are.

    A has a diagonal near 1. `doubt` is how much of each column's length may be mere rounding. Column j
    of W combines column j with those before it into a vector of length 1; if their doubts alone could
    add up to that length, the column says nothing of its own, and its row and column of W are 0.
    """
    root = plain_inverse_factor(matrix.high)
    if root is not None:
        sizes = np.abs(root)
        if sizes.max(initial=0) < _LARGEST_PLAIN_INVERSE and (doubt @ sizes < 0.1).all():
            return root, np.ones(len(doubt), bool)
    return _precise_inverse_factor(matrix, doubt)


def plain_inverse_factor(matrix: Floats) -> Floats | None:
    """None unless the matrix is positive definite."""
    if not len(matrix):
        return matrix
    # As the transpose, which is in LAPACK's order, so that no copy has to turn it.
    factor, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=True)
    return None if failed else scipy.linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0].T


def _precise_inverse_factor(matrix: DoubleDouble, doubt: Floats) -> tuple[Floats, Bools]:
    """Rounded to doubles, a factor found in double-double precision is as good as a QR of the rows."""
    size = len(doubt)
    factor, kept = DoubleDouble.of(np.zeros((size, size))), np.zeros(size, bool)
    # The factor in doubles, with 1 on the diagonal of a column that is left out.
    rounded = np.eye(size, order="F")
    for start in range(0, size, _PANEL):
        stop = min(start + _PANEL, size)
        panel = matrix[start:stop, start:] - factor[:start, start:stop].T @ factor[:start, start:]
        for place, column in enumerate(range(start, stop)):
            above = factor.high[:column, column]
            combination = scipy.linalg.solve_triangular(rounded[:column, :column], above, check_finite=False)
            if panel.high[place, place] <= (doubt[column] + np.abs(combination) @ doubt[:column]) ** 2:
                continue
            row = panel[place, place:] * panel[place, place].inverse_root()
            kept[column], factor[column, column:] = True, row
            rounded[: column + 1, column] = factor.high[: column + 1, column]
            below = np.s_[place + 1 :, place + 1 :]
            panel[below] = panel[below] - row[1 : stop - column, None] * row[1:]
    return np.ascontiguousarray(scipy.linalg.lapack.dtrtri(rounded)[0] * kept), kept
