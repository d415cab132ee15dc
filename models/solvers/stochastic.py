"""Stochastic gradient descent: a step after each row, down its loss and its part of the penalty."""

from __future__ import annotations

import time
from functools import partial

import numpy as np

from models.arrays import Floats
from models.features.examples import Encoded
from models.notices import Refusal
from models.solvers.curvature import BlockDiagonal
from models.solvers.families import Logistic, Softmax, Squared
from models.solvers.objective import Objective, row_hash
from models.solvers.quasi_newton import Descent

# Those whose slope the compiled loop has, in the order of its codes.
_FAMILIES: tuple[type, ...] = (Squared, Logistic, Softmax)
_MOST_EPOCHS = 500
_TOLERANCE = 1e-4
# Rows are shuffled together in buckets of about this many cells, each drawn from the whole dataset.
_BUCKET_CELLS = 20_000_000


def descend_stochastically(objective: Objective, theta: Floats, seed: int, deadline: float) -> Descent:
    """The rate starts at the largest that is stable for a typical row, and halves after a worse epoch."""
    if type(objective.loss) not in _FAMILIES or objective.penalties.l1 or objective.penalties.blocks:
        raise Refusal("unsuited_solver", 'The solver "sgd" cannot fit this loss or penalty. Use "auto".')
    size = objective.size
    typical_square = 1 + size.entries
    rate = size.rows / size.weight / (objective.loss.max_curvature * typical_square)
    value, gradient = objective.evaluate(theta)
    curve, curvature = [value], BlockDiagonal.at(objective, theta)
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
    kind = _FAMILIES.index(type(loss))
    gains = objective.free / objective.spread**2
    kept = 1 / (1 + gains * objective.penalty_diagonal * rate / size.rows)
    buckets, theta = 1 + int(size.rows * (size.entries + 4) / _BUCKET_CELLS), theta.copy()
    for bucket in range(buckets):
        rows = Encoded.collect(objective.chunks.map(partial(_shuffle_bucket, salt, bucket, buckets)))
        targets, sparse = rows.targets, rows.design.sparse
        target = (targets.target == loss.positive) * 1.0 if isinstance(loss, Logistic) else targets.target
        dense = rows.design.dense - objective.origin[: size.dense_terms]
        no_entries = np.zeros(len(dense) + 1, np.int64), np.zeros(0, np.int64), np.zeros(0)
        starts, terms, values = no_entries if sparse is None else (sparse.indptr, sparse.indices, sparse.data)
        entries = starts.astype(np.int64), terms.astype(np.int64), values
        order = np.argsort(row_hash(targets, salt))
        steps = rate * targets.weight
        stochastic_steps.sweep(
            theta, dense, entries, target, steps, order, gains, kept, kind, loss.max_curvature
        )
    return theta


def _shuffle_bucket(salt: int, bucket: int, buckets: int, chunk: Encoded) -> Encoded:
    if buckets == 1:
        return chunk
    return chunk.take(np.flatnonzero((row_hash(chunk.targets, salt) * buckets).astype(np.intp) == bucket))
