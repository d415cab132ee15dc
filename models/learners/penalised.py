"""What generalised linear models share: their penalised objective over the training rows."""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from models.arrays import Floats
from models.chunks import CHUNK_ROWS, THREADS, Chunks
from models.features.category_terms import MOST_DENSE_LEVELS
from models.features.design import Design
from models.features.encoder import Encoder
from models.features.examples import Encoded, Examples
from models.features.word_terms import WordTerms, rows_with
from models.learners.learner import Outline, Training, require_memory
from models.learners.report import FitReport
from models.scores.linear import LinearScore
from models.solvers.descent import (
    gradient_options,
    has_hessian,
    minimise_from_sample,
    options_for,
    pass_seconds,
)
from models.solvers.families import Family
from models.solvers.grid_search import PenaltyGrid
from models.solvers.lasso import Fold, OverRows, minimise_lasso, tune_lasso
from models.solvers.objective import Objective, Size
from models.solvers.quasi_newton import Descent, SolverOptions, minimise
from models.solvers.stochastic import descend_stochastically

Solver = Literal["auto", "gd", "sgd"]
L1 = Annotated[
    Annotated[float, Field(ge=0, le=1e100)] | Literal["auto"] | None,
    Field(
        description='Adds l1·‖w‖₁, which sets weak weights to 0; "auto" chooses it by cross-validation. '
        'Given alone, it makes "l2" 0.'
    ),
]
# The penalty where "auto" has too few rows to choose one, and the held-out rows that are enough to.
UNTUNED_L1, _ENOUGH_HELD_OUT = 1.0, 5000
# Copies of the weights that a descent holds, with those of the fits that tune it.
_WEIGHT_COPIES = 40
FEWER_TERMS = 'Lower "polynomial" or "ngrams", or leave out the columns with most levels.'
# In spreads: a mean so near 0 that it needs no centring, and one so far that scores need a centred copy.
_NEAR_ZERO, _FAR_FROM_ZERO = 4, 100


def check_terms(outline: Outline, outputs: int) -> None:
    """A chunk's dense terms are held whole, on each thread, beside the weights."""
    wide = [facts.distinct for facts in outline.of_type("category") if facts.distinct > MOST_DENSE_LEVELS]
    chunks = 3 * min(outline.rows, THREADS * CHUNK_ROWS) * (outline.terms - sum(wide))
    needed = 8 * (chunks + _WEIGHT_COPIES * outline.terms * outputs)
    require_memory(needed, outline.memory, f"A fit of {outline.terms:,} terms", FEWER_TERMS)


def check_l1(l1: object, l2: object, solver: Solver = "auto") -> None:
    if l1 and l2 == "auto":
        raise ValueError('with "l1", give "l2" as a number, or leave it out')
    if l1 and solver != "auto":
        raise ValueError('"l1" has a solver of its own: leave "solver" out')


def fold_weights(training: Training) -> Floats:
    """Of the rows that each fold holds out, and then of those that none does."""
    return training.examples.map_reduce(partial(_weigh_folds, training.folds), operator.add)


def _weigh_folds(folds: int, chunk: Examples) -> Floats:
    return np.bincount(chunk.targets.fold, chunk.targets.weight, folds + 1).astype(float)


def number_moments(encoder: Encoder) -> tuple[Floats, Floats]:
    """Each number term's mean and spread, with 0 and 1 for the other terms."""
    mean, spread = np.zeros(encoder.width), np.ones(encoder.width)
    for part, span in encoder.spans:
        if part.measures:
            mean[span], spread[span] = part.typical, part.spread
    return mean, spread


def centre_of(encoder: Encoder) -> Floats:
    """Where to measure the terms from: the numbers' means, or 0 where that costs them no real precision."""
    mean, spread = number_moments(encoder)
    return mean * (np.abs(mean) > _NEAR_ZERO * spread).any()


def encoded(training: Training, encoder: Encoder) -> Chunks[Encoded]:
    """Rows of plain numbers in which the survey found no gap are their own design, and are not read again."""
    part = encoder.parts[0] if len(encoder.parts) == 1 else None
    if part is not None and part.is_identity:
        return training.examples.map(partial(_as_they_are, part.columns))
    return training.encoded(encoder)


def _as_they_are(columns: tuple[str, ...], chunk: Examples) -> Encoded:
    return Encoded(Design(chunk.rows.matrix(columns)), chunk.targets)


def penalty_grid_for(training: Training, encoder: Encoder, unit: float = 1.0) -> PenaltyGrid:
    variances = (number_moments(encoder)[1] / encoder.scale) ** 2
    return PenaltyGrid.of(variances, training.survey.weight, training.survey.rows, unit)


