"""An objective's Hessian, or a cheap approximation of it, to turn a gradient into a step."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from models.arrays import Bools, Floats
from models.features.design import Design
from models.features.examples import Encoded
from models.solvers.cholesky import plain_inverse_factor
from models.solvers.families import Family, Softmax
from models.solvers.objective import Objective, scores_of
from models.summaries.products import blocks, bordered_square, squared, weighted_square, with_leading

_MOST_BLOCK_CELLS = 4_000_000
# The share by which a block's diagonal is raised.
_DAMPING = 1e-4


def loss_hessian(loss: Family, origin: Floats, theta: Floats, chunk: Encoded) -> Floats:
    """Output by output. A softmax sees only differences, so its first class is left out."""
    size, outputs = theta.shape
    hessian = np.zeros((outputs, size, outputs, size))
    for span in blocks(chunk.design):
        design, weight = chunk.design.take(span), chunk.targets.weight[span]
        scores = scores_of(design, origin, theta)
        if not isinstance(loss, Softmax):
            hessian[0, :, 0] += bordered_square(design, origin, weight * loss.curvatures(scores)[0], 1.0)
            continue
        probabilities, columns = loss.probabilities(scores), with_leading(design, origin, 1.0)
        for one, other in combinations(range(outputs), 2):
            hessian[one, :, other] -= weighted_square(
                columns, weight * probabilities[one] * probabilities[other]
            )
    if outputs == 1:
        return hessian[0, :, 0]
    hessian = hessian + hessian.transpose(2, 1, 0, 3)
    hessian[range(outputs), :, range(outputs)] = -hessian.sum(axis=2)
    return hessian[1:, :, 1:].reshape((outputs - 1) * size, -1)


@dataclass(frozen=True, slots=True)
class Hessian:
    """The inverse of the whole Hessian is root rootᵀ."""

    root: Floats
    exact = True

    @classmethod
    def at(cls, objective: Objective, theta: Floats) -> Hessian:
        summarise = partial(loss_hessian, objective.loss, objective.origin, theta)
        return cls.of(objective.chunks.map_reduce(summarise, operator.add), objective)

    @classmethod
    def of(cls, of_loss: Floats, objective: Objective) -> Hessian:
        outputs, size = objective.loss.outputs, len(objective.free)
        # The penalty is on weights that sum to 0 over the classes.
        coupling = np.eye(outputs - 1) - 1 / outputs if outputs > 1 else np.ones((1, 1))
        matrix = of_loss.reshape(len(coupling), size, len(coupling), size).copy()
        objective.penalties.add_hessian(objective.scale, coupling, matrix)
        return cls(damped_root(matrix.reshape(of_loss.shape), np.tile(objective.free, len(coupling))))

    def step(self, gradient: Floats) -> Floats:
        size, outputs = gradient.shape
        if outputs == 1:
            return self.root @ (self.root.T @ gradient)
        step = np.zeros((outputs, size))
        step[1:] = (self.root @ (gradient.T[1:].ravel() @ self.root)).reshape(-1, size)
        return _balanced(step.T)


def damped_root(matrix: Floats, free: Bools) -> Floats:
    """Where rounding leaves the matrix singular, its diagonal is raised just enough."""
    diagonal = matrix.diagonal()
    scale = (free * (diagonal > 1e-300)) / np.sqrt(np.maximum(diagonal, 1e-300))
    scaled = matrix * scale[:, None]
    scaled *= scale
    for damping in (1e-15, 1e-12, 1e-8, 1e-4, 1):
        np.fill_diagonal(scaled, 1 + damping)
        if (root := plain_inverse_factor(scaled)) is not None:
            root *= scale[:, None]
            return root
    return np.diag(scale)


@dataclass(frozen=True, slots=True)
class BlockDiagonal:
    """The inverse of a Hessian cut down to a block of leading terms for each output, and a diagonal."""

    inverses: Floats
    diagonal: Floats
    exact = False

    @classmethod
    def at(cls, objective: Objective, theta: Floats) -> BlockDiagonal:
        size = 1 + _block_terms(objective)
        summarise = partial(_blocks_and_diagonal, objective.loss, objective.origin, theta, size)
        matrices, diagonal = objective.chunks.map_reduce(summarise, lambda a, b: (a[0] + b[0], a[1] + b[1]))
        penalty, free = objective.penalty_diagonal[:size], objective.free[:size]
        inverse = _inverse_diagonal(objective, diagonal)
        roots = [damped_root(m + np.diag(penalty + _DAMPING * m.diagonal()), free) for m in matrices]
        return cls(np.array([root @ root.T for root in roots], theta.dtype), inverse.astype(theta.dtype))

    @classmethod
    def of_scales(cls, objective: Objective, theta: Floats) -> BlockDiagonal:
        """Only the terms' scales: a step along it is one of gradient descent on standardised terms."""
        bound = (
            objective.loss.max_curvature * objective.size.weight * objective.spread**2
            + objective.penalty_diagonal
        )
        return cls(np.zeros((theta.shape[1], 0, 0)), (objective.free / bound)[:, None])

    def step(self, gradient: Floats) -> Floats:
        size, step = self.inverses.shape[1], gradient * self.diagonal
        step[:size] = (self.inverses @ gradient[:size].T[:, :, None])[:, :, 0].T
        return _balanced(step)


