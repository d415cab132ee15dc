"""The problem that the SVM's solvers share, and what follows from a solution to it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from models.arrays import Floats


@dataclass(frozen=True, slots=True)
class Hinge:
    """Minimise ½‖w‖² + Σᵢ costᵢ max(0, 1 - signᵢ (wᵀφ(xᵢ) + b)).

    With `tied`, b is the weight of a constant 1 and ½b² is added, as the perceptron's margin needs.
    The dual has one aᵢ a row, of the row's sign and at most its cost; w = Σ aᵢ φ(xᵢ), and Σ aᵢ is 0 (or b).
    """

    signs: Floats
    cost: Floats
    tied: bool = False
    # By how much a row's functional margin may miss the optimality conditions.
    tolerance: float = 1e-9
    # The share of a solver's usual limit on work that this problem gets.
    effort: float = 1.0
    deadline: float = np.inf

    @property
    def low(self) -> Floats:
        return np.minimum(self.signs * self.cost, 0)

    @property
    def high(self) -> Floats:
        return np.maximum(self.signs * self.cost, 0)

    def best_intercept(self, projections: Floats) -> float:
        """The b of least loss for a given w: the middle of the stretch, where there is more than one."""
        kinks = self.signs - projections
        order = np.argsort(kinks)
        cost = self.cost[order]
        # The loss's slope just past each kink.
        slopes = np.cumsum(cost) - cost[self.signs[order] > 0].sum()
        level = 1e-6 * cost.min()
        first, last = np.searchsorted(slopes, [-level, level]).clip(max=len(kinks) - 1)
        return float(kinks[order[first]] + kinks[order[last]]) / 2


@dataclass(frozen=True, slots=True)
class Separator:
    """`weights` is w, or None under a kernel. `scores` are the training rows', b included.

    `square` is ‖w‖², and `bound` is the dual objective, which no solution can be under.
    """

    dual: Floats
    weights: Floats | None
    intercept: float
    scores: Floats
    square: float
    bound: float
    converged: bool
    curve: list[float]

    def objective(self, problem: Hinge) -> float:
        loss = problem.cost @ np.maximum(0, 1 - problem.signs * self.scores)
        return float(loss + (self.square + problem.tied * self.intercept**2) / 2)

    def least_margin(self, signs: Floats) -> float:
        return float((signs * self.scores).min())
