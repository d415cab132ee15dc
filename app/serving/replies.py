"""Where rows become an answer, on every protocol: piece by piece, so that no answer need be held whole."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar, TypeVarTuple

import msgspec

from app.http.limits import check_answer
from app.records.rows import check_ids
from app.serving.seen import Seen
from app.serving.served import Served
from app.settings import MEGABYTE, Settings
from models.notices import Notice
from models.prediction.predictions import Options, Predictions
from models.prediction.reading import Reading

Headers = list[tuple[bytes, bytes]]
Blocks = Iterator[tuple[Reading, Predictions]]
JSON = (b"content-type", b"application/json")
NOT_RECORDED = Notice(
    "not_recorded", "The database did not confirm this record, so its outcome may be unknown. Send it again."
)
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

    def with_headers(self) -> tuple[bytes, Headers]:
        return self.whole(), self.headers


def reply(
    served: Served,
    reading: Reading,
    options: Options,
    settings: Settings,
    row_bytes: int,
    write: Callable[[Blocks], Reply],
    ids: Sequence[str] | None = None,
    seen: Seen | None = None,
) -> Reply:
    """`write` is a protocol's form for the predictions. It takes at least `row_bytes` for a row.

    `seen` is filled as the rows are scored. With `ids` that is at once, since they are recorded first.
    """
    check_answer(len(reading.rows) * row_bytes, settings)
    scored = 0
    if ids is not None:
        check_ids(ids, len(reading.rows))
    if seen and seen.unrecorded:
        notices = reading.unknown or [()] * len(reading.rows)
        reading = replace(reading, unknown=[[*own, NOT_RECORDED] for own in notices])
    elif seen:
        seen.ids = ids

    def blocks() -> Blocks:
        nonlocal scored
        for block, predictions in served.predictor.predictions(reading, options):
            if seen:
                seen.add(scored, block, predictions)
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

    written = write(blocks() if ids is None else iter(list(blocks())))
    return Reply([*written.headers, *warning_headers(seen)], pieces())


def warning_headers(seen: Seen | None) -> Headers:
    """For the clients that drop what they do not know of an answer."""
    return [(b"plainfit-warning", NOT_RECORDED.code.encode())] if seen and seen.unrecorded else []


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
