"""What maximum-likelihood fits share: the terms they cannot identify, and the others' standard errors."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from models.arrays import Bools, Floats
from models.chunks import Chunks
from models.features.examples import Encoded
from models.learners.learner import Training
from models.learners.penalised import GlmProblem
from models.learners.report import FitReport
from models.notices import Notice, Refusal, setting
from models.solvers.curvature import Hessian, loss_hessian
from models.solvers.descent import has_hessian
from models.solvers.families import Family
from models.solvers.lasso import OverRows, Quadratic
from models.solvers.least_squares import solve_least_squares
from models.solvers.objective import scores_of
from models.summaries.gram import Gram
from models.summaries.products import with_leading

# At an optimum a Newton step moves no score. Under quasi-separation it moves some by about 1.
_STILL_MOVING = 0.3
# A variance inflated this much by other terms has lost most of its digits.
_MOST_INFLATION = 1e12
_FEW_CLUSTERS, _MANY_ROWS = 30, 100_000


def independent_terms(problem: GlmProblem) -> Bools:
    """As least squares finds them, from precise sums where plain ones leave a doubt."""
    objective = problem.objective
    if not has_hessian(objective):
        return objective.free
    attempts = [(objective.chunks, Gram.of), (objective.chunks, Gram.precise)]
    if objective.size.rows > _MANY_ROWS:
        # Terms that are independent on some of the rows are so on all.
        attempts.insert(0, (objective.chunks.map(_first_rows), Gram.of))
    for chunks, summarise in attempts:
        gram = chunks.map_reduce(partial(summarise, np.append([0, 0], objective.origin)), Gram.merge)
        solved = solve_least_squares(
            gram, np.append([0, 0], problem.centre), 0 * problem.centre, intercept=True
        )
        if solved.kept.all():
            break
    return solved.kept


def _first_rows(chunk: Encoded) -> Encoded:
    return chunk.take(slice(1 + len(chunk.design) // 16))


@dataclass(frozen=True)
class Covariance:
    """Of the intercept and the weights, for each output but a softmax's first: root rootᵀ."""

    # outputs × (1 + terms) × any.
    roots: Floats
    # Which rows of θ have a standard error, and which are running off to infinity.
    known: Bools
    diverging: Bools

    @classmethod
    def of(
        cls, problem: GlmProblem, theta: Floats, found: FitReport, at: Quadratic | None = None
    ) -> Covariance:
        """The inverse of the information, or the sandwich where the training asks for that.

        `at` saves two passes, where its Hessian is the expected information.
        """
        objective, size = problem.objective, len(theta)
        summarise = partial(loss_hessian, objective.loss, objective.origin, theta)
        information: Floats = at.matrix.copy() if at else objective.chunks.map_reduce(summarise, np.add)
        hessian = Hessian.of(information, objective)
        gradient = at.gradient * objective.free[:, None] if at else objective.evaluate(theta)[1]
        diverging = _diverging_terms(problem, hessian.step(gradient))
        inflation = np.square(hessian.root).sum(axis=1) * information.diagonal()
        known = ~diverging & (inflation.reshape(-1, size) < _MOST_INFLATION).all(axis=0)
        slopes = partial(_slopes, objective.loss, objective.origin, theta)
        if problem.training.errors != "plain" and objective.loss.link == "log":
            # A sandwich does not trust the family's variance, on which the expected information rests.
            hessian = Hessian.of(OverRows(objective).hessian(theta, np.arange(size)), objective)
        root = sandwich(problem.training, objective.chunks, objective.origin, hessian.root, slopes, found)
        roots = root.reshape(-1, size, len(root)).copy()
        roots[:, 0] -= problem.centre @ roots[:, 1:]
        return cls(roots, known, diverging)

    def errors(self, roots: Floats) -> Floats:
        """(1 + terms) × outputs, with 0 for one that is not known."""
        return np.asarray((np.linalg.norm(roots, axis=2) * self.known).T)


def _slopes(loss: Family, origin: Floats, theta: Floats, chunk: Encoded) -> Floats:
    slopes = loss.evaluate(
        scores_of(chunk.design, origin, theta), chunk.targets.target, chunk.targets.weight
    )[1]
    return slopes[len(slopes) > 1 :]


