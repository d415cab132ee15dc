import pytest
from pytest import approx

from tests.support.service import body_of

RECORDS = [{"price": 2, "quantity": 3}, {"quantity": 5, "price": 4}]
ROWS = [[2, 3], [4, 5]]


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
        ({"content": "", "headers": {"Content-Type": "text/csv"}}, "empty"),
        ({"content": b"\xff", "headers": {"Content-Type": "text/csv"}}, "UTF-8"),
    ],
)
def test_refusals_have_mlflows_shape(api, plane, request_, words):
    refusal = body_of(invoke(api, plane, **request_), 400)
    assert refusal["error_code"] == "BAD_REQUEST"
    assert words in refusal["message"]
