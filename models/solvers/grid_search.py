"""Choose a param by its held-out loss. A learner gives the grid and the loss."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from models.arrays import Floats

_STEPS_A_DECADE = 2
_FLAT, _WORSE = 1e-4, 1e-3


@dataclass(frozen=True, slots=True)
class PenaltyGrid:
    """The penalties that may be tried: half powers of ten, by their exponents doubled.

    Losses are sums, so λ is a prior on the weights, and a prior does not depend on the number of rows: the
    penalty that suits the folds is used for all rows as it is.
    """

    lowest: int
    start: int
    highest: int
    # Where a penalty begins to tell on a term of the median variance. `start` is that for the least.
    typical: int | None = None

    @classmethod
    def of(cls, variances: Floats, weight: float, rows: int, unit: float = 1.0) -> PenaltyGrid:
        """From a penalty too small to matter to one that zeroes all weights. `variances` are those of the
        terms as the penalty sees them, and `unit` is the curvature of a typical row's loss."""
        row = unit * min(1.0, weight / rows)
        start, typical = row * float(variances.min(initial=1)), row * float(np.median([*variances, 1]))
        bounds = (1e-4 * start, start, 100 * unit * weight * float(variances.max(initial=1)), typical)
        return cls(*(round(_STEPS_A_DECADE * math.log10(np.clip(at, 1e-100, 1e100))) for at in bounds))

    @property
    def penalties(self) -> list[float]:
        return [penalty_at(step) for step in range(self.lowest, self.highest + 1)]


def penalty_at(step: int) -> float:
    return float(f"{10 ** (step / _STEPS_A_DECADE):.3g}")


@dataclass(frozen=True, slots=True)
class Tuning:
    """The mean held-out loss of each value that was tried. `tie` and `preferred` are the grid's."""

    losses: dict[float, float]
    cut_short: bool = False
    tie: float = 0.0
    preferred: float = math.inf

    @property
    def best(self) -> float:
        reach = min(self.losses.values()) + self.tie
        tied = [value for value, loss in self.losses.items() if not loss > reach]
        return min(tied, key=lambda value: (abs(value - self.preferred), -value))


@dataclass(frozen=True, slots=True)
class Grid:
    """Rising `values`. All are tried, unless a `start` among them makes the search a walk from there."""

    values: Sequence[float]
    start: float | None = None
    # Losses that differ by no more are equal, and the value nearest to `preferred` wins.
    tie: float = 0.0
    preferred: float = math.inf
    # Relative changes in the loss: a fall too small to follow down, and a rise that ends the way up.
    least_fall: float = 0.0
    most_rise: float = 0.0
    # The way up goes at least this far.
    reach: float = -math.inf


def search_grid(grid: Grid, held_out: Callable[[float], float], deadline: float) -> Tuning:
    """A walk goes down while that helps, or else up, so that each fit can start from its neighbour."""
    losses: dict[float, float] = {}
    for value in grid.values if grid.start is None else _walk(grid, grid.start, losses):
        if losses and time.monotonic() > deadline:
            return Tuning(losses, True, grid.tie, grid.preferred)
        losses[value] = held_out(value)
    # A walk's last fit may itself have been stopped by the deadline.
    return Tuning(losses, grid.start is not None and time.monotonic() > deadline, grid.tie, grid.preferred)


def _walk(grid: Grid, start: float, losses: dict[float, float]) -> Iterator[float]:
    """The caller adds each value's loss to `losses` before it asks for the next."""
    yield start
    for above, value in pairwise(value for value in reversed(grid.values) if value <= start):
        yield value
        if losses[value] >= (1 - grid.least_fall) * losses[above] - grid.tie:
            break
    if grid.reach > start or min(losses.values()) >= (1 - grid.most_rise) * losses[start] - grid.tie:
        for value in (value for value in grid.values if value > start):
            least = min(losses.values())
            yield value
            if value > grid.reach and losses[value] > (1 + grid.most_rise) * least - grid.tie:
                break


def walk_downhill(grid: PenaltyGrid, held_out: Callable[[float], float], deadline: float) -> Tuning:
    """Terms of unlike scales each have a dip of their own, so one rise does not end the walk among them."""
    reach = penalty_at(grid.start if grid.typical is None else grid.typical)
    walk = Grid(grid.penalties, penalty_at(grid.start), least_fall=_FLAT, most_rise=_WORSE, reach=reach)
    return search_grid(walk, held_out, deadline)
