"""A stored threshold, points and reasons: one answer by every route."""

import csv
import io
import json
import sqlite3

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import psycopg
import pytest
from pytest import approx

from tests.support.lines import records
from tests.support.loans import COSTS, FEATURES, POINTS, loans, policies
from tests.support.service import body_of, problem_of, unique_name

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)
PROBE = loans(60, seed=1)[FEATURES]
PROBE.loc[:2, "home"], PROBE.loc[2:4, ["debt", "branch"]] = "boat", None
STEPS = {"shape": "steps", "pairs": [["income", "home"]]}
# Each with whether it has a card.
MODELS = {
    "steps": ("additive", {"params": STEPS, "threshold": COSTS}, True),
    "categories": ("logistic_regression", {"features": ["home", "branch"], "params": {"l2": 0}}, True),
    "buckets": ("naive_bayes", {"params": {"numbers": "buckets"}}, True),
    "rate": ("rate", {"features": ["home", "branch"]}, True),
    "first class": ("logistic_regression", {"positive": "no", "threshold": 0.8, "polynomial": 2}, False),
    "margins": ("svm", {"class_weight": "balanced", "threshold": 0.3}, False),
}


@pytest.fixture(scope="module")
def trained(api):
    dataset, refs = api.upload(loans()), {}

    def train(name):
        algorithm, fields, _ = MODELS[name]
        request = {"threshold": 0.15, "points": POINTS, "validation": {"folds": 2}} | fields
        return refs.get(name) or refs.setdefault(name, api.train(dataset, "bad", algorithm, **request))

    return train


def export(api, ref, **options):
    response = api.http.get(f"/v1/models/{ref}/export", params=options)
    assert response.status_code == 200, response.text
    return response


def reasons_of(answer, count):
    return [*(reason["feature"] for reason in answer["reasons"]), *[None] * count][:count]


def in_sql(api, ref, frame, dialect, reasons):
    query = export(api, ref, format="sql", dialect=dialect, reasons=reasons).text
    if dialect == "duckdb":
        return duckdb.connect().register("data", frame).execute(query).fetchall()
    frame.to_sql("data", database := sqlite3.connect(":memory:"), index=False)
    return database.execute(query).fetchall()


def scored(api, ref, frame, **fields):
    request = {"dataset": api.upload(frame)["id"], **fields}
    job = api.finish(api.http.post(f"/v1/models/{ref}/score?wait=60", json=request))
    return api.get(f"/v1/datasets/{job['result']['dataset']}/rows", limit=100)["items"]


@pytest.mark.parametrize("name", MODELS)
def test_every_route_gives_the_same_decision_points_and_reasons(api, trained, name):
    ref, has_card = trained(name), MODELS[name][2]
    version = api.get(f"/v1/models/{ref}")
    frame, positive = PROBE[version["features"]], version["positive"]
    answers = api.predict(ref, records(frame), reasons=3, explain=True)
    chances = np.array([answer["probabilities"][positive] for answer in answers])
    decisions, points = ([answer[key] for answer in answers] for key in ("prediction", "points"))
    assert [own == positive for own in decisions] == list(chances >= version["threshold"])
    assert ((chances >= version["threshold"]) != (chances > 0.5)).any()
    assert points == approx(600 + 20 * np.log2((1 - chances) / chances / 50), abs=3 if has_card else 1e-9)
    assert (version["scorecard"], {type(own) for own in points}) == (has_card, {int if has_card else float})
    for answer in answers:
        pushes = [own for own in answer["explanation"]["contributions"] if own["contribution"] > 1e-8]
        assert answer["reasons"] == pushes[:3]

    alone = [api.predict(ref, [row])[0] for row in records(frame)]
    assert [own["prediction"] for own in alone] == decisions
    assert [own["points"] for own in alone] == approx(points)
    for path, form in (("/invocations", "dataframe_records"), (":predict", "instances")):
        assert (
            body_of(api.http.post(f"/v1/models/{ref}{path}", json={form: records(frame)}))["predictions"]
            == decisions
        )
    inputs = [
        {"name": column, "shape": [len(frame), 1], "datatype": "FP64" if kind == "number" else "BYTES"}
        | {"data": [row[column] if kind == "number" else row[column] or "" for row in records(frame)]}
        for column, kind in version["types"].items()
    ]
    outputs = body_of(api.http.post(f"/v2/models/{version['name']}/infer", json={"inputs": inputs}))[
        "outputs"
    ]
    assert (outputs[0]["data"], outputs[2]["data"]) == (decisions, approx(points))
    assert api.get(f"/v2/models/{version['name']}")["outputs"][2]["name"] == "points"

    expected = [(own["prediction"], approx(own["points"]), *reasons_of(own, 3)) for own in answers]
    columns = ("prediction", "points", "reason_1", "reason_2", "reason_3")
    assert [
        tuple(map(row.get, columns)) for row in scored(api, ref, PROBE.assign(n=range(60)), reasons=3)
    ] == expected
    for dialect in ("sqlite", "duckdb"):
        assert [(row[0], *row[3:]) for row in in_sql(api, ref, frame, dialect, 3)] == expected
    cells = {
        column: frame[[column]].to_numpy(float)
        if kind == "number"
        else frame[[column]].fillna("").to_numpy(object)
        for column, kind in version["types"].items()
    }
    labels, _, totals = onnxruntime.InferenceSession(export(api, ref, format="onnx").content).run(None, cells)
    assert (list(labels.ravel()), list(totals.ravel())) == (decisions, approx(points))
    assert {own["prediction"] for own in api.predict(ref, records(frame), threshold=0)} == {positive}


