"""How a candidate's score grows with the rows that it is given."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from models.evaluation.candidates import Candidate, fit_candidate
from models.evaluation.metrics import Metric
from models.evaluation.problem import LearningProblem, Scored
from models.evaluation.progress import Progress
from models.evaluation.selection import Scorer
from models.evaluation.splits import Split
from models.notices import Refusal

_HALVINGS = 6
_FEWEST_ROWS = 8


def learning_curve(
    problem: LearningProblem,
    splits: Sequence[Split],
    candidate: Candidate,
    metric: Metric,
    progress: Progress,
) -> dict[str, Any]:
    """Each point halves the training rows of the next, and is scored on the same held-out rows."""
    fewest = max(_FEWEST_ROWS, 2 * len(problem.target.classes))
    shares = [2.0**-halved for halved in range(_HALVINGS, 0, -1) if problem.outline.rows >> halved >= fewest]
    tasks = [
        partial(_point, problem, splits, candidate, metric, share, progress.part(share / 2))
        for share in (*shares, 1.0)
    ]
    by_rows = {point["rows"]: point for point in problem.run(tasks, [candidate]) if point}
    progress(1)
    curve = [by_rows[rows] for rows in sorted(by_rows)]
    return {"algorithm": candidate.learner.name, "params": candidate.given, "metric": metric, "points": curve}


def _point(
    problem: LearningProblem,
    splits: Sequence[Split],
    candidate: Candidate,
    metric: Metric,
    share: float,
    progress: Progress,
) -> dict[str, Any] | None:
    """None where so few rows cannot be fitted."""
    local, rows = problem.on_sample(), 0
    held_out: list[Scored] = []
    seen: list[Scored] = []
    for split in splits:
        pool = split.training.thinned(share)
        try:
            training = problem.training(pool)
            fitted = fit_candidate(candidate, training, progress.part(1 / len(splits)))
        except Refusal:
            return None
        rows += training.survey.rows
        held_out += local.scored(local.rows(split.held_out), fitted.fit.score, fitted.target)
        seen += local.scored(local.rows(pool), fitted.fit.score, fitted.target)
    scorer = Scorer.of(problem, held_out, margins=candidate.learner.margins)
    cv_score = scorer.cv_score(metric)
    own = replace(Scorer.of(problem, seen, margins=False), factor=scorer.factor).cv_score(metric)
    if cv_score is None:
        return None
    return {
        "rows": round(rows / len(splits)),
        "score": cv_score.score,
        "std_error": cv_score.std_error,
        "training_score": own and own.score,
    }
