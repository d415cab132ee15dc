"""What the general path answers for a specimen, for other paths to be compared with."""

import json
from functools import cache

from msgspec.structs import replace
from pytest import approx

from app.errors import as_problem
from app.serving.answering import respond
from app.serving.decoding import decode_json, validated
from app.serving.schemas import PredictRequest
from app.serving.served import Served
from app.settings import Settings
from models.packing import pack
from tests.models.prediction.specimens import specimen

SETTINGS = Settings()
OPTIONS = [
    *({"explain": True}, {"reasons": 2}, {"explain": True, "reasons": 100}, {"on_error": "row"}),
    *({"threshold": 0.3}, {"threshold": 0}, {"top": 1}, {"top": 9, "abstain_below": 0.2}),
]


@cache
def served_of(name):
    model = specimen(name)
    features = tuple(replace(c, missing=("-200",)) if c.name == "gappy" else c for c in model.features)
    return Served("m", 1, pack(replace(model, features=features, unused=("id",))))


def outcome(work):
    try:
        return json.loads(work())
    except Exception as error:
        assert as_problem(error).status < 500, repr(error)  # noqa: PT017
        return as_problem(error).details().model_dump()


def body_of(rows, **options):
    return json.dumps({"rows": rows, **options}).encode()


def generally(served, body):
    return outcome(lambda: respond(served, validated(PredictRequest, decode_json(body, 32)), SETTINGS))


def assert_alike(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_alike(one, other)
    else:
        assert type(found) is type(expected)
        assert found == (approx(expected, rel=1e-9, abs=1e-11) if isinstance(expected, float) else expected)
