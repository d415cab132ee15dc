"""One two-class problem for each output: the positive class against the other, or each against the rest."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from models.arrays import Floats, Ints
from models.cells.values import listed
from models.chunks import on_threads, one_blas_thread
from models.learners.learner import OwnParams, Training
from models.learners.report import thinned
from models.model import Target
from models.solvers.spaces import Progress

Result = TypeVar("Result")
Report = dict[str, Any]
# How each figure of the outputs becomes the model's.
Rules = dict[str, Callable[[list[Any]], Any]]


def favoured_classes(target: Target) -> list[int]:
    """The class that each output scores."""
    if target.outputs > 1:
        return list(range(target.outputs))
    return [1 if target.positive is None else target.positive]


def signs_of(classes: Ints, favoured: int) -> Floats:
    return np.where(classes == favoured, 1.0, -1.0)


def on_one_blas_thread(
    fit: Callable[[Training, OwnParams], Result],
) -> Callable[[Training, OwnParams], Result]:
    """These solvers make many small products, which BLAS's own threads slow severalfold on a busy machine."""

    def limited(training: Training, params: OwnParams) -> Result:
        with one_blas_thread():
            return fit(training, params)

    return limited


def unreported(fraction: float) -> None:
    """The progress of work that a caller reports as a whole."""


def for_each(
    items: Sequence[Any],
    solve: Callable[[Any, Progress], Result],
    progress: Progress,
    *,
    together: bool = True,
) -> list[Result]:
    """On all cores if `together`, otherwise in turn. Only the calling thread reports progress."""

    def report(done: int, fraction: float) -> None:
        progress((done + fraction) / len(items))

    if len(items) == 1 or not together:
        return [solve(item, partial(report, done)) for done, item in enumerate(items)]
    results: list[Result] = []
    for result in on_threads([partial(solve, item, unreported) for item in items]):
        results.append(result)
        report(len(results), 0)
    return results


def merge_reports(target: Target, reports: list[Report], rules: Rules) -> Report:
    """The outputs' diagnostics as one. A figure that any output lacks is None; the loss curves are summed."""
    curves = [report.pop("loss_curve") or [0.0] for report in reports]
    length = max(map(len, curves))
    total = sum(np.pad(np.asarray(curve, float), (0, length - len(curve)), mode="edge") for curve in curves)
    merged: Report = {}
    rules = {"converged": all, "iterations": max, **rules}
    for name, rule in rules.items():
        values = [report[name] for report in reports]
        merged[name] = None if None in values else rule(values)
    merged["loss_curve"] = thinned(np.asarray(total).tolist())
    if len(reports) > 1:
        merged["by_class"] = [
            {"class": c, **report} for c, report in zip(target.labels, reports, strict=True)
        ]
    return merged


def name_sides(target: Target, outputs: Sequence[int]) -> str:
    """For a message: 'the two classes', or '"a", "b" from the other classes'."""
    if target.outputs == 1:
        return "the two classes"
    return f"{listed([target.classes[output] for output in outputs], 3)} from the other classes"
