"""Descent along the gradient, bent by a curvature and by what the last steps showed.

With a fresh Hessian at every step this is Newton's method; with an old or partial one it is L-BFGS; with
a fixed diagonal and no memory it is gradient descent.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from models.arrays import Floats
from models.solvers.curvature import Curvature
from models.solvers.objective import Objective

_MOST_BACKTRACKS = 40


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """It has converged when the next step promises to save under `tolerance` of the objective."""

    measure: Callable[[Objective, Floats], Curvature]
    # For how many steps a curvature is kept at least: about what it costs, in gradients.
    patience: int
    tolerance: float
    memory: int = 8
    most_steps: int = 1000
    deadline: float = float("inf")
    # An objective under this ends the descent at once.
    enough: float = 0.0


@dataclass(frozen=True, slots=True)
class Descent:
    """`curve` is the objective at the start and after each step."""

    theta: Floats
    converged: bool
    curve: list[float]
    curvature: Curvature | None = None


@dataclass(frozen=True, slots=True)
class _Secant:
    moved: Floats
    turned: Floats
    product: float


def minimise(objective: Objective, theta: Floats, plan: Plan, curvature: Curvature | None = None) -> Descent:
    value, gradient = objective.evaluate(theta)
    curvature = curvature or plan.measure(objective, theta)
    secants: deque[_Secant] = deque(maxlen=plan.memory)
    curve, age, stretch, last_promise = [value], 0, 1.0, np.inf
    while len(curve) <= plan.most_steps and time.monotonic() < plan.deadline and value > plan.enough:
        step = _bend(gradient, curvature, stretch, secants)
        promise = float(np.vdot(gradient, step))
        if age >= plan.patience and (plan.patience == 1 or promise > last_promise / 10):
            curvature, age = plan.measure(objective, theta), 0
            if curvature.exact:
                secants.clear()
            continue
        if promise <= plan.tolerance * value:
            return Descent(theta - step, True, curve, curvature)
        found = _backtrack(objective, theta, value, step, promise)
        if found is None:
            # Rounding hides any further fall.
            return Descent(theta, promise <= np.sqrt(plan.tolerance) * curve[0], curve, curvature)
        moved, turned = found[0] - theta, found[2] - gradient
        if (product := float(np.vdot(moved, turned))) > 0:
            secants.append(_Secant(moved, turned, product))
            if not curvature.exact:
                stretch = product / float(np.vdot(turned, curvature.step(turned)))
        theta, value, gradient = found
        curve.append(value)
        age, last_promise = age + 1, promise
    return Descent(theta, value <= plan.enough, curve, curvature)


def _bend(gradient: Floats, curvature: Curvature, stretch: float, secants: deque[_Secant]) -> Floats:
    """The two loops of L-BFGS."""
    if not secants:
        return curvature.step(gradient) * stretch
    add = scipy.linalg.get_blas_funcs("axpy", (gradient,))
    direction, shares = gradient.flatten(), []
    for secant in reversed(secants):
        shares.append(float(secant.moved.ravel() @ direction) / secant.product)
        direction = add(secant.turned.ravel(), direction, a=-shares[-1])
    direction = curvature.step(direction.reshape(gradient.shape)).ravel() * stretch
    for secant, share in zip(secants, reversed(shares), strict=True):
        correction = share - float(secant.turned.ravel() @ direction) / secant.product
        direction = add(secant.moved.ravel(), direction, a=correction)
    return direction.reshape(gradient.shape)


def _backtrack(
    objective: Objective, theta: Floats, value: float, step: Floats, promise: float
) -> tuple[Floats, float, Floats] | None:
    """The first length of step that meets Armijo's condition, up to the rounding of the objective."""
    length, rounding = 1.0, 16 * float(np.finfo(theta.dtype).eps) * value
    for _ in range(_MOST_BACKTRACKS):
        trial = theta - length * step
        trial_value, gradient = objective.evaluate(trial)
        if trial_value <= value - 1e-4 * length * promise + rounding:
            return (trial, trial_value, gradient) if (trial != theta).any() else None
        lowest = length * promise / (2 * (trial_value - value + length * promise))
        length *= min(lowest, 0.5) if lowest > 0.1 else 0.1
    return None
