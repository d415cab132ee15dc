"""Every change to the records. Each runs under their model's lock, and keeps the tallies in step."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from functools import cache
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import astuple, replace
from sqlalchemy.orm import Session

from app.db.database import UtcDateTime, shared_clock
from app.errors import Problem
from app.records.rows import is_id
from app.records.tables import RecordRow
from app.records.tallies import Source, Tally, add_tallies
from app.registry.publishing import lock_records
from app.registry.tables import Training, Version
from models.cells.values import quoted
from models.monitoring.quality import Observed, Quality

_AT_ONCE = 2000
_decode = msgspec.json.decode


class Record(Struct, gc=False):
    """A row of `RecordRow`, in the order of its columns."""

    name: str
    id: str
    created_at: datetime
    version: int
    basis: int
    trial: int
    predicts: str
    prediction: bytes
    abstained: bool
    actual: bytes | None
    outcome_at: datetime | None
    learned_by: int | None
    probabilities: bytes | None
    cells: bytes

    @property
    def source(self) -> Source:
        return Source(self.name, self.version, self.basis, self.trial, self.predicts)

    @property
    def row(self) -> dict[str, Any]:
        cells: dict[str, Any] = _decode(self.cells)
        return cells

    def has_same_row(self, other: "Record") -> bool:
        """Versions may differ in their columns, and then those that both have must agree."""
        if self.predicts != other.predicts or self.cells == other.cells:
            return self.predicts == other.predicts
        own, others = self.row, other.row
        shared = own.keys() & others.keys()
        return bool(shared) and all(own[name] == others[name] for name in shared)


_ALL = sa.select(RecordRow.__table__)
_OF_MODEL = RecordRow.name == sa.bindparam("model")
_NAMED = sa.and_(_OF_MODEL, RecordRow.id.in_(sa.bindparam("ids", expanding=True)))
_FIND, _DELETE = _ALL.where(_NAMED), sa.delete(RecordRow).where(_NAMED)
_SETTLE = sa.update(RecordRow).where(_OF_MODEL, RecordRow.id == sa.bindparam("record"))


def find_records(session: Session, name: str, ids: Iterable[str]) -> dict[str, Record]:
    connection = session.connection()
    found = (connection.execute(_FIND, {"model": name, "ids": some}) for some in _batches(filter(is_id, ids)))
    return {row.id: Record(*row) for rows in found for row in rows}


def find_record(session: Session, name: str, record_id: str) -> Record:
    if (record := find_records(session, name, [record_id]).get(record_id)) is None:
        detail = f'Model "{name}" has no record {quoted(record_id)}. A prediction sent with "ids" makes one.'
        raise Problem(404, "no_such_record", detail)
    return record


def save_records(session: Session, name: str, records: Sequence[Record]) -> list[bool]:
    """Gives whether each is new traffic. One that repeats the same day's row and version is a retry."""
    latest = find_records(session, name, {record.id for record in records})
    replaced, is_new = list(latest.values()), []

    @cache
    def fitted_by(number: int) -> FittedRecords | None:
        version = session.get(Version, (name, number))
        return FittedRecords.of(session, version) if version else None

    for record in records:
        old = latest.get(record.id)
        if old and old.has_same_row(record):
            is_new.append((old.version, old.created_at.date()) != (record.version, record.created_at.date()))
            cells = old.cells if old.cells == record.cells else msgspec.json.encode(old.row | record.row)
            record.actual, record.outcome_at, record.learned_by = old.actual, old.outcome_at, old.learned_by
            # A version's answer for a row that it was fitted on says nothing of how good it is.
            fitted = fitted_by(record.version) if old.actual and old.version != record.version else None
            record = replace(old if fitted and fitted.includes(old) else record, cells=cells)
        else:
            is_new.append(True)
        latest[record.id] = record
    connection = session.connection()
    for some in _batches(record.id for record in replaced):
        connection.execute(_DELETE, {"model": name, "ids": some})
    for batch in _batches(latest.values()):
        _insert(connection, batch)
    _retally(session, replaced, latest.values())
    return is_new


