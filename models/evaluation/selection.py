"""One figure, with its standard error, by which fits are compared on rows at hand."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.arrays import Floats
from models.evaluation.calibration import fit_calibration
from models.evaluation.candidates import Metric
from models.evaluation.classification import chance_of, rank_classes, ranked_classes, surprise
from models.evaluation.problem import Problem, Scored, weighed
from models.evaluation.splits import Split
from models.prediction.decisions import classes_of, probabilities_of

_HIGHER_IS_BETTER = ("accuracy", "roc_auc", "r2")
# Fits are compared on as many folds as it takes to hold out about this many rows,
_ROWS_COMPARED = 2000
# and this many outside the commonest class, which are most of what tells classifiers apart.
_RARER_ROWS_COMPARED = 400


@dataclass(frozen=True, slots=True)
class Rating:
    metric: Metric
    score: float
    std_error: float

    @property
    def loss(self) -> float:
        return -self.score if self.metric in _HIGHER_IS_BETTER else self.score


@dataclass(frozen=True, slots=True)
class Judge:
    """Classes weigh here as they do in the fits, so that the choice serves what was asked for."""

    problem: Problem
    scored: Scored
    # What turns the scores into log odds.
    factor: float

    @classmethod
    def of(cls, problem: Problem, parts: Sequence[Scored], *, margins: bool) -> Judge:
        scored = Scored.joined(parts).knowable()
        scored = Scored(scored.scores, weighed(scored.answers, problem.class_weights))
        return cls(problem, scored, fit_calibration(problem.target, scored) if margins else 1.0)

    def rate(self, metric: Metric) -> Rating | None:
        """None where these rows leave the metric undefined."""
        if not len(self.scored.scores):
            return None
        with np.errstate(all="ignore"):
            score, error = self._area() if metric == "roc_auc" else self._mean_figure(metric)
        if self.problem.target.classes:
            # Rows without a mistake show no spread, yet one more row might have been one.
            error = max(error, 1 / len(self.scored.scores))
        return Rating(metric, score, error) if np.isfinite(score + error) else None

    def _mean_figure(self, metric: Metric) -> tuple[float, float]:
        scores, answers = self.scored.scores, self.scored.answers
        if metric == "log_loss":
            return self._mean(surprise(chance_of(self._probabilities(), answers.classes)))
        if metric == "accuracy":
            return self._mean((classes_of(scores, self.problem.target) == answers.classes).astype(float))
        errors = np.abs(answers.target - scores[:, 0])
        if metric == "mae":
            return self._mean(errors)
        squared, error = self._mean(errors**2)
        if metric == "rmse":
            return squared**0.5, error / (2 * squared**0.5) if squared else 0.0
        variance, _ = self._mean((answers.target - self._mean(answers.target)[0]) ** 2)
        return (1 - squared / variance, error / variance) if variance else (np.nan, np.nan)

    def _mean(self, values: Floats) -> tuple[float, float]:
        shares = self.scored.answers.weight / self.scored.answers.weight.sum()
        mean = float(shares @ values)
        return mean, float(np.linalg.norm(shares * (values - mean)))

    def _area(self) -> tuple[float, float]:
        """The mean over the classes, with the standard error of Hanley and McNeil."""
        target, answers = self.problem.target, self.scored.answers
        rankings = rank_classes(target, self.scored.scores, self._probabilities(), answers)
        area = np.array([ranking.area for ranking in rankings], float)
        hits = np.bincount(answers.classes, minlength=len(target.classes))[ranked_classes(target)]
        misses = len(answers.target) - hits
        spread = 1 + (hits - 1) * (1 - area) / (2 - area) + (misses - 1) * area / (1 + area)
        errors = np.sqrt(area * (1 - area) * spread / (hits * misses))
        defined = ~np.isnan(area)
        return float(area[defined].sum() / defined.sum()), float(errors[defined].sum() / defined.sum())

    def _probabilities(self) -> Floats:
        return probabilities_of(self.scored.scores * self.factor, self.problem.target)


def default_metric(problem: Problem) -> Metric:
    return "log_loss" if problem.target.classes else "rmse"


def fewer_splits(problem: Problem, splits: Sequence[Split]) -> Sequence[Split]:
    """Enough of the folds to compare fits on. In time, these are the latest."""
    answers = problem.sample.answers
    share = _ROWS_COMPARED / max(len(answers.target), 1)
    if problem.target.classes:
        rarer = len(answers.target) - np.bincount(answers.classes, minlength=1).max()
        share = max(share, _RARER_ROWS_COMPARED / max(rarer, 1))
    return splits[-math.ceil(share * len(splits)) :]
