"""Where the files of datasets live: a folder, or a bucket."""

import errno
import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Protocol

from app.errors import StorageRefused
from app.settings import Settings

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_REFUSALS = {
    "NoSuchBucket": "The object store has no such bucket. Create it, or correct PLAINFIT_STORAGE_URL.",
    "401 Unauthorized|403 Forbidden|ExpiredToken": (
        "The object store refuses the server's credentials. Check the AWS_* variables, "
        "and that they may list, read, write and delete in the bucket."
    ),
}


class Storage(Protocol):
    """Small and picklable. A key is a relative path."""

    def create(self, key: str) -> AbstractContextManager[IO[bytes]]:
        """A new file, which is durable once the block is left."""

    def source(self, key: str) -> Path | bytes:
        """What polars can read the file from. Raises FileNotFoundError."""

    def written(self, folder: str) -> dict[str, float]:
        """The names of a folder's files, and when each was written, in seconds since 1970."""

    def delete(self, key: str) -> None:
        """Remove a file, if it is there."""

    def delete_folder(self, folder: str) -> None:
        """Remove a folder's files, if there are any."""


def storage_of(settings: Settings) -> Storage:
    url = settings.storage_url or str(settings.data_dir)
    return Bucket(url) if url.startswith("s3://") else Folder(Path(url.removeprefix("file://")).absolute())


def dataset_folder(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


def part_key(dataset_id: str, part: int) -> str:
    return f"{dataset_folder(dataset_id)}/{part:06}.parquet"


@dataclass(frozen=True)
class Folder:
    root: Path

    @contextmanager
    def create(self, key: str) -> Iterator[IO[bytes]]:
        path = self.root / key
        new_folders = [folder for folder in path.parents if not folder.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        for entry in (path, *new_folders):
            _sync_folder(entry.parent)

    def source(self, key: str) -> Path:
        return (self.root / key).resolve(strict=True)

    def written(self, folder: str) -> dict[str, float]:
        times = {}
        for path in (self.root / folder).glob("*"):
            with suppress(FileNotFoundError):
                times[path.name] = path.stat().st_mtime
        return times

    def delete(self, key: str) -> None:
        (self.root / key).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.root / folder)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class Bucket:
    """Each process takes the endpoint and the credentials from its own `AWS_*` variables."""

    url: str

    @contextmanager
    def create(self, key: str) -> Iterator[IO[bytes]]:
        buffer = io.BytesIO()
        yield buffer
        with self._reaching() as store:
            store.put(key, buffer.getvalue())

    def source(self, key: str) -> bytes:
        with self._reaching() as store:
            return bytes(store.get(key).bytes())

    def written(self, folder: str) -> dict[str, float]:
        with self._reaching() as store:
            files = store.list(folder).collect()
        return {file["path"].rpartition("/")[2]: file["last_modified"].timestamp() for file in files}

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError), self._reaching() as store:
            store.delete(key)

    def delete_folder(self, folder: str) -> None:
        for name in self.written(folder):
            self.delete(f"{folder}/{name}")

    @contextmanager
    def _reaching(self) -> Iterator["ObjectStore"]:
        from obstore.exceptions import BaseError

        try:
            yield _store(self.url)
        except (BaseError, FileNotFoundError) as error:
            # obstore's types do not tell: a missing bucket is a missing file, and any failed listing generic.
            for sign, detail in _REFUSALS.items():
                if re.search(sign, str(error)):
                    refusal = StorageRefused(detail)
                    refusal.add_note(str(error))  # Unlike a cause, a note reaches another process.
                    raise refusal from None
            if isinstance(error, FileNotFoundError):
                raise
            raise OSError(errno.EREMOTE, str(error)) from error


@cache
def _store(url: str) -> "ObjectStore":
    from obstore.store import from_url

    return from_url(url)
