import gzip
import json
from datetime import timedelta

import pytest
import sqlalchemy as sa
from pytest import approx

from app.db.database import now
from app.jobs.retention import delete_old_jobs
from app.jobs.tables import DeletedJobs, Job
from app.records.retention import delete_old_records
from app.records.tables import RecordRow
from app.registry.tables import ModelName
from tests.support.customers import (
    churn_model,
    customers,
    ids_of,
    monitor,
    predict_kept,
    record,
    report,
    settle,
)
from tests.support.lines import point, post, train_line
from tests.support.processes import eventually
from tests.support.service import body_of, problem_of

on_sqlite = pytest.mark.parametrize("api", ["sqlite"], indirect=True)
ROW = {"calls": 2, "plan": "plus"}


def tensors(**fields):
    calls = {"name": "calls", "shape": [1, 1], "datatype": "FP64", "data": [2]}
    return {
        "inputs": [calls, {"name": "plan", "shape": [1, 1], "datatype": "BYTES", "data": ["plus"]}],
        **fields,
    }


def test_every_protocol_makes_the_same_record_and_only_with_ids(api):
    name = churn_model(api)
    own, v2 = f"/v1/models/{name}", f"/v2/models/{name}/infer"
    requests = {
        "quick": (f"{own}/predict", {"rows": [ROW], "ids": ["quick"]}),
        "general": (f"{own}/predict", {"rows": [{"CALLS": " 2.0", "plan": "plus "}], "ids": ["general"]}),
        "compact": (f"{own}/predict", {"columns": [*ROW], "rows": [[2, "plus"]], "ids": ["compact"]}),
        "v2": (v2, tensors(parameters={"ids": ["v2"]})),
        "bare": (v2, tensors(parameters={"ids": "bare"})),
        "mlflow": (f"{own}/invocations", {"dataframe_records": [ROW], "params": {"ids": ["mlflow"]}}),
        "kserve": (f"{own}:predict", {"instances": [ROW], "ids": ["kserve"]}),
    }
    for id, (path, body) in requests.items():
        body_of(api.http.post(path, json=body))
        kept = record(api, name, id)
        assert (kept["id"], kept["prediction"], kept["version"], kept["actual"]) == (id, "yes", 1, None)
        assert json.dumps(kept["row"]) == json.dumps(ROW)
    body_of(api.http.post(v2, json=tensors(id="request-1")))
    body_of(api.http.post(f"{own}/invocations", content="calls\n1\n", headers={"Content-Type": "text/csv"}))
    api.predict(name, [ROW])
    assert body_of(report(api, name, {"request-1": "yes"})) == {"matched": 0, "unknown": ["request-1"]}
    assert monitor(api, name)["predictions"] == len(requests) + 3

    for ids in (["a"], ["a", "a"], ["a", "b/c"], ["a", ""], ["a", "x" * 201], ["a", "\0"], ["a", 1]):
        problem_of(post(api, name, "predict", rows=[ROW, ROW], ids=ids), 422)
    problem_of(post(api, name, "predict", rows=[ROW, {"calls": "many"}], ids=["a", "b"]), 422)
    problem_of(api.http.get(f"{own}/records/a"), 404)
    odd = "ü ?#%&\"'<b>" + "x" * 189
    api.predict(name, [{"plan": "nul\0"}], ids=[odd])
    assert record(api, name, "".join(f"%{byte:02X}" for byte in odd.encode()))["row"]["plan"] == "nul\0"


