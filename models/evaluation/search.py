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
from models.evaluation.candidates import Candidate, Fitted, fit_candidate
from models.evaluation.classification import entropy
from models.evaluation.metrics import Metric
from models.evaluation.problem import LearningProblem, Scored
from models.evaluation.progress import Progress
from models.evaluation.regression import NumberSummary
from models.evaluation.selection import CvScore, Scorer, fewer_splits
from models.evaluation.splits import TUNING_FOLDS, Pool
from models.features.encoder import Encoding
from models.features.examples import Examples
from models.learners.learner import Training
from models.notices import Refusal

# Once a log loss is below this share of the baseline's, the non-linear candidates are not tried.
_GOOD_ENOUGH = 0.1
# Each row's distinct words and pairs, over all rows. Runs of characters are some ten times as many.
_MOST_ENTRIES_FOR_RICH_TEXT = 2_000_000


@dataclass(frozen=True)
class CandidateResult:
    """`tuned` is the fit on the whole pool that settled the candidate's "auto" params, if it has any."""

    candidate: Candidate
    params: dict[str, Any]
    cv_score: CvScore | None = None
    tuned: Fitted | None = None
    calibration: float | None = None
    refusal: Refusal | None = None
    slopes: dict[str, float] = field(default_factory=dict)
    # A regression's held-out rows.
    held_out: NumberSummary | None = None


@dataclass
class Search:
    """Run it once. It looks only at the problem's sample, and only at the rows of `pool`."""

    problem: LearningProblem
    pool: Pool
    metric: Metric
    deadline: float
    stored: bool
    folds: int = TUNING_FOLDS
    results: list[CandidateResult] = field(default_factory=list)
    # How many candidates the deadline left out.
    untried: int = 0
    _good_enough: bool = False
    # The candidates are contenders from an earlier search, so each is tried.
    tries_all: bool = False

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
                result = self._try(candidate, trials, progress.part(1 / len(candidates)))
            except Refusal as refusal:
                result = CandidateResult(candidate, candidate.given, refusal=refusal)
            if result is None:
                self.untried = len(candidates) - turn
                break
            self.results.append(result)
        progress(1)

    def preference(self) -> list[CandidateResult]:
        """The simplest within one standard error of the best, then the others from the best down."""
        chosen = self.within(1)[:1]
        return [*chosen, *(result for result in self._ranked() if not any(result is it for it in chosen))]

    def within(self, errors: float) -> list[CandidateResult]:
        """Those that trail the best by at most so many standard errors of the difference, simplest first."""
        if not self.results or (best := self._ranked()[0].cv_score) is None:
            return []
        # Candidates that differ only by rounding count as tied, even where every row agrees.
        reach = best.loss + 1e-9 * abs(best.loss)
        rated = [(result.cv_score, result) for result in self.results if result.cv_score]
        return [result for own, result in rated if own.loss <= reach + errors * own.error_beside(best)]

    def _ranked(self) -> list[CandidateResult]:
        return sorted(self.results, key=lambda result: result.cv_score.loss if result.cv_score else np.inf)

    def fit_best(self, progress: Progress) -> Fitted:
        """On all the pool's rows. Should the choice not succeed there, the next one stands in."""
        refusals = []
        for result in self.preference():
            if result.tuned and self.problem.at_hand:
                return result.tuned
            try:
                training = self.problem.training(self.pool)
                return fit_candidate(result.candidate, training, progress, stored=self.stored)
            except Refusal as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def leaderboard(self, chosen: Candidate) -> list[dict[str, Any]]:
        ordered, usual = self._ranked(), self.problem.outline.encoding
        best, has_text = ordered[0].cv_score, bool(self.problem.outline.of_type("text"))
        return [
            {
                "algorithm": result.candidate.learner.name,
                "params": result.params,
                "metric": self.metric,
                "score": result.cv_score and result.cv_score.score,
                "std_error": result.cv_score and result.cv_score.std_error,
                "difference_error": result.cv_score and best and result.cv_score.error_beside(best),
                **(_text_terms(result.candidate.encoding or usual) if has_text else {}),
                "chosen": result.candidate is chosen,
                "error": result.refusal and result.refusal.message,
            }
            for result in ordered
        ]

    def _is_promising(self, candidate: Candidate) -> bool:
        if self.tries_all:
            return True
        texts = self.problem.sample.rows.words.values()
        if candidate.encoding and sum(len(words.codes) for words in texts) > _MOST_ENTRIES_FOR_RICH_TEXT:
            return False
        if candidate.tried == "after a lead":
            losses = [result.cv_score.loss if result.cv_score else np.inf for result in self.results]
            return not self._good_enough and losses[-1] == min(losses) < np.inf
        return candidate.tried == "always" or not self._good_enough

    def _try(
        self, candidate: Candidate, trials: Sequence[tuple[Training, Chunks[Examples]]], progress: Progress
    ) -> CandidateResult | None:
        """None where time ran out."""
        deadline = self.deadline if self.results else float("inf")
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
            return CandidateResult(candidate, settled.given, tuned=tuned)
        scorer = Scorer.of(self.problem, parts, margins=candidate.learner.margins)
        self._good_enough = self._good_enough or _leaves_little(scorer)
        calibration = scorer.factor if candidate.learner.margins else None
        slopes = {}
        if calibration and self.stored:
            slopes = slopes_by_class(self.problem.target, scorer.scored, calibration)
        scored, cv_score = scorer.scored, scorer.cv_score(self.metric)
        errors = (
            None if self.problem.target.classes else NumberSummary.of(scored.scores[:, 0], scored.targets)
        )
        return CandidateResult(candidate, settled.given, cv_score, tuned, calibration, None, slopes, errors)


def _text_terms(encoding: Encoding) -> dict[str, Any]:
    return {"ngrams": encoding.ngrams, "characters": encoding.characters}


def _leaves_little(scorer: Scorer) -> bool:
    if not scorer.problem.target.classes or (cv_score := scorer.cv_score("log_loss")) is None:
        return False
    targets = scorer.scored.targets
    return cv_score.score < _GOOD_ENOUGH * entropy(np.bincount(targets.classes, targets.weight).astype(float))
