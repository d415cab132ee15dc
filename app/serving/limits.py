"""How much one request may ask for."""

import numpy as np

from app.errors import Problem
from app.settings import MEGABYTE, Settings

_SLICE = 4 * MEGABYTE
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))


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


def check_unparsed(body: bytes, settings: Settings, row_depth: int | None = None) -> None:
    """Refuse large JSON that is past a limit, before parsing takes twenty times its size in memory.

    Rows are the objects and lists that open at `row_depth`, where the body's own is 1.
    """
    if len(body) <= _SLICE:
        return
    # Counted with those in strings and around the rows, these are upper bounds.
    few_rows = (
        row_depth is None or body.count(b"{") + body.count(b"[") <= settings.max_predict_rows + row_depth
    )
    if few_rows and (
        len(body) <= settings.max_predict_cells or body.count(b",") < settings.max_predict_cells
    ):
        return
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    quoted, depth, rows, commas = False, 0, 0, 0
    for start in range(0, len(marks), _SLICE):
        codes = np.frombuffer(marks[start : start + _SLICE], np.uint8)
        quotes = codes == ord('"')
        in_string = np.logical_xor.accumulate(quotes) ^ quoted
        codes, quoted = codes[~in_string & ~quotes], bool(in_string[-1])
        opens, is_comma = (codes == ord("{")) | (codes == ord("[")), codes == ord(",")
        steps = 2 * opens.astype(np.int32) + is_comma - 1
        rows += int(np.count_nonzero(opens & (depth + steps.cumsum() == row_depth)))
        depth, commas = depth + int(steps.sum()), commas + int(np.count_nonzero(is_comma))
        if rows > settings.max_predict_rows:
            raise _too_many_rows(settings)
        if commas > settings.max_predict_cells:
            detail = (
                f"The request holds more than {settings.max_predict_cells:,} values. "
                "Split it, or raise PLAINFIT_MAX_PREDICT_CELLS."
            )
            raise Problem(413, "too_many_cells", detail)


def _too_many_rows(settings: Settings) -> Problem:
    detail = (
        f"The request has more than {settings.max_predict_rows:,} rows. "
        "Split it, or raise PLAINFIT_MAX_PREDICT_ROWS."
    )
    return Problem(413, "too_many_rows", detail)
