"""Training rows, laid out once for whichever SVM solver suits them, and then solved for any signs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from models.arrays import Floats
from models.features.design import Design
from models.solvers.compressed import Compressed
from models.solvers.dual_descent import solve_by_dual_descent
from models.solvers.hinge import Hinge, Separator
from models.solvers.interior_point import KinkedLoss
from models.solvers.kernels import Kernel, Points, squared_lengths
from models.solvers.screening import minimise_screened
from models.solvers.smo import solve_by_smo

Progress = Callable[[float], None]

MOST_DENSE_TERMS = 1000
# Sparse rows are made dense while rows × terms² stays under this.
_SMALL_PROBLEM = 3e7


class DenseSpace:
    """Few terms: the interior-point method, which no scaling of the columns slows down."""

    # `thinnest` is the least margin that a solver can tell from none, as a share of the rows' `radius`.
    thinnest = 1e-9

    def __init__(self, design: Design, tied: bool) -> None:
        dense = design.to_dense()
        self._centre = np.zeros(design.width) if tied else dense.mean(axis=0)
        self._x = np.ones((len(dense), design.width + 1))
        np.subtract(dense, self._centre, out=self._x[:, :-1])
        self.radius = _radius(squared_lengths(Design(self._x[:, :-1])) + tied)

    def solve(self, problem: Hinge, progress: Progress) -> Separator:
        penalty = np.append(np.ones(len(self._centre)), problem.tied)
        loss = KinkedLoss(self._x, problem.signs, problem.low, problem.high, penalty)
        found = minimise_screened(loss, problem.deadline)
        weights = found.weights[:-1]
        projections = self._x @ (found.weights * penalty)
        offset = 0.0 if problem.tied else problem.best_intercept(projections)
        intercept = found.weights[-1] if problem.tied else offset - self._centre @ weights
        scores = projections + offset
        # The method leaves no dual at exactly 0: a row counts where its dual outweighs its clearance.
        size = np.abs(found.dual) / problem.cost
        dual = np.where(size > size.max() * (problem.signs * scores - 1), found.dual, 0.0)
        implied = dual @ self._x * penalty
        bound = float(problem.signs @ dual - implied @ implied / 2)
        square = float(weights @ weights)
        return Separator(dual, weights, float(intercept), scores, square, bound, found.converged, found.curve)


class WideSpace:
    """Words, or very many terms: coordinate descent, whose cost follows the entries that are not 0."""

    thinnest = 1e-4

    def __init__(self, design: Design, tied: bool) -> None:
        self._centre = np.zeros(design.width)
        if not tied:
            self._centre[: design.dense.shape[1]] = centre = design.dense.mean(axis=0)
            design = Design(design.dense - centre, design.sparse)
        self._design, self._x, self._squares = design, Compressed.of(design), squared_lengths(design)
        self.radius = _radius(self._squares + tied)

    def solve(self, problem: Hinge, progress: Progress) -> Separator:
        found = solve_by_dual_descent(self._design, self._x, self._squares, problem)
        assert found.weights is not None
        return replace(found, intercept=found.intercept - float(self._centre @ found.weights))


class KernelSpace:
    thinnest = 1e-4

    def __init__(self, design: Design, kernel: Kernel, tied: bool) -> None:
        self._points = Points.of(kernel, design, design.dense.mean(axis=0))
        self.radius = _radius(kernel.diagonal(design) + tied)

    def solve(self, problem: Hinge, progress: Progress) -> Separator:
        return solve_by_smo(self._points, problem, progress)


Space = DenseSpace | WideSpace | KernelSpace


def _radius(squares: Floats) -> float:
    return float(np.sqrt(squares.max())) or 1.0


def space_of(design: Design, kernel: Kernel | None, *, tied: bool = False) -> Space:
    """Every problem solved in the space must have the same `tied`."""
    if kernel is not None:
        return KernelSpace(design, kernel, tied)
    narrow = design.width <= MOST_DENSE_TERMS
    if narrow and (design.sparse is None or len(design) * design.width**2 <= _SMALL_PROBLEM):
        return DenseSpace(design, tied)
    return WideSpace(design, tied)


def tolerance_for(rows: int, *, exact: bool) -> float:
    """The last digits are cheap on few rows, and of no use to a fit that is only scored."""
    if exact:
        return 1e-9 if rows <= 2000 else 1e-4
    return 1e-6 if rows <= 2000 else 1e-2


def solve_hard_margin(space: Space, problem: Hinge, progress: Progress) -> Separator | None:
    """The widest separator, scaled to a functional margin of 1; None if no separator was found.

    Its duals sum to 1 / margin², so a cost above that changes nothing. `problem.cost` is not used.
    """
    cost = np.full(len(problem.signs), (space.thinnest * space.radius) ** -2)
    found = space.solve(replace(problem, cost=cost), progress)
    least = found.least_margin(problem.signs)
    if not least > 1e-6:
        return None
    return replace(
        found,
        dual=found.dual / least,
        weights=None if found.weights is None else found.weights / least,
        intercept=found.intercept / least,
        scores=found.scores / least,
        square=found.square / least**2,
        converged=found.converged and least > 0.999,
    )
