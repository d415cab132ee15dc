"""The scaled form: datasets in an object store, and fits on a Dask cluster."""

import io
import socket

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.support.cluster import Cluster
from tests.support.processes import eventually, plainfit
from tests.support.seaweed import BUCKET, Seaweed
from tests.support.service import Service, body_of, problem_of

STORAGE_URL = f"s3://{BUCKET}/store"
FITS = {
    "rate": ("label", {"features": ["shop"]}),
    "naive_bayes": ("label", {}),
    "gda": ("label", {"exclude": ["note"], "params": {"shrinkage": "auto"}}),
    "linear_regression": ("amount", {"exclude": ["note"], "params": {"l2": "auto"}}),
    "additive": ("label", {"validation": "none"}),
    "logistic_regression": ("label", {"validation": {"folds": 2}}),
}


@pytest.fixture(scope="module")
def table():
    """Three chunks, sorted by class so that some lack one."""
    rng, count = np.random.default_rng(0), 140_000
    x, shop = rng.normal(size=count).round(3), rng.integers(0, 5, count)
    amount = (x + shop / 3 + rng.logistic(size=count)).round(3)
    frame = pd.DataFrame(
        {"x": np.where(rng.random(count) < 0.02, np.nan, x), "shop": [f"s{n}" for n in shop]}
    )
    frame["note"] = rng.choice(["very good", "not so good", "late and broken"], count)
    label = np.where(amount + rng.logistic(size=count) > 0.5, "yes", "no")
    return frame.assign(amount=amount, label=label).sort_values("label", ignore_index=True)


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    with Seaweed(tmp_path_factory.mktemp("seaweed")) as store, pytest.MonkeyPatch.context() as patch:
        for name, value in store.variables.items():
            patch.setenv(name, value)
        yield store


