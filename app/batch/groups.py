"""An evaluation, apart for each value of one column."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from app.batch.schemas import Group
from models.arrays import Bools, Floats
from models.cells.column import Cell, ColumnFacts, Label
from models.cells.series import cells_in, convert, seconds_of
from models.cells.values import json_value, level_key, listed
from models.evaluation.classification import ClassSummary
from models.evaluation.metrics import ratio
from models.evaluation.summary import Summary
from models.model import Target
from models.notices import Notice

_FEW_ROWS = 30


def members(frame: pl.DataFrame, by: ColumnFacts) -> Iterator[tuple[Cell, Label | None, Bools]]:
    """Each group's key, label and rows. Spellings of one level are one group, as they are in training."""
    column = by.column
    cells = seconds_of(convert(cells_in(frame, column), column, column).values)
    spelled = {level_key(level, column.folding): level for level in by.levels}
    spellings: dict[Cell, list[Any]] = {}
    for cell in cells.drop_nulls().unique(maintain_order=True).to_list():
        spellings.setdefault(level_key(cell, column.folding) if isinstance(cell, str) else cell, []).append(
            cell
        )
    for key, own in spellings.items():
        label = json_value(column, spelled.get(key, own[0]) if isinstance(key, str) else key)
        yield key, label, cells.is_in(own).fill_null(False).to_numpy()
    if cells.has_nulls():
        yield None, None, cells.is_null().to_numpy()


@dataclass(frozen=True)
class GroupSums:
    label: Label | None
    rows: int
    # The weight of the rows, and of those predicted positive. Then, of the rows with a target: their weight,
    # and the weighted sums of their predictions and of their targets.
    sums: Floats
    summary: Summary | None

    def merge(self, later: GroupSums) -> GroupSums:
        left, right = self.summary, later.summary
        summary = left.merge(right) if left and right else left or right
        return GroupSums(self.label, self.rows + later.rows, self.sums + later.sums, summary)

    def report(self, target: Target) -> Group:
        weight, flagged, labelled, predicted, actual = self.sums.tolist()
        group = Group(group=self.label, rows=self.rows, metrics=self.summary and self.summary.report(target))
        if target.outputs == 1:
            group.mean_prediction, group.mean_actual = ratio(predicted, labelled), ratio(actual, labelled)
        if (positive := target.positive) is not None:
            group.positive_rate = ratio(flagged, weight)
        if isinstance(self.summary, ClassSummary):
            confusion = self.summary.confusion
            group.error_rate = ratio(confusion.sum() - confusion.trace(), confusion.sum())
            if positive is not None:
                group.false_positive_rate = ratio(
                    confusion[1 - positive, positive], confusion[1 - positive].sum()
                )
                group.false_negative_rate = ratio(
                    confusion[positive, 1 - positive], confusion[positive].sum()
                )
        return group


def report_groups(groups: Mapping[Cell, GroupSums], target: Target) -> list[Group]:
    """In the order of their values, with the rows that have none last."""
    ordered = sorted(
        groups.values(), key=lambda own: (own.label is None, isinstance(own.label, str), own.label)
    )
    return [own.report(target) for own in ordered]


def small_groups(groups: Mapping[Cell, GroupSums], column: str) -> list[Notice]:
    small = [own.label for own in groups.values() if (own.summary or own).rows < _FEW_ROWS]
    names = listed(["(missing)" if label is None else label for label in small])
    message = (
        f"These groups have under {_FEW_ROWS} rows to measure on, so their figures may be chance: {names}."
    )
    return [Notice("small_groups", message, column)] if small else []
