import json

import pytest
from pytest import approx

from tests.support.service import body_of, problem_of, unique_name

LINE = "x,y\n1,2\n2,4\n4,8\n"


def post(api, ref, body):
    return api.http.post(
        f"/v1/models/{ref}/predict", content=body if isinstance(body, str | bytes) else json.dumps(body)
    )


def test_the_answer_names_its_version(api, plane):
    assert body_of(post(api, plane, {"rows": [{"price": 2, "quantity": 3, "batch": "z", "y": 0}]})) == {
        "model": plane,
        "version": 1,
        "predictions": [{"prediction": approx(23), "warnings": []}],
    }
    assert api.predict(plane, []) == []


def test_every_option_at_once(api, penguins, birds):
    gentoo, gapped, stranger = api.predict(penguins, birds, explain=True, coverage=0.9)
    assert list(gentoo) == ["prediction", "probabilities", "plausible", "explanation", "warnings"]
    assert (gentoo["prediction"], gentoo["plausible"]) == ("Gentoo", ["Gentoo"])
    why = gentoo["explanation"]
    assert why["base"] + sum(entry["contribution"] for entry in why["contributions"]) == approx(why["score"])
    assert [(w["code"], w["column"]) for w in gapped["warnings"] + stranger["warnings"]] == [
        ("missing_value", "body_mass_g"),
        ("missing_value", "sex"),
        ("rare_gap", "sex"),
        ("unseen_level", "island"),
    ]


@pytest.mark.parametrize(
    ("spelled", "labels"),
    [
        (("01", "1"), ["01", "1"]),
        (("1", "2.5"), [1, 2.5]),
        (("false", "true"), [False, True]),
        (("a\\b", "é"), ["a\\b", "é"]),
    ],
)
def test_labels_are_as_in_the_data(api, labelled, spelled, labels):
    for options in ({}, {"explain": True}):
        answers = api.predict(labelled(*spelled), [{"x": 1}, {"x": 9}], **options)
        assert json.dumps([answer["prediction"] for answer in answers]) == json.dumps(labels)
        assert tuple(answers[0]["probabilities"]) == spelled


def test_a_large_batch_keeps_its_order_in_either_form(api, plane):
    rows = [[row, row % 7] for row in range(5000)]
    expected = approx([10 * price + quantity for quantity, price in rows], abs=1e-6)
    records = [{"quantity": quantity, "price": price} for quantity, price in rows]
    for answers in (api.predict(plane, rows, columns=["quantity", "price"]), api.predict(plane, records)):
        assert [answer["prediction"] for answer in answers] == expected


