"""One separator for each output, with a soft margin or a hard one."""

import time

import numpy as np

from models.arrays import Floats
from models.features.examples import Encoded
from models.learners.learner import Training
from models.learners.margins.outputs import favoured_classes, for_each, name_sides, signs_of
from models.notices import Refusal
from models.solvers.hinge import Hinge, Separator
from models.solvers.spaces import DenseSpace, KernelSpace, Progress, Space, solve_hard_margin, tolerance_for

# Inseparable rows use up all the work allowed, so a hard margin is allowed less.
_HARD_EFFORT = 0.25
_SOFTEN = 'Use "margin": "soft", which lets some rows fall on the wrong side.'


def solve_soft(
    space: Space, held: Encoded, cost: float, training: Training, progress: Progress, *, exact: bool
) -> list[Separator]:
    classes, costs = held.answers.classes, cost * held.answers.weight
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
    classes = held.answers.classes
    tolerance = tolerance_for(len(classes), exact=training.stored)

    def solve(favoured: int, progress: Progress) -> Separator:
        signs = signs_of(classes, favoured)
        problem = Hinge(signs, held.answers.weight, False, tolerance, _HARD_EFFORT, training.deadline)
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
    return Refusal("not_separable", f"{cause} {_SOFTEN}")


def _refuse_twins(held: Encoded) -> None:
    """Equal rows of different classes are the one thing that no kernel separates."""
    places = held.design.times(np.random.default_rng(0).normal(size=held.design.width))
    order = np.argsort(places)
    apart = np.where(np.diff(held.answers.target[order]) != 0, np.diff(places[order]), np.inf)
    pair = order[apart.argmin() :][:2]
    if np.array_equal(*held.design.take(pair).to_dense()):
        first, second = sorted((held.answers.index[pair] + 1).tolist())
        cause = f"Rows {first} and {second} differ only in their class, so they are not separable."
        raise Refusal("not_separable", f"{cause} {_SOFTEN}", row=second)
