"""Give each row the rank by which it is split: shuffled within its class, by its group, or by its time."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from models.arrays import Floats, Ints
from models.evaluation.shuffling import Keys, permute, scramble
from models.evaluation.splits import Pool
from models.training.census import Census
from models.training.plan import Layout
from models.training.reading import Read

_UNLISTED_RANKS = 2**30


def rank_rows(census: Census, layout: Layout, seed: int) -> tuple[Callable[[Read], Ints], Pool]:
    """What ranks a chunk's rows, and the pool of all rows."""
    if census.times is not None:
        times = np.sort(census.times.values)
        moments = np.unique(times, return_index=True)[1]
        return partial(_in_time, times[moments], moments), Pool(len(times), moments=moments)
    if (groups := census.groups) is not None:
        # Groups with a like mix of classes become neighbours, and so are dealt to different folds.
        order = np.lexsort((scramble(groups.keys, seed), groups.marks / groups.rows))
        return partial(_by_group, groups.keys, order.argsort()), Pool(len(order))
    if layout.group is not None:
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
