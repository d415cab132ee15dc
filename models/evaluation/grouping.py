"""A column's rows in a few groups that can be compared, and the groups that several columns share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats, Ints
from models.cells.column import Column
from models.drivers import Group
from models.evaluation.importance import Contributions
from models.features.levels import Levels, index_levels, merge_spellings
from models.features.rows import Rows

NO_GROUP = -1
_RANGES, _MOST_VALUES = 5, 8
# A rarer value would be the largest effect by luck alone.
_FEWEST_ROWS, _LEAST_SHARE = 3, 0.005


@dataclass
class Grouping:
    """Row i is in groups[codes[i]], or in none. The first group is what the others are compared with."""

    groups: list[Group]
    codes: Ints
    # The rows of each group that went to another column, with that column's name.
    ceded: list[tuple[str, Ints]] = field(default_factory=list)

    @classmethod
    def of(cls, column: Column, rows: Rows, reference: str | None) -> Grouping:
        if column.type == "category":
            groups, codes = _by_level(column, rows.levels[column.name], reference)
        else:
            groups, codes = _by_range(rows.number(column.name).copy())
        gaps = rows.missing(column.name)
        grouping = cls([*groups, Group(int(gaps.sum()))], np.where(gaps, len(groups), codes))
        fewest = max(_FEWEST_ROWS, _LEAST_SHARE * len(rows))
        grouping.keep([at for at, group in enumerate(grouping.groups) if group.rows >= fewest])
        return grouping

    def keep(self, kept: list[int]) -> None:
        places = np.full(len(self.groups) + 1, NO_GROUP)
        places[kept] = range(len(kept))
        self.groups, self.codes = [self.groups[at] for at in kept], places[self.codes]


def _by_level(column: Column, levels: Levels, reference: str | None) -> tuple[list[Group], Ints]:
    """The commonest levels, after the one that the request named as the reference."""
    counts = merge_spellings(column, levels.weigh(np.ones(len(levels.codes)))[0])
    named = index_levels([reference] if reference else [], column.folding)
    kept = sorted(counts, key=lambda level: (named.find(level) is None, -counts[level]))[:_MOST_VALUES]
    codes = levels.positions(index_levels(kept, column.folding), unseen=NO_GROUP, missing=NO_GROUP)
    return [Group(int(counts[level]), level) for level in kept], codes


def _by_range(numbers: Floats) -> tuple[list[Group], Ints]:
    """Each of a few values alone, or else ranges of about equal size that keep equal values together."""
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    starts = np.arange(len(values))
    if len(values) > _RANGES + 2:
        ranges = _RANGES * (counts.cumsum() - counts / 2) // counts.sum()
        starts = np.flatnonzero(np.diff(ranges, prepend=-1))
    groups = [
        Group(int(counts[start:stop].sum()), start=float(values[start]), stop=float(values[stop - 1]))
        for start, stop in zip(starts, [*starts[1:], len(values)], strict=False)
    ]
    return groups, (numbers >= values[starts, None]).sum(axis=0) - 1


def merge_shared(groupings: Mapping[str, Grouping]) -> None:
    """Where values of several columns single out the same rows, as "No internet service" does in each
    service's column, they are one fact. The column with the fewest groups keeps it, or else the first."""
    holders, kept = defaultdict(list), defaultdict(list)
    for name, grouping in sorted(groupings.items(), key=lambda item: len(item[1].groups)):
        for at, group in enumerate(grouping.groups):
            if group.start == group.stop and group.rows < len(grouping.codes):
                holders[np.packbits(grouping.codes == at).tobytes()].append((name, at))
            else:
                kept[name].append(at)
    for (owner, place), *others in holders.values():
        kept[owner].append(place)
        names = {}
        for name, at in others:
            group = groupings[name].groups[at]
            names[name] = group.level or group.start
            groupings[name].ceded.append((owner, np.flatnonzero(groupings[name].codes == at)))
        groupings[owner].groups[place] = replace(groupings[owner].groups[place], same_as=names)
    for name, grouping in groupings.items():
        grouping.keep(sorted(kept[name]))


def with_shared_moved(explained: Contributions, groupings: Mapping[str, Grouping]) -> Contributions:
    """The column that keeps a fact takes what it adds in the others, above their remaining rows' mean."""
    by_column, count = dict(explained.by_column), len(explained.scores)
    for name, grouping in groupings.items():
        if not grouping.ceded:
            continue
        own, ceded = explained.by_column[name], [(to, rows[rows < count]) for to, rows in grouping.ceded]
        rest = np.delete(own, np.concatenate([rows for _, rows in ceded]), axis=0)
        for owner, rows in ceded:
            moved = np.zeros_like(own)
            moved[rows] = own[rows] - (rest.mean(axis=0) if len(rest) else 0)
            by_column[name], by_column[owner] = by_column[name] - moved, by_column[owner] + moved
    return Contributions(explained.scores, by_column)
