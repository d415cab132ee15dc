"""Splits as arithmetic on ranks, so that each chunk can tell its own rows' sides.

Every row has a rank. Shuffled rows are ranked class by class, at random within each, so taking every
k-th rank is a stratified fold. The rows of a group share a rank. Rows in time are ranked by their time.
A part of a pool ranks its rows afresh, from 0, and so can be split again.
"""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from models.arrays import Bools, Ints

TUNING_FOLDS = 5


@dataclass(frozen=True, slots=True)
class _Stride:
    """`taken` of every `among` ranks, evenly spaced; or, for `rest`, all the others."""

    taken: int
    among: int
    phase: int
    rest: bool = False

    def select(self, ranks: Ints) -> tuple[Bools, Ints]:
        steps = ranks * self.taken + self.phase
        before = steps // self.among
        taken_here = steps + self.taken >= (before + 1) * self.among
        return (~taken_here, ranks - before) if self.rest else (taken_here, before)

    def count(self, size: int) -> int:
        taken_here = (size * self.taken + self.phase) // self.among
        return size - taken_here if self.rest else taken_here


@dataclass(frozen=True, slots=True)
class _Span:
    start: int
    stop: int

    def select(self, ranks: Ints) -> tuple[Bools, Ints]:
        return (self.start <= ranks) & (ranks < self.stop), ranks - self.start


@dataclass(frozen=True, slots=True)
class TuningFolds:
    """What a learner holds out to tune itself. Rows in time have one fold, from the rank `latest` on."""

    count: int
    latest: int | None = None

    def of(self, ranks: Ints) -> Ints:
        """Each row's fold, or `count` where none holds it out."""
        if self.latest is not None:
            return np.where(ranks >= self.latest, 0, self.count)
        # NumPy divides whole numbers several times faster than it takes their remainder.
        return ranks - ranks // max(self.count, 1) * max(self.count, 1)


class Split(NamedTuple):
    training: Pool
    held_out: Pool


@dataclass(frozen=True)
class Pool:
    """The rows that `steps` select, with ranks below `size`."""

    size: int
    steps: tuple[_Stride | _Span, ...] = ()
    # For rows in time: the ranks that occur, rising. Rows of one moment share a rank and are never parted.
    moments: Ints | None = None

    def select(self, ranks: Ints) -> tuple[Ints, Ints]:
        """The positions of this pool's rows among all, and their ranks in it."""
        positions = np.arange(len(ranks))
        for step in self.steps:
            chosen, ranks = step.select(ranks)
            kept = np.flatnonzero(chosen)
            positions, ranks = positions[kept], ranks[kept]
        return positions, ranks

    def folds(self, count: int) -> list[Split]:
        """Fewer where the pool is too small. In time, each block is scored by a fit on all before it."""
        if self.moments is None:
            count = min(count, self.size)
            return [self._stride(1, count, count - 1 - fold) for fold in range(count)] if count > 1 else []
        block = max(1, self.size // (count + 1))
        cuts = self._cuts([self.size - block * later for later in range(1, count + 1)])
        return [
            Split(self._span(0, start), self._span(start, stop))
            for start, stop in pairwise([*cuts, self.size])
        ]

    def hold_out(self, share: float) -> list[Split]:
        """At least one rank on each side, or no split at all. In time, the latest are held out."""
        if self.size < 2:
            return []
        held = min(max(1, round(self.size * share)), self.size - 1)
        if self.moments is None:
            taken, among = Fraction(held, self.size).as_integer_ratio()
            return [self._stride(taken, among, among // 2)]
        return [
            Split(self._span(0, cut), self._span(cut, self.size)) for cut in self._cuts([self.size - held])
        ]

    def thinned(self, share: float) -> Pool:
        splits = self.hold_out(share) if share < 1 else []
        return splits[0].held_out if splits else self

    def tuning_folds(self) -> TuningFolds:
        if self.moments is None:
            return TuningFolds(min(TUNING_FOLDS, self.size) if self.size > 1 else 0)
        latest = self.hold_out(1 / TUNING_FOLDS)
        return TuningFolds(1, latest[0].training.size) if latest else TuningFolds(0)

    def _stride(self, taken: int, among: int, phase: int) -> Split:
        sides = (_Stride(taken, among, phase, rest) for rest in (True, False))
        return Split(*(Pool(side.count(self.size), (*self.steps, side)) for side in sides))

    def _span(self, start: int, stop: int) -> Pool:
        assert self.moments is not None
        inside = self.moments[(start <= self.moments) & (self.moments < stop)]
        return Pool(stop - start, (*self.steps, _Span(start, stop)), inside - start)

    def _cuts(self, wanted: list[int]) -> list[int]:
        """The nearest places at which a new moment begins."""
        assert self.moments is not None
        starts = self.moments[1:]
        return sorted({int(starts[np.abs(starts - cut).argmin()]) for cut in wanted}) if len(starts) else []
