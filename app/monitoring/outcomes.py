"""Joining outcomes to their records, and learning them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy.orm import Session

from app.feedback.learning import Lesson
from app.feedback.schemas import FeedbackRequest
from app.http.idempotency import Idempotency
from app.http.limits import check_rows
from app.monitoring.schemas import Matched, OutcomeIn, OutcomesRequest
from app.process.runtime import Runtime
from app.records.rows import weight_of
from app.records.store import FittedRecords, Record, find_records, save_outcomes
from app.records.tallies import predicting
from app.registry import lookup
from app.registry.publishing import lock_records
from app.registry.refs import LIVE, Ref
from app.registry.schemas import ModelWarning
from app.serving.cache import ModelCache
from models.cells.column import Label
from models.cells.values import CellError, cell_reader, json_value, listed, quoted
from models.features.part import LARGEST
from models.learners.table import LEARNERS, who_can
from models.model import Model, Target
from models.notices import Notice, Refusal, Unsupported


class _Overtaken(Exception):
    """A record changed between its reading and the storing of the version that learned it."""


def take_outcomes(runtime: Runtime, name: str, body: OutcomesRequest) -> Matched:
    check_rows(len(body.outcomes), runtime.settings)
    # A side process does not follow changes by itself.
    runtime.database.changes.poll()
    with runtime.database.read() as session:
        has_live = body.learn or lookup.live_number(session, name)
        ref = name if has_live else f"{name}@{lookup.newest_number(session, name)}"
    model = runtime.state(ModelCache).load(ref).model
    if body.learn and LEARNERS[model.algorithm].update is None:
        message = f'{model.algorithm} cannot learn: leave out "learn", and retrain. {who_can(forget=False)}'
        raise Unsupported("cannot_learn", message)
    report = _Report(runtime, name, model, body.outcomes, _read(model.target, body.outcomes))
    while body.learn:
        try:
            return report.learn()
        except _Overtaken:
            continue
    return report.store()


def _read(target: Target, outcomes: Sequence[OutcomeIn]) -> dict[str, Label]:
    """By id, the last that was given. A known class gets the model's spelling."""
    column, read, index, labels = target.column, cell_reader(target.column), target.index, target.labels
    actuals: dict[str, Label] = {}
    for row, outcome in enumerate(outcomes, 1):
        try:
            if (actual := json_value(column, cell := read(outcome.actual))) is None:
                raise CellError("The value is missing.")
            if isinstance(cell, float) and abs(cell) > LARGEST:
                raise CellError("The number is too large.")
            if isinstance(cell, str) and (place := index.find(cell)) is not None:
                actual = labels[place]
            elif isinstance(actual, str) and column.level_kind in ("number", "boolean"):
                raise CellError(
                    f"{quoted(actual)} is not a {column.level_kind}, as this model's classes are."
                )
        except CellError as error:
            message = f'Outcome {row}, of "{column.name}" for the id {quoted(outcome.id)}: {error}'
            raise Refusal("invalid_value", f"{message} No outcome was stored.", "actual", row) from None
        actuals[outcome.id] = actual
    return actuals


@dataclass(frozen=True)
class _Report:
    runtime: Runtime
    name: str
    model: Model[Any]
    outcomes: Sequence[OutcomeIn]
    actuals: dict[str, Label]

    def store(self) -> Matched:
        with self.runtime.database.write() as session:
            return self._save(session, {}, 0)

    def learn(self) -> Matched:
        """The new version and the outcomes are stored together, so a retry learns nothing twice."""
        ref = Ref(self.name, alias=LIVE)
        with self.runtime.database.read() as session:
            live = FittedRecords.of(session, lookup.find_version(session, ref))
            records = self._find(session)[0]
        new = {i: one for i, one in records.items() if one.learned_by is None and not live.includes(one)}
        saved: list[Matched] = []
        notices: list[ModelWarning] = []
        if new:
            rows = [self._row(new[record_id]) for record_id in self.actuals if record_id in new]
            lesson = Lesson(self.runtime, ref, FeedbackRequest(rows=rows, columns=None), forget=False)
            try:
                learned = lesson.apply(
                    Idempotency(), lambda *stored: saved.append(self._save(stored[0], new, stored[1]))
                )
            except Refusal as refusal:
                if refusal.code != "no_rows":
                    raise
                notices.append(ModelWarning(code="rows_left_out", message=refusal.message, column=None))
            else:
                others = [one for one in saved[0].warnings if one.code != "unknown_label"]
                update = {
                    "version": learned.version,
                    "learned": len(new),
                    "warnings": [*others, *learned.warnings],
                }
                return saved[0].model_copy(update=update)
        matched = self.store()
        return matched.model_copy(
            update={"version": live.number, "learned": 0, "warnings": matched.warnings + notices}
        )

    def _row(self, record: Record) -> dict[str, Any]:
        model, kept = self.model, record.row
        row = {column.name: kept.get(column.name) for column in model.features}
        if model.weight:
            row[model.weight.name] = weight_of(kept.get(model.weight.name))
        return row | {model.target.column.name: self.actuals[record.id]}

    def _find(self, session: Session) -> tuple[dict[str, Record], int]:
        """The records, and how many more there are that were predictions of another target."""
        found, target = find_records(session, self.name, self.actuals), self.model.target
        predicts = predicting(target.task, target.column.name)
        records = {record_id: one for record_id, one in found.items() if one.predicts == predicts}
        return records, len(found) - len(records)

    def _save(self, session: Session, learned: dict[str, Record], version: int) -> Matched:
        lock_records(session, self.name)
        records, others = self._find(session)
        for record_id, was in learned.items():
            if (record := records.get(record_id)) is None or record.learned_by or record.cells != was.cells:
                raise _Overtaken
        actuals = {record_id: msgspec.json.encode(self.actuals[record_id]) for record_id in records}
        save_outcomes(session, records.values(), actuals, dict.fromkeys(learned, version))
        return Matched(
            matched=sum(outcome.id in records for outcome in self.outcomes),
            unknown=[record_id for record_id in self.actuals if record_id not in records],
            warnings=[ModelWarning.of(notice) for notice in self._notices(records, others)],
        )

    def _notices(self, records: dict[str, Record], others: int) -> list[Notice]:
        target, notices = self.model.target, []
        labels, name = set(target.labels), target.column.name
        if labels and (strange := {self.actuals[record_id] for record_id in records} - labels):
            shown = listed(sorted(strange, key=str))
            message = f"These are no classes of the model, and count as its mistakes: {shown}."
            notices.append(Notice("unknown_label", message, name))
        if others:
            message = f'{others:,} of the unknown ids are records of a version that did not predict "{name}".'
            notices.append(Notice("other_target", message, name))
        return notices
