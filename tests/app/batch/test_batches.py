import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.support.lines import post, records, train_line
from tests.support.processes import ROOT
from tests.support.service import problem_of

PENGUINS = pd.read_csv(ROOT / "examples" / "penguins.csv")


def run(api, ref, verb, data, **fields):
    dataset = data if isinstance(data, dict) else api.upload(data)
    job = api.finish(post(api, ref, verb, dataset=dataset["id"], **fields))
    assert job["status"] == "succeeded", f"{job}\n{api.log()[-3000:]}"
    return job["result"]


def rows_of(api, result, **params):
    return api.get(f"/v1/datasets/{result['dataset']}/rows", limit=1000, **params)["items"]


@pytest.mark.parametrize(
    ("algorithm", "target"), [("naive_bayes", "species"), ("svm", "sex"), ("gda", "year")]
)
def test_a_scored_row_says_what_predict_says(api, algorithm, target):
    dataset = api.upload(PENGUINS)
    ref = api.train(dataset, target, algorithm, validation={"folds": 2})
    scored = rows_of(api, run(api, ref, "score", dataset, keep=["Island"], explain=True))
    assert [row["island"] for row in scored] == list(PENGUINS.island)
    for row, answer in zip(scored, api.predict(ref, records(PENGUINS), explain=True), strict=True):
        assert (row["prediction"], row["error"]) == (answer["prediction"], None)
        assert row.get("score") == pytest.approx(answer.get("score"))
        chances = {label: row[f"probability_{label}"] for label in answer["probabilities"]}
        assert chances == pytest.approx(answer["probabilities"])
        reasons, expected = json.loads(row["explanation"]), answer["explanation"]
        assert reasons["base"] == pytest.approx(expected["base"])
        assert [c["feature"] for c in reasons["contributions"]] == [
            c["feature"] for c in expected["contributions"]
        ]


def test_a_bad_cell_marks_its_row_alone(api):
    name = train_line(api, 10)
    dataset = api.upload("x,y\n1,10\nforty,0\n1e308,0\nNA,0\nten,0\n2,21\n", types="x:category")
    result = run(api, name, "score", dataset)
    scored = rows_of(api, result)
    assert [row["prediction"] for row in scored] == pytest.approx([10, None, None, 70 / 3, None, 20])
    assert scored[1]["error"] == 'Row 2, column "x": "forty" is not a number.'
    assert "overflows" in scored[2]["error"]
    assert scored[4]["error"] == 'Row 5, column "x": "ten" is not a number.'
    assert (result["rows"], result["failed_rows"], [e["row"] for e in result["errors"]]) == (6, 3, [2, 3, 5])
    evaluated = run(api, name, "evaluate", dataset)
    assert evaluated["errors"] == result["errors"]
    assert evaluated["metrics"]["mae"] == pytest.approx((0 + 70 / 3 + 1) / 3)


def test_a_kept_column_is_never_overwritten(api):
    table = "x,prediction,input_prediction,Error,^.*$,day\n1,a,b,c,007,2024-03-01\n2,d,e,f,008,2024-03-02\n"
    dataset = api.upload(table, header=True)
    result = run(api, train_line(api, 2), "score", dataset, keep=[c["name"] for c in dataset["columns"]] * 2)
    assert result["renamed"] == {"prediction": "input_input_prediction", "Error": "input_Error"}
    given = api.get(f"/v1/datasets/{dataset['id']}/rows")["items"][0]
    kept = {result["renamed"].get(name, name): value for name, value in given.items()}
    assert rows_of(api, result)[0] == kept | {"prediction": pytest.approx(2), "error": None}


def test_columns_are_read_under_the_models_rules(api):
    trained = api.upload("tier,t,y\n1,1,11\n1,2,12\n2,1,21\n2,3,23\n1,-200,11.75\n", missing="-200")
    ref = api.train(trained, "y", "linear_regression", types={"tier": "category"}, validation="none")
    result = run(api, ref, "score", "T,Tier,extra\n5,2.0,a\n-200,1,b\n5,3,c\n5,4,d\n")
    expected = api.predict(ref, [{"t": 5, "tier": 2}, {"tier": 1}, *[{"t": 5, "tier": 3}] * 2])
    assert [r["prediction"] for r in rows_of(api, result)] == pytest.approx(
        [e["prediction"] for e in expected]
    )
    ((code, message),) = [(warning["code"], warning["message"]) for warning in result["warnings"]]
    assert (code, message[:25]) == ("unseen_level", "Row 3, and 1 more like it")


def test_an_absent_column_is_missing_and_a_misspelled_one_refused(api):
    table = "price,quantity,y\n1,0,10\n0,1,1\n1,1,11\n0,0,0\n"
    ref = api.train(table, "y", "linear_regression", validation="none")
    result = run(api, ref, "score", "price\n2\n3\n")
    assert [row["prediction"] for row in rows_of(api, result)] == pytest.approx([20.5, 30.5])
    assert [(w["code"], w["column"]) for w in result["warnings"]] == [("absent_column", "quantity")]
    for verb in ("score", "evaluate"):
        for cause, other in {'"quantty"': "price,quantty\n1,2\n", "none of": "a,y\n1,2\n"}.items():
            assert cause in problem_of(post(api, ref, verb, dataset=api.upload(other)["id"]), 422)["detail"]
        problem_of(post(api, ref, verb, dataset="nowhere"), 404)
    refused = post(api, ref, "score", dataset=api.upload(table)["id"], keep=["prise"])
    assert '"price"' in problem_of(refused, 422)["detail"]


