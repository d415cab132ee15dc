"""How each feature was spread in training, and how far other rows have moved from that."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from msgspec.structs import replace

from models.arrays import Bools, Floats, Ints
from models.cells.column import Column
from models.cells.values import level_key
from models.evaluation.shuffling import checksums, text_keys
from models.features.levels import index_levels, merge_spellings
from models.features.rows import Rows
from models.features.words import Words, is_pair
from models.model import FeatureProfile

_BINS, _FEWEST_BINS = 10, 4
_MOST_LEVELS = 20
# The words that are not listed are spread over so many bins, by their checksums.
_WORD_BUCKETS = 1000
# A text with more than this share of unseen words counts as unseen whole.
_STRANGE = 0.25
# In standard errors, how far a word's bin must move to be told from chance among so many.
_BEYOND_CHANCE = 4
_FEWEST_ROWS_A_BIN = 5
# A tail is this share of the values, and at least so many of them.
_TAIL, _FEWEST_ROWS_A_TAIL = 0.01, 10
# A value this near another, relative to their size, is the same one after rounding.
_ROUNDING = 1e-6
# A text that comes more often than this is a stock phrase, which new rows will hold too.
_MOST_COPIES = 10
# Stands in for an empty bin, whose logarithm is not finite.
_LEAST_SHARE = 1e-4
# The last two bins: for what training never saw, in a profile that has `known`, and for gaps.
UNSEEN, GAPS = -2, -1
_COMPARISONS_AT_ONCE = 2**18


@dataclass(frozen=True, slots=True)
class Drift:
    """For each feature, the count in each of its profile's bins. A row's part depends on that row alone."""

    counts: Mapping[str, Floats]

    @classmethod
    def of(cls, profiles: Mapping[str, FeatureProfile], rows: Rows) -> Drift:
        return cls({name: _count(profile, rows, name) for name, profile in profiles.items()})

    def merge(self, other: Drift) -> Drift:
        return Drift({name: counts + other.counts[name] for name, counts in self.counts.items()})

    def indexes(self, profiles: Mapping[str, FeatureProfile]) -> dict[str, float]:
        """The population stability index of each feature: Σ (now − then) · ln(now / then) over its bins."""
        return {name: stability_index(profiles[name], counts) for name, counts in self.counts.items()}


class Binner:
    """The counts of `Drift`, end to end in one vector. It is for few rows at a time: all the numbers are
    binned by one comparison."""

    def __init__(self, columns: Sequence[Column], profiles: Mapping[str, FeatureProfile]) -> None:
        self.profiles: dict[str, FeatureProfile] = {}
        self.spans: dict[str, slice] = {}
        self.size, cuts = 0, {}
        for column in columns:
            profile = profiles.get(column.name, FeatureProfile())
            is_number, own = column.type in ("number", "date"), profile.cuts or profile.edges
            listed = len(profile.levels) + profile.buckets + (profile.known is not None)
            # An imported model may lack a profile, or hold one that does not add up.
            if len(profile.shares) == (len(own) + 1 if is_number else listed) + 1:
                self.profiles[column.name] = profile
                self.spans[column.name] = slice(self.size, self.size + len(profile.shares))
                self.size += len(profile.shares)
                if is_number:
                    cuts[column.name] = own
        self._numbers, width = tuple(cuts), max(map(len, cuts.values()), default=0) + 2
        # Every number reaches the first cut, and none the padding.
        padded = [(-np.inf, *own, *[np.nan] * (width - 1 - len(own))) for own in cuts.values()]
        self._cuts = np.array(padded).reshape(len(cuts), width)
        self._is_bin = ~np.isnan(self._cuts[:, :-1])
        spans = [self.spans[name] for name in cuts]
        self._bins = np.array([at for span in spans for at in range(span.start, span.stop - 1)], np.intp)
        self._gaps = np.array([span.stop - 1 for span in spans], np.intp)
        self._others = [name for name in self.profiles if name not in cuts]

    def count(self, rows: Rows) -> Floats:
        counts = np.zeros(self.size)
        for name in self._others:
            counts[self.spans[name]] = _count(self.profiles[name], rows, name)
        if self._numbers:
            values, at_least = rows.matrix(self._numbers), np.zeros(self._cuts.shape)
            step = min(255, max(1, _COMPARISONS_AT_ONCE // self._cuts.size))
            for start in range(0, len(values), step):
                reached = values[start : start + step, :, None] >= self._cuts
                at_least += reached.view(np.uint8).sum(axis=0, dtype=np.uint8)
            counts[self._bins] = (at_least[:, :-1] - at_least[:, 1:])[self._is_bin]
            counts[self._gaps] = len(values) - at_least[:, 0]
        return counts


def expected_shares(profile: FeatureProfile, counts: Floats) -> Floats:
    """New rows bring some unseen words, and the training rows none: anything between is no drift."""
    then = np.array(profile.shares)
    if profile.fresh and counts[UNSEEN] and profile.fresh[UNSEEN]:
        then += (profile.fresh - then) * min(1, _shares(counts)[UNSEEN] / profile.fresh[UNSEEN])
    return then


def stability_index(profile: FeatureProfile, counts: Floats) -> float:
    if not counts.any():
        return 0.0
    now, then = _shares(counts), expected_shares(profile, counts)
    if profile.buckets > 1:
        now, then = _pooled(now, then, profile.word_weight * (1 / counts.sum() + 1 / max(profile.rows, 1)))
    if profile.rows:
        # Few rows leave a small bin empty by chance, so it counts as half a row.
        now, then = (
            np.maximum(now, np.minimum(then, 0.5 / counts.sum())),
            np.maximum(then, np.minimum(now, 0.5 / profile.rows)),
        )
    now, then = np.maximum(now, _LEAST_SHARE), np.maximum(then, _LEAST_SHARE)
    return float((now - then) @ np.log(now / then))


def _pooled(now: Floats, then: Floats, variance: float) -> tuple[Floats, Floats]:
    """The words' bins that moved no more than chance allows become one, or their noise would add up."""
    apart = (now - then) ** 2 > _BEYOND_CHANCE**2 * variance * (now + then) / 2
    apart[UNSEEN:] = True
    return np.append(now[apart], now[~apart].sum()), np.append(then[apart], then[~apart].sum())


