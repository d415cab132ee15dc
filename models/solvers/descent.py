"""Pick the quickest solver for an objective, from its shape and what a pass over its rows costs."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from math import comb

import numpy as np

from models.arrays import Floats
from models.features.examples import Encoded, Targets
from models.solvers.curvature import BlockDiagonal, Hessian, LowRank
from models.solvers.objective import Objective, row_hash
from models.solvers.penalties import Penalties
from models.solvers.quasi_newton import Descent, SolverOptions, minimise

MOST_UNKNOWNS = 2000
_SAMPLE_SHARE = 1 / 8
_ROWS_AN_UNKNOWN = 40


def pass_seconds(objective: Objective) -> float:
    """A rough cost of one gradient. It is estimated, not timed, so a fit does not depend on the machine."""
    size, outputs = objective.size, objective.loss.outputs
    row = size.entries * (0.5 + 0.1 * outputs + 0.6 * outputs * (size.dense_terms + 1 < len(objective.free)))
    return 1e-4 + 1e-9 * (size.rows * (row + 15 * outputs) + 10 * len(objective.free) * outputs)


def _hessian_seconds(objective: Objective) -> float:
    size, pairs = objective.size, max(comb(objective.loss.outputs, 2), 1)
    sparse_entries = size.entries - size.dense_terms
    row = 0.05 * size.dense_terms**2 + 2 * size.entries + 5 * sparse_entries * size.entries
    return pass_seconds(objective) + pairs * (2e-5 + 1e-9 * size.rows * row) + 3e-11 * objective.unknowns**3


def has_hessian(objective: Objective) -> bool:
    """An unpenalised fit needs it for inference; another uses it only where it pays."""
    if objective.unknowns > MOST_UNKNOWNS:
        return False
    return not objective.penalties or _hessian_seconds(objective) < 40 * pass_seconds(objective)


def options_for(objective: Objective, tolerance: float, deadline: float) -> SolverOptions:
    if not has_hessian(objective):
        measure = LowRank.at if LowRank.suits(objective) else BlockDiagonal.at
        return SolverOptions(
            measure=measure, patience=20, tolerance=tolerance, deadline=deadline, most_steps=2000
        )
    cost = _hessian_seconds(objective)
    patience = 1 if cost < 1e-3 else int(np.clip(cost / pass_seconds(objective), 2, 8))
    return SolverOptions(
        measure=Hessian.at, patience=patience, tolerance=tolerance, deadline=deadline, most_steps=300
    )


def gradient_options(deadline: float) -> SolverOptions:
    """Each step's length comes from the one before, as Barzilai and Borwein's does."""
    steps = 10_000
    return SolverOptions(
        measure=BlockDiagonal.of_scales,
        patience=steps,
        tolerance=1e-14,
        memory=0,
        most_steps=steps,
        deadline=deadline,
    )


def minimise_from_sample(
    objective: Objective, theta: Floats, options: SolverOptions, shares: Floats | None
) -> Descent:
    """Where rows are plenty, most of the way is gone on a sample, whose Hessian then serves for all rows.

    `shares` are the classes' parts of the weight: a rare class keeps more of its rows. Amounts have two
    classes: 0, and above 0.
    """
    rows, needed = objective.size.rows, _ROWS_AN_UNKNOWN * objective.unknowns
    if shares is None or not has_hessian(objective) or rows * _SAMPLE_SHARE < max(needed, 2000):
        return minimise(objective, theta, options)
    sampling_rates = np.clip(needed / len(shares) / (rows * shares), _SAMPLE_SHARE, 1)
    sample = objective.with_rows(partial(_subsample, sampling_rates, rows), float(sampling_rates @ shares))
    if not objective.penalties:
        # A sample may be separable, or lack a level, where the whole is not.
        spread = np.append(0, objective.spread[1:])
        sample = replace(sample, scale=spread, penalties=Penalties(objective.size.weight / rows))
    rough = replace(
        options, tolerance=objective.unknowns / (10 * sample.size.rows), patience=3, enough=-np.inf
    )
    if sample.size.rows < rows / 2:
        theta = minimise_from_sample(sample, theta, rough, shares).theta
    return minimise(objective, theta, options, Hessian.at(sample, theta) if objective.penalties else None)


def _subsample(sampling_rates: Floats, salt: int, chunk: Encoded) -> Encoded:
    rate = sampling_rates[np.ceil(chunk.targets.target).clip(max=len(sampling_rates) - 1).astype(np.intp)]
    drawn = np.flatnonzero(row_hash(chunk.targets, salt) < rate)
    kept = chunk.targets.take(drawn)
    weighted = Targets(kept.target, kept.weight / rate[drawn], kept.index, kept.fold)
    return Encoded(chunk.design.take(drawn), weighted)
