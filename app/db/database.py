"""Transactions that behave alike on SQLite and Postgres."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from app.db.changes import Changes
from app.db.reserve import Reserve
from app.errors import Problem
from app.settings import MEGABYTE, Settings

SQLITE_FILE = "plainfit.db"
_SQLITE_BUSY_SECONDS = 30
# Past the size at which SQLite starts its log over, so that only a large write's space is given back.
_SQLITE_LOG_KEPT = 5 * MEGABYTE
# Without these, a call to a server that vanished waits for many minutes.
_POSTGRES_TIMEOUTS = {"connect_timeout": "3", "keepalives_idle": "5", "tcp_user_timeout": "10000"}
_BUMP = sa.text(
    "INSERT INTO topics (name, changes) VALUES (:name, 1) "
    "ON CONFLICT (name) DO UPDATE SET changes = topics.changes + 1 RETURNING changes"
)


def now() -> datetime:
    return datetime.now(UTC)


class UtcDateTime(sa.TypeDecorator[datetime]):
    """SQLite forgets the time zone, and Postgres answers in its own."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    @property
    def python_type(self) -> type:
        return datetime

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Base(DeclarativeBase):
    type_annotation_map: ClassVar = {datetime: UtcDateTime}
    metadata = sa.MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
        }
    )


class Topic(Base):
    __tablename__ = "topics"

    name: Mapped[str] = mapped_column(primary_key=True)
    changes: Mapped[int] = mapped_column(sa.BigInteger)


class Database:
    def __init__(self, settings: Settings) -> None:
        url = database_url(settings)
        self.engine = _create_engine(url)
        self._reserve = Reserve(Path(url.database or "")) if url.get_backend_name() == "sqlite" else None
        self._writer = self.engine.execution_options(writes=True)
        self.changes = Changes(self._read_counters)

    def read(self) -> Session:
        return Session(self.engine)

    @contextmanager
    def write(self, urgent: bool = False) -> Iterator[Session]:
        """A transaction that commits on leaving. On SQLite it holds the one write lock from its start.

        An `urgent` one deletes, stops or revokes something, and so must succeed on a full disk too.
        """
        with (
            self.room() if urgent else nullcontext(),
            Session(self._writer, expire_on_commit=False) as session,
            session.begin(),
        ):
            connection = session.connection()
            yield session
            session.flush()
            # Last and in order, so that writers hold a counter briefly and cannot deadlock on two.
            topics = sorted(session.info.get("topics", ()))
            counters = {name: session.scalar(_BUMP, {"name": name}) for name in topics}
            if self._reserve and not urgent:
                self._reserve.keep(connection)
        if counters:
            self.changes.deliver(counters)

    def room(self) -> AbstractContextManager[None]:
        """Frees the reserve for the length of the block if SQLite's disk is short."""
        return self._reserve.lent() if self._reserve else nullcontext()

    def _read_counters(self) -> dict[str, int]:
        with self.engine.connect() as connection:
            return {row.name: row.changes for row in connection.execute(sa.select(Topic.name, Topic.changes))}


def announce(session: Session, topic: str) -> None:
    """Tell the topic's subscribers, in every process, if this write commits."""
    session.info.setdefault("topics", set()).add(topic)


def lock(session: Session, name: str) -> None:
    """Keep out other writers that lock the same name, until this transaction ends."""
    if is_postgres(session):
        number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
        session.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.literal(number, sa.BigInteger))))


def shared_clock(session: Session) -> datetime:
    """Processes on several machines share only the database's clock."""
    if is_postgres(session):
        return session.execute(sa.select(sa.func.clock_timestamp(type_=UtcDateTime))).scalar_one()
    return now()


def is_postgres(session: Session) -> bool:
    return session.get_bind().dialect.name == "postgresql"


def database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / SQLITE_FILE))
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(settings.database_url.get_secret_value())
        # After a bare "@" the rest of a password is taken for the host, which error messages quote.
        if url.get_backend_name() in ("postgres", "postgresql") and "@" not in f"{url.host}{url.database}":
            return url.set(drivername="postgresql+psycopg", query={**_POSTGRES_TIMEOUTS, **url.query})
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
    detail = (
        "PLAINFIT_DATABASE_URL must look like postgresql://user:password@host/name or sqlite:///file. "
        'Write "@" in a password as %40.'
    )
    raise Problem(500, "invalid_database_url", detail)


def _create_engine(url: sa.URL) -> sa.Engine:
    sqlite = url.get_backend_name() == "sqlite"
    engine = sa.create_engine(
        url,
        # Behind a pooler, the next transaction may reach a server process that never saw the statement.
        connect_args={"timeout": _SQLITE_BUSY_SECONDS} if sqlite else {"prepare_threshold": None},
        # Whatever the server's default: a writer that has waited for a lock must see what its holder wrote.
        isolation_level=None if sqlite else "READ COMMITTED",
        pool_pre_ping=not sqlite,
        max_overflow=45 if sqlite else 10,
        hide_parameters=True,
        json_serializer=lambda value: msgspec.json.encode(value).decode(),
        json_deserializer=msgspec.json.decode,
    )
    if sqlite:
        sa.event.listen(engine, "connect", _configure_sqlite)
        sa.event.listen(engine, "begin", _begin_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # The driver's own BEGIN comes late, and not at all before DDL.
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute(f"PRAGMA journal_size_limit = {_SQLITE_LOG_KEPT}")
    # Some builds zero each page that they free, and a deletion then needs as much space as it gives back.
    connection.execute("PRAGMA secure_delete = FAST")
    connection.execute("PRAGMA temp_store = MEMORY")  # No folder but the database's need be writable.


def _begin_sqlite(connection: sa.Connection) -> None:
    # A transaction that reads first and takes the lock later fails at once when it meets another writer.
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN"
    )
