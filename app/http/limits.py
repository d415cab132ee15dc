"""How much one request may ask for. JSON is measured unparsed: parsing takes twenty times its size."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from starlette.types import Message, Receive

from app.errors import Problem
from app.settings import MEGABYTE, Settings

_SLICE = MEGABYTE
_NOT_NESTING = bytes(set(range(256)) - set(b'"[]{}'))
_NOT_BEFORE_VALUES = bytes(set(range(256)) - set(b'",[{'))
_DEPTH_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


def too_large(max_bytes: float) -> Problem:
    detail = (
        f"The request is larger than {max_bytes / MEGABYTE:g} MB. Split it, or raise PLAINFIT_MAX_REQUEST_MB."
    )
    return Problem(413, "request_too_large", detail)


def limited(receive: Receive, max_bytes: float) -> Receive:
    """For a body that does not state its length."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise too_large(max_bytes)
        return message

    return counting


def check_rows(count: int, settings: Settings, width: int = 1) -> None:
    """`width` is the values held for each row. A short body of empty rows can stand for a great many."""
    if count > settings.max_predict_rows:
        raise _too_many_rows(settings)
    if count * width > settings.max_predict_cells:
        detail = (
            f"{count:,} rows of this model's {width:,} columns and classes pass the limit of "
            f"{settings.max_predict_cells:,} values. Split the request, or raise PLAINFIT_MAX_PREDICT_CELLS."
        )
        raise Problem(413, "too_many_cells", detail)


def check_cells(count: int, settings: Settings) -> None:
    """For a body that is not JSON. The cells of columns that the model ignores take memory too."""
    if count > settings.max_predict_cells:
        raise _too_many_cells(settings)


def check_answer(size: float, settings: Settings) -> None:
    """`size` is in bytes, and is reckoned before the answer is made."""
    if size > settings.max_answer_mb * MEGABYTE:
        detail = (
            f"The answer would take about {size / MEGABYTE:,.0f} MB or more, and may take "
            f"{settings.max_answer_mb:,g}. Ask for fewer rows at a time, or raise PLAINFIT_MAX_ANSWER_MB."
        )
        raise Problem(413, "answer_too_large", detail)


def check_unparsed(body: bytes, settings: Settings, *row_depths: int) -> None:
    """For a large body of rows, which open at one of `row_depths`, where the body's own depth is 1."""
    if len(body) <= _SLICE:
        return
    # With room for what is no cell: the rows themselves, and the names of the columns.
    if _has_more_values(body, settings.max_predict_cells + 2 * settings.max_predict_rows):
        raise _too_many_cells(settings)
    if row_depths and _openings(body) > settings.max_predict_rows + min(row_depths):
        rows = np.zeros(len(row_depths), int)
        for steps, depths in _nesting(body):
            rows += [np.count_nonzero((steps > 0) & (depths == depth)) for depth in row_depths]
            if rows.max() > settings.max_predict_rows:
                raise _too_many_rows(settings)


def check_values(body: bytes, limit: int) -> None:
    """For a body that holds no rows."""
    if _has_more_values(body, limit):
        detail = f"The request holds more than {limit:,} values. Raise PLAINFIT_MAX_REQUEST_VALUES."
        raise Problem(413, "too_many_values", detail)


def check_depth(body: bytes, limit: int) -> None:
    """Parsers recurse."""
    if _openings(body) > limit and any(depths.max(initial=0) > limit for _, depths in _nesting(body)):
        detail = (
            f"The request nests more than {limit} levels deep. "
            "Flatten it, or raise PLAINFIT_MAX_REQUEST_DEPTH."
        )
        raise Problem(413, "request_too_deep", detail)


def _openings(body: bytes) -> int:
    """An upper bound, since it counts those in strings too."""
    return body.count(b"[") + body.count(b"{")


def _has_more_values(body: bytes, limit: int) -> bool:
    """Each value follows a comma or an opening bracket. Lists count too: nested, they need no comma."""
    if len(body) <= limit or body.count(b",") + _openings(body) <= limit:
        return False
    return sum(map(len, _outside_strings(body, _NOT_BEFORE_VALUES))) > limit


def _nesting(body: bytes) -> Iterator[tuple[NDArray[np.int8], NDArray[np.int64]]]:
    """Slice by slice: each bracket's step, up or down, and the depth after it."""
    depth = 0
    for brackets in _outside_strings(body, _NOT_NESTING):
        steps = _DEPTH_STEPS[brackets]
        yield steps, depth + steps.cumsum(dtype=np.int64)
        depth += int(steps.sum())


def _outside_strings(body: bytes, ignored: bytes) -> Iterator[NDArray[np.uint8]]:
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, ignored)
    quoted = False
    for start in range(0, len(marks), _SLICE):
        codes = np.frombuffer(marks[start : start + _SLICE], np.uint8)
        quotes = codes == ord('"')
        in_string = np.logical_xor.accumulate(quotes) ^ quoted
        quoted = bool(in_string[-1])
        yield codes[~(in_string | quotes)]


def _too_many_rows(settings: Settings) -> Problem:
    detail = (
        f"The request has more than {settings.max_predict_rows:,} rows. "
        "Split it, or raise PLAINFIT_MAX_PREDICT_ROWS."
    )
    return Problem(413, "too_many_rows", detail)


def _too_many_cells(settings: Settings) -> Problem:
    detail = (
        f"The request holds more than {settings.max_predict_cells:,} values. "
        "Split it, or raise PLAINFIT_MAX_PREDICT_CELLS."
    )
    return Problem(413, "too_many_cells", detail)
