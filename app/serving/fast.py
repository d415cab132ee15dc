"""Every protocol's predictions, ahead of the router, whose work costs many times a prediction's.

A request is tried here under tight limits. One that passes them goes to a side process, and the real limits.
"""

import re
import threading
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from starlette.types import ASGIApp, Receive, Scope, Send

from app.errors import DATABASE_TROUBLE, Problem
from app.process.runtime import Runtime
from app.serving.answering import MOST_BYTES_AT_ONCE, answer_as, answer_at_once, as_json, stream_answer
from app.serving.arrow.media import QUERY, is_arrow, wants_arrow
from app.serving.arrow.protocol import answer_arrow, first_arrow_id, stream_arrow
from app.serving.cache import ModelCache
from app.serving.canary import first_id, goes_to_canary
from app.serving.inference import infer, inference_json, stream_inference
from app.serving.invocations import stream_instances, stream_invocation, without_nan
from app.serving.offloading import SideProcesses, read_parts
from app.serving.replies import JSON, SMALL_BODY, Headers, Reply, off_the_loop
from app.serving.seen import Seen
from app.serving.served import Served
from app.serving.watching import Watcher
from app.settings import MEGABYTE, Settings
from models.monitoring.traffic import Traffic

PREDICT = "/v1/models/{ref}/predict"
INFER = "/v2/models/{name}/infer"
INFER_VERSION = "/v2/models/{name}/versions/{version}/infer"
INVOCATIONS = "/v1/models/{ref}/invocations"
ENDPOINT = "/endpoints/{ref}/invocations"
INSTANCES = "/v1/models/{ref}:predict"

# As reckoned beforehand, from the shortest that each part can be.
_SMALL_ANSWER_MB = 0.25
_TOO_LARGE = ("request_too_large", "too_many_cells", "answer_too_large")

# The version, the body, the headers, the limits, and what is to be filled for the `Watcher`.
_Request = tuple[Served, bytes, Mapping[bytes, bytes], Settings, Seen]
Stream = Callable[[*_Request], Reply]
Whole = Callable[[*_Request], Awaitable[tuple[bytes, Headers]]]


class _Protocol(NamedTuple):
    whole: Whole
    stream: Stream
    # The part of a body that is JSON.
    json: Callable[[bytes, Mapping[bytes, bytes], Settings], bytes] = lambda body, *_: body


def _in_a_thread(stream: Stream) -> _Protocol:
    def whole(*request: *_Request) -> tuple[bytes, Headers]:
        return stream(*request).with_headers()

    return _Protocol(
        lambda *request: off_the_loop(whole, *request), stream, lambda body, *_: without_nan(body)
    )


_JSON = _Protocol(lambda served, body, _, *rest: answer_as(as_json, served, body, *rest), stream_answer)
_ARROW = _Protocol(answer_arrow, stream_arrow)
_PROTOCOLS = {
    PREDICT: _JSON,
    INFER: _Protocol(infer, stream_inference, inference_json),
    INFER_VERSION: _Protocol(infer, stream_inference, inference_json),
    INVOCATIONS: _in_a_thread(stream_invocation),
    ENDPOINT: _in_a_thread(stream_invocation),
    INSTANCES: _in_a_thread(stream_instances),
}
_PATHS = [(route, re.compile(re.sub(r"\{\w+}", "([^/]+)", route)).fullmatch) for route in _PROTOCOLS]


def _protocol_of(scope: Scope) -> tuple[_Protocol, dict[bytes, bytes]]:
    """And the headers to give it."""
    headers = dict(scope["headers"])
    if scope["template"] == PREDICT and (
        is_arrow(headers.get(b"content-type")) or wants_arrow(headers.get(b"accept"))
    ):
        return _ARROW, headers | {QUERY: scope["query_string"]}
    return _PROTOCOLS[scope["template"]], headers


def _is_counted(seen: Seen, headers: Mapping[bytes, bytes]) -> bool:
    """Rows with ids count as they are recorded."""
    return seen.ids is None and headers.get(b"plainfit-monitor", b"").lower() != b"off"


