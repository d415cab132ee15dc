"""From the body of a /predict request to the body of its answer."""

from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Mapping
from itertools import chain, islice
from typing import Any

import msgspec

from app.http.limits import check_answer, check_unparsed
from app.records.rows import are_ids
from app.serving.decoding import UsualRequest, decode_json, validated
from app.serving.replies import JSON, SMALL_BODY, Blocks, Reply, json_list, off_the_loop, reply
from app.serving.schemas import PredictRequest
from app.serving.seen import Seen
from app.serving.served import Served
from app.settings import MEGABYTE, Settings
from models.prediction.predictions import Options
from models.prediction.predictor import MOST_WARNINGS
from models.prediction.reading import Reading

Request = UsualRequest[tuple[Any, ...]] | PredictRequest

# Up to so many rows, one at a time is quicker than a batch.
_FEW_ROWS = 24
# Warnings cost more than scores, so more rows than this stay on the event loop only if they have none.
_MOST_ROWS_ON_THE_LOOP = 100
# Plain numbers are parsed in about 2 ms at this size. A thread would hold the interpreter for as long.
_SMALL_BODY_OF_NUMBERS = 400_000
_SHORTEST_ROW = len('{"prediction":0,"warnings":[]},')
_SHORTEST_CONTRIBUTION = len('{"feature":"","contribution":0.0},')
_SHORTEST_PROBABILITY = len('"":0.0,')
# With its code, its column and a sentence.
_SHORTEST_WARNING = 80

_encode = msgspec.json.Encoder().encode


def answer_at_once(served: Served, body: bytes, max_rows: int, seen: Seen | None = None) -> bytes | None:
    """The answer to a few usual rows for a linear model. None for anything else, a fault included."""
    scorer, decoder = served.scorer, served.decoder
    if scorer is None or decoder is None or len(body) > SMALL_BODY:
        return None
    request = decoder.decode(body.removeprefix(BOM_UTF8), bounded=True)
    if request is None or request.explain or request.threshold is not None or request.coverage is not None:
        return None
    rows = request.rows
    if len(rows) > _FEW_ROWS or len(rows) > max_rows or request.columns != decoder.names:
        return None
    if request.ids is not None and not are_ids(request.ids, len(rows)):
        return None
    answers: list[Any] = list(map(scorer.answer, rows))
    if not all(answers):
        return None
    if seen:
        seen.ids, seen.decoded, seen.answers, seen.rows = request.ids, rows, answers, len(rows)
        seen.size = len(body) + served.row_bytes * len(rows)
    return b"%b%b}" % (served.opening, _encode(answers))


async def answer(served: Served, body: bytes, settings: Settings, seen: Seen | None = None) -> bytes:
    request = parse(served, body, settings) if len(body) <= SMALL_BODY else _parse_numbers(served, body)
    if request is None:
        return await off_the_loop(lambda: respond(served, parse(served, body, settings), settings, seen))
    count = len(request.rows)
    has_reasons = isinstance(request, PredictRequest) and request.reasons
    if request.explain or request.coverage or has_reasons or not served.is_quick(count):
        return await off_the_loop(respond, served, request, settings, seen)
    if count <= _MOST_ROWS_ON_THE_LOOP:
        return respond(served, request, settings, seen)
    if isinstance(request, UsualRequest) and served.predictor.reader.all_numbers:
        reading = _read(served, request, settings)
        numbers, doubts = reading.rows.numbers, served.predictor.doubts
        # A gap fails both comparisons.
        if reading.unknown or not ((numbers >= doubts.least) & (numbers <= doubts.most)).all():
            return await off_the_loop(lambda: _reply(served, request, reading, settings, seen).whole())
        return _reply(served, request, reading, settings, seen).whole()
    return await off_the_loop(respond, served, request, settings, seen)


def parse(served: Served, body: bytes, settings: Settings) -> Request:
    body = body.removeprefix(BOM_UTF8)
    check_unparsed(body, settings, 3)
    return _parse_usual(served, body) or validated(
        PredictRequest, decode_json(body, settings.max_request_depth)
    )


def _parse_usual(served: Served, body: bytes) -> Request | None:
    """Reading a usual request passes over the weight, group and time, which a record keeps."""
    usual = served.decoder.decode(body) if served.decoder else None
    return None if usual is None or (usual.ids is not None and served.keeper.needs) else usual


def _parse_numbers(served: Served, body: bytes) -> Request | None:
    quick = served.predictor.reader.all_numbers and len(body) <= _SMALL_BODY_OF_NUMBERS
    return _parse_usual(served, body) if quick else None


def respond(served: Served, request: Request, settings: Settings, seen: Seen | None = None) -> bytes:
    return _reply(served, request, _read(served, request, settings), settings, seen).whole()


def stream_answer(
    served: Served, body: bytes, _: Mapping[bytes, bytes], settings: Settings, seen: Seen | None = None
) -> Reply:
    request = parse(served, body, settings)
    return _reply(served, request, _read(served, request, settings), settings, seen)


def _read(served: Served, request: Request, settings: Settings) -> Reading:
    served.check_rows(len(request.rows), settings)
    if isinstance(request, PredictRequest):
        reader = served.reader(recorded=request.ids is not None, lenient=request.on_error == "row")
        return reader.read(request.rows, request.columns)
    assert served.decoder
    return served.decoder.read(request, served.predictor.reader)


def _reply(
    served: Served, request: Request, reading: Reading, settings: Settings, seen: Seen | None
) -> Reply:
    top, abstain_below, reasons = None, None, None
    if isinstance(request, PredictRequest):
        top, abstain_below, reasons = request.top, request.abstain_below, request.reasons
    chances = min(served.probability_bytes, top * _SHORTEST_PROBABILITY) if top else served.probability_bytes
    row_bytes = _SHORTEST_ROW + served.shortest_label + chances + _unknown_key_bytes(reading)
    if request.explain:
        row_bytes += served.name_bytes + _SHORTEST_CONTRIBUTION * len(served.model.features)
    _check_warnings(served, reading, settings)

    def write(blocks: Blocks) -> Reply:
        rows = json_list(served.predictor.answers_of(blocks), row_bytes + served.label_bytes)
        return Reply([JSON], chain([served.opening], rows, [b"}"]))

    options = Options(request.explain, request.threshold, request.coverage, top, abstain_below, reasons)
    return reply(served, reading, options, settings, row_bytes, write, request.ids, seen)


def _check_warnings(served: Served, reading: Reading, settings: Settings) -> None:
    """A short request can earn a warning for each cell. They are counted only up to what would fit."""
    room = int(settings.max_answer_mb * MEGABYTE) // _SHORTEST_WARNING + 1
    if room <= min(len(reading.rows) * len(served.model.features), MOST_WARNINGS):
        doubts = islice(served.predictor.doubts.of(reading.rows), room)
        check_answer(_SHORTEST_WARNING * (reading.count_gaps() + sum(1 for _ in doubts)), settings)


def _unknown_key_bytes(reading: Reading) -> int:
    """Of the average row. Under `columns` a key is sent once, and comes back in a warning on every row."""
    if not reading.unknown:
        return 0
    # Rows with the same keys share one list.
    repeats, lists = Counter(map(id, reading.unknown)), {id(notices): notices for notices in reading.unknown}
    notices = [(notice, repeats[key]) for key, of_row in lists.items() for notice in of_row]
    size = sum((len(notice.message) + len(notice.column or "")) * rows for notice, rows in notices)
    listed = MOST_WARNINGS / max(MOST_WARNINGS, sum(rows for _, rows in notices))
    return int(size * listed / len(reading.rows))
