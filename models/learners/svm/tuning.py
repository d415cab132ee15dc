"""Choose C by cross-validation."""

import time
from dataclasses import dataclass

import numpy as np
import scipy

from models.arrays import Floats
from models.features.examples import Encoded
from models.learners.learner import Training
from models.learners.margins.outputs import favoured_classes, unreported
from models.learners.svm.solving import solve_soft
from models.solvers.kernels import Kernel, Points
from models.solvers.spaces import space_of

_FACTOR, _MOST_STEPS = 4.0, 5
# Further folds are skipped once this many rows have been held out.
_ENOUGH_ROWS = 1500
_LEAST_GAIN = 1e-4


@dataclass(frozen=True)
class Tuning:
    """`losses` is the held-out log loss at each C that was tried."""

    cost: float
    losses: dict[float, float]
    cut_short: bool = False


def tune_cost(held: Encoded, kernel: Kernel | None, training: Training) -> Tuning:
    """From 1, walk down by factors of 4 while the held-out loss falls; if the first step fails, walk up."""
    folds = _folds_to_use(held, training.folds)
    if not folds:
        return Tuning(1.0, {})
    best, losses = 1.0, {1.0: _held_out_loss(held, folds, kernel, 1.0, training)}
    for factor in (1 / _FACTOR, _FACTOR):
        for step in range(1, _MOST_STEPS + 1):
            if time.monotonic() > training.deadline:
                return Tuning(best, losses, cut_short=True)
            training.progress(0.0)
            losses[factor**step] = _held_out_loss(held, folds, kernel, factor**step, training)
            if losses[factor**step] > losses[best] - _LEAST_GAIN:
                break
            best = factor**step
        if best != 1:
            break
    return Tuning(best, losses)


def _folds_to_use(held: Encoded, count: int) -> list[int]:
    sizes = [int((held.answers.fold == fold).sum()) for fold in range(count)]
    return [
        fold
        for fold, size in enumerate(sizes)
        if 0 < size < len(held.design) and sum(sizes[:fold]) < _ENOUGH_ROWS
    ]


def _held_out_loss(
    held: Encoded, folds: list[int], kernel: Kernel | None, cost: float, training: Training
) -> float:
    out = [np.flatnonzero(held.answers.fold == fold) for fold in folds]
    scores = np.vstack([_fold_scores(held, fold, kernel, cost, training) for fold in folds])
    answers = held.answers.take(np.concatenate(out))
    classes = answers.classes
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
        classes = (classes == favoured_classes(training.target)[0]).astype(np.intp)
    behind = scores - scores[np.arange(len(scores)), classes][:, None]

    def log_loss(log_scale: float) -> float:
        losses = scipy.special.logsumexp(np.exp(log_scale) * behind, axis=1)
        return float(np.average(losses, weights=answers.weight))

    # At the scale that suits these scores best, as calibration will later find it.
    return float(scipy.optimize.minimize_scalar(log_loss, bounds=(-5, 5), options={"xatol": 1e-3}).fun)


def _fold_scores(held: Encoded, fold: int, kernel: Kernel | None, cost: float, training: Training) -> Floats:
    seen = held.take(np.flatnonzero(held.answers.fold != fold))
    unseen = held.design.take(np.flatnonzero(held.answers.fold == fold))
    found = solve_soft(space_of(seen.design, kernel), seen, cost, training, unreported, exact=False)
    intercepts = np.array([each.intercept for each in found])
    if kernel is None:
        return np.asarray(unseen.times(np.array([each.weights for each in found]).T) + intercepts)
    duals, centre = np.column_stack([each.dual for each in found]), seen.design.dense.mean(axis=0)
    used = np.flatnonzero(duals.any(axis=1))
    support = Points.of(kernel, seen.design.take(used), centre).columns()
    return np.asarray(support.times(Points.of(kernel, unseen, centre), duals[used]) + intercepts)
