"""`auto`: score each candidate on the same folds, and keep the simplest that is as good as the best."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from models.chunks import Chunks
from models.evaluation.calibration import slopes_by_class
from models.evaluation.candidates import Candidate, Metric
from models.evaluation.classification import entropy
from models.evaluation.fitted import Fitted, fit_candidate
from models.evaluation.problem import Problem, Scored
from models.evaluation.progress import Progress
from models.evaluation.selection import Judge, Rating, fewer_splits
from models.evaluation.splits import TUNING_FOLDS, Pool
from models.features.examples import Examples
from models.learners.learner import Training
from models.notices import Refusal

# Once a log loss is below this share of the baseline's, the curved candidates are not tried.
_GOOD_ENOUGH = 0.1


@dataclass(frozen=True)
class Standing:
    """`tuned` is the fit on the whole pool that settled the candidate's "auto" params, if it has any."""

    candidate: Candidate
    params: dict[str, Any]
    rating: Rating | None = None
    tuned: Fitted | None = None
    calibration: float | None = None
    refusal: Refusal | None = None
    slopes: dict[str, float] = field(default_factory=dict)


@dataclass
class Search:
    """Run it once. It looks only at the problem's sample, and only at the rows of `pool`."""

    problem: Problem
    pool: Pool
    metric: Metric
    deadline: float
    stored: bool
    folds: int = TUNING_FOLDS
    standings: list[Standing] = field(default_factory=list)
    # How many candidates the deadline left out.
    untried: int = 0
    _good_enough: bool = False

    def run(self, candidates: Sequence[Candidate], progress: Progress) -> None:
        """The first candidate always has its turn. One that the deadline interrupts does not count."""
        local = self.problem.on_sample()
        trials: list[tuple[Training, Chunks[Examples]]] = []
        for split in fewer_splits(local, self.pool.folds(self.folds)):
            with suppress(Refusal):
                trials.append((local.training(split.training), local.rows(split.held_out)))
        for turn, candidate in enumerate(candidates):
            if not self._is_promising(candidate):
                continue
            try:
                standing = self._try(candidate, trials, progress.part(1 / len(candidates)))
            except Refusal as refusal:
                standing = Standing(candidate, candidate.given, refusal=refusal)
            if standing is None:
                self.untried = len(candidates) - turn
                break
            self.standings.append(standing)
        progress(1)

    def preference(self) -> list[Standing]:
        """The simplest within one standard error of the best, then the others from the best down."""
        rated = [(standing.rating, standing) for standing in self.standings if standing.rating]
        unrated = [standing for standing in self.standings if not standing.rating]
        if not rated:
            return unrated
        best = min((rating for rating, _ in rated), key=lambda rating: rating.loss)
        # Candidates that differ only by rounding count as tied, even where every row agrees.
        reach = best.loss + best.std_error + 1e-9 * abs(best.loss)
        chosen = next(standing for rating, standing in rated if rating.loss <= reach)
        others = [standing for _, standing in sorted(rated, key=lambda pair: pair[0].loss)]
        return [chosen, *(standing for standing in others if standing is not chosen), *unrated]

    def fit_best(self, progress: Progress) -> Fitted:
        """On all the pool's rows. Should the choice not succeed there, the next one stands in."""
        refusals = []
        for standing in self.preference():
            if standing.tuned and self.problem.at_hand:
                return standing.tuned
            try:
                training = self.problem.training(self.pool)
                return fit_candidate(standing.candidate, training, progress, stored=self.stored)
            except Refusal as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def leaderboard(self, chosen: Candidate) -> list[dict[str, Any]]:
        ordered = sorted(
            self.standings, key=lambda standing: standing.rating.loss if standing.rating else np.inf
        )
        return [
            {
                "algorithm": standing.candidate.learner.name,
                "params": standing.params,
                "metric": self.metric,
                "score": standing.rating and standing.rating.score,
                "std_error": standing.rating and standing.rating.std_error,
                "chosen": standing.candidate is chosen,
                "error": standing.refusal and standing.refusal.message,
            }
            for standing in ordered
        ]

    def _is_promising(self, candidate: Candidate) -> bool:
        if candidate.tried == "after a lead":
            losses = [standing.rating.loss if standing.rating else np.inf for standing in self.standings]
            return not self._good_enough and losses[-1] == min(losses) < np.inf
        return candidate.tried == "always" or not self._good_enough

    def _try(
        self, candidate: Candidate, trials: Sequence[tuple[Training, Chunks[Examples]]], progress: Progress
    ) -> Standing | None:
        """None where time ran out."""
        deadline = self.deadline if self.standings else float("inf")
        if time.monotonic() >= deadline:
            return None
        tuned, settled = None, candidate
        if candidate.tunes:
            whole, stored = self.problem.on_sample().training(self.pool), self.stored and self.problem.at_hand
            tuned = fit_candidate(candidate, whole, progress.part(0.7), stored=stored, deadline=deadline)
            settled = candidate.settled(tuned.fit.params)
        parts: list[Scored] = []
        step = (0.3 if tuned else 1) / max(1, len(trials))
        for training, held_out in trials:
            if time.monotonic() < deadline:
                fitted = fit_candidate(settled, training, progress.part(step), deadline=deadline)
                parts += self.problem.scored(held_out, fitted.fit.score, fitted.target)
        if time.monotonic() >= deadline:
            return None
        if not parts:
            return Standing(candidate, settled.given, tuned=tuned)
        judge = Judge.of(self.problem, parts, margins=candidate.learner.margins)
        self._good_enough = self._good_enough or _leaves_little(judge)
        calibration = judge.factor if candidate.learner.margins else None
        slopes = {}
        if calibration and self.stored:
            slopes = slopes_by_class(self.problem.target, judge.scored, calibration)
        return Standing(candidate, settled.given, judge.rate(self.metric), tuned, calibration, slopes=slopes)


def _leaves_little(judge: Judge) -> bool:
    if not judge.problem.target.classes or (rating := judge.rate("log_loss")) is None:
        return False
    answers = judge.scored.answers
    return rating.score < _GOOD_ENOUGH * entropy(np.bincount(answers.classes, answers.weight).astype(float))
