import json
import re

from tests.support.lines import point, train_line
from tests.support.processes import eventually
from tests.support.service import body_of

LINE = "x,y\n1,2\n2,4\n4,8\n"


def test_a_request_id_ties_the_answer_to_its_log_line(api):
    given = api.http.get("/v1/jobs/none", headers={"X-Request-Id": "from-the-proxy-1"})
    assert given.headers["x-request-id"] == "from-the-proxy-1"
    made = api.http.get("/v1/jobs/none", headers={"X-Request-Id": 'not "an" id'}).headers["x-request-id"]
    assert re.fullmatch("[0-9a-f]{24}", made)
    [line] = eventually(lambda: [line for line in api.events("request") if line["request_id"] == made])
    assert (line["method"], line["path"], line["status"], line["level"]) == (
        "GET",
        "/v1/jobs/none",
        404,
        "info",
    )
    assert all(json.loads(line)["time"] for line in api.log().split("\n")[:-1])


def test_only_predictions_go_unlogged_whatever_an_alias_is_called(api):
    name = train_line(api, 2)
    api.predict(name, [{"x": 1}])
    moved = point(api, name, "predict", 1).url.path
    eventually(lambda: any(line["path"] == moved for line in api.events("request")))
    assert all(line["path"] != f"/v1/models/{name}/predict" for line in api.events("request"))


def test_a_wrong_method_is_told_all_the_right_ones(api):
    for path, methods in {
        "/v1/datasets": "GET, POST",
        "/v1/models/m": "GET, DELETE",
        "/v1/models/m/aliases/live": "PUT, DELETE",
        "/v1/models/m/predict": "POST",
        "/docs/assets/swagger-ui.css": "GET, HEAD",
    }.items():
        refusal = api.http.patch(path)
        assert (refusal.status_code, refusal.headers["allow"]) == (405, methods)


def test_the_docs_page_loads_only_its_own_files(api):
    assets = re.findall(r'(?:src|href)="([^"]+)"', api.http.get("/docs").text)
    assert len(assets) >= 3
    assert all(url.startswith("/docs/assets/") and api.http.get(url).is_success for url in assets)


def test_each_route_has_a_summary_a_name_of_its_own_and_its_failures(api):
    document = api.get("/openapi.json")
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    for operation in operations:
        assert operation["summary"] != operation["operationId"].replace("_", " ").title()
        assert operation["responses"]["4XX"]["content"] == operation["responses"]["5XX"]["content"]
    assert "application/problem+json" in document["paths"]["/v1/jobs"]["get"]["responses"]["4XX"]["content"]
    named = set(re.findall(r'#/components/schemas/([^"]+)"', json.dumps(document)))
    assert named <= document["components"]["schemas"].keys()


def test_behind_a_proxy_links_carry_the_prefix_and_a_listed_site_may_call(serve):
    site = "https://shop.example"
    api = serve("--no-jobs", url_prefix="/ml/", cors_origins=f"https://other.example, {site}/")
    for base in ("/ml", ""):
        assert api.get(f"{base}/v1/jobs")["items"] == []
        assert 'src="/ml/docs/assets/' in api.http.get(f"{base}/docs").text
        assert api.http.get(f"{base}/docs/assets/swagger-ui.css").is_success
        assert set(body_of(api.http.get(f"{base}/v2/models/none"), 404)) == {"error"}
    assert api.get("/ml/openapi.json")["servers"] == [{"url": "/ml"}]
    assert api.submit(LINE, "y", "linear_regression", wait=0).headers["location"].startswith("/ml/v1/jobs/")

    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    assert api.http.options("/v1/models/m/predict", headers=asking | {"Origin": site}).status_code == 200
    refusal = api.http.post("/ml/v1/models/m/predict", json={"rows": [{}]}, headers={"Origin": site})
    assert (refusal.status_code, refusal.headers["access-control-allow-origin"]) == (404, site)
    foreign = api.http.get("/v1/jobs", headers={"Origin": "https://elsewhere.example"})
    assert foreign.status_code == 403
    assert "access-control-allow-origin" not in foreign.headers
