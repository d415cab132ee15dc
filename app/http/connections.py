"""uvicorn's HTTP protocol, with an answer's head and body sent together once the loop's turn is over.

That halves the system calls of a small answer, and the requests of one turn are worked on back to back,
while their code is still in the processor's cache. It also does two things that uvicorn does not: it limits a
request's head and trailers, and it keeps the body of a request that offers to upgrade.
"""

import asyncio
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from app.errors import Problem

MOST_HEAD_BYTES = 65_536
# From this size on nothing is held back, so that a slow reader still pauses a streamed answer.
_MOST_HELD = 16_384


class GatheringProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._writes = _GatheredWrites(transport, self.loop)
        self._long_head: tuple[object, int] = (None, 0)
        super().connection_made(cast(asyncio.Transport, self._writes))

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        size = len(data)
        while data and not self._writes.is_closing():
            try:
                self.parser.feed_data(data)
                data = b""
            except httptools.HttpParserUpgrade as upgrade:
                data = self._decline_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")
        if self.cycle is None or self.cycle.scope is not self.scope or self.cycle.more_body:
            self._count_outside_body(size)
        return None

    def on_body(self, body: bytes) -> None:
        self._long_head = (None, 0)
        cycle: Any = self.cycle
        if self.parser.should_upgrade() or cycle.response_complete:
            return
        if cycle.body:
            cycle.body = bytearray(cycle.body) if isinstance(cycle.body, bytes) else cycle.body
            HttpToolsProtocol.on_body(self, body)
        else:
            # uvicorn would copy a lone piece twice, and stop reading until it is taken.
            cycle.body = body
            cycle.message_event.set()

    def eof_received(self) -> None:
        """A client may close its half and still read. The loop closes ours next, without asking."""
        self._writes.flush()

    def _should_upgrade(self) -> bool:
        """Keeps uvicorn from starting the request, since the parser is about to skip its body."""
        return True

    def _decline_upgrade(self) -> bytes:
        """The head again, without its offer, for a new parser. Java and `curl --http2` offer h2c unasked."""
        if self.scope["method"] == "CONNECT":  # It would be taken for an upgrade again.
            self.send_400_response("This is not a proxy.")
            return b""
        start = b"%b %b HTTP/%b\r\n" % (
            self.parser.get_method(),
            self.url,
            self.scope["http_version"].encode(),
        )
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        return start + b"".join(b"%b: %b\r\n" % one for one in self.headers if one[0] != b"upgrade") + b"\r\n"

    def _count_outside_body(self, size: int) -> None:
        # The read in which a head or the trailers begin is left out: most of it may be the body before.
        scope, counted = self._long_head
        counted = counted + size if scope is self.scope else 0
        self._long_head = (self.scope, counted)
        if counted <= MOST_HEAD_BYTES:
            return
        if self.cycle is None or self.cycle.scope is not self.scope or not self.cycle.response_started:
            detail = f"The URL and headers, or the trailers, pass {MOST_HEAD_BYTES:,} bytes. Shorten them."
            refusal = Problem(431, "head_too_large", detail, headers={"Connection": "close"}).response("")
            head = b"".join(b"%b: %b\r\n" % header for header in refusal.raw_headers)
            self._writes.write(b"%b%b\r\n%b" % (STATUS_LINE[431], head, bytes(refusal.body)))
        self._writes.close()


class _GatheredWrites:
    """A transport that is the given one in all but writing."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._soon, self._held = transport, loop.call_soon, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if len(self._held) + len(data) > _MOST_HELD:
            self.flush()
            self._transport.write(data)
            return
        if not self._held:
            self._soon(self.flush)
        self._held += data

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)
