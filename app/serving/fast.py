"""Every protocol's predictions, ahead of the router, whose work costs many times a prediction's.

A request is tried here under tight limits. One that passes them goes to a side process, and the real limits.
"""

import re
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

from starlette.types import ASGIApp, Receive, Scope, Send

from app.errors import Problem
from app.process.runtime import Runtime
from app.serving.answering import answer, answer_at_once, stream_answer
from app.serving.cache import ModelCache
from app.serving.inference import infer, stream_inference
from app.serving.invocations import stream_instances, stream_invocation
from app.serving.offloading import SideProcesses, read_parts
from app.serving.replies import JSON, Headers, Reply, off_the_loop
from app.serving.served import Served
from app.settings import MEGABYTE, Settings

PREDICT = "/v1/models/{ref}/predict"
INFER = "/v2/models/{name}/infer"
INFER_VERSION = "/v2/models/{name}/versions/{version}/infer"
INVOCATIONS = "/v1/models/{ref}/invocations"
ENDPOINT = "/endpoints/{ref}/invocations"
INSTANCES = "/v1/models/{ref}:predict"

# As reckoned beforehand, from the shortest that each part can be.
_SMALL_ANSWER_MB = 0.25
_TOO_LARGE = ("request_too_large", "too_many_cells", "answer_too_large")

Stream = Callable[[Served, bytes, Mapping[bytes, bytes], Settings], Reply]
Whole = Callable[[Served, bytes, Mapping[bytes, bytes], Settings], Awaitable[tuple[bytes, Headers]]]


class _Protocol(NamedTuple):
    whole: Whole
    stream: Stream


async def _predict(
    served: Served, body: bytes, _: Mapping[bytes, bytes], settings: Settings
) -> tuple[bytes, Headers]:
    return await answer(served, body, settings), [JSON]


def _in_a_thread(stream: Stream) -> _Protocol:
    def whole(*request: *tuple[Served, bytes, Mapping[bytes, bytes], Settings]) -> tuple[bytes, Headers]:
        reply = stream(*request)
        return reply.whole(), reply.headers

    return _Protocol(lambda *request: off_the_loop(whole, *request), stream)


_PROTOCOLS = {
    PREDICT: _Protocol(_predict, stream_answer),
    INFER: _Protocol(infer, stream_inference),
    INFER_VERSION: _Protocol(infer, stream_inference),
    INVOCATIONS: _in_a_thread(stream_invocation),
    ENDPOINT: _in_a_thread(stream_invocation),
    INSTANCES: _in_a_thread(stream_instances),
}
_PATHS = [(route, re.compile(re.sub(r"\{\w+}", "([^/]+)", route)).fullmatch) for route in _PROTOCOLS]


class FastPath:
    """The gateway has checked the key and the size of the body, and renders whatever is raised."""

    def __init__(self, runtime: Runtime, router: ASGIApp) -> None:
        self.router, self._settings = router, runtime.settings
        self._cache, self._sides = runtime.state(ModelCache), runtime.state(SideProcesses)
        self._loaded, self._max_rows = self._cache.by_ref.get, runtime.settings.max_predict_rows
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
        if (
            route is PREDICT
            and len(parts) == 1
            and (reply := answer_at_once(served, parts[0], self._max_rows))
        ):
            headers = [JSON, (b"content-length", b"%d" % len(reply))]
        elif small := await self._if_small(served, scope, parts):
            reply, headers = small
            headers.append((b"content-length", b"%d" % len(reply)))
        else:
            return await self._sides.read(scope, receive, send, parts, served)
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": reply})

    async def _if_small(
        self, served: Served, scope: Scope, parts: list[bytes]
    ) -> tuple[bytes, Headers] | None:
        if len(parts) > 1 or len(parts[0]) > served.small_body:
            return None
        tight = self._tight(served.small_body, served.small_cells)
        try:
            return await _PROTOCOLS[scope["template"]].whole(served, parts[0], dict(scope["headers"]), tight)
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
    served: Served, scope: Scope, body: bytes, send: Send, settings: Settings
) -> None:
    """In a side process, which has nothing else to do meanwhile."""
    reply = _PROTOCOLS[scope["template"]].stream(served, body, dict(scope["headers"]), settings)
    await send({"type": "http.response.start", "status": 200, "headers": reply.headers})
    for piece in reply.pieces:
        await send({"type": "http.response.body", "body": piece, "more_body": True})
    await send({"type": "http.response.body", "body": b""})
