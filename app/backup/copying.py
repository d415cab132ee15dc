"""A backup is a data folder of its own, so that backing up and restoring are the same copy."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.access.keys import TOPIC as KEYS
from app.datasets.dataset import Dataset
from app.datasets.records import dataset_of, unregister
from app.datasets.storage import Folder, Storage, dataset_folder, storage_of
from app.datasets.tables import DatasetRow
from app.db.database import SQLITE_FILE, Database, Topic, announce, is_postgres, lock
from app.db.migrate import REVISIONS, all_tables, migrate, revision_of
from app.errors import Problem
from app.registry.lookup import TOPIC as MODELS
from app.settings import Settings

# One version can be many megabytes. The rows of some tables are small, and come in millions.
_ROWS_AT_ONCE, _SMALL_ROWS_AT_ONCE = 20, 1000
_SMALL_ROWS = ("history", "records")


@dataclass(frozen=True)
class Copied:
    """How many rows each table had."""

    rows: dict[str, int]

    def __str__(self) -> str:
        counted = {"datasets": "datasets", "versions": "versions", "jobs": "jobs", "api_keys": "keys"}
        return ", ".join(f"{word}: {self.rows[table]}" for table, word in counted.items())


def back_up(settings: Settings, folder: Path) -> Copied:
    """The store as it stood at one moment. It is only read, and the service may go on running."""
    if folder.exists() and any(folder.iterdir()):
        raise Problem(409, "not_empty", f"{folder} is not empty. Name a new folder for the backup.")
    source = Database(settings)
    _require_this_release(source)
    folder.mkdir(parents=True, exist_ok=True)
    copy = Folder(folder.absolute())
    try:
        with _sqlite(tempfile.TemporaryDirectory(dir=folder)) as (database, file):
            with source.read() as snapshot, database.write() as session:
                copied = _copy_tables(snapshot, session)
            deleted = _copy_files(database, storage_of(settings), copy, source)
            database.engine.dispose()
            # The database comes last: a folder without it is plainly no backup.
            _copy_file(file, copy, f"{SQLITE_FILE}.partial")
        (folder / f"{SQLITE_FILE}.partial").rename(folder / SQLITE_FILE)
    except BaseException:
        shutil.rmtree(folder / "datasets", ignore_errors=True)
        (folder / f"{SQLITE_FILE}.partial").unlink(missing_ok=True)
        raise
    return Copied(copied.rows | {"datasets": copied.rows["datasets"] - deleted})


def restore(folder: Path, settings: Settings, target: Database) -> Copied:
    """Into a migrated, empty store. The backup is only read: an older one is migrated in a copy."""
    if not (folder / SQLITE_FILE).is_file():
        raise Problem(404, "no_backup", f"{folder} is no finished backup: it has no {SQLITE_FILE}.")
    with target.read() as session:
        _require_empty(session)
    if (folder / "datasets").resolve() == Path(
        settings.storage_url or settings.data_dir, "datasets"
    ).resolve():
        raise Problem(409, "same_folder", f"{folder} cannot be both the backup and the new store.")
    with _sqlite(tempfile.TemporaryDirectory(), copy_of=folder) as (source, _):
        # Files first, so that no row ever names a file that is not there.
        _copy_files(source, Folder(folder.absolute()), storage_of(settings), source)
        with source.read() as snapshot, target.write() as session:
            lock(session, "restore")
            _require_empty(session)
            announce(session, MODELS)
            announce(session, KEYS)
            return _copy_tables(snapshot, session)


@contextmanager
def _sqlite(
    scratch: tempfile.TemporaryDirectory[str], copy_of: Path | None = None
) -> Iterator[tuple[Database, Path]]:
    with scratch:
        # A data folder that was not shut down cleanly has its last commits in the log beside the file.
        for file in copy_of.glob(f"{SQLITE_FILE}*") if copy_of else ():
            shutil.copyfile(file, Path(scratch.name, file.name))
        database = Database(Settings.model_construct(data_dir=Path(scratch.name)))
        try:
            migrate(database)
            yield database, Path(scratch.name, SQLITE_FILE)
        finally:
            database.engine.dispose()


def _tables() -> list[sa.Table]:
    """Parents first. A topic's counter belongs to the processes that watch it, and stays behind."""
    return [table for table in all_tables().sorted_tables if table.name != Topic.__tablename__]


def _require_this_release(database: Database) -> None:
    url, revision = database.engine.url, None
    # Opening a SQLite file that is not there would make it.
    if url.get_backend_name() != "sqlite" or Path(url.database or "").is_file():
        with database.read() as session:
            revision = revision_of(session)
    if revision is None:
        detail = (
            "There is no database here. Set PLAINFIT_DATA_DIR or PLAINFIT_DATABASE_URL as the service has."
        )
        raise Problem(404, "no_database", detail)
    if revision != REVISIONS[-1]:
        detail = (
            f"The database has schema {revision}, and this release has {REVISIONS[-1]}. "
            "Back it up with the release that serves it."
        )
        raise Problem(409, "other_release", detail)


def _require_empty(session: Session) -> None:
    for table in _tables():
        if session.scalar(sa.select(sa.exists().select_from(table))):
            detail = f"The database already holds {table.name}. Restore into a new database or data folder."
            raise Problem(409, "not_empty", detail)


def _copy_tables(snapshot: Session, target: Session) -> Copied:
    if is_postgres(snapshot):
        snapshot.connection(execution_options={"isolation_level": "REPEATABLE READ"})
    counts = {}
    for table in _tables():
        at_once = _SMALL_ROWS_AT_ONCE if table.name in _SMALL_ROWS else _ROWS_AT_ONCE
        rows = snapshot.execute(table.select().execution_options(yield_per=at_once)).mappings()
        counts[table.name] = 0
        for batch in rows.partitions():
            target.execute(table.insert(), [dict(row) for row in batch])
            counts[table.name] += len(batch)
    return Copied(counts)


def _copy_files(listing: Database, source: Storage, target: Storage, live: Database) -> int:
    """The files of the datasets in `listing`. One that `live` has deleted since is dropped, and counted."""
    with listing.read() as session:
        datasets = [dataset_of(row) for row in session.scalars(sa.select(DatasetRow))]
    deleted, copied = 0, set[str]()
    for dataset in datasets:
        try:
            for key in (key for key in dataset.keys if key not in copied):
                _copy_file(source.source(key), target, key)
                copied.add(key)
        except FileNotFoundError as error:
            _require_deleted(live, dataset, error)
            with listing.write() as session:
                for folder in unregister(session, dataset):
                    target.delete_folder(dataset_folder(folder))
            deleted += 1
    return deleted


def _require_deleted(database: Database, dataset: Dataset, error: FileNotFoundError) -> None:
    with database.read() as session:
        if session.get(DatasetRow, dataset.id):
            detail = (
                f'A file of the dataset "{dataset.name}" ({dataset.id}) is missing. Check PLAINFIT_DATA_DIR '
                "and PLAINFIT_STORAGE_URL or, if the file is lost for good, delete that dataset."
            )
            raise Problem(409, "file_missing", detail) from error


def _copy_file(source: Path | bytes, target: Storage, key: str) -> None:
    if isinstance(source, bytes):
        with target.create(key) as copy:
            copy.write(source)
    else:
        with source.open("rb") as original, target.create(key) as copy:
            shutil.copyfileobj(original, copy)
