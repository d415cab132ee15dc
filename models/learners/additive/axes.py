"""Where a column's knots go, and the coarser axes that pairs and steps are made of."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from models.arrays import Floats, Ints
from models.cells.column import Column
from models.features.axes import Axis, LevelAxis, NumberAxis, measured
from models.features.category_terms import CategoryTerms
from models.features.levels import CALENDAR
from models.features.rows import Rows

MOST_STEPS = 8
# Two steps stay apart if the χ² of their difference is at least this.
_DISTINCT = 6.0
_TAIL_ROWS = 15
# Just short of a quantile, so that rounding never decides between two values.
_NEARLY = 1 - 1e-9


def knots_for(observations: float) -> int:
    return 16 if observations < 3000 else 32 if observations < 15_000 else 64


def axes_of(column: Column, rows: Rows, counts: Floats, knots: int, *, steps: bool) -> Iterator[NumberAxis]:
    """A number has one. A date has its trend, and each of month, weekday and hour that varies."""
    is_date = column.type == "date"
    for unit in (None, *CALENDAR) if is_date else (None,):
        values = measured(rows, column.name, unit)
        found = quantile_knots(values, counts, len(CALENDAR[unit]) if unit else knots)
        if unit is None or len(found) > 1:
            if steps:
                edges = [
                    high if is_date else _roundest(low / 2 + high / 2, high) for low, high in pairwise(found)
                ]
                found = np.array(edges, float)
            yield NumberAxis(column.name, found, steps, is_date, unit)


def quantile_knots(values: Floats, counts: Floats, most: int) -> Floats:
    """Values that occur, the least and the greatest among them. One that many rows share takes one knot.

    Another stands a few rows in from each end, so that outliers bend only the last stretch.

    >>> quantile_knots(np.array([0.0] * 1000 + list(range(1, 101))), np.ones(1100), 6).tolist()
    [0.0, 18.0, 52.0, 86.0, 100.0]
    """
    present = ~np.isnan(values)
    distinct, places = np.unique(values[present], return_inverse=True)
    if len(distinct) > most:
        shares = np.bincount(places, counts[present])
        tail = min(_TAIL_ROWS, shares.sum() / most / 2) * _NEARLY
        inner = slice(
            shares.cumsum().searchsorted(tail), len(shares) - shares[::-1].cumsum().searchsorted(tail)
        )
        shares = shares[inner]
        for _ in range(8):
            shares = np.minimum(shares, shares.sum() / most)
        wanted = np.linspace(0, shares.sum(), most - 2) * _NEARLY
        distinct = np.unique([*distinct[inner][shares.cumsum().searchsorted(wanted)], *distinct[[0, -1]]])
    return distinct[np.diff(distinct, prepend=-np.inf) > 1e-300] if len(distinct) else np.zeros(1)


def _roundest(low: float, high: float) -> float:
    """The number of fewest digits in (low, high].

    >>> _roundest(41_250.0, 43_817.0), _roundest(2.5, 3.0), _roundest(-0.26, -0.17)
    (43000.0, 3.0, -0.2)
    """
    first = -math.ceil(math.log10(max(abs(low), abs(high))))
    for digits in range(first, first + 16):
        near = round(float(high), digits)
        below = near if near <= high else round(near - 10.0**-digits, digits)
        if low < below <= high:
            return below + 0.0
    return high


def merged_steps(axis: NumberAxis, effect: Floats, precision: Floats, kept: Collection[float]) -> NumberAxis:
    """Join the two nearest neighbours (Ward's rule) until the steps are few, and each is a real one.

    The `kept` edges, which pairs use, stay.
    """
    edges, means, sizes = axis.knots.tolist(), effect[:-1].copy(), precision[:-1] + 1e-300
    while edges:
        costs = (np.diff(means, axis=0) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])).sum(axis=1)
        costs[np.isin(edges, list(kept))] = np.inf
        if costs[at := int(costs.argmin())] >= _DISTINCT and (len(edges) < MOST_STEPS or costs[at] == np.inf):
            break
        means[at] = np.average(means[at : at + 2], axis=0, weights=sizes[at : at + 2])
        sizes[at] += sizes[at + 1]
        means, sizes = np.delete(means, at + 1, axis=0), np.delete(sizes, at + 1, axis=0)
        del edges[at]
    return replace(axis, knots=np.array(edges, float))


def coarser(fine: NumberAxis | CategoryTerms, effect: Floats, bins: int) -> tuple[Axis, Ints]:
    """An axis of about so many bins, and the bin of each fine slot.

    Its knots are among the fine ones, so that whatever it can express, the column's own effect can too.
    Levels whose own effects are near share a bin.
    """
    if isinstance(fine, CategoryTerms):
        groups = np.arange(fine.width)
        if fine.width > bins:
            order = np.argsort(effect[:, effect.var(axis=0).argmax()].round(9), kind="stable")
            middles = fine.typical[order].cumsum() - fine.typical[order] / 2
            groups[order] = np.unique((middles * bins * _NEARLY).astype(int), return_inverse=True)[1]
        spare = int(groups.max(initial=0)) + 1
        slots = groups if fine.missing_is_level else np.append(groups, spare)
        return LevelAxis(fine.column, fine.levels, slots, spare + 1, fine.folding), groups
    points = fine.size - 1
    groups = np.arange(points) * min(bins, points) // points
    if fine.steps:
        knots = fine.knots[np.diff(groups) > 0]
    else:
        knots = fine.knots[np.linspace(0, points - 1, min(bins + 1, points)).round().astype(int)]
    return replace(fine, knots=knots), np.append(groups, groups[-1] + 1)
