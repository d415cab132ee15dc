"""Choose the held-out rows, measure on them, and say what the measurement cannot be trusted for."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import UNSET

from models.arrays import Floats
from models.cells.values import listed
from models.evaluation.candidates import Fitted
from models.evaluation.learning_curve import learning_curve
from models.evaluation.problem import LearningProblem, weighed
from models.evaluation.progress import Progress
from models.evaluation.selection import fewer_splits
from models.evaluation.splits import Split
from models.evaluation.validation import Validated, validate
from models.model import Assessment, Target
from models.notices import Notice, Remedy
from models.training.methods import Method
from models.training.plan import Plan

DEFAULT_FOLDS = 5
DEFAULT_HOLDOUT = 0.2
MOST_ROWS_FOR_FOLDS = 100_000
# Rows for each combination of the features. Two outcomes give 2, less the counts of 0 that are left out.
_FEWEST_ROWS_A_COMBINATION = 1.5
# The mean weights that pass without remark. Whole numbers may well be counts, and so may be larger.
_LIGHTEST, _HEAVIEST, _HEAVIEST_COUNT = 0.25, 10, 100
# Params that are set against the sum of the weights, and the power of the weights' scale that offsets it.
_PENALTIES = {"C": -1, "l2": 1, "smoothing": 1}


@dataclass(frozen=True)
class Scheme:
    splits: list[Split]
    # In the form of a request's `validation`; None for "none".
    resolved: dict[str, Any] | None = None
    folds_wanted: int = 1
    # A class with fewer rows may have none among some held-out rows, or among those that are fitted.
    fewest_class_rows: int = 0

    @classmethod
    def of(cls, plan: Plan, problem: LearningProblem) -> Scheme:
        asked, layout = plan.request.validation, plan.layout
        if asked == "none":
            return cls([])
        apart = {
            role: column.name
            for role, column in layout.roles.columns.items()
            if role in ("group", "order_by")
        }
        if asked.holdout or (asked.folds is None and problem.outline.rows > MOST_ROWS_FOR_FOLDS):
            share = asked.holdout or DEFAULT_HOLDOUT
            fewest = math.ceil(round(1 / max(min(share, 1 - share), 1 / problem.outline.rows), 9))
            return cls(problem.pool.hold_out(share), {"holdout": share, **apart}, fewest_class_rows=fewest)
        splits = problem.pool.folds(wanted := asked.folds or DEFAULT_FOLDS)
        return cls(splits, {"folds": len(splits), **apart}, wanted, len(splits))


def assess(method: Method, scheme: Scheme, progress: Progress) -> tuple[Assessment, list[Notice]]:
    return assessment_of(method, scheme, validate_method(method, scheme, progress))


def validate_method(method: Method, scheme: Scheme, progress: Progress) -> Validated | None:
    if scheme.resolved is None:
        return None
    problem, stored, link = method.problem, method.final.candidate, method.final.fit.score.link
    return validate(problem, scheme.splits, method.fit_pool, method.candidates, stored, progress, link)


def assessment_of(
    method: Method, scheme: Scheme, validated: Validated | None, target: Target | None = None
) -> tuple[Assessment, list[Notice]]:
    if validated is None:
        return Assessment(
            leaderboard=method.leaderboard,
            calibration=method.calibration,
            nonconformity=method.nonconformity,
            slopes=method.slopes,
        ), []
    problem, summary = method.problem, validated.summary
    assessment = Assessment(
        validation=scheme.resolved if summary else None,
        metrics=summary.report(target or problem.target) if summary else None,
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


def _doubts(scheme: Scheme, validated: Validated, problem: LearningProblem) -> Iterator[Notice]:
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


def rare_classes(target: Target, class_rows: Floats, fewest: int) -> Iterator[Notice]:
    rare = [label for label, rows in zip(target.labels, class_rows, strict=True) if 0 < rows < fewest]
    if rare:
        subject = f"Class {listed(rare)} has" if len(rare) == 1 else f"Classes {listed(rare)} each have"
        message = f"{subject} fewer than {fewest} rows: too few to measure well. The model keeps them all."
        yield Notice("rare_class", message, target.column.name)


def table_of_counts(problem: LearningProblem, weight: str) -> Iterator[Notice]:
    """Holding out a combination's every "yes" leaves a fit that has seen only its "no"."""
    rows, targets = problem.sample.rows, problem.sample.targets
    if not problem.at_hand or not problem.target.classes or rows.words or targets.weight.mean() < 2:
        return
    codes = (levels.codes for levels in rows.levels.values())
    features = np.column_stack([np.zeros(len(rows)), np.nan_to_num(rows.numbers, nan=np.inf), *codes])
    combinations, places = np.unique(features, axis=0, return_inverse=True)
    outcomes = np.unique(places.ravel() * len(problem.target.classes) + targets.classes)
    if len(outcomes) == len(rows) >= _FEWEST_ROWS_A_COMBINATION * len(combinations):
        message = (
            f'"{weight}" seems to count each outcome for each combination of the features. A row is held out '
            'with its whole count, so the metrics are too low and whatever "auto" chose may be poor. Upload '
            'a row for each case, or name an algorithm with fixed params and set "validation" to "none".'
        )
        yield Notice("table_of_counts", message, weight)


def weight_scale(plan: Plan, problem: LearningProblem, final: Fitted) -> Iterator[Notice]:
    """Losses are sums, so scaling every weight does to a fit what scaling its penalty the other way does."""
    weights = weighed(problem.sample.targets, problem.class_weights).weight
    mean = float(weights.mean()) if len(weights) else 1.0
    if _LIGHTEST <= mean <= (_HEAVIEST if (weights % 1).any() else _HEAVIEST_COUNT):
        return
    given, resolved = final.candidate.given, final.fit.params
    name = next((name for name in _PENALTIES if resolved.get(name)), None)
    # The search for "l2" follows the weights' scale. One of several candidates may still have lost by it.
    follows = name == "l2" and "tuning" in final.fit.diagnostics
    if (mean > 1 and (follows or name is None)) or (follows and not plan.search):
        return
    effect, way_out, remedy = "", "", None
    if name and not follows:
        value, factor = resolved[name], mean ** _PENALTIES[name]
        # A value that the weights bring nearer to the usual 1 was chosen with them in mind.
        if name in given and abs(math.log(value) - math.log(factor)) < abs(math.log(value)):
            return
        effect = f' "{name}": {value:g} then acts as {value / factor:.3g} would on rows of weight 1.'
        offset = float(f"{value * factor:.3g}")
        if not plan.search and given.get(name) != "auto" and 1e-12 <= offset <= 1e12:
            way_out = f', or set "{name}" to {offset:g}' * ("prior_variance" not in given)
            remedy = Remedy("train", {"params": {**given, name: offset}}) if value == 1 and way_out else None
    column = plan.layout.roles.weight.name if plan.layout.roles.weight else None
    rows = problem.outline.rows
    message = (
        f"The weights average {mean:.3g}, and a weight counts rows: the fit takes these {rows:,} "
        f"rows for {mean * rows:,.3g}, in its penalty, smoothing and standard errors.{effect} "
        f"If only their ratios are meant, scale them to average 1{way_out}."
    )
    yield Notice("weight_scale", message, column, remedy or UNSET)
