"""A weighted sum of the kernel between a row and stored training rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy
from msgspec import Struct

from models.arrays import Floats, Ints, Sparse, require_shape
from models.features.design import Design
from models.features.encoder import Encoder
from models.features.part import RowNotice
from models.features.rows import Rows
from models.links import Link
from models.scores.explanation import Explanation, WordShares
from models.solvers.kernels import Columns, Kernel, Points

# How many numbers one working array may hold, whatever the size of the batch.
_BLOCK = 1 << 19


class SparseTerms(Struct, frozen=True):
    """Compressed rows: row i has `values` at `terms`, in the places from starts[i] up to starts[i + 1]."""

    values: Floats
    terms: Ints
    starts: Ints

    @classmethod
    def of(cls, matrix: Sparse) -> SparseTerms:
        return cls(matrix.data, matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64))

    def check(self, rows: int, width: int) -> None:
        require_shape("starts", self.starts, rows + 1)
        require_shape("values", self.values, int(self.starts[-1]))
        require_shape("terms", self.terms, len(self.values))
        if not self.terms.dtype.kind == self.starts.dtype.kind == "i":
            raise ValueError("terms and starts must be whole numbers")
        if self.starts[0] != 0 or (self.starts[1:] < self.starts[:-1]).any():
            raise ValueError("starts must rise from 0")
        if ((self.terms < 0) | (self.terms >= width)).any():
            raise ValueError("a support vector names a term that the encoder lacks")


class KernelScore(Struct, frozen=True, dict=True, tag="kernel", tag_field="shape"):
    """score = bias + Σᵢ weightsᵢ K(x, zᵢ), with x as `encoder.standardized` gives it.

    The support vectors zᵢ are the rows of `dense` (flattened) beside those of `sparse`.
    `weights` is support vectors × outputs.
    """

    link: ClassVar[Link] = "identity"

    encoder: Encoder
    kernel: Kernel
    dense: Floats
    sparse: SparseTerms | None
    weights: Floats
    bias: Floats

    def __post_init__(self) -> None:
        count = len(self.weights) if self.weights.ndim else 0
        require_shape("bias", self.bias, self.bias.size)
        require_shape("weights", self.weights, max(count, 1), self.bias.size)
        require_shape("dense", self.dense, count * self._split)
        if (self.sparse is not None) != bool(self.encoder.sparse):
            raise ValueError("the support vectors' sparse terms do not match the encoder")
        if self.sparse is not None:
            self.sparse.check(count, self.encoder.width - self._split)

    @classmethod
    def of(
        cls, encoder: Encoder, kernel: Kernel, support: Design, weights: Floats, bias: Floats
    ) -> KernelScore:
        sparse = None if support.sparse is None else SparseTerms.of(support.sparse)
        return cls(encoder, kernel, support.dense.flatten(), sparse, np.ascontiguousarray(weights), bias)

    @property
    def outputs(self) -> int:
        return len(self.bias)

    @property
    def _split(self) -> int:
        return sum(part.width for part in self.encoder.dense)

    @cached_property
    def _support(self) -> Design:
        dense = self.dense.reshape(len(self.weights), self._split)
        if self.sparse is None:
            return Design(dense)
        entries = (self.sparse.values, self.sparse.terms, self.sparse.starts)
        return Design(dense, scipy.sparse.csr_array(entries, (len(dense), self.encoder.width - self._split)))

    @cached_property
    def _typical(self) -> Floats:
        return (self.encoder.typical - self.encoder.shift) / self.encoder.scale

    @cached_property
    def _columns(self) -> Columns:
        return self._points(self._support).columns()

    @cached_property
    def _typical_arguments(self) -> Floats:
        dense, rest = np.hsplit(self._typical[None], [self._split])
        sparse = None if self.sparse is None else scipy.sparse.csr_array(rest)
        return self._columns.arguments(self._points(Design(dense, sparse)))

    def _points(self, design: Design) -> Points:
        return Points.of(self.kernel, design, self._typical[: self._split], compiled=False)

    def _blocks(self, rows: Rows, width: int) -> Iterator[tuple[Ints, Design]]:
        step = max(1, _BLOCK // max(1, width))
        for start in range(0, max(1, len(rows)), step):
            block = np.arange(start, min(start + step, len(rows)))
            yield block, self.encoder.standardized(rows.take(block) if len(rows) > step else rows)

    def scores(self, rows: Rows) -> Floats:
        scores = np.empty((len(rows), self.outputs))
        for block, design in self._blocks(rows, self._split):
            scores[block] = self._columns.times(self._points(design), self.weights) + self.bias
        return scores

    def kernel_values(self, row: Rows) -> Floats:
        """K(x, zᵢ) of one row, for each support vector."""
        return np.ravel(self._columns.values(self._points(self.encoder.standardized(row))))

    def pull(self) -> Floats:
        """terms × outputs: Σᵢ weightsᵢ zᵢ, which under a linear kernel would be the terms' weights."""
        return self._support.transposed_times(self.weights)

    def doubts(self, rows: Rows) -> Iterator[RowNotice]:
        return self.encoder.doubts(rows)

    def explain(self, rows: Rows, output: Ints) -> Explanation:
        """The base is the typical row's score. From that row to this one each K(x, zᵢ) changes, and the
        change is shared among the terms in proportion to how far each moved the kernel's argument."""
        base = self.bias + self.kernel.curve(self._typical_arguments.copy())[0] @ self.weights
        by_column: dict[str, list[Floats]] = {}
        by_word: dict[str, list[Sparse]] = {}
        for block, design in self._blocks(rows, max(self.encoder.width, len(self.weights))):
            shares = self._shares(design, output[block])
            piece = Explanation(base[output[block]])
            for part, span in self.encoder.spans:
                piece.add_terms(part, shares[:, span])
                if part.vocabulary is not None:
                    by_word.setdefault(part.columns[0], []).append(scipy.sparse.csr_array(shares[:, span]))
            for column, contribution in piece.by_column.items():
                by_column.setdefault(column, []).append(contribution)
        words = {
            part.columns[0]: WordShares(
                *part.by_word(rows, scipy.sparse.vstack(by_word[part.columns[0]], format="csr"))
            )
            for part in self.encoder.sparse
            if part.vocabulary is not None
        }
        return Explanation(base[output], {name: np.concatenate(by_column[name]) for name in by_column}, words)

    def _shares(self, design: Design, output: Ints) -> Floats:
        """rows × terms."""
        arguments = self._columns.arguments(self._points(design))
        slopes = self.kernel.slope(self._typical_arguments, arguments) * self.weights.T[output]
        moved = design.to_dense() - self._typical
        pull = self._support.transposed_times(slopes.T).T
        if self.kernel.kind == "rbf":
            pull = 2 * pull - slopes.sum(axis=1, keepdims=True) * (moved + 2 * self._typical)
        return self.kernel.gamma * moved * pull