@pytest.mark.parametrize(
    ("body", "status", "code", "words"),
    [
        ("", 422, "invalid_json", "not valid JSON"),
        (b'{"rows": [{"price": "\xff"}]}', 422, "invalid_json", "not valid JSON"),
        ('{"rows": [{"price": NaN}]}', 422, "invalid_json", "Send null"),
        ('{"rows": [{}, {"price": 1e999}]}', 422, "invalid_value", 'Row 2, column "price"'),
        ('{"rows": [{"price": 1e308, "quantity": 1}]}', 422, "overflow", "Row 1"),
        ('{"rows": [{"price": 1, "quantty": 1}]}', 422, "misspelled_column", '"quantity"'),
        ('{"rows": [{"colour": 1}]}', 422, "unknown_columns", '"price", "quantity"'),
        ('[{"price": 1}]', 422, "invalid_request", "must be a JSON object"),
        ('{"price": 1}', 422, "invalid_request", '"rows" is required'),
        ('{"rows": {"price": 1}}', 422, "invalid_request", '"rows"'),
        ('{"rows": [], "explian": true}', 422, "invalid_request", '"explian" is unknown'),
        ('{"rows": [], "coverage": 90}', 422, "invalid_request", '"coverage"'),
        ('{"rows": [], "coverage": 1e999}', 422, "invalid_request", '"coverage"'),
        ('{"rows": [{}], "threshold": 0.5}', 422, "needs_two_classes", "predicts a number"),
        ('{"rows": [{"batch": ' + "[" * 50_000 + "]" * 50_000 + "}]}", 413, "request_too_deep", "nests"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_refusals_name_the_cause(api, plane, body, status, code, words):
    problem = problem_of(post(api, plane, body), status)
    assert problem["code"] == code
    assert words in problem["detail"]


def test_a_bad_cell_is_located_for_programs(api, plane):
    message = 'Row 2, column "price": "forty" is not a number.'
    problem = problem_of(post(api, plane, {"rows": [{}, {"price": "forty"}]}), 422)
    assert problem["errors"] == [{"row": 2, "column": "price", "message": message}]


def test_what_does_not_exist_is_a_404(api, plane):
    for ref in ("nothing", f"{plane}@2", f"{plane}@staging", "no such@@"):
        problem_of(post(api, ref, {"rows": [{}]}), 404)
    problem_of(api.http.get(f"/v1/models/{plane}/predict"), 405)


def test_limits_and_keys_hold_on_every_protocol(serve):
    api = serve(
        api_key="a-key-for-this-test-only", max_predict_rows=3, max_predict_cells=5, max_request_mb=0.1
    )
    api.train(LINE, "y", "linear_regression", name="line", validation="none")
    api.train("x,y\n1,a\n2,a\n8,b\n9,b\n", "y", "naive_bayes", name="wide", validation="none")
    made = api.http.post("/v1/keys", json={"name": "shop", "scope": "predict", "models": ["line"]})
    shop, stranger = api.client(body_of(made, 201)["key"]), api.client()

    def statuses(client, name, rows):
        tensor = {"name": "x", "shape": [rows, 1], "datatype": "FP64", "data": [1] * rows}
        return {
            client.post(f"/v1/models/{name}/predict", json={"rows": [{"x": 1}] * rows}).status_code,
            client.post(f"/v1/models/{name}/invocations", json={"inputs": {"x": [1] * rows}}).status_code,
            client.post(f"/v2/models/{name}/infer", json={"inputs": [tensor]}).status_code,
        }

    assert statuses(shop, "line", 3) == statuses(api.http, "wide", 1) == {200}
    assert (
        statuses(shop, "line", 4) == statuses(api.http, "wide", 2) == statuses(shop, "line", 60_000) == {413}
    )
    assert statuses(shop, "wide", 1) == statuses(shop, "nothing", 1) == {403}
    assert statuses(stranger, "line", 1) == {401}
    assert [shop.get(f"/v1/models/{name}/openapi.json").status_code for name in ("line", "wide")] == [
        200,
        403,
    ]


@pytest.mark.parametrize(("numbers", "strange"), [("multinomial", -1), ("bernoulli", 2), ("bernoulli", 0.5)])
def test_a_number_that_training_would_refuse_gets_a_warning(api, numbers, strange):
    name, table = unique_name(), "u,v,y\n1,0,a\n1,1,a\n0,1,b\n0,0,b\n"
    api.train(table, "y", "naive_bayes", name, params={"numbers": numbers}, validation="none")
    rows = [{"u": 1, "v": strange}, {"u": 1, "v": 0}]
    for answers in (api.predict(name, rows), [api.predict(name, [row])[0] for row in rows]):
        warned = [[(each["code"], each["column"]) for each in answer["warnings"]] for answer in answers]
        assert warned == [[("out_of_range", "v")], []]


def test_the_example_row_of_a_rare_flag_holds_its_usual_value(api):
    table = "senior,y\n" + "".join(f"{int(row % 6 == 0)},{row % 4}\n" for row in range(60))
    ref = api.train(table, "y", "linear_regression")
    assert '{"senior":0}' in api.http.get(f"/v1/models/{ref}/openapi.json").text
