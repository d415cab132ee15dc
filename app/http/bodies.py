"""Request bodies: reading and unpacking them, and whether they are JSON at all."""

import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import Problem, is_mlflow_protocol
from app.http.limits import check_depth, check_unparsed, check_values, too_large
from app.settings import MEGABYTE, Settings

UPLOAD_PATH = "/v1/datasets"
_LARGE_BODY = 100_000


async def read_body(receive: Receive) -> bytes:
    parts: list[bytes] = []
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        parts.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(parts)


def inflate(body: bytes, encoding: bytes | None, settings: Settings) -> bytes:
    if encoding is None or encoding.lower() == b"identity":
        return body
    if encoding.lower() not in (b"gzip", b"deflate"):
        raise Problem(415, "unknown_encoding", "Content-Encoding must be gzip or deflate, or be left out.")
    most = int(settings.max_request_mb * MEGABYTE)
    # 32 more than the window's bits takes either header.
    stream = zlib.decompressobj(zlib.MAX_WBITS + 32)
    try:
        inflated = stream.decompress(body, most + 1)
    except zlib.error as error:
        raise Problem(400, "invalid_encoding", f"The body cannot be unpacked: {error}.") from None
    if len(inflated) > most:
        raise too_large(most)
    if not stream.eof:
        raise Problem(400, "invalid_encoding", "The body cannot be unpacked: it is cut short.")
    return inflated


def check_json(body: bytes, max_depth: int) -> None:
    """Python's own parser, which FastAPI uses, takes NaN, 1e999 and half a surrogate pair."""
    check_depth(body, max_depth)
    try:
        msgspec.json.decode(body)
    except ValueError as error:
        raise Problem(422, "invalid_json", f"The body is not valid JSON: {error}.{_hint(body)}") from error


def _hint(body: bytes) -> str:
    if body.startswith(b"\x1f\x8b"):
        return " Send it uncompressed."
    if body.startswith(b"\xff\xff\xff\xff"):
        return " Only /predict takes Arrow, with the Content-Type application/vnd.apache.arrow.stream."
    if body.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)):
        return " Save it as UTF-8, without a byte order mark."
    return " Send null for NaN and Infinity." if b"NaN" in body or b"Infinity" in body else ""


class JsonBodies:
    """Checks a JSON body before the router parses it, and reads it as JSON whatever its Content-Type.

    `curl -d` labels JSON as a form.
    """

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] not in ("POST", "PUT") or not _takes_json(scope["path"]):
            return await self.app(scope, receive, send)
        body = (await read_body(receive)).removeprefix(BOM_UTF8)
        if len(body) > _LARGE_BODY:
            await run_in_threadpool(self._check, scope["path"], body)
        elif body:
            self._check(scope["path"], body)
        headers = [header for header in scope["headers"] if header[0] != b"content-type"]
        scope["headers"] = [*headers, (b"content-type", b"application/json")]
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)

    def _check(self, path: str, body: bytes) -> None:
        settings = self._settings
        if path.endswith(("/learn", "/forget", "/outcomes")):
            check_unparsed(body, settings, 3)
        elif path.endswith("/import"):
            check_unparsed(body, settings)
        else:
            check_values(body, settings.max_request_values)
        check_json(body, settings.max_request_depth)


def is_upload(path: str) -> bool:
    """Whether the body is a file, which goes to disk under a limit of its own."""
    return path == UPLOAD_PATH or (path.endswith("/append") and path.startswith(f"{UPLOAD_PATH}/"))


def _takes_json(path: str) -> bool:
    return path.startswith("/v1/") and not is_upload(path.rstrip("/")) and not is_mlflow_protocol(path)
