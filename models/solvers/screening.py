"""Solve a kinked loss on the rows near their kink, and verify the answer on all.

After Portnoy and Koenker (1997): a fit on a sample tells which rows lie safely on one side. Those are pooled
into one row a side, whose loss is at most theirs, and equal to it if none has changed sides.
"""

from dataclasses import replace

import numpy as np

from models.arrays import Bools, Floats
from models.solvers.interior_point import GAP, KinkedLoss, Optimum, minimise_kinked

_FEWEST_ROWS = 4000
_ATTEMPTS = 7
# A first, wide band is solved only to this gap, to find a narrow one.
_ROUGH_GAP = 1e-4


def minimise_screened(loss: KinkedLoss, deadline: float = np.inf) -> Optimum:
    """The optimum of `minimise_kinked`, sooner where rows far outnumber terms."""
    rows, terms = loss.x.shape
    size = int(rows ** (2 / 3) * terms ** (1 / 2) / 1.5)
    if rows < max(_FEWEST_ROWS, 3 * size):
        return minimise_kinked(loss, deadline=deadline)
    weights = _fit_sample(loss, size, deadline)
    residuals = loss.residuals(weights)
    near, rough = _nearest(residuals, 1.8 * size), True
    curve: list[float] = []
    for _ in range(_ATTEMPTS):
        if near.mean() > 0.7:
            break
        dual = np.where(near, 0.0, np.where(residuals > 0, loss.high, loss.low))
        pooled = _pooled(loss, near, dual)
        found = minimise_kinked(pooled, weights, gap=_ROUGH_GAP if rough else GAP, deadline=deadline)
        curve += found.curve
        reached = loss.residuals(found.weights)
        crossed = ~near & np.where(residuals > 0, reached < -1e-12, reached > 1e-12)
        if not found.converged:
            break
        if crossed.sum() > near.sum() / 4:
            # The band was too narrow, and the rows outside it say little about where the optimum is.
            near |= _nearest(residuals, 2 * near.sum())
        elif rough:
            weights, residuals, rough = found.weights, reached, False
            near = _nearest(residuals, size / 3 + 2 * crossed.sum())
        elif crossed.any():
            near |= crossed | _nearest(reached, size / 3)
        else:
            dual[near] = found.dual[: near.sum()]
            if _balanced(loss, found.weights, dual):
                return Optimum(found.weights, dual, True, curve)
            break
    found = minimise_kinked(loss, deadline=deadline)
    return replace(found, curve=curve + found.curve)


def _fit_sample(loss: KinkedLoss, size: int, deadline: float) -> Floats:
    """Heavy rows, and rows with a rare level or of a rare class, are likelier to be drawn, and count less."""
    width = loss.high - loss.low
    squares = np.einsum("ij,ij->j", loss.x, loss.x)
    leverage = np.einsum("ij,ij,j->i", loss.x, loss.x, 1 / np.maximum(squares, 1e-300))
    side = (loss.high > 0).astype(np.intp)
    chance = width * (np.sqrt(leverage) + 1e-9) / np.sqrt(np.bincount(side, width)[side])
    chance = np.minimum(1, size * chance / chance.sum())
    drawn = np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance)
    sample = loss.take(drawn)
    sample = replace(sample, low=sample.low / chance[drawn], high=sample.high / chance[drawn])
    return minimise_kinked(sample, gap=1e-2, deadline=deadline).weights


def _nearest(residuals: Floats, count: float) -> Bools:
    distance, place = np.abs(residuals), min(int(count), len(residuals) - 1)
    return np.asarray(distance <= np.partition(distance, place)[place])


def _pooled(loss: KinkedLoss, near: Bools, dual: Floats) -> KinkedLoss:
    kept = loss.take(np.flatnonzero(near))
    sides = np.array([np.maximum(dual, 0), np.minimum(dual, 0)])
    sides = sides[sides.any(axis=1)]
    totals = sides.sum(axis=1)
    return replace(
        kept,
        x=np.vstack([kept.x, sides @ loss.x / totals[:, None]]),
        target=np.append(kept.target, sides @ loss.target / totals),
        low=np.append(kept.low, np.minimum(totals, 0)),
        high=np.append(kept.high, np.maximum(totals, 0)),
    )


def _balanced(loss: KinkedLoss, weights: Floats, dual: Floats) -> bool:
    """False where a whole pool sits on its kink, so that its rows' duals are not at their bounds."""
    imbalance = dual @ loss.x - loss.penalty * weights
    size = np.abs(dual).sum() * np.abs(loss.x[:: len(dual) // 256]).max()
    return bool(np.abs(imbalance).max() <= 1e-7 * size)
