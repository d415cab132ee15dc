"""Carry out a plan. The fit on all rows comes first, so that a hopeless request fails before any fold."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from models.chunks import one_blas_thread
from models.evaluation.drift import profile_features
from models.evaluation.drivers import with_drivers
from models.evaluation.leakage import find_leaks
from models.evaluation.progress import Progress
from models.evaluation.validation import Validated
from models.model import Model
from models.notices import Notice, Remedy, setting
from models.scores.shapes import Score
from models.training.assessment import (
    Scheme,
    assessment_of,
    learning_curves,
    rare_classes,
    table_of_counts,
    validate_method,
    weight_scale,
)
from models.training.columns import leaving_out
from models.training.deciding import decided, deciding_notices, require_probabilities
from models.training.inference import inference_notices
from models.training.methods import Method
from models.training.plan import Plan
from models.training.preparation import Prepared, prepare
from models.training.reading import Frames
from models.training.remedies import completing_remedies

_READING = 0.1
_MOST_TERMS_FOR_ONE_THREAD = 500


@dataclass(frozen=True)
class Trained:
    """A model, with the rows and the held-out predictions that it was made and measured on."""

    model: Model[Any]
    method: Method
    scheme: Scheme
    validated: Validated | None


def train(plan: Plan, frames: Frames, progress: Callable[[float, str], None]) -> Model[Any]:
    return train_with_evidence(plan, frames, progress).model


def train_with_evidence(plan: Plan, frames: Frames, progress: Callable[[float, str], None]) -> Trained:
    # On small products BLAS's own threads gain little, and on a busy machine they cost severalfold.
    narrow = plan.outline.terms <= _MOST_TERMS_FOR_ONE_THREAD
    with one_blas_thread() if narrow else nullcontext(), completing_remedies(plan.request):
        return _train(plan, frames, Progress.reporting_to(progress))


def _train(plan: Plan, frames: Frames, overall: Progress) -> Trained:
    layout = plan.layout
    reading = overall.part(_READING, "reading")
    reading(0)
    prepared = prepare(plan, frames)
    reading(1)
    problem = prepared.problem
    scheme = Scheme.of(plan, problem)
    folds = len(scheme.splits)
    each = (1 - _READING) / (1 + folds + 2 * folds * plan.request.learning_curve)
    if plan.search:
        method = Method.searched(problem, plan.candidates, plan.search, folds, overall.part(each, "fitting"))
    else:
        method = Method.named(problem, plan.candidates[0], overall.part(each, "fitting"))
    validated = validate_method(method, scheme, overall.part(each * folds, "validating"))
    target, validated = decided(plan.request, method.problem.target, validated)
    assessment, doubts = assessment_of(method, scheme, validated, target)
    if plan.request.learning_curve:
        curves = learning_curves(method, scheme, overall.part(2 * each * folds, "learning curve"))
        assessment = replace(assessment, learning_curve=curves)
    used = {column.name for column in (layout.target, *layout.features)}
    model = Model(
        algorithm=method.final.candidate.learner.name,
        target=target,
        features=layout.features,
        encoding=method.final.encoding,
        fit=method.final.fit,
        rows=problem.outline.rows,
        unused=tuple(name for name in layout.stored if name not in used),
        drop_missing=layout.drop_missing,
        weight=layout.roles.weight,
        class_weights=prepared.class_weights,
        assessment=assessment,
        extents=prepared.extents,
        answer_rules=2,
        never_negative=prepared.never_negative,
        profiles=profile_features(layout.features, problem.sample.rows),
        warnings=(
            *plan.warnings,
            *prepared.warnings,
            *_cautions(plan, prepared, method, scheme),
            *(
                replace(leak, remedy=leaving_out(plan.request, layout.features, leak.column))
                for leak in find_leaks(
                    problem.target, [it for it in layout.features if not it.is_exposure], problem.sample
                )
            ),
            *doubts,
            *deciding_notices(plan.request, target, validated),
            *(replace(cut, remedy=_more_time(plan)) for cut in method.warnings()),
        ),
    )
    require_probabilities(plan.request, model)
    model = with_drivers(model, problem.sample, plan.outline.terms, _jackknife(plan, scheme, validated))
    return Trained(model, method, scheme, validated)


def _jackknife(plan: Plan, scheme: Scheme, validated: Validated | None) -> Sequence[Score]:
    """The folds' fits, if each left out one of some equal parts. Folds in time grow instead."""
    refits = validated.refits if validated and plan.layout.roles.order_by is None else ()
    return refits if len(refits) == len(scheme.splits) > 1 else ()


def _more_time(plan: Plan) -> Remedy | UnsetType:
    return setting(params={"time_limit": 4 * plan.search.time_limit}) if plan.search else UNSET


def _cautions(plan: Plan, prepared: Prepared, method: Method, scheme: Scheme) -> Iterator[Notice]:
    yield from rare_classes(prepared.problem.target, prepared.class_rows, scheme.fewest_class_rows)
    yield from weight_scale(plan, prepared.problem, method.final)
    problem = prepared.problem
    yield from inference_notices(
        plan.request, plan.layout.roles, problem.outline, method.final.fit, problem.sample
    )
    holds_out = scheme.splits or plan.search or "tuning" in method.final.fit.diagnostics
    if holds_out and plan.layout.roles.weight and not plan.layout.roles.group:
        yield from table_of_counts(prepared.problem, plan.layout.roles.weight.name)
