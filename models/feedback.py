"""A model after it has learned or forgotten some rows, which are read and weighed as training's were."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from models.arrays import Bools, Floats, Ints
from models.cells.values import label_of, level_key, quoted
from models.features.category_terms import CategoryTerms
from models.features.examples import Examples, Targets
from models.features.extents import revise_extents
from models.features.levels import Levels, index_levels, merge_spellings, sort_levels
from models.features.rows import Rows
from models.learners.learner import Feedback
from models.learners.table import LEARNERS, who_can
from models.model import Model, Target
from models.notices import Notice, Refusal, Unsupported
from models.prediction.doubts import extents_of, moving_ends
from models.prediction.reading import Reading, RowReader
from models.roles import weight_faults
from models.scores.linear import LinearScore
from models.scores.shapes import Score
from models.training.targets import MOST_CLASSES

_WARNINGS_LISTED, _MOST_FALL = 20, 2.0
_NEARLY_FORGOTTEN = Notice(
    "not_exact", "The rows are taken out only nearly. Train again without them to remove every trace."
)


@dataclass(frozen=True)
class Revision:
    model: Model[Any]
    exact: bool
    # About the rows that were sent. They are not stored.
    warnings: list[Notice]


def revise(
    model: Model[Any],
    rows: Sequence[Any],
    columns: Sequence[str] | None = None,
    *,
    forget: bool,
    memory: float = float("inf"),
) -> Revision:
    """`rows` and `columns` are as a prediction request holds them."""
    update = LEARNERS[model.algorithm].update
    if update is None:
        verb = "forget" if forget else "learn"
        message = f"{model.algorithm} cannot {verb}: train it again. {who_can(forget=forget)}"
        raise Unsupported(f"cannot_{verb}", message)
    reading = _reader(model).read(rows, columns)
    _require_targets(model.target, reading.rows)
    weight = _row_weights(model, reading.rows)
    counted = (weight > 0) & _complete(model, reading.rows)
    feedback = _feedback(model, reading.rows, weight, counted, forget, memory)
    change = int(counted.sum()) * (-1 if forget else 1)
    try:
        with np.errstate(all="ignore"):
            updated = update(model, feedback)
    except np.linalg.LinAlgError as error:
        raise _overflow() from error
    if model.rows + change < 1:
        message = f"The model holds {model.rows:,} rows, and at least one must remain. Delete it instead."
        raise Refusal("cannot_forget", message)
    msgspec.json.encode(updated.fit, enc_hook=_require_finite)
    if forget:
        _require_held(model, updated.fit.score, reading.rows.take(feedback.examples.targets.index))
    extents = revise_extents(
        extents_of(model), reading.rows.take(feedback.examples.targets.index), forget=forget
    )
    revised = replace(
        model,
        fit=updated.fit,
        target=updated.target,
        rows=model.rows + change,
        extents=extents,
        never_negative=model.never_negative and bool(feedback.examples.targets.target.min() >= 0),
    )
    notices = [
        *_past_the_ends(model, feedback),
        *([] if forget else _levels_not_taken_in(revised, feedback.examples.rows)),
        *([_NEARLY_FORGOTTEN] if forget and not updated.exact else []),
    ]
    return Revision(revised, updated.exact, [*notices, *_warnings(model, revised, reading, counted)])


def _require_held(model: Model[Any], after: Score, rows: Rows) -> None:
    """Under a log link, taking out all that a mean rests on lowers its log by about 1, and no more."""
    before = model.fit.score
    if (
        getattr(before, "link", None) == "log"
        and (before.scores(rows) - after.scores(rows) > _MOST_FALL).any()
    ):
        message = "The model cannot have learned these rows: it holds less evidence than they would take out."
        raise Refusal("cannot_forget", message)


def _levels_not_taken_in(model: Model[Any], rows: Rows) -> Iterator[Notice]:
    score, folding = model.fit.score, {column.name: column.folding for column in model.features}
    for part in score.encoder.parts if isinstance(score, LinearScore) and not model.target.classes else ():
        if isinstance(part, CategoryTerms) and not part.calendar:
            known = index_levels(part.levels, folding[part.column])
            if (rows.levels[part.column].positions(known, unseen=-1, missing=0) < 0).any():
                message = (
                    f'This model takes in no new level of "{part.column}", so rows with one move the answers '
                    "for the other levels. Train again with these rows."
                )
                yield Notice("unseen_level", message, part.column)


def _past_the_ends(model: Model[Any], feedback: Feedback) -> Iterator[Notice]:
    values = feedback.examples.rows.number
    past = (
        name for name, end, limit in moving_ends(model) if ((values(name) - limit) * (limit - end) > 0).any()
    )
    for name in () if feedback.forget else dict.fromkeys(past):
        message = (
            f'Rows lie well past the end of the curve of "{name}". It gains no knots, so they bend its '
            "end, and with it the answers near there. Train again with these rows."
        )
        yield Notice("out_of_range", message, name)


def _reader(model: Model[Any]) -> RowReader:
    columns = {
        column.name: column for column in (*model.features, model.target.column, model.weight) if column
    }
    return RowReader(list(columns.values()), model.encoding.ngrams, model.unused)


def _refuse_first(faulty: Bools, code: str, column: str, problem: str) -> None:
    if faulty.any():
        row = int(faulty.argmax()) + 1
        raise Refusal(code, f'Row {row}, column "{column}": {problem}', column, row)


def _require_targets(target: Target, rows: Rows) -> None:
    name = target.column.name
    _refuse_first(rows.missing(name), "missing_target", name, "the target is missing. Give each row its own.")


def _row_weights(model: Model[Any], rows: Rows) -> Floats:
    if model.weight is None:
        return np.ones(len(rows))
    name = model.weight.name
    weights = rows.number(name)
    for place, fault in weight_faults(weights):
        raise Refusal("invalid_weight", f'Row {place + 1}, column "{name}": {fault}', name, place + 1)
    return weights


def _complete(model: Model[Any], rows: Rows) -> Bools:
    complete = np.ones(len(rows), bool)
    for column in model.features:
        if model.drop_missing or column.is_exposure:
            complete &= ~rows.missing(column.name)
    return complete


def _feedback(
    model: Model[Any], rows: Rows, weight: Floats, counted: Bools, forget: bool, memory: float
) -> Feedback:
    index = np.flatnonzero(counted)
    if not len(index):
        raise Refusal("no_rows", f"No row counts: {_why_left_out(model)}. Nothing was changed.")
    rows, weight, target = rows.take(index), weight[index], model.target
    if target.classes:
        labels = rows.levels[target.column.name]
        _require_possible(target, labels, index, forget)
        target = _with_classes(target, labels)
        classes = labels.positions(target.index, unseen=-1, missing=-1)
        key = partial(level_key, folding=target.column.folding)
        by_key = {key(level): factor for level, factor in model.class_weights.items()}
        weight = weight * np.array([by_key.get(key(level), 1.0) for level in target.classes])[classes]
        truth = classes.astype(float)
    else:
        truth = rows.number(target.column.name)
    exposure = rows.exposure(model.exposure)
    moved = np.array([target.classes.index(level) for level in model.target.classes], np.intp)
    targets = Targets(truth, weight, index, np.zeros_like(index), exposure)
    return Feedback(
        Examples(_features(model, rows).without(model.exposure), targets), forget, target, moved, memory
    )


def _features(model: Model[Any], rows: Rows) -> Rows:
    names = {column.name for column in model.features}
    numbers = tuple(name for name in rows.number_names if name in names)
    levels = {name: column for name, column in rows.levels.items() if name in names}
    return Rows(rows.matrix(numbers), numbers, levels, rows.words)


def _require_possible(target: Target, labels: Levels, index: Ints, forget: bool) -> None:
    """Only a known class can be forgotten, and a new one must be of its column's kind."""
    column, known = target.column, target.index
    codes, firsts = np.unique(labels.codes, return_index=True)
    for code, row in zip(codes.tolist(), (index[firsts] + 1).tolist(), strict=True):
        label, where = labels.names[code], f'Row {row}, column "{column.name}"'
        if known.find(label) is not None:
            continue
        if forget:
            message = f"{where}: no row of {quoted(label)} was learned, so none can be forgotten."
            raise Refusal("cannot_forget", message, column.name, row)
        if column.level_kind in ("number", "boolean") and label_of(column, label) == label:
            message = f"{where}: {quoted(label)} is not a {column.level_kind}, as this model's classes are."
            raise Refusal("invalid_value", message, column.name, row)


