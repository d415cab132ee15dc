"""Sequential minimal optimisation of the SVM's dual, on working sets.

A row's slack is sign - wᵀφ(x). At the optimum there is a b such that every row whose dual can rise has
slack ≤ b, and every row whose dual can fall has slack ≥ b. Each round solves for the rows that break
this most, then brings the others' slack up to date with one pass of kernel sums.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.arrays import Bools, Floats, Ints
from models.solvers.hinge import Hinge, Separator
from models.solvers.kernels import Points, fill_gram, kernel_sums

_WORKING_ROWS = 512
# Once shrinking leaves at most this many rows, an RBF fit takes them as one set, in single precision. That
# blurs only the choice of steps: the slack is still brought up to date in double precision.
_MOST_LATE_ROWS = 8192
_STEPS_A_ROUND = 50_000
# The limit on work: this many steps a row, and this many rounds a working set's worth of rows.
_STEPS_A_ROW, _ROUNDS_A_SET = 300, 100


def late_rows(rows: int) -> int:
    """The side of the largest block of the kernel matrix that a fit on so many rows may hold."""
    return min(_MOST_LATE_ROWS, 3 * rows // 4)


@dataclass(frozen=True, slots=True)
class _Shrunk:
    """Rows that shrinking set aside, whose slack was last right when the duals were `dual`."""

    rows: Ints
    dual: Floats


class _Descent:
    def __init__(self, points: Points, problem: Hinge) -> None:
        self._all, self._problem, self._low, self._high = points, problem, problem.low, problem.high
        self.dual, self.slack = np.zeros(len(points)), problem.signs.copy()
        self.active, self._points = np.arange(len(points)), points
        self.shrunk: list[_Shrunk] = []
        self._last_free: Ints = self.active[:0]
        self.steps, self.rounds, self.curve = 0, 0, [0.0]

    def _movable(self) -> tuple[Floats, Floats]:
        """The active rows' slack where the dual can rise, and where it can fall; infinite elsewhere."""
        dual, slack = self.dual[self.active], self.slack[self.active]
        rising = np.where(dual < self._high[self.active], slack, -np.inf)
        return rising, np.where(dual > self._low[self.active], slack, np.inf)

    def extremes(self) -> tuple[float, float]:
        rising, falling = self._movable()
        top, bottom = float(rising.max()), float(falling.min())
        if self._problem.tied:
            return max(top, float(self.dual.sum())), min(bottom, float(self.dual.sum()))
        return top, bottom

    def _choose(self) -> Ints:
        late = late_rows(len(self._all)) if self._all.kernel.kind == "rbf" else 0
        if len(self.active) <= max(_WORKING_ROWS, late):
            return self.active
        rising, falling = self._movable()
        # Keeping some of the last round's free rows stops two sets from undoing each other's work.
        kept = self._last_free[: _WORKING_ROWS // 2]
        each = (_WORKING_ROWS - len(kept)) // 2
        worst = np.append(np.argpartition(-rising, each)[:each], np.argpartition(falling, each)[:each])
        fresh = np.setdiff1d(self.active[worst], kept)
        return np.append(fresh, kept)

    def improve(self, violation: float) -> None:
        from models.solvers.pair_steps import take_pair_steps

        rows = self._choose()
        chosen = self._all.take(rows)
        large, tied = len(rows) > _WORKING_ROWS, self._problem.tied
        gram = np.zeros((len(rows) + tied,) * 2, np.float32 if large else float)
        fill_gram(chosen, gram[: len(rows), : len(rows)])
        dual, slack, low, high = self.dual[rows], self.slack[rows], self._low[rows], self._high[rows]
        if tied:
            # A dummy row, unbounded and orthogonal to the rest, takes the dual -Σa, which costs ½b².
            gram[-1, -1], total = 1.0, self.dual.sum()
            dual, slack = np.append(dual, -total), np.append(slack, total)
            low, high = np.append(low, -np.inf), np.append(high, np.inf)
        before, slack_before = dual.copy(), slack.copy()
        enough = max(self._problem.tolerance / 2, violation / (30 if large else 10))
        steps = take_pair_steps(gram, dual, slack, low, high, enough, _STEPS_A_ROUND)
        self.steps += steps * max(1, len(rows) // (4 * _WORKING_ROWS))
        self.rounds += max(1, len(rows) // _WORKING_ROWS)
        change = dual - before
        self.curve.append(self.curve[-1] + float(change @ (slack_before + slack)) / 2)
        self.dual[rows] = dual[: len(rows)]
        self.slack[self.active] -= kernel_sums(self._points, chosen, change[: len(rows)])
        self._last_free = rows[((low < dual) & (dual < high))[: len(rows)]]

    def shrink(self, top: float, bottom: float) -> None:
        """Set aside the rows that are at a bound and pressed against it."""
        rising, falling = self._movable()
        settled: Bools = (rising < bottom) & (falling > top)
        if len(self.active) > _WORKING_ROWS and len(settled) / 8 < settled.sum() < len(settled):
            self.shrunk.append(_Shrunk(self.active[settled], self.dual.copy()))
            self.active, self._points = self.active[~settled], self._points.take(np.flatnonzero(~settled))

    def restore(self) -> None:
        for batch in self.shrunk:
            self.slack[batch.rows] -= kernel_sums(
                self._all.take(batch.rows), self._all, self.dual - batch.dual
            )
        self.active, self._points, self.shrunk = np.arange(len(self._all)), self._all, []


def solve_by_smo(points: Points, problem: Hinge, progress: Callable[[float], None]) -> Separator:
    """The curve is the dual objective after each round."""
    descent = _Descent(points, problem)
    most_steps = problem.effort * _STEPS_A_ROW * (len(points) + 4 * _WORKING_ROWS)
    most_rounds = problem.effort * _ROUNDS_A_SET * (len(points) / _WORKING_ROWS + 4)
    # Shrunk rows are checked well before the end, so that the last digits are not found twice.
    checkpoint, closest = max(problem.tolerance, 1e-2), 2.0
    while True:
        top, bottom = descent.extremes()
        if top - bottom <= checkpoint and descent.shrunk:
            descent.restore()
            checkpoint = problem.tolerance
            continue
        rounds = descent.rounds
        spent = descent.steps >= most_steps or rounds >= most_rounds or time.monotonic() > problem.deadline
        if top - bottom <= problem.tolerance or (spent and rounds):
            break
        closest = min(closest, top - bottom)
        progress(float(np.log(closest / 2) / np.log(problem.tolerance / 2)))
        descent.shrink(top, bottom)
        descent.improve(top - bottom)
    descent.restore()
    projections = problem.signs - descent.slack
    total = float(descent.dual.sum())
    intercept = total if problem.tied else problem.best_intercept(projections)
    square = max(0.0, float(descent.dual @ projections))
    bound = float(problem.signs @ descent.dual) - (square + problem.tied * total**2) / 2
    converged = top - bottom <= problem.tolerance
    return Separator(
        descent.dual, None, intercept, projections + intercept, square, bound, converged, descent.curve[1:]
    )
