"""What every request passes through: URL prefix, request id, key, size limit, errors, metrics and log.

It is one plain ASGI function, because it runs on each prediction.
"""

import asyncio
import itertools
import re
import secrets
from collections.abc import Awaitable, Callable, Mapping
from time import perf_counter

import structlog
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import as_problem
from app.http.bodies import is_upload
from app.http.limits import limited, too_large
from app.http.openapi import CONSOLE_ASSETS, DOCS_ASSETS
from app.process.logs import request_id
from app.settings import MEGABYTE, Settings

PROBES = frozenset({"/healthz", "/readyz", "/ping", "/v2/health/live", "/v2/health/ready"})
PUBLIC_PATHS = PROBES | {"/", "/docs", "/docs/oauth2-redirect", "/openapi.json"}
PUBLIC_FOLDERS = (f"{DOCS_ASSETS}/", f"{CONSOLE_ASSETS}/")
_PREDICTIONS = ("/predict", ":predict", "/infer", "/invocations")
_is_request_id = re.compile(rb"[\w.:=+/-]{1,128}").fullmatch
log = structlog.get_logger()


class Gateway:
    def __init__(
        self,
        settings: Settings,
        app: ASGIApp,
        lifespan: ASGIApp,
        authenticate: Callable[[dict[bytes, bytes]], object],
        count: Callable[[tuple[str, str, int, str], float], None],
    ) -> None:
        self._app, self._lifespan = app, lifespan
        self._authenticate, self._count = authenticate, count
        self._prefix = settings.url_prefix
        self._max_bytes = settings.max_request_mb * MEGABYTE
        self._unlogged = () if settings.log_predictions else _PREDICTIONS
        self._request_ids = itertools.count(secrets.randbits(95))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._lifespan(scope, receive, send)
        started, status = perf_counter(), 0
        path, headers = scope["path"], dict(scope["headers"])
        # A proxy may pass the prefix on or strip it.
        if self._prefix and f"{path}/".startswith(f"{self._prefix}/"):
            path = scope["path"] = path.removeprefix(self._prefix) or "/"
        identifier = headers.get(b"x-request-id")
        if identifier is None or not _is_request_id(identifier):
            identifier = b"%024x" % next(self._request_ids)
        request_id.set(identifier)

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", identifier)]
            return send(message)

        try:
            if path not in PUBLIC_PATHS and not path.startswith(PUBLIC_FOLDERS):
                scope["principal"] = self._authenticate(headers)
            await self._app(
                scope, receive if is_upload(path) else self._limit(headers, receive), send_with_id
            )
        except (Exception, asyncio.CancelledError) as error:  # Only the end of the drain cancels.
            problem = as_problem(error)
            if problem.needs_a_trace:
                log.exception("request_failed")
            if not status:
                await problem.response(path)(scope, receive, send_with_id)
            # The frames hold the body, in a cycle that would wait for the collector.
            error.__traceback__ = error.__context__ = error.__cause__ = None
        seconds = perf_counter() - started
        route = scope.get("template") or getattr(scope.get("route"), "path", "other")
        self._count((route, scope["method"], status, scope.get("model", "")), seconds)
        if status != 200 or not (route.endswith(self._unlogged) or path in PROBES):
            _log_request(scope, path, status, seconds)
        return None

    def _limit(self, headers: Mapping[bytes, bytes], receive: Receive) -> Receive:
        length = headers.get(b"content-length")
        if length is None:
            return limited(receive, self._max_bytes)
        if int(length) > self._max_bytes:
            raise too_large(self._max_bytes)
        return receive


def _log_request(scope: Scope, path: str, status: int, seconds: float) -> None:
    principal = scope.get("principal")
    log.info(
        "request",
        method=scope["method"],
        path=path,
        status=status,
        ms=round(seconds * 1000, 2),
        key=principal and principal.key_id,
    )
