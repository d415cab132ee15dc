"""The one place that sees every prediction. It counts them all, and records those that came with ids.

Counts wait in memory, and are added to the database every few seconds. Records are written before their
answers leave, in one transaction for all the requests that have gathered during the one before.
"""

import asyncio
import random
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from itertools import islice

import numpy as np
import structlog

from app.db.database import now
from app.errors import DATABASE_TROUBLE
from app.process.runtime import Runtime
from app.records.store import save_records
from app.records.tallies import Source, Tally, add_tallies, lock_sources
from app.serving.seen import Seen, one_block
from app.serving.served import Served
from app.settings import MEGABYTE
from models.monitoring.traffic import Traffic

_FLUSH_SECONDS = 3
# Past this between two flushes, the busiest versions' requests are sampled. Their number stays exact.
_MOST_HELD = 6 * MEGABYTE
# A version that passed it alone is sampled from the start of the next turn, to hold about this much.
_HELD_IN_A_FLOOD = MEGABYTE
# So that neither the interpreter nor the database is held for long.
_REQUESTS_AT_ONCE, _TALLIES_AT_ONCE = 1024, 100
_RECORDING_SECONDS = 10
log = structlog.get_logger()


@dataclass(slots=True)
class _Pending:
    """One in `stride` of a version's requests is kept, at random."""

    rows: int = 0
    size: int = 0
    stride: int = 1
    kept: list[Seen] = field(default_factory=list)

    @property
    def kept_rows(self) -> int:
        return sum(seen.rows for seen in self.kept)

    def halve(self) -> None:
        self.kept = [seen for seen in self.kept if random.getrandbits(1)] or self.kept[:1]
        self.stride, self.size = 2 * self.stride, sum(seen.size for seen in self.kept)

    def traffic(self, served: Served) -> Traffic:
        weight, total = self.rows / self.kept_rows, Traffic()
        for start in range(0, len(self.kept), _REQUESTS_AT_ONCE):
            block = one_block(self.kept[start : start + _REQUESTS_AT_ONCE])
            is_last = start + _REQUESTS_AT_ONCE >= len(self.kept)
            rows = self.rows - total.rows if is_last else int(weight * len(block.rows))
            counted = served.counter.count(block.rows, block.said, rows)
            total = total.merge(counted) if start else counted
        return total