def profile_features(columns: Sequence[Column], rows: Rows) -> dict[str, FeatureProfile]:
    profiles = {}
    for column in columns:
        if column.type in ("number", "date"):
            bins = _number_bins(rows.number(column.name))
        else:
            bins = _level_bins(column, rows) if column.type == "category" else _word_bins(column, rows)
        shares = tuple(_shares(_count(bins, rows, column.name)).tolist())
        profiles[column.name] = replace(bins, shares=shares, rows=len(rows))
    return profiles


def _number_bins(values: Floats) -> FeatureProfile:
    """`edges` are the deciles, as values that occur. The least value is one only where there is no other."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return FeatureProfile()
    deciles = _quantiles(ordered, _BINS)
    heavy = deciles[np.diff(deciles, prepend=ordered[0]) == 0]
    above = ordered[np.searchsorted(ordered, heavy, side="right").clip(max=len(ordered) - 1)]
    edges = np.union1d(deciles, above)
    kept = edges[edges > ordered[0]].tolist() or edges.tolist()
    return FeatureProfile(edges=tuple(kept), median=float(ordered[len(ordered) // 2]), cuts=_cuts(ordered))


def _cuts(ordered: Floats) -> tuple[float, ...]:
    """A value that fills a decile has a bin to itself, and the rest are binned as if it were not there:
    by their own quantiles and ties, with a bin for each tail and one for what lies far beyond it."""
    heavy = _ties(ordered, _BINS)
    rest = ordered[~np.isin(ordered, heavy)] if len(heavy) else ordered
    bins = max(_FEWEST_BINS, round(_BINS * len(rest) / len(ordered)))
    bins = min(bins, max(1, len(rest) // _FEWEST_ROWS_A_BIN))
    ties, spread = np.union1d(heavy, _ties(rest, bins)), rest if len(rest) else ordered
    tail = max(round(_TAIL * len(rest)), _FEWEST_ROWS_A_TAIL)
    tails = rest[[tail, -tail]] if 2 * bins * tail <= len(rest) else rest[:0]
    with np.errstate(over="ignore", invalid="ignore"):
        ends, middle = spread[[0, -1]], spread[len(spread) // 2]
        margins = _ROUNDING * np.where(ties == 0, np.abs(ends).max() or 1, np.abs(ties))
        cuts = np.r_[_quantiles(rest, bins), tails, ends + (ends - middle) / 2]
        cuts = np.unique(np.r_[cuts[~np.isin(cuts, ties)], ties - margins, ties + margins])
    return tuple(cuts[np.isfinite(cuts)].tolist())


def _quantiles(ordered: Floats, bins: int) -> Floats:
    return ordered[np.arange(1, bins) * len(ordered) // bins]


def _ties(ordered: Floats, bins: int) -> Floats:
    """The values that would each fill one of so many bins."""
    reach = max(len(ordered) // bins - 1, 1)
    candidates = np.unique(ordered[::reach])
    return candidates[ordered.searchsorted(candidates, "right") - ordered.searchsorted(candidates) > reach]


def _level_bins(column: Column, rows: Rows) -> FeatureProfile:
    levels = rows.levels[column.name]
    counts = merge_spellings(column, levels.weigh(np.ones(len(rows)))[0])
    by_key = {level_key(level, column.folding): count for level, count in counts.items()}
    profile = FeatureProfile(levels=_commonest(counts), folding=column.folding)
    alone = np.array([by_key.get(level_key(name, column.folding)) == 1 for name in levels.names], bool)
    return _with_known(profile, rows, column.name, by_key, alone)


def _word_bins(column: Column, rows: Rows) -> FeatureProfile:
    words = rows.words[column.name]
    weights, size = _word_weights(words), len(words.vocabulary)
    totals = zip(words.vocabulary, np.bincount(words.codes, weights).round(9).tolist(), strict=False)
    counts = {word: total for word, total in totals if total}
    profile = FeatureProfile(
        levels=_commonest(counts),
        folding=column.folding,
        buckets=_WORD_BUCKETS,
        word_weight=float(weights @ weights / max(weights.sum(), 1)),
    )
    _, texts, copies = np.unique(text_keys(words), return_inverse=True, return_counts=True)
    once = np.where(copies > _MOST_COPIES, 1, 1 / copies)[texts]
    alone = np.bincount(words.codes, once[words.owners], size) < 1.5
    return _with_known(profile, rows, column.name, counts, alone)


def _commonest(counts: Mapping[str, float]) -> tuple[str, ...]:
    return tuple(sorted(counts, key=lambda level: (-counts[level], level))[:_MOST_LEVELS])


def _with_known(
    profile: FeatureProfile, rows: Rows, name: str, known: Iterable[str], alone: Bools
) -> FeatureProfile:
    """What is in one row alone would be unseen were that row new: the estimate of Good and Turing."""
    profile = replace(profile, known=np.unique(checksums(known)))
    return replace(profile, fresh=tuple(_shares(_count(profile, rows, name, alone)).tolist()))


def _word_weights(words: Words) -> Floats:
    """Of each entry. A row's words share a weight of 1, so that long texts do not drown short ones."""
    single = ~np.fromiter(map(is_pair, words.vocabulary), bool, len(words.vocabulary))
    counts, owners = words.counts * single[words.codes], words.owners
    return np.asarray(counts / np.bincount(owners, counts).clip(min=1)[owners])


