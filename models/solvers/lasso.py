"""Minimise a smooth objective + Σ cost · |θ|, for one output, and choose the cost by cross-validation.

Each Newton step is coordinate descent on the Gram matrix of a working set, as in glmnet (Friedman and others,
2010): the weights that are not 0, and those that pull hardest against their cost. θ[0] is the constant's.
"""

from __future__ import annotations

import math
import operator
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from models.arrays import Floats, Ints
from models.features.design import Design
from models.features.examples import Encoded
from models.solvers.families import Family, observed_curvatures
from models.solvers.grid_search import Tuning
from models.solvers.objective import Objective, blocks_of, scores_of
from models.solvers.penalties import UNPENALISED
from models.solvers.quasi_newton import Descent, SolverOptions, minimise
from models.summaries.products import bordered_square

_MOST_STEPS, _FEWEST_JOINING, _MOST_WORKING = 200, 100, 3000
# The path falls by eighths of a decade, over four decades at most.
_STEPS_A_DECADE, _DECADES = 8, 4
# It ends after so many steps that do not lower the held-out loss by this share.
_PATIENCE, _GAIN = 4, 1e-5


class Smooth(Protocol):
    """θ is (1 + terms) × outputs."""

    def evaluate(self, theta: Floats) -> tuple[float, Floats]: ...

    def hessian(self, theta: Floats, places: Ints) -> Floats: ...


@dataclass(frozen=True, slots=True)
class Quadratic:
    """value + gradientᵀd + ½ dᵀ matrix d, where d = θ - `centre`."""

    centre: Floats
    value: float
    gradient: Floats
    matrix: Floats

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        step = theta - self.centre
        change = self.matrix @ step
        return self.value + float(np.vdot(self.gradient + change / 2, step)), self.gradient + change

    def hessian(self, theta: Floats, places: Ints) -> Floats:
        return np.asarray(self.matrix[np.ix_(places, places)])


@dataclass(frozen=True, slots=True)
class OverRows:
    objective: Objective

    def evaluate(self, theta: Floats) -> tuple[float, Floats]:
        return self.objective.evaluate(theta)

    def hessian(self, theta: Floats, places: Ints) -> Floats:
        objective = self.objective
        summarise = partial(_gram, objective.loss, objective.origin, theta, places[1:] - 1)
        gram: Floats = objective.chunks.map_reduce(summarise, operator.add)
        return gram + np.diag(objective.penalty_diagonal[places])


def _gram(loss: Family, origin: Floats, theta: Floats, terms: Ints, chunk: Encoded) -> Floats:
    total, split = np.zeros((1 + len(terms),) * 2), chunk.design.dense.shape[1]
    dense, sparse = terms[terms < split], terms[terms >= split] - split
    for design, targets in blocks_of(chunk, loss):
        weight = (
            targets.weight * observed_curvatures(loss, scores_of(design, origin, theta), targets.target)[0]
        )
        own = Design(
            design.dense if len(dense) == split else design.dense.take(dense, axis=1),
            None if design.sparse is None else design.sparse[:, sparse],
        )
        total += bordered_square(own, origin[dense], weight, 1.0)
    return total