def test_the_same_id_replaces_its_record_and_keeps_the_outcome_only_of_the_same_row(api):
    name = churn_model(api)
    api.predict(name, [ROW], ids=["a"])
    told = body_of(report(api, name, [("a", "no"), ("b", "no"), ("a", " YES")]))
    assert told == {"matched": 2, "unknown": ["b"]}
    api.predict(name, [{"plan": "plus", "calls": "2"}], ids=["a"], explain=True)
    seen = monitor(api, name)
    assert record(api, name, "a")["actual"] == "yes"
    assert (seen["predictions"], seen["outcomes"], seen["metrics"]["accuracy"]) == (1, 1, 1)

    assert body_of(report(api, name, {"a": "maybe"}))["warnings"][0]["code"] == "unknown_label"
    assert monitor(api, name)["metrics"]["accuracy"] == 0
    assert "Outcome 2" in problem_of(report(api, name, [("a", "no"), ("a", None)]), 422)["detail"]
    assert record(api, name, "a")["actual"] == "maybe"

    api.predict(name, [ROW | {"calls": 3}], ids=["a"])
    seen = monitor(api, name)
    assert (record(api, name, "a")["actual"], seen["predictions"], seen["outcomes"]) == (None, 2, 0)


def test_a_corrected_or_deleted_outcome_leaves_no_trace_in_the_metrics(api):
    name = train_line(api, 2)
    answers = api.predict(name, [{"x": 1}, {"x": 2}, {"x": 3}], ids=[*"abc"])
    assert [record(api, name, id)["prediction"] for id in "abc"] == [one["prediction"] for one in answers]
    body_of(report(api, name, {"a": 1e30, "b": "8", "c": 1e20}))
    body_of(report(api, name, {"a": 5}))
    assert api.http.delete(f"/v1/models/{name}/records/c").status_code == 204
    problem_of(api.http.delete(f"/v1/models/{name}/records/c"), 404)
    problem_of(report(api, name, {"a": "many"}), 422)
    metrics = monitor(api, name)["metrics"]
    assert [metrics[key] for key in ("rows", "mae", "rmse", "r2")] == approx(
        [2, 3.5, 12.5**0.5, 1 - 12.5 / 2.25]
    )

    assert api.http.delete(f"/v1/models/{name}").status_code == 204
    problem_of(report(api, name, {"a": 1}), 404)
    train_line(api, 2, name)
    problem_of(api.http.get(f"/v1/models/{name}/records/a"), 404)
    assert (monitor(api, name)["predictions"], len(api.get(f"/v1/models/{name}/history")["items"])) == (0, 2)


def test_outcomes_are_learned_once_ever(api):
    name, later = churn_model(api, validation="none"), customers(5, 1)
    told = settle(api, name, later[:3], learn=True)
    assert (told["matched"], told["learned"], told["version"]) == (3, 3, 2)
    told = settle(api, name, later, learn=True)
    assert (told["matched"], told["learned"], told["version"]) == (5, 2, 3)
    assert body_of(report(api, name, {"c-0": "no", "c-4": "yes"}, learn=True))["version"] == 3
    assert api.get(f"/v1/models/{name}")["rows"] == 605
    assert [record(api, name, id)["learned_by"] for id in ids_of(later)] == [2, 2, 2, 3, 3]

    api.train(customers(40, 0), "left", "svm", name, params={"C": 1}, validation="none")
    predict_kept(api, name, later, "d")
    assert problem_of(report(api, name, {"d-0": "no"}, learn=True), 409)["code"] == "cannot_learn"
    assert record(api, name, "d-0")["actual"] is None
    train_line(api, 2, name)
    assert body_of(report(api, name, {"d-0": 1}))["warnings"][0]["code"] == "other_target"


