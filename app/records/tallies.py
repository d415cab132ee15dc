"""Daily sums in the database. Every process adds to the same rows, under the lock of the model's records."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.records.tables import Kind, TallyRow
from app.registry.publishing import lock_records
from app.registry.tables import Event, ModelName
from models.model import Task
from models.monitoring.quality import Quality
from models.monitoring.traffic import Traffic


class Source(NamedTuple):
    """What gave a prediction."""

    name: str
    version: int
    basis: int
    # Beside a canary: its trial's number for the canary's side, and minus that for the main one. Else 0.
    trial: int
    # As `predicting` gives it. A name may be trained again for another target.
    predicts: str

    @property
    def has_classes(self) -> bool:
        return self.predicts.startswith("c")


class Tally(NamedTuple):
    source: Source
    day: date
    sums: Traffic | Quality


_DECODERS: dict[Kind, msgspec.msgpack.Decoder[Any]] = {
    "traffic": msgspec.msgpack.Decoder(Traffic),
    "quality": msgspec.msgpack.Decoder(Quality),
}
_encode = msgspec.msgpack.Encoder().encode
_AT_ONCE = 200

# Built once: a group of records runs each.
_NAMES = sa.bindparam("names", type_=sa.String, expanding=True)
_OLDEST = sa.select(Event.version).where(Event.name == ModelName.name).order_by(Event.number).limit(1)
_FIRST_VERSIONS = sa.select(ModelName.name, _OLDEST.scalar_subquery()).where(ModelName.name.in_(_NAMES))
_STORED = sa.select(TallyRow.__table__).where(
    TallyRow.name.in_(_NAMES),
    TallyRow.day.in_(sa.bindparam("days", expanding=True)),
    TallyRow.version.in_(sa.bindparam("versions", expanding=True)),
    TallyRow.kind.in_(sa.bindparam("kinds", expanding=True)),
)
_PUT = sa.text(
    "INSERT INTO tallies (name, day, version, trial, kind, basis, predicts, sums) "
    "VALUES (:name, :day, :version, :trial, :kind, :basis, :predicts, :sums) "
    "ON CONFLICT (name, day, version, trial, kind) DO UPDATE SET sums = excluded.sums"
).bindparams(sa.bindparam("day", type_=sa.Date))


def predicting(task: Task, target: str) -> str:
    """Short, since every record holds it."""
    return task[0] + hashlib.blake2b(target.encode(), digest_size=4).hexdigest()


def lock_sources(session: Session, sources: Collection[Source]) -> set[Source]:
    """Locks their models' records, and gives those whose model has not been deleted since it answered."""
    names = sorted({source.name for source in sources})
    for name in names:
        lock_records(session, name)
    firsts = dict(session.connection().execute(_FIRST_VERSIONS, {"names": names}).all())
    # A name that is used again has higher numbers, and its history begins with the first of them.
    return {source for source in sources if source.version >= (firsts.get(source.name) or source.version + 1)}


def add_tallies(session: Session, additions: Iterable[Tally]) -> None:
    sums: dict[tuple[Source, date, Kind], Any] = {}
    for source, day, added in additions:
        key: tuple[Source, date, Kind] = source, day, "traffic" if isinstance(added, Traffic) else "quality"
        sums[key] = sums[key].merge(added) if key in sums else added
    keys, connection = list(sums), session.connection()
    for start in range(0, len(keys), _AT_ONCE):
        sources, days, kinds = map(set, zip(*(some := keys[start : start + _AT_ONCE]), strict=True))
        names, versions = {one.name for one in sources}, {one.version for one in sources}
        wanted = {"names": [*names], "days": [*days], "versions": [*versions], "kinds": [*kinds]}
        stored = {(_source(row), row.day, row.kind): row for row in connection.execute(_STORED, wanted)}
        totals = (sums[key].merge(_sums(stored[key])) if key in stored else sums[key] for key in some)
        rows = [
            {**source._asdict(), "day": day, "kind": kind, "sums": _encode(total)}
            for (source, day, kind), total in zip(some, totals, strict=True)
        ]
        connection.execute(_PUT, rows)


def read_tallies(session: Session, *conditions: sa.ColumnElement[bool]) -> Iterator[Tally]:
    for row in session.execute(sa.select(TallyRow.__table__).where(*conditions)):
        yield Tally(_source(row), row.day, _sums(row))


def _source(row: sa.Row[Any]) -> Source:
    return Source(row.name, row.version, row.basis, row.trial, row.predicts)


def _sums(row: sa.Row[Any]) -> Any:
    return _DECODERS[row.kind].decode(row.sums)