def _insert(connection: sa.Connection, records: Sequence[Record]) -> None:
    """Straight to the driver: SQLAlchemy's work on each row would double what a record costs."""
    fields, dialect = Record.__struct_fields__, connection.dialect
    marks = ", ".join(["?" if dialect.paramstyle == "qmark" else "%s"] * len(fields))
    stored: Any = cache(
        UtcDateTime().dialect_impl(dialect).bind_processor(dialect) or (lambda moment: moment)
    )
    rows = [
        astuple(replace(one, created_at=stored(one.created_at), outcome_at=stored(one.outcome_at)))
        for one in records
    ]
    connection.exec_driver_sql(f"INSERT INTO records ({', '.join(fields)}) VALUES ({marks})", rows)


def save_outcomes(
    session: Session,
    records: Collection[Record],
    actuals: Mapping[str, bytes],
    learned: Mapping[str, int] | None = None,
) -> None:
    """`learned` has the version that has just learned a record, by its id."""
    moment, learned = shared_clock(session), learned or {}
    before = [one for one in records if one.actual != actuals[one.id] or one.id in learned]
    after = [
        replace(
            one,
            actual=actuals[one.id],
            outcome_at=one.outcome_at or moment,
            learned_by=learned.get(one.id, one.learned_by),
        )
        for one in before
    ]
    for batch in _batches(after):
        changes = [
            {"model": r.name, "record": r.id}
            | {"actual": r.actual, "outcome_at": r.outcome_at, "learned_by": r.learned_by}
            for r in batch
        ]
        session.connection().execute(_SETTLE, changes)
    _retally(session, before, after)


def delete_record(session: Session, name: str, record_id: str) -> None:
    lock_records(session, name)
    record = find_record(session, name, record_id)
    session.connection().execute(_DELETE, {"model": name, "ids": [record_id]})
    _retally(session, [record], [])


def settled_records(
    session: Session, name: str, predicts: str, *conditions: sa.ColumnElement[bool]
) -> Iterator[list[Record]]:
    """Those that have an outcome, oldest first, some at a time."""
    query = _ALL.where(RecordRow.name == name, RecordRow.actual.is_not(None), RecordRow.predicts == predicts)
    query = query.where(*conditions).order_by(RecordRow.created_at, RecordRow.id)
    for rows in session.execute(query.execution_options(yield_per=_AT_ONCE)).partitions():
        yield [Record(*row) for row in rows]


class FittedRecords(Struct, frozen=True):
    """Which records a version has been fitted on."""

    basis: int
    number: int
    outcomes_until: datetime | None
    # Stretches of version numbers that its line of descent passes over, as after a rollback.
    skipped: tuple[range, ...]

    @classmethod
    def of(cls, session: Session, version: Version) -> "FittedRecords":
        training = session.get(Training, (version.name, version.basis))
        learned = sa.select(Version.number, Version.parent).filter_by(
            name=version.name, metrics_from=version.basis
        )
        parents, at, skipped = (
            {row.number: row.parent for row in session.execute(learned)},
            version.number,
            [],
        )
        while parent := parents.get(at):
            skipped.append(range(parent + 1, at))
            at = parent
        until = training.outcomes_until if training else None
        return cls(version.basis, version.number, until, tuple(filter(None, skipped)))

    def includes(self, record: Record) -> bool:
        by = record.learned_by or 0
        if self.basis < by <= self.number and not any(by in stretch for stretch in self.skipped):
            return True
        return bool(record.outcome_at and self.outcomes_until and record.outcome_at <= self.outcomes_until)


def _retally(session: Session, gone: Iterable[Record], come: Iterable[Record]) -> None:
    taken = (Tally(source, day, quality.negated()) for source, day, quality in _qualities(gone))
    add_tallies(session, [*taken, *(Tally(*each) for each in _qualities(come))])


def _qualities(records: Iterable[Record]) -> Iterator[tuple[Source, date, Quality]]:
    observed: defaultdict[tuple[Source, date], list[Observed]] = defaultdict(list)
    for record in records:
        if record.actual is not None:
            one = Observed(_decode(record.prediction), _decode(record.actual), record.probabilities)
            observed[record.source, record.created_at.date()].append(one)
    for (source, day), own in observed.items():
        yield source, day, Quality.of(own, classes=source.has_classes)


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    listed = list(items)
    return (listed[start : start + _AT_ONCE] for start in range(0, len(listed), _AT_ONCE))
