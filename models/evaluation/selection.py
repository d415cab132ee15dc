"""One figure, with its standard error, by which fits are compared on rows at hand."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from models.arrays import Floats, Ints
from models.evaluation.calibration import fit_calibration
from models.evaluation.classification import probability_of, ranked_classes
from models.evaluation.metrics import METRICS, Metric, deviances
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
    # What each row adds to the score's error, and the least error that any comparison is given.
    influences: Floats | None = field(default=None, compare=False, repr=False)
    least_error: float = 0.0
    most_error: float = math.inf

    def error_beside(self, best: CvScore) -> float:
        """Of the difference on the same rows. A fit's own wild errors do not widen it past the best's."""
        if self.influences is None or best.influences is None:
            return best.std_error
        paired = float(np.linalg.norm(self.influences - best.influences))
        return min(max(paired, best.least_error), best.std_error, best.most_error)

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
            ranks = METRICS[metric].reads == "ranking"
            score, influences = self._area() if ranks else self._mean_figure(metric)
            # Rows without a mistake show no spread, yet one more row might have been one.
            least = 1 / len(self.scored.scores) if self.problem.target.classes else 0.0
            error = max(float(np.linalg.norm(influences)), least)
        # One wild row can make the error a tenth of the score. Where the simpler model is true, a richer one
        # gains only some 1 / n by chance, so simplicity is not bought at more than that, or a hundredth.
        most = math.inf if self.problem.target.classes else abs(score) * max(0.01, 10 / len(influences))
        return CvScore(metric, score, error, influences, least, most) if np.isfinite(score + error) else None

    def _mean_figure(self, metric: Metric) -> tuple[float, Floats]:
        scores, targets = self.scored.scores, self.scored.targets
        definition, variance = METRICS[metric], 0.0
        if definition.reads == "errors":
            values = targets.target - scores[:, 0]
            variance, _ = self._mean((targets.target - self._mean(targets.target)[0]) ** 2)
        elif definition.reads == "deviances":
            values = deviances(self.problem.target.power or 1.0, targets.target, scores[:, 0])
        elif definition.reads == "hits":
            values = (classes_of(scores, self.problem.target) == targets.classes).astype(float)
        else:
            values = probability_of(self._probabilities(), targets.classes)
        mean, influences = self._mean(definition.of_rows(values))
        score, slope = definition.of_mean(mean, variance)
        return score, slope * influences

    def _mean(self, values: Floats) -> tuple[float, Floats]:
        shares = self.scored.targets.weight / self.scored.targets.weight.sum()
        mean = float(shares @ values)
        return mean, shares * (values - mean)

    def _area(self) -> tuple[float, Floats]:
        """The mean over the classes, with each row's part in its error, after DeLong and others (1988)."""
        targets, probabilities = self.scored.targets, self._probabilities()
        areas, influences = [], np.zeros(len(probabilities))
        for ranked in ranked_classes(self.problem.target):
            is_hit, (_, places) = (
                targets.classes == ranked,
                np.unique(probabilities[:, ranked], return_inverse=True),
            )
            if is_hit.any() and not is_hit.all():
                hits, misses = (
                    own / own.sum() for own in (targets.weight * is_hit, targets.weight * ~is_hit)
                )
                beaten, beaten_by = _share_below(places, misses), 1 - _share_below(places, hits)
                areas.append(area := float(hits @ beaten))
                influences += hits * (beaten - area) + misses * (beaten_by - area)
        return (sum(areas) / len(areas), influences / len(areas)) if areas else (math.nan, influences)

    def _probabilities(self) -> Floats:
        return probabilities_of(self.scored.scores * self.factor, self.problem.target)


def _share_below(places: Ints, shares: Floats) -> Floats:
    """For each row, of the rows in lower places, and half of those in its own."""
    at_place = np.bincount(places, shares)
    return np.asarray((at_place.cumsum() - at_place / 2)[places])


def default_metric(problem: LearningProblem) -> Metric:
    return "log_loss" if problem.target.classes else "deviance" if problem.target.power else "rmse"


def fewer_splits(problem: LearningProblem, splits: Sequence[Split]) -> Sequence[Split]:
    """Enough of the folds to compare fits on. In time, these are the latest."""
    targets = problem.sample.targets
    share = _ROWS_COMPARED / max(len(targets.target), 1)
    if problem.target.classes:
        rarer = len(targets.target) - np.bincount(targets.classes, minlength=1).max()
        share = max(share, _RARER_ROWS_COMPARED / max(rarer, 1))
    return splits[-math.ceil(share * len(splits)) :]
