"""Bring the database up to this release, once, however many processes start together."""

import importlib
import sqlite3
import time
from pathlib import Path

import sqlalchemy as sa
import structlog
from sqlalchemy.orm import Session

import migrations
from app.db.database import Base, Database, lock
from app.errors import Problem, is_database_away

FOLDER = Path(migrations.__file__).parent
# File names begin with their revision, so that a current database is known without importing Alembic.
REVISIONS = sorted(file.name.partition("_")[0] for file in FOLDER.glob("versions/[0-9]*.py"))
log = structlog.get_logger()


def revision_of(session: Session) -> str | None:
    if not sa.inspect(session.connection()).has_table("alembic_version"):
        return None
    return session.execute(sa.text("SELECT version_num FROM alembic_version")).scalar()


def migrate(database: Database, patience: float = 0) -> bool:
    """Whether it changed the schema. Waits up to `patience` seconds for a database that is starting."""
    deadline = time.monotonic() + patience
    while True:
        try:
            with database.read() as session:
                current = _is_current(session)
            return not current and _upgrade(database)
        except sa.exc.OperationalError as error:
            if not is_database_away(error) or time.monotonic() >= deadline:
                raise
            log.warning("waiting_for_database", cause=str(error.orig))
            time.sleep(0.5)


def all_tables() -> sa.MetaData:
    for file in Path(__file__).parents[1].glob("*/tables.py"):
        importlib.import_module(f"app.{file.parent.name}.tables")
    importlib.import_module("app.http.idempotency")
    return Base.metadata


def _is_current(session: Session) -> bool:
    revision = revision_of(session)
    if revision is not None and revision not in REVISIONS:
        detail = (
            f"The database has schema {revision}, from a newer release; this one ends at {REVISIONS[-1]}. "
            "Nothing was changed. Run the newer release, or restore a backup made by this one."
        )
        raise Problem(503, "newer_database", detail)
    return revision == REVISIONS[-1]


def _upgrade(database: Database) -> bool:
    from alembic import command
    from alembic.config import Config

    with database.engine.connect().execution_options(writes=True) as connection:
        connection.detach()  # The pool must not reuse it with foreign keys off.
        if connection.dialect.name == "sqlite":
            _prepare_sqlite(connection)
        with Session(connection) as session, session.begin():
            lock(session, "migrations")
            if _is_current(session):
                return False
            config = Config(attributes={"connection": session.connection(), "metadata": Base.metadata})
            config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
            command.upgrade(config, "head")
            return True


def _prepare_sqlite(connection: sa.Connection) -> None:
    """No such pragma works in a transaction. SQLite alters a table by dropping it, which would cascade."""
    # Only a new database takes up `auto_vacuum`, with which it can shrink on a full disk.
    script = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = OFF"
    try:
        connection.connection.cursor().executescript(script)
    except sqlite3.OperationalError as error:
        # Two processes that switch to WAL together do not wait for each other: `migrate` tries again.
        raise sa.exc.OperationalError(script, None, error) from error
