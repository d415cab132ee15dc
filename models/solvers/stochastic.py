"""Stochastic gradient descent: a step after each row, down its loss and its part of the penalty."""

from __future__ import annotations

import time
from functools import partial

import numpy as np

from models.arrays import Floats
from models.features.examples import Encoded
from models.solvers.curvature import Blocks
from models.solvers.losses import Logistic, Softmax
from models.solvers.objective import Objective, lottery
from models.solvers.quasi_newton import Descent

_MOST_EPOCHS = 500
_TOLERANCE = 1e-4
# Rows are shuffled together in hands of about this many cells, each dealt from the whole dataset.
_HAND_CELLS = 20_000_000


def descend_stochastically(objective: Objective, theta: Floats, seed: int, deadline: float) -> Descent:
    """The step starts at what a typical row can bear, and halves when an epoch makes the fit worse."""
    size = objective.size
    typical_square = 1 + size.entries
    rate = size.rows / size.weight / (objective.loss.steepest * typical_square)
    value, gradient = objective.evaluate(theta)
    curve, curvature = [value], Blocks.at(objective, theta)
    for epoch in range(1, _MOST_EPOCHS + 1):
        if np.vdot(gradient, curvature.step(gradient)) <= _TOLERANCE * value + 1e-16 * curve[0]:
            return Descent(theta, True, curve)
        if time.monotonic() > deadline:
            break
        trial = _epoch(objective, theta, rate, (seed * _MOST_EPOCHS + epoch) * size.rows)
        trial_value, trial_gradient = objective.evaluate(trial)
        if trial_value < value:
            theta, value, gradient, rate = trial, trial_value, trial_gradient, rate * 1.05
        else:
            rate /= 2
        curve.append(value)
    return Descent(theta, False, curve)


def _epoch(objective: Objective, theta: Floats, rate: float, salt: int) -> Floats:
    from models.solvers import stochastic_steps

    loss, size = objective.loss, objective.size
    kind = stochastic_steps.SOFTMAX if isinstance(loss, Softmax) else stochastic_steps.SQUARED
    kind = stochastic_steps.LOGISTIC if isinstance(loss, Logistic) else kind
    gains = objective.free / objective.spread**2
    kept = 1 / (1 + gains * objective.penalty * rate / size.rows)
    hands, theta = 1 + int(size.rows * (size.entries + 4) / _HAND_CELLS), theta.copy()
    for hand in range(hands):
        rows = Encoded.collect(objective.chunks.map(partial(_deal, salt, hand, hands)))
        answers, sparse = rows.answers, rows.design.sparse
        target = (answers.target == loss.positive) * 1.0 if isinstance(loss, Logistic) else answers.target
        dense = rows.design.dense - objective.origin[: size.dense_terms]
        no_entries = np.zeros(len(dense) + 1, np.int64), np.zeros(0, np.int64), np.zeros(0)
        starts, terms, values = no_entries if sparse is None else (sparse.indptr, sparse.indices, sparse.data)
        entries = starts.astype(np.int64), terms.astype(np.int64), values
        order = np.argsort(lottery(answers, salt))
        steps = rate * answers.weight
        stochastic_steps.sweep(theta, dense, entries, target, steps, order, gains, kept, kind, loss.steepest)
    return theta


def _deal(salt: int, hand: int, hands: int, chunk: Encoded) -> Encoded:
    if hands == 1:
        return chunk
    return chunk.take(np.flatnonzero((lottery(chunk.answers, salt) * hands).astype(np.intp) == hand))
