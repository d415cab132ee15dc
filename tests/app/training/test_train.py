import pytest

from tests.support.lines import line, numbers_of, post, slope_of
from tests.support.service import body_of, problem_of, unique_name


def test_a_job_names_its_model_and_then_its_version(api):
    name = unique_name()
    response = api.submit(line(2), "y", "linear_regression", name=name, wait=0)
    assert body_of(response, 202)["model"] == name
    assert response.headers["location"] == f"/v1/jobs/{response.json()['id']}"
    job = api.finish(response)
    assert (job["kind"], job["status"], job["model"]) == ("train", "succeeded", f"{name}@1")


def test_what_cannot_succeed_is_refused_without_a_job(api):
    dataset, newest = api.upload("x,y\n1,a\n2,b\n"), api.get("/v1/jobs", limit=1)["items"]
    refusals = {
        '"z"': api.submit(dataset, "z", "naive_bayes"),
        "regression": api.submit(dataset, "y", "linear_regression"),
        "smothing": api.submit(dataset, "y", "naive_bayes", params={"smothing": 1}),
        "promot": api.submit(dataset, "y", "naive_bayes", promot=False),
        "a@1": api.submit(dataset, "y", "naive_bayes", name="a@1"),
        "64": api.submit(dataset, "y", "naive_bayes", name="a" * 65),
    }
    for cause, response in refusals.items():
        assert cause in problem_of(response, 422)["detail"]
    assert "nowhere" in problem_of(api.submit({"id": "nowhere"}, "y", "naive_bayes"), 404)["detail"]
    assert api.get("/v1/jobs", limit=1)["items"] == newest


def test_a_failed_fit_leaves_no_model_and_uses_no_number(api):
    name = unique_name()
    separable = "x,y\n1,a\n2,a\n8,b\n9,b\n"
    job = api.finish(api.submit(separable, "y", "logistic_regression", name=name, params={"l2": 0}))
    assert (job["status"], job["error"]["status"]) == ("failed", 422)
    problem_of(api.http.get(f"/v1/models/{name}"), 404)
    assert api.train(line(1), "y", "linear_regression", name=name) == f"{name}@1"


def test_a_retry_gets_the_first_job(api):
    name = unique_name()
    request = {"dataset": api.upload(line(1))["id"], "target": "y", "algorithm": "linear_regression"}
    first = api.finish(post(api, name, "train", key="k", **request))
    assert post(api, name, "train", key="k", **request).json()["id"] == first["id"]
    assert numbers_of(api, name) == [1]
    problem_of(post(api, name, "train", key="k", **request, seed=1), 422)


def test_a_queued_job_keeps_the_upload_that_its_request_named(serve):
    idle = serve("--no-jobs")
    idle.upload(line(1), "sales.csv")
    deleted = idle.upload(line(3))
    jobs = [idle.submit(data, "y", "linear_regression", wait=0) for data in ({"id": "sales"}, deleted)]
    idle.upload(line(2), "sales.csv")
    idle.http.delete(f"/v1/datasets/{deleted['id']}").raise_for_status()
    working = serve()
    trained, failed = map(working.finish, jobs)
    assert slope_of(working, trained["model"]) == 1
    assert deleted["id"] in failed["error"]["detail"]


def test_a_fit_reads_every_chunk(api):
    rows = "".join(f"{x % 100},{x % 100 + (x >= 70_000)}\n" for x in range(140_000))
    ref = api.train("x,y\n" + rows, "y", "linear_regression", validation="none")
    assert api.get(f"/v1/models/{ref}")["rows"] == 140_000
    assert slope_of(api, ref) == pytest.approx(1.5)