@dataclass(frozen=True, slots=True)
class GlmProblem:
    """An objective over the training rows, whose constant is the score of the terms at `centre`."""

    training: Training
    encoder: Encoder
    centre: Floats
    objective: Objective

    @classmethod
    def of(
        cls, training: Training, encoder: Encoder, loss: Family, solver: Solver, *, intercept: bool = True
    ) -> GlmProblem:
        needed = 8 * _WEIGHT_COPIES * encoder.width * loss.outputs
        require_memory(needed, training.memory, f"A fit of {encoder.width:,} terms", FEWER_TERMS)
        mean, spread = number_moments(encoder)
        centre = (centre_of(encoder) if solver == "auto" else mean) * intercept
        spread = spread if intercept else np.hypot(spread, mean)
        far = (np.abs(centre) > _FAR_FROM_ZERO * spread).any()
        chunks = encoded(training, encoder)
        objective = Objective(
            (chunks.map(partial(_centred, centre)) if far else chunks).cache(),
            loss,
            origin=centre * (not far),
            scale=np.append(0, encoder.scale),
            spread=np.append(1, spread),
            free=np.append(intercept, np.ones(encoder.width, bool)),
            size=_size(training, encoder),
        )
        return cls(training, encoder, centre, objective)

    def changed(self, **changes: Any) -> GlmProblem:
        return replace(self, objective=replace(self.objective, **changes))

    def solve(
        self, start: Floats, solver: Solver, shares: Floats | None = None, enough: float = -np.inf
    ) -> Descent:
        """With the classes' `shares`, a first approach is made on a sample of the rows."""
        objective, deadline = self.objective, self.training.deadline
        if solver == "sgd":
            return descend_stochastically(objective, start, self.training.seed, deadline)
        if solver == "gd":
            return minimise(objective, start, replace(gradient_options(deadline), enough=enough))
        options = replace(options_for(objective, self._tolerance, deadline), enough=enough)
        return minimise_from_sample(objective, start, options, shares)

    def solve_lasso(
        self, start: Floats, l1: float | Literal["auto"], found: FitReport
    ) -> tuple[Floats, float]:
        """`start` has only its constant. It also gives the `l1` that was used."""
        training, objective = self.training, self.objective
        smooth, cost = OverRows(objective), np.where(objective.free, objective.scale, np.inf)
        if l1 == "auto":
            weights, tuning = fold_weights(training), None
            if np.count_nonzero(weights) > 1:
                enough = math.ceil(_ENOUGH_HELD_OUT * training.folds / objective.size.rows)
                folds = [
                    Fold.of(objective, at, weights[at])
                    for at in np.flatnonzero(weights[:-1])[:enough].tolist()
                ]
                tuning, start = tune_lasso(smooth, folds, cost, start, training.deadline)
            l1 = found.of_tuning(tuning, UNTUNED_L1, "l1")
        tolerance = 1e-14 if training.stored else 1e-7
        options = SolverOptions(patience=1, tolerance=tolerance, deadline=training.deadline)
        descent = minimise_lasso(smooth, l1 * cost, start, options)
        found.of_descent(descent.converged, descent.curve, "auto")
        found.diagnostics["terms_kept"] = int(descent.theta[1:].any(axis=1).sum())
        return descent.theta, l1

    @property
    def _tolerance(self) -> float:
        if not self.training.stored:
            return 1e-7 if has_hessian(self.objective) else 1e-6
        if has_hessian(self.objective) and not self.objective.penalties:
            return 1e-12
        if pass_seconds(self.objective) < 2e-3:
            return 1e-18
        return 1e-9 if has_hessian(self.objective) else 1e-8

    def score(self, theta: Floats) -> LinearScore:
        weights = np.ascontiguousarray(theta[1:])
        bias = theta[0] + (self.encoder.typical - self.centre) @ weights
        return LinearScore(self.encoder, weights, bias, self.objective.loss.link)


def _centred(centre: Floats, chunk: Encoded) -> Encoded:
    dense = chunk.design.dense
    return Encoded(Design(dense - centre[: dense.shape[1]], chunk.design.sparse), chunk.targets)


def _size(training: Training, encoder: Encoder) -> Size:
    survey, dense_terms = training.survey, sum(part.width for part in encoder.dense)
    sparse_entries = sum(
        round(float(rows_with(part.idf, survey.weight).sum()) / survey.weight, 3)
        if isinstance(part, WordTerms) and part.idf is not None
        else 1
        for part in encoder.sparse
    )
    return Size(survey.rows, survey.weight, dense_terms, dense_terms + sparse_entries)