def _count(profile: FeatureProfile, rows: Rows, name: str, unseen: Bools | None = None) -> Floats:
    """`unseen` marks levels or words, in place of the profile's own judgement."""
    gaps, others = np.count_nonzero(rows.missing(name)), len(profile.levels)
    size = others + profile.buckets + (profile.known is not None)
    if name in rows.levels:
        levels, index = rows.levels[name], index_levels(profile.levels, profile.folding)
        bins = _bins(profile, index, [level_key(level, profile.folding) for level in levels.names], unseen)
        return np.bincount(np.append(bins, size)[levels.codes], minlength=size + 1).astype(float)
    if name in rows.words:
        words, places = rows.words[name], {word: at for at, word in enumerate(profile.levels)}
        bins = _bins(profile, places, words.vocabulary, unseen)[words.codes]
        if profile.known is None:
            return np.append(np.bincount(bins, words.counts, size), gaps).astype(float)
        weights, owners = _word_weights(words), words.owners
        strange = np.bincount(owners, weights * (bins == size - 1)) > _STRANGE + _ROUNDING
        counts = np.append(np.bincount(np.where(strange[owners], size - 1, bins), weights, size), gaps)
        # Texts without a word.
        counts[others] += np.count_nonzero(np.diff(words.starts) == 0) - gaps
        return counts.astype(float)
    values = np.ascontiguousarray(rows.number(name))
    at_least = [np.count_nonzero(values >= cut) for cut in profile.cuts or profile.edges]
    return np.append(-np.diff([len(values) - gaps, *at_least, 0]), gaps).astype(float)


def _bins(
    profile: FeatureProfile, index: Mapping[str, int], keys: Sequence[str], unseen: Bools | None
) -> Ints:
    others, known = len(profile.levels), profile.known
    bins = np.fromiter(map(index.get, keys, repeat(others)), int, len(keys))
    if known is None:
        return bins
    sums = checksums(keys)
    if unseen is None:
        unseen = known.searchsorted(sums) == known.searchsorted(sums, "right")
    return np.where(unseen, others + profile.buckets, bins + (bins == others) * (sums % profile.buckets))


def _shares(counts: Floats) -> Floats:
    return counts / max(float(counts.sum()), 1.0)
