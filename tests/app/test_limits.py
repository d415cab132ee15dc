"""The limits on requests. Those on uploads are tried with the datasets, and those on jobs with the worker."""

import json
import resource

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import Problem
from app.http import limits
from app.settings import MEGABYTE, Settings
from tests.support.lines import train_line
from tests.support.processes import eventually
from tests.support.service import Service

AWKWARD_TEXT = st.text('[]{}"\\é,', max_size=6)
DOCUMENTS = st.recursive(
    AWKWARD_TEXT | st.integers(),
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(AWKWARD_TEXT, inner, min_size=1),
    max_leaves=12,
)
TRICKY = {"a": 'say "{[", \\', "b": [[1], {}]}
ROWS, CELLS = (Settings.model_fields[name].default for name in ("max_predict_rows", "max_predict_cells"))


def members_of(value):
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def depth_of(value):
    return max((1 + depth_of(member) for member in members_of(value)), default=0)


def values_in(value):
    return sum(1 + values_in(member) for member in members_of(value))


@pytest.mark.parametrize(
    ("check", "measure"), [(limits.check_depth, depth_of), (limits.check_values, values_in)]
)
@given(DOCUMENTS, st.sampled_from([1, 3, 50]))
@settings(derandomize=True, deadline=None, database=None, max_examples=60)
def test_unparsed_json_is_measured_exactly_whatever_its_strings_hold(check, measure, document, slice_):
    body, size = json.dumps([document]).encode(), measure([document])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "_SLICE", slice_)
        check(body, size)
        with pytest.raises(Problem, match="PLAINFIT_MAX_REQUEST"):
            check(body, size - 1)


@pytest.mark.parametrize("slice_", [1, 3, 7, 50])
def test_unparsed_rows_are_counted_at_their_own_depth(monkeypatch, slice_):
    monkeypatch.setattr(limits, "_SLICE", slice_)
    five, six = (json.dumps({"rows": [TRICKY] * count}).encode() for count in (5, 6))
    limits.check_unparsed(five, Settings(max_predict_rows=5), 3)
    with pytest.raises(Problem, match="PLAINFIT_MAX_PREDICT_ROWS"):
        limits.check_unparsed(six, Settings(max_predict_rows=5), 3)


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """With the default limits, and too little memory or processor time to parse a body that is past them."""
    api = Service(tmp_path_factory.mktemp("capped")).start()
    try:
        train_line(api, 2, "line")
        server = psutil.Process(api.process.pid)
        for kind, cap in (
            (resource.RLIMIT_DATA, server.memory_info().data + 512 * MEGABYTE),
            (resource.RLIMIT_CPU, 60),
        ):
            server.rlimit(kind, (cap, cap))
        yield api
    finally:
        api.kill()


TENSOR = b'{"inputs":[{"name":"x","shape":[%d,1],"datatype":"FP64","data":[%%b]}]}'
PROTOCOLS = {
    "predict": ("/v1/models/line/predict", b'{"rows":[%b]}', b"{}"),
    "learn": ("/v1/models/line/learn", b'{"rows":[%b]}', b'{"x":1,"y":2}'),
    "forget": ("/v1/models/line/forget", b'{"rows":[%b]}', b'{"x":1,"y":2}'),
    "records": ("/v1/models/line/invocations", b'{"dataframe_records":[%b]}', b"{}"),
    "split": ("/v1/models/line/invocations", b'{"dataframe_split":{"data":[%b]}}', b"[1]"),
    "infer": ("/v2/models/line/infer", TENSOR, b"1"),
}


def send(api, protocol, count, row=None):
    path, frame, usual = PROTOCOLS[protocol]
    row = row or usual
    frame = frame % count if frame is TENSOR else frame
    return api.http.post(path, content=frame % ((row + b",") * (count - 1) + row))


def assert_refused(response, setting):
    assert response.status_code == 413, response.text[:300]
    assert setting in response.text


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_last_row_is_taken_and_the_next_refused(capped, protocol):
    assert send(capped, protocol, ROWS).status_code == 200
    assert_refused(send(capped, protocol, ROWS + 1), "PLAINFIT_MAX_PREDICT_ROWS")


@pytest.mark.parametrize("protocol", ["predict", "learn", "records", "split"])
def test_millions_of_rows_are_refused_unparsed(capped, protocol):
    assert_refused(send(capped, protocol, 10_000_000, b"[]"), "PLAINFIT_MAX_PREDICT_ROWS")


@pytest.mark.parametrize("protocol", ["learn", "split", "infer"])
def test_refused_bodies_are_let_go(capped, protocol):
    server = psutil.Process(capped.process.pid)
    before = server.memory_info().rss
    for _ in range(4):
        assert send(capped, protocol, ROWS + 1, PROTOCOLS[protocol][2] + b" " * 600).status_code == 413
    eventually(lambda: server.memory_info().rss < before + 100 * MEGABYTE, seconds=5)


@pytest.mark.parametrize("protocol", ["predict", "learn", "records", "infer"])
def test_nesting_is_limited_on_every_protocol(capped, protocol):
    for depth in (33, 100_000):
        assert_refused(send(capped, protocol, 1, b"[" * depth + b"]" * depth), "PLAINFIT_MAX_REQUEST_DEPTH")


@pytest.mark.parametrize(
    ("verb", "values", "setting"),
    [("predict", CELLS, "PREDICT_CELLS"), ("import", CELLS, "PREDICT_CELLS"), ("train", 100_000, "VALUES")],
)
def test_lists_in_lists_count_as_values(capped, verb, values, setting):
    nest = b"[" * 20 + b"1" + b"]" * 20 + b","
    body = b'{"rows":[{"x":[%b1]}]}' % (nest * (values // 20))
    assert_refused(capped.http.post(f"/v1/models/line/{verb}", content=body), setting)


def test_a_streamed_body_is_refused_at_the_first_byte_too_many(capped):
    body = iter([*[b" " * MEGABYTE] * 256, b" "])
    assert_refused(capped.http.post("/v1/models/line/predict", content=body), "PLAINFIT_MAX_REQUEST_MB")
    assert capped.predict("line", [{"x": 5}])[0]["prediction"] == pytest.approx(10)
