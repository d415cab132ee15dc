"""Median regression: minimise Σᵢ weightᵢ |yᵢ - xᵢᵀw - b| + l2 ‖w‖²."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Floats
from models.chunks import one_blas_thread
from models.solvers.interior_point import KinkedLoss
from models.solvers.screening import minimise_screened


@dataclass(frozen=True, slots=True)
class MedianFit:
    """`curve` is the objective after each iteration."""

    weights: Floats
    intercept: float
    converged: bool
    iterations: int
    curve: list[float]


def solve_absolute_loss(
    x: Floats, y: Floats, weight: Floats, l2: float, intercept: bool, deadline: float = np.inf
) -> MedianFit:
    """`x` is dense, rows × terms. Collinear terms share their weight. It holds about two copies of `x`.

    >>> x, y = np.arange(5.0)[:, None], np.array([1.0, 3, 5, 900, 9])
    >>> fit = solve_absolute_loss(x, y, np.ones(5), 0.0, True)
    >>> round(float(fit.weights[0]), 6), round(fit.intercept, 6)
    (2.0, 1.0)
    """
    # A median, unlike a mean, leaves a constant term exactly 0.
    centre = np.median(x[:: 1 + len(x) // 256], axis=0) if intercept else np.zeros(x.shape[1])
    level = float(np.median(y)) if intercept else 0.0
    distances = np.abs(y - level)
    unit = float(np.median(distances)) or float(distances.mean()) or 1.0
    terms = np.ones((len(x), x.shape[1] + intercept))
    np.subtract(x, centre, out=terms[:, : x.shape[1]])
    penalty = np.append(np.full(x.shape[1], 2 * l2 * unit), np.zeros(int(intercept)))
    basis = None if l2 else _independent_basis(terms)
    if basis is not None:
        terms, penalty = terms @ basis, np.zeros(basis.shape[1])
    if not terms.shape[1]:
        return MedianFit(np.zeros(x.shape[1]), 0.0, True, 0, [float(weight @ distances)])
    loss = KinkedLoss(terms, (y - level) / unit, -weight, weight, penalty, floor=1e-3 * weight.sum())
    with one_blas_thread():
        found = minimise_screened(loss, deadline)
    solved = unit * (found.weights if basis is None else basis @ found.weights)
    weights = solved[: x.shape[1]]
    bias = float(level + solved[-1] - centre @ weights) if intercept else 0.0
    return MedianFit(weights, bias, found.converged, len(found.curve), [unit * at for at in found.curve])


def _independent_basis(terms: Floats) -> Floats | None:
    """Directions in which the terms are orthogonal and not null; None if they are well conditioned."""
    if not terms.shape[1]:
        return None
    gram = terms.T @ terms
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))
    spectrum = np.linalg.eigvalsh(gram / np.outer(lengths, lengths))
    if spectrum[0] > 1e-6 * spectrum[-1]:
        return None
    _, singular, directions = np.linalg.svd(np.linalg.qr(terms, mode="r") / lengths, full_matrices=False)
    kept = singular > 1e-12 * singular[0]
    basis: Floats = directions[kept].T / singular[kept] / lengths[:, None] * np.sqrt(len(terms))
    return basis
