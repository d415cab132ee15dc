import asyncio
import gzip
import json

import numpy as np
import pytest
import tritonclient.http as triton
from pytest import approx
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from app.errors import Problem
from app.serving.inference import infer
from app.settings import Settings
from tests.support.service import body_of


@pytest.fixture
def client(api):
    with triton.InferenceServerClient(f"127.0.0.1:{api.port}") as opened:
        yield opened


def tensor(name, values, binary=True):
    made = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return made.set_data_from_numpy(values, binary_data=binary)


def test_health_and_metadata(api, client, penguins):
    assert (api.get("/v2/health/live"), api.get("/v2/health/ready")) == ({"live": True}, {"ready": True})
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert [client.is_model_ready(penguins, version) for version in ("", "1", "2")] == [True, True, False]
    metadata = client.get_model_metadata(penguins, "1")
    assert metadata["inputs"][:2] == [
        {"name": "island", "datatype": "BYTES", "shape": [-1, 1]},
        {"name": "bill_length_mm", "datatype": "FP64", "shape": [-1, 1]},
    ]
    assert metadata["outputs"] == [
        {"name": "prediction", "datatype": "BYTES", "shape": [-1, 1]},
        {"name": "probabilities", "datatype": "FP64", "shape": [-1, 3]},
    ]
    assert metadata["classes"] == ["Adelie", "Chinstrap", "Gentoo"]


@pytest.mark.parametrize(
    ("binary", "compression"), [(True, None), (False, None), (True, "gzip"), (False, "deflate")]
)
def test_tritons_client_gets_what_predict_gives(api, client, penguins, birds, binary, compression):
    def column(described):
        cells = [[bird[described["name"]]] for bird in birds]
        if described["datatype"] == "FP64":
            return tensor(described["name"], np.array(cells, float), binary or [None] in cells)
        return tensor(described["name"], np.array([[cell or ""] for (cell,) in cells], object), binary)

    result = client.infer(
        penguins,
        [column(described) for described in client.get_model_metadata(penguins)["inputs"]],
        outputs=[
            triton.InferRequestedOutput("probabilities", binary),
            triton.InferRequestedOutput("prediction"),
        ],
        request_id="r7",
        request_compression_algorithm=compression,
    )
    expected = api.predict(penguins, birds)
    assert result.get_response()["id"] == "r7"
    assert result.as_numpy("prediction").tolist() == [[answer["prediction"].encode()] for answer in expected]
    assert result.as_numpy("probabilities") == approx(
        np.array([[*a["probabilities"].values()] for a in expected])
    )


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int16"])
def test_columns_or_one_array(client, plane, binary, dtype):
    table = np.arange(6000).reshape(-1, 2).astype(dtype)
    price, quantity = tensor("price", table[:, :1], binary), tensor("quantity", table[:, 1], binary)
    for inputs in ([price, quantity], [quantity, price], [tensor("input-0", table, binary)]):
        assert client.infer(plane, inputs).as_numpy("prediction")[:, 0] == approx(table @ [10.0, 1])


@pytest.mark.parametrize(
    ("spelled", "labels"),
    [(("3", "7"), [3, 7]), (("1", "2.5"), [1.0, 2.5]), (("false", "true"), [False, True])],
)
def test_labels_keep_their_type(client, labelled, spelled, labels):
    found = client.infer(labelled(*spelled), [tensor("x", np.array([[1.0], [9.0]]))]).as_numpy("prediction")
    assert json.dumps(found.ravel().tolist()) == json.dumps(labels)


def test_nested_data_a_threshold_and_fields_of_other_clients(api, labelled):
    body = {
        "model_name": "any",
        "inputs": [{"name": "input-0", "shape": [2, 1], "datatype": "FP64", "data": [[1], [None]]}],
        "parameters": {"threshold": 0, "content_type": "np"},
    }
    answer = body_of(api.http.post(f"/v2/models/{labelled('3', '7')}/versions/live/infer", json=body))
    assert answer["outputs"][0] == {
        "name": "prediction",
        "shape": [2, 1],
        "datatype": "INT64",
        "data": [7, 7],
    }


def test_the_client_can_read_a_refusal(client, plane):
    with pytest.raises(InferenceServerException, match='no model "nothing"'):
        client.infer("nothing", [tensor("price", np.ones((1, 1)))])
    with pytest.raises(InferenceServerException, match='Row 2, column "price"'):
        client.infer(plane, [tensor("input-0", np.array([[1, 1], [np.inf, 1]]))])


def described(**fields):
    return {"name": "price", "shape": [2, 1], "datatype": "FP64", "data": [1, 2], **fields}


def sized(size, **fields):
    return described(data=None, parameters={"binary_data_size": size}, **fields)


@pytest.mark.parametrize(
    ("inputs", "attached", "words"),
    [
        ([], b"", "no inputs"),
        ([described(shape=[3, 1])], b"", "do not fill"),
        ([described(shape=[-1, 1])], b"", "shape"),
        ([described(shape=[1, 3], data=[1, 2, 3])], b"", "[n, 2]"),
        ([described(data=[[1, 2], []])], b"", "not nested"),
        ([described(data=None)], b"", "no values"),
        ([described(datatype="BF16")], b"", "unknown datatype"),
        ([described(), described()], b"", "named twice"),
        ([described(), described(name="quantity", shape=[1, 1], data=[1])], b"", "must agree"),
        ([described(shape=[2**40, 1])], b"", "rows"),
        ([sized(16)], bytes(15), "15 bytes follow"),
        ([sized(15)], bytes(15), "whole number"),
        ([sized(6, datatype="BYTES")], b"\x09\0\0\0ab", "4-byte length"),
        ([sized(5, datatype="BYTES")], b"\x01\0\0\0\xff", "not UTF-8"),
    ],
)
def test_faulty_tensors_are_named(api, plane, inputs, attached, words):
    document = json.dumps({"inputs": inputs}).encode()
    headers = {"Inference-Header-Content-Length": str(len(document))}
    response = api.http.post(f"/v2/models/{plane}/infer", content=document + attached, headers=headers)
    assert response.is_client_error
    assert words in response.json()["error"]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{}", {"Inference-Header-Content-Length": "two"}, 400),
        (b"{}", {"Content-Encoding": "br"}, 415),
        (b"{}", {"Content-Encoding": "gzip"}, 400),
        (gzip.compress(b"{}")[:-4], {"Content-Encoding": "gzip"}, 400),
        (b'{"inputs": [], "extra": ' + b"[" * 50_000, {}, 413),
        (json.dumps({"inputs": [described()], "outputs": [{"name": "probabilities"}]}).encode(), {}, 422),
    ],
    ids=range(6),
)
def test_faulty_bodies_are_refused(api, plane, body, headers, status):
    assert list(
        body_of(api.http.post(f"/v2/models/{plane}/infer", content=body, headers=headers), status)
    ) == ["error"]


def test_a_packed_body_is_limited_by_its_unpacked_size():
    settings = Settings(max_request_mb=0.01)
    with pytest.raises(Problem, match="larger than"):
        asyncio.run(infer(None, gzip.compress(bytes(20_000)), {b"content-encoding": b"gzip"}, settings))