def test_postgres_gives_them_too(api, trained, postgres_url):
    ref = trained("steps")
    with psycopg.connect(postgres_url) as database:
        database.execute("CREATE TABLE data (income float8, debt float8, home text, branch text)")
        database.cursor().executemany(
            "INSERT INTO data VALUES (%s, %s, %s, %s)", [[*row.values()] for row in records(PROBE)]
        )
        found = database.execute(export(api, ref, format="sql", reasons=5).text).fetchall()
    answers = api.predict(ref, records(PROBE), reasons=5)
    assert [(row[0], *row[3:]) for row in found] == [
        (a["prediction"], a["points"], *reasons_of(a, 5)) for a in answers
    ]


def holds(label, cell):
    if label.startswith("["):
        low, high = map(float, label[1:-1].split(", "))
        return cell is not None and low <= cell < high
    return bool(
        {"(missing)" if cell is None else cell, json.dumps(cell)} & set(label.removeprefix("'").split(" or "))
    )


@pytest.mark.parametrize("name", [name for name, (*_, has_card) in MODELS.items() if has_card])
def test_the_card_adds_up_by_hand(api, trained, name):
    response = export(api, trained(name), format="scorecard")
    assert response.headers["content-disposition"].endswith('.csv"')
    header, base, *lines = csv.reader(io.StringIO(response.text))
    assert header == ["column", "bin", "points"]
    assert not [cell for line in lines for cell in line[:2] if cell[0] in "=+-@"]
    for row, answer in zip(records(PROBE), api.predict(trained(name), records(PROBE)), strict=True):
        total = int(base[2])
        for column in dict.fromkeys(line[0] for line in lines):
            cells = [row[name] for name in column.split(" × ")]
            own = [(line[1].split(" × "), int(line[2])) for line in lines if line[0] == column]
            exact = [points for labels, points in own if all(map(holds, labels, cells))]
            other = [
                p
                for labels, p in own
                if all("(other)" in b or holds(b, c) for b, c in zip(labels, cells, strict=False))
            ]
            (points,) = exact or other
            total += points
        assert total == answer["points"]


@pytest.mark.parametrize("algorithm", ["glm", "logistic_regression", "naive_bayes"])
def test_reasons_for_a_number_and_for_three_classes(api, algorithm):
    frame = policies(400)
    if algorithm == "glm":
        ref = api.train(frame, "claims", "glm", exposure="years", validation="none")
    else:
        params = {"numbers": "buckets"} if algorithm == "naive_bayes" else {"l2": 1}
        ref = api.train(frame, "zone", algorithm, params=params, validation="none")
    answers = api.predict(ref, records(frame[:40]), reasons=2, explain=True)
    for answer in answers:
        pushes = [(own["feature"], own["contribution"]) for own in answer["explanation"]["contributions"]]
        wanted = [(name, push) for name, push in pushes if push > 0 and (name, algorithm) != ("years", "glm")]
        assert [tuple(own.values()) for own in answer["reasons"]] == wanted[:2]
    assert [list(row[-2:]) for row in in_sql(api, ref, frame[:40], "sqlite", 2)] == [
        reasons_of(own, 2) for own in answers
    ]


