"""Least squares and ridge, from a Gram matrix alone."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
import scipy

from models.arrays import Bools, Floats
from models.solvers.cholesky import inverse_factor
from models.summaries.double_double import DoubleDouble
from models.summaries.gram import CONSTANT, FIRST_TERM, TARGET, Gram

# Numbers are often saved with 15 digits, and a column computed from others has their errors too.
_INPUT_ROUNDING = 3e-14
_MOST_REFINEMENTS = 8


@dataclass(frozen=True, slots=True)
class LeastSquares:
    """Arrays run over the constant and then the terms, measured from the Gram matrix's origin."""

    coefficients: DoubleDouble
    kept: Bools
    # W, with W Wᵀ = (XᵀX + penalty)⁻¹.
    root: Floats
    residual_squares: float
    # The relative error that the Gram matrix's own rounding may cause.
    error: float


def solve_least_squares(gram: Gram, origin: Floats, penalty: Floats, intercept: bool) -> LeastSquares:
    """Minimise Σ weight (y - θᵀa)² + Σ penalty θ², for a = (1, x), by the normal equations.

    They are refined against the double-double sums until only the rounding of those sums is left. `origin` is
    that of `gram`; `penalty` has one entry a term.
    """
    diagonal = np.concatenate([[0, 0], penalty])
    # Powers of two even out the columns without rounding them.
    scale = np.ldexp(1.0, -np.frexp(np.sqrt(gram.lengths**2 + diagonal))[1])
    scale[CONSTANT] *= intercept
    sums = gram.sums.scaled(scale[:, None]).scaled(scale)
    system = (sums + DoubleDouble.of(np.diag(diagonal * scale * scale)))[CONSTANT:, CONSTANT:]
    # Dependence on the constant is judged by how large the numbers are, not by how much they vary.
    raw_lengths = gram.lengths + np.abs(origin) * np.sqrt(gram.weight)
    doubt = (gram.rounding + _INPUT_ROUNDING * raw_lengths) * scale
    root, kept = inverse_factor(system, doubt[CONSTANT:])
    solution = _refine(system, sums[CONSTANT:, TARGET], root)
    combination = DoubleDouble(np.append(1, -solution.high), np.append(0, -solution.low))
    squares = float((combination[None] @ (sums @ combination)).high[0]) / scale[TARGET] / scale[TARGET]
    error = np.square((gram.rounding * scale)[CONSTANT:, None] * root).sum(axis=0).max()
    return LeastSquares(
        solution.scaled(scale[CONSTANT:] / scale[TARGET]),
        kept,
        root * scale[CONSTANT:, None],
        squares if squares > gram.rounding[TARGET] ** 2 else 0.0,
        float(error),
    )


def _refine(system: DoubleDouble, right: DoubleDouble, root: Floats) -> DoubleDouble:
    solution, residual, last = DoubleDouble.of(np.zeros(len(root))), right, np.inf
    for _ in range(_MOST_REFINEMENTS):
        whitened = residual.high @ root
        size = float(np.linalg.norm(whitened))
        if not 1e-28 < size < last / 2:
            break
        solution, last = solution + DoubleDouble.of(root @ whitened), size
        residual = right - system @ solution
    return solution


def value_at(coefficients: DoubleDouble, origin: Floats, terms: Floats) -> float:
    """The prediction for these terms, right to the last digit however far they are from the origin."""
    shares = DoubleDouble.sum_of(np.append(1, terms), -origin[CONSTANT:]) * coefficients
    return float(
        (DoubleDouble.of(np.ones((1, len(shares.high)))) @ shares + DoubleDouble.of(origin[:1])).high[0]
    )


class RidgeFolds:
    """The held-out error of any penalty, from one Gram matrix a fold. The last is never held out."""

    def __init__(self, folds: list[Gram], scale: Floats, intercept: bool) -> None:
        total = reduce(Gram.merge, folds)
        used = np.arange(CONSTANT if intercept else FIRST_TERM, len(total.rounding))
        self._columns = np.append(TARGET, used)
        self._shape = np.concatenate([[0, 0], scale**2])[used]
        self._total = total.take(self._columns).sums.high
        held = [fold for fold in folds[:-1] if fold.weight > 0]
        self._held = [fold.take(self._columns).sums.high for fold in held]
        self._weight = sum(fold.weight for fold in held)

    def mean_squared_error(self, l2: float) -> float:
        squares = 0.0
        for held in self._held:
            rest = self._total - held
            # A little of the diagonal keeps rounding from making the matrix indefinite.
            system = rest[1:, 1:] + np.diag(l2 * self._shape + 1e-13 * self._total.diagonal()[1:])
            solution = scipy.linalg.lapack.dposv(system, rest[1:, 0])[1] if len(system) else []
            combination = np.append(-1, solution)
            squares += combination @ held @ combination
        return max(float(squares), 0.0) / self._weight
