"""A score that is looked up by the row's combination of levels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
from msgspec import Struct

from models.arrays import Floats, Ints, require_shape
from models.cells.column import Folding
from models.cells.values import level_key
from models.features.part import RowNotice
from models.features.rows import Rows
from models.links import Link
from models.notices import Notice
from models.scores.explanation import Explanation

# One level for each column. No level is empty, so the empty string stands for a missing cell.
Group = tuple[str, ...]


def find_groups(rows: Rows, columns: Sequence[str]) -> tuple[list[Group], Ints]:
    """The combinations of spellings that the rows hold, and each row's place among them."""
    places, combinations = np.zeros(len(rows), np.int64), 1
    if not columns or not len(rows):
        return [()] if len(rows) else [], places
    for levels in (rows.levels[column] for column in columns):
        places = places * (len(levels.names) + 1) + (levels.codes + 1)
        if (combinations := combinations * (len(levels.names) + 1)) > len(rows):
            distinct, places = np.unique(places, return_inverse=True)
            combinations = len(distinct)
    a_row_of = np.full(combinations, -1)
    a_row_of[places] = np.arange(len(rows))
    first, places = a_row_of[a_row_of >= 0], (np.cumsum(a_row_of >= 0) - 1)[places]
    spelled = [
        [levels.names[code] if code >= 0 else "" for code in levels.codes[first].tolist()]
        for levels in (rows.levels[column] for column in columns)
    ]
    return list(zip(*spelled, strict=True)), places


def group_key(group: Group, folding: Folding = 1) -> Group:
    return tuple(level_key(level, folding) for level in group)


class TableScore(Struct, frozen=True, dict=True, tag="table", tag_field="shape"):
    """score = table[g], where groups[g] matches the row in every column, and otherwise `unseen`.

    Levels match by `level_key`, and a missing cell matches only "". `table` is groups × outputs.
    Without columns there is one group, (), which every row matches.
    """

    link: ClassVar[Link] = "identity"

    columns: tuple[str, ...]
    groups: tuple[Group, ...]
    table: Floats
    unseen: Floats
    folding: Folding = 1

    def __post_init__(self) -> None:
        require_shape("unseen", self.unseen, self.unseen.size)
        require_shape("table", self.table, len(self.groups), self.unseen.size)
        if set(map(len, self.groups)) != {len(self.columns)}:
            raise ValueError("there must be groups, each with one level for each column")

    @property
    def outputs(self) -> int:
        return len(self.unseen)

    @cached_property
    def index(self) -> dict[Group, int]:
        return {group_key(group, self.folding): position for position, group in enumerate(self.groups)}

    def scores(self, rows: Rows) -> Floats:
        groups, places = find_groups(rows, self.columns)
        found = np.array([self.index.get(group_key(group, self.folding), -1) for group in groups], np.intp)
        return np.where(found[:, None] < 0, self.unseen, self.table[found])[places]

    def doubts(self, rows: Rows) -> Iterator[RowNotice]:
        groups, places = find_groups(rows, self.columns)
        notices = {
            at: self._unseen(group)
            for at, group in enumerate(groups)
            if group_key(group, self.folding) not in self.index
        }
        for row in np.flatnonzero(np.isin(places, list(notices))).tolist():
            yield row, notices[int(places[row])]

    def explain(self, rows: Rows, output: Ints) -> Explanation:
        """The base is the prior's score. The columns only act together, so they share the rest equally."""
        scores = self.scores(rows)[np.arange(len(rows)), output]
        explanation = Explanation(self.unseen[output] if self.columns else scores)
        for column in self.columns:
            explanation.add(column, (scores - explanation.base) / len(self.columns))
        return explanation

    def _unseen(self, group: Group) -> Notice:
        cells = zip(self.columns, group, strict=True)
        spelled = ", ".join(
            f'"{name}" is "{level}"' if level else f'"{name}" is missing' for name, level in cells
        )
        message = f"No training row is in this group ({spelled}), so the answer is the prior's."
        return Notice("unseen_level", message, self.columns[0] if len(self.columns) == 1 else None)
