"""Quasi-Newton minimisation with a backtracking line search (Nocedal and Wright, chapter 7).

With a fresh Hessian at every step this is Newton's method; with an old or partial one it is L-BFGS; with
a fixed diagonal and no memory it is gradient descent.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import scipy

from models.arrays import Floats
from models.solvers.curvature import Curvature, Hessian
from models.solvers.objective import Objective

_MOST_BACKTRACKS = 40
# From θ to an objective's value and gradient.
Evaluate = Callable[[Floats], tuple[float, Floats]]


class Preconditioner(Protocol):
    """A Hessian's inverse. One that is not `exact` is scaled to suit the last step."""

    @property
    def exact(self) -> bool: ...

    def step(self, gradient: Floats) -> Floats: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class SolverOptions:
    """It has converged when the Newton decrement, gᵀH⁻¹g, is under `tolerance` of the objective."""

    measure: Callable[[Objective, Floats], Curvature] = Hessian.at
    # For how many steps a curvature is kept at least: about what it costs, in gradients.
    patience: int
    tolerance: float
    memory: int = 8
    most_steps: int = 1000
    deadline: float = float("inf")
    # An objective under this ends the descent at once.
    enough: float = -np.inf


@dataclass(frozen=True, slots=True)
class Descent:
    """`curve` is the objective at the start and after each step."""

    theta: Floats
    converged: bool
    curve: list[float]
    curvature: Preconditioner | None = None


@dataclass(frozen=True, slots=True)
class _CurvaturePair:
    """A step s, the change y that it made in the gradient, and sᵀy."""

    s: Floats
    y: Floats
    sy: float


def minimise(
    objective: Objective, theta: Floats, options: SolverOptions, curvature: Preconditioner | None = None
) -> Descent:
    if objective.penalties.l1:
        return _minimise_with_l1(objective, theta, options)
    return descend(objective.evaluate, partial(options.measure, objective), theta, options, curvature)


def descend(
    evaluate: Evaluate,
    measure: Callable[[Floats], Preconditioner],
    theta: Floats,
    options: SolverOptions,
    curvature: Preconditioner | None = None,
) -> Descent:
    value, gradient = evaluate(theta)
    curvature = curvature or measure(theta)
    pairs: deque[_CurvaturePair] = deque(maxlen=options.memory)
    curve, age, gamma, last_decrement = [value], 0, 1.0, np.inf
    while len(curve) <= options.most_steps and time.monotonic() < options.deadline and value > options.enough:
        step = _two_loop_recursion(gradient, curvature, gamma, pairs)
        decrement = float(np.vdot(gradient, step))
        if age >= options.patience and (options.patience == 1 or decrement > last_decrement / 10):
            curvature, age = measure(theta), 0
            if curvature.exact:
                pairs.clear()
            continue
        if decrement <= options.tolerance * abs(value):
            return Descent(theta - step, True, curve, curvature)
        found = backtrack(evaluate, theta, value, step, decrement)
        if found is None:
            # Rounding hides any further fall.
            return Descent(theta, decrement <= np.sqrt(options.tolerance) * abs(curve[0]), curve, curvature)
        s, y = found[0] - theta, found[2] - gradient
        if (sy := float(np.vdot(s, y))) > 0:
            pairs.append(_CurvaturePair(s, y, sy))
            if not curvature.exact:
                gamma = sy / float(np.vdot(y, curvature.step(y)))
        theta, value, gradient = found
        curve.append(value)
        age, last_decrement = age + 1, decrement
    return Descent(theta, value <= options.enough, curve, curvature)


def _two_loop_recursion(
    gradient: Floats, curvature: Preconditioner, gamma: float, pairs: deque[_CurvaturePair]
) -> Floats:
    """H⁻¹g by L-BFGS, from the initial inverse Hessian `gamma` × `curvature`."""
    if not pairs:
        return curvature.step(gradient) * gamma
    add = scipy.linalg.get_blas_funcs("axpy", (gradient,))
    direction, alphas = gradient.flatten(), []
    for pair in reversed(pairs):
        alphas.append(float(pair.s.ravel() @ direction) / pair.sy)
        direction = add(pair.y.ravel(), direction, a=-alphas[-1])
    direction = curvature.step(direction.reshape(gradient.shape)).ravel() * gamma
    for pair, alpha in zip(pairs, reversed(alphas), strict=True):
        correction = alpha - float(pair.y.ravel() @ direction) / pair.sy
        direction = add(pair.s.ravel(), direction, a=correction)
    return direction.reshape(gradient.shape)


def backtrack(
    evaluate: Evaluate, theta: Floats, value: float, step: Floats, decrement: float
) -> tuple[Floats, float, Floats] | None:
    """The first length of step that meets Armijo's condition, up to the rounding of the objective."""
    length, rounding = 1.0, 16 * float(np.finfo(theta.dtype).eps) * abs(value)
    for _ in range(_MOST_BACKTRACKS):
        trial = theta - length * step
        trial_value, gradient = evaluate(trial)
        if trial_value <= value - 1e-4 * length * decrement + rounding:
            return (trial, trial_value, gradient) if (trial != theta).any() else None
        lowest = length * decrement / (2 * (trial_value - value + length * decrement))
        length *= min(lowest, 0.5) if lowest > 0.1 else 0.1
    return None


def _minimise_with_l1(objective: Objective, theta: Floats, options: SolverOptions) -> Descent:
    """With θ = u - v and u, v ≥ 0 the penalty is linear, and L-BFGS-B's bounds give exact zeros."""
    unit = 1 / (objective.spread * np.sqrt(objective.size.weight))[:, None]
    cost = objective.penalties.l1 * objective.scale[:, None] * unit
    start = np.maximum([theta / unit, -theta / unit], 0)

    def evaluate(flat: Floats) -> tuple[float, Floats]:
        u, v = flat.reshape(start.shape)
        value, gradient = objective.evaluate((u - v) * unit)
        return value + float((cost * (u + v)).sum()), np.ravel(
            [cost + gradient * unit, cost - gradient * unit]
        )

    def record(intermediate_result: Any) -> None:
        curve.append(float(intermediate_result.fun))
        if time.monotonic() > options.deadline:
            raise StopIteration

    curve, free = [evaluate(start.ravel())[0]], objective.free[:, None]
    bounds = scipy.optimize.Bounds(np.where(free, 0, start).ravel(), np.where(free, np.inf, start).ravel())
    limits = {"ftol": max(options.tolerance / 1000, 1e-15), "gtol": 0, "maxiter": 10 * options.most_steps}
    found = scipy.optimize.minimize(
        evaluate, start.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, callback=record, options=limits
    )
    u, v = found.x.reshape(start.shape)
    return Descent((u - v) * unit, bool(found.success), curve)
