"""Disk space held back beside a SQLite database, because deleting a row is a write too.

The reserve is a file. It is as large as the database file must still grow to take in its write-ahead log,
and a little more for the log of a deletion. Ordinary writes are refused before they would use it up.
"""

import fcntl
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import cast

import sqlalchemy as sa

from app.errors import is_disk_full
from app.settings import MEGABYTE

_LEAST = MEGABYTE
_STEP = MEGABYTE // 4
# Freeing pages writes to the lists of pages, which take less than this share of them.
_LISTS_SHARE = 1 / 256
_PAGES_MOVED_AT_ONCE = 32
_READERS_AWAITED_SECONDS = 2


class Reserve:
    def __init__(self, database: Path) -> None:
        self._database = database
        self._file = database.with_name(f"reserve-for-{database.name}")

    def keep(self, connection: sa.Connection) -> None:
        """Before a commit: fails as SQLite does on a full disk, unless what it adds can be reserved."""
        wanted = self._wanted(cast(sqlite3.Connection, connection.connection.driver_connection))
        if wanted <= _size(self._file) <= wanted + _LEAST:
            return
        try:
            with self._opened() as descriptor:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _resize(descriptor, wanted)
        except BlockingIOError:
            # While it is lent, it is enough that it could be taken back.
            if self._free() < wanted + _LEAST:
                raise _sqlite_full() from None
        except OSError as error:
            # A file system that cannot set space aside goes without a reserve.
            if is_disk_full(error):
                raise _sqlite_full() from error

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Gives the space up for the length of the block, if the disk is short of it."""
        with ExitStack() as stack:
            short = False
            with suppress(OSError):
                descriptor = stack.enter_context(self._opened())
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                short = self._free() < _size(self._database) or not _can_grow(descriptor)
            if short:
                stack.enter_context(self._given_up(descriptor))
            else:
                stack.close()
            yield

    @contextmanager
    def _given_up(self, descriptor: int) -> Iterator[None]:
        os.ftruncate(descriptor, 0)
        with closing(sqlite3.connect(self._database, _READERS_AWAITED_SECONDS)) as connection:
            try:
                with suppress(sqlite3.Error):
                    _rewind_log(connection)
                yield
                with suppress(sqlite3.Error):
                    _shrink(connection)
            finally:
                # As much of it as there is room for.
                with suppress(OSError, sqlite3.Error):
                    for size in range(_STEP // 8, self._wanted(connection) + 1, _STEP // 8):
                        _resize(descriptor, size)

    def _wanted(self, connection: sqlite3.Connection) -> int:
        size = _pragma(connection, "page_count") * _pragma(connection, "page_size")
        owed = max(size - _size(self._database), 0)
        return _LEAST + round((owed + size * _LISTS_SHARE) / _STEP) * _STEP

    def _free(self) -> int:
        return shutil.disk_usage(self._database.parent).free

    @contextmanager
    def _opened(self) -> Iterator[int]:
        descriptor = os.open(self._file, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            yield descriptor
        finally:
            os.close(descriptor)


def _can_grow(descriptor: int) -> bool:
    """Whether there is room for a second reserve. A quota shows only to one who tries."""
    held = os.fstat(descriptor).st_size
    try:
        _resize(descriptor, held + max(held, _LEAST))
    except OSError as error:
        return not is_disk_full(error)
    os.ftruncate(descriptor, held)
    return True


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchall()[0][0])


def _rewind_log(connection: sqlite3.Connection) -> bool:
    """Has the next write reuse the log's space. False if a reader still needs it."""
    return not _pragma(connection, "wal_checkpoint(RESTART)")


def _shrink(connection: sqlite3.Connection) -> None:
    """Returns free pages to the disk, few enough at a time for the log to hold them."""
    can_shrink = _pragma(connection, "auto_vacuum")
    while _rewind_log(connection) and can_shrink and _pragma(connection, "freelist_count"):
        connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_MOVED_AT_ONCE})")
    _pragma(connection, "wal_checkpoint(TRUNCATE)")


def _resize(descriptor: int, size: int) -> None:
    if size < os.fstat(descriptor).st_size:
        os.ftruncate(descriptor, size)
    elif hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, 0, size)


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0


def _sqlite_full() -> sa.exc.OperationalError:
    full = sqlite3.OperationalError("the disk is full, but for the reserve")
    full.sqlite_errorname = "SQLITE_FULL"
    return sa.exc.OperationalError("COMMIT", None, full)
