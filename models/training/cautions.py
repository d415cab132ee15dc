"""What about the rows and their weights makes a fit or its held-out scores mislead."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec import UNSET

from models.arrays import Floats
from models.cells.values import listed
from models.evaluation.fitted import Fitted
from models.evaluation.problem import Problem, weighed
from models.model import Target
from models.notices import Notice, Remedy
from models.training.plan import Plan

# Rows for each combination of the features. Two outcomes give 2, less the counts of 0 that are left out.
_FEWEST_ROWS_A_COMBINATION = 1.5
# The mean weights that pass without remark. Whole numbers may well be counts, and so may be larger.
_LIGHTEST, _HEAVIEST, _HEAVIEST_COUNT = 0.25, 10, 100
# Params that are set against the sum of the weights, and the power of the weights' scale that offsets it.
_PENALTIES = {"C": -1, "l2": 1, "smoothing": 1}


def rare_classes(target: Target, class_rows: Floats, fewest: int) -> Iterator[Notice]:
    rare = [label for label, rows in zip(target.labels, class_rows, strict=True) if 0 < rows < fewest]
    if rare:
        subject = f"Class {listed(rare)} has" if len(rare) == 1 else f"Classes {listed(rare)} each have"
        message = f"{subject} fewer than {fewest} rows: too few to measure well. The model keeps them all."
        yield Notice("rare_class", message, target.column.name)


def table_of_counts(problem: Problem, weight: str) -> Iterator[Notice]:
    """Holding out a combination's every "yes" leaves a fit that has seen only its "no"."""
    rows, answers = problem.sample.rows, problem.sample.answers
    if not problem.at_hand or not problem.target.classes or rows.words or answers.weight.mean() < 2:
        return
    codes = (levels.codes for levels in rows.levels.values())
    features = np.column_stack([np.zeros(len(rows)), np.nan_to_num(rows.numbers, nan=np.inf), *codes])
    combinations, places = np.unique(features, axis=0, return_inverse=True)
    outcomes = np.unique(places.ravel() * len(problem.target.classes) + answers.classes)
    if len(outcomes) == len(rows) >= _FEWEST_ROWS_A_COMBINATION * len(combinations):
        message = (
            f'"{weight}" seems to count each outcome for each combination of the features. A row is held out '
            'with its whole count, so the metrics are too low and whatever "auto" chose may be poor. Upload '
            'a row for each case, or name an algorithm with fixed params and set "validation" to "none".'
        )
        yield Notice("table_of_counts", message, weight)


def weight_scale(plan: Plan, problem: Problem, final: Fitted) -> Iterator[Notice]:
    """Losses are sums, so scaling every weight does to a fit what scaling its penalty the other way does."""
    weights = weighed(problem.sample.answers, problem.class_weights).weight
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
    column = plan.layout.weight.name if plan.layout.weight else None
    rows = problem.outline.rows
    message = (
        f"The weights average {mean:.3g}, and a weight counts rows: the fit takes these {rows:,} "
        f"rows for {mean * rows:,.3g}, in its penalty, smoothing and standard errors.{effect} "
        f"If only their ratios are meant, scale them to average 1{way_out}."
    )
    yield Notice("weight_scale", message, column, remedy or UNSET)
