"""Settle a request against what is known of the dataset, and refuse what cannot succeed. No row is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from models.cells.column import Column, ColumnFacts, frame_name
from models.chunks import CHUNK_ROWS
from models.evaluation.candidates import AutoParams, Candidate, check_metric, list_candidates
from models.features.encoder import Encoding
from models.features.number_terms import count_monomials
from models.learners.learner import Outline, require_memory
from models.learners.table import LEARNERS
from models.model import Task
from models.notices import Notice, Refusal, setting
from models.roles import NO_ROLES, Roles, weight_faults
from models.training.columns import Catalog, as_type, choose_features, faint_columns
from models.training.deciding import check_deciding
from models.training.inference import check_inference, cluster_of, errors_of, exposure_of, references_of
from models.training.remedies import completing_remedies
from models.training.request import AUTO, TrainingRequest
from models.training.targets import (
    as_target,
    build_target,
    choose_task,
    named_classes,
    not_two_classes,
    one_class,
    weigh_classes,
)

MOST_POLYNOMIAL_TERMS = 20_000
_RICH_TEXT = {"ngrams": 2, "characters": True}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The job of each column that is read. `stored` has them all, as the frames hold them."""

    stored: Mapping[str, Column]
    target: Column
    features: tuple[Column, ...]
    ngrams: int
    drop_missing: bool
    roles: Roles = NO_ROLES

    @property
    def used(self) -> tuple[Column, ...]:
        return (self.target, *self.features, *self.roles.columns.values())

    @property
    def columns(self) -> tuple[str, ...]:
        """What a frame must hold."""
        return tuple(dict.fromkeys(frame_name(self.stored.get(c.name, c)) for c in self.used))


