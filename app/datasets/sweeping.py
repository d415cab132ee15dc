"""Removes the files that a crash left behind."""

import shutil
import time
from contextlib import suppress

from app.datasets.claims import MARKS, discard, is_abandoned, scratch_root, unmark
from app.datasets.records import is_in_use
from app.datasets.storage import storage_of
from app.process.runtime import Runtime

# A new claim is locked a moment after its folder is made.
_SECONDS_TO_LOCK = 1
_SPARE_SECONDS = 600


def sweep(runtime: Runtime) -> None:
    storage, now = storage_of(runtime.settings), time.time()
    abandoned = []
    for folder in scratch_root(runtime.settings).glob("*"):
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < now - _SECONDS_TO_LOCK and is_abandoned(folder):
                abandoned.append(folder)
    # Another machine's claims cannot be seen, but no work lasts longer than a job may.
    expired = now - runtime.settings.job_seconds - _SPARE_SECONDS
    for dataset_id, marked in storage.written(MARKS).items():
        if marked < expired or dataset_id in {folder.name for folder in abandoned}:
            with runtime.database.read() as session:
                exists = is_in_use(session, dataset_id)
            (unmark if exists else discard)(storage, dataset_id)
    for folder in abandoned:
        shutil.rmtree(folder, ignore_errors=True)
