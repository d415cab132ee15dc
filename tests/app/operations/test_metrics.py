from contextlib import suppress

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import eventually, has_ended

LINE = "x,y\n1,2\n2,4\n4,8\n"


def total(text, name, **labels):
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def test_a_label_is_never_a_name_that_a_caller_made_up(api):
    api.http.post("/v1/models/made-up-name/predict", json={"rows": [{}]})
    api.http.get("/v1/models/made-up-name")
    api.http.get("/made-up-name")
    text = api.http.get("/metrics").text
    assert "made-up-name" not in text
    assert total(text, "plainfit_requests_total", route="/v1/models/{ref}", status="404") >= 1


def test_totals_span_all_processes_and_outlive_one(serve):
    api = serve("--workers", "2")
    api.train(LINE, "y", "linear_regression", name="line", validation="none")

    def listening():
        return [
            child
            for child in api.children()
            if any(c.status == psutil.CONN_LISTEN for c in child.net_connections())
        ]

    def call(method, path, **options):
        """On a new connection, which any process that is awake may take."""
        with api.client() as client:
            return client.request(method, path, **options)

    def counts():
        with suppress(httpx.TransportError):
            text = call("GET", "/metrics").text
            return {
                total(text, "plainfit_requests_total", model="line", status="200"),
                total(text, "plainfit_request_seconds_count", model="line"),
                total(text, "plainfit_request_seconds_bucket", model="line", le="+Inf"),
            }

    first, second = eventually(lambda: len(listening()) == 2 and listening())
    for asleep, calls in ((first, 3), (second, 4)):
        asleep.suspend()
        for _ in range(calls):
            assert call("POST", "/v1/models/line/predict", json={"rows": [{"x": 1}]}).is_success
        call("GET", "/metrics")
        asleep.resume()
    assert counts() == {7}
    first.kill()
    assert eventually(counts) == {7}
    assert not [line for line in api.events("request") if line["path"].endswith("/predict")]

    children = api.children()
    api.process.kill()
    eventually(lambda: all(map(has_ended, children)))


def test_the_probes_answer_head(api):
    assert [api.http.head(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
