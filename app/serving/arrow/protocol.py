"""Where a request with Arrow on either side is worked on."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from app.serving.answering import Form, answer_as, answer_read, as_json, reply_to, stream_answer
from app.serving.arrow.media import is_arrow, wants_arrow
from app.serving.replies import Headers, Reply, off_the_loop
from app.serving.seen import Seen
from app.serving.served import Served
from app.settings import Settings

if TYPE_CHECKING:
    from app.serving.arrow.rows import ArrowRequest


@cache
def _library() -> tuple[type["ArrowRequest"], Form]:
    """pyarrow takes tens of megabytes, and a good part of a second to import."""
    rows, answers = (import_module(f"{__package__}.{name}") for name in ("rows", "answers"))
    return rows.ArrowRequest, answers.as_arrow


async def answer_arrow(
    served: Served, body: bytes, headers: Mapping[bytes, bytes], settings: Settings, seen: Seen
) -> tuple[bytes, Headers]:
    if _library.cache_info().currsize:
        parse, form = _library()[0], _form(headers)
        if not is_arrow(headers.get(b"content-type")):
            return await answer_as(form, served, body, settings, seen)
        if parse.is_light(body) and b"content-encoding" not in headers:
            request = parse(body, headers, settings)
            if request.is_quick(served):
                return await answer_read(served, request.read(served), settings, seen, form)
    return await off_the_loop(lambda: stream_arrow(served, body, headers, settings, seen).with_headers())


def stream_arrow(
    served: Served, body: bytes, headers: Mapping[bytes, bytes], settings: Settings, seen: Seen
) -> Reply:
    if not is_arrow(headers.get(b"content-type")):
        return stream_answer(served, body, headers, settings, seen, _form(headers))
    asked = _library()[0](body, headers, settings).read(served)
    return reply_to(served, asked, settings, seen, _form(headers))


def first_arrow_id(body: bytes, headers: Mapping[bytes, bytes], settings: Settings) -> str | None:
    return _library()[0].first_id(body, headers, settings)


def _form(headers: Mapping[bytes, bytes]) -> Form:
    return _library()[1] if wants_arrow(headers.get(b"accept")) else as_json
