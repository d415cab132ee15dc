"""Chunks on a Dask cluster. Workers read their own; a fold brings back only summaries."""

from __future__ import annotations

import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cache
from typing import Any

from distributed import Client, Future, KilledWorker

from app.errors import Problem
from models.chunks import Chunk, Chunks, Mapped, Summary, merge_pairwise

_PATIENCE_SECONDS = 20
_TASKS_A_THREAD = 4

# Dask is only partly typed.
_Client = Any


@dataclass(frozen=True)
class _Recipe:
    """An object, because Dask would look for its own keys inside a tuple among a task's arguments."""

    steps: tuple[Callable[[Any], Any], ...]

    def __call__(self, value: Any) -> Any:
        for step in self.steps:
            value = step(value)
        return value


@dataclass(frozen=True)
class DaskChunks(Chunks[Chunk]):
    """Each chunk is a source put through `steps`. A source is a loader, or a chunk that a worker holds:
    Dask remembers how that was made, and makes it again if the worker dies."""

    client: _Client
    sources: Sequence[Any]
    steps: tuple[Callable[[Any], Any], ...]

    @classmethod
    def on(cls, scheduler: str, loaders: Sequence[Callable[[], Chunk]]) -> Chunks[Chunk]:
        return cls(_connect(scheduler), loaders, (_load,))

    def map(self, transform: Callable[[Chunk], Mapped]) -> Chunks[Mapped]:
        return DaskChunks(self.client, self.sources, (*self.steps, transform))

    def cache(self) -> Chunks[Chunk]:
        return DaskChunks(self.client, self._submit(self.sources), ())

    def map_reduce(
        self, summarise: Callable[[Chunk], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        # Merged here, in the order of a local fold, so that the result rounds alike.
        return merge_pairwise(self.map(summarise), merge)

    def __iter__(self) -> Iterator[Chunk]:
        """A batch is under way while the one before it is used, and no more, so memory stays flat."""
        size = _TASKS_A_THREAD * max(1, sum(self.client.nthreads().values()))
        batches: deque[list[Future[Chunk]]] = deque()
        for start in range(0, len(self.sources), size):
            batches.append(self._submit(self.sources[start : start + size]))
            if len(batches) > 1:
                yield from self._gather(batches.popleft())
        yield from self._gather(batches.pop())

    def _submit(self, sources: Sequence[Any]) -> list[Future[Chunk]]:
        batch = uuid.uuid4().hex
        keys = [f"plainfit-{batch}-{at}" for at in range(len(sources))]
        return list(self.client.map(_Recipe(self.steps), sources, key=keys))

    def _gather(self, futures: list[Future[Chunk]]) -> list[Chunk]:
        try:
            return list(self.client.gather(futures))
        except KilledWorker as error:
            detail = (
                "The same chunk ended several Dask workers. Give each worker more memory, or fewer threads."
            )
            raise Problem(503, "cluster_failed", detail) from error
        except CancelledError as error:
            raise Problem(
                503, "cluster_failed", "The Dask scheduler went away. Send the job again."
            ) from error


def _load(loader: Callable[[], Chunk]) -> Chunk:
    return loader()


@cache
def _client(scheduler: str) -> _Client:
    return Client(scheduler, timeout=_PATIENCE_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]


def _connect(scheduler: str) -> _Client:
    """A job process keeps its connection between jobs, unless the scheduler has gone away meanwhile."""
    try:
        if _client(scheduler).status != "running":
            _client(scheduler).close()
            _client.cache_clear()
        _client(scheduler).wait_for_workers(1, timeout=_PATIENCE_SECONDS)
    except OSError as error:
        detail = (
            f"No Dask worker answered within {_PATIENCE_SECONDS} seconds. "
            "Start the cluster, or check PLAINFIT_DASK_SCHEDULER."
        )
        raise Problem(503, "cluster_unreachable", detail) from error
    return _client(scheduler)
