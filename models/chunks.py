"""A fit is a map-reduce over chunks of rows: this is the seam, and its form on one machine."""

from __future__ import annotations

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

Chunk = TypeVar("Chunk")
Chunk_co = TypeVar("Chunk_co", covariant=True)
Mapped = TypeVar("Mapped")
Summary = TypeVar("Summary")

CHUNK_ROWS = 65_536
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Chunks(Protocol[Chunk_co]):
    """One or more chunks, any of which may hold no rows.

    The functions given must be pure, and close over plain data only: they may run on several
    threads at once, or on another machine.
    """

    def map(self, transform: Callable[[Chunk_co], Mapped]) -> Chunks[Mapped]:
        """Lazily: `transform` runs again on every pass, unless the result is cached."""

    def cache(self) -> Chunks[Chunk_co]:
        """Keep chunks between passes, as far as memory allows. Each must have `nbytes`."""

    def map_reduce(
        self, summarise: Callable[[Chunk_co], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """One pass. Neighbours are merged pairwise, in an order that no thread's timing changes."""

    def __iter__(self) -> Iterator[Chunk_co]:
        """The chunks themselves, in row order, for learners that go row by row."""


# Sets a chunk aside outside memory, and gives what brings it back; or None, where it cannot.
Overflow = Callable[[Any], Callable[[], Any] | None]


class Allowance:
    """The bytes that the caches of one fit may hold between them. Each cache gets an overflow of its own."""

    def __init__(self, size: float, new_overflow: Callable[[], Overflow] | None = None) -> None:
        self._left, self.new_overflow = size, new_overflow
        self._lock = threading.RLock()

    def take(self, size: int) -> bool:
        with self._lock:
            granted = size <= self._left
            self._left -= size * granted
            return granted

    def give_back(self, size: int) -> None:
        with self._lock:
            self._left += size


class _Kept:
    def __init__(self, load: Callable[[], Any], allowance: Allowance, overflow: Overflow | None) -> None:
        self._load, self._allowance, self._overflow, self._is_kept = load, allowance, overflow, False

    def __call__(self) -> Any:
        if self._is_kept:
            return self._load()
        chunk = self._load()
        # The loader is let go, and with it any earlier cache that served only this one.
        if self._allowance.take(chunk.nbytes):
            self._load, self._is_kept = lambda: chunk, True
            weakref.finalize(self, self._allowance.give_back, chunk.nbytes)
        elif self._overflow and (recall := self._overflow(chunk)):
            self._load, self._is_kept = recall, True
        return chunk


class LocalChunks(Chunks[Chunk]):
    """Chunks that are loaded on demand and summarised on this machine's threads.

    >>> LocalChunks.of([[1, 2], [3]]).map_reduce(sum, lambda left, right: left + right)
    6
    """

    def __init__(self, loaders: Sequence[Callable[[], Chunk]], allowance: Allowance) -> None:
        self._loaders, self._allowance = loaders, allowance

    @classmethod
    def of(cls, chunks: Sequence[Chunk]) -> LocalChunks[Chunk]:
        return cls([partial(chunks.__getitem__, at) for at in range(len(chunks))], Allowance(float("inf")))

    def map(self, transform: Callable[[Chunk], Mapped]) -> Chunks[Mapped]:
        return LocalChunks([partial(_then, load, transform) for load in self._loaders], self._allowance)

    def cache(self) -> Chunks[Chunk]:
        allowance = self._allowance
        overflow = allowance.new_overflow() if allowance.new_overflow else None
        return LocalChunks([_Kept(load, allowance, overflow) for load in self._loaders], allowance)

    def map_reduce(
        self, summarise: Callable[[Chunk], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        return merge_pairwise(on_threads([partial(_then, load, summarise) for load in self._loaders]), merge)

    def __iter__(self) -> Iterator[Chunk]:
        return (load() for load in self._loaders)


def _then(load: Callable[[], Chunk], transform: Callable[[Chunk], Mapped]) -> Mapped:
    return transform(load())


def merge_pairwise(summaries: Iterable[Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
    """Merge like a binary counter: rounding grows with the logarithm of the count, and so does memory."""
    pending: list[Summary] = []
    for count, summary in enumerate(summaries, start=1):
        pending.append(summary)
        for _ in range((count & -count).bit_length() - 1):
            pending[-2:] = [merge(*pending[-2:])]
    while len(pending) > 1:
        pending[-2:] = [merge(*pending[-2:])]
    return pending[0]


_thread = threading.local()


def on_threads(tasks: Sequence[Callable[[], Mapped]]) -> Iterator[Mapped]:
    """The tasks' results in order, from one thread a core, with BLAS held to one thread each.

    A task that itself calls this runs its own tasks in turn, so the cores are never oversubscribed.
    """
    if len(tasks) == 1 or THREADS == 1 or getattr(_thread, "pooled", False):
        yield from (task() for task in tasks)
        return
    running: deque[Future[Mapped]] = deque()
    with one_blas_thread():
        try:
            for task in tasks:
                running.append(_pool().submit(task))
                if len(running) > 2 * THREADS:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            wait([future for future in running if not future.cancel()])


@cache
def _pool() -> ThreadPoolExecutor:
    """Kept between passes: new threads often share one core for much of a short pass."""
    return ThreadPoolExecutor(THREADS, "fit", _mark)


def _mark() -> None:
    _thread.pooled = True


def one_blas_thread() -> AbstractContextManager[object]:
    """For small products, where BLAS's own threads cost more than they give."""
    limit: AbstractContextManager[object] = _blas().limit(limits=1, user_api="blas")
    return limit


@cache
def _blas() -> Any:
    # SciPy brings a BLAS of its own, which the controller finds only once it is loaded.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()
