"""Choose the held-out rows, measure on them, and say what the measurement cannot be trusted for."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from models.evaluation.learning_curve import learning_curve
from models.evaluation.problem import Problem
from models.evaluation.progress import Progress
from models.evaluation.selection import fewer_splits
from models.evaluation.splits import Split
from models.evaluation.validation import Validated, validate
from models.model import Assessment
from models.notices import Notice
from models.training.methods import Method
from models.training.plan import Plan

DEFAULT_FOLDS = 5
DEFAULT_HOLDOUT = 0.2
MOST_ROWS_FOR_FOLDS = 100_000


@dataclass(frozen=True)
class Scheme:
    splits: list[Split]
    # In the form of a request's `validation`; None for "none".
    resolved: dict[str, Any] | None = None
    folds_wanted: int = 1
    # A class with fewer rows may have none among some held-out rows, or among those that are fitted.
    fewest_class_rows: int = 0

    @classmethod
    def of(cls, plan: Plan, problem: Problem) -> Scheme:
        asked, layout = plan.request.validation, plan.layout
        if asked == "none":
            return cls([])
        columns = {"group": layout.group, "order_by": layout.order_by}
        apart = {field: column.name for field, column in columns.items() if column}
        if asked.holdout or (asked.folds is None and problem.outline.rows > MOST_ROWS_FOR_FOLDS):
            share = asked.holdout or DEFAULT_HOLDOUT
            fewest = math.ceil(round(1 / max(min(share, 1 - share), 1 / problem.outline.rows), 9))
            return cls(problem.pool.hold_out(share), {"holdout": share, **apart}, fewest_class_rows=fewest)
        splits = problem.pool.folds(wanted := asked.folds or DEFAULT_FOLDS)
        return cls(splits, {"folds": len(splits), **apart}, wanted, len(splits))


def assess(method: Method, scheme: Scheme, progress: Progress) -> tuple[Assessment, list[Notice]]:
    if scheme.resolved is None:
        return Assessment(
            leaderboard=method.leaderboard, calibration=method.calibration, slopes=method.slopes
        ), []
    problem, stored = method.problem, method.final.candidate
    validated = validate(problem, scheme.splits, method.fit_pool, method.candidates, stored, progress)
    summary = validated.summary
    assessment = Assessment(
        validation=scheme.resolved if summary else None,
        metrics=summary.report(problem.target) if summary else None,
        leaderboard=method.leaderboard,
        calibration=validated.calibration or method.calibration,
        nonconformity=validated.nonconformity,
        slopes=validated.slopes if validated.calibration else method.slopes,
    )
    return assessment, list(_doubts(scheme, validated, problem))


def learning_curves(method: Method, scheme: Scheme, progress: Progress) -> list[dict[str, Any]]:
    splits = fewer_splits(method.problem, scheme.splits)
    share = 1 / len(method.tried)
    return [
        learning_curve(method.problem, splits, candidate, method.metric, progress.part(share))
        for candidate in method.tried
        if splits
    ]


def _doubts(scheme: Scheme, validated: Validated, problem: Problem) -> Iterator[Notice]:
    cause = f" The first failure: {validated.refusals[0].message}" if validated.refusals else ""
    if validated.summary is None:
        reason = "no fit on a part of the rows succeeded" if cause else "the rows are too few to hold any out"
        yield Notice(
            "not_validated", f"There are no metrics: {reason}. The fit on all rows did succeed.{cause}"
        )
        return
    if cause:
        message = (
            f"{len(validated.refusals)} of {len(scheme.splits)} validation folds could not be fitted, so the "
            f"metrics come from the others alone. The fit on all rows did succeed.{cause}"
        )
        yield Notice("fold_failed", message)
    if len(scheme.splits) < scheme.folds_wanted:
        message = f"The data allows only {len(scheme.splits)} of {scheme.folds_wanted} validation folds."
        yield Notice("fewer_folds", message)
    if not validated.summary.beats_baseline:
        guess = "the commonest label" if problem.target.classes else "the mean"
        message = (
            f"On held-out rows this model is not clearly better than its baseline, always guessing {guess}. "
            "Try other columns, more rows, or another algorithm."
        )
        yield Notice("no_better_than_baseline", message)
