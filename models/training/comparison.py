"""Two models' predictions of the same rows, each of which neither was fitted on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.chunks import Chunks
from models.evaluation.metrics import METRICS, Metric
from models.evaluation.problem import LearningProblem, Scored, weighed
from models.evaluation.progress import Progress
from models.evaluation.selection import Scorer
from models.evaluation.shuffling import scramble
from models.evaluation.validation import draw_scored
from models.features.examples import Examples
from models.model import Target
from models.prediction.answers import class_key
from models.prediction.decisions import positive_of, probabilities_of, threshold_log_odds
from models.prediction.predictions import Predictions
from models.scores.odds import outputs_of
from models.training.assessment import validate_method
from models.training.methods import Method
from models.training.plan import Plan
from models.training.preparation import prepare
from models.training.reading import Frames
from models.training.train import Trained

_MOST_ROWS, _MOST_SCORES = 100_000, 2_000_000
# Scores this near, relative to their size, differ by rounding alone.
_TIE = 1e-9
_LEAST_PROBABILITY = 1e-300


@dataclass(frozen=True)
class Comparison:
    """A score is None where these rows leave it undefined."""

    metric: Metric
    rows: int
    new: float | None
    old: float | None

    @classmethod
    def of(
        cls, problem: LearningProblem, metric: Metric, new: Scored, old: Floats, stored: Sequence[Target] = ()
    ) -> Comparison:
        """Classes weigh as in the new fit, so that the choice serves what was asked for. `stored` has the
        two versions' targets, by whose thresholds their hits are counted."""
        targets, both = weighed(new.targets, problem.class_weights), [new.scores, old]
        if stored and METRICS[metric].reads == "hits":
            both = [own - _handicap(problem.target, of) for own, of in zip(both, stored, strict=True)]
        scores = [Scorer(problem, Scored(own, targets), 1.0).cv_score(metric) for own in both]
        return cls(metric, len(old), *(None if score is None else score.score for score in scores))

    @property
    def gain(self) -> int:
        """1 if the new model is better, -1 if it is worse, and 0 for a tie or no telling."""
        if self.new is None or self.old is None:
            return 0
        if abs(self.new - self.old) <= _TIE * max(abs(self.new), abs(self.old)):
            return 0
        return 1 if (self.new > self.old) == METRICS[self.metric].higher_is_better else -1


def _handicap(target: Target, own: Target) -> Floats:
    """What to take from scores for `target`, so that the top one is the class that `own` decides on."""
    if own.threshold is None:
        return np.zeros(target.outputs)
    # A row at the threshold is positive.
    cut, key = np.clip(threshold_log_odds(own), -1e3, 1e3) - 1e-12, class_key(own.labels[positive_of(own)])
    by_class = cut * np.array([class_key(label) == key for label in target.labels])
    return outputs_of(by_class, target.positive)


def held_out_among(held_out: Sequence[Chunks[Scored]], wanted: Bools, target: Target) -> Scored:
    """A bounded sample of the held-out rows that are `wanted`, by their place in the dataset, in order."""
    most = min(_MOST_ROWS, _MOST_SCORES // target.outputs)
    drawn = draw_scored([fold.map(partial(_among, wanted)) for fold in held_out], most)
    return drawn.take(drawn.targets.index.argsort())


def _among(wanted: Bools, scored: Scored) -> Scored:
    return scored.take(np.flatnonzero(wanted[scored.targets.index]))


def scores_for(target: Target, own: Target, said: Predictions) -> Floats:
    """Another model's predictions, as scores for `target`. Without probabilities it is certain."""
    if said.classes is None:
        return said.score[:, None]
    certain = said.probabilities is None
    return _aligned(target, own, np.eye(len(own.classes))[said.classes] if certain else said.probabilities)


def _aligned(target: Target, own: Target, probabilities: Floats | None) -> Floats:
    assert probabilities is not None
    places = {class_key(label): place for place, label in enumerate(own.labels)}
    padded = np.column_stack([probabilities, np.zeros(len(probabilities))])
    ordered = padded[:, [places.get(class_key(label), -1) for label in target.labels]]
    logs: Floats = np.log(ordered.clip(min=_LEAST_PROBABILITY))
    positive = positive_of(target)
    return logs if target.outputs > 1 else logs[:, [positive]] - logs[:, [1 - positive]]


def compare_on_folds(
    trained: Trained,
    plan: Plan,
    frames: Frames,
    rows: int,
    report: Callable[[float, str], None],
    live: Target | None = None,
) -> Comparison:
    """Fits `plan` on the folds that `trained` was validated on. `rows` is the length of the frames."""
    problem, progress = trained.method.problem, Progress.reporting_to(report)
    assert trained.validated
    # A row that only the other plan can use still needs a fold.
    ranks = (scramble(np.arange(rows), problem.seed) % np.uint64(problem.pool.size)).astype(np.int64)
    for index, own in problem.examples.map(_places):
        ranks[index] = own
    rerank, other = partial(_reranked, ranks), prepare(plan, frames).problem
    other = replace(
        other, examples=other.examples.map(rerank), sample=rerank(other.sample), pool=problem.pool
    )
    folds, fitting = len(trained.scheme.splits), progress.part(0.2, "comparing")
    if plan.search:
        method = Method.searched(other, plan.candidates, plan.search, folds, fitting)
    else:
        method = Method.named(other, plan.candidates[0], fitting)
    validated = validate_method(method, trained.scheme, progress.part(0.8, "comparing"))
    if validated is None or validated.summary is None:
        return Comparison(trained.method.metric, 0, None, None)
    old, wanted = held_out_among(validated.held_out, np.ones(rows, bool), other.target), np.zeros(rows, bool)
    wanted[old.targets.index] = True
    new = held_out_among(trained.validated.held_out, wanted, problem.target)
    scores = old.scores[old.targets.index.searchsorted(new.targets.index)]
    if problem.target.classes:
        scores = _aligned(problem.target, other.target, probabilities_of(scores, other.target))
    return Comparison.of(
        problem, trained.method.metric, new, scores, (trained.model.target, live or other.target)
    )


def _places(examples: Examples) -> tuple[Ints, Ints]:
    return examples.targets.index, examples.targets.fold


def _reranked(ranks: Ints, examples: Examples) -> Examples:
    return Examples(examples.rows, replace(examples.targets, fold=ranks[examples.targets.index]))
