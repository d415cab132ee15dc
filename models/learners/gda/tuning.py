"""Choose the shrinkage by cross-validated log loss."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from models.features.examples import Examples
from models.learners.gda.discriminant import Discriminant
from models.learners.gda.gaussians import Gaussians
from models.learners.gda.statistics import Plan
from models.learners.learner import Training
from models.notices import Notice
from models.scores.gaussian import GaussianScore
from models.scores.linear import LinearScore
from models.summaries.class_moments import Moments

_SHRINKAGES = (0.0, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0)
_UNTUNED = 0.5
_WORST_LOSS = -np.log(1e-15)
_TIE = 1e-9


@dataclass(frozen=True, slots=True)
class Tuned:
    shrinkage: float
    # The mean log loss of each shrinkage that was tried.
    losses: dict[float, float]
    warnings: tuple[Notice, ...] = ()


def tune(training: Training, plan: Plan) -> Tuned:
    if training.folds < 2:
        message = f'The rows are too few to choose "shrinkage" by cross-validation, so it is {_UNTUNED}.'
        return Tuned(_UNTUNED, {}, (Notice("not_tuned", message),))
    by_fold = training.examples.fold(partial(_summarise_folds, plan, training.folds), _merge_folds)
    others = (reduce(Moments.merge, by_fold[:fold] + by_fold[fold + 1 :]) for fold in range(training.folds))
    held_in = {fold: plan.statistics(moments) for fold, moments in enumerate(others) if moments.weight.any()}
    losses, warnings = {}, []
    for done, shrinkage in enumerate(_SHRINKAGES, start=1):
        scores = {
            fold: Discriminant.of(Gaussians.of(statistics, shrinkage)).score(training.target.positive)
            for fold, statistics in held_in.items()
        }
        loss = training.examples.fold(partial(_held_out_loss, scores, training.target.positive), add)
        losses[shrinkage] = float(loss / plan.census.weights.sum())
        training.progress(done / (len(_SHRINKAGES) + 1))
        if done < len(_SHRINKAGES) and time.monotonic() > training.deadline:
            message = f'Time ran out after {done} of {len(_SHRINKAGES)} values of "shrinkage" were tried.'
            warnings.append(Notice("time_limit", message))
            break
    best = next(shrinkage for shrinkage, loss in losses.items() if loss <= min(losses.values()) + _TIE)
    return Tuned(best, losses, tuple(warnings))


def _in_fold(examples: Examples, fold: int) -> Examples:
    return examples.take(np.flatnonzero(examples.answers.fold == fold))


def _summarise_folds(plan: Plan, folds: int, examples: Examples) -> list[Moments]:
    """One for each fold, and a last for the rows that no fold holds out."""
    outside = np.flatnonzero(~np.isin(examples.answers.fold, range(folds)))
    inside = [plan.summarise(_in_fold(examples, fold)) for fold in range(folds)]
    return [*inside, plan.summarise(examples.take(outside))]


def _merge_folds(left: list[Moments], right: list[Moments]) -> list[Moments]:
    return list(map(Moments.merge, left, right))


def _held_out_loss(
    scores: dict[int, GaussianScore | LinearScore], positive: int | None, examples: Examples
) -> float:
    total = 0.0
    for fold, score in scores.items():
        held_out = _in_fold(examples, fold)
        joint, answers = score.scores(held_out.rows), held_out.answers
        if positive is not None:
            joint = joint * (np.arange(2) == positive)
        losses = np.logaddexp.reduce(joint, axis=1) - joint[np.arange(len(joint)), answers.classes]
        total += float(answers.weight @ np.fmin(losses, _WORST_LOSS))
    return total
