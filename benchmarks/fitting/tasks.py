"""What is fitted, and how two answers are compared.

An answer is the intercept and then the weights, in the columns' own units; or, where the task has no
objective, the scores of the first `PROBE` rows.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.data import Array

PROBE = 1000
Objective = Callable[[Array, Array, Array], float]


def _scores(x: Array, answer: Array) -> Array:
    return np.asarray(answer[0] + x @ answer[1:])


def squares(x: Array, y: Array, answer: Array) -> float:
    return float(((y - _scores(x, answer)) ** 2).sum())


def deviations(x: Array, y: Array, answer: Array) -> float:
    return float(abs(y - _scores(x, answer)).sum())


def log_loss(x: Array, y: Array, answer: Array) -> float:
    return float(np.logaddexp(0, (1 - 2 * y) * _scores(x, answer)).sum())


def penalised_log_loss(x: Array, y: Array, answer: Array) -> float:
    return log_loss(x, y, answer) + float(answer[1:] @ answer[1:]) / 2


def poisson_loss(x: Array, y: Array, answer: Array) -> float:
    scores = _scores(x, answer)
    return float((np.exp(scores) - y * scores).sum())


def hinge(x: Array, y: Array, answer: Array) -> float:
    standardised = answer[1:] * x.std(axis=0)
    return float(np.maximum(0, 1 - (2 * y - 1) * _scores(x, answer)).sum() + standardised @ standardised / 2)


@dataclass(frozen=True)
class Task:
    algorithm: str
    rows: int
    # None for text.
    columns: int | None
    target: float
    params: dict[str, Any] = field(default_factory=dict)
    standardize: bool = False
    objective: Objective | None = None
    tolerance: float = 1e-6
    law: Callable[[int, int], tuple[Array, Array]] | None = None

    def make(self, sms: Path | None) -> tuple[Any, Array]:
        if self.columns is None:
            return data.messages(self.rows, sms)
        law = data.regression if self.algorithm == "linear_regression" else data.classification
        return (self.law or law)(self.rows, self.columns)

    def gap(self, ours: Array, peers: Array) -> float:
        """How far our objective is above the peer's, or the largest difference of scores."""
        if self.objective is None:
            return float(abs(ours - peers).max() / abs(peers).max())
        x, y = self.make(None)
        return self.objective(x, y, ours) / self.objective(x, y, peers) - 1


_TUNED, _LASSO = {"l2": "auto"}, {"l1": "auto"}
_TEXTBOOK = {"shuffle": False, "averaged": False, "max_epochs": 10}
TASKS = {
    "Least squares": Task("linear_regression", 1_000_000, 50, 1.5, objective=squares),
    # Each side tunes on a grid of its own, so their losses agree less closely.
    "Ridge with cross-validation": Task("linear_regression", 1_000_000, 50, 10, _TUNED, True, squares, 1e-4),
    "Logistic": Task("logistic_regression", 1_000_000, 50, 5, {"l2": 0.5}, objective=penalised_log_loss),
    "Logistic with cross-validation": Task(
        "logistic_regression", 200_000, 50, 8, _TUNED, True, log_loss, 1e-4
    ),
    "Logistic, wide": Task("logistic_regression", 300, 1900, 1, {"l2": 0.5}, True, tolerance=1e-5),
    "Gaussian naive Bayes": Task("naive_bayes", 1_000_000, 50, 4, {"smoothing": 0}),
    "GDA, shared": Task("gda", 1_000_000, 50, 5),
    "GDA, per class": Task("gda", 1_000_000, 50, 3, {"covariance": "per_class"}, tolerance=1e-5),
    "Text naive Bayes": Task("naive_bayes", 200_000, None, 8),
    "Perceptron": Task("perceptron", 200_000, 50, 2, _TEXTBOOK),
    "Linear SVM": Task("svm", 20_000, 50, 5, standardize=True, objective=hinge),
    # Both stop at a tolerance of 1e-3 on the optimality conditions.
    "RBF SVM, C = 1": Task("svm", 15_000, 20, 3, {"kernel": "rbf"}, True, tolerance=2e-3),
    "RBF SVM, C = 30": Task("svm", 15_000, 20, 1.5, {"kernel": "rbf", "C": 30}, True, tolerance=2e-3),
    "Absolute loss": Task("linear_regression", 50_000, 20, 2, {"loss": "absolute"}, objective=deviations),
    "Poisson": Task(
        "glm", 1_000_000, 50, 2, {"family": "poisson", "l2": 0}, False, poisson_loss, law=data.counts
    ),
    "Lasso path, tall": Task("linear_regression", 50_000, 100, 1, _LASSO, True, None, 1e-3, data.few_terms),
    "Lasso path, wide": Task("linear_regression", 200, 600, 1, _LASSO, True, None, 1e-3, data.few_terms),
}


def measure(fit: Callable[[], Any], answer: Callable[[Any], Array]) -> dict[str, Any]:
    """The median time of the fits after the first: at least two, and up to nine within 2 s."""
    fitted, times = fit(), list[float]()
    while len(times) < 2 or (len(times) < 9 and sum(times) < 2):
        start = time.perf_counter()
        fitted = fit()
        times.append(time.perf_counter() - start)
    return {"seconds": statistics.median(times), "answer": answer(fitted).tolist()}
