"""Score a way of fitting on rows that it never saw."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from models.arrays import Floats, Ints
from models.chunks import Chunks, merge_pairwise
from models.evaluation.calibration import fit_calibration
from models.evaluation.candidates import Candidate
from models.evaluation.fitted import Fitted
from models.evaluation.metrics import Summary, merge_summaries, summarise
from models.evaluation.problem import Problem, Scored
from models.evaluation.progress import Progress
from models.evaluation.shuffling import Draw, scramble
from models.evaluation.splits import Pool, Split
from models.features.examples import Answers
from models.model import Target
from models.notices import Refusal

_CALIBRATION_ROWS = 20_000
_CALIBRATION_SCORES = 500_000
_CALIBRATION_PARTS = 5

FitPool = Callable[[Pool, Progress], Fitted]


@dataclass(frozen=True)
class Validated:
    """`summary` is None where no fold could be fitted."""

    summary: Summary | None
    refusals: list[Refusal]
    # For the margins of the stored candidate.
    calibration: float | None


@dataclass(frozen=True)
class _Fold:
    candidate: Candidate
    scored: Chunks[Scored]


def validate(
    problem: Problem,
    splits: Sequence[Split],
    fit_pool: FitPool,
    candidates: Sequence[Candidate],
    stored: Candidate,
    progress: Progress,
) -> Validated:
    """`fit_pool` may choose among the candidates. The held-out rows of all folds are pooled."""
    tasks = [
        partial(_fit_fold, problem, fit_pool, split, progress.part(0.9 / len(splits))) for split in splits
    ]
    outcomes = problem.run(tasks, candidates)
    folds = [outcome for outcome in outcomes if isinstance(outcome, _Fold)]
    summaries = (
        summary for candidate in candidates for summary in _summaries(problem.target, candidate, folds)
    )
    summary = merge_pairwise(summaries, merge_summaries) if folds else None
    calibration = None
    if stored.learner.margins and (own := [fold for fold in folds if fold.candidate is stored]):
        calibration = fit_calibration(problem.target, _drawn(problem.target, own))
    progress(1)
    refusals = [outcome for outcome in outcomes if isinstance(outcome, Refusal)]
    return Validated(summary if summary and summary.rows else None, refusals, calibration)


def _fit_fold(problem: Problem, fit_pool: FitPool, split: Split, progress: Progress) -> _Fold | Refusal:
    try:
        fitted = fit_pool(split.training, progress)
    except Refusal as refusal:
        return refusal
    scored = problem.scored(problem.rows(split.held_out), fitted.fit.score, fitted.target).cache()
    if problem.at_hand:
        # Here, where the folds run side by side.
        next(iter(scored))
    return _Fold(fitted.candidate, scored)


def _summaries(target: Target, candidate: Candidate, folds: Sequence[_Fold]) -> list[Summary]:
    own = [fold for fold in folds if fold.candidate is candidate]
    factors = _crossed_factors(target, _drawn(target, own)) if own and candidate.learner.margins else None
    each = (fold.scored.fold(partial(_summary, target, factors), merge_summaries) for fold in own)
    return [merge_pairwise(each, merge_summaries)] if own else []


def _summary(target: Target, factors: Floats | None, scored: Scored) -> Summary:
    scores = scored.scores if factors is None else scored.scores * factors[_part(scored.answers.index), None]
    return summarise(target, scores, None, scored.answers, margins=False)


def _crossed_factors(target: Target, drawn: Scored) -> Floats:
    """A calibration for each part of the held-out rows, from the other parts: none is scored by its own."""
    part = _part(drawn.answers.index)
    others = (np.flatnonzero(part != own) for own in range(_CALIBRATION_PARTS))
    return np.array([fit_calibration(target, drawn.take(positions)) for positions in others])


def _part(index: Ints) -> Ints:
    return (scramble(index, -3) % _CALIBRATION_PARTS).astype(np.intp)


def _drawn(target: Target, folds: Sequence[_Fold]) -> Scored:
    """A bounded sample of the held-out rows."""
    draw = partial(_draw, min(_CALIBRATION_ROWS, _CALIBRATION_SCORES // target.outputs))
    values = merge_pairwise((fold.scored.fold(draw, Draw.merge) for fold in folds), Draw.merge).values
    index = values[:, 2].astype(np.int64)
    return Scored(values[:, 3:], Answers(values[:, 0], values[:, 1], index, np.zeros_like(index)))


def _draw(size: int, scored: Scored) -> Draw:
    answers = scored.answers
    return Draw.of(
        size, answers.index, np.column_stack([answers.target, answers.weight, answers.index, scored.scores])
    )
