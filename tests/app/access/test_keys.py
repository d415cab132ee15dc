import re
from datetime import UTC, datetime

import pytest
from fastapi.routing import iter_route_contexts

from app.access.guard import Guard
from app.access.keys import ACTIVE_KEYS, create_key, revoke_key
from app.access.schemas import KeyRequest
from app.errors import Problem
from app.main import create_api
from app.server import require_key_beyond_loopback
from tests.support.processes import eventually, plainfit
from tests.support.service import bearer, body_of, problem_of

ADMIN = "an-admin-key-for-these-tests"
PUBLIC = {"/healthz", "/readyz", "/ping", "/v2/health/live", "/v2/health/ready"}
PUBLIC |= {"/docs", "/docs/oauth2-redirect", "/docs/assets", "/openapi.json", "/", "/console/assets"}
FOR_PREDICT_KEYS = re.compile(
    r"/(v2|endpoints).*|/v1/models/\{ref\}[/:](predict|invocations|ping|openapi\.json|docs)"
)
FOR_FEEDBACK_KEYS = {"/v1/models/{ref}/learn", "/v1/models/{ref}/forget", "/v1/models/{name}/outcomes"}
NOT_FOR_READ_KEYS = {"/v1/keys", "/v1/datasets/{dataset}/rows", "/v1/datasets/{dataset}/download"}
NOT_FOR_READ_KEYS |= {"/v1/models/{ref}/export", "/v1/models/{name}/records/{id}"}


def make_key(api, scope, **fields):
    return body_of(api.http.post("/v1/keys", json={"name": "test", "scope": scope, **fields}), 201)


def test_no_route_lacks_its_guard(serve, open_runtime):
    api = serve("--no-jobs", api_key=ADMIN)
    callers = {
        "nobody": api.client(),
        "stranger": api.client("a-wrong-key"),
        "confined": api.client(make_key(api, "predict", models=["other"])["key"]),
        "predict": api.client(make_key(api, "predict")["key"]),
        "train": api.client(make_key(api, "train")["key"]),
        "read": api.client(make_key(api, "read")["key"]),
        "feedback": api.client(make_key(api, "feedback", models=["1"])["key"]),
        "confined feedback": api.client(make_key(api, "feedback", models=["other"])["key"]),
    }
    routes = [
        route for route in iter_route_contexts(create_api(open_runtime()).routes) if route.path not in PUBLIC
    ]
    assert len(routes) > 25
    for route in routes:
        predicts = FOR_PREDICT_KEYS.fullmatch(route.path)
        expected = {"nobody": 401, "stranger": 401}
        if not predicts:
            expected |= {"predict": 403, "confined": 403, "confined feedback": 403}
            expected |= {} if route.path in FOR_FEEDBACK_KEYS else {"feedback": 403}
        elif "{" in route.path:
            expected |= {"confined": 403, "confined feedback": 403}
        if route.path.startswith("/v1/keys"):
            expected |= {"train": 403}
        for method in route.methods:
            path = re.sub(r"\{.*?\}", "1", route.path)
            statuses = {
                who: client.request(method, path, json={}).status_code for who, client in callers.items()
            }
            refused = {who: status for who, status in statuses.items() if status in (401, 403)}
            reads = method == "GET" and route.path not in NOT_FOR_READ_KEYS
            assert refused == expected | ({} if reads else {"read": 403}), f"{method} {route.path}"
    for path in PUBLIC - {"/docs/assets", "/console/assets"}:
        assert callers["nobody"].get(path).status_code == 200, path


def test_a_key_stops_at_its_expiry_and_opens_nothing(runtime):
    with runtime.database.write() as session:
        made = create_key(session, KeyRequest(name="n", scope="read", expires_at="2099-01-01T09:00+09:00"))
    headers = {b"authorization": b"Bearer " + made.key.encode()}
    assert Guard(runtime).authenticate(headers).expires_at == datetime(2099, 1, 1, tzinfo=UTC).timestamp()
    with runtime.database.write() as session:
        session.scalars(ACTIVE_KEYS).one().expires_at = datetime.now(UTC)
    with pytest.raises(Problem, match="has expired"):
        Guard(runtime).authenticate(headers)
    with pytest.raises(Problem, match="needs a key"):
        Guard(runtime).authenticate({b"host": b"localhost"})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"expires_at": "2020-01-01"}, "has passed"), ({"scope": "read", "models": ["a"]}, "can be confined")],
)
def test_a_key_that_could_not_work_as_meant_is_refused(api, fields, cause):
    refused = api.http.post("/v1/keys", json={"name": "test", "scope": "admin"} | fields)
    assert cause in problem_of(refused, 422)["detail"]


