"""Choose a penalty by its held-out loss.

Losses are sums, so λ is a prior on the weights, and a prior does not depend on the number of rows: the
penalty that suits the folds is used for all rows as it is.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.arrays import Floats

_RUNGS_A_DECADE = 2
# Relative changes in the loss: one that is too small to follow, and one that shows the best is past.
_FLAT, _WORSE = 1e-4, 1e-3


@dataclass(frozen=True, slots=True)
class Ladder:
    """The penalties that may be tried: half powers of ten, by their exponents doubled."""

    lowest: int
    start: int
    highest: int

    @classmethod
    def of(cls, variances: Floats, weight: float, rows: int, unit: float = 1.0) -> Ladder:
        """From a penalty that no term feels to one that silences all. `variances` are those of the terms
        as the penalty sees them, and `unit` is the curvature of a typical row's loss."""
        start = unit * min(1.0, weight / rows) * float(variances.min(initial=1))
        bounds = (1e-4 * start, start, 100 * unit * weight * float(variances.max(initial=1)))
        return cls(*(round(_RUNGS_A_DECADE * math.log10(np.clip(at, 1e-100, 1e100))) for at in bounds))

    @property
    def penalties(self) -> list[float]:
        return [penalty_at(rung) for rung in range(self.lowest, self.highest + 1)]


def penalty_at(rung: int) -> float:
    return float(f"{10 ** (rung / _RUNGS_A_DECADE):.3g}")


@dataclass(frozen=True, slots=True)
class Tuning:
    """The mean held-out loss of each penalty that was tried."""

    losses: dict[float, float]
    cut_short: bool = False

    @property
    def best(self) -> float:
        """Of equals, the larger penalty."""
        return min(self.losses, key=lambda l2: (self.losses[l2], -l2))


def walk_downhill(ladder: Ladder, held_out: Callable[[float], float], deadline: float) -> Tuning:
    """Rung by rung, so that each fit can start from the one before: down while that helps, or else up."""
    losses: dict[float, float] = {}

    def loss_at(rung: int) -> float:
        if (l2 := penalty_at(rung)) not in losses:
            losses[l2] = held_out(l2)
        return losses[l2]

    loss_at(ladder.start)
    for rung in range(ladder.start - 1, ladder.lowest - 1, -1):
        if time.monotonic() > deadline:
            return Tuning(losses, cut_short=True)
        if loss_at(rung) >= (1 - _FLAT) * loss_at(rung + 1):
            break
    if min(losses.values()) >= (1 - _WORSE) * loss_at(ladder.start):
        for rung in range(ladder.start + 1, ladder.highest + 1):
            if time.monotonic() > deadline:
                return Tuning(losses, cut_short=True)
            if loss_at(rung) > (1 + _WORSE) * min(losses.values()):
                break
    return Tuning(losses, cut_short=time.monotonic() > deadline)
