"""The versions that this process has loaded, and the references that lead to them."""

import asyncio
import threading
from collections import OrderedDict
from typing import Annotated

import structlog
from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool

from app.errors import Problem, is_database_away
from app.process.runtime import Runtime, provided
from app.registry import lookup
from app.registry.refs import Ref, RefPath, parse_ref
from app.serving.served import Served
from app.settings import MEGABYTE

log = structlog.get_logger()


class ModelCache:
    """A hit is one look-up in `by_ref`, with no lock and no database call.

    A request takes its `Served` once, so it is answered wholly by that version, whatever moves meanwhile.
    """

    def __init__(self, runtime: Runtime) -> None:
        self.by_ref: dict[str, Served] = {}
        # Of the references in `by_ref` that have one.
        self.canaries: dict[str, lookup.Canary] = {}
        self.nbytes = 0
        self._database = runtime.database
        self._capacity = runtime.settings.model_cache_mb * MEGABYTE
        self._versions: OrderedDict[tuple[str, int], Served] = OrderedDict()
        self._loading: dict[str, asyncio.Future[Served]] = {}
        self._changing = threading.Lock()
        self._changes_followed = 0
        self._database.changes.subscribe(lookup.TOPIC, self._follow_changes)

    async def get(self, ref: str) -> Served:
        if (served := self.by_ref.get(ref)) is not None:
            served.used = True
            return served
        # Requests that miss together share one load, unless it began before a change that they may know of.
        key = f"{self._changes_followed}:{ref}"
        if key not in self._loading:
            self._loading[key] = asyncio.ensure_future(run_in_threadpool(self.load, ref))
            self._loading[key].add_done_callback(lambda _: self._loading.pop(key))
        return await asyncio.shield(self._loading[key])

    def load(self, ref: str) -> Served:
        """As `get`, for a caller that may block."""
        if (served := self.by_ref.get(ref)) is not None:
            served.used = True
            return served
        parsed, followed = parse_ref(ref), self._changes_followed
        served, canary = self._fetch(parsed)
        with self._changing:
            # A change followed during the fetch passed this reference by.
            if followed == self._changes_followed or self._resolve(parsed) == (served.version, canary):
                self._bind(ref, served)
                self._set_canary(ref, canary)
        return served

    def _fetch(self, ref: Ref) -> tuple[Served, lookup.Canary | None]:
        with self._database.read() as session:
            number, stored, basis, cuts, canary = lookup.load_to_serve(session, ref)
        return self._versions.get((ref.name, number)) or Served(ref.name, number, stored, basis, cuts), canary

    def _resolve(self, ref: Ref) -> tuple[int, lookup.Canary | None]:
        with self._database.read() as session:
            return lookup.resolve(session, ref), lookup.canaries_of(session).get(ref)

    def _set_canary(self, ref: str, canary: lookup.Canary | None) -> None:
        if canary and ref in self.by_ref:
            self.canaries[ref] = canary
        else:
            self.canaries.pop(ref, None)

    def _follow_changes(self) -> None:
        """While the database is away this raises and changes nothing, so what is loaded keeps answering."""
        with self._changing:
            self._changes_followed += 1
            if not self.by_ref:
                return
            with self._database.read() as session:
                aliases = lookup.aliases_of(session, {name for name, _ in self._versions})
                stored = lookup.still_stored(session, list(self._versions))
                canaries = lookup.canaries_of(session)
            for text, served in list(self.by_ref.items()):
                ref = parse_ref(text)
                number = ref.number if ref.alias is None else aliases.get(ref.name, {}).get(ref.alias)
                if number is not None and number != served.version:
                    self._move(text, ref)
                elif number is None or (ref.name, number) not in stored:
                    self._unbind(text)
                self._set_canary(text, canaries.get(ref))

    def _move(self, text: str, ref: Ref) -> None:
        try:
            served, _ = self._fetch(ref)
        except Exception as error:
            if is_database_away(error):
                raise
            if not isinstance(error, Problem):
                log.exception("version_not_loaded", ref=text)
            self._unbind(text)
        else:
            self._bind(text, served)

    def _bind(self, ref: str, served: Served) -> None:
        key = (served.name, served.version)
        if key not in self._versions:
            self._versions[key] = served
            self.nbytes += served.nbytes
        served, before = self._versions[key], self.by_ref.get(ref)
        served.refs.add(ref)
        self.by_ref[ref] = served
        if before is not None and before is not served:
            self._release(ref, before)
        self._make_room(served)

    def _unbind(self, ref: str) -> None:
        self.canaries.pop(ref, None)
        if (served := self.by_ref.pop(ref, None)) is not None:
            self._release(ref, served)

    def _release(self, ref: str, served: Served) -> None:
        served.refs.remove(ref)
        if not served.refs:
            del self._versions[served.name, served.version]
            self.nbytes -= served.nbytes

    def _make_room(self, newest: Served) -> None:
        """The oldest goes first, but one that was used since its last turn gets another. `newest` stays."""
        second_chances = len(self._versions)
        while self.nbytes > self._capacity and len(self._versions) > 1:
            key, served = next(iter(self._versions.items()))
            if served is newest or (served.used and second_chances > 0):
                served.used, second_chances = False, second_chances - 1
                self._versions.move_to_end(key)
            else:
                for ref in list(served.refs):
                    self._unbind(ref)


CacheDep = Annotated[ModelCache, provided(ModelCache)]


async def _served(request: Request, ref: RefPath, cache: CacheDep) -> Served:
    served = await cache.get(ref)
    request.scope["model"] = served.name
    return served


ServedDep = Annotated[Served, Depends(_served)]
