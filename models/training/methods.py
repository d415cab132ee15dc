"""The two ways to reach a fit: a named algorithm, or a search. Validation repeats either in each fold."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import structs

from models.arrays import Floats
from models.evaluation.candidates import AutoParams, Candidate, Fitted, fit_candidate
from models.evaluation.metrics import Metric
from models.evaluation.problem import LearningProblem
from models.evaluation.progress import Progress
from models.evaluation.search import Search
from models.evaluation.selection import default_metric
from models.evaluation.splits import Pool
from models.learners.log_link import variance_power
from models.notices import Notice

# Of the time limit, what the search on all rows may take when the folds must repeat it.
_FIRST_SEARCH_SHARE = 0.5
# The searches that validation repeats are most of the work, so they compare on fewer folds.
_FOLDS_WHEN_REPEATED = 3
# They leave out a candidate that trailed by more standard errors than this, which no fold would choose.
_CONTENDING = 3


@dataclass
class Method:
    """What was fitted on all rows, and how to do the same on fewer."""

    problem: LearningProblem
    final: Fitted
    # Those that a fold may choose among, and those that were in fact tried on all rows.
    candidates: Sequence[Candidate]
    tried: Sequence[Candidate]
    metric: Metric
    leaderboard: list[dict[str, Any]] | None = None
    # When the search must end; None where there is no search.
    deadline: float | None = None
    # For margins that no validation fold chose: from the search's own held-out rows.
    calibration: float | None = None
    untried: int = 0
    hurried: list[Pool] = field(default_factory=list)
    slopes: dict[str, float] = field(default_factory=dict)
    # For a regression without validation: the errors on the search's own held-out rows.
    nonconformity: Floats | None = None
    offered: int = 1

    @classmethod
    def named(cls, problem: LearningProblem, candidate: Candidate, progress: Progress) -> Method:
        candidate.learner.check(problem.outline, candidate.params)
        final = fit_candidate(candidate, problem.training(problem.pool), progress, stored=True)
        problem = _measured_as(problem, final)
        return cls(problem, final, [candidate], [candidate], default_metric(problem))

    @classmethod
    def searched(
        cls,
        problem: LearningProblem,
        candidates: Sequence[Candidate],
        params: AutoParams,
        folds: int,
        progress: Progress,
    ) -> Method:
        start, metric = time.monotonic(), params.metric or default_metric(problem)
        allowed = params.time_limit * (_FIRST_SEARCH_SHARE if folds else 1)
        search = Search(problem, problem.pool, metric, start + allowed, stored=True)
        search.run(candidates, progress.part(0.8, "searching"))
        deadline = start + params.time_limit
        searched = time.monotonic()
        final = search.fit_best(progress.part(0.2))
        progress(1)
        contenders = {id(result.candidate) for result in search.within(_CONTENDING)} | {id(final.candidate)}
        (result,) = (result for result in search.results if result.candidate is final.candidate)
        return cls(
            _measured_as(problem, final),
            final,
            [candidate for candidate in candidates if id(candidate) in contenders],
            [result.candidate for result in search.results],
            metric,
            search.leaderboard(final.candidate),
            deadline + time.monotonic() - searched,
            result.calibration,
            search.untried,
            slopes=result.slopes,
            nonconformity=result.held_out.errors_under(final.fit.score.link) if result.held_out else None,
            offered=len(candidates),
        )

    def fit_pool(self, pool: Pool, progress: Progress) -> Fitted:
        if self.deadline is not None and len(self.candidates) > 1:
            if time.monotonic() < self.deadline:
                search = Search(
                    self.problem, pool, self.metric, self.deadline, stored=False, folds=_FOLDS_WHEN_REPEATED
                )
                search.tries_all = True
                search.run(self.candidates, progress.part(0.8))
                if not search.untried:
                    return search.fit_best(progress.part(0.2))
            self.hurried.append(pool)
        return fit_candidate(self.final.candidate, self.problem.training(pool), progress)

    def warnings(self) -> list[Notice]:
        effects = []
        if self.untried:
            effects.append(f"{self.untried} of {self.offered} candidates were not tried")
        if self.hurried:
            effects.append(
                "validation could not repeat the choice in every fold, so the metrics may be a little high"
            )
        message = (
            f"The time limit cut the search: {', and '.join(effects)}. Another run may give another model. "
            'Raise "time_limit" in "params" to let it finish.'
        )
        return [Notice("time_limit", message)] if effects else []


def _measured_as(problem: LearningProblem, final: Fitted) -> LearningProblem:
    """Held-out rows get the deviance of the final fit's family, if it has one."""
    return replace(problem, target=structs.replace(problem.target, power=variance_power(final.fit.params)))
