"""The files that were sent, kept so that they can be read again."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from app.datasets.dataset import Original
from app.datasets.storage import Storage, dataset_folder
from app.datasets.stored import refusing_deleted
from app.settings import MEGABYTE

# A bucket's files pass through memory whole.
_PIECE_MEGABYTES = 32


class Keeper:
    """Copies files into a dataset's folder, while they are being read."""

    def __init__(self, storage: Storage, dataset_id: str, paths: Sequence[Path]) -> None:
        self._storage, self._thread = storage, ThreadPoolExecutor(1)
        self._copies = [
            [
                self._thread.submit(
                    self._copy, path, start, f"{dataset_folder(dataset_id)}/original-{at}.{n}"
                )
                for n, start in enumerate(range(0, path.stat().st_size, _PIECE_MEGABYTES * MEGABYTE))
            ]
            for at, path in enumerate(paths)
        ]

    def finish(self) -> list[list[str]]:
        """The keys of each file's pieces."""
        return [[copy.result() for copy in copies] for copies in self._copies]

    def stop(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _copy(self, path: Path, start: int, key: str) -> str:
        with path.open("rb") as file, self._storage.create(key) as piece:
            file.seek(start)
            piece.writelines(file.read(MEGABYTE) for _ in range(_PIECE_MEGABYTES))
        return key


def fetch_file(storage: Storage, original: Original, path: Path) -> Path:
    with path.open("wb") as file, refusing_deleted():
        for source in map(storage.source, original.keys):
            if isinstance(source, bytes):
                file.write(source)
            else:
                with source.open("rb") as piece:
                    shutil.copyfileobj(piece, file)
    return path
