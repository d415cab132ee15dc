"""One pass over the rows that were read: how many there are, of which classes, groups and times."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from models.arrays import Floats
from models.evaluation.shuffling import Draw, Keys
from models.features.extents import Extent, measure_extents, merge_extents
from models.features.survey import Tally
from models.training.reading import Read, stable_keys

_MOST_GROUPS_LISTED = 200_000
_TIMES_KEPT = 100_000


@dataclass(frozen=True, slots=True)
class Groups:
    """Each group's key, rising, with its rows and the sum of a number that stands for each row's class."""

    keys: Keys
    rows: Floats
    marks: Floats

    @classmethod
    def of(cls, keys: Keys, rows: Floats, marks: Floats) -> Groups | None:
        """None once they are too many to list."""
        distinct, codes = np.unique(keys, return_inverse=True)
        if len(distinct) > _MOST_GROUPS_LISTED:
            return None
        return cls(distinct, np.bincount(codes, rows).astype(float), np.bincount(codes, marks).astype(float))

    def merge(self, other: Groups) -> Groups | None:
        keys, rows = np.concatenate([self.keys, other.keys]), np.concatenate([self.rows, other.rows])
        return self.of(keys, rows, np.concatenate([self.marks, other.marks]))


@dataclass(frozen=True, slots=True)
class Census:
    # The rows, and the row weight, under each spelling of the target.
    rows: Tally
    weights: Tally
    # The rows of each stratum in each chunk that has any, under the index of the chunk's first.
    by_chunk: Mapping[int, Mapping[str, int]]
    left_out: Counter[str]
    groups: Groups | None
    times: Draw | None
    extents: dict[str, Extent] = field(default_factory=dict)

    @classmethod
    def of(cls, read: Read) -> Census:
        strata, ones = read.strata, np.ones(len(read.index))
        sizes = dict(zip(strata.keys, np.bincount(strata.codes).tolist(), strict=False))
        groups = None
        if read.groups is not None:
            marks = (stable_keys(strata.keys) % 2**20).astype(float)
            groups = Groups.of(read.groups, ones, marks[strata.codes])
        return cls(
            Tally(*read.labels.weigh(ones)),
            Tally(*read.labels.weigh(read.weight)),
            dict.fromkeys(read.index[:1].tolist(), sizes),
            read.left_out,
            groups,
            None if read.times is None else Draw.of(_TIMES_KEPT, read.index, read.times),
            measure_extents(read.rows),
        )

    def merge(self, other: Census) -> Census:
        return Census(
            self.rows.merge(other.rows),
            self.weights.merge(other.weights),
            {**self.by_chunk, **other.by_chunk},
            self.left_out + other.left_out,
            self.groups and other.groups and self.groups.merge(other.groups),
            self.times and other.times and self.times.merge(other.times),
            merge_extents(self.extents, other.extents),
        )

    @property
    def total(self) -> int:
        return int(sum(self.rows.weights.values()))
