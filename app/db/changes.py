"""How a process learns that something it caches has changed: one counter per topic, in the database."""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping

import structlog

from app.errors import is_database_away

POLL_SECONDS = 0.2
log = structlog.get_logger()


class Changes:
    def __init__(self, read_counters: Callable[[], Mapping[str, int]]) -> None:
        self._read_counters = read_counters
        self._subscribers: defaultdict[str, list[Callable[[], None]]] = defaultdict(list)
        self._seen: dict[str, int] = {}
        self._delivering = threading.RLock()

    def subscribe(self, topic: str, callback: Callable[[], None]) -> None:
        self._subscribers[topic].append(callback)

    def deliver(self, counters: Mapping[str, int]) -> None:
        """Call the subscribers of each topic that has moved. After a failure the topic stays due."""
        with self._delivering:
            for topic, count in counters.items():
                # A counter can also fall, when the database is restored or fails over.
                if count == self._seen.get(topic):
                    continue
                try:
                    for callback in self._subscribers[topic]:
                        callback()
                except Exception as error:
                    if not is_database_away(error):
                        log.exception("subscriber_failed", topic=topic)
                else:
                    self._seen[topic] = count

    def poll(self) -> None:
        self.deliver(self._read_counters())

    def watch(self, stopping: threading.Event) -> None:
        reachable = True
        while not stopping.wait(POLL_SECONDS):
            try:
                self.poll()
            except Exception as error:
                if reachable:
                    log.warning("database_away", cause=str(error))
                reachable = False
            else:
                if not reachable:
                    log.info("database_back")
                reachable = True
