"""The chores that keep the records and the tallies from growing without end."""

from datetime import timedelta

import sqlalchemy as sa

from app.db.database import now
from app.process.runtime import Runtime
from app.records.tables import RecordRow, TallyRow
from app.records.tallies import add_tallies, read_tallies
from app.registry.publishing import lock_records
from app.registry.tables import ModelName, Version

# Predictions with ids wait for each transaction.
_RECORDS_AT_ONCE, _VERSIONS_AT_ONCE = 5000, 200
_PAUSE_SECONDS = 0.1


def delete_old_records(runtime: Runtime) -> None:
    cutoff = now() - timedelta(runtime.settings.keep_records_days)
    is_old = sa.and_(RecordRow.actual.is_(None), RecordRow.created_at < cutoff)
    with runtime.database.read() as session:
        has_old = sa.exists().where(RecordRow.name == ModelName.name, is_old)
        names = session.scalars(sa.select(ModelName.name).where(has_old)).all()
    for name in names:
        some = sa.select(RecordRow.id).where(RecordRow.name == name, is_old).limit(_RECORDS_AT_ONCE)
        delete = sa.delete(RecordRow).where(RecordRow.name == name, RecordRow.id.in_(some.correlate(None)))
        while True:
            with runtime.database.write(urgent=True) as session:
                lock_records(session, name)
                deleted = session.connection().execute(delete).rowcount
            if deleted < _RECORDS_AT_ONCE or runtime.stopping.wait(_PAUSE_SECONDS):
                break


def merge_old_tallies(runtime: Runtime) -> None:
    """A model that learns row by row has thousands of versions a day, nearly all of them soon pruned."""
    is_stored = sa.exists().where(Version.name == TallyRow.name, Version.number == TallyRow.version)
    orphans = sa.select(TallyRow.name, TallyRow.version).where(TallyRow.version > 0, ~is_stored).distinct()
    versions: dict[str, list[int]] = {}
    with runtime.database.read() as session:
        for name, version in session.execute(orphans):
            versions.setdefault(name, []).append(version)
    for name, numbers in versions.items():
        for start in range(0, len(numbers), _VERSIONS_AT_ONCE):
            some = sa.and_(TallyRow.name == name, TallyRow.version.in_(numbers[start:][:_VERSIONS_AT_ONCE]))
            with runtime.database.write() as session:
                lock_records(session, name)
                merged = [
                    tally._replace(source=tally.source._replace(version=-tally.source.basis))
                    for tally in read_tallies(session, some)
                ]
                session.execute(sa.delete(TallyRow).where(some))
                add_tallies(session, merged)
