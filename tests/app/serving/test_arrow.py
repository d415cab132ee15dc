"""Rows and answers as Arrow streams get what the same request gets as JSON."""

import datetime
import gzip
import io
import json
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

from app.errors import as_problem
from app.serving.arrow.media import ARROW, QUERY, wants_arrow
from app.serving.arrow.protocol import stream_arrow
from app.serving.seen import Seen
from app.settings import Settings
from tests.app.serving.general_path import (
    OPTIONS,
    SETTINGS,
    assert_alike,
    body_of,
    generally,
    outcome,
    served_of,
)
from tests.models.prediction.specimens import SPECIMENS, complete_records
from tests.support import service
from tests.support.processes import ROOT, eventually

on_sqlite = pytest.mark.parametrize("api", ["sqlite"], indirect=True)
PENGUINS = ROOT / "examples" / "penguins.csv"
NUMBERS = {"x": [0.5, -1.0, 2.0], "far": [1e9] * 3, "gappy": [1.0, 2.0, 3.0]}


def stream_of(table, batch_rows=None, **options):
    table, sink = pa.table(table), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, batch_rows)
    return sink.getvalue()


def ask(served, body, accept="*/*", settings=None, content_type=ARROW, **options):
    query = "&".join(f"{name}={json.dumps(value).strip(chr(34))}" for name, value in options.items())
    headers = {b"content-type": content_type.encode(), b"accept": accept.encode(), QUERY: query.encode()}
    return stream_arrow(served, body, headers, settings or SETTINGS, Seen(served)).whole()


def refusal(body, **settings):
    return outcome(lambda: ask(served_of("numbers"), body, settings=Settings(**settings)))


def as_columns(answer, keys, reasons):
    """A JSON answer, as the row that Arrow should hold."""
    row = {"prediction": answer["prediction"]}
    row |= {f"probability_{key}": answer.get("probabilities", {}).get(key) for key in keys}
    named = [own["feature"] for own in answer.get("reasons", ())] + [None] * reasons
    row |= {f"reason_{place + 1}": named[place] for place in range(reasons)}
    row |= dict(zip(("interval_low", "interval_high"), answer.get("interval", ()), strict=False))
    row |= {name: answer.get(name) or None for name in ("explanation", "plausible", "error", "warnings")}
    row |= {name: answer.get(name) for name in ("score", "points")}
    return {name: value for name, value in row.items() if value is not None}


def assert_holds(stream, expected, keys, reasons=0):
    table = pa.ipc.open_stream(stream).read_all()
    table.validate(full=True)
    for row, answer in zip(table.to_pylist(), expected, strict=True):
        row |= {
            name: json.loads(row[name]) for name in ("explanation", "plausible", "warnings") if row.get(name)
        }
        found = sorted((name, value) for name, value in row.items() if value is not None)
        assert_alike(dict(found), dict(sorted(as_columns(answer, keys, reasons).items())))


@pytest.mark.parametrize("name", SPECIMENS)
def test_every_model_and_option_answers_as_in_json(name):
    served = served_of(name)
    records = complete_records(served.model, 4)
    records += [dict.fromkeys(records[0]), records[0] | {"x": 1e6, "colour": "teal", "note": "unheard"}]
    table = pa.Table.from_pylist([{key: row.get(key) for key in records[-1]} for row in records])
    for options in ({}, *OPTIONS, {"abstain_below": 0.8}, {"coverage": 0.8}):
        expected = generally(served, body_of(table.to_pylist(), **options))
        assert_alike(outcome(lambda o=options: ask(served, stream_of(table, 4), **o)), expected)
        if "predictions" in expected:
            stream = ask(served, stream_of(table), ARROW, **options)
            assert_holds(
                stream, expected["predictions"], served.predictor.writer.keys, options.get("reasons", 0)
            )


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {"x": [None, 1.0, 2.0]},
        {
            "x": [1, 2, None],
            "far": pa.array([10**9] * 3, pa.uint64()),
            "gappy": pa.array([0.1, 1, 2], pa.float32()),
        },
        {"x": pa.array(np.array([0.5, 1, 2], np.float16))},
        {"x": [1e308, 1e308, 0.0], "gappy": [-1e308] * 3, "far": [1e308] * 3},
        {"x": pa.array(["1", " 2.5", "NA"], pa.string_view())},
        {"x": pa.array(["1", "many", None]).dictionary_encode()},
        {"x": [True, False, None]},
        {"x": [None] * 3},
        {"gappy": [-200.0, 1.0, 2.0]},
        {"id": [1.0, 2.0, 3.0]},
        {"id": [[1], [], None], "stray": [b"1", b"2", b"3"]},
        {"stray": [1.0, 2.0, 3.0]},
        {"x": None, " X": [1.0, 2.0, 3.0]},
        {"gappy": None, "gapy": [1.0, 2.0, 3.0]},
    ],
)
@pytest.mark.parametrize("on_error", ["request", "row"])
def test_each_cell_is_read_as_in_json(columns, on_error):
    served = served_of("numbers")
    table = pa.table({name: own for name, own in (NUMBERS | columns).items() if own is not None})
    rows = [{name: 1 if name == "stray" else cell for name, cell in row.items()} for row in table.to_pylist()]
    expected = generally(
        served, body_of([[*row.values()] for row in rows], columns=[*rows[0]], on_error=on_error)
    )
    backwards = table.select(table.column_names[::-1])
    for body in (stream_of(table), stream_of(backwards), stream_of(table, 2, compression="zstd")):
        assert_alike(outcome(lambda body=body: ask(served, body, on_error=on_error)), expected)
    if "predictions" in expected:
        assert_holds(ask(served, body, ARROW, on_error=on_error), expected["predictions"], ["no", "yes"])