@on_sqlite
def test_the_records_become_a_dataset_on_which_a_version_scores_as_the_monitor_says(api):
    table = "price;zip;day;note;w;ok\n" + "".join(
        f"{n},5;0{n % 3}1;{13 + n % 9}/02/2024;{'good fine' if n % 2 else 'bad'} thing;1;{n % 2}\n"
        for n in range(40)
    )
    dataset = api.upload(table, types="note:text")
    name = api.train(dataset, "ok", "naive_bayes", weight="w").partition("@")[0]
    problem_of(api.http.post(f"/v1/models/{name}/records/dataset"), 409)
    rows = [
        {"price": "1.234,5", "zip": "001", "day": "01/02/2024", "note": "good", "w": "1"},
        {"price": 3, "zip": "NA", "note": "bad thing"},
        {"note": "fine"},
        {},
    ]
    api.predict(name, rows, ids=[*"abcd"])
    body_of(report(api, name, {"a": "1", "b": 0, "c": 0.0}))
    made = body_of(post(api, name, "records/dataset", since="2020-01-01"), 201)
    assert api.get(f"/v1/datasets/{made['id']}/rows")["items"] == [
        {"price": 1234.5, "zip": "001", "day": "2024-02-01", "note": "good", "w": 1, "ok": 1},
        {"price": 3, "zip": "NA", "day": None, "note": "bad thing", "w": 1, "ok": 0},
        {"price": None, "zip": None, "day": None, "note": "fine", "w": 1, "ok": 0},
    ]
    evaluated = api.finish(post(api, name, "evaluate", dataset=made["id"]))["result"]["metrics"]
    live = monitor(api, name)["metrics"]
    for figure in ("rows", "accuracy", "log_loss", "per_class", "confusion_matrix"):
        assert live[figure] == (approx(evaluated[figure]) if figure == "log_loss" else evaluated[figure])
    problem_of(post(api, name, "records/dataset", until="2020-01-01T12:00+02:00"), 409)
    problem_of(post(api, name, "records/dataset", since="yesterday"), 422)


@on_sqlite
def test_a_large_request_is_recorded_and_counted_on_the_side_of_its_first_id(api):
    name, many = churn_model(api), customers(26_000, 1)
    churn_model(api, name=name, promote=False)
    canary = {"version": 1, "canary": {"version": 2, "share": 0.5}}
    body_of(api.http.put(f"/v1/models/{name}/aliases/live", json=canary))
    side = {}
    for n in range(20):
        packed = gzip.compress(json.dumps(tensors(parameters={"ids": [f"{n}-0"]})).encode())
        inferred = api.http.post(
            f"/v2/models/{name}/infer", content=packed, headers={"Content-Encoding": "gzip"}
        )
        side[int(body_of(inferred)["model_version"])] = str(n)
    answers = predict_kept(api, name, many, side[2])
    last = record(api, name, f"{side[2]}-25999")
    assert (last["version"], last["prediction"]) == (2, answers[-1]["prediction"])
    assert last["row"]["calls"] == many.calls.iloc[-1]
    trial = monitor(api, name)["canary"]
    assert trial["main"]["predictions"] + trial["canary"]["predictions"] == 26_020
    assert trial["main"]["predictions"] < 20
    body_of(point(api, name, "live", 1))
    large = [{"calls": 0.1234567890123456, "plan": "basic"}] * 26_000
    unwatched = {"json": {"rows": large[1:]}, "headers": {"Plainfit-Monitor": "Off"}}
    body_of(api.http.post(f"/v1/models/{name}/predict", **unwatched))
    api.predict(name, large)
    eventually(lambda: monitor(api, name)["predictions"] == 52_020)


def test_old_records_without_an_outcome_and_old_jobs_are_deleted(open_runtime, database_url):
    runtime = open_runtime(database_url, keep_records_days=10, keep_jobs_days=10)
    kept = {"name": "m", "version": 1, "basis": 1, "trial": 0, "predicts": "r", "abstained": False}
    kept |= {"prediction": b"1", "cells": b"{}"}
    with runtime.database.write() as session:
        session.add(ModelName(name="m", last_version=1))
        for id, days, is_settled in (("old", 11, False), ("young", 9, False), ("settled", 400, True)):
            at = now() - timedelta(days)
            session.add(RecordRow(id=id, created_at=at, actual=b"1" if is_settled else None, **kept))
            ended = {} if is_settled else {"status": "cancelled", "finished_at": at}
            session.add(Job(id=id, kind="train", request={}, created_at=at, **ended))
    delete_old_records(runtime)
    delete_old_jobs(runtime)
    with runtime.database.read() as session:
        for table in (RecordRow, Job):
            assert set(session.scalars(sa.select(table.id))) == {"young", "settled"}
        assert session.scalar(sa.select(DeletedJobs.jobs)) == 1