def test_learned_and_imported_versions_keep_the_threshold_and_the_points(api, trained):
    name, document = unique_name(), export(api, trained("rate")).json()
    body_of(api.http.post(f"/v1/models/{name}/import", json=document), 201)
    row = {"home": "boat", "branch": "west"}
    body_of(api.http.post(f"/v1/models/{name}/learn", json={"rows": [row | {"bad": "no"}] * 3}))
    (answer,) = api.predict(name, [row], ids=["a"])
    # Laplace's rule gives 1 in 5, which is odds of 4 to 1.
    assert (answer["prediction"], answer["points"]) == ("yes", round(600 + 20 * np.log2(4 / 50)))
    assert api.get(f"/v1/models/{name}/records/a")["prediction"] == "yes"
    third = api.http.post(f"/v1/models/{name}/learn", json={"rows": [row | {"bad": "maybe"}]})
    assert problem_of(third, 422)["code"] == "needs_two_classes"
    document["model"]["target"]["threshold"] = 2
    assert (
        problem_of(api.http.post(f"/v1/models/{name}/import", json=document), 422)["code"] == "invalid_export"
    )


def test_the_boundary_is_at_the_threshold(api, trained):
    found = api.get(f"/v1/models/{trained('margins')}/boundary", x="income", y="debt")
    assert found["cut"] < 0
    assert (np.array(found["predicted"]) == (np.array(found["scores"]) >= found["cut"])).all()


def test_a_guarded_release_counts_each_versions_hits_at_its_own_threshold(api):
    name, frame = unique_name(), loans(600)
    request = {
        "name": name,
        "features": ["home"],
        "params": {"metric": "accuracy"},
        "validation": {"folds": 2},
    }
    api.train(frame, "bad", "auto", threshold=0, **request)
    later = loans(300, seed=2)
    result = api.finish(api.submit(later, "bad", "auto", threshold=1, promote="if_better", **request))[
        "result"
    ]
    share = (later.bad == "yes").mean()
    assert result["scores"] == approx({"live": share, "new": 1 - share})


@pytest.mark.parametrize(
    ("target", "algorithm", "fields", "code"),
    [
        ("home", "gda", {"threshold": 0.3}, "needs_two_classes"),
        ("debt", "linear_regression", {"points": POINTS}, "needs_two_classes"),
        ("bad", "gda", {"threshold": COSTS, "validation": "none"}, "needs_validation"),
        ("bad", "svm", {"threshold": 0.3, "validation": "none"}, "needs_validation"),
        ("bad", "gda", {"threshold": 30}, "invalid_request"),
        (
            "bad",
            "gda",
            {"threshold": {"costs": {"false_positive": 0, "false_negative": 1}}},
            "invalid_request",
        ),
        ("bad", "gda", {"points": {"double": 0}}, "invalid_request"),
    ],
)
def test_what_cannot_hold_is_refused_at_once(api, target, algorithm, fields, code):
    assert problem_of(api.submit(loans(60), target, algorithm, **fields), 422)["code"] == code


def test_a_date_has_steps_on_the_card(api):
    frame = loans(300).sort_values("bad").assign(day=pd.date_range("2024-01-01", periods=300))
    ref = api.train(frame, "bad", "additive", params={"shape": "steps"}, points=POINTS, validation="none")
    assert 'day,"[-inf, 2024-' in export(api, ref, format="scorecard").text


def test_a_smooth_score_has_no_card(api, trained):
    refused = api.http.get(f"/v1/models/{trained('margins')}/export?format=scorecard")
    assert '"shape": "steps"' in problem_of(refused, 409)["detail"]