def test_dates_decimals_and_nan_are_read_as_their_json():
    served, day = served_of("dates"), datetime.datetime(2024, 3, 5)
    expected = generally(served, body_of([{"day": "2024-03-05", "x": 1.25}, {}]))
    for kind in (pa.date32(), pa.date64(), pa.timestamp("s"), pa.timestamp("ns"), pa.timestamp("ms", "UTC")):
        for x in ([Decimal("1.25"), None], [1.25, np.nan]):
            body = stream_of({"day": pa.array([day, None], kind), "x": x})
            assert_alike(json.loads(ask(served, body)), expected)


def test_no_rows_get_the_columns_and_no_rows():
    for table in (pa.table(NUMBERS)[:0], pa.table({})):
        answer = pa.ipc.open_stream(ask(served_of("numbers"), stream_of(table), ARROW)).read_all()
        assert (len(answer), answer.schema.metadata) == (0, {b"model": b"m", b"version": b"1"})
        assert answer.column_names == ["prediction", "probability_no", "probability_yes", "error", "warnings"]


def test_what_is_no_sound_stream_is_refused():
    sound, file = stream_of(NUMBERS), io.BytesIO()
    pl.DataFrame(NUMBERS).write_ipc(file)
    for body, said in (
        (b"", ""),
        (sound[:-20], ""),
        (sound * 2, "follow"),
        (file.getvalue(), "file"),
        (b"{}", "JSON"),
    ):
        assert (refusal(body)["code"], said in refusal(body)["detail"]) == ("invalid_arrow", True)
    for x, code in (([[1]] * 3, "invalid_value"), ([np.inf, 0, 0], "invalid_value")):
        assert refusal(stream_of(NUMBERS | {"x": x}))["code"] == code
    assert refusal(stream_of(pa.table([[1.0], [2.0]], ["x", "x"])))["code"] == "repeated_column"
    unknown = outcome(lambda: ask(served_of("numbers"), sound, explian=True))
    assert 'Parameter "explian" is unknown' in unknown["detail"]


def test_a_damaged_stream_is_answered_or_refused():
    served, chance = served_of("mixed, three classes"), random.Random(0)
    frame, views = pl.DataFrame(complete_records(served.model, 5)), io.BytesIO()
    frame.with_columns(pl.col("colour").cast(pl.Categorical)).write_ipc_stream(views)
    bodies = (views.getvalue(), stream_of(frame.to_arrow(), compression="lz4"), stream_of(NUMBERS))
    statuses = set()
    for body in map(bytearray, bodies * 200):
        body[chance.randrange(len(body))] = chance.choice([0, 1, 127, 255, chance.randrange(256)])
        try:
            statuses.add(bool(ask(served, bytes(body))) and 200)
        except Exception as error:
            statuses.add(as_problem(error).status)
    assert statuses == {200, 413, 422}


def test_a_stream_is_held_to_the_limits_by_what_it_stands_for():
    zeros, long = {"x": np.zeros(50_000)}, "1" * 1000
    assert refusal(stream_of(zeros), max_predict_rows=49_999)["code"] == "too_many_rows"
    assert refusal(stream_of({"x": pa.nulls(2**24)}))["code"] == "too_many_rows"
    wide = dict.fromkeys(map(str, range(40)), np.zeros(10))
    for body in (stream_of(wide), stream_of(wide, 5)):
        assert refusal(body, max_predict_cells=399)["code"] == "too_many_cells"
    shared = pa.array([long], pa.string_view())
    views = [None, pa.py_buffer(shared.buffers()[1].to_pybytes()[:16] * 200), shared.buffers()[2]]
    for body in (
        stream_of(zeros, compression="zstd"),
        stream_of({"x": np.zeros(100)}, 1),
        stream_of({"x": pa.DictionaryArray.from_arrays([0] * 200, [long])}),
        stream_of({"x": pa.Array.from_buffers(pa.string_view(), 200, views)}),
    ):
        assert len(body) < 50_000
        assert refusal(body, max_request_mb=0.1)["code"] == "request_too_large"