@pytest.fixture(scope="module")
def cluster(seaweed, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask"), forks=True) as started:
        yield started


def service_with(table, folder, **settings):
    service = Service(folder, job_processes=1, **settings).start()
    try:
        service.dataset = service.upload(table, types="note:text")
        yield service
    finally:
        service.kill()


@pytest.fixture(scope="module")
def scaled(table, cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scaled")
    yield from service_with(table, folder, storage_url=STORAGE_URL, dask_scheduler=cluster.address)


@pytest.fixture(scope="module")
def local(table, tmp_path_factory):
    yield from service_with(table, tmp_path_factory.mktemp("local"))


def submit(service, algorithm, **options):
    target, fields = FITS[algorithm]
    return service.submit(service.dataset, target, algorithm, **fields, **options)


def figures(service, job):
    assert job["status"] == "succeeded", service.log()[-3000:]
    rows = [{"x": 0.3, "shop": "s1", "note": "good", "amount": 1, "label": "no"}, {"shop": "s4"}]
    metrics = service.get(f"/v1/models/{job['model']}")["metrics"]
    answers = [
        a.get("probabilities", {}).get("yes", a["prediction"]) for a in service.predict(job["model"], rows)
    ]
    return answers + [metrics[name] for name in ("log_loss", "roc_auc", "rmse") if name in (metrics or ())]


@pytest.mark.parametrize("algorithm", FITS)
def test_a_fit_on_dask_equals_the_local_one(scaled, local, cluster, algorithm):
    before = sum(cluster.tasks_done())
    job = scaled.finish(submit(scaled, algorithm))
    assert figures(scaled, job) == approx(figures(local, local.finish(submit(local, algorithm))), rel=1e-9)
    assert job["result"] == {"ran_on": "dask"}
    assert sum(cluster.tasks_done()) > before


def test_a_fit_outlives_a_killed_dask_worker(scaled, local, cluster):
    before = cluster.tasks_done()
    job = body_of(submit(scaled, "logistic_regression", wait=0), 202)
    eventually(lambda: all(now > then + 3 for now, then in zip(cluster.tasks_done(), before, strict=True)))
    cluster.workers[0].kill()
    assert scaled.get(f"/v1/jobs/{job['id']}")["status"] == "running"
    job = scaled.finish(job)
    cluster.workers[0].launch()
    cluster.client.wait_for_workers(2, timeout=60)
    expected = figures(local, local.finish(submit(local, "logistic_regression")))
    assert (figures(scaled, job), job["attempts"]) == (approx(expected, rel=1e-9), 1)


def test_batch_scoring_on_dask_equals_the_local_one(scaled, local, cluster):
    def scores(service):
        ref = service.finish(submit(service, "naive_bayes"))["model"]
        before, request = sum(cluster.tasks_done()), {"dataset": service.dataset["id"]}
        scored, evaluated = (
            service.finish(service.http.post(f"/v1/models/{ref}/{verb}", json=request))["result"]
            for verb in ("score", "evaluate")
        )
        download = service.http.get(
            f"/v1/datasets/{scored['dataset']}/download", params={"format": "parquet"}
        )
        return pd.read_parquet(io.BytesIO(download.content)), evaluated, sum(cluster.tasks_done()) - before

    (found, evaluated, tasks), (expected, locally, _) = scores(scaled), scores(local)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)
    assert evaluated["metrics"]["log_loss"] == approx(locally["metrics"]["log_loss"], rel=1e-9)
    assert tasks >= 6


def test_other_learners_run_on_the_jobs_own_worker_and_say_so(scaled, cluster):
    before = cluster.tasks_done()
    job = scaled.finish(scaled.submit("x,y\n1,a\n2,a\n8,b\n9,b\n", "y", "svm", validation="none"))
    assert (job["status"], job["result"]["ran_on"]) == ("succeeded", "worker")
    assert cluster.tasks_done() == before


def test_datasets_live_in_the_bucket_until_deleted(scaled, seaweed):
    dataset = scaled.upload("x,y\n1,a\n2,b\n")
    assert scaled.get(f"/v1/datasets/{dataset['id']}/rows")["items"] == [
        {"x": 1, "y": "a"},
        {"x": 2, "y": "b"},
    ]
    names = ["000000.parquet", "000000.sent.parquet", "original-0.0"]
    assert seaweed.names(f"store/datasets/{dataset['id']}") == names
    again = body_of(scaled.http.post(f"/v1/datasets/{dataset['id']}/reread?types=x:category"), 201)
    assert again["columns"][0]["type"] == "category"
    assert scaled.http.delete(f"/v1/datasets/{again['id']}").is_success
    assert not list(scaled.data_dir.rglob("*.parquet"))
    assert scaled.http.delete(f"/v1/datasets/{dataset['id']}").is_success
    assert seaweed.names(f"store/datasets/{dataset['id']}") == []


def test_a_backup_moves_datasets_out_of_a_bucket_and_into_another(scaled, serve, tmp_path):
    saved = plainfit("backup", tmp_path / "backup", data_dir=scaled.data_dir, storage_url=STORAGE_URL)
    assert saved.returncode == 0, saved.stderr
    elsewhere = {"data_dir": tmp_path / "data", "storage_url": f"s3://{BUCKET}/restored"}
    assert plainfit("restore", tmp_path / "backup", **elsewhere).returncode == 0
    rows = f"/v1/datasets/{scaled.dataset['id']}/rows"
    assert serve("--no-jobs", **elsewhere).get(rows, offset=139_990) == scaled.get(rows, offset=139_990)


def test_a_bucket_that_is_away_is_a_503(serve, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("AWS_ALLOW_HTTP", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "only-for-these-tests")
        api = serve("--no-jobs", storage_url=STORAGE_URL)
        response = api.http.post("/v1/datasets", content="x,y\n1,a\n2,b\n")
    assert (response.status_code, response.json()["code"]) == (503, "storage_unavailable")
    assert api.get("/v1/datasets")["items"] == []
    assert eventually(lambda: api.events("request_failed"))


def test_wrong_credentials_and_a_missing_bucket_are_each_named(seaweed, serve, monkeypatch):
    assert seaweed.make_bucket("doomed")
    api = serve(storage_url="s3://doomed/store")
    dataset = api.upload("x,y\n1,a\n2,b\n")
    path = f"/v1/datasets/{dataset['id']}"

    def assert_refused(cause, *responses):
        for response in responses:
            problem = problem_of(response, 503)
            assert (problem["code"], cause in problem["detail"]) == ("storage_unavailable", True)

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    denied = serve("--no-jobs", storage_url="s3://doomed/store")
    responses = denied.send("x\n1\n"), denied.http.get(f"{path}/rows"), denied.http.delete(path)
    assert_refused("credentials", *responses)
    assert eventually(lambda: "403 Forbidden" in denied.log())
    assert len(api.get(f"{path}/rows")["items"]) == 2

    seaweed.remove_bucket("doomed")
    assert_refused("no such bucket", api.http.get(f"{path}/rows"), api.http.get(f"{path}/download"))
    job = api.finish(api.submit(dataset, "y", "naive_bayes", validation="none", wait=0))
    assert "no such bucket" in job["error"]["detail"]
