"""Work on files that a crash could leave behind, done so that the sweep can tell what is abandoned.

A claim is a scratch folder, locked by a living process. A dataset whose files are being written or
deleted also has a mark in the storage. Only marked files are ever swept, so a server that is pointed
at the wrong database destroys nothing.
"""

import fcntl
import os
import shutil
import uuid
from pathlib import Path
from typing import Self

from app.datasets.storage import Storage, dataset_folder
from app.settings import Settings

MARKS = "unfinished"


def scratch_root(settings: Settings) -> Path:
    return settings.data_dir.absolute() / "scratch"


class Claim:
    """A new id and its scratch folder, which is removed on leaving the block."""

    def __init__(self, settings: Settings) -> None:
        self.id = uuid.uuid4().hex
        self.folder = scratch_root(settings) / self.id
        self.folder.mkdir(parents=True)
        self._lock = os.open(self.folder, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        os.close(self._lock)


def is_abandoned(folder: Path) -> bool:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(descriptor)
    return True


def mark(storage: Storage, dataset_id: str) -> None:
    with storage.create(f"{MARKS}/{dataset_id}"):
        pass


def unmark(storage: Storage, dataset_id: str) -> None:
    storage.delete(f"{MARKS}/{dataset_id}")


def discard(storage: Storage, dataset_id: str) -> None:
    storage.delete_folder(dataset_folder(dataset_id))
    unmark(storage, dataset_id)
