"""uvicorn's HTTP protocol, with an answer's head and body sent together once the loop's turn is over.

That halves the system calls of a small answer, and the requests of one turn are worked on back to back,
while their code is still in the processor's cache.
"""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# From this size on nothing is held back, so that a slow reader still pauses a streamed answer.
_MOST_HELD = 16_384


class GatheringProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _GatheredWrites(transport, self.loop)))


class _GatheredWrites:
    """A transport that is the given one in all but writing."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._soon, self._held = transport, loop.call_soon, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if len(self._held) + len(data) > _MOST_HELD:
            self._flush()
            self._transport.write(data)
            return
        if not self._held:
            self._soon(self._flush)
        self._held += data

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)