def test_a_key_is_shown_once_and_revoked_everywhere(serve, database_url, tmp_path):
    first, second = (serve("--no-jobs", database_url=database_url) for _ in range(2))
    made = make_key(first, "admin")
    refused = first.http.get("/v1/keys")
    assert problem_of(refused, 401)["code"] == "key_required"
    assert refused.headers["www-authenticate"] == "Bearer"
    eventually(lambda: second.http.get("/v1/keys").status_code == 401)

    here, there = first.client(made["key"]), second.client(made["key"])
    assert body_of(there.get("/v1/keys"))["items"] == [{k: v for k, v in made.items() if k != "key"}]
    assert here.delete(f"/v1/keys/{made['key']}").status_code == 404
    assert here.delete(f"/v1/keys/{made['id']}").status_code == 204
    assert problem_of(here.get("/v1/keys"), 401)["code"] == "invalid_key"
    eventually(lambda: there.get("/v1/keys").status_code == 401)
    assert first.http.get("/v1/keys").status_code == 401
    assert not any(
        made["key"].encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()
    )


def test_keys_from_the_command_line_reach_a_running_server(serve):
    api = serve("--no-jobs")

    def keys(*arguments):
        return plainfit("keys", *arguments, data_dir=api.data_dir)

    shop = api.client(
        keys("create", "shop", "--scope", "predict", "--model", "a", "--model", "b").stdout.strip()
    )
    eventually(lambda: shop.post("/v1/models/c/predict", json={"rows": [{}]}).status_code == 403)
    assert shop.post("/v1/models/b@2/predict", json={"rows": [{}]}).status_code == 404
    key_id, *described = keys("list").stdout.strip().split("\t")
    assert described == ["predict", "a,b", "shop"]
    assert (
        "has passed" in keys("create", "old", "--scope", "read", "--expires-at", "2020-01-01T00:00Z").stderr
    )
    watcher = api.client(keys("create", "w", "--scope", "read", "--expires-at", "2099-01-01").stdout.strip())
    eventually(lambda: watcher.get("/metrics").status_code == 200)
    assert keys("revoke", key_id).returncode == 0
    eventually(lambda: shop.post("/v1/models/a/predict", json={"rows": [{}]}).status_code == 401)


def test_beyond_loopback_an_admin_key_is_made_and_printed_once(runtime, capsys):
    for host in ("127.0.0.1", "localhost", "::1"):
        require_key_beyond_loopback(runtime, host)
    capsys.readouterr()
    require_key_beyond_loopback(runtime, "0.0.0.0")
    key = capsys.readouterr().out.split()[-1]
    guard = Guard(runtime)
    assert guard.authenticate({b"authorization": b"bearer " + key.encode()}).scope == "admin"

    with runtime.database.write() as session:
        revoke_key(session, session.scalars(ACTIVE_KEYS).one().id)
    require_key_beyond_loopback(runtime, "0.0.0.0")
    assert capsys.readouterr().out == ""
    with pytest.raises(Problem, match="needs a key"):
        guard.authenticate({b"host": b"localhost"})


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "localhost.elsewhere.example"}, 403),
        ({"Host": "[oops"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_without_a_key_only_this_machines_own_pages_get_in(api, headers, status):
    assert api.http.get("/v1/jobs", headers=headers).status_code == status


def test_each_key_has_its_own_rate(serve):
    api = serve("--no-jobs", api_key=ADMIN, max_requests_per_second=0.001)
    other = make_key(api, "train")["key"]
    refused = api.http.get("/v1/jobs")
    assert "PLAINFIT_MAX_REQUESTS_PER_SECOND" in problem_of(refused, 429)["detail"]
    assert 900 < int(refused.headers["retry-after"]) <= 1000
    assert api.http.get("/v1/jobs", headers=bearer(other)).status_code == 200
    assert api.http.get("/healthz").status_code == 200


def test_secrets_come_from_files_and_stay_out_of_the_log(serve, postgres_url, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "the-stores-secret")
    (tmp_path / "key").write_text(f"{ADMIN}\n")
    (tmp_path / "url").write_text(f"{postgres_url}\n")
    api = serve(
        "--no-jobs", api_key_file=tmp_path / "key", database_url_file=tmp_path / "url", log_level="DEBUG"
    )
    password = re.search(r":([^:]+)@", postgres_url)[1]
    assert api.http.get("/v1/jobs").status_code == 401
    assert api.client(ADMIN).get(f"/v1/jobs/{ADMIN}+{password}+the-stores-secret").status_code == 404
    api.stop()
    assert api.events("request")[-1]["path"] == "/v1/jobs/***+***+***"
    assert ADMIN not in api.log()
    assert password not in api.log()
    assert not (api.data_dir / "plainfit.db").exists()


def test_a_read_key_gets_a_boundary_without_training_rows(serve):
    api = serve(api_key=ADMIN)
    table = "a,b,y\n" + "".join(f"{n % 7},{n % 5},{'pq'[n % 2]}\n" for n in range(20))
    boundary = f"/v1/models/{api.train(table, 'y', 'gda', validation='none')}/boundary?x=a&y=b"
    callers = api.http, api.client(make_key(api, "read")["key"])
    assert [len(body_of(caller.get(boundary))["points"]) for caller in callers] == [20, 0]
