"""Find the pairs of columns that act together, from what the fit so far leaves of the gradient."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from models.arrays import Floats, Ints
from models.features.axes import Axis, NumberAxis
from models.features.category_terms import CategoryTerms
from models.features.effect_terms import EffectTerms
from models.features.rows import Rows
from models.learners.additive.axes import coarser

Single = NumberAxis | CategoryTerms

MOST_PAIRS = 24
_PAIRS_A_ROUND = 8
_BINS = (2, 4, 8, 16, 32)
# A grid is tried if it has at least so many observations for each cell.
_FEWEST_A_CELL = 8
# The ridges under which a grid is tried, in units of one row's curvature.
_RIDGES = 4.0 ** np.arange(7)
# So many of the best are measured again each time that a pair's step leaves the gradient.
_SHORTLIST = 24
# Residuals understate a pair, part of which the curves have taken up. The fit that follows is the judge.
_LENIENCE = 3.5


@dataclass(frozen=True, slots=True)
class Pair:
    """`of` are two places among the search's columns, and `grid` a place among its sizes."""

    of: tuple[int, int]
    grid: int
    part: EffectTerms
    # The precision that suited its cells, as a first guess at its penalty.
    precision: float


class PairSearch:
    def __init__(
        self, singles: Sequence[tuple[Single, Floats]], rows: Rows, observations: float, most_bins: float
    ) -> None:
        """Each column comes with its own effect."""
        self.columns, self._observations = [single.column for single, _ in singles], observations
        slots = [_nearest_slots(single, rows) for single, _ in singles]
        self._axes: list[list[Axis]] = []
        self._bins: list[Ints] = []
        # The finest grid on which each pair has been taken.
        self._tried: dict[tuple[int, int], int] = {}
        most_bins = min(most_bins, max(4, math.sqrt(observations / _FEWEST_A_CELL)))
        for bins in (bins for bins in _BINS if bins <= most_bins):
            made = [coarser(single, effect, bins) for single, effect in singles]
            self._axes.append([axis for axis, _ in made])
            self._bins.append(np.array([m[own] for (_, m), own in zip(made, slots, strict=True)], np.int8))
        self._sizes = np.array([[axis.size for axis in axes] for axes in self._axes], np.int64)

    def more(self, moments: Floats, taken: Sequence[Pair], room: int) -> list[Pair]:
        """New pairs, and finer grids for some that are `taken`. It takes their steps out of `moments`."""
        pairs = np.array(list(combinations(range(len(self.columns)), 2)), np.int64).reshape(-1, 2)
        enough = max(math.log(len(pairs) or 1) - _LENIENCE, -1)
        known, found = {pair.of: pair for pair in taken}, list[Pair]()
        while len(found) < _PAIRS_A_ROUND and len(pairs):
            gains, count = self._gains(pairs, moments), len(known.keys() | {pair.of for pair in found})
            terms = (self._sizes[:, pairs[:, 0]] * self._sizes[:, pairs[:, 1]]).T
            gains[terms > room] = -np.inf
            for at, (first, second) in enumerate(pairs.tolist()):
                gains[at, : self._tried.get((first, second), -1) + 1] = -np.inf
                if (first, second) not in known and count >= MOST_PAIRS:
                    gains[at] = -np.inf
            best = gains.max(axis=(1, 2))
            ranked = np.argsort(-best.round(6), kind="stable")[:_SHORTLIST]
            if not len(ranked := ranked[best[ranked] > enough]):
                break
            found.append(pair := self._take(pairs[ranked[0]], gains[ranked[0]], moments))
            room -= pair.part.width - (known[pair.of].part.width if pair.of in known else 0)
            pairs = pairs[ranked[1:]]
        return found

    def named(self, columns: Sequence[str], moments: Floats, room: int) -> Pair | None:
        """On the grid that suits it best. Of a date, whichever of its axes does."""
        places = combinations(range(len(self.columns)), 2)
        pairs = np.array([of for of in places if sorted(self.columns[at] for at in of) == sorted(columns)])
        if not len(pairs):
            return None
        gains = self._gains(pairs, moments)
        terms = (self._sizes[:, pairs[:, 0]] * self._sizes[:, pairs[:, 1]]).T
        gains[terms > np.maximum(room, terms[:, :1])] = -np.inf
        best = gains.max(axis=(1, 2)).argmax()
        return self._take(pairs[best], gains[best], moments)

    def _ridges(self, moments: Floats) -> Floats:
        return np.asarray(_RIDGES * moments[:, :, 1].sum() / len(moments) / self._observations)

    def _gains(self, pairs: Ints, moments: Floats) -> Floats:
        """pairs × grids × ridges: the log evidence for a constant in each cell."""
        from models.solvers.effect_loops import grid_gains

        ridges, gains = (
            self._ridges(moments),
            np.full((len(pairs), len(self._bins), len(_RIDGES)), -np.inf),
        )
        for grid, (bins, sizes) in enumerate(zip(self._bins, self._sizes, strict=True)):
            finer = (sizes > self._sizes[grid - 1])[pairs].any(axis=1) | (grid == 0)
            gains[finer, grid] = grid_gains(bins, sizes, pairs[finer], moments, ridges)
        return gains

    def _take(self, of: Ints, gains: Floats, moments: Floats) -> Pair:
        (first, second), (grid, ridge) = of.tolist(), divmod(int(gains.argmax()), len(_RIDGES))
        cells = self._bins[grid][first].astype(np.intp) * self._sizes[grid, second] + self._bins[grid][second]
        precision = float(self._ridges(moments)[ridge])
        for gradient, curvature in moments.transpose(0, 2, 1):
            step = np.bincount(cells, gradient) / (np.bincount(cells, curvature) + precision)
            gradient -= curvature * step[cells]
        self._tried[first, second] = grid
        part = EffectTerms((self._axes[grid][first], self._axes[grid][second]))
        return Pair((first, second), grid, part, precision)


def _nearest_slots(single: Single, rows: Rows) -> Ints:
    if isinstance(single, CategoryTerms):
        return single.slots(rows)
    slots, fraction = single.locate(rows)
    return slots if fraction is None else slots + (fraction > 0.5)