def minimise_lasso(smooth: Smooth, cost: Floats, theta: Floats, options: SolverOptions) -> Descent:
    """An infinite cost holds a weight at 0."""
    from models.solvers.coordinate_sweeps import sweep_coordinates

    if theta.shape[1] > 1:
        return _by_bounds(smooth, cost, theta, options)

    def penalty(theta: Floats) -> float:
        return float(cost[theta[:, 0] != 0] @ np.abs(theta[theta != 0]))

    value, gradient = smooth.evaluate(theta)
    curve = [value + penalty(theta)]
    while len(curve) <= _MOST_STEPS and time.monotonic() < options.deadline:
        kept, excess = (theta[:, 0] != 0) | (cost == 0), np.abs(gradient[:, 0]) / np.maximum(cost, 1e-300) - 1
        kept[0], waiting = True, np.flatnonzero(~kept & (excess > 0))
        room = min(max(_FEWEST_JOINING, int(kept.sum())), max(_MOST_WORKING - int(kept.sum()), 10))
        places = np.union1d(np.flatnonzero(kept), waiting[np.argsort(-excess[waiting], kind="stable")[:room]])
        hessian, slopes, enough = (
            smooth.hessian(theta, places),
            gradient[places, 0],
            options.tolerance * abs(curve[-1]),
        )
        # A free constant is solved out: terms that are not centred resemble it, which slows the sweeps.
        follows = hessian[0, 1:] / hessian[0, 0] * (cost[0] == 0)
        reduced, weights = hessian[1:, 1:] - np.outer(follows, hessian[0, 1:]), theta[places[1:], 0]
        reduced[np.diag_indices_from(reduced)] *= reduced.diagonal() > 1e-13 * hessian.diagonal()[1:]
        sweep_coordinates(reduced, slopes[1:] - follows * slopes[0], cost[places[1:]], weights, enough / 1e4)
        aim = theta.copy()
        aim[places[1:], 0] = weights
        aim[0] -= (cost[0] == 0) * (slopes[0] / hessian[0, 0] + follows @ (aim - theta)[places[1:], 0])
        promised = penalty(theta) - penalty(aim) - float(np.vdot(gradient, aim - theta))
        if promised <= enough and len(waiting) <= room:
            return Descent(aim, True, curve)
        for length in 0.5 ** np.arange(30):
            trial = aim if length == 1 else theta + length * (aim - theta)
            value, found = smooth.evaluate(trial)
            if value + penalty(trial) <= curve[-1] - 1e-4 * length * promised:
                break
        else:  # Rounding hides any further fall.
            return Descent(theta, promised <= math.sqrt(options.tolerance) * abs(curve[0]), curve)
        theta, gradient = trial, found
        curve.append(value + penalty(theta))
    return Descent(theta, False, curve)


def _by_bounds(smooth: Smooth, cost: Floats, theta: Floats, options: SolverOptions) -> Descent:
    """Several outputs have no Gram matrix of their own, so they go to L-BFGS-B."""
    assert isinstance(smooth, OverRows)
    objective = smooth.objective
    penalties = replace(objective.penalties, l1=float(cost[-1] / objective.scale[-1]))
    return minimise(replace(objective, penalties=penalties), theta, options)


@dataclass(frozen=True, slots=True)
class Fold:
    """The objective of the other rows and their `share` of all, and the held-out rows' loss and weight."""

    rest: Smooth
    share: float
    held_out: Callable[[Floats], float]
    weight: float

    @classmethod
    def of(cls, objective: Objective, fold: int, weight: float) -> Fold:
        share = weight / objective.size.weight
        rest, held = (
            objective.with_rows(partial(_side_of, fold, is_held), share if is_held else 1 - share)
            for is_held in (False, True)
        )
        held = replace(held, penalties=UNPENALISED)
        return cls(OverRows(rest), 1 - share, lambda theta: held.evaluate(theta)[0], weight)


def _side_of(fold: int, held: bool, chunk: Encoded) -> Encoded:
    return chunk.take(np.flatnonzero((chunk.targets.fold == fold) == held))


def tune_lasso(
    whole: Smooth, folds: Sequence[Fold], unit_cost: Floats, start: Floats, deadline: float
) -> tuple[Tuning, Floats]:
    """Down from the least `l1` that leaves every weight at 0, each fit starting from the last.

    `start` has only its constant. It also gives weights from which the best fit is a short way.
    """
    options = SolverOptions(patience=1, tolerance=1e-7 if start.shape[1] == 1 else 1e-5, deadline=deadline)
    pulls = np.abs(whole.evaluate(start)[1][1:]).max(axis=1, initial=0) / unit_cost[1:]
    first = math.ceil(_STEPS_A_DECADE * math.log10(np.clip(pulls.max(initial=0), 1e-100, 1e100)))
    fits, best, losses, stale = [start] * len(folds), start, dict[float, float](), 0
    for step in range(first, first - _STEPS_A_DECADE * _DECADES, -1):
        l1, least = float(f"{10 ** (step / _STEPS_A_DECADE):.3g}"), min(losses.values(), default=math.inf)
        fits = [
            minimise_lasso(fold.rest, l1 * fold.share * unit_cost, theta, options).theta
            for fold, theta in zip(folds, fits, strict=True)
        ]
        held_out = sum(fold.held_out(theta) for fold, theta in zip(folds, fits, strict=True))
        losses[l1] = held_out / sum(fold.weight for fold in folds)
        best = fits[0] if losses[l1] < least else best
        stale = 0 if losses[l1] < (1 - _GAIN) * least else stale + 1
        if stale == _PATIENCE or time.monotonic() > deadline:
            break
    return Tuning(losses, time.monotonic() > deadline), best
