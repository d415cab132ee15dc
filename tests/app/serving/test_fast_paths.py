"""Each short cut gives what the general path gives, answer or refusal."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from pytest import approx

from app.serving.answering import answer, answer_at_once, parse, respond
from app.serving.decoding import UsualRequest
from app.serving.seen import Seen, one_block
from app.serving.served import Served
from models.packing import pack
from tests.app.serving.general_path import (
    OPTIONS,
    SETTINGS,
    assert_alike,
    body_of,
    generally,
    outcome,
    served_of,
)
from tests.models.prediction.specimens import LEVELS, LINEAR, SPECIMENS, WORDS, complete_records, specimen

ODD = [None, "", "NA", " 3 ", "teal", " RED", True, 1, -200, 2**70, 1e49, 1e60, -1e308, "zzz", [1], {}]
ODD_OPTIONS = [{"abstain_below": 0.8}, {"coverage": 0.9}, {"top": 0}, {"reasons": 1.0}, {"explain": "yes"}]
USUAL = {
    "number": st.floats(-1e4, 1e4) | st.integers(-9, 9),
    "category": st.sampled_from([*LEVELS, "c1", "c77"]),
    "text": st.lists(st.sampled_from([*WORDS, "FREE!", "unheard"]), min_size=1, max_size=9).map(" ".join),
    "date": st.dates().map(str),
}


@st.composite
def requests(draw, columns):
    rows = draw(st.lists(st.fixed_dictionaries({c.name: USUAL[c.type] for c in columns}), max_size=3))
    keys = st.sampled_from([*(column.name for column in columns), "id", "stray"])
    if rows and draw(st.booleans()):
        draw(st.sampled_from(rows))[draw(keys)] = draw(st.sampled_from(ODD))
    if rows and not draw(st.integers(0, 5)):
        draw(st.sampled_from(rows)).pop(draw(keys), None)
    options = draw(st.just({}) | st.sampled_from(OPTIONS + ODD_OPTIONS))
    if not rows or draw(st.booleans()):
        return {"rows": rows, **options}
    names = draw(st.just(list(rows[0])) | st.permutations(list(rows[0])))
    return {
        "columns": names,
        "rows": [[row[name] for name in names if name in row] for row in rows],
        **options,
    }


@pytest.mark.parametrize("name", SPECIMENS)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_any_request_is_answered_as_by_the_general_path(name, data):
    served = served_of(name)
    body = json.dumps(data.draw(requests(served.model.features))).encode()
    expected = generally(served, body)
    assert_alike(outcome(lambda: respond(served, parse(served, body, SETTINGS), SETTINGS)), expected)
    if at_once := answer_at_once(served, body, 100):
        assert_alike(json.loads(at_once), expected)


@pytest.mark.parametrize("name", SPECIMENS)
def test_one_row_equals_its_place_in_a_batch(name):
    served = served_of(name)
    records = complete_records(served.model, 40)
    body = json.dumps({"rows": records}).encode()
    assert isinstance(parse(served, body, SETTINGS), UsualRequest)
    for record, expected in zip(records, generally(served, body)["predictions"], strict=True):
        alone = json.dumps({"rows": [record | {"id": "r1"}]}).encode()
        at_once = answer_at_once(served, alone, 100)
        is_past_a_curve = [one["code"] for one in expected["warnings"]] == ["out_of_range"]
        assert (at_once is not None) == (name in LINEAR and not is_past_a_curve)
        assert_alike(
            json.loads(at_once or respond(served, parse(served, alone, SETTINGS), SETTINGS))["predictions"],
            [expected],
        )


@pytest.mark.parametrize("name", LINEAR)
def test_each_option_is_answered_at_once_unless_it_is_refused(name):
    served = served_of(name)
    records = [own for own in complete_records(served.model, 8) if answer_at_once(served, body_of([own]), 9)]
    records += [{}, *(records[0] | {key: None} for key in records[0])]
    for options in OPTIONS:
        body = body_of(records, **options)
        expected, at_once = generally(served, body), answer_at_once(served, body, 100)
        if "status" in expected or (name == "gaussian and words" and options.keys() & {"explain", "reasons"}):
            assert at_once is None
        else:
            assert_alike(json.loads(at_once), expected)


@pytest.mark.parametrize("options", [{"top": 1, "explain": True}, {"threshold": 0.9, "reasons": 1}])
def test_the_monitor_sees_rows_with_options_as_by_the_general_path(options):
    served = served_of("numbers")
    body, quick, slow = body_of(complete_records(served.model, 9), **options), Seen(served), Seen(served)
    assert answer_at_once(served, body, 9, quick)
    respond(served, parse(served, body, SETTINGS), SETTINGS, slow)
    found, expected = (one_block([seen]).said for seen in (quick, slow))
    assert found.classes.tolist() == expected.classes.tolist()
    assert found.probabilities == approx(expected.probabilities)


def test_an_explanation_that_overflows_or_is_long_is_left_to_the_general_path():
    served = served_of("words, log link")
    model = served.model
    (record,) = complete_records(model, 1)
    assert answer_at_once(served, body_of([record], explain=True), 9, max_bytes=100) is None
    # The base is e to the 800, though the prediction is finite.
    weights = model.fit.score.weights.copy()
    weights[0] = -800 / (record["x"] - model.fit.score.encoder.typical[0])
    score = replace(model.fit.score, weights=weights, bias=model.fit.score.bias + 800)
    served = Served("m", 1, replace(model, fit=replace(model.fit, score=score)))
    assert answer_at_once(served, body_of([record]), 9)
    for body in (body_of([record], explain=True), body_of([record], reasons=3)):
        assert (answer_at_once(served, body, 9), generally(served, body)["code"]) == (None, "overflow")


@pytest.mark.parametrize("name", LINEAR)
def test_a_row_with_gaps_is_answered_at_once(name):
    served = served_of(name)
    (record,) = complete_records(served.model, 1)
    nulls = [record | {key: None} for key in record]
    absent = [{key: record[key]} for key in record]
    for row in (*nulls, *absent, {}):
        body = json.dumps({"rows": [row]}).encode()
        assert_alike(json.loads(answer_at_once(served, body, 100)), generally(served, body))


@pytest.mark.parametrize("name", ["numbers", "gaussian, two classes"])
def test_a_row_of_many_numbers_is_answered_at_once(monkeypatch, name):
    monkeypatch.setattr("models.scores.densities._FEW_TERMS", 2)
    monkeypatch.setattr("models.features.number_terms._FEW_NUMBERS", 2)
    monkeypatch.setattr("models.prediction.row_scorer._FEW_LIMITS", 2)
    served = Served("m", 1, pack(specimen(name)))
    (record,) = complete_records(served.model, 1)
    body = body_of([record, record | {"x": None}], explain=True)
    assert_alike(json.loads(answer_at_once(served, body, 100)), generally(served, body))


@pytest.mark.parametrize("count", [150, 900])
@pytest.mark.parametrize("last", [{}, {"x": None}, {"gappy": -200}, {"x": "many"}, {"stray": 1}])
def test_a_batch_of_numbers_is_answered_as_by_the_general_path(count, last):
    served = served_of("numbers")
    *rows, row = complete_records(served.model, 50) * (count // 50)
    compact = [[*(each | {key: each.get(key) for key in last}).values()] for each in (*rows, row | last)]
    for request in ({"rows": [*rows, row | last]}, {"rows": compact, "columns": [*row | last]}):
        body = json.dumps(request).encode()
        found = outcome(lambda body=body: asyncio.run(answer(served, body, SETTINGS)))
        assert_alike(found, generally(served, body))


@pytest.mark.parametrize(
    "body",
    [
        '{"rows": [[1, 2, 3]]}',
        '{"rows": [{"x": 1, "far": 2, "gappy": 3}], "columns": ["x", "far", "gappy"]}',
        '{"rows": [[1, 2, 3]], "columns": ["x", "x", "gappy"]}',
        '{"rows": [[1, null, 3]], "columns": ["x", "far", "gappy"]}',
        '{"rows": [[1, null, 3]], "columns": ["far", "x", "stray"]}',
        '{"rows": [[]], "columns": []}',
        '{"rows": [], "columns": ["x", "x"]}',
        '{"rows": [[1, 2, 3]], "columns": ["x", "far", "gappy"], "threshold": 0}',
        '{"rows": [[1, 2, 3]], "columns": ["x", "far", "gappy"], "explian": true}',
        '{"rows": [[1, 2, 1e999]], "columns": ["x", "far", "gappy"]}',
    ],
)
def test_odd_envelopes_are_answered_as_by_the_general_path(body):
    served, body = served_of("numbers"), body.encode()
    found = outcome(
        lambda: answer_at_once(served, body, 100) or respond(served, parse(served, body, SETTINGS), SETTINGS)
    )
    assert_alike(found, generally(served, body))