def _with_classes(target: Target, labels: Levels) -> Target:
    """A known class keeps its spelling."""
    known, (spellings, _) = target.index, labels.weigh(np.ones(len(labels.codes)))
    unseen = {spelling: rows for spelling, rows in spellings.items() if known.find(spelling) is None}
    if not unseen:
        return target
    classes = sort_levels(target.column, [*target.classes, *merge_spellings(target.column, unseen)])
    if len(classes) > MOST_CLASSES:
        message = (
            f"These rows would make {len(classes):,} classes, and a model may have {MOST_CLASSES:,}. "
            f'Check that "{target.column.name}" holds their labels.'
        )
        raise Refusal("too_many_classes", message, target.column.name)
    return target.with_classes(tuple(classes))


def _require_finite(value: Any) -> None:
    if not np.isfinite(value).all():
        raise _overflow()


def _overflow() -> Refusal:
    message = "These rows hold numbers so large that the fit overflows. Check their values and units."
    return Refusal("overflow", message)


def _why_left_out(model: Model[Any]) -> str:
    causes = ['incomplete rows ("missing": "drop")'] * model.drop_missing
    if model.exposure:
        causes.append(f'rows without their exposure, "{model.exposure}"')
    if model.weight:
        causes.append(f'rows whose weight, "{model.weight.name}", is missing or 0')
    return f"like its training, this model leaves out {' and '.join(causes)}"


def _warnings(before: Model[Any], after: Model[Any], reading: Reading, counted: Bools) -> list[Notice]:
    notices, name = [], before.target.column.name
    if not counted.all():
        message = (
            f"{np.sum(~counted):,} of the rows did not count, the first being row {counted.argmin() + 1}: "
            f"{_why_left_out(before)}."
        )
        notices.append(Notice("rows_left_out", message))
    old, new = set(before.target.classes), set(after.target.classes)
    notices += [Notice("new_class", f"{quoted(label)} is a new class.", name) for label in sorted(new - old)]
    notices += [
        Notice("class_removed", f"No row of {quoted(label)} is left, so it is no longer a class.", name)
        for label in sorted(old - new)
    ]
    of_rows = dict.fromkeys(chain.from_iterable(reading.warnings.values()))
    return list(islice(chain(notices, of_rows), _WARNINGS_LISTED))
