"""A classifier's predictions on some rows, summarised so that summaries merge."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from models.arrays import Floats, Ints
from models.cells.column import Label
from models.evaluation.deciles import Deciles, gains_table
from models.evaluation.metrics import METRICS, amount, figure, log_losses, mean_of, points, ratio
from models.evaluation.nonconformity import ERRORS_KEPT, spread_by_weight
from models.evaluation.ranking import Ranking, log_odds, probabilities_at
from models.evaluation.shuffling import Reservoir
from models.features.examples import Targets
from models.model import Target
from models.prediction.decisions import decide, positive_of, probabilities_of

_BINS = 10
_MOST_CURVES = 12
_SCORES_A_CLASS = 2**17
_SCORES_IN_ALL = 2**21


@dataclass(frozen=True, slots=True)
class ProbabilityMetrics:
    """What only probabilities can show. `bins` has the weight, the probability and the hits of each tenth."""

    loss: float
    bins: Floats
    # The error and the weight of some rows.
    errors: Reservoir
    # Of the claimed probability: its squared error and, past two classes, its hits in order.
    squared: float = 0.0
    claims: Ranking | None = None

    @classmethod
    def of(cls, target: Target, probabilities: Floats, chosen: Ints, targets: Targets) -> ProbabilityMetrics:
        truth, weight = targets.classes, targets.weight
        of_truth = probability_of(probabilities, truth)
        claim = np.full(len(truth), positive_of(target)) if target.outputs == 1 else chosen
        claimed = probability_of(probabilities, claim)
        tenth = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], claimed)
        bins = np.array(
            [np.bincount(tenth, weight * part, _BINS) for part in (1, claimed, claim == truth)], float
        )
        errors = Reservoir.of(ERRORS_KEPT, targets.index, np.column_stack([1 - of_truth, weight]))
        loss, claims = float(weight @ METRICS["log_loss"].of_rows(of_truth)), None
        if target.outputs > 1:
            claims = Ranking.of(_SCORES_A_CLASS, log_odds(claimed), claim == truth, weight)
        return cls(loss, bins, errors, float(weight @ np.square(claimed - (claim == truth))), claims)

    def merge(self, other: ProbabilityMetrics) -> ProbabilityMetrics:
        return ProbabilityMetrics(
            self.loss + other.loss,
            self.bins + other.bins,
            self.errors.merge(other.errors),
            self.squared + other.squared,
            self.claims and other.claims and self.claims.merge(other.claims),
        )

    def calibration_curve(self) -> dict[str, Any]:
        weight, claimed, hits = self.bins[:, self.bins[0] > 0]
        rows = [amount(total) for total in weight]
        return {"predicted": points(claimed / weight), "observed": points(hits / weight), "rows": rows}


@dataclass(frozen=True, slots=True)
class ClassSummary:
    rows: int
    # By actual and predicted class. The last row is for labels that the model lacks.
    confusion: Floats
    # One for each class; of two classes, for the positive one alone.
    rankings: tuple[Ranking, ...]
    probability_metrics: ProbabilityMetrics | None

    @classmethod
    def of(cls, target: Target, scores: Floats, factor: float | None, targets: Targets) -> ClassSummary:
        """`factor` turns the scores into log odds, and is None where nothing does."""
        probabilities = None if factor is None else probabilities_of(scores * factor, target)
        chosen = decide(scores, probabilities, target)
        return cls(
            len(scores),
            confusion_of(target, chosen, targets),
            rank_classes(target, scores, probabilities, targets),
            None if probabilities is None else ProbabilityMetrics.of(target, probabilities, chosen, targets),
        )

    def merge(self, other: ClassSummary) -> ClassSummary:
        return ClassSummary(
            self.rows + other.rows,
            self.confusion + other.confusion,
            tuple(map(Ranking.merge, self.rankings, other.rankings)),
            self.probability_metrics
            and other.probability_metrics
            and self.probability_metrics.merge(other.probability_metrics),
        )

    @property
    def nonconformity(self) -> Floats | None:
        return (
            spread_by_weight(*self.probability_metrics.errors.values.T) if self.probability_metrics else None
        )

    @property
    def beats_baseline(self) -> bool:
        """By a clear gain in log loss, or by ordering the classes better than luck would."""
        support = self.confusion.sum(axis=1)
        if (
            self.probability_metrics
            and self.probability_metrics.loss < 0.97 * entropy(support) * support.sum()
        ):
            return True
        defined = [ranking for ranking in self.rankings if ranking.is_defined]
        shares = np.array([ranking.share for ranking in defined], float)
        gains = np.array([ranking.area for ranking in defined], float) - 0.5
        with np.errstate(all="ignore"):
            luck = (12 * self.rows * shares * (1 - shares)) ** -0.5
            # By share, so that the luck of a rare class cannot hide what is known of the others.
            return bool(shares @ gains > 2.5 * shares @ luck)

    def report(self, target: Target) -> dict[str, Any]:
        support = self.confusion.sum(axis=1)
        guessing = np.zeros_like(self.confusion)
        guessing[:, support[:-1].argmax()] = support
        area = mean_of([ranking.area for ranking in self.rankings])
        own, guessed = self._of_two_classes(target) if target.outputs == 1 else ({}, {})
        return {
            "rows": self.rows,
            **_label_figures(self.confusion),
            "log_loss": ratio(self.probability_metrics.loss, support.sum())
            if self.probability_metrics
            else None,
            "roc_auc": area,
            "average_precision": mean_of([ranking.average_precision for ranking in self.rankings]),
            **own,
            "per_class": [
                {"class": label, **figures}
                for label, figures in zip(target.labels, _class_figures(self.confusion), strict=True)
            ],
            "confusion_matrix": [[amount(cell) for cell in row] for row in self.confusion[:-1].tolist()],
            "curves": self._curves(target),
            "baseline": {
                **_label_figures(guessing),
                "log_loss": figure(entropy(support)) if self.rows else None,
                "roc_auc": None if area is None else 0.5,
                "average_precision": mean_of([ranking.share for ranking in self.rankings]),
                **guessed,
            },
        }

    def _of_two_classes(self, target: Target) -> tuple[dict[str, Any], dict[str, Any]]:
        """The model's figures, and the baseline's."""
        (ranking,), stated, total = self.rankings, self.probability_metrics, self.confusion.sum()
        area, positive = ranking.area, positive_of(target)
        hits = self.confusion[positive].sum()
        own = {
            "gini": None if area is None else 2 * area - 1,
            "ks": ranking.separation,
            "brier": ratio(stated.squared, total) if stated else None,
            "deciles": gains_table(ranking, has_probabilities=stated is not None),
        }
        chance = None if area is None else 0.0
        guessed = {"gini": chance, "ks": chance, "brier": ratio(hits * (total - hits), total * total)}
        if costs := target.costs:
            found = self.confusion[positive, positive]
            false_alarms = self.confusion[:, positive].sum() - found
            own["cost"] = ratio(
                costs.false_positive * false_alarms + costs.false_negative * (hits - found), total
            )
            guessed["cost"] = ratio(
                min(costs.false_positive * (total - hits), costs.false_negative * hits), total
            )
        return own, guessed

    def _curves(self, target: Target) -> dict[str, Any]:
        labels = target.labels
        ranked = [
            pair for pair in zip(ranked_classes(target), self.rankings, strict=True) if pair[1].is_defined
        ]
        commonest = sorted(ranked, key=lambda pair: -pair[1].hits.sum())[:_MOST_CURVES]
        drawn = [
            self._cut_curves(labels[at], ranking) for at, ranking in sorted(commonest, key=lambda p: p[0])
        ]
        stated = self.probability_metrics
        by_count = stated and Deciles.of_ranking(stated.claims or self.rankings[0]).calibration_curve()
        return {
            "roc": [roc for roc, _ in drawn],
            "precision_recall": [precision_recall for _, precision_recall in drawn],
            "calibration": stated.calibration_curve() if stated else None,
            "calibration_by_count": by_count,
        }

    def _cut_curves(self, label: Label, ranking: Ranking) -> tuple[dict[str, Any], dict[str, Any]]:
        shown = ranking.landmarks()
        recall, false_alarms, precision = (points(rate[shown]) for rate in ranking.rates())
        cuts = ranking.scores[::-1][shown]
        threshold = points(probabilities_at(cuts) if self.probability_metrics else cuts)
        roc = {"false_positive_rate": [0.0, *false_alarms], "true_positive_rate": [0.0, *recall]}
        return (
            {"class": label, **roc, "threshold": [None, *threshold]},
            {"class": label, "recall": recall, "precision": precision, "threshold": threshold},
        )


def confusion_of(target: Target, chosen: Ints, targets: Targets) -> Floats:
    count = len(target.classes)
    cells = targets.classes % (count + 1) * count + chosen
    return np.bincount(cells, targets.weight, (count + 1) * count).astype(float).reshape(-1, count)


def ranked_classes(target: Target) -> list[int]:
    return [positive_of(target)] if target.outputs == 1 else list(range(target.outputs))


def rank_classes(
    target: Target, scores: Floats, probabilities: Floats | None, targets: Targets
) -> tuple[Ranking, ...]:
    """By probability where there is one. A row whose fit never saw a class has no place in its ranking."""
    size, truth = min(_SCORES_A_CLASS, _SCORES_IN_ALL // target.outputs), targets.classes
    ranked = ranked_classes(target)
    values = scores if probabilities is None else log_odds(probabilities[:, ranked])
    rankings = []
    for position, column, unseen in zip(ranked, np.transpose(values), np.isneginf(scores.T), strict=True):
        kept = ~unseen if unseen.any() else slice(None)
        rankings.append(Ranking.of(size, column[kept], truth[kept] == position, targets.weight[kept]))
    return tuple(rankings)


def probability_of(probabilities: Floats, classes: Ints) -> Floats:
    """0 for the class -1, which the model lacks."""
    return np.where(classes >= 0, probabilities[np.arange(len(classes)), classes], 0.0)


def entropy(support: Floats) -> float:
    """The log loss of always giving each class its share."""
    shares = support[support > 0] / support.sum()
    return float(shares @ log_losses(shares))


def _class_figures(confusion: Floats) -> list[dict[str, float | None]]:
    counts = zip(confusion.diagonal(), confusion.sum(axis=0), confusion[:-1].sum(axis=1), strict=True)
    return [
        {
            "precision": ratio(hits, predicted),
            "recall": ratio(hits, actual),
            "f1": ratio(2 * hits, predicted + actual),
            "support": amount(actual),
        }
        for hits, predicted, actual in counts
    ]


def _label_figures(confusion: Floats) -> dict[str, float | None]:
    by_class = _class_figures(confusion)
    return {
        "accuracy": ratio(confusion.trace(), confusion.sum()),
        "balanced_accuracy": mean_of([figures["recall"] for figures in by_class]),
        "macro_f1": mean_of([figures["f1"] for figures in by_class]),
    }