def _diverging_terms(problem: GlmProblem, step: Floats) -> Bools:
    objective = problem.objective
    if objective.chunks.map_reduce(partial(_largest_move, objective.origin, step), max) < _STILL_MOVING:
        return np.zeros(len(step), bool)
    moves = np.vstack([step[0] - problem.centre @ step[1:], step[1:] * objective.spread[1:, None]])
    sizes = np.abs(moves).max(axis=1)
    return np.asarray(sizes > 1e-3 * sizes[1:].max(initial=0))


def _largest_move(origin: Floats, step: Floats, chunk: Encoded) -> float:
    return float(np.abs(scores_of(chunk.design, origin, step)).max(initial=0))


def sandwich(
    training: Training,
    chunks: Chunks[Encoded],
    origin: Floats,
    root: Floats,
    slopes: Callable[[Encoded], Floats],
    found: FitReport,
) -> Floats:
    """From a root of H⁻¹, one of H⁻¹ (Σ ggᵀ) H⁻¹, where g is the gradient of a row or of a cluster.

    It is `root` itself for plain errors. `slopes` gives a chunk's weighted slopes, outputs × rows.
    """
    found.diagnostics["errors"] = kind = training.errors
    if kind == "plain":
        return root
    gradients = partial(_whitened_gradients, origin, root, slopes)
    if kind == "robust":
        meat = chunks.map_reduce(partial(_meat, gradients, len(root)), operator.add)
    else:
        sums = chunks.map_reduce(partial(_by_cluster, gradients, len(root)), _merge_clusters)[1]
        clusters, rows, rank = len(sums), training.survey.rows, int(root.any(axis=0).sum())
        if clusters < 2:
            raise Refusal(
                "too_few_clusters",
                'Clustered errors need two clusters or more. Leave out "errors".',
                remedy=setting(errors=None),
            )
        meat = sums.T @ sums * (clusters / (clusters - 1) * (rows - 1) / max(rows - rank, 1))
        found.diagnostics["clusters"] = clusters
        if clusters < _FEW_CLUSTERS:
            message = f"With only {clusters} clusters, the standard errors are likely too small."
            found.warnings.append(Notice("few_clusters", message))
    values, vectors = np.linalg.eigh(meat)
    return np.asarray(root @ (vectors * np.sqrt(np.maximum(values, 0))))


def _whitened_gradients(
    origin: Floats, root: Floats, slopes: Callable[[Encoded], Floats], chunk: Encoded
) -> Floats:
    terms, own = with_leading(chunk.design, origin, 1.0), slopes(chunk)
    by_output = zip(own, root.reshape(len(own), -1, len(root)), strict=True)
    return np.asarray(sum(slope[:, None] * terms.times(part) for slope, part in by_output))


def _pieces(chunk: Encoded, size: int) -> list[Encoded]:
    step = max(1, 2_000_000 // size)
    return [chunk.take(slice(start, start + step)) for start in range(0, len(chunk.design), step)]


def _meat(gradients: Callable[[Encoded], Floats], size: int, chunk: Encoded) -> Floats:
    return sum((np.dot(own.T, own) for own in map(gradients, _pieces(chunk, size))), np.zeros((size, size)))


_Clusters = tuple[np.ndarray[Any, Any], Floats]


def _by_cluster(gradients: Callable[[Encoded], Floats], size: int, chunk: Encoded) -> _Clusters:
    total: _Clusters = np.empty(0, np.uint64), np.empty((0, size))
    for piece in _pieces(chunk, size):
        assert piece.targets.cluster is not None
        total = _merge_clusters(total, (piece.targets.cluster, gradients(piece)))
    return total


def _merge_clusters(left: _Clusters, right: _Clusters) -> _Clusters:
    keys, places = np.unique(np.append(left[0], right[0]), return_inverse=True)
    summing = scipy.sparse.csr_array(
        (np.ones(len(places)), (places, np.arange(len(places)))), (len(keys), len(places))
    )
    return keys, summing @ np.vstack([left[1], right[1]])
