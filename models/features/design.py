"""The matrix that a learner sees: dense terms first, then sparse ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from models.arrays import Floats, Ints, Sparse


@dataclass(frozen=True, slots=True)
class Design:
    """`dense` may be the rows' own array: do not write to it."""

    dense: Floats
    sparse: Sparse | None = None

    @classmethod
    def stack(cls, designs: Sequence[Design]) -> Design:
        if len(designs) == 1:
            return designs[0]
        dense = np.concatenate([design.dense for design in designs])
        if designs[0].sparse is None:
            return cls(dense)
        return cls(dense, scipy.sparse.vstack([design.sparse for design in designs], format="csr"))

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return int(self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1]))

    @property
    def nbytes(self) -> int:
        return int(self.dense.nbytes + (0 if self.sparse is None else 16 * self.sparse.nnz))

    def take(self, positions: Ints | slice) -> Design:
        dense = self.dense[positions] if isinstance(positions, slice) else self.dense.take(positions, axis=0)
        return Design(dense, None if self.sparse is None else self.sparse[positions])

    def times(self, weights: Floats) -> Floats:
        """X W, for a vector or a matrix W."""
        split = self.dense.shape[1]
        if self.sparse is None:
            return self.dense @ weights
        product: Floats = self.sparse @ weights[split:]
        return product + self.dense @ weights[:split] if split else product

    def transposed_times(self, residuals: Floats) -> Floats:
        """Xᵀ R, for a vector or a matrix R."""
        # Unlike @, np.dot lets go of the GIL even when the result is small.
        dense: Floats = np.dot(self.dense.T, residuals)
        if self.sparse is None:
            return dense
        return np.concatenate([dense, self.sparse.T @ residuals])

    def to_dense(self) -> Floats:
        return self.dense if self.sparse is None else np.hstack([self.dense, self.sparse.toarray()])

    def to_sparse(self) -> Sparse:
        dense = scipy.sparse.csr_array(self.dense)
        return dense if self.sparse is None else scipy.sparse.hstack([dense, self.sparse], format="csr")