def test_a_model_of_no_features_scores_every_row(api):
    ref = api.train("n,y\n1,a\n2,a\n3,b\n", "y", "rate", features=[], params={"prior": 1}, validation="none")
    scored = rows_of(api, run(api, ref, "score", "other\n1\n2\n", explain=True))
    assert [row["probability_a"] for row in scored] == pytest.approx([2 / 3, 2 / 3])


def test_chunks_keep_their_order_and_their_row_numbers(api):
    name, cells = train_line(api, 2), [str(x) for x in range(140_000)]
    cells[131_073] = "bad"
    dataset = api.upload(
        "x,y\n" + "".join(f"{x},{2 * at + at % 2}\n" for at, x in enumerate(cells)), types="x:text"
    )
    result = run(api, name, "score", dataset)
    last = [row["prediction"] for row in rows_of(api, result, offset=131_071)[:4]]
    assert last == pytest.approx([262_142, 262_144, None, 262_148])
    assert [fault["row"] for fault in result["errors"]] == [131_074]
    assert run(api, name, "evaluate", dataset)["metrics"]["mae"] == pytest.approx(69_999 / 139_999)


def test_metrics_equal_scikit_learns(api):
    birds = PENGUINS.assign(w=np.arange(len(PENGUINS)) % 3 + 1)
    features = ["bill_depth_mm", "body_mass_g"]
    ref = api.train(birds[::2], "sex", "gda", features=features, weight="w", validation="none")
    result = run(api, ref, "evaluate", birds[1::2].assign(sex=birds.sex.str.upper()))
    known = birds[1::2].dropna(subset="sex")
    male = np.array([answer["probabilities"]["male"] for answer in api.predict(ref, records(known))])
    truth, weights = known.sex == "male", {"sample_weight": known.w}
    assert result["metrics"]["accuracy"] == pytest.approx(
        metrics.accuracy_score(truth, male > 0.5, **weights)
    )
    assert result["metrics"]["log_loss"] == pytest.approx(metrics.log_loss(truth, male, **weights))
    assert result["metrics"]["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(truth, male, **weights), abs=1e-3
    )
    assert [warning["code"] for warning in result["warnings"]] == ["missing_target"]


def test_a_label_that_the_model_lacks_counts_as_wrong(api):
    ref = api.train("x,y\n1,a\n2,a\n8,b\n9,b\n", "y", "naive_bayes", validation="none")
    result = run(api, ref, "evaluate", "x,y\n1,a\n9,b\n9,c\n1,a\n")
    assert (result["metrics"]["accuracy"], result["warnings"][0]["code"]) == (0.75, "unknown_label")


def test_drift_needs_no_target_and_finds_what_moved(api):
    ref = api.train(PENGUINS, "species", "naive_bayes", validation="none")
    moved = PENGUINS.drop(columns="species").assign(body_mass_g=PENGUINS.body_mass_g + 900, island="Dream")
    result = run(api, ref, "evaluate", moved)
    assert result["metrics"] is None
    assert set(result["drift"]) == set(moved)
    assert {name for name, index in result["drift"].items() if index > 0.25} == {"body_mass_g", "island"}
    assert sorted(result["drift"].values())[-3] < 0.01


def test_dates_text_and_true_or_false_are_scored_as_predict_reads_them(api):
    rows = [
        f"2024-{1 + n % 12:02}-{13 + n % 9},{'win now' if n % 2 else 'at noon'},{n % 2 == 1}"
        for n in range(24)
    ]
    table = "\n".join(["day,note,y", *rows])
    ref = api.train(table, "y", "logistic_regression", types={"note": "text"}, params={"l2": 1})
    dataset = api.upload("day,note\n2024-03-15,Win!\nsoon,win\n,noon\n", header=True, types="day:category")
    first, bad, last = rows_of(api, run(api, ref, "score", dataset, explain=True))
    expected = api.predict(ref, [{"day": "2024-03-15", "note": "Win!"}, {"note": "noon"}])
    assert (first["prediction"], last["prediction"]) == (True, False)
    chances = [first["probability_true"], last["probability_true"]]
    assert chances == pytest.approx([answer["probabilities"]["true"] for answer in expected])
    assert '"word":"win"' in first["explanation"]
    assert (bad["explanation"], bad["error"]) == (None, 'Row 2, column "day": "soon" is not a date.')


def test_nothing_is_measured_where_no_row_can_be_read(api):
    result = run(api, train_line(api, 1), "evaluate", api.upload("x,y\none,1\ntwo,2\n", header=True))
    assert (result["failed_rows"], result["metrics"], result["drift"]) == (2, None, {"x": None})


@pytest.mark.parametrize("api", ["sqlite"], indirect=True)
def test_an_explanation_in_words_speaks_for_what_was_predicted(api):
    def sentences(table, target, algorithm, rows, **fields):
        ref = api.train(table, target, algorithm, validation="none", **fields)
        return [row["explanation"] for row in rows_of(api, run(api, ref, "score", rows, explain="text"))]

    # fee = 1000 · rooms + 200 with a garden, and the means are 2 rooms and half a garden.
    fees = "rooms,garden,fee\n1,none,1000\n3,none,3000\n1,large,1200\n3,large,3200\n"
    assert sentences(fees, "fee", "linear_regression", "rooms,garden\n3,none\n2,\nmany,none\n") == [
        "Up: rooms is 3 (+1,000). Down: garden is none (-100).",
        "Nothing in this row moves the prediction.",
        None,
    ]
    notes = "note,kind\n" + "free prize,spam\nlunch today,ham\n" * 5
    rows = "note,id\nfree free lunch,1\nlunch lunch prize,2\n"
    assert sentences(notes, "kind", "naive_bayes", rows, types={"note": "text"}) == [
        'For: "free". Against: "lunch".',
        'For: "lunch". Against: "prize".',
    ]
