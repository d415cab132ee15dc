"""Limits on what is no JSON body: CSV, binary tensors, parameters and headers."""

import json

import pytest

from app.exchange.schemas import EXAMPLE_EXPORT
from app.settings import Settings
from tests.support.lines import point, post, train_line
from tests.support.service import body_of, problem_of

CELLS = Settings.model_fields["max_predict_cells"].default


@pytest.fixture(scope="module")
def line(api):
    return train_line(api, 2)


def send_csv(api, name, text):
    return api.http.post(f"/v1/models/{name}/invocations", content=text, headers={"Content-Type": "text/csv"})


def test_a_csv_may_hold_a_long_cell_but_not_too_many(api, line):
    taken = send_csv(api, line, f"x,note\n1,{'a' * 1_000_000}\n")
    assert body_of(taken)["predictions"] == pytest.approx([2])
    refused = send_csv(api, line, "x" + "," * (CELLS + 1))
    assert "PLAINFIT_MAX_PREDICT_CELLS" in body_of(refused, 413)["message"]


def test_tensors_that_the_model_ignores_count_as_cells(serve):
    api = serve(max_predict_cells=6)
    path = f"/v2/models/{train_line(api, 2)}/infer"

    def infer(names):
        tensor = {"shape": [1, 1], "datatype": "INT8", "parameters": {"binary_data_size": 1}}
        head = json.dumps({"inputs": [{"name": name, **tensor} for name in names]}).encode()
        length = {"Inference-Header-Content-Length": str(len(head))}
        return api.http.post(path, content=head + bytes(len(names)), headers=length)

    assert infer("xabcde").status_code == 200
    assert "PLAINFIT_MAX_PREDICT_CELLS" in body_of(infer("xabcdef"), 413)["error"]


def test_the_fixed_limits_take_their_value_and_refuse_the_next(api, line):
    dataset = api.get(f"/v1/models/{line}")["dataset"]
    evaluate = f"/v1/models/{line}/evaluate"
    requests = {
        3600: lambda n: api.http.post(evaluate, params={"wait": n}, json={"dataset": dataset}),
        1000: lambda n: api.http.get("/v1/jobs", params={"limit": n}),
        100_000: lambda n: api.http.get(f"/v1/datasets/{dataset}/rows", params={"limit": n}),
        255: lambda n: post(api, line, "learn", key="k" * n, rows=[{"x": 3, "y": 6}]),
    }
    for limit, request in requests.items():
        assert request(limit).status_code == 200
        assert str(limit) in problem_of(request(limit + 1), 422)["detail"]


def test_names_may_fill_their_length(serve):
    api = serve("--no-jobs", api_key="a-key-for-this-test-only")
    requests = [
        (64, lambda name: api.http.post(f"/v1/models/{name}/import", json=EXAMPLE_EXPORT)),
        (64, lambda name: point(api, "n" * 64, name, 1)),
        (200, lambda name: api.send("x\n1\n", name=name)),
        (200, lambda name: api.http.post("/v1/keys", json={"name": name, "scope": "train"})),
    ]
    for limit, request in requests:
        assert request("n" * limit).is_success
        assert str(limit) in problem_of(request("n" * (limit + 1)), 422)["detail"]