class FastPath:
    """The gateway has checked the key and the size of the body, and renders whatever is raised."""

    def __init__(self, runtime: Runtime, router: ASGIApp) -> None:
        self.router, self._settings = router, runtime.settings
        self._cache, self._sides = runtime.state(ModelCache), runtime.state(SideProcesses)
        self._loaded, self._max_rows = self._cache.by_ref.get, self._settings.max_predict_rows
        self._max_cells = self._settings.max_predict_cells
        self._canaries, self._watcher = self._cache.canaries, runtime.state(Watcher)
        self._max_bytes = min(MOST_BYTES_AT_ONCE, runtime.settings.max_answer_mb * MEGABYTE)
        self._tight = lru_cache(maxsize=256)(self._tightened)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await self.router(scope, receive, send)
        for route, matches in _PATHS:  # noqa: B007
            if found := matches(scope["path"]):
                break
        else:
            return await self.router(scope, receive, send)
        scope["template"] = route
        ref = f"{found[1]}@{found[2]}" if route is INFER_VERSION else found[1]
        served = self._at_hand(scope, ref) or await self._load(scope, ref)
        parts = await read_parts(receive)
        if len(parts) > 1 and sum(map(len, parts)) <= served.small_body:
            parts = [b"".join(parts)]
        protocol, headers = _protocol_of(scope)
        seen = Seen(served)
        if ref in self._canaries:
            seen = await self._choose_side(ref, served, protocol, headers, parts)
        most_rows = min(self._max_rows, self._max_cells // (seen.served.width or 1))
        small: tuple[bytes, Headers] | None
        if (
            protocol is _JSON
            and len(parts) == 1
            and (reply := answer_at_once(seen.served, parts[0], most_rows, seen, self._max_bytes))
        ):
            small = reply, [JSON]
        else:
            small = await self._if_small(seen, protocol, headers, parts)
        if small and seen.ids is not None and not await self._watcher.record(seen):
            seen = Seen(seen.served, seen.trial, unrecorded=True)
            small = await self._if_small(seen, protocol, headers, parts)
        if not small:
            scope["trial"] = seen.trial
            return await self._sides.read(scope, receive, send, parts, seen.served)
        if _is_counted(seen, headers):
            self._watcher.count(seen)
        reply, sent = small
        sent.append((b"content-length", b"%d" % len(reply)))
        await send({"type": "http.response.start", "status": 200, "headers": sent})
        return await send({"type": "http.response.body", "body": reply})

    async def _choose_side(
        self, ref: str, main: Served, protocol: _Protocol, headers: Mapping[bytes, bytes], parts: list[bytes]
    ) -> Seen:
        """A canary that cannot be loaded leaves the request to the main version."""
        if (canary := self._canaries.get(ref)) is None:
            return Seen(main)
        has_arrow = protocol is _ARROW and is_arrow(headers.get(b"content-type"))

        def find_id() -> str | None:
            if has_arrow:
                return first_arrow_id(b"".join(parts), headers, self._settings)
            document = protocol.json(b"".join(parts), headers, self._settings)
            return first_id(document.removeprefix(BOM_UTF8))

        is_quick = len(parts) == 1 and len(parts[0]) <= SMALL_BODY and b"content-encoding" not in headers
        record_id = find_id() if is_quick and not has_arrow else await off_the_loop(find_id)
        if goes_to_canary(main.name, canary, record_id):
            with suppress(Problem, *DATABASE_TROUBLE):
                return Seen(await self._cache.get(f"{main.name}@{canary.version}"), canary.trial)
        return Seen(main, -canary.trial)

    async def _if_small(
        self, seen: Seen, protocol: _Protocol, headers: Mapping[bytes, bytes], parts: list[bytes]
    ) -> tuple[bytes, Headers] | None:
        served = seen.served
        if len(parts) > 1 or len(parts[0]) > served.small_body:
            return None
        tight = self._tight(served.small_body, served.small_cells)
        try:
            return await protocol.whole(served, parts[0], headers, tight, seen)
        except Problem as problem:
            if problem.code in _TOO_LARGE:
                return None
            raise

    def _tightened(self, body_bytes: int, cells: int) -> Settings:
        limits = {
            "max_request_mb": body_bytes / MEGABYTE,
            "max_predict_cells": cells,
            "max_answer_mb": _SMALL_ANSWER_MB,
        }
        tight = {name: min(limit, getattr(self._settings, name)) for name, limit in limits.items()}
        return self._settings.model_copy(update=tight)

    def _at_hand(self, scope: Scope, ref: str) -> Served | None:
        if (served := self._loaded(ref)) is not None:
            scope["principal"].require_model(served.name)
            scope["model"], served.used = served.name, True
        return served

    async def _load(self, scope: Scope, ref: str) -> Served:
        scope["principal"].require_model(ref.partition("@")[0])
        served = await self._cache.get(ref)
        scope["model"] = served.name
        return served


async def stream_prediction(
    served: Served, scope: Scope, body: bytes, send: Send, settings: Settings, watcher: Watcher
) -> None:
    """In a side process, which has nothing else to do meanwhile."""
    (_, stream, _), headers = _protocol_of(scope)
    reply = stream(served, body, headers, settings, seen := Seen(served, scope["trial"], traffic=Traffic()))
    if seen.ids is not None and not all(watcher.record_now([seen])):
        seen = Seen(served, seen.trial, unrecorded=True, traffic=Traffic())
        reply = stream(served, body, headers, settings, seen)
    await send({"type": "http.response.start", "status": 200, "headers": reply.headers})
    for piece in reply.pieces:
        await send({"type": "http.response.body", "body": piece, "more_body": True})
    await send({"type": "http.response.body", "body": b""})
    if _is_counted(seen, headers):
        watcher.count(seen)
        # This process may be stopped at any time, and the answer must not wait for the database.
        threading.Thread(target=watcher.flush, daemon=True).start()
