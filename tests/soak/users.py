"""Clients that retry as real ones do, and remember what was acknowledged."""

import itertools
import random
import threading
import time
from collections import Counter
from contextlib import suppress

import httpx
from pytest import approx

from tests.support.service import body_of

LINE = "x,y\n" + "".join(f"{n / 8},{n / 4}\n" for n in range(20_000))


class Users:
    def __init__(self, apis, seed):
        self.apis, self.chance, self.stopping = apis, random.Random(seed), threading.Event()
        self.habits = [
            self.upload,
            self.train,
            self.learn,
            self.learn,
            self.predict,
            self.record,
            self.record,
        ]
        self.records, self.outcomes, self.learned_outcomes = [], {}, []
        self.numbers, self.datasets, self.jobs, self.learned, self.predictions = (
            itertools.count(),
            {},
            {},
            [],
            0,
        )
        self.line = apis[0].upload(LINE)
        apis[0].train(self.line, "y", "linear_regression", name="line")
        apis[0].train("ad,sale\na,yes\nb,no\n", "sale", "rate", name="ads", validation="none")
        apis[0].train("ad,sale\na,yes\nb,no\n", "sale", "rate", name="desk", validation="none")

    def keep_doing(self, habit):
        while not self.stopping.wait(1 if habit == self.train else 0.2):
            habit(next(self.numbers))

    def call(self, method, path, **request):
        """Until one of the API processes answers. Only a 503 may be retried."""
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                response = self.chance.choice(self.apis).http.request(method, path, **request)
                if response.status_code != 503:
                    assert response.is_success, f"{path}: {response.text}"
                    return response.json()
            time.sleep(0.1)
        raise AssertionError(f"{path} was never answered")

    def once(self, number, path, body):
        return self.call("POST", path, json=body, headers={"Idempotency-Key": str(number)})

    def upload(self, number):
        self.datasets[self.call("POST", "/v1/datasets", content=f"n\n{number}\n")["id"]] = number

    def train(self, number):
        request = {"dataset": self.line["id"], "target": "y", "algorithm": "linear_regression"}
        self.jobs[f"fit-{number}"] = self.once(number, f"/v1/models/fit-{number}/train", request)

    def learn(self, number):
        self.once(number, "/v1/models/ads/learn", {"rows": [{"ad": f"ad-{number}", "sale": "yes"}]})
        self.learned.append({"ad": f"ad-{number}"})

    def predict(self, number):
        answer = self.call("POST", "/v1/models/line/predict", json={"rows": [{"x": number}]})
        assert answer["predictions"][0]["prediction"] == approx(2 * number)
        self.predictions += 1

    def record(self, number):
        """Two records. One gets an outcome, which is then corrected, or else learned."""
        ids = [f"ticket-{number}", f"open-{number}"]
        request = {"rows": [{"ad": id} for id in ids], "ids": ids}
        while "not_recorded" in str(self.call("POST", "/v1/models/desk/predict", json=request)):
            time.sleep(0.1)
        self.records += ids
        learn = number % 2 == 0
        for actual in ["yes", "yes"] if learn else ["yes", "no"]:
            report = {"outcomes": [{"id": ids[0], "actual": actual}], "learn": learn}
            assert self.call("POST", "/v1/models/desk/outcomes", json=report)["matched"] == 1
        self.outcomes[ids[0]] = actual
        self.learned_outcomes += [{"ad": ids[0]}] * learn

    def audit_records(self, api):
        for id in self.records:
            kept = api.get(f"/v1/models/desk/records/{id}")
            assert (kept["row"], kept["actual"]) == ({"ad": id}, self.outcomes.get(id))
        seen = api.get("/v1/models/desk/monitor")
        # An answer that was lost, or that said not_recorded, was a prediction too.
        assert seen["predictions"] >= len(self.records)
        support = {one["class"]: one["support"] for one in seen["metrics"]["per_class"] if one["support"]}
        assert (seen["outcomes"], support) == (len(self.outcomes), Counter(self.outcomes.values()))
        live = api.get("/v1/models/desk")
        assert live["rows"] == 2 + len(self.learned_outcomes)
        answers = api.predict(f"desk@{live['version']}", self.learned_outcomes)
        assert [one["probabilities"]["yes"] for one in answers] == approx([2 / 3] * len(answers))
        return Counter({"records": len(self.records), "outcomes": len(self.outcomes)})

    def everything(self, path):
        page = {"next": None}
        while True:
            page = self.apis[0].get(path, **({"cursor": page["next"]} if page["next"] else {}))
            yield from page["items"]
            if not page["next"]:
                return

    def listed(self):
        return {dataset["id"] for dataset in self.everything("/v1/datasets")}

    def audit(self):
        api, _ = (api.await_ready() for api in self.apis)
        counts = Counter({"datasets": len(self.datasets), "learned rows": len(self.learned)})
        counts["predictions"] = self.predictions
        for dataset, number in self.datasets.items():
            assert api.get(f"/v1/datasets/{dataset}/rows")["items"] == [{"n": number}]
        for name, acknowledged in self.jobs.items():
            job = api.finish(acknowledged)
            counts[f"jobs {job['status']}"] += 1
            counts["jobs taken up again"] += job["attempts"] > 1
            if job["status"] == "succeeded":
                assert [one["version"] for one in api.get(f"/v1/models/{name}/versions")["items"]] == [1]
                assert api.predict(name, [{"x": 3}])[0]["prediction"] == approx(6)
            else:
                # Only a job that the kills hit three times may fail.
                assert job["attempts"] >= 3, job
                body_of(api.http.get(f"/v1/models/{name}"), 404)
        assert len(list(self.everything("/v1/jobs"))) == len(self.jobs) + 3
        # With Laplace's prior a lost row gives 1/2, a counted one 2/3, and a doubled one 3/4.
        newest = f"ads@{api.get('/v1/models/ads')['version']}"
        chances = [answer["probabilities"]["yes"] for answer in api.predict(newest, self.learned)]
        assert chances == approx([2 / 3] * len(self.learned))
        return counts + self.audit_records(api)
