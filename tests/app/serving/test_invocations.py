import json
import os
import subprocess
import sys
from codecs import BOM_UTF8

import pytest
from pytest import approx

from tests.support.service import body_of

RECORDS = [{"price": 2, "quantity": 3}, {"quantity": 5, "price": 4}]
ROWS = [[2, 3], [4, 5]]
MLFLOWS_CLIENTS = """
import json, sys
import pandas as pd
from mlflow.deployments import get_deploy_client
from mlflow.pyfunc.scoring_server.client import ScoringServerClient

port, name = sys.argv[1:]
frame = pd.DataFrame({"quantity": [3, None], "price": [2, 2]})
deployments = get_deploy_client(f"http://127.0.0.1:{port}")
deployed = deployments.predict(endpoint=name, inputs={"dataframe_split": frame[:1].to_dict("split")})
ScoringServerClient("127.0.0.1", port).ping()
scoring = ScoringServerClient("127.0.0.1", f"{port}/v1/models/{name}")
scoring.ping()
print(json.dumps([deployed["predictions"], scoring.invoke(frame)["predictions"]]))
"""


def invoke(api, ref, **request):
    return api.http.post(f"/v1/models/{ref}/invocations", **request)


@pytest.mark.parametrize(
    "body",
    [
        {"dataframe_split": {"columns": ["quantity", "price"], "data": [[3, 2], [5, 4]], "index": [0, 1]}},
        {"dataframe_split": {"columns": [0, 1], "data": ROWS}},
        {"dataframe_split": {"data": ROWS}},
        {"dataframe_records": RECORDS, "params": {"unheard": 1}},
        {"instances": RECORDS},
        {"instances": ROWS},
        {"inputs": RECORDS},
        {"inputs": ROWS},
        {"inputs": {"quantity": [3, 5], "price": [2, 4]}},
    ],
)
def test_every_form_of_rows(api, plane, body):
    assert body_of(invoke(api, plane, json=body)) == {"predictions": approx([23, 45])}


def test_flat_lists_and_a_threshold(api, plane, labelled):
    for inputs in ([2, 3], RECORDS[0]):
        assert body_of(invoke(api, plane, json={"inputs": inputs}))["predictions"] == approx([23])
    for params, labels in ((None, ["01", "1"]), ({"threshold": 0}, ["1", "1"])):
        answer = invoke(api, labelled("01", "1"), json={"inputs": [1, 9], "params": params})
        assert body_of(answer)["predictions"] == labels


@pytest.mark.parametrize(
    ("content", "charset"),
    [
        (b"quantity,price\n3,2\n5,4\n", ""),
        (b'\xef\xbb\xbf,price, quantity\r\n0,"2",3\r\n\r\n1,4,5', ""),
        ("price;quantity\n2;3\n4;5\n".encode("utf-16"), "; charset=utf-16"),
    ],
)
def test_csv(api, plane, content, charset):
    answer = invoke(api, plane, content=content, headers={"Content-Type": f"text/csv{charset}"})
    assert body_of(answer)["predictions"] == approx([23, 45])


def test_csv_cells_are_read_by_the_models_types(api, trained):
    model = trained("zip,y\n01,a\n01,a\n1,b\n1,b\n", "y", "naive_bayes", validation="none")
    answer = invoke(api, model, content="zip\n1\n01\n", headers={"Content-Type": "text/csv"})
    assert body_of(answer)["predictions"] == ["b", "a"]


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"json": {}}, "exactly one"),
        ({"json": {"inputs": ROWS, "instances": ROWS}}, "exactly one"),
        ({"json": {"inputs": "text"}}, "must be a list"),
        ({"json": {"inputs": [[1, 2, 3]]}}, "3 values for 2 columns"),
        ({"json": {"inputs": {"price": [1, 2], "quantity": [1]}}}, "must agree"),
        ({"json": {"dataframe_records": [{"price": "forty"}]}}, 'Row 1, column "price"'),
        ({"content": "{"}, "not valid JSON"),
        ({"content": '{"inputs": [[Infinity, NaN]]}'}, "not valid JSON"),
        ({"content": "", "headers": {"Content-Type": "text/csv"}}, "empty"),
        ({"content": b"\xff", "headers": {"Content-Type": "text/csv"}}, "UTF-8"),
    ],
)
def test_refusals_have_mlflows_shape(api, plane, request_, words):
    refusal = body_of(invoke(api, plane, **request_), 400)
    assert refusal["error_code"] == "BAD_REQUEST"
    assert words in refusal["message"]


def test_a_bare_nan_is_a_gap_and_a_quoted_one_is_text(api, plane, trained):
    with_gap = invoke(api, plane, content='{"inputs": [[2, NaN]]}')
    assert body_of(with_gap)["predictions"] == approx([20.5])
    model = trained(
        'code,y\n"a "" NaN",a\n"a "" null",b\n',
        "y",
        "naive_bayes",
        validation="none",
        types={"code": "category"},
    )
    assert body_of(invoke(api, model, json={"inputs": ['a " NaN']}))["predictions"] == ["a"]


@pytest.mark.parametrize("api", ["sqlite"], indirect=True)
def test_mlflows_own_clients(api, plane, tmp_path):
    command = [sys.executable, "-c", MLFLOWS_CLIENTS, str(api.port), plane]
    environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true", "no_proxy": "127.0.0.1"}
    run = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == [approx([23]), approx([23, 20.5])]


def test_kserves_first_protocol(api, plane):
    path = f"/v1/models/{plane}:predict"
    for body in ({"instances": ROWS, "signature_name": "any"}, {"instances": RECORDS}, {"inputs": ROWS}):
        assert body_of(api.http.post(path, json=body)) == {"predictions": approx([23, 45])}
    assert "instances, inputs" in body_of(api.http.post(path, json={}), 422)["error"]
    assert list(body_of(api.http.post("/v1/models/none@1:predict", json={"instances": ROWS}), 404)) == [
        "error"
    ]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/models/{}/predict", {"rows": RECORDS}),
        ("/v1/models/{}/invocations", {"inputs": ROWS}),
        ("/v1/models/{}:predict", {"instances": ROWS}),
        (
            "/v2/models/{}/infer",
            {"inputs": [{"name": "x", "shape": [2, 2], "datatype": "FP64", "data": ROWS}]},
        ),
    ],
)
def test_a_byte_order_mark_changes_nothing(api, plane, path, body):
    plain, marked = (
        body_of(api.http.post(path.format(plane), content=mark + json.dumps(body).encode()))
        for mark in (b"", BOM_UTF8)
    )
    assert marked == plain