@dataclass(frozen=True)
class Plan:
    request: TrainingRequest
    layout: Layout
    outline: Outline
    # Simplest first. Only `auto` has several.
    candidates: tuple[Candidate, ...]
    search: AutoParams | None
    warnings: tuple[Notice, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.layout.columns


def plan(request: TrainingRequest, facts: Sequence[ColumnFacts], memory: int) -> Plan:
    with completing_remedies(request):
        return _plan(request, facts, memory)


def _plan(request: TrainingRequest, facts: Sequence[ColumnFacts], memory: int) -> Plan:
    catalog = Catalog(facts, request.types)
    task, inferred = choose_task(request, catalog.find(request.target, "target"))
    target = as_target(catalog.find(request.target, "target"), task)
    name = target.column.name
    cluster, exposure = cluster_of(request, catalog, name), exposure_of(request, catalog, name)
    separators = _separators(request, catalog, name)
    roles = Roles(_weight(request, catalog, name), *separators, cluster.column if cluster else None)
    exposures = [exposure] if exposure else []
    features, left_out = choose_features(
        request, catalog, name, roles.reserved | {it.name for it in exposures}
    )
    if not features and request.features is None and request.needs_features:
        raise _no_features(left_out)
    encoding = Encoding(
        request.standardize,
        request.polynomial,
        request.ngrams,
        request.characters,
        references_of(request, catalog, features),
    )
    classes = _count_classes(request, target, task)
    check_deciding(request, classes)
    outline = Outline(
        tuple(features),
        target.rows - target.missing,
        classes,
        encoding,
        memory,
        target,
        exposure.name if exposure else None,
        errors_of(request),
    )
    _check_features(request, outline)
    candidates, search = _candidates(request, outline)
    if search is None:
        check_inference(request, candidates[0], outline, cluster)
    layout = Layout(
        stored={known.column.name: known.column for known in facts},
        target=target.column,
        features=(*(feature.column for feature in features), *exposures),
        ngrams=max((candidate.encoding or encoding).ngrams for candidate in candidates),
        drop_missing=request.missing == "drop",
        roles=roles,
    )
    warnings = (*inferred, *left_out, *faint_columns(features))
    return Plan(request, layout, outline, candidates, search, warnings)


def _candidates(
    request: TrainingRequest, outline: Outline
) -> tuple[tuple[Candidate, ...], AutoParams | None]:
    if request.algorithm == AUTO:
        search = AutoParams.model_validate(request.params)
        check_metric(search.metric, outline)
        untold = {name: most for name, most in _RICH_TEXT.items() if name not in request.model_fields_set}
        return list_candidates(outline, replace(outline.encoding, **untold)), search
    learner = LEARNERS[request.algorithm]
    candidate = Candidate(learner, learner.params.model_validate(request.params))
    if refusal := candidate.refusal(outline):
        raise refusal
    return (candidate,), None


def _count_classes(request: TrainingRequest, target: ColumnFacts, task: Task) -> int:
    if task == "regression":
        for field in ("positive", "class_weight"):
            if getattr(request, field) is not None:
                message = f'"{field}" is about classes, and this is a regression. Leave it out.'
                raise Refusal("contradictory_request", message, remedy=setting(**{field: None}))
        return 0
    named = named_classes(request, target.column)
    if target.distinct < 2 and not named:
        raise one_class(target.column.name)
    if target.distinct > 2 and request.positive is not None:
        raise not_two_classes(target.column.name, target.distinct)
    if target.levels:
        # Labels are checked now where they are known, and otherwise once the rows are read.
        known = build_target(request, target.column, dict.fromkeys(target.levels, 1.0), named)
        weigh_classes(request, known, [1.0] * len(known.classes))
        return len(known.classes)
    return max(2, target.distinct, len(named))


def _weight(request: TrainingRequest, catalog: Catalog, target: str) -> Column | None:
    if request.weight is None:
        return None
    facts = catalog.find(request.weight, "weight")
    name = facts.column.name
    if name == target:
        raise Refusal("invalid_weight", f'"{name}" is the target. Name another column as "weight".', name)
    if facts.column.holds != "number":
        raise Refusal("invalid_weight", f'"weight" needs a column of numbers, and "{name}" is not one.', name)
    for _, fault in weight_faults(np.array([facts.minimum, facts.maximum], float)):
        raise Refusal("invalid_weight", f'Column "{name}": {fault}', name)
    return as_type(facts, "number").column


def _separators(
    request: TrainingRequest, catalog: Catalog, target: str
) -> tuple[Column | None, Column | None]:
    """The columns of `group` and `order_by`."""
    validation = request.validation
    if validation == "none":
        if request.learning_curve:
            message = '"learning_curve" needs held-out rows. Leave out "validation": "none", or the curve.'
            raise Refusal("contradictory_request", message, remedy=setting(learning_curve=False))
        return None, None
    if validation.group is not None:
        facts = _separator(catalog, validation.group, "validation.group", target, validation.folds or 2)
        return facts.column, None
    if validation.order_by is not None:
        blocks = (validation.folds or 1) + 1
        column = _separator(catalog, validation.order_by, "validation.order_by", target, blocks).column
        if column.holds not in ("number", "date"):
            message = f'"order_by" needs dates or numbers, and "{column.name}" holds neither. Name another.'
            raise Refusal("invalid_validation", message, column.name)
        # Rows are in the order of their instants, whatever clocks they were written by.
        return None, replace(as_type(catalog.columns[column.name], column.holds).column, local_clock=False)
    return None, None


def _separator(catalog: Catalog, name: str, field: str, target: str, fewest: int) -> ColumnFacts:
    facts = catalog.find(name, field)
    name = facts.column.name
    if name == target:
        raise Refusal("invalid_validation", f'"{field}" names the target. Name another column.', name)
    if facts.distinct < fewest:
        message = (
            f'"{field}" needs at least {fewest} different values, and "{name}" has {facts.distinct}. '
            'Name another column, or ask for fewer "folds".'
        )
        raise Refusal("invalid_validation", message, name)
    return facts


def _no_features(left_out: Sequence[Notice]) -> Refusal:
    reasons = "".join(f" {notice.message}" for notice in left_out[:3])
    message = f'No column is left to predict from.{reasons} Name some in "features", or add columns.'
    return Refusal("no_features", message)


def _check_features(request: TrainingRequest, outline: Outline) -> None:
    for facts in outline.features if request.missing == "drop" else ():
        if facts.missing == facts.rows:
            name = facts.column.name
            message = f'Column "{name}" is empty, so "missing": "drop" would leave no rows. Leave it out.'
            raise Refusal("no_rows", message, name, remedy=setting(exclude=[name]))
    degree = request.polynomial
    if degree > 1 and (terms := count_monomials(len(outline.of_type("number")), degree)):
        way_out = 'Lower "polynomial", or name fewer "features".'
        what = f'"polynomial": {degree} makes {terms:,} terms'
        if terms > MOST_POLYNOMIAL_TERMS:
            raise Refusal("too_many_terms", f"{what}, and the limit is {MOST_POLYNOMIAL_TERMS:,}. {way_out}")
        require_memory(16 * terms * min(outline.rows, CHUNK_ROWS), outline.memory, f"{what}, which", way_out)