@pytest.mark.parametrize(
    ("accept", "wanted"),
    [
        *((None, False), ("*/*", False), (ARROW.upper(), True), (f"{ARROW}; q=0", False)),
        *((f"application/json;q=0.5, {ARROW}", True), (f"application/json, {ARROW};q=0.9", False)),
    ],
)
def test_arrow_is_given_only_where_it_is_preferred(accept, wanted):
    assert wants_arrow(accept and accept.encode()) == wanted


def post(api, ref, content, headers=(), **params):
    headers = {"Content-Type": ARROW, "Accept": ARROW, **dict(headers)}
    return api.http.post(f"/v1/models/{ref}/predict", content=content, headers=headers, params=params)


def table_in(response):
    assert (response.status_code, response.headers["content-type"]) == (200, ARROW), response.text
    return pa.ipc.open_stream(response.content).read_all()


@on_sqlite
def test_the_columns_are_those_of_batch_scoring(api, penguins):
    request = {"dataset": api.upload(PENGUINS)["id"], "explain": True, "reasons": 2}
    job = api.finish(api.http.post(f"/v1/models/{penguins}/score?wait=60", json=request))
    expected = api.get(f"/v1/datasets/{job['result']['dataset']}/rows", limit=3)["items"]
    frame = pd.read_csv(PENGUINS)[:3]
    from_json = {"rows": frame.to_dict("records"), "explain": True, "reasons": 2}
    for answer in (
        post(api, penguins, stream_of(frame), explain=True, reasons=2),
        post(
            api,
            penguins,
            gzip.compress(stream_of(frame)),
            {"Content-Encoding": "gzip"},
            explain=True,
            reasons=2,
        ),
        post(api, penguins, json.dumps(from_json), {"Content-Type": "application/json"}),
    ):
        for found, row in zip(table_in(answer).to_pylist(), expected, strict=True):
            parsed = (own | {"explanation": json.loads(own["explanation"])} for own in (found, row))
            assert_alike(next(parsed), next(parsed) | {"warnings": None})


@on_sqlite
@pytest.mark.parametrize("labels", [(1, 2), ("01", "02"), (0.5, 1.5), (False, True)])
def test_a_label_keeps_its_type(api, labelled, labels):
    found = table_in(post(api, labelled(*labels), stream_of({"x": [1.0, 9.0]})))["prediction"].to_pylist()
    assert_alike(found, list(labels))


@on_sqlite
def test_rows_are_counted_and_recorded_under_the_ids_of_a_column(api):
    name = service.unique_name()
    api.train("x,y\n1,2\n2,4\n3,6\n", "y", "linear_regression", name, validation="none")
    table_in(post(api, name, stream_of({"x": np.ones(500)})))
    answer = table_in(post(api, name, stream_of({"x": [1.0, 2.5], "key": [7, 8]}), ids="key"))
    assert answer["warnings"].to_pylist() == [None, None]
    record = api.get(f"/v1/models/{name}/records/8")
    assert (record["row"], record["prediction"]) == ({"x": 2.5}, approx(5))
    for table in ({"x": [1.0]}, {"x": [1.0, 1.0], "key": ["a", "a"]}, {"x": [1.0], "key": [None]}):
        assert service.problem_of(post(api, name, stream_of(table), ids="key"), 422)["code"] == "invalid_ids"
    eventually(lambda: api.get(f"/v1/models/{name}/monitor")["predictions"] == 502)


@on_sqlite
def test_an_id_meets_the_same_side_of_a_canary_as_in_json(api):
    name = service.unique_name()
    for promote in (True, False):
        api.train("x,y\n1,2\n2,4\n3,6\n", "y", "linear_regression", name, validation="none", promote=promote)
    service.body_of(
        api.http.put(
            f"/v1/models/{name}/aliases/live", json={"version": 1, "canary": {"version": 2, "share": 0.5}}
        )
    )
    for key in "abcdefghij":
        as_json = api.http.post(f"/v1/models/{name}/predict", json={"rows": [{"x": 1}], "ids": [key]}).json()
        answer = table_in(post(api, name, stream_of({"x": [1.0], "key": [key]}), ids="key"))
        assert int(answer.schema.metadata[b"version"]) == as_json["version"]


@on_sqlite
def test_a_large_stream_goes_aside_and_its_answer_is_streamed(api, plane):
    price = np.arange(60_000) % 2.0
    answer = post(
        api, plane, stream_of({"price": price, "quantity": price}, compression="zstd"), explain=True
    )
    assert answer.headers["transfer-encoding"] == "chunked"
    np.testing.assert_allclose(table_in(answer)["prediction"], 11 * price, atol=1e-9)
    price[-1] = 1e308
    refused = post(api, plane, stream_of({"price": price, "quantity": price}), explain=True)
    assert service.problem_of(refused, 422)["errors"][0]["row"] == 60_000
