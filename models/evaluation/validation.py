"""Score a way of fitting on rows that it never saw."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np

from models.arrays import Floats, Ints
from models.chunks import Chunks, merge_pairwise
from models.evaluation.calibration import fit_calibration, fit_slopes, slopes_by_class
from models.evaluation.candidates import Candidate, Fitted, fit_candidate
from models.evaluation.problem import LearningProblem, Scored
from models.evaluation.progress import Progress
from models.evaluation.shuffling import Reservoir, scramble
from models.evaluation.splits import Pool, Split
from models.evaluation.summary import RegressionSummary, Summary, merge_summaries, summarise
from models.features.examples import Targets
from models.links import Link
from models.model import Target
from models.notices import Refusal
from models.prediction.decisions import sloped
from models.scores.shapes import Score

_CALIBRATION_ROWS = 20_000
_CALIBRATION_SCORES = 500_000
_CALIBRATION_PARTS = 5

FitPool = Callable[[Pool, Progress], Fitted]


@dataclass(frozen=True)
class Validated:
    """`summary` is None where no fold could be fitted."""

    summary: Summary | None
    refusals: list[Refusal]
    # Of the stored candidate alone, whatever the folds chose: another's scores would be on another scale.
    calibration: float | None
    nonconformity: Floats | None
    slopes: dict[str, float] = field(default_factory=dict)
    # What `summary` was made from. A classifier's scores here are log odds: margins are calibrated.
    held_out: Sequence[Chunks[Scored]] = ()
    # The stored candidate as each fold fitted it, where that fit knew every class.
    refits: Sequence[Score] = ()


@dataclass(frozen=True)
class _Fold:
    """The held-out rows as the fold's own choice scores them, and as the stored candidate does."""

    choice: Candidate
    by_choice: Chunks[Scored]
    by_stored: Chunks[Scored] | None
    refit: Fitted | None = None


def validate(
    problem: LearningProblem,
    splits: Sequence[Split],
    fit_pool: FitPool,
    candidates: Sequence[Candidate],
    stored: Candidate,
    progress: Progress,
    link: Link = "identity",
) -> Validated:
    """`fit_pool` may choose among the candidates. The held-out rows of all folds are pooled.

    `link` is that of the stored fit.
    """
    tasks = [
        partial(_fit_fold, problem, fit_pool, stored, split, progress.part(0.9 / len(splits)))
        for split in splits
    ]
    outcomes, target = problem.run(tasks, candidates), problem.target
    folds = [outcome for outcome in outcomes if isinstance(outcome, _Fold)]
    by_candidate = [
        _calibrated(target, candidate, [fold.by_choice for fold in folds if fold.choice is candidate])
        for candidate in candidates
    ]
    summary = _merged(_pooled(target, held_out) for held_out in by_candidate)
    by_stored = [fold.by_stored for fold in folds if fold.by_stored is not None]
    all_stored = all(fold.choice is stored for fold in folds)
    own = summary if all_stored else _pooled(target, _calibrated(target, stored, by_stored))
    calibration, slopes = None, {}
    if stored.learner.margins and by_stored:
        calibration = fit_calibration(target, drawn := _drawn(target, by_stored))
        slopes = slopes_by_class(target, drawn, calibration)
    progress(1)
    refusals = [outcome for outcome in outcomes if isinstance(outcome, Refusal)]
    if isinstance(own, RegressionSummary):
        errors = own.errors.errors_under(link)
    else:
        errors = own.nonconformity if own else None
    refits = [it.refit.fit.score for it in folds if it.refit and it.refit.target.classes == target.classes]
    return Validated(summary, refusals, calibration, errors, slopes, [*chain(*by_candidate)], refits)


def _fit_fold(
    problem: LearningProblem, fit_pool: FitPool, stored: Candidate, split: Split, progress: Progress
) -> _Fold | Refusal:
    try:
        fitted = fit_pool(split.training, progress)
    except Refusal as refusal:
        return refusal
    by_choice = _held_out(problem, split, fitted)
    if fitted.candidate is stored:
        return _Fold(stored, by_choice, by_choice, fitted)
    try:
        refitted = fit_candidate(stored, problem.training(split.training), progress.part(0))
    except Refusal:
        return _Fold(fitted.candidate, by_choice, None)
    return _Fold(fitted.candidate, by_choice, _held_out(problem, split, refitted), refitted)


def _held_out(problem: LearningProblem, split: Split, fitted: Fitted) -> Chunks[Scored]:
    scored = problem.scored(problem.rows(split.held_out), fitted.fit.score, fitted.target).cache()
    if problem.at_hand:
        # Here, where the folds run side by side.
        next(iter(scored))
    return scored


def _calibrated(
    target: Target, candidate: Candidate, folds: Sequence[Chunks[Scored]]
) -> Sequence[Chunks[Scored]]:
    if not folds or not candidate.learner.margins:
        return folds
    factors = _crossed_factors(target, _drawn(target, folds))
    return [fold.map(partial(_as_log_odds, target, factors)) for fold in folds]


def _as_log_odds(target: Target, factors: Floats, scored: Scored) -> Scored:
    own = factors[_part(scored.targets.index)]
    return Scored(scored.scores * own if target.outputs == 1 else sloped(scored.scores, own), scored.targets)


def _pooled(target: Target, folds: Sequence[Chunks[Scored]]) -> Summary | None:
    return _merged(fold.map_reduce(partial(_summary, target), merge_summaries) for fold in folds)


def _merged(summaries: Iterable[Summary | None]) -> Summary | None:
    """None where they hold no rows."""
    held = (summary for summary in summaries if summary and summary.rows)
    first = next(held, None)
    return first and merge_pairwise(chain([first], held), merge_summaries)


def _summary(target: Target, scored: Scored) -> Summary:
    return summarise(target, scored.scores, None, scored.targets, margins=False)


def _crossed_factors(target: Target, drawn: Scored) -> Floats:
    """A calibration for each part of the held-out rows, from the other parts: none is scored by its own."""
    part = _part(drawn.targets.index)
    others = (np.flatnonzero(part != own) for own in range(_CALIBRATION_PARTS))
    return np.array([_factors(target, drawn.take(positions)) for positions in others])


def _factors(target: Target, held_out: Scored) -> Floats:
    """One for each output."""
    slopes = fit_slopes(target, held_out, factor := fit_calibration(target, held_out))
    return factor * (np.ones(target.outputs) if slopes is None else slopes)


def _part(index: Ints) -> Ints:
    return (scramble(index, -3) % _CALIBRATION_PARTS).astype(np.intp)


def _drawn(target: Target, folds: Sequence[Chunks[Scored]]) -> Scored:
    return draw_scored(folds, min(_CALIBRATION_ROWS, _CALIBRATION_SCORES // target.outputs))


def draw_scored(folds: Sequence[Chunks[Scored]], most: int) -> Scored:
    """A bounded sample of the held-out rows."""
    draw = partial(_draw, most)
    values = merge_pairwise(
        (fold.map_reduce(draw, Reservoir.merge) for fold in folds), Reservoir.merge
    ).values
    index = values[:, 2].astype(np.int64)
    return Scored(values[:, 3:], Targets(values[:, 0], values[:, 1], index, np.zeros_like(index)))


def _draw(size: int, scored: Scored) -> Reservoir:
    targets = scored.targets
    return Reservoir.of(
        size, targets.index, np.column_stack([targets.target, targets.weight, targets.index, scored.scores])
    )
