"""Tune the penalty of a smooth objective on the folds that its rows carry."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from models.arrays import Floats
from models.chunks import on_threads
from models.features.design import Design
from models.features.examples import Encoded
from models.solvers.curvature import Hessian, loss_hessian
from models.solvers.descent import has_hessian, minimise_from_sample, options_for, pass_seconds
from models.solvers.families import Family
from models.solvers.grid_search import PenaltyGrid, Tuning, penalty_at, walk_downhill
from models.solvers.objective import Objective, scores_of, summed_loss
from models.solvers.penalties import UNPENALISED
from models.solvers.quasi_newton import Descent, minimise
from models.summaries.products import with_entries

# Past this cost of a pass over the folds, no more of them are used than hold out enough rows.
_SECONDS_A_ROUND = 0.01
_ENOUGH_HELD_OUT = 1500
# With this much loss for each unknown, a fold moves the fit so little that one Newton step undoes it.
_LOSS_AN_UNKNOWN = 50
# The curvature of a few rows.
_FEW_ROWS = 1.0


@dataclass(frozen=True, slots=True)
class PenaltySearch:
    """`held_out` is the weight of each fold's rows, and `shares` that of each class, if there are any."""

    objective: Objective
    start: Floats
    grid: PenaltyGrid
    held_out: Floats
    shares: Floats | None
    deadline: float
    progress: Callable[[float], None]


def tune(search: PenaltySearch) -> tuple[Tuning, Floats]:
    """With weights from which a fit at the best penalty is a short way."""
    objective = search.objective.with_l2(penalty_at(search.grid.start))
    plenty = objective.size.rows > 2 * _LOSS_AN_UNKNOWN * objective.unknowns
    plenty &= not objective.penalties.l1  # A Newton step knows nothing of its kinks.
    tall = plenty and search.shares is not None and has_hessian(objective) and pass_seconds(objective) > 1e-3
    if tall and (found := _tune_by_newton_steps(search, objective)):
        return found
    path = _Path(search, objective)
    tuning = walk_downhill(search.grid, path.held_out_loss, search.deadline)
    return tuning, np.mean([fit.theta for fit in path.fits[tuning.best]], axis=0, dtype=float)


class _Path:
    """Each fold's fits along the grid, every one starting from its neighbour."""

    def __init__(self, search: PenaltySearch, objective: Objective) -> None:
        folds, self._search = np.flatnonzero(search.held_out), search
        affordable = int(_SECONDS_A_ROUND / pass_seconds(objective))
        folds = folds[: max(affordable, math.ceil(_ENOUGH_HELD_OUT * len(folds) / objective.size.rows))]
        # Single precision halves the traffic of a wide fit, and is ample for comparing penalties.
        narrow = not has_hessian(objective) and np.abs(np.log10(objective.spread)).max() < 6
        kind = np.float32 if narrow and search.shares is not None else np.float64
        self._weight = float(search.held_out[folds].sum())
        self._parts = [
            (
                objective.with_rows(partial(_side_of, fold, False, kind), 1 - share),
                objective.with_rows(partial(_side_of, fold, True, kind), share),
            )
            for fold, share in zip(
                folds.tolist(), search.held_out[folds] / objective.size.weight, strict=True
            )
        ]
        self._cold = [Descent(search.start.astype(kind), False, [])] * len(folds)
        self._losses: dict[float, float] = {}
        self.fits: dict[float, list[Descent]] = {}

    def held_out_loss(self, l2: float) -> float:
        nearest = min(self.fits, key=lambda known: abs(math.log(known / l2)), default=None)
        starts = self._cold if nearest is None else self.fits[nearest]
        tasks = [
            partial(self._fit, l2, *part, start) for part, start in zip(self._parts, starts, strict=True)
        ]
        threaded = pass_seconds(self._parts[0][0]) > 1e-3
        results = list(on_threads(tasks)) if threaded else [task() for task in tasks]
        self._losses[l2] = sum(loss for _, loss in results) / self._weight
        self.fits[l2] = [fit for fit, _ in results]
        wanted = {l2, next(iter(self._losses)), Tuning(self._losses).best}
        self.fits = {known: fits for known, fits in self.fits.items() if known in wanted}
        self._search.progress(1 - 0.8 ** len(self._losses))
        return self._losses[l2]

    def _fit(self, l2: float, rest: Objective, held: Objective, start: Descent) -> tuple[Descent, float]:
        rest = rest.with_l2(l2)
        options = options_for(rest, 1e-4, self._search.deadline)
        # So rough a fit needs no fresh Hessian at every step.
        fit = minimise(rest, start.theta, replace(options, patience=max(options.patience, 3)))
        return replace(fit, curvature=None), replace(held, penalties=UNPENALISED).evaluate(fit.theta)[0]


