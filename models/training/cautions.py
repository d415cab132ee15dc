"""What about the rows makes held-out scores mislead."""

from collections.abc import Iterator

import numpy as np

from models.arrays import Floats
from models.cells.values import listed
from models.evaluation.problem import Problem
from models.model import Target
from models.notices import Notice

# Rows for each combination of the features. Two outcomes give 2, less the counts of 0 that are left out.
_FEWEST_ROWS_A_COMBINATION = 1.5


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
