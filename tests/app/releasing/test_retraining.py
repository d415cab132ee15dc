import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import log_loss

from app.jobs.context import JobContext
from app.process.runtime import Runtime
from app.releasing.job import run
from app.settings import Settings
from app.training.schemas import TrainRequest
from app.training.submitting import job_request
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
from tests.support.lines import point, post, records
from tests.support.loans import policies
from tests.support.service import body_of, problem_of, unique_name

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)


def guarded(api, name, data, algorithm="logistic_regression", target="left", **fields):
    job = api.finish(api.submit(data, target, algorithm, name, promote="if_better", **fields))
    assert job["status"] == "succeeded", job
    is_live = api.get(f"/v1/models/{name}")["version"] == int(job["model"].partition("@")[2])
    assert job["result"]["promoted"] is is_live
    return job["result"]


def retrained(api, name, **fields):
    job = api.finish(post(api, name, "retrain", **fields))
    assert job["status"] == "succeeded", job
    return job["result"], api.get(f"/v1/models/{job['model']}")


def test_a_record_without_its_exposure_is_left_out(api):
    frame, name = policies(360), unique_name()
    fields = {"exposure": "years", "params": {"family": "poisson", "l2": 0}}
    api.train(frame[:300], "claims", "glm", name, **fields)
    for stem, rows in {"whole": frame[300:340], "bare": frame[340:].drop(columns="years")}.items():
        api.predict(name, records(rows.drop(columns="claims")), ids=ids_of(rows, stem))
        body_of(report(api, name, zip(ids_of(rows, stem), rows.claims.tolist(), strict=True)))
    result, version = retrained(api, name)
    assert result["records"] == version["records"] == 40
    (told,) = (warning for warning in version["warnings"] if warning["code"] == "no_exposure")
    assert (version["rows"], told["message"]) == (
        340,
        '20 rows are left out: they have no exposure in "years".',
    )
    refs = f"{name}@2", api.train(frame[:340], "claims", "glm", **fields)
    new, alone = (api.predict(ref, records(frame[:1]))[0]["prediction"] for ref in refs)
    assert new == approx(alone)


def test_on_rows_that_live_has_seen_both_requests_are_fitted_on_the_same_folds(api):
    name, frame = unique_name(), customers(400, 0)
    dataset, weak, strong = api.upload(frame), {"params": {"l2": 300}}, {"params": {"l2": 1}}
    assert guarded(api, name, dataset, **weak)["promoted"]
    tie = guarded(api, name, dataset, **weak)
    assert (tie["promoted"], tie["scores"]["new"]) == (False, tie["scores"]["live"])
    # Uploaded again in another order, the rows are still known.
    better = guarded(api, name, frame[::-1], **strong)
    assert (better["promoted"], better["compared_on"], better["rows"]) == (True, "same_folds", 400)
    alone = api.get(f"/v1/models/{api.train(frame[::-1], 'left', 'logistic_regression', **weak)}")
    live = api.get(f"/v1/models/{name}")
    assert better["scores"] == approx(
        {"new": live["metrics"]["log_loss"], "live": alone["metrics"]["log_loss"]}
    )
    assert not guarded(api, name, dataset, positive="no", **weak)["promoted"]
    # Were only its relabelled rows new to the live version, the less certain model would win on them.
    spoiled = frame.assign(
        left=frame.left.where(frame.index % 5 > 0, frame.left.map({"yes": "no", "no": "yes"}))
    )
    assert not guarded(api, name, spoiled, **strong)["promoted"]


def test_on_new_rows_the_stored_version_is_what_must_be_beaten(api):
    old, new = customers(300, 0, slope=-2), customers(300, 1)
    name = churn_model(api, old)
    live_loss = log_loss(new.left, [one["probabilities"]["yes"] for one in api.predict(name, records(new))])
    assert "guessing" in guarded(api, name, new.assign(left=customers(300, 2).left))["reason"]
    assert (
        "another target" in guarded(api, name, new.rename(columns={"left": "gone"}), target="gone")["reason"]
    )
    assert 'lacks "plan"' in guarded(api, name, new.drop(columns="plan"))["reason"]
    result = guarded(api, name, pd.concat([new, old[:20]]), "gda")
    assert (result["promoted"], result["compared_on"], result["rows"]) == (True, "new_rows", 300)
    assert (result["metric"], result["scores"]["live"]) == ("log_loss", approx(live_loss))
    refused = api.submit(new, "left", "gda", name, promote="if_better", validation="none")
    assert problem_of(refused, 422)["code"] == "needs_validation"
    assert '"if_better"' in problem_of(api.submit(new, "left", "gda", name, promote="maybe"), 422)["detail"]


