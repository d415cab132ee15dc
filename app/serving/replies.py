"""Where rows become an answer, on every protocol: piece by piece, so that no answer need be held whole."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar, TypeVarTuple

import msgspec

from app.http.limits import check_answer
from app.serving.served import Served
from app.settings import MEGABYTE, Settings
from models.prediction.predictions import Options, Predictions
from models.prediction.reading import Reading

Headers = list[tuple[bytes, bytes]]
Blocks = Iterator[tuple[Reading, Predictions]]
JSON = (b"content-type", b"application/json")
PIECE_BYTES = MEGABYTE
# An answer up to this size is sent whole, with its length.
WHOLE_BYTES = 4 * MEGABYTE
_encode = msgspec.json.Encoder().encode
Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")
# A body up to this size is parsed on the event loop.
SMALL_BODY = 16_384
# Apart from the routes' threads, all of which may be waiting for a database that is away.
_threads = ThreadPoolExecutor(8, thread_name_prefix="predict")


@dataclass(frozen=True, slots=True)
class Reply:
    headers: Headers
    pieces: Iterable[bytes]

    def whole(self) -> bytes:
        return b"".join(self.pieces)


def reply(
    served: Served,
    reading: Reading,
    options: Options,
    settings: Settings,
    row_bytes: int,
    write: Callable[[Blocks], Reply],
) -> Reply:
    """`write` is a protocol's form for the predictions. It takes at least `row_bytes` for a row."""
    check_answer(len(reading.rows) * row_bytes, settings)
    scored = 0

    def blocks() -> Blocks:
        nonlocal scored
        for block, predictions in served.predictor.predictions(reading, options):
            scored += len(block.rows)
            yield block, predictions

    def pieces() -> Iterator[bytes]:
        size = 0
        for piece in written.pieces:
            if size <= WHOLE_BYTES < size + len(piece) and scored < len(reading.rows):
                # The status leaves with this piece, so a row that overflows must be refused first.
                for _ in served.predictor.predictions(reading, options):
                    pass
            size += len(piece)
            yield piece

    written = write(blocks())
    return Reply(written.headers, pieces())


def json_list(blocks: Iterable[Sequence[Any]], item_bytes: int) -> Iterator[bytes]:
    """One list of all the blocks' items, in pieces of about `PIECE_BYTES`."""
    step, opening = max(1, PIECE_BYTES // item_bytes), b"["
    for block in blocks:
        for start in range(0, len(block), step):
            yield opening + memoryview(_encode(block[start : start + step]))[1:-1]
            opening = b","
    yield b"[]" if opening == b"[" else b"]"


async def off_the_loop(work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    return await asyncio.get_running_loop().run_in_executor(_threads, work, *arguments)
