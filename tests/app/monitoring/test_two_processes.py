"""Two servers on one Postgres: what one is told, the other knows."""

from concurrent.futures import ThreadPoolExecutor

from pytest import approx

from tests.support.customers import churn_model, customers, ids_of, monitor, predict_kept, record, report
from tests.support.lines import post, records
from tests.support.postgres import Postgres
from tests.support.processes import eventually, plainfit
from tests.support.service import bearer, body_of, problem_of

KEY = "a-long-key-for-this-test-only"


def test_from_the_first_record_to_a_guarded_retrain_and_a_backup(serve, tmp_path):
    with Postgres() as postgres:
        settings = {"database_url": postgres.new_database(), "api_key": KEY}
        one, other = serve(**settings), serve("--no-jobs", **settings)
        churn_model(one, customers(100, 0, slope=-2), "churn")
        later = customers(300, 1)
        outcomes = list(zip(ids_of(later), later.left, strict=True))

        # Both are sent every row and every outcome at once, as by a caller who retries.
        with ThreadPoolExecutor(8) as pool:
            parts = [(api, later[at : at + 10]) for at in range(0, 300, 10) for api in (one, other)]
            answers = list(pool.map(lambda part: predict_kept(part[0], "churn", part[1]), parts))
            other.kill()
            other.start()
            calls = [(api, outcomes[at : at + 100]) for at in (0, 50, 200, 100) for api in (one, other)]
            assert {
                body_of(r)["matched"] for r in pool.map(lambda c: report(c[0], "churn", c[1]), calls)
            } == {100}
            list(
                pool.map(
                    lambda api: body_of(report(api, "churn", outcomes[:10], learn=True)), [one, other] * 2
                )
            )
        assert (one.get("/v1/models/churn")["version"], one.get("/v1/models/churn")["rows"]) == (2, 110)
        said = [answer["prediction"] for part in answers[::2] for answer in part]
        for api in (one, other):
            seen = monitor(api, "churn")
            assert (seen["predictions"], seen["outcomes"]) == (300, 300)
            assert seen["metrics"]["accuracy"] == approx((later.left == said).mean())
            assert [alert["code"] for alert in seen["alerts"]] == ["worse_than_validated"]

        for api, seed in ((one, 2), (other, 3)):
            api.predict("churn", records(customers(200, seed, shift=3).drop(columns="left")))
        other.stop()  # It stores its counts as it stops.
        other.start()
        monitor(one, "churn")
        seen = monitor(other, "churn")
        assert (seen["predictions"], seen["drift"]["calls"] > 0.25 > seen["drift"]["plan"]) == (700, True)

        keys = {
            scope: body_of(other.http.post("/v1/keys", json={"name": scope, "scope": scope, **more}), 201)
            for scope, more in {
                "read": {},
                "predict": {},
                "feedback": {"models": ["churn"]},
                "train": {},
            }.items()
        }
        assert allowed(other, keys, "POST", "churn/outcomes", {"outcomes": []}) == {"feedback", "train"}
        assert allowed(other, keys, "POST", "else/outcomes", {"outcomes": []}) == {"train"}
        for path in ("churn/monitor", "churn/history"):
            assert allowed(other, keys, "GET", path) == {"read", "train"}
        for method, path in (("GET", "c-0"), ("DELETE", "none"), ("POST", "dataset")):
            assert allowed(other, keys, method, f"churn/records/{path}", {"until": "2020-01-01"}) == {"train"}

        job = other.finish(other.http.post("/v1/models/churn/retrain", headers=bearer(keys["train"]["key"])))
        assert (job["result"]["promoted"], job["result"]["rows"], job["model"]) == (True, 290, "churn@3")
        moved = one.get("/v1/models/churn/history")["items"][0]
        assert (moved["previous"], moved["key"], moved["key_name"]) == (2, keys["train"]["id"], "train")

        canary = {"version": 3, "canary": {"version": 1, "share": 0.5}}
        body_of(one.http.put("/v1/models/churn/aliases/live", json=canary))
        eventually(lambda: 1 in sides(other))
        assert sides(one) == sides(other)

        assert plainfit("backup", tmp_path / "backup", data_dir=one.data_dir, **settings).returncode == 0
        assert plainfit("restore", tmp_path / "backup", data_dir=tmp_path / "copy").returncode == 0
        copy = serve("--no-jobs", data_dir=tmp_path / "copy", api_key=KEY)
        for path in ("monitor", "history", "aliases", "versions", "records/c-0"):
            assert copy.get(f"/v1/models/churn/{path}") == one.get(f"/v1/models/churn/{path}")

        before = monitor(one, "churn")["predictions"]
        postgres.stop()
        (answer,) = one.predict("churn", [{"calls": 3, "plan": "plus"}], ids=["lost"])
        assert [warning["code"] for warning in answer["warnings"]] == ["not_recorded"]
        invoked = post(one, "churn", "invocations", inputs=[{"calls": 3}], params={"ids": ["lost"]})
        assert (
            body_of(invoked)["warnings"][0]["code"] == invoked.headers["plainfit-warning"] == "not_recorded"
        )
        postgres.start()
        eventually(lambda: one.http.get("/readyz").is_success)
        problem_of(one.http.get("/v1/models/churn/records/lost"), 404)
        assert monitor(one, "churn")["predictions"] == before + 2
        assert record(one, "churn", "c-0")["trained_by"] == [3]


def allowed(api, keys, method, path, body=None):
    def status(key):
        return api.http.request(method, f"/v1/models/{path}", json=body, headers=bearer(key)).status_code

    return {scope for scope, made in keys.items() if status(made["key"]) != 403}


def sides(api):
    return [body_of(post(api, "churn", "predict", rows=[{}], ids=[f"u{n}"]))["version"] for n in range(12)]
