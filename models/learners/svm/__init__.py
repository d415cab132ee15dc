"""The support vector machine: minimise ½‖w‖² + C Σᵢ weightᵢ max(0, 1 - yᵢ(wᵀφ(xᵢ) + b))."""

import time
from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from models.arrays import Floats
from models.features.encoder import Encoder
from models.features.examples import Encoded
from models.learners.learner import (
    MOST_ROWS_PROPOSED,
    Feedback,
    Learner,
    Outline,
    Proposal,
    Training,
    Updated,
    offered,
)
from models.learners.margins.online import stepped
from models.learners.margins.options import KernelParams, check_rows_at_hand, check_weights, kernel_of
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
from models.learners.report import FitReport
from models.learners.report import not_tuned as not_tuned
from models.learners.report import search_cut_short as search_cut_short
from models.learners.svm.solving import search_cost, solve_hard, solve_soft
from models.model import Fit, Model
from models.notices import Notice, Unsupported
from models.scores.kernel import KernelScore
from models.scores.linear import LinearScore
from models.solvers.hinge import Hinge, Separator
from models.solvers.kernels import Kernel
from models.solvers.spaces import space_of

# For `auto` to propose a kernel.
_MOST_KERNEL_ROWS, _MOST_KERNEL_CLASSES = 10_000, 10
_ACROSS_CLASSES: Rules = {
    "objective": sum,
    "duality_gap": sum,
    "functional_margin": min,
    "geometric_margin": min,
}


class SvmParams(KernelParams):
    """The options of `svm`."""

    margin: Literal["soft", "hard"] = Field(
        "soft",
        description="`hard` demands y(wᵀx + b) ≥ 1 of every row, and fails where that is impossible.",
        json_schema_extra=offered("Margin", soft="Allow mistakes (soft)", hard="Allow none (hard)"),
    )
    C: Annotated[float, Field(ge=1e-12, le=1e12)] | Literal["auto"] | None = Field(
        None,
        description="The cost of a unit of hinge loss, by default 1; `auto` cross-validates it.",
        json_schema_extra=offered("Cost of a mistake (C)", {"margin": ["soft"]}),
    )

    @model_validator(mode="after")
    def _suits_the_margin(self) -> Self:
        if self.margin == "hard" and self.C is not None:
            raise ValueError('A hard margin allows no loss, so it has no "C". Leave out "C" or "margin".')
        return self


def fit(training: Training, params: SvmParams) -> Fit[Support | None]:
    encoder = training.encoder(drop_first=False)
    check_weights(training, encoder, params)
    held = Encoded.collect(training.standardized(encoder))
    kernel = kernel_of(params, held.design, held.targets.weight)
    resolved = params.resolved(kernel)
    tuned, c = FitReport(), params.C or 1.0
    if c == "auto":
        c = tuned.of_tuning(search_cost(held, kernel, training), 1.0, "C", "log_loss")
    space = space_of(held.design, kernel)
    if params.margin == "hard":
        found, cost = solve_hard(space, held, training), np.zeros(len(held.design))
    else:
        found = solve_soft(space, held, c, training, training.progress, exact=training.stored)
        resolved["C"], cost = c, c * held.targets.weight
    duals = np.column_stack([each.dual for each in found])
    reports = [
        _report(each, Hinge(signs_of(held.targets.classes, favoured), cost))
        for each, favoured in zip(found, favoured_classes(training.target), strict=True)
    ]
    diagnostics = merge_reports(training.target, reports, _ACROSS_CLASSES)
    diagnostics["support_vectors"] = int(duals.any(axis=1).sum())
    score, support = _score(encoder, kernel, held, found, duals)
    return Fit(
        resolved,
        score,
        support,
        diagnostics | tuned.diagnostics,
        (*tuned.warnings, *_warnings(training, found)),
    )


def _score(
    encoder: Encoder, kernel: Kernel | None, held: Encoded, found: list[Separator], duals: Floats
) -> tuple[LinearScore | KernelScore, Support]:
    intercepts = np.array([each.intercept for each in found])
    if kernel is not None:
        return kernel_score(encoder, kernel, held, duals, intercepts)
    score = LinearScore.of_standardized(encoder, np.array([each.weights for each in found]).T, intercepts)
    return score, Support.of_linear(held.targets.index, duals)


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


def _warnings(training: Training, found: list[Separator]) -> Iterator[Notice]:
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


def update(model: Model[Support | None], feedback: Feedback) -> Updated[Support | None]:
    """Each row takes the step that its own dual would, from 0: the passive-aggressive rule."""
    has_text = any(column.type == "text" for column in model.features)
    if feedback.forget or not (has_text and isinstance(model.fit.score, LinearScore)):
        from models.learners.table import who_can  # The table imports this module.

        verb = "forget" if feedback.forget else "learn"
        raise Unsupported(
            f"cannot_{verb}", f"This svm cannot {verb}: train it again. {who_can(forget=feedback.forget)}"
        )
    cost = float(model.fit.params.get("C") or np.inf)
    score = stepped(
        model, feedback, lambda margins, square, weight: ((1 - margins) / square).clip(0, cost * weight)
    )
    # Its support vectors and margins are no longer those of the weights.
    return Updated(Fit(model.fit.params, score, None), feedback.target, exact=False)


def _proposals(outline: Outline) -> Iterator[Proposal]:
    if outline.of_type("text") and outline.rows <= MOST_ROWS_PROPOSED:
        yield Proposal(70, {"C": 1.0}, rich_text=True)
    if outline.may_curve and outline.rows <= _MOST_KERNEL_ROWS and outline.classes <= _MOST_KERNEL_CLASSES:
        yield Proposal(80, {"kernel": "rbf", "C": 1.0}, "if needed")
        yield Proposal(90, {"kernel": "rbf", "C": 10.0}, "after a lead")


LEARNER = Learner(
    name="svm",
    task="classification",
    params=SvmParams,
    state=Support | None,
    check=check_rows_at_hand,
    fit=on_one_blas_thread(fit),
    describe=describe,
    margins=True,
    update=update,
    updates_only="of text, without a kernel",
    influence=rank_support,
    title="Support vector machine",
    proposals=_proposals,
)
