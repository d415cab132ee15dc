import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.processes import PLAINFIT, Process, eventually
from tests.support.service import body_of, problem_of, unique_name

LINE = "x,y\n1,2\n2,4\n4,8\n"
FIT = {"target": "y", "algorithm": "linear_regression", "validation": "none"}


def test_without_wait_a_job_is_a_202_and_its_events_run_to_the_end(api):
    response = api.submit(LINE, wait=0, **FIT)
    job = body_of(response, 202)
    assert (job["kind"], job["status"]) == ("train", "queued")
    assert response.headers["location"] == f"/v1/jobs/{job['id']}"
    stream = api.http.get(f"{response.headers['location']}/events")
    assert stream.headers["content-type"].startswith("text/event-stream")
    states = [json.loads(line[5:]) for line in stream.text.splitlines() if line.startswith("data:")]
    assert states[-1] == api.get(response.headers["location"])
    assert (states[-1]["status"], states[-1]["progress"]) == ("succeeded", {"fraction": 1, "stage": "done"})


def test_the_prediction_after_a_wait_comes_from_the_new_version(api):
    dataset, name = api.upload(LINE), unique_name()
    for version in (1, 2, 3):
        assert body_of(api.submit(dataset, name=name, **FIT))["model"] == f"{name}@{version}"
        answer = api.http.post(f"/v1/models/{name}/predict", json={"rows": [{"x": 1}]})
        assert body_of(answer)["version"] == version


@pytest.mark.parametrize(
    ("method", "tail"), [("GET", ""), ("GET", "/events"), ("POST", "/cancel"), ("DELETE", "")]
)
def test_an_unknown_job_is_a_404(api, method, tail):
    assert problem_of(api.http.request(method, f"/v1/jobs/job_0{tail}"), 404)["code"] == "no_such_job"


def test_retries_with_one_idempotency_key_make_one_job(api):
    dataset, name = api.upload(LINE), unique_name()
    request = {"dataset": dataset["id"], **FIT}

    def post(body, model=name):
        return api.http.post(f"/v1/models/{model}/train?wait=60", json=body, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(6) as clients:
        jobs = [body_of(response) for response in clients.map(post, [request] * 6)]
    assert {job["model"] for job in jobs} == {f"{name}@1"}
    assert problem_of(post(request | {"seed": 1}), 422)["code"] == "idempotency_key_reused"
    assert body_of(post(request, unique_name()))["id"] != jobs[0]["id"]
    assert api.http.delete(f"/v1/datasets/{dataset['id']}").is_success
    assert body_of(post(dict(reversed(request.items())))) == jobs[0]


def test_a_bounded_queue_is_paged_outlives_a_crash_and_feeds_a_separate_worker(serve, database_url, tmp_path):
    api = serve("--no-jobs", max_queued_jobs=3, database_url=database_url)
    dataset = api.upload(LINE)
    ids = [body_of(api.submit(dataset, wait=0.05, **FIT), 202)["id"] for _ in range(3)]
    refused = api.submit(dataset, **FIT)
    assert "PLAINFIT_MAX_QUEUED_JOBS" in problem_of(refused, 429)["detail"]
    assert refused.headers["retry-after"]

    first = api.get("/v1/jobs", limit=2)
    second = api.get("/v1/jobs", limit=2, cursor=first["next"])
    assert [job["id"] for job in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None
    assert body_of(api.http.post(f"/v1/jobs/{ids[0]}/cancel"))["status"] == "cancelled"
    assert [job["id"] for job in api.get("/v1/jobs", status="cancelled")["items"]] == ids[:1]
    assert "plainfit_queue_depth 2.0" in api.http.get("/metrics").text

    api.kill()
    worker = Process(
        [PLAINFIT, "worker"], tmp_path / "worker.log", api.settings | {"job_processes": 1}
    ).launch()
    try:
        api.start()
        assert [api.finish({"id": job})["status"] for job in ids] == ["cancelled", "succeeded", "succeeded"]
        assert 'plainfit_jobs_total{kind="train",status="succeeded"} 2.0' in api.http.get("/metrics").text
    finally:
        worker.kill()


def test_sigterm_answers_a_waiting_client_with_its_job(serve):
    api = serve("--no-jobs", drain_seconds=3600)
    with ThreadPoolExecutor(1) as client:
        waiting = client.submit(api.submit, LINE, wait=3600, **FIT)
        eventually(lambda: api.get("/v1/jobs")["items"])
        assert api.stop() == 0
        assert body_of(waiting.result(), 202)["status"] == "queued"


def test_an_ended_job_is_deleted_but_still_counted_and_never_made_again(serve, database_url):
    api = serve("--no-jobs", database_url=database_url)
    request = {"dataset": api.upload(LINE)["id"], **FIT}

    def submit(key):
        return api.http.post("/v1/models/m/train", json=request, headers={"Idempotency-Key": key})

    jobs = [submit(key).headers["location"] for key in "abcd"]
    assert problem_of(api.http.delete(jobs[0]), 409)["code"] == "job_not_ended"
    for job in jobs[:3]:
        api.http.post(f"{job}/cancel")
    assert [api.http.delete(job).status_code for job in (jobs[0], jobs[1], jobs[1])] == [204, 204, 404]
    assert problem_of(submit("a"), 404)["code"] == "no_such_job"
    assert len(api.get("/v1/jobs")["items"]) == 2
    metrics = api.http.get("/metrics").text
    assert 'plainfit_jobs_total{kind="train",status="cancelled"} 3.0' in metrics
    assert "plainfit_queue_depth 1.0" in metrics
