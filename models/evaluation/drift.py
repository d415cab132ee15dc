"""How each feature was spread in training, and how far other rows have moved from that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats
from models.cells.column import Column
from models.features.levels import index_levels, merge_spellings
from models.features.rows import Rows
from models.features.words import is_pair
from models.model import FeatureProfile

_BINS = 10
_MOST_LEVELS = 20
# Stands in for an empty bin, whose logarithm is not finite.
_LEAST_SHARE = 1e-4


@dataclass(frozen=True, slots=True)
class Drift:
    """For each feature, the count in each of its profile's bins."""

    counts: Mapping[str, Floats]

    @classmethod
    def of(cls, profiles: Mapping[str, FeatureProfile], rows: Rows) -> Drift:
        return cls({name: _count(profile, rows, name) for name, profile in profiles.items()})

    def merge(self, other: Drift) -> Drift:
        return Drift({name: counts + other.counts[name] for name, counts in self.counts.items()})

    def indexes(self, profiles: Mapping[str, FeatureProfile]) -> dict[str, float]:
        """The population stability index of each feature: Σ (now − then) · ln(now / then) over its bins."""
        indexes = {}
        for name, counts in self.counts.items():
            now, then = np.array([_shares(counts), profiles[name].shares]).clip(min=_LEAST_SHARE)
            indexes[name] = float((now - then) @ np.log(now / then)) if counts.any() else 0.0
        return indexes


def profile_features(columns: Sequence[Column], rows: Rows) -> dict[str, FeatureProfile]:
    profiles = {}
    for column in columns:
        if column.type in ("number", "date"):
            bins = _number_bins(rows.number(column.name))
        else:
            counts = _level_counts(column, rows) if column.type == "category" else _word_counts(column, rows)
            commonest = sorted(counts, key=lambda level: (-counts[level], level))
            bins = FeatureProfile(levels=tuple(commonest[:_MOST_LEVELS]), folding=column.folding)
        shares = tuple(_shares(_count(bins, rows, column.name)).tolist())
        profiles[column.name] = replace(bins, shares=shares)
    return profiles


def _number_bins(values: Floats) -> FeatureProfile:
    """Edges at the deciles, as values that occur. The least value is one only where there is no other."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return FeatureProfile()
    deciles = ordered[np.arange(1, _BINS) * len(ordered) // _BINS]
    # A value that fills a bin gets one to itself, so that the rare 1 of a flag is told from its 0.
    heavy = deciles[np.diff(deciles, prepend=ordered[0]) == 0]
    above = ordered[np.searchsorted(ordered, heavy, side="right").clip(max=len(ordered) - 1)]
    edges = np.union1d(deciles, above)
    kept = edges[edges > ordered[0]].tolist() or edges.tolist()
    return FeatureProfile(edges=tuple(kept), median=float(ordered[len(ordered) // 2]))


def _level_counts(column: Column, rows: Rows) -> Mapping[str, float]:
    return merge_spellings(column, rows.levels[column.name].weigh(np.ones(len(rows)))[0])


def _word_counts(column: Column, rows: Rows) -> Mapping[str, float]:
    words = rows.words[column.name]
    totals = zip(words.vocabulary, np.bincount(words.codes, words.counts).tolist(), strict=False)
    return {word: total for word, total in totals if total and not is_pair(word)}


def _count(profile: FeatureProfile, rows: Rows, name: str) -> Floats:
    other, gaps = len(profile.levels), np.count_nonzero(rows.missing(name))
    if name in rows.levels:
        bins = rows.levels[name].positions(
            index_levels(profile.levels, profile.folding), unseen=other, missing=other + 1
        )
        return np.bincount(bins, minlength=other + 2).astype(float)
    if name in rows.words:
        words, index = rows.words[name], {word: at for at, word in enumerate(profile.levels)}
        bins = np.fromiter(map(index.get, words.vocabulary, repeat(other)), int, len(words.vocabulary))
        counts = np.bincount(bins[words.codes], words.counts, other + 1)
        return np.append(counts, gaps).astype(float)
    values = np.ascontiguousarray(rows.number(name))
    at_least = [np.count_nonzero(values >= edge) for edge in profile.edges]
    return np.append(-np.diff([len(values) - gaps, *at_least, 0]), gaps).astype(float)


def _shares(counts: Floats) -> Floats:
    return counts / max(float(counts.sum()), 1.0)
