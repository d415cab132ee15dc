"""Mehrotra's predictor-corrector method for a loss with one kink a row: the hinge, and the absolute error."""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np
import scipy

from models.arrays import Floats, Ints

_MOST_ITERATIONS = 120
GAP = 1e-12
# Rounding may stop the iteration before GAP. A relative gap under this still counts as converged.
_ACCEPTED_GAP = 1e-7
_BLOCK_ROWS = 2048


@dataclass(frozen=True, slots=True)
class KinkedLoss:
    """½ Σⱼ penaltyⱼ wⱼ² + Σᵢ max(lowᵢ rᵢ, highᵢ rᵢ), where r = target - x w and low ≤ 0 ≤ high.

    `x` is rows × terms, a constant among them if one is wanted. Targets are of the order of 1.
    An objective under `floor` counts as a perfect fit.
    """

    x: Floats
    target: Floats
    low: Floats
    high: Floats
    penalty: Floats
    floor: float = 0.0

    def take(self, rows: Ints) -> KinkedLoss:
        x = self.x.take(rows, axis=0)
        return KinkedLoss(x, self.target[rows], self.low[rows], self.high[rows], self.penalty, self.floor)

    def residuals(self, weights: Floats) -> Floats:
        return self.target - self.x @ weights

    def value(self, weights: Floats, residuals: Floats) -> float:
        loss = np.maximum(self.low * residuals, self.high * residuals).sum()
        return float(loss + self.penalty @ weights**2 / 2)


@dataclass(frozen=True, slots=True)
class Optimum:
    """`dual` has one entry a row, between low and high, with xᵀ dual = penalty × weights."""

    weights: Floats
    dual: Floats
    converged: bool
    curve: list[float]


@dataclass(frozen=True, slots=True)
class _Point:
    """An iterate, or a step. `room` is the dual's distance from high and from low, and `excess` is the
    residual's positive and negative part: each is 2 × rows, and at the optimum their product is 0."""

    weights: Floats
    room: Floats
    excess: Floats

    def dual(self, loss: KinkedLoss) -> Floats:
        # From the bound nearer 0, which avoids cancellation for a small dual between wide bounds.
        return np.asarray(np.where(loss.high < -loss.low, loss.high - self.room[0], loss.low + self.room[1]))

    def reach(self, step: _Point) -> float:
        """The longest step, up to 1, that leaves room and excess at or above 0."""
        return -1 / min(-1.0, float((step.room / self.room).min()), float((step.excess / self.excess).min()))

    def moved(self, step: _Point, length: float) -> _Point:
        return _Point(
            self.weights + length * step.weights,
            self.room + length * step.room,
            self.excess + length * step.excess,
        )

    @property
    def gap(self) -> float:
        return float(np.vdot(self.room, self.excess))


class _Newton:
    """The optimality conditions, linearised at a point and reduced to one terms × terms system."""

    def __init__(self, loss: KinkedLoss, point: _Point, residuals: Floats) -> None:
        self._x, self._point, self._residuals = loss.x, point, residuals
        self._ratio = point.excess / point.room
        self._give = 1 / (self._ratio[0] + self._ratio[1])
        self._imbalance = point.dual(loss) @ loss.x - loss.penalty * point.weights
        self._factor = _factorise(_weighted_gram(loss.x, self._give) + np.diag(loss.penalty))

    def step(self, products: Floats) -> _Point:
        """Towards room × excess = products."""
        aim = products / self._point.room
        pull = self._give * (self._residuals - aim[0] + aim[1])
        weights = scipy.linalg.cho_solve(self._factor, self._imbalance + pull @ self._x, check_finite=False)
        dual = pull - self._give * (self._x @ weights)
        room = np.array([-dual, dual])
        return _Point(weights, room, aim - self._point.excess - self._ratio * room)


def _weighted_gram(x: Floats, weight: Floats) -> Floats:
    gram, root = np.zeros((x.shape[1], x.shape[1])), np.sqrt(weight)[:, None]
    for start in range(0, len(x), _BLOCK_ROWS):
        block = x[start : start + _BLOCK_ROWS] * root[start : start + _BLOCK_ROWS]
        gram += block.T @ block
    return gram


def _factorise(matrix: Floats) -> tuple[Floats, bool]:
    """Near the optimum the matrix is all but singular. A lifted diagonal damps the step, not the answer."""
    diagonal = np.diag(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    for lift in (1e-15, 1e-13, 1e-10):
        try:
            return np.linalg.cholesky(matrix + lift * diagonal), True
        except np.linalg.LinAlgError:
            continue
    return np.sqrt(diagonal), True


def _advance(loss: KinkedLoss, point: _Point, residuals: Floats, share: Floats) -> _Point:
    newton = _Newton(loss, point, residuals)
    predictor = newton.step(np.zeros((2, 1)))
    centring = (point.moved(predictor, point.reach(predictor)).gap / point.gap) ** 3
    corrector = newton.step(centring * point.gap * share - predictor.room * predictor.excess)
    return point.moved(corrector, 0.995 * point.reach(corrector))


def minimise_kinked(
    loss: KinkedLoss, start: Floats | None = None, *, gap: float = GAP, deadline: float = np.inf
) -> Optimum:
    """To a relative duality gap of `gap`. An iteration costs rows × terms²."""
    width = loss.high - loss.low
    # Each row's barrier counts as its weight does, so a weight of 2 follows the path of a repeated row.
    share = width / (2 * width.sum())
    weights = np.zeros(loss.x.shape[1]) if start is None else start
    residuals = loss.residuals(weights)
    usual = 2 * share @ np.abs(residuals) if start is None else np.median(np.abs(residuals))
    lift = max(float(usual), 1e-6)
    point = _Point(weights, np.array([width, width]) / 2, np.maximum([residuals, -residuals], 0) + lift)
    curve: list[float] = []
    left = np.inf
    with np.errstate(all="ignore"):
        while left > gap and len(curve) < _MOST_ITERATIONS and not (curve and time.monotonic() > deadline):
            following = _advance(loss, point, residuals, share)
            if not 0 < following.gap < np.inf or (left < _ACCEPTED_GAP and following.gap > 0.9 * point.gap):
                break
            point, residuals = following, loss.residuals(following.weights)
            curve.append(loss.value(point.weights, residuals))
            # Clipped, so that one wild target does not loosen the tolerance for all other rows.
            left = point.gap / max(loss.value(point.weights, residuals.clip(-1, 1)), loss.floor, 1e-300)
    return Optimum(point.weights, point.dual(loss), bool(left <= max(gap, _ACCEPTED_GAP)), curve)