def test_a_retrain_equals_a_fit_on_the_appended_rows_and_the_records(api):
    of_other_tests = set((api.data_dir / "unfinished").glob("*"))
    first, more, later = customers(60, 0, slope=-2), customers(100, 1), customers(200, 2)
    base = api.upload(first.assign(customer_id=first.index), name=(name := unique_name()))
    churn_model(api, base, name, note="the <b>first</b>")
    appended = more.assign(customer_id=more.index + 60).to_csv(index=False)
    newest = body_of(api.http.post(f"/v1/datasets/{name}/append", content=appended), 201)
    api.upload(first[:9], name=name)  # No descendant, though it has the name.
    assert api.http.delete(f"/v1/datasets/{base['id']}").status_code == 204
    settle(api, name, later[:10], learn=True)
    settle(api, name, later[10:])
    api.predict(name, [{"calls": 1}], ids=["no outcome"])

    result, version = retrained(api, name)
    assert (result["promoted"], result["rows"], result["records"]) == (True, 290, 200)
    assert (version["rows"], version["records"], version["dataset"]) == (360, 200, newest["id"])
    assert [one["note"] for one in api.get(f"/v1/models/{name}/versions")["items"]] == [
        "the <b>first</b>",
        None,
        None,
    ]
    whole, probe = churn_model(api, pd.concat([first, more, later])), records(customers(5, 3))
    for ours, theirs in zip(api.predict(name, probe), api.predict(whole, probe), strict=True):
        assert ours["probabilities"] == approx(theirs["probabilities"])
    assert (record(api, name, "c-0")["trained_by"], record(api, name, "no outcome")["trained_by"]) == (
        [3],
        [],
    )
    assert body_of(report(api, name, {"c-50": "no"}, learn=True))["learned"] == 0

    result, version = retrained(api, name, note="nothing new")
    assert (result["promoted"], version["rows"], version["note"]) == (False, 360, "nothing new")
    assert set((api.data_dir / "unfinished").glob("*")) <= of_other_tests
    assert api.http.delete(f"/v1/datasets/{newest['id']}").status_code == 204
    assert problem_of(post(api, name, "retrain"), 409)["code"] == "dataset_deleted"
    assert retrained(api, name, dataset=name, promote=True)[1]["rows"] == 209


@pytest.mark.parametrize("validation", [{"group": "shop"}, {"order_by": "day"}, {"order_by": "step"}])
def test_records_keep_their_weight_group_and_time_or_get_their_own(api, validation):
    x = np.arange(40.0)
    frame = pd.DataFrame({"x": x, "y": 2 * x + x % 2, "w": 1 + x % 3, "shop": x % 8, "step": x})
    frame["day"] = pd.date_range("2020-01-01", periods=40).strftime("%Y-%m-%d")
    ref = api.train(frame, "y", "linear_regression", features=["x"], weight="w", validation=validation)
    name, (role,) = ref.partition("@")[0], validation.values()
    sent = [
        {"x": 50, "w": 5, role: frame[role].iloc[3:4].tolist()[0]},
        {"x": 60},
        {"x": 70, "w": -1, role: "?!"},
    ]
    api.predict(name, sent, ids=[*"abc"])
    body_of(report(api, name, {"a": 90, "b": 130, "c": 135}))
    assert record(api, name, "a")["row"] == sent[0]
    _, version = retrained(api, name, promote=True)
    weights = np.array([*frame.w, 5, 1, 1])
    slope, intercept = np.polyfit([*x, 50, 60, 70], [*frame.y, 90, 130, 135], 1, w=weights**0.5)
    assert api.predict(name, [{"x": 100}])[0]["prediction"] == approx(100 * slope + intercept)
    assert (version["rows"], version["validation"]) == (43, {"folds": 5, **validation})
    assert "unreadable_cells" in [warning["code"] for warning in version["warnings"]]


def test_live_is_left_alone_if_it_moved_meanwhile(api):
    name, trained = unique_name(), churn_model(api, customers(100, 0, slope=-2))
    exported = api.http.get(f"/v1/models/{trained}/export").content
    for promote in (True, False):
        imported = api.http.post(f"/v1/models/{name}/import", params={"promote": promote}, content=exported)
        assert body_of(imported, 201)["aliases"] == ["live"] * promote
    assert problem_of(post(api, name, "retrain"), 409)["code"] == "no_request"

    # The job runs in this process, so that the alias can move just before its end.
    runtime, dataset = Runtime(Settings(data_dir=api.data_dir)), api.upload(customers(200, 1))
    request = TrainRequest(dataset=dataset["id"], target="left", algorithm="gda", promote="if_better")
    publish = run(JobContext("job", job_request(runtime, name, request), runtime, lambda *_: None))
    body_of(point(api, name, "live", 2))
    with runtime.database.write() as session:
        result = publish(session).result
    runtime.database.engine.dispose()
    assert (result["promoted"], result["scores"]["new"] < result["scores"]["live"]) == (False, True)
    assert ("moved" in result["reason"], api.get(f"/v1/models/{name}")["version"]) == (True, 2)


def test_corrected_outcomes_replace_the_version_that_was_fitted_on_the_wrong_ones(api):
    name, later = churn_model(api, customers(100, 0, slope=5)), customers(300, 1, slope=5)
    settle(api, name, later.assign(left=later.left.map({"yes": "no", "no": "yes"})))
    retrained(api, name, promote=True)
    body_of(report(api, name, zip(ids_of(later), later.left, strict=True)))
    result = retrained(api, name)[0]
    assert (result["promoted"], result["compared_on"]) == (True, "all_rows")

    before = monitor(api, name)["metrics"]
    predict_kept(api, name, later)
    assert monitor(api, name)["metrics"] == before
    made = body_of(post(api, name, "records/dataset"), 201)
    assert problem_of(post(api, name, "retrain", dataset=made["id"]), 409)["code"] == "dataset_of_records"


def test_a_version_that_has_lost_a_class_is_not_promoted(api):
    old = customers(200, 0)
    name = churn_model(api, old.assign(left=old.left.where(old.calls < 1, "moved")))
    assert 'never predict "moved"' in guarded(api, name, customers(200, 1))["reason"]


def test_what_was_learned_and_rolled_back_is_new_again_and_no_cell_is_lost(api):
    name, later = churn_model(api, customers(100, 0)), customers(101, 1)
    settle(api, name, later[:100], learn=True)
    point(api, name, "live", 1)
    settle(api, name, later[100:], learn=True)
    narrow = api.train(later, "left", "gda", name, features=["calls"], promote=False)
    predict_kept(api, narrow, later[:1])
    assert record(api, name, "c-0")["row"].keys() == {"calls", "plan"}
    result = retrained(api, name)[0]
    assert (result["compared_on"], result["rows"]) == ("new_rows", 100)
