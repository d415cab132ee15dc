"""What a request says of errors, reference levels and exposure, and when its statistics mislead."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from models.cells.column import Column, ColumnFacts
from models.cells.values import CellError, cell_reader, listed, quoted
from models.evaluation.candidates import Candidate
from models.features.category_terms import CategoryTerms
from models.features.effect_terms import EffectTerms
from models.features.examples import Examples
from models.features.levels import index_levels
from models.learners.learner import Errors, Outline, require_memory
from models.model import Fit
from models.notices import Notice, Refusal, Remedy, setting
from models.roles import Roles
from models.scores.linear import LinearScore
from models.training.columns import Catalog, as_type
from models.training.request import Clustered, TrainingRequest

# Whole weights that average up to this are taken for counts of rows without a word.
_HEAVIEST_COUNT = 5
# A reference level with fewer rows, or a smaller share, is too few beside one of so many times as many.
_FEW_ROWS, _SMALL_SHARE, _TIMES = 30, 0.01, 10
_WHO_INFERS = "linear_regression, logistic_regression and glm"


def errors_of(request: TrainingRequest) -> Errors:
    """Class weights are no counts of rows, so plain errors would be false."""
    if isinstance(request.errors, Clustered):
        return "cluster"
    return request.errors or ("plain" if request.class_weight is None else "robust")


def cluster_of(request: TrainingRequest, catalog: Catalog, target: str) -> ColumnFacts | None:
    if not isinstance(request.errors, Clustered):
        return None
    facts = catalog.find(request.errors.cluster, "errors.cluster")
    if facts.column.name == target or facts.distinct < 2:
        message = '"errors.cluster" needs a column other than the target, with two values or more.'
        raise Refusal("invalid_cluster", message, facts.column.name)
    return facts


def exposure_of(request: TrainingRequest, catalog: Catalog, target: str) -> Column | None:
    if request.exposure is None:
        return None
    facts = catalog.find(request.exposure, "exposure")
    name = facts.column.name
    if name == target or any(
        catalog.find(own, "features").column.name == name for own in request.features or ()
    ):
        message = f'"{name}" is the exposure, so it cannot be the target or a feature too.'
        raise Refusal("invalid_exposure", message, name)
    if facts.column.holds != "number" or facts.missing or not (facts.minimum or 0) > 0:
        found = "is no column of numbers" if facts.minimum is None else f"falls to {facts.minimum:g}"
        message = (
            f'An exposure must be above 0 in every row, and "{name}" '
            f"{f'is empty in {facts.missing:,}' if facts.missing else found}. Mend or remove such rows."
        )
        raise Refusal("invalid_exposure", message, name)
    return replace(as_type(facts, "number").column, is_exposure=True)


def references_of(request: TrainingRequest, catalog: Catalog, features: list[ColumnFacts]) -> dict[str, str]:
    references = {}
    for name, label in request.reference.items():
        facts = catalog.find(name, "reference")
        column = facts.column
        if facts not in features or column.type != "category":
            message = f'"reference" names "{column.name}", which is no category among the features.'
            raise Refusal("invalid_reference", message, column.name)
        try:
            level = cell_reader(column)(label)
        except CellError:
            level = None
        known = index_levels(facts.levels, column.folding)
        if not isinstance(level, str) or (facts.levels and known.find(level) is None):
            levels = f" Its levels are {listed(facts.levels)}." if facts.levels else ""
            raise Refusal(
                "invalid_reference", f'"{column.name}" has no level {quoted(label)}.{levels}', column.name
            )
        references[column.name] = level
    return references


def check_inference(
    request: TrainingRequest, candidate: Candidate, outline: Outline, cluster: ColumnFacts | None
) -> None:
    """For a named algorithm. `auto` applies these to whichever candidates take them."""
    learner = candidate.learner
    if request.reference and learner.infers is None:
        message = f'"reference" is for {_WHO_INFERS}. Leave it out.'
        raise Refusal("unused_param", message, "reference", remedy=setting(reference={}))
    if request.errors and not (learner.infers and learner.infers(candidate.params)):
        message = (
            f"Only {_WHO_INFERS} have standard errors, and only without a penalty. "
            'Set "l2" to 0, or leave out "errors".'
        )
        raise Refusal("unused_param", message, "errors", remedy=setting(errors=None))
    if cluster:
        needed = 32 * cluster.distinct * outline.terms * max(outline.classes - 1, 1)
        require_memory(
            needed, outline.memory, f"Errors for {cluster.distinct:,} clusters", "Use fewer terms."
        )


def inference_notices(
    request: TrainingRequest, roles: Roles, outline: Outline, fit: Fit[Any], sample: Examples
) -> Iterator[Notice]:
    parts = fit.score.encoder.parts if isinstance(fit.score, LinearScore) else ()
    for part in (part for part in parts if isinstance(part, CategoryTerms) and not part.calendar):
        if (level := outline.encoding.reference.get(part.column)) and not part.reference:
            message = (
                f'No row that was fitted has {quoted(level)} in "{part.column}", so it is not the reference.'
            )
            yield Notice("unknown_reference", message, part.column)
        elif part.drop_first and not part.reference and "errors" in fit.diagnostics:
            yield from _rare_reference(request, part, outline.rows)
    kind = fit.diagnostics.get("errors")
    if kind in ("plain", "robust") and request.errors != "plain":
        yield from _plain_errors(roles, sample, kind)
    if request.errors and kind is None:
        message = f'"errors" was not used: only {_WHO_INFERS} have standard errors, and only with "l2": 0.'
        yield Notice("no_inference", message)
    if roles.group and any(isinstance(part, EffectTerms) for part in parts):
        message = (
            f'The fit takes the rows as independent, though several may share a "{roles.group.name}". Its '
            "bands are then too narrow, and its curves may follow noise. The held-out metrics allow for this."
        )
        yield Notice("plain_errors", message, roles.group.name)


def _rare_reference(request: TrainingRequest, part: CategoryTerms, rows: int) -> Iterator[Notice]:
    shares = np.append(1 - part.typical.sum(), part.typical)[: len(part.levels)]
    if len(shares) > 2 and shares[0] < min(max(_FEW_ROWS / rows, _SMALL_SHARE), shares.max() / _TIMES):
        commonest = part.levels[shares.argmax()]
        message = (
            f'The levels of "{part.column}" are compared with {quoted(part.levels[0])}, which sorts first '
            f'but is rare, so every comparison is uncertain. Set "reference" to {quoted(commonest)}.'
        )
        remedy = Remedy("train", {"reference": request.reference | {part.column: commonest}})
        yield Notice("rare_reference", message, part.column, remedy)


def _plain_errors(roles: Roles, sample: Examples, kind: str) -> Iterator[Notice]:
    weights = sample.targets.weight
    if roles.group:
        name = roles.group.name
        message = (
            f'The standard errors take the rows as independent, though several may share a "{name}". '
            'They are then too small, and the p-values too. Set "errors" to cluster by it.'
        )
        yield Notice("plain_errors", message, name, Remedy("train", {"errors": {"cluster": name}}))
    elif roles.weight and kind == "plain" and ((weights % 1).any() or weights.mean() > _HEAVIEST_COUNT):
        name = roles.weight.name
        message = (
            f'The standard errors take "{name}" for a count of rows, so they change with its unit. '
            'Unless it is one, set "errors" to "robust". If it is, "plain" ends this warning.'
        )
        yield Notice("plain_errors", message, name, Remedy("train", {"errors": "robust"}))
