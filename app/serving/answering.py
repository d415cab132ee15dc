"""From the body of a /predict request to the body of its answer."""

from typing import Any

import msgspec

from app.limits import check_unparsed
from app.serving.decoding import UsualRequest, decode_json, validated
from app.serving.schemas import PredictRequest
from app.serving.served import Served
from app.serving.threads import SMALL_BODY, off_the_loop
from app.settings import Settings
from models.prediction.predictions import Options

Request = UsualRequest[tuple[Any, ...]] | PredictRequest

# Up to so many rows, one at a time is quicker than a batch.
_FEW_ROWS = 24
# Warnings cost more than scores, so past this even a small body leaves the event loop.
_MOST_ROWS_ON_THE_LOOP = 100

_encode = msgspec.json.Encoder().encode


def answer_at_once(served: Served, body: bytes, max_rows: int) -> bytes | None:
    """The answer to a few usual rows for a linear model. None for anything else, a fault included."""
    scorer, decoder = served.scorer, served.decoder
    if scorer is None or decoder is None or len(body) > SMALL_BODY:
        return None
    request = decoder.decode(body, bounded=True)
    if request is None or request.explain or request.threshold is not None or request.coverage is not None:
        return None
    rows = request.rows
    if len(rows) > _FEW_ROWS or len(rows) > max_rows or request.columns != decoder.names:
        return None
    answers = list(map(scorer.answer, rows))
    return b"%b%b}" % (served.opening, _encode(answers)) if all(answers) else None


async def answer(served: Served, body: bytes, settings: Settings) -> bytes:
    if len(body) > SMALL_BODY:
        return await off_the_loop(lambda: respond(served, parse(served, body, settings), settings))
    request = parse(served, body, settings)
    count = len(request.rows)
    if request.explain or request.coverage or count > _MOST_ROWS_ON_THE_LOOP or not served.is_quick(count):
        return await off_the_loop(respond, served, request, settings)
    return respond(served, request, settings)


def parse(served: Served, body: bytes, settings: Settings) -> Request:
    check_unparsed(body, settings, 3)
    usual = served.decoder and served.decoder.decode(body)
    return usual or validated(PredictRequest, decode_json(body, settings.max_request_depth))


def respond(served: Served, request: Request, settings: Settings) -> bytes:
    served.check_rows(len(request.rows), settings)
    predictor = served.predictor
    if isinstance(request, PredictRequest):
        reading = predictor.reader.read(request.rows, request.columns)
    else:
        assert served.decoder
        reading = served.decoder.read(request, predictor.reader)
    options = Options(request.explain, request.threshold, request.coverage)
    blocks = [memoryview(_encode(answers))[1:-1] for answers in predictor.answers(reading, options)]
    return b"%b[%b]}" % (served.opening, b",".join(blocks))
