"""Requests, with timeouts, and retries only where a second try cannot do the work twice."""

import itertools
import json
import random
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from plainfit_client.errors import Refused, Unreachable

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_PASSING_FAULTS = (502, 503, 504)
_LONGEST_PAUSE = 30.0


def path_of(*segments: object) -> str:
    """A name stays one segment, whatever it holds."""
    return "/v1/" + "/".join(quote(str(segment), safe="@").replace(".", "%2E") for segment in segments)


class Transport:
    def __init__(self, url: str, key: str | None, timeout: float, retries: int) -> None:
        self.http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5)),
        )
        self._retries = retries

    def get(self, path: str, **params: Any) -> Any:
        return self.send("GET", path, safe=True, params=params).json()

    def pages(self, path: str, position: str = "cursor", **params: Any) -> Iterator[Any]:
        params = {name: value for name, value in params.items() if value is not None}
        while True:
            page = self.get(path, **params)
            yield from page["items"]
            if page["next"] is None:
                return
            params[position] = page["next"]

    def ask(self, path: str, body: dict[str, Any], method: str = "POST") -> Any:
        """A request that gives the same result however often it is sent."""
        return self.send(method, path, safe=True, content=encode(body)).json()

    def once(self, path: str, body: dict[str, Any], key: str | None = None) -> Any:
        """A request that the service counts once, by its key."""
        headers = {"Idempotency-Key": key or uuid.uuid4().hex}
        return self.send("POST", path, safe=True, content=encode(body), headers=headers).json()

    def save(self, path: str, file: Path, **params: Any) -> None:
        response = self.send("GET", path, safe=True, stream=True, params=params)
        with closing(response), _translated(response.request), file.open("wb") as output:
            output.writelines(response.iter_bytes())

    def send(
        self, method: str, path: str, *, safe: bool = False, stream: bool = False, **parts: Any
    ) -> httpx.Response:
        for attempt in itertools.count():
            request, last = self.http.build_request(method, path, **parts), attempt >= self._retries
            pause = 0.25 * 2**attempt * random.uniform(1, 1.5)
            with _translated(request):
                try:
                    response = self.http.send(request, stream=stream)
                except httpx.TransportError as error:
                    if last or not (safe or isinstance(error, _NEVER_SENT)):
                        raise
                else:
                    if response.is_success:
                        return response
                    response.read()
                    # A 429 is refused before any work.
                    if last or not (
                        response.status_code == 429 or (safe and response.status_code in _PASSING_FAULTS)
                    ):
                        raise _refusal(response)
                    asked = response.headers.get("Retry-After", "")
                    pause = int(asked) if asked.isdigit() else pause
            time.sleep(min(pause, _LONGEST_PAUSE))
        raise AssertionError("the last attempt returns or raises")


@contextmanager
def _translated(request: httpx.Request) -> Iterator[None]:
    try:
        yield
    except httpx.TransportError as error:
        place = request.url.copy_with(userinfo=b"", query=None)
        raise Unreachable(f"{request.method} {place} got no answer: {error!r}.") from error


def _refusal(response: httpx.Response) -> Refused:
    if response.headers.get("content-type", "").startswith("application/problem+json"):
        problem = response.json()
        return Refused(
            problem["detail"], response.status_code, problem["code"], problem["errors"], problem.get("remedy")
        )
    return Refused(
        f"{response.status_code} {response.reason_phrase}: {response.text[:200]}", response.status_code
    )


def encode(body: object) -> bytes:
    return json.dumps(body, allow_nan=False, separators=(",", ":"), default=_unwrapped).encode()


def _unwrapped(value: Any) -> Any:
    """NumPy's scalars and arrays, and a frame's `columns`."""
    for method in ("tolist", "to_list"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")
