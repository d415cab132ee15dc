"""Counts of requests and their latency, in plain lists: a locked counter would cost as much as a prediction.

Several HTTP processes share their counts through one small file each. prometheus-client's own files are
memory-mapped, and writing to one on a full disk kills the process.
"""

import secrets
import threading
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from app.process.runtime import Runtime

BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0)
_SHARE_SECONDS = 1


class Labels(NamedTuple):
    route: str
    method: str
    status: int
    model: str


# The count in each bucket, the count past the last, then the sum of seconds.
Tally = list[float]


class Traffic:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tallies: dict[tuple[str, str, int, str], Tally] = {}
        self._file: Path | None = None
        self._shared = b""
        self._writing = threading.Lock()

    def count(self, labels: tuple[str, str, int, str], seconds: float) -> None:
        """Only the event loop calls this."""
        tally = self._tallies.get(labels)
        if tally is None:
            tally = self._tallies[labels] = [0] * (len(BUCKETS) + 2)
        tally[bisect_left(BUCKETS, seconds)] += 1
        tally[-1] += seconds

    def share_through(self, folder: Path) -> None:
        self._file = folder / f"{secrets.token_hex(8)}.json"
        self._runtime.start_thread(self._keep_sharing)

    def tallies(self) -> list[tuple[Labels, Tally]]:
        """Of every process that shares the folder, dead ones too, so that no total ever falls."""
        documents = [self._share()]
        if self._file:
            documents += [
                file.read_bytes() for file in self._file.parent.glob("*.json") if file != self._file
            ]
        decoder = msgspec.json.Decoder(list[tuple[Labels, Tally]])
        return [entry for document in documents for entry in decoder.decode(document)]

    def _keep_sharing(self, stopping: threading.Event) -> None:
        while not stopping.wait(_SHARE_SECONDS):
            self._share()

    def _share(self) -> bytes:
        with self._writing:
            document = msgspec.json.encode(list(self._tallies.copy().items()))
            if self._file and document != self._shared:
                # On a full disk the others see older counts, until there is room.
                with suppress(OSError):
                    draft = self._file.with_suffix(".draft")
                    draft.write_bytes(document)
                    draft.replace(self._file)
                    self._shared = document
            return document
