"""The linear SVM on wide or sparse rows, by coordinate descent on its dual (Hsieh and others, 2008).

That method has no intercept, or a penalised one. Here the constraint Σa = 0, which leaves it free, is met
by the method of multipliers: the intercept is drawn to its value of the sweep before, not to 0.
"""

import time

import numpy as np

from models.arrays import Floats
from models.features.design import Design
from models.solvers.compressed import Compressed
from models.solvers.hinge import Hinge, Separator

# The limit on work, in visits to each row; and for small problems, in entries read.
_SWEEPS, _FEWEST_ENTRIES = 1000, 5e8
_MOST_ROUNDS = 200


def solve_by_dual_descent(design: Design, x: Compressed, squares: Floats, problem: Hinge) -> Separator:
    """`x` is `design`, and `squares` its rows' squared lengths. The curve is the dual objective by round."""
    from models.solvers.dual_sweeps import sweep_duals

    signs, cost, tied = problem.signs, problem.cost, problem.tied
    dual, weights, bias = np.zeros(len(signs)), np.zeros(design.width), np.zeros(2)
    stiffness = 1.0 if tied else 0.1 * float(squares.mean()) or 1.0
    entries = 10 + (x.dense.size + x.values.size) / len(signs)
    visits = int(problem.effort * max(_SWEEPS * len(signs), _FEWEST_ENTRIES / entries))
    active, enough = np.arange(len(signs)), 0.1
    curve: list[float] = []
    while True:
        allowed = min(visits, max(50 * len(signs), visits // 10))
        visits -= sweep_duals(
            x, squares, signs, cost, active, dual, weights, bias, stiffness, tied, enough, allowed
        )
        projections = design.times(weights)
        curve.append(float(signs @ dual - (weights @ weights + tied * bias[1] ** 2) / 2))
        shortfall = 1 - signs * (projections + bias[0] + stiffness * bias[1])
        pressed = np.where(
            dual == 0, -shortfall, np.where(np.abs(dual) >= cost, shortfall, -np.abs(shortfall))
        )
        violation = max(float(-pressed.min()), 0.0 if tied else abs(stiffness * bias[1]))
        converged = violation <= problem.tolerance
        if converged or visits <= 0 or len(curve) == _MOST_ROUNDS or time.monotonic() > problem.deadline:
            break
        active = np.flatnonzero(pressed <= min(violation, 0.1))
        enough = max(problem.tolerance / 3, violation / 100)
    intercept = float(bias[1]) if tied else problem.best_intercept(projections)
    square = float(weights @ weights)
    bound = curve[-1] if tied else _balanced_bound(design, dual)
    return Separator(dual, weights, intercept, projections + intercept, square, bound, converged, curve)


def _balanced_bound(design: Design, dual: Floats) -> float:
    """The dual objective, once the heavier side is scaled down to make Σa exactly 0."""
    sides = np.array([dual[dual < 0].sum(), dual[dual > 0].sum()]) * [-1, 1]
    if not sides.all():
        return 0.0
    support = np.flatnonzero(dual)
    balanced = dual[support] * (sides.min() / sides)[(dual[support] > 0).astype(np.intp)]
    weights = design.take(support).transposed_times(balanced)
    return float(2 * sides.min() - weights @ weights / 2)
