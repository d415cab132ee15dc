"""One separator for each output, with a soft margin or a hard one, and the choice of C."""

import time
from functools import partial

import numpy as np
import scipy

from models.arrays import Floats
from models.features.examples import Encoded
from models.learners.learner import Training
from models.learners.margins.outputs import favoured_classes, for_each, name_sides, signs_of, unreported
from models.notices import Refusal, setting
from models.solvers.grid_search import Grid, Tuning, search_grid
from models.solvers.hinge import Hinge, Separator
from models.solvers.kernels import Kernel, Points
from models.solvers.spaces import (
    DenseSpace,
    KernelSpace,
    Progress,
    Space,
    solve_hard_margin,
    space_of,
    tolerance_for,
)

# Inseparable rows use up all the work allowed, so a hard margin is allowed less.
_HARD_EFFORT = 0.25
_SOFT = setting(params={"margin": "soft"})
_SOFTEN = 'Use "margin": "soft", which lets some rows fall on the wrong side.'
# Further folds are skipped once this many rows have been held out.
_ENOUGH_ROWS = 1500
_COSTS = Grid([4.0**power for power in range(-5, 6)], start=1.0, tie=1e-4, preferred=1.0)


def solve_soft(
    space: Space, held: Encoded, cost: float, training: Training, progress: Progress, *, exact: bool
) -> list[Separator]:
    classes, costs = held.targets.classes, cost * held.targets.weight
    tolerance = tolerance_for(len(classes), exact=exact)

    def solve(favoured: int, progress: Progress) -> Separator:
        problem = Hinge(signs_of(classes, favoured), costs, tolerance=tolerance, deadline=training.deadline)
        if np.ptp(problem.signs) == 0:
            return _constant(problem.signs, None if isinstance(space, KernelSpace) else held.design.width)
        return space.solve(problem, progress)

    together = not isinstance(space, KernelSpace)
    return for_each(favoured_classes(training.target), solve, progress, together=together)


def _constant(signs: Floats, width: int | None) -> Separator:
    """A tuning fold may lack a rare class."""
    weights = None if width is None else np.zeros(width)
    return Separator(np.zeros(len(signs)), weights, float(signs[0]), signs, 0.0, 0.0, True, [])


def solve_hard(space: Space, held: Encoded, training: Training) -> list[Separator]:
    _refuse_twins(held)
    classes = held.targets.classes
    tolerance = tolerance_for(len(classes), exact=training.stored)

    def solve(favoured: int, progress: Progress) -> Separator:
        signs = signs_of(classes, favoured)
        problem = Hinge(signs, held.targets.weight, False, tolerance, _HARD_EFFORT, training.deadline)
        if (found := solve_hard_margin(space, problem, progress)) is None:
            raise _inseparable(space, training, favoured)
        return found

    return for_each(favoured_classes(training.target), solve, training.progress, together=False)


def _inseparable(space: Space, training: Training, favoured: int) -> Refusal:
    sides = name_sides(training.target, [favoured])
    if time.monotonic() > training.deadline:
        cause = f"The time limit came before anything was found that separates {sides}."
    elif isinstance(space, DenseSpace):
        cause = f"The rows are not linearly separable: no plane divides {sides}, so there is no hard margin."
    else:
        cause = (
            f"Nothing was found that separates {sides}: they are not separable with this kernel,"
            " or only by a margin too thin to find in bounded time."
        )
    return Refusal("not_separable", f"{cause} {_SOFTEN}", remedy=_SOFT)


def _refuse_twins(held: Encoded) -> None:
    """Equal rows of different classes are the one thing that no kernel separates."""
    places = held.design.times(np.random.default_rng(0).normal(size=held.design.width))
    order = np.argsort(places)
    apart = np.where(np.diff(held.targets.target[order]) != 0, np.diff(places[order]), np.inf)
    pair = order[apart.argmin() :][:2]
    if np.array_equal(*held.design.take(pair).to_dense()):
        first, second = sorted((held.targets.index[pair] + 1).tolist())
        cause = f"Rows {first} and {second} differ only in their class, so they are not separable."
        raise Refusal("not_separable", f"{cause} {_SOFTEN}", row=second, remedy=_SOFT)


def search_cost(held: Encoded, kernel: Kernel | None, training: Training) -> Tuning | None:
    """None where the rows are too few."""
    folds = _folds_to_use(held, training.folds)
    log_loss = partial(_held_out_loss, held, folds, kernel, training=training)
    return search_grid(_COSTS, log_loss, training.deadline) if folds else None


def _folds_to_use(held: Encoded, count: int) -> list[int]:
    sizes = [int((held.targets.fold == fold).sum()) for fold in range(count)]
    return [
        fold
        for fold, size in enumerate(sizes)
        if 0 < size < len(held.design) and sum(sizes[:fold]) < _ENOUGH_ROWS
    ]


def _held_out_loss(
    held: Encoded, folds: list[int], kernel: Kernel | None, cost: float, training: Training
) -> float:
    training.progress(0.0)
    out = [np.flatnonzero(held.targets.fold == fold) for fold in folds]
    scores = np.vstack([_fold_scores(held, fold, kernel, cost, training) for fold in folds])
    targets = held.targets.take(np.concatenate(out))
    classes = targets.classes
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
        classes = (classes == favoured_classes(training.target)[0]).astype(np.intp)
    behind = scores - scores[np.arange(len(scores)), classes][:, None]

    def log_loss(log_scale: float) -> float:
        losses = scipy.special.logsumexp(np.exp(log_scale) * behind, axis=1)
        return float(np.average(losses, weights=targets.weight))

    # At the scale that suits these scores best, as calibration will later find it.
    return float(scipy.optimize.minimize_scalar(log_loss, bounds=(-5, 5), options={"xatol": 1e-3}).fun)


def _fold_scores(held: Encoded, fold: int, kernel: Kernel | None, cost: float, training: Training) -> Floats:
    seen = held.take(np.flatnonzero(held.targets.fold != fold))
    unseen = held.design.take(np.flatnonzero(held.targets.fold == fold))
    found = solve_soft(space_of(seen.design, kernel), seen, cost, training, unreported, exact=False)
    intercepts = np.array([each.intercept for each in found])
    if kernel is None:
        return np.asarray(unseen.times(np.array([each.weights for each in found]).T) + intercepts)
    duals, centre = np.column_stack([each.dual for each in found]), seen.design.dense.mean(axis=0)
    used = np.flatnonzero(duals.any(axis=1))
    support = Points.of(kernel, seen.design.take(used), centre).columns()
    return np.asarray(support.times(Points.of(kernel, unseen, centre), duals[used]) + intercepts)
