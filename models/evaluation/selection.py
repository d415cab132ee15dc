"""One figure, with its standard error, by which fits are compared on rows at hand."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.arrays import Floats
from models.evaluation.calibration import fit_calibration
from models.evaluation.classification import probability_of, rank_classes, ranked_classes
from models.evaluation.metrics import METRICS, Metric
from models.evaluation.problem import LearningProblem, Scored, weighed
from models.evaluation.splits import Split
from models.prediction.decisions import classes_of, probabilities_of

# Fits are compared on as many folds as it takes to hold out about this many rows,
_ROWS_COMPARED = 2000
# and this many outside the commonest class, which are most of what tells classifiers apart.
_RARER_ROWS_COMPARED = 400


@dataclass(frozen=True, slots=True)
class CvScore:
    metric: Metric
    score: float
    std_error: float

    @property
    def loss(self) -> float:
        return -self.score if METRICS[self.metric].higher_is_better else self.score


@dataclass(frozen=True, slots=True)
class Scorer:
    """Classes weigh here as they do in the fits, so that the choice serves what was asked for."""

    problem: LearningProblem
    scored: Scored
    # What turns the scores into log odds.
    factor: float

    @classmethod
    def of(cls, problem: LearningProblem, parts: Sequence[Scored], *, margins: bool) -> Scorer:
        scored = Scored.joined(parts).knowable()
        scored = Scored(scored.scores, weighed(scored.targets, problem.class_weights))
        return cls(problem, scored, fit_calibration(problem.target, scored) if margins else 1.0)

    def cv_score(self, metric: Metric) -> CvScore | None:
        """None where these rows leave the metric undefined."""
        if not len(self.scored.scores):
            return None
        with np.errstate(all="ignore"):
            score, error = self._area() if METRICS[metric].reads == "ranking" else self._mean_figure(metric)
        if self.problem.target.classes:
            # Rows without a mistake show no spread, yet one more row might have been one.
            error = max(error, 1 / len(self.scored.scores))
        return CvScore(metric, score, error) if np.isfinite(score + error) else None

    def _mean_figure(self, metric: Metric) -> tuple[float, float]:
        scores, targets = self.scored.scores, self.scored.targets
        definition, variance = METRICS[metric], 0.0
        if definition.reads == "errors":
            values = targets.target - scores[:, 0]
            variance, _ = self._mean((targets.target - self._mean(targets.target)[0]) ** 2)
        elif definition.reads == "hits":
            values = (classes_of(scores, self.problem.target) == targets.classes).astype(float)
        else:
            values = probability_of(self._probabilities(), targets.classes)
        mean, error = self._mean(definition.of_rows(values))
        score, slope = definition.of_mean(mean, variance)
        return score, abs(slope) * error

    def _mean(self, values: Floats) -> tuple[float, float]:
        shares = self.scored.targets.weight / self.scored.targets.weight.sum()
        mean = float(shares @ values)
        return mean, float(np.linalg.norm(shares * (values - mean)))

    def _area(self) -> tuple[float, float]:
        """The mean over the classes, with the standard error of Hanley and McNeil."""
        target, targets = self.problem.target, self.scored.targets
        rankings = rank_classes(target, self.scored.scores, self._probabilities(), targets)
        area = np.array([ranking.area for ranking in rankings], float)
        hits = np.bincount(targets.classes, minlength=len(target.classes))[ranked_classes(target)]
        misses = len(targets.target) - hits
        spread = 1 + (hits - 1) * (1 - area) / (2 - area) + (misses - 1) * area / (1 + area)
        errors = np.sqrt(area * (1 - area) * spread / (hits * misses))
        defined = ~np.isnan(area)
        return float(area[defined].sum() / defined.sum()), float(errors[defined].sum() / defined.sum())

    def _probabilities(self) -> Floats:
        return probabilities_of(self.scored.scores * self.factor, self.problem.target)


def default_metric(problem: LearningProblem) -> Metric:
    return "log_loss" if problem.target.classes else "rmse"


def fewer_splits(problem: LearningProblem, splits: Sequence[Split]) -> Sequence[Split]:
    """Enough of the folds to compare fits on. In time, these are the latest."""
    targets = problem.sample.targets
    share = _ROWS_COMPARED / max(len(targets.target), 1)
    if problem.target.classes:
        rarer = len(targets.target) - np.bincount(targets.classes, minlength=1).max()
        share = max(share, _RARER_ROWS_COMPARED / max(rarer, 1))
    return splits[-math.ceil(share * len(splits)) :]
