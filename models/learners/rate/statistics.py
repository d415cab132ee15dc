"""The count of each outcome in each group."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from models.arrays import Floats, Ints
from models.cells.column import Column, Folding
from models.features.examples import Examples
from models.features.levels import sort_levels
from models.scores.table import Group, find_groups, group_key
from models.summaries.class_levels import MISSING, Spellings
from models.summaries.counts import Counts, weigh_by_class


def folding_of(features: Sequence[Column]) -> Folding:
    """A version's columns share one."""
    return features[0].folding if features else 1


class Statistics(Struct, frozen=True):
    """The keys of `counts` hold one level key for each feature, as `spellings` has one entry."""

    counts: Counts[Group]
    spellings: tuple[Spellings, ...]

    def __post_init__(self) -> None:
        if set(map(len, self.counts.keys)) - {len(self.spellings)}:
            raise ValueError("each group needs one level for each column")

    @classmethod
    def of(cls, features: Sequence[Column], classes: int, examples: Examples) -> Statistics:
        rows, answers = examples.rows, examples.answers
        groups, places = find_groups(rows, [column.name for column in features])
        weights = weigh_by_class(places, len(groups), answers.classes, classes, answers.weight)
        spellings = tuple(
            Spellings(rows.levels[column.name].weigh(answers.weight)[0], column.folding)
            for column in features
        )
        folding = folding_of(features)
        return cls(Counts.of([group_key(group, folding) for group in groups], weights), spellings)

    def merge(self, other: Statistics) -> Statistics:
        spellings = tuple(map(Spellings.merge, self.spellings, other.spellings))
        return Statistics(self.counts.merge(other.counts), spellings)

    def without(self, other: Statistics) -> Statistics:
        where = 'the group "{}" has' if self.spellings else "there are"
        counts = self.counts.without(other.counts, f"{where} too few rows with that outcome")
        spellings = tuple(
            own.without(less, (key[at] for key in counts.keys))
            for at, (own, less) in enumerate(zip(self.spellings, other.spellings, strict=True))
        )
        return Statistics(counts, spellings)

    def of_classes(self, sources: Ints) -> Statistics:
        return Statistics(self.counts.of_classes(sources), self.spellings)

    def table(self, features: Sequence[Column]) -> tuple[tuple[Group, ...], Floats]:
        """The groups in the order of their levels, as most often spelled, and their counts."""
        names = [spellings.commonest() for spellings in self.spellings]
        ranks = [
            {MISSING: len(own)} | {name: at for at, name in enumerate(sort_levels(column, own.values()))}
            for column, own in zip(features, names, strict=True)
        ]
        groups = [
            tuple(own.get(key, MISSING) for own, key in zip(names, keys, strict=True))
            for keys in self.counts.keys
        ]
        order = sorted(range(len(groups)), key=lambda at: list(map(dict.__getitem__, ranks, groups[at])))
        return tuple(groups[at] for at in order), self.counts.weights[order]
