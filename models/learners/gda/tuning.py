"""Choose the shrinkage by cross-validated log loss."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from models.features.examples import Examples
from models.learners.convergence import not_tuned, search_cut_short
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
    if not training.folds:
        return Tuned(_UNTUNED, {}, (not_tuned("shrinkage", _UNTUNED),))
    by_fold = training.examples.fold(partial(_summarise_folds, plan, training.folds), _merge_folds)
    others = (reduce(Moments.merge, by_fold[:fold] + by_fold[fold + 1 :]) for fold in range(training.folds))
    held_in = {fold: plan.statistics(moments) for fold, moments in enumerate(others) if moments.weight.any()}
    held_out = training.examples.fold(partial(_held_out_weight, training.folds), add)
    losses, warnings = {}, []
    for done, shrinkage in enumerate(_SHRINKAGES, start=1):
        scores = {
            fold: Discriminant.of(Gaussians.of(statistics, shrinkage)).score(training.target.positive)
            for fold, statistics in held_in.items()
        }
        loss = training.examples.fold(partial(_held_out_loss, scores, training.target.positive), add)
        losses[shrinkage] = loss / held_out
        training.progress(done / (len(_SHRINKAGES) + 1))
        if done < len(_SHRINKAGES) and time.monotonic() > training.deadline:
            warnings.append(search_cut_short("shrinkage"))
            break
    best = next(shrinkage for shrinkage, loss in losses.items() if loss <= min(losses.values()) + _TIE)
    return Tuned(best, losses, tuple(warnings))


def _in_fold(examples: Examples, fold: int) -> Examples:
    return examples.take(np.flatnonzero(examples.answers.fold == fold))


def _summarise_folds(plan: Plan, folds: int, examples: Examples) -> list[Moments]:
    """One for each fold, and a last for the rows that no fold holds out."""
    return [plan.summarise(_in_fold(examples, fold)) for fold in range(folds + 1)]


def _held_out_weight(folds: int, examples: Examples) -> float:
    return float(examples.answers.weight @ (examples.answers.fold < folds))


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
