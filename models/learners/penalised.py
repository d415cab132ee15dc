"""What linear and logistic regression share: their objective over the training rows, and its tuning."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from models.arrays import Floats
from models.chunks import CHUNK_ROWS, THREADS, Chunks
from models.features.category_terms import MOST_DENSE_LEVELS
from models.features.design import Design
from models.features.encoder import Encoder
from models.features.examples import Encoded, Examples
from models.features.number_terms import NumberTerms
from models.features.word_terms import WordTerms
from models.learners.convergence import not_tuned, report, search_cut_short, stopped_short
from models.learners.learner import Outline, Training, require_memory
from models.notices import Notice
from models.scores.linear import LinearScore
from models.solvers.descent import gradient_plan, has_hessian, minimise_from_sample, pass_seconds, plan_for
from models.solvers.losses import Loss
from models.solvers.objective import Objective, Size
from models.solvers.penalty_search import Ladder, Tuning
from models.solvers.quasi_newton import Descent, minimise
from models.solvers.stochastic import descend_stochastically

Solver = Literal["auto", "gd", "sgd"]

# Copies of the weights that a descent holds, with those of the fits that tune it.
_WEIGHT_COPIES = 40
FEWER_TERMS = 'Lower "polynomial" or "ngrams", or leave out the columns with most levels.'
# In spreads: a mean so near 0 that it needs no centring, and one so far that scores need a centred copy.
_NEAR_ZERO, _FAR_FROM_ZERO = 4, 100


@dataclass(slots=True)
class Findings:
    """Diagnostics and warnings, gathered as a fit goes."""

    diagnostics: dict[str, Any] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)

    def of_tuning(self, tuning: Tuning | None, default: float) -> float:
        """The penalty to use."""
        if tuning is None:
            self.warnings.append(not_tuned("l2", default))
            return default
        self.diagnostics["tuning"] = [{"l2": l2, "loss": loss} for l2, loss in sorted(tuning.losses.items())]
        if tuning.cut_short:
            self.warnings.append(search_cut_short("l2"))
        return tuning.best

    def of_descent(self, converged: bool, curve: list[float], solver: Solver) -> None:
        self.diagnostics |= report(converged, curve)
        if not converged:
            way_out = 'A larger "l2" makes it easier.' if solver == "auto" else 'The "auto" solver is exact.'
            self.warnings.append(stopped_short(len(curve), way_out))


def check_terms(outline: Outline, outputs: int) -> None:
    """A chunk's dense terms are held whole, on each thread, beside the weights."""
    wide = [facts.distinct for facts in outline.of_type("category") if facts.distinct > MOST_DENSE_LEVELS]
    chunks = 3 * min(outline.rows, THREADS * CHUNK_ROWS) * (outline.terms - sum(wide))
    needed = 8 * (chunks + _WEIGHT_COPIES * outline.terms * outputs)
    require_memory(needed, outline.memory, f"A fit of {outline.terms:,} terms", FEWER_TERMS)


def number_moments(encoder: Encoder) -> tuple[Floats, Floats]:
    """Each number term's mean and spread, with 0 and 1 for the other terms."""
    mean, spread = np.zeros(encoder.width), np.ones(encoder.width)
    for part, span in encoder.spans:
        if isinstance(part, NumberTerms):
            mean[span], spread[span] = part.typical, part.spread
    return mean, spread


def centre_of(encoder: Encoder) -> Floats:
    """Where to measure the terms from: the numbers' means, or 0 where that costs them no real precision."""
    mean, spread = number_moments(encoder)
    return mean * (np.abs(mean) > _NEAR_ZERO * spread).any()


def encoded(training: Training, encoder: Encoder) -> Chunks[Encoded]:
    """Rows of plain numbers in which the survey found no gap are their own design, and are not read again."""
    part = encoder.parts[0] if len(encoder.parts) == 1 else None
    if isinstance(part, NumberTerms) and part.degree == 1 and part.unit == 1:
        return training.examples.map(partial(_as_they_are, part.columns))
    return training.encoded(encoder)


def _as_they_are(columns: tuple[str, ...], chunk: Examples) -> Encoded:
    return Encoded(Design(chunk.rows.matrix(columns)), chunk.answers)


def ladder_for(training: Training, encoder: Encoder, unit: float = 1.0) -> Ladder:
    variances = (number_moments(encoder)[1] / encoder.scale) ** 2
    return Ladder.of(variances, training.survey.weight, training.survey.rows, unit)


@dataclass(frozen=True, slots=True)
class Problem:
    """An objective over the training rows, whose constant is the score of the terms at `centre`."""

    training: Training
    encoder: Encoder
    centre: Floats
    objective: Objective

    @classmethod
    def of(
        cls, training: Training, encoder: Encoder, loss: Loss, solver: Solver, *, intercept: bool = True
    ) -> Problem:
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

    def changed(self, **changes: Any) -> Problem:
        return replace(self, objective=replace(self.objective, **changes))

    def solve(
        self, start: Floats, solver: Solver, shares: Floats | None = None, enough: float = 0
    ) -> Descent:
        """With the classes' `shares`, a first approach is made on a sample of the rows."""
        objective, deadline = self.objective, self.training.deadline
        if solver == "sgd":
            return descend_stochastically(objective, start, self.training.seed, deadline)
        if solver == "gd":
            return minimise(objective, start, replace(gradient_plan(deadline), enough=enough))
        plan = replace(plan_for(objective, self._tolerance, deadline), enough=enough)
        return minimise_from_sample(objective, start, plan, shares)

    @property
    def _tolerance(self) -> float:
        if not self.training.stored:
            return 1e-7 if has_hessian(self.objective) else 1e-6
        if has_hessian(self.objective) and not self.objective.l2:
            return 1e-12
        if pass_seconds(self.objective) < 2e-3:
            return 1e-18
        return 1e-9 if has_hessian(self.objective) else 1e-8

    def score(self, theta: Floats) -> LinearScore:
        weights = np.ascontiguousarray(theta[1:])
        return LinearScore(self.encoder, weights, theta[0] + (self.encoder.typical - self.centre) @ weights)


def _centred(centre: Floats, chunk: Encoded) -> Encoded:
    dense = chunk.design.dense
    return Encoded(Design(dense - centre[: dense.shape[1]], chunk.design.sparse), chunk.answers)


def _size(training: Training, encoder: Encoder) -> Size:
    survey, dense_terms = training.survey, sum(part.width for part in encoder.dense)
    sparse_entries = sum(
        round(sum(survey.tallies[part.column].weights.values()) / survey.weight, 3)
        if isinstance(part, WordTerms)
        else 1
        for part in encoder.sparse
    )
    return Size(survey.rows, survey.weight, dense_terms, dense_terms + sparse_entries)
