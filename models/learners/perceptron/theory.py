"""Novikoff's bound: on separable rows the perceptron makes at most (R/γ)² updates, in any order."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from models.arrays import Floats
from models.learners.learner import Training
from models.learners.margins.outputs import Report, signs_of, unreported
from models.learners.perceptron.runs import Run
from models.learners.perceptron.windows import Window, Windows
from models.solvers.hinge import Hinge
from models.solvers.kernels import Kernel
from models.solvers.spaces import Space, solve_hard_margin, space_of, tolerance_for

_UNKNOWN: Report = dict.fromkeys(["radius", "best_margin", "mistake_bound", "cosine"])

# Rows that the perceptron failed to separate are tried for a margin only while rows × terms² is under this.
_WORTH_TRYING = 3e7
_EFFORT = 0.1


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
        answers = self._window.held.answers
        signs = signs_of(answers.classes, run.favoured)
        problem = Hinge(
            signs, answers.weight, True, tolerance_for(len(signs), exact=True), _EFFORT, self._deadline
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
