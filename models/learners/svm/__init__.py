"""The support vector machine: minimise ½‖w‖² + C Σᵢ weightᵢ max(0, 1 - yᵢ(wᵀφ(xᵢ) + b))."""

import time
from collections.abc import Iterator

import numpy as np

from models.arrays import Floats
from models.features.encoder import Encoder
from models.features.examples import Encoded
from models.learners.convergence import not_tuned, search_cut_short
from models.learners.learner import Learner, Training
from models.learners.margins.options import check_rows_at_hand, check_weights, kernel_of
from models.learners.margins.outputs import (
    Report,
    Rules,
    favoured_classes,
    merge_reports,
    name_sides,
    on_one_blas_thread,
    signs_of,
)
from models.learners.margins.support import Support, describe, kernel_score, rank_support
from models.learners.svm.params import SvmParams
from models.learners.svm.solving import solve_hard, solve_soft
from models.learners.svm.tuning import Tuning, tune_cost
from models.model import Fit
from models.notices import Notice
from models.scores.kernel import KernelScore
from models.scores.linear import LinearScore
from models.solvers.hinge import Hinge, Separator
from models.solvers.kernels import Kernel
from models.solvers.spaces import space_of

_ACROSS_CLASSES: Rules = {
    "objective": sum,
    "duality_gap": sum,
    "functional_margin": min,
    "geometric_margin": min,
}


def fit(training: Training, params: SvmParams) -> Fit[Support | None]:
    encoder = training.encoder(drop_first=False)
    check_weights(training, encoder, params)
    held = Encoded.collect(training.standardized(encoder))
    kernel = kernel_of(params, held.design, held.answers.weight)
    resolved = params.resolved(kernel)
    tuning = tune_cost(held, kernel, training) if params.C == "auto" else Tuning(params.C or 1.0, {})
    space = space_of(held.design, kernel)
    if params.margin == "hard":
        found, cost = solve_hard(space, held, training), np.zeros(len(held.design))
    else:
        found = solve_soft(space, held, tuning.cost, training, training.progress, exact=training.stored)
        resolved["C"], cost = tuning.cost, tuning.cost * held.answers.weight
    duals = np.column_stack([each.dual for each in found])
    reports = [
        _report(each, Hinge(signs_of(held.answers.classes, favoured), cost))
        for each, favoured in zip(found, favoured_classes(training.target), strict=True)
    ]
    diagnostics = merge_reports(training.target, reports, _ACROSS_CLASSES)
    diagnostics["support_vectors"] = int(duals.any(axis=1).sum())
    if tuning.losses:
        diagnostics["tuning"] = [
            {"C": tried, "log_loss": loss} for tried, loss in sorted(tuning.losses.items())
        ]
    score, support = _score(encoder, kernel, held, found, duals)
    return Fit(resolved, score, support, diagnostics, tuple(_warnings(training, params, found, tuning)))


def _score(
    encoder: Encoder, kernel: Kernel | None, held: Encoded, found: list[Separator], duals: Floats
) -> tuple[LinearScore | KernelScore, Support]:
    intercepts = np.array([each.intercept for each in found])
    if kernel is not None:
        return kernel_score(encoder, kernel, held, duals, intercepts)
    score = LinearScore.of_standardized(encoder, np.array([each.weights for each in found]).T, intercepts)
    return score, Support.of_linear(held.answers.index, duals)


def _report(found: Separator, problem: Hinge) -> Report:
    margin, objective = found.least_margin(problem.signs), found.objective(problem)
    # Where the best w is 0, what is left of it is rounding, and it has no direction to measure along.
    flat = not found.square > 0 or np.ptp(found.scores) < 1e-6
    return {
        "converged": found.converged,
        "iterations": len(found.curve),
        "loss_curve": found.curve,
        "objective": objective,
        "duality_gap": max(0.0, objective - found.bound),
        "functional_margin": margin,
        "geometric_margin": None if flat else margin / found.square**0.5,
        "support_vectors": int(np.count_nonzero(found.dual)),
    }


def _warnings(
    training: Training, params: SvmParams, found: list[Separator], tuning: Tuning
) -> Iterator[Notice]:
    if params.C == "auto" and not tuning.losses:
        yield not_tuned("C", tuning.cost)
    if tuning.cut_short:
        yield search_cut_short("C")
    if unfinished := [output for output, each in enumerate(found) if not each.converged]:
        if time.monotonic() > training.deadline:
            limit, way_out = "time limit", "Allow more time, or train on fewer rows."
        else:
            limit = "limit on work"
            way_out = 'The usual cause is scale: keep "standardize" on, or lower "C", "gamma" or "degree".'
        message = (
            f"The solver reached its {limit} before it found the best boundary that divides"
            f' {name_sides(training.target, unfinished)}; "duality_gap" says how far off it may be. {way_out}'
        )
        yield Notice("not_converged", message)


LEARNER = Learner(
    name="svm",
    task="classification",
    params=SvmParams,
    state=Support | None,
    check=check_rows_at_hand,
    fit=on_one_blas_thread(fit),
    describe=describe,
    margins=True,
    influence=rank_support,
)
