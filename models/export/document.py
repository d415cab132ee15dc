"""A model as one JSON document, and back. What comes in is untrusted."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import msgspec
import numpy as np

from models.cells.column import Column
from models.evaluation.drift import Drift
from models.features.examples import Examples, Targets
from models.features.rows import Rows
from models.learners.learner import Feedback
from models.learners.table import LEARNERS
from models.model import Model
from models.notices import Refusal
from models.packing import FORMAT, decode_model, plain_scalar
from models.prediction.decisions import log_odds_factor
from models.prediction.doubts import doubts_of
from models.prediction.predictions import Options, predict

# An array without values costs nothing to send, whatever its other sides claim.
_LONGEST_SIDE_OF_NOTHING = 100_000


class _Array(msgspec.Struct, forbid_unknown_fields=True):
    """`values` are in row-major order."""

    shape: list[int]
    values: list[float | bool]


class _Document(msgspec.Struct):
    format: Literal["plainfit-model"]
    format_version: int
    model: msgspec.Raw


def export_json(model: Model[Any]) -> bytes:
    body = msgspec.Raw(msgspec.json.encode(model, enc_hook=_write_array))
    return msgspec.json.encode(_Document("plainfit-model", FORMAT, body))


def import_json(document: bytes) -> Model[Any]:
    try:
        envelope = msgspec.json.decode(document, type=_Document)
        if not 1 <= envelope.format_version <= FORMAT:
            raise ValueError(
                f"it has format_version {envelope.format_version}, and this release reads 1 to {FORMAT}"
            )
        model = decode_model(bytes(envelope.model), _read_array)
        check_model(model)
    except Exception as fault:  # Parts that do not belong together can fail in any way.
        message = (
            f"This is not a usable export: {fault}. Send what GET .../export?format=json gave, unchanged."
        )
        raise Refusal("invalid_export", message) from fault
    return model


def _write_array(value: object) -> object:
    if isinstance(value, np.ndarray):
        return _Array(list(value.shape), value.ravel().tolist())
    return plain_scalar(value)


def _read_array(element_type: np.dtype[Any], written: Any) -> np.ndarray[Any, Any]:
    array = msgspec.convert(written, _Array)
    longest = max(len(array.values), _LONGEST_SIDE_OF_NOTHING)
    if math.prod(array.shape) != len(array.values) or not all(0 <= side <= longest for side in array.shape):
        raise ValueError("an array's shape does not fit its values")
    values = np.array(array.values, float).reshape(array.shape)
    with np.errstate(invalid="ignore"):
        typed = values.astype(element_type, copy=False)
    if not (np.isfinite(values) & (typed == values)).all():
        raise ValueError(f"an array holds a value that is no finite {element_type}")
    return typed


def check_model(model: Model[Any]) -> None:
    """Raises ValueError, or whatever error using the model would have raised later."""
    for fault in _faults(model):
        raise ValueError(fault)
    learner = LEARNERS[model.algorithm]
    learner.params.model_validate(model.fit.params)
    # Parts that name a column which the model lacks, or has under another type, fail here.
    rows = Rows.of(model.features, {c.name: [None, _any_cell(c)] for c in model.features}, 2, 1)
    with np.errstate(all="ignore"):
        predict(model, rows, Options(explain=True))
        list(doubts_of(model, rows))
        Drift.of(model.profiles, rows).indexes(model.profiles)
        msgspec.json.encode(learner.describe(model), enc_hook=plain_scalar)
        if learner.intervals:
            learner.intervals(model, rows, 0.9)
        # A sound model may refuse these too, but it does so in words.
        with suppress(Refusal):
            if learner.sample:
                learner.sample(model, 2, None, 0)
        with suppress(Refusal):
            if learner.update:
                targets = Targets(np.zeros(2), np.ones(2), np.arange(2), np.zeros(2, np.intp))
                unmoved = np.arange(len(model.target.classes))
                learner.update(model, Feedback(Examples(rows, targets), False, model.target, unmoved))


def _any_cell(column: Column) -> float | str:
    return 0.0 if column.type in ("number", "date") else "0"


def _columns_in(part: object) -> Iterator[Column]:
    if isinstance(part, Column):
        yield part
    elif isinstance(part, msgspec.Struct | tuple):
        for member in part if isinstance(part, tuple) else msgspec.structs.astuple(part):
            yield from _columns_in(member)


def _faults(model: Model[Any]) -> Iterator[str]:
    target, assessment = model.target, model.assessment
    names = [column.name for column in (*model.features, target.column)]
    if len(set(names)) < len(names):
        yield "two columns share a name"
    types = {column.name: column.type for column in model.features}
    if any(types.get(column.name) != column.type for column in _columns_in(model.fit)):
        yield "the fit's statistics are of a column that the model lacks"
    if LEARNERS[model.algorithm].task not in (target.task, None):
        yield f"{model.algorithm} does no {target.task}"
    if len(target.classes) == 1 or len(target.index) < len(target.classes):
        yield "a classifier needs two or more different classes"
    if target.positive not in ((0, 1) if len(target.classes) == 2 else (None,)):
        yield "positive is 0 or 1 for two classes, and otherwise null"
    decides = target.threshold is not None or target.points
    if decides and (len(target.classes) != 2 or log_odds_factor(model) is None):
        yield "a threshold or points need the probabilities of two classes"
    if not 0 <= (target.threshold or 0) <= 1 or (target.costs and target.threshold is None):
        yield "threshold must be from 0 to 1"
    if model.fit.score.outputs != target.outputs:
        yield "the score's outputs do not fit the classes"
    if target.classes and model.fit.score.link != "identity":
        yield "only a regression has a link"
    if model.encoding.ngrams not in (1, 2) or not 0 <= model.rows < 2**63:
        yield "ngrams or rows is out of range"
    if assessment.calibration is not None and assessment.calibration <= 0:
        yield "calibration must be above 0"
    if not all(slope > 0 for slope in assessment.slopes.values()):
        yield "slopes must be above 0"
    if not all(types.get(name, "text") != "text" for name in model.extents):
        yield "an extent is of a column that the model lacks"
    if model.drivers and not model.drivers.fits(types.keys()):
        yield "the drivers do not fit the columns and classes"
    errors = assessment.nonconformity
    if errors is not None and (errors.ndim != 1 or (np.diff(errors) < 0).any()):
        yield "nonconformity must be a rising list"
