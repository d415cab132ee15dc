"""Kernels, evaluated a block at a time: the matrix of all pairs of rows is never held."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import scipy
from msgspec import Struct

from models.arrays import Floats, Ints
from models.chunks import on_threads
from models.features.design import Design

MOST_DEGREE = 20
# A block of this many kernel values stays in a core's cache. Sparse products want fewer, larger calls.
_DENSE_BLOCK, _SPARSE_BLOCK = 1 << 16, 1 << 20
_VALUES_A_TASK = 1 << 20
# Past this γ‖z‖², expanding ‖x - z‖² into three products would cancel too many digits.
_MOST_REACH = 1e5


class Kernel(Struct, frozen=True):
    """K(x, z) = curve(argument), where the argument is a sum over the terms.

    polynomial: (γ xᵀz + coef0) ^ degree.   rbf: exp(-γ ‖x - z‖²).
    """

    kind: Literal["polynomial", "rbf"]
    gamma: float
    degree: int = 1
    coef0: float = 0.0

    def __post_init__(self) -> None:
        if not (0 < self.gamma < np.inf and 1 <= self.degree <= MOST_DEGREE and 0 <= self.coef0 < np.inf):
            raise ValueError("gamma, degree or coef0 is out of range")

    def curve(self, argument: Floats) -> Floats:
        """It may overwrite `argument`."""
        if self.kind == "rbf":
            return np.exp(argument, out=argument)
        power = argument.copy()
        for _ in range(self.degree - 1):
            power *= argument
        return power

    def slope(self, start: Floats, end: Floats) -> Floats:
        """(curve(end) - curve(start)) / (end - start), without cancellation where the two are close."""
        if self.kind == "rbf":
            apart = np.maximum(np.abs(end - start), 1e-300)
            return np.asarray(np.exp(np.maximum(start, end)) * -np.expm1(-apart) / apart)
        slope = np.ones_like(end)
        for power in range(1, self.degree):
            slope = slope * end + start**power
        return slope

    def diagonal(self, design: Design) -> Floats:
        """K(x, x) of each row."""
        if self.kind == "rbf":
            return np.ones(len(design))
        return self.curve(self.gamma * squared_lengths(design) + self.coef0)


def squared_lengths(design: Design) -> Floats:
    lengths: Floats = np.einsum("ij,ij->i", design.dense, design.dense)
    return lengths if design.sparse is None else lengths + design.sparse.power(2).sum(axis=1)


@dataclass(frozen=True, slots=True)
class Points:
    """Rows laid out so that one matrix product gives a kernel's arguments.

    The dense terms are followed by a 1 and the row's squared length. For the RBF kernel, which sees only
    differences, they are measured from a centre that all the points to be compared must share.
    """

    kernel: Kernel
    padded: Design
    # A fit uses compiled code, which a process that only predicts must not load.
    compiled: bool

    @classmethod
    def of(cls, kernel: Kernel, design: Design, centre: Floats, *, compiled: bool = True) -> Points:
        if kernel.kind == "rbf":
            design = Design(design.dense - centre, design.sparse)
        dense = np.column_stack([design.dense, np.ones(len(design)), squared_lengths(design)])
        return cls(kernel, Design(np.ascontiguousarray(dense), design.sparse), compiled)

    def __len__(self) -> int:
        return len(self.padded)

    def take(self, positions: Ints | slice) -> Points:
        return Points(self.kernel, self.padded.take(positions), self.compiled)

    def columns(self) -> Columns:
        gamma, dense = self.kernel.gamma, self.padded.dense
        factor = 2 * gamma if self.kernel.kind == "rbf" else gamma
        across = np.multiply(dense.T, factor, order="C")
        if self.kernel.kind == "rbf":
            across[-2], across[-1] = -gamma * dense[:, -1], -gamma
        else:
            across[-2], across[-1] = self.kernel.coef0, 0.0
        sparse = None if self.padded.sparse is None else (factor * self.padded.sparse.T).tocsr()
        far = self.kernel.kind == "rbf" and bool(gamma * dense[:, -1].max(initial=0) > _MOST_REACH)
        return Columns(self, Design(across, sparse), far)


@dataclass(frozen=True, slots=True)
class Columns:
    """The points z of K(x, z), transposed and scaled once for many products."""

    points: Points
    across: Design
    far: bool

    @property
    def block_rows(self) -> int:
        block = _DENSE_BLOCK if self.across.sparse is None else _SPARSE_BLOCK
        return max(16, block // max(1, len(self.points)))

    def arguments(self, rows: Points) -> Floats:
        """rows × these points."""
        arguments = self._distant(rows) if self.far else rows.padded.dense @ self.across.dense
        if rows.padded.sparse is not None:
            arguments += (rows.padded.sparse @ self.across.sparse).toarray()
        return arguments

    def _distant(self, rows: Points) -> Floats:
        left, right = rows.padded, self.points.padded
        squares: Floats = scipy.spatial.distance.cdist(left.dense[:, :-2], right.dense[:, :-2], "sqeuclidean")
        if left.sparse is not None and right.sparse is not None:
            squares += left.sparse.power(2).sum(axis=1)[:, None] + right.sparse.power(2).sum(axis=1)
        return -rows.kernel.gamma * squares

    def values(self, rows: Points) -> Floats:
        arguments = self.arguments(rows)
        if rows.kernel.kind != "rbf" or not rows.compiled:
            return rows.kernel.curve(arguments)
        from models.solvers.exponential import exponentiate

        exponentiate(values := arguments.ravel())
        return values.reshape(arguments.shape)

    def times(self, rows: Points, weights: Floats) -> Floats:
        """K(rows, these points) @ weights, in bounded memory."""
        step = self.block_rows
        product = np.empty((len(rows), *weights.shape[1:]))
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(rows), step):
                span = slice(start, start + step)
                # np.dot, unlike @, lets other threads run even when its result is small.
                product[span] = np.dot(self.values(rows.take(span) if len(rows) > step else rows), weights)
        return product


def kernel_sums(rows: Points, points: Points, weights: Floats) -> Floats:
    """Σⱼ weightsⱼ K(row, pointsⱼ) for each row, on all cores. Points of weight 0 cost nothing."""
    used = np.flatnonzero(weights)
    if not (len(used) and len(rows)):
        return np.zeros(len(rows))
    columns = points.take(used).columns()
    pieces = [rows.take(slice(*span)) for span in _task_bounds(len(rows), len(used))]
    return np.concatenate([*on_threads([partial(columns.times, piece, weights[used]) for piece in pieces])])


def fill_gram(points: Points, gram: np.ndarray[Any, Any]) -> None:
    """Write K(points, points) into `gram`, which may be of single precision."""
    columns = points.columns()
    step = columns.block_rows

    def fill(first: int, last: int) -> None:
        for start in range(first, last, step):
            span = slice(start, min(start + step, last))
            gram[span] = columns.values(points.take(span))

    bounds = _task_bounds(len(points), len(points))
    list(on_threads([partial(fill, *span) for span in bounds]))


def _task_bounds(rows: int, columns: int) -> list[tuple[int, int]]:
    tasks = min(8, 2 * (rows * columns // _VALUES_A_TASK)) or 1
    return list(pairwise(rows * task // tasks for task in range(tasks + 1)))
