"""The perceptron: from w = 0, whenever y·wᵀx ≤ 0, w += y·x. The rule itself is in `runs`."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace
from pydantic import Field

from models.arrays import Floats
from models.chunks import CHUNK_ROWS
from models.learners.learner import MOST_ROWS_PROPOSED as MOST_ROWS_PROPOSED
from models.learners.learner import (
    Feedback,
    Learner,
    Outline,
    Training,
    Updated,
    offered,
    require_memory,
)
from models.learners.learner import Proposal as Proposal
from models.learners.margins.online import stepped
from models.learners.margins.options import (
    KernelParams,
    check_rows_at_hand,
    check_weights,
    dense_terms,
    kernel_of,
    require_moderate,
)
from models.learners.margins.outputs import (
    Report,
    Rules,
    favoured_classes,
    for_each,
    merge_reports,
    name_sides,
    on_one_blas_thread,
)
from models.learners.margins.support import Support, describe, kernel_score, rank_support
from models.learners.perceptron.runs import TIE, Geometry, Run
from models.learners.perceptron.windows import Window, Windows
from models.model import Fit, Model
from models.notices import Notice, Unsupported
from models.scores.linear import LinearScore
from models.solvers.kernels import Points
from models.solvers.spaces import Progress

_ACROSS_CLASSES: Rules = {
    "updates": sum,
    "radius": max,
    "best_margin": min,
    "mistake_bound": sum,
    "cosine": min,
}
# The default number of passes allows about this many visits or, under a kernel, pairs of rows.
_VISITS, _PAIRS = 2e7, 2e8


class PerceptronParams(KernelParams):
    """The options of `perceptron`."""

    max_epochs: int | None = Field(
        None,
        ge=1,
        le=100_000,
        description="The most passes over the rows. By default from 1,000 for small data to 10 for large.",
        json_schema_extra=offered("Most passes"),
    )
    shuffle: bool = Field(True, description="Visit the rows in an order drawn from `seed`, anew each pass.")
    averaged: bool = Field(
        True,
        description="Keep the mean of the weights over all visits, not the last.",
        json_schema_extra=offered("Average the weights"),
    )


def check(outline: Outline, params: PerceptronParams) -> None:
    if params.kernel != "linear":
        check_rows_at_hand(outline, params)
    needed = 8 * (
        3 * min(outline.rows, CHUNK_ROWS) * dense_terms(outline) + 4 * outline.terms * outline.classes
    )
    way_out = 'Use fewer columns, or a lower "polynomial".'
    require_memory(needed, outline.memory, f"A perceptron on about {outline.terms:,} terms", way_out)


def fit(training: Training, params: PerceptronParams) -> Fit[Support | None]:
    encoder = training.encoder(drop_first=False)
    check_weights(training, encoder, params)
    windows = Windows(training, encoder, shuffle=params.shuffle, whole=params.kernel != "linear")
    kernel, points = None, None
    if params.kernel != "linear" and windows.whole:
        held = windows.whole.held
        kernel = kernel_of(params, held.design, held.targets.weight)
        points = None if kernel is None else Points.of(kernel, held.design, held.design.dense.mean(axis=0))
    size = encoder.width + 1 if points is None else len(points)
    runs = [
        Run(favoured, np.zeros(size), params.averaged, points)
        for favoured in favoured_classes(training.target)
    ]
    affordable = (_VISITS / windows.visits if kernel is None else _PAIRS / windows.visits**2) / len(runs)
    most_epochs = params.max_epochs or int(np.clip(affordable, 10, 1000))
    _train(runs, windows, most_epochs, training)
    weights = _averages(runs, windows) if params.averaged else np.column_stack([run.weights for run in runs])
    require_moderate(weights**2, "the weights")
    geometry = Geometry(windows, encoder.width, kernel, training)
    reports = _reports(runs, weights, geometry, training)
    warnings = tuple(_warnings(training, reports, params))
    diagnostics = merge_reports(training.target, reports, _ACROSS_CLASSES)
    resolved = params.resolved(kernel) | {"max_epochs": most_epochs}
    if kernel is None:
        return Fit(
            resolved,
            LinearScore.of_standardized(encoder, weights[:-1], weights[-1]),
            None,
            diagnostics,
            warnings,
        )
    return Fit(
        resolved, *kernel_score(encoder, kernel, held, weights, weights.sum(axis=0)), diagnostics, warnings
    )


def _train(runs: list[Run], windows: Windows, most_epochs: int, training: Training) -> None:
    """Shuffled windows each get all their passes in turn, since gathering one reads the whole dataset."""
    while going := [run for run in runs if not run.converged and len(run.updates) < most_epochs]:
        firsts = [len(run.updates) for run in going]
        spans = [range(first, first + 1 if windows.in_order else most_epochs) for first in firsts]
        for place, window in enumerate(windows):
            report = partial(_report_progress, training, windows, place, firsts[0] / most_epochs)
            train = partial(_train_one, window, training.deadline)
            clean = for_each(
                [*zip(going, spans, strict=True)], train, report, together=going[0].points is None
            )
        for run, first, ended_clean in zip(going, firsts, clean, strict=True):
            run.converged = ended_clean if windows.whole else not any(run.updates[first:])
        if time.monotonic() > training.deadline:
            return


def _report_progress(training: Training, windows: Windows, place: int, done: float, fraction: float) -> None:
    training.progress(done if windows.in_order else max(done, (place + fraction) / windows.count))


def _train_one(window: Window, deadline: float, task: tuple[Run, range], progress: Progress) -> bool:
    return task[0].train(window, task[1], deadline, progress)


def _averages(runs: list[Run], windows: Windows) -> Floats:
    """Where the last weights separate the rows and their mean does not yet, the mean goes on over further
    passes. Those would change no weight, so their effect is known without making them."""
    behind = np.full(len(runs), -np.inf)
    for window in windows if any(run.converged for run in runs) else ():
        for output, run in enumerate(runs):
            if run.converged and ((margins := run.margins(window, run.mean)) <= TIE).any():
                ratios = -margins / np.maximum(run.margins(window, run.weights), TIE)
                behind[output] = max(behind[output], ratios.max(), 0)
    further = [
        2 * lag + 1 / len(run.updates) if lag >= 0 else 0 for run, lag in zip(runs, behind, strict=True)
    ]
    return np.column_stack(
        [(run.mean + share * run.weights) / (1 + share) for run, share in zip(runs, further, strict=True)]
    )


def _reports(runs: list[Run], weights: Floats, geometry: Geometry, training: Training) -> list[Report]:
    def report(output: int, progress: Progress) -> Report:
        run = runs[output]
        updates = round(sum(run.updates), 9)
        return {
            "converged": run.converged,
            "iterations": len(run.updates),
            "loss_curve": run.updates,
            "updates": int(updates) if updates.is_integer() else updates,
            **geometry.report(run, weights[:, output]),
        }

    return for_each(
        range(len(runs)), report, lambda _: training.progress(1.0), together=runs[0].points is None
    )


def _warnings(training: Training, reports: list[Report], params: PerceptronParams) -> Iterator[Notice]:
    unfinished = [output for output, report in enumerate(reports) if not report["converged"]]
    if not unfinished:
        return
    passes = max(reports[output]["iterations"] for output in unfinished)
    if time.monotonic() > training.deadline:
        advice = "The time limit ended the fit."
    elif all(reports[output]["best_margin"] for output in unfinished):
        advice = 'They are separable, by a thin margin: raise "max_epochs", or use an svm.'
    else:
        kept = (
            "The averaged weights are kept"
            if params.averaged
            else 'The last weights are erratic; "averaged" helps'
        )
        advice = f"They may not be separable. {kept}. An svm or a logistic_regression allows for overlap."
    sides = name_sides(training.target, unfinished)
    yield Notice(
        "not_converged", f"After {passes:,} passes the perceptron had not separated {sides}. {advice}"
    )


def update(model: Model[Support | None], feedback: Feedback) -> Updated[Support | None]:
    score = model.fit.score
    if feedback.forget or not isinstance(score, LinearScore):
        from models.learners.table import who_can  # The table imports this module.

        cause = (
            "A perceptron cannot forget a row"
            if feedback.forget
            else "A kernel perceptron cannot learn a row"
        )
        raise Unsupported("unsupported", f"{cause}. Train it again. {who_can(forget=feedback.forget)}")
    return Updated(replace(model.fit, score=stepped(model, feedback, _steps)), feedback.target, exact=False)


def _steps(margins: Floats, square: float, weight: float) -> Floats:
    """A row of weight k is visited k times running, so it steps until it is right or k runs out."""
    return np.asarray((np.floor((TIE - margins) / square) + 1).clip(0, weight))


LEARNER = Learner(
    name="perceptron",
    task="classification",
    params=PerceptronParams,
    state=Support | None,
    check=check,
    fit=on_one_blas_thread(fit),
    describe=describe,
    margins=True,
    update=update,
    influence=rank_support,
    title="Perceptron",
    updates_only="without a kernel",
)
