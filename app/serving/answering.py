"""From the body of a /predict request to the body of its answer."""

from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, fields
from functools import lru_cache, partial
from itertools import chain, islice, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from app.http.limits import check_answer, check_unparsed
from app.records.rows import are_ids
from app.serving.decoding import UsualRequest, decode_json, validated
from app.serving.replies import JSON, SMALL_BODY, Blocks, Headers, Reply, json_list, off_the_loop, reply
from app.serving.schemas import PredictOptions, PredictRequest
from app.serving.seen import Seen
from app.serving.served import Served
from app.settings import MEGABYTE, Settings
from models.prediction.answers import Answer
from models.prediction.predictions import PLAIN, Options
from models.prediction.predictor import MOST_WARNINGS
from models.prediction.reading import Reading

Request = UsualRequest[tuple[Any, ...]] | PredictRequest
# Writes the predictions that were made with some options, each of at least so many bytes in JSON.
Form = Callable[[Served, Options, int, Blocks], Reply]

# Up to so many rows, one at a time is quicker than a batch.
_FEW_ROWS = 24
# Nor may their explanations hold the event loop for long.
MOST_BYTES_AT_ONCE = 65_536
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
_option_values, _NO_OPTIONS = attrgetter(*(field.name for field in fields(Options))), astuple(PLAIN)
_known_options = lru_cache(maxsize=256)(Options)


class Asked(NamedTuple):
    """A request, in whatever form it came, once its rows are read."""

    reading: Reading
    options: Options
    ids: Sequence[str] | None


def options_of(request: Request | PredictOptions) -> Options:
    values = _option_values(request)
    return PLAIN if values == _NO_OPTIONS else _known_options(*values)


def answer_at_once(
    served: Served,
    body: bytes,
    max_rows: int,
    seen: Seen | None = None,
    max_bytes: float = MOST_BYTES_AT_ONCE,
) -> bytes | None:
    """The answer to a few usual rows that a `RowScorer` takes. None for anything else, a fault included."""
    scorer, decoder = served.scorer, served.decoder
    if scorer is None or decoder is None or len(body) > SMALL_BODY:
        return None
    if (request := decoder.decode(body.removeprefix(BOM_UTF8), bounded=True)) is None:
        return None
    rows, options = request.rows, options_of(request)
    if len(rows) > _FEW_ROWS or len(rows) > max_rows or request.columns != decoder.names:
        return None
    if request.ids is not None and not are_ids(request.ids, len(rows)):
        return None
    if options is not PLAIN and not scorer.takes(options):
        return None
    if options.explain and len(rows) * _row_bytes(served, options) > max_bytes:
        return None
    answers: list[Any] = list(map(scorer.answer, rows, repeat(options)))
    if not all(answers):
        return None
    counted = answers
    if options.explain or options.reasons or options.top or options.abstain_below:
        # The monitor needs every probability, and must not hold on to explanations.
        counted = [Answer(own.prediction, own.probabilities) for own in answers]
        if not served.predictor.writer.narrow(answers, options):
            return None
    if seen:
        seen.ids, seen.decoded, seen.answers, seen.rows = request.ids, rows, counted, len(rows)
        seen.size = len(body) + served.row_bytes * len(rows)
    return b"%b%b}" % (served.opening, _encode(answers))


def as_json(served: Served, _: Options, row_bytes: int, blocks: Blocks) -> Reply:
    rows = json_list(served.predictor.answers_of(blocks), row_bytes + served.label_bytes)
    return Reply([JSON], chain([served.opening], rows, [b"}"]))


async def answer(served: Served, body: bytes, settings: Settings, seen: Seen | None = None) -> bytes:
    return (await answer_as(as_json, served, body, settings, seen))[0]


async def answer_as(
    form: Form, served: Served, body: bytes, settings: Settings, seen: Seen | None
) -> tuple[bytes, Headers]:
    request = parse(served, body, settings) if len(body) <= SMALL_BODY else _parse_numbers(served, body)
    as_they_stand = isinstance(request, UsualRequest) and served.predictor.reader.all_numbers
    if request and is_quick(served, len(request.rows), request, as_they_stand):
        return await answer_read(served, _read(served, request, settings), settings, seen, form)

    def work() -> tuple[bytes, Headers]:
        asked = _read(served, request or parse(served, body, settings), settings)
        return reply_to(served, asked, settings, seen, form).with_headers()

    return await off_the_loop(work)


def is_quick(served: Served, rows: int, request: Request | PredictOptions, as_they_stand: bool) -> bool:
    """Whether to read them on the event loop. `as_they_stand` are numbers that need no reading one by one."""
    if request.explain or request.coverage or request.reasons or not served.is_quick(rows):
        return False
    return rows <= _MOST_ROWS_ON_THE_LOOP or (as_they_stand and request.on_error == "request")


async def answer_read(
    served: Served, asked: Asked, settings: Settings, seen: Seen | None, form: Form
) -> tuple[bytes, Headers]:
    """For rows that `is_quick` lets on the event loop."""
    asked = Asked(reading := served.predictor.screened(asked.reading), asked.options, asked.ids)
    if len(reading.rows) <= _MOST_ROWS_ON_THE_LOOP or (reading.familiar and not reading.unknown):
        return reply_to(served, asked, settings, seen, form).with_headers()
    return await off_the_loop(lambda: reply_to(served, asked, settings, seen, form).with_headers())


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
    return reply_to(served, _read(served, request, settings), settings, seen).whole()


def stream_answer(
    served: Served,
    body: bytes,
    _: Mapping[bytes, bytes],
    settings: Settings,
    seen: Seen | None = None,
    form: Form = as_json,
) -> Reply:
    return reply_to(served, _read(served, parse(served, body, settings), settings), settings, seen, form)


def _read(served: Served, request: Request, settings: Settings) -> Asked:
    served.check_rows(len(request.rows), settings)
    reader = served.reader(recorded=request.ids is not None, lenient=request.on_error == "row")
    if isinstance(request, PredictRequest):
        reading = reader.read(request.rows, request.columns)
    else:
        assert served.decoder
        reading = served.decoder.read(request, reader)
    return Asked(reading, options_of(request), request.ids)


def reply_to(
    served: Served, asked: Asked, settings: Settings, seen: Seen | None, form: Form = as_json
) -> Reply:
    reading, options, ids = asked
    row_bytes = _row_bytes(served, options) + _unknown_key_bytes(reading)
    if not reading.familiar:
        _check_warnings(served, reading, settings)
    write = partial(form, served, options, row_bytes)
    return reply(served, reading, options, settings, row_bytes, write, ids, seen)


def _row_bytes(served: Served, options: Options) -> int:
    size, top = served.probability_bytes, options.top
    size = _SHORTEST_ROW + served.shortest_label + (min(size, top * _SHORTEST_PROBABILITY) if top else size)
    if options.explain:
        size += served.name_bytes + _SHORTEST_CONTRIBUTION * len(served.model.features)
    return size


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
