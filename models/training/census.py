"""One pass that counts the rows by class, group and time, and the rank by which each row is then split."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from models.arrays import Floats, Ints
from models.evaluation.shuffling import Keys, Reservoir, permute, scramble
from models.evaluation.splits import Pool
from models.features.survey import Tally
from models.training.plan import Layout
from models.training.reading import Read, stable_keys

_MOST_GROUPS_LISTED = 200_000
_TIMES_KEPT = 100_000
_UNLISTED_RANKS = 2**30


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
    times: Reservoir | None
    # The target is a number, and in none of the rows below 0.
    never_negative: bool = False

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
            None if read.times is None else Reservoir.of(_TIMES_KEPT, read.index, read.times),
            read.numbers is not None and bool(read.numbers.min(initial=0) >= 0),
        )

    def merge(self, other: Census) -> Census:
        return Census(
            self.rows.merge(other.rows),
            self.weights.merge(other.weights),
            {**self.by_chunk, **other.by_chunk},
            self.left_out + other.left_out,
            self.groups and other.groups and self.groups.merge(other.groups),
            self.times and other.times and self.times.merge(other.times),
            self.never_negative and other.never_negative,
        )

    @property
    def total(self) -> int:
        return int(sum(self.rows.weights.values()))


def rank_rows(census: Census, layout: Layout, seed: int) -> tuple[Callable[[Read], Ints], Pool]:
    """What ranks a chunk's rows, and the pool of all rows."""
    if census.times is not None:
        times = np.sort(census.times.values)
        moments = np.unique(times, return_index=True)[1]
        return partial(_in_time, times[moments], moments), Pool(len(times), moments=moments)
    if (groups := census.groups) is not None:
        # Groups with a like mix of classes become neighbours, and so go to different folds.
        order = np.lexsort((scramble(groups.keys, seed), groups.marks / groups.rows))
        return partial(_by_group, groups.keys, order.argsort()), Pool(len(order))
    if layout.roles.group is not None:
        return partial(_by_unlisted_group, seed), Pool(_UNLISTED_RANKS)
    sizes, earlier = Counter[str](), {}
    for first in sorted(census.by_chunk):
        earlier[first] = {key: sizes[key] for key in census.by_chunk[first]}
        sizes.update(census.by_chunk[first])
    return partial(_shuffled, dict(sorted(sizes.items())), earlier, seed), Pool(census.total)


def _shuffled(
    sizes: Mapping[str, int], earlier: Mapping[int, Mapping[str, int]], seed: int, read: Read
) -> Ints:
    if not len(read.index):
        return read.index
    keys, codes = read.strata.keys, read.strata.codes
    position = {key: at for at, key in enumerate(sizes)}
    strata = np.array([position[key] for key in keys]).take(codes)
    places = np.array([earlier[int(read.index[0])][key] for key in keys]).take(codes) + read.strata.ordinal
    counts = np.array(list(sizes.values()))
    ranks: Ints = (counts.cumsum() - counts).take(strata) + permute(places, strata, counts, seed)
    return ranks


def _by_group(keys: Keys, ranks: Ints, read: Read) -> Ints:
    assert read.groups is not None
    return ranks[np.searchsorted(keys, read.groups)]


def _by_unlisted_group(seed: int, read: Read) -> Ints:
    assert read.groups is not None
    return (scramble(read.groups, seed) % _UNLISTED_RANKS).astype(np.int64)


def _in_time(times: Floats, ranks: Ints, read: Read) -> Ints:
    assert read.times is not None
    return ranks[np.maximum(np.searchsorted(times, read.times, side="right") - 1, 0)]