def _side_of(fold: int, held: bool, kind: type[np.floating], chunk: Encoded) -> Encoded:
    side = chunk.take(np.flatnonzero((chunk.targets.fold == fold) == held))
    dense, sparse = side.design.dense.astype(kind, copy=False), side.design.sparse
    if sparse is not None:
        sparse = with_entries(sparse, sparse.data.astype(kind, copy=False))
    return Encoded(Design(dense, sparse), side.targets)


def _tune_by_newton_steps(search: PenaltySearch, objective: Objective) -> tuple[Tuning, Floats] | None:
    """Fit all rows; from there, one Newton step on the other folds' summaries stands for each fold's fit
    at each penalty. None where the classes are too nearly separable for that to be trusted."""
    options = options_for(objective, 1e-6, search.deadline)
    fit = minimise_from_sample(objective, search.start, options, search.shares)
    for attempt in range(4):
        if fit.curve[-1] < _LOSS_AN_UNKNOWN * objective.unknowns * _row_weight(objective):
            return None
        search.progress(1 - 0.5 ** (attempt + 1))
        if (tuning := _step_and_score(search, objective, fit.theta)) is None:
            return None
        before, objective = fit.curve[-1], objective.with_l2(tuning.best)
        fit = minimise(objective, fit.theta, options, fit.curvature)
        # The steps were taken from about the right place if the new penalty moves the fit but little.
        if fit.curve[0] - fit.curve[-1] < 1e-3 * before:
            break
    assert tuning
    return tuning, fit.theta


def _row_weight(objective: Objective) -> float:
    return objective.size.weight / objective.size.rows


def _step_and_score(search: PenaltySearch, objective: Objective, theta: Floats) -> Tuning | None:
    """None where the best penalty leaves some direction to a few rows: one step understates their errors."""
    folds = np.flatnonzero(search.held_out).tolist()
    summarise = partial(_summarise_folds, objective.loss, objective.origin, theta, folds)
    gradients, hessians = objective.chunks.map_reduce(summarise, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    scale = np.tile(np.append(1, objective.scale[1:]), hessians.shape[1] // len(theta))
    curvatures = np.linalg.eigvalsh(hessians.sum(axis=0) / scale / scale[:, None])
    # Levels that sum to the constant leave a direction that no row moves, and that does no harm.
    weakest = curvatures[curvatures > 1e-12 * curvatures[-1]].min(initial=np.inf)
    gradients, hessians = gradients.sum(axis=0) - gradients, hessians.sum(axis=0) - hessians
    penalties = search.grid.penalties
    stepped = np.empty((len(folds), len(theta), len(penalties), theta.shape[1]))
    for step, l2 in enumerate(penalties):
        at = objective.with_l2(l2)
        for place in range(len(folds)):
            gradient = gradients[place] + at.penalties.gradient(at.scale, theta)
            stepped[place, :, step] = theta - Hessian.of(hessians[place], at).step(gradient)
    score = partial(_held_out_losses, objective.loss, objective.origin, stepped, folds)
    losses = objective.chunks.map_reduce(score, operator.add) / search.held_out.sum()
    tuning = Tuning({l2: at for l2, at in zip(penalties, losses.tolist(), strict=True) if at < math.inf})
    return tuning if weakest + 2 * tuning.best > _FEW_ROWS * _row_weight(objective) else None


def _summarise_folds(
    loss: Family, origin: Floats, theta: Floats, folds: list[int], chunk: Encoded
) -> tuple[Floats, Floats]:
    """The gradient and the Hessian of each fold, and then of the rows that are never held out."""
    masks = [*(chunk.targets.fold == fold for fold in folds), ~np.isin(chunk.targets.fold, folds)]
    parts = (chunk.take(np.flatnonzero(mask)) for mask in masks)
    found = [(summed_loss(loss, origin, theta, p)[1], loss_hessian(loss, origin, theta, p)) for p in parts]
    return np.array([gradient for gradient, _ in found]), np.array([hessian for _, hessian in found])


def _held_out_losses(
    loss: Family, origin: Floats, stepped: Floats, folds: list[int], chunk: Encoded
) -> Floats:
    """All penalties' scores come from one matrix product."""
    _, size, penalties, outputs = stepped.shape
    losses = np.zeros(penalties)
    for thetas, fold in zip(stepped, folds, strict=True):
        held = chunk.take(np.flatnonzero(chunk.targets.fold == fold))
        scores = scores_of(held.design, origin, thetas.reshape(size, -1))
        for step, own in enumerate(scores.reshape(penalties, outputs, len(held.design))):
            losses[step] += loss.evaluate(own, held.targets.target, held.targets.weight)[0]
    return losses
