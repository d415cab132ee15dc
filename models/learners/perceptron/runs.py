"""The perceptron's rule, for one output: whenever y·wᵀx ≤ 0, w += y·x.

On separable rows it makes at most (R/γ)² updates, in any order (Novikoff).
"""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from models.arrays import Floats
from models.learners.learner import Training
from models.learners.margins.outputs import Report, signs_of, unreported
from models.learners.perceptron.windows import Window, Windows
from models.solvers.hinge import Hinge
from models.solvers.kernels import Kernel, Points, kernel_sums
from models.solvers.spaces import Progress, Space, solve_hard_margin, space_of, tolerance_for

# A score this near 0 is a tie, and so a mistake, whichever way it was rounded.
TIE = 1e-10
_BLOCK_VISITS = 256
_UNKNOWN: Report = dict.fromkeys(["radius", "best_margin", "mistake_bound", "cosine"])
# Rows that the perceptron failed to separate are tried for a margin only while rows × terms² is under this.
_WORTH_TRYING = 3e7
_EFFORT = 0.1


@dataclass
class Run:
    """`weights` has one entry a term and then the constant's; under a kernel, one a row."""

    favoured: int
    weights: Floats
    averaged: bool
    points: Points | None = None
    clock: float = 0.0
    # The updates made in each pass.
    updates: list[float] = field(default_factory=list)
    converged: bool = False

    def __post_init__(self) -> None:
        self._lag = np.zeros(len(self.weights) if self.averaged or self.points is not None else 0)
        # Under a kernel, the training rows' scores are kept up to date.
        self._scores = np.zeros(0 if self.points is None else len(self.weights))

    @property
    def mean(self) -> Floats:
        """The mean of the weights after each visit."""
        return self.weights - self._lag / self.clock

    def margins(self, window: Window, weights: Floats) -> Floats:
        """y·wᵀx of each row."""
        signs = signs_of(window.held.targets.classes, self.favoured)
        if self.points is None:
            return np.asarray(signs * (window.held.design.times(weights[:-1]) + weights[-1]))
        return np.asarray(signs * (kernel_sums(self.points, self.points, weights) + weights.sum()))

    def train(self, window: Window, epochs: range, deadline: float, progress: Progress) -> bool:
        """True if it ended with a pass that made no mistake on this window."""
        for epoch in epochs:
            made = (
                self._linear_pass(window, epoch) if self.points is None else self._kernel_pass(window, epoch)
            )
            self.updates += [0.0] * (epoch + 1 - len(self.updates))
            self.updates[epoch] += made
            if not made or time.monotonic() > deadline:
                return not made
            progress((epoch + 1 - epochs.start) / len(epochs))
        return False

    def _linear_pass(self, window: Window, epoch: int) -> float:
        from models.solvers.perceptron_passes import linear_pass

        visits = window.visits
        tour = (visits.rows, visits.classes, visits.steps, *visits.tour(epoch))
        made, self.clock = linear_pass(
            window.x, *tour, self.favoured, TIE, self.weights, self._lag, self.clock
        )
        return float(made)

    def _kernel_pass(self, window: Window, epoch: int) -> float:
        from models.solvers.perceptron_passes import kernel_pass

        assert self.points is not None
        visits, made = window.visits, 0.0
        length, starts = visits.tour(epoch)
        order = (starts[:, None] + np.arange(length)).ravel()
        order = order[order < len(visits.rows)]
        for block in np.array_split(order, -(-len(order) // _BLOCK_VISITS)):
            rows, steps = visits.rows[block], visits.steps[block]
            signs = signs_of(visits.classes[block], self.favoured)
            if (signs * self._scores[rows] <= TIE).any():
                distinct, places = np.unique(rows, return_inverse=True)
                points = self.points.take(distinct)
                taken = kernel_pass(
                    points.columns().values(points), places, signs, steps, TIE, self._scores[distinct]
                )
                change = np.bincount(places, taken).astype(float)
                self.weights[distinct] += change
                self._lag[distinct] += np.bincount(places, taken * (self.clock + np.cumsum(steps) - steps))
                self._scores += kernel_sums(self.points, points, change) + change.sum()
                made += float(np.abs(taken).sum())
            self.clock += float(steps.sum())
        return made


class Geometry:
    def __init__(self, windows: Windows, terms: int, kernel: Kernel | None, training: Training) -> None:
        self._windows, self._kernel, self._deadline = windows, kernel, training.deadline
        self._wanted = training.stored and windows.count == 1
        self._cheap = kernel is None and training.survey.rows * terms**2 <= _WORTH_TRYING

    @cached_property
    def _window(self) -> Window:
        return self._windows.gather()

    @cached_property
    def _space(self) -> Space:
        return space_of(self._window.held.design, self._kernel, tied=True)

    def report(self, run: Run, weights: Floats) -> Report:
        """γ is the margin of a separator that was found, so the bound holds even if a wider one exists."""
        if not (self._wanted and (run.converged or self._cheap)):
            return _UNKNOWN
        targets = self._window.held.targets
        signs = signs_of(targets.classes, run.favoured)
        problem = Hinge(
            signs, targets.weight, True, tolerance_for(len(signs), exact=True), _EFFORT, self._deadline
        )
        best = solve_hard_margin(self._space, problem, unreported)
        if best is None:
            return _UNKNOWN | {"radius": self._space.radius if run.converged else None}
        length = (best.square + best.intercept**2) ** 0.5
        if best.weights is None:
            product, square = weights @ best.scores, weights @ (signs * run.margins(self._window, weights))
        else:
            product, square = weights @ np.append(best.weights, best.intercept), weights @ weights
        return {
            "radius": self._space.radius,
            "best_margin": 1 / length,
            "mistake_bound": (self._space.radius * length) ** 2,
            "cosine": min(1.0, float(product / (length * square**0.5))) if square > 0 else None,
        }