def _block_terms(objective: Objective) -> int:
    """Beside the constant: the dense terms, unless they are too many."""
    terms = objective.size.dense_terms
    return terms if terms**2 * objective.loss.outputs <= _MOST_BLOCK_CELLS else 0


def _blocks_and_diagonal(
    loss: Family, origin: Floats, theta: Floats, size: int, chunk: Encoded
) -> tuple[Floats, Floats]:
    matrices, diagonal = np.zeros((theta.shape[1], size, size)), np.zeros(theta.shape)
    for span in blocks(chunk.design):
        design = chunk.design.take(span)
        curvatures = loss.curvatures(scores_of(design, origin, theta)) * chunk.targets.weight[span]
        columns = with_leading(design, origin, 1.0)
        diagonal += squared(columns).transposed_times(curvatures.T)
        matrices += [weighted_square(Design(columns.dense[:, :size]), weight) for weight in curvatures]
    return matrices, diagonal


@dataclass(frozen=True, slots=True)
class LowRank:
    """`BlockDiagonal`'s inverse by Woodbury's identity, for fewer rows than dense terms.

    Each output's is its `diagonal` less factorᵀ factor, where a factor is rows × leading terms.
    """

    factors: Floats
    diagonal: Floats
    exact = False

    @staticmethod
    def suits(objective: Objective) -> bool:
        return objective.size.rows < _block_terms(objective)

    @classmethod
    def at(cls, objective: Objective, theta: Floats) -> LowRank:
        summarise = partial(_curved_rows, objective.loss, objective.origin, theta)
        rows, squares = objective.chunks.map_reduce(
            summarise, lambda a, b: (np.hstack([a[0], b[0]]), a[1] + b[1])
        )
        size = rows.shape[2]
        inverse = _inverse_diagonal(objective, squares)
        damping = objective.penalty_diagonal[:size, None] + _DAMPING * squares[:size]
        inverse[:size] = _reciprocal(damping, objective.free[:size])
        for own, diagonal in zip(rows, inverse[:size].T, strict=True):
            scaled = own * np.sqrt(diagonal)
            inner = np.eye(len(own)) + np.dot(scaled, scaled.T)
            own[:] = damped_root(inner, np.ones(len(own), bool)).T @ (own * diagonal)
        return cls(rows, inverse)

    def step(self, gradient: Floats) -> Floats:
        """In doubles, since the two parts nearly cancel."""
        size, step = self.factors.shape[2], gradient * self.diagonal
        along = self.factors @ gradient[:size].T[:, :, None]
        step[:size] -= (along.transpose(0, 2, 1) @ self.factors)[:, 0].T
        return _balanced(step).astype(gradient.dtype)


def _curved_rows(loss: Family, origin: Floats, theta: Floats, chunk: Encoded) -> tuple[Floats, Floats]:
    """For each output, the rows' leading terms times the root of their curvature; and the diagonal."""
    curvatures = loss.curvatures(scores_of(chunk.design, origin, theta)) * chunk.targets.weight
    columns = with_leading(chunk.design, origin, 1.0)
    return np.sqrt(curvatures)[:, :, None] * columns.dense, squared(columns).transposed_times(curvatures.T)


def _inverse_diagonal(objective: Objective, squares: Floats) -> Floats:
    # A weight whose rows are all well fitted has no curvature now, but will have after one long step.
    floor = 1e-3 * squares.mean(axis=1, keepdims=True)
    return _reciprocal(squares + floor + objective.penalty_diagonal[:, None], objective.free)


def _reciprocal(diagonal: Floats, free: Bools) -> Floats:
    inverse: Floats = np.divide(free[:, None], diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-30)
    return inverse


def _balanced(step: Floats) -> Floats:
    """Adding the same to every class changes no probability, and the penalty is least at a sum of 0."""
    if step.shape[1] > 1:
        step -= (step @ np.full(step.shape[1], 1 / step.shape[1], step.dtype))[:, None]
    return step


Curvature = Hessian | BlockDiagonal | LowRank