class Watcher:
    def __init__(self, runtime: Runtime) -> None:
        self._database = runtime.database
        self._pending: defaultdict[tuple[Served, int], _Pending] = defaultdict(_Pending)
        self._held, self._most_held = 0, _MOST_HELD
        self._unsaved: dict[tuple[Source, date], Traffic] = {}
        self._counted: list[tuple[Source, Traffic]] = []
        self._counting, self._flushing = threading.Lock(), threading.Lock()
        self._waiting: list[tuple[Seen, asyncio.Future[bool]]] = []
        self._recording: asyncio.Task[None] | None = None
        self._recorder = ThreadPoolExecutor(1, thread_name_prefix="record")
        runtime.start_thread(self._keep_flushing)

    def count(self, seen: Seen) -> None:
        """For a request without ids. It runs on each prediction, so the work is left for `flush`."""
        if not seen.rows:
            return
        with self._counting:
            if seen.traffic is not None:
                self._counted.append((seen.served.source(seen.trial), seen.traffic))
                return
            pending = self._pending[seen.served, seen.trial]
            pending.rows += seen.rows
            if random.random() * pending.stride < 1 or not pending.kept:
                pending.kept.append(seen)
                pending.size += seen.size
                self._held += seen.size
                if self._held > self._most_held:
                    self._thin()

    def _thin(self) -> None:
        mean = self._held / len(self._pending)
        for pending in self._pending.values():
            if pending.size >= mean and len(pending.kept) > 1:
                pending.halve()
        self._held = sum(pending.size for pending in self._pending.values())
        self._most_held = max(_MOST_HELD, self._held + _MOST_HELD // 8)

    def _keep_flushing(self, stopping: threading.Event) -> None:
        while not stopping.wait(_FLUSH_SECONDS):
            self.flush()

    def flush(self) -> None:
        """What the database cannot take now waits for the next time."""
        with self._flushing:
            with self._counting:
                pending, self._pending = self._pending, defaultdict(_Pending)
                for key, own in pending.items():
                    if own.rows and (whole := own.size * own.rows // own.kept_rows) > _MOST_HELD:
                        self._pending[key].stride = max(1, whole // _HELD_IN_A_FLOOD)
                counted, self._counted = self._counted, []
                self._held, self._most_held = 0, _MOST_HELD
            while pending:
                (served, trial), own = pending.popitem()
                try:
                    counted += [(served.source(trial), own.traffic(served))] if own.rows else []
                except Exception:
                    log.exception("not_counted", model=served.name, version=served.version)
            for source, traffic in counted:
                earlier = self._unsaved.get(place := (source, now().date()))
                self._unsaved[place] = earlier.merge(traffic) if earlier else traffic
            try:
                while self._unsaved:
                    self._save_some()
            except DATABASE_TROUBLE:
                pass
            except Exception:
                log.exception("not_counted")
                self._unsaved.clear()

    def _save_some(self) -> None:
        keys = list(islice(self._unsaved, _TALLIES_AT_ONCE))
        with self._database.write() as session:
            stored = lock_sources(session, [source for source, _ in keys])
            add_tallies(session, (Tally(*key, self._unsaved[key]) for key in keys if key[0] in stored))
            # A commit whose answer is lost may have taken effect: better to lose these than to double them.
            for key in keys:
                del self._unsaved[key]

    def record(self, seen: Seen) -> asyncio.Future[bool]:
        """For a request with ids, on the event loop. Comes true once its records and counts are durable."""
        loop = asyncio.get_running_loop()
        self._waiting.append((seen, recorded := loop.create_future()))
        if self._recording is None:
            self._recording = loop.create_task(self._record_waiting())
        return recorded

    async def _record_waiting(self) -> None:
        try:
            while self._waiting:
                group, self._waiting = self._waiting, []
                writing = self._recorder.submit(self.record_now, [seen for seen, _ in group])
                try:
                    results = await asyncio.wait_for(asyncio.wrap_future(writing), _RECORDING_SECONDS)
                except TimeoutError:
                    results = [False] * len(group)
                for (_, recorded), result in zip(group, results, strict=True):
                    if not recorded.done():
                        recorded.set_result(result)
        finally:
            self._recording = None

    def record_now(self, requests: Sequence[Seen]) -> list[bool]:
        """Whether each was recorded."""
        try:
            stored = self._save_records([seen for seen in requests if seen.rows])
        except DATABASE_TROUBLE as error:
            log.warning("not_recorded", requests=len(requests), cause=str(error))
        except Exception:
            log.exception("not_recorded", requests=len(requests))
        else:
            return [not seen.rows or (seen.served, seen.trial) in stored for seen in requests]
        return [not seen.rows for seen in requests]

    def _save_records(self, requests: Sequence[Seen]) -> set[tuple[Served, int]]:
        grouped: defaultdict[tuple[Served, int], list[Seen]] = defaultdict(list)
        for seen in requests:
            grouped[seen.served, seen.trial].append(seen)
        moment, prepared, stored = now(), [], set()
        for (served, trial), own in grouped.items():
            source, block = served.source(trial), one_block(own)
            traffic = served.counter.count(block.rows, block.said)
            prepared.append((served, source, block, block.records(served, source, moment), traffic))
        with self._database.write() as session:
            sources, tallies = lock_sources(session, [source for _, source, *_ in prepared]), []
            for served, source, block, records, traffic in prepared:
                if source in sources:
                    if not all(is_new := save_records(session, source.name, records)):
                        new = block.take(np.flatnonzero(is_new))
                        traffic = served.counter.count(new.rows, new.said)
                    tallies.append(Tally(source, moment.date(), traffic))
                    stored.add((served, source.trial))
            add_tallies(session, tallies)
        return stored
