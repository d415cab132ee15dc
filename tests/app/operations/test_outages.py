import socket

from pytest import approx

from tests.support.postgres import Postgres
from tests.support.processes import eventually
from tests.support.service import problem_of

LINE = "x,y\n1,2\n2,4\n4,8\n"
FIT = {"target": "y", "algorithm": "linear_regression", "validation": "none"}


def doubles(api, ref):
    return api.predict(ref, [{"x": 5}])[0]["prediction"] == approx(10)


def test_loaded_models_predict_while_the_database_is_away_and_all_recovers(serve):
    with Postgres() as postgres:
        api = serve(database_url=postgres.new_database(), api_key="a-key-for-this-test")
        dataset = api.upload(LINE)
        api.train(dataset, name="line", **FIT)
        assert doubles(api, "line")

        postgres.stop()
        eventually(lambda: api.events("database_away"))
        assert doubles(api, "line")
        assert api.http.get("/healthz").status_code == 200
        assert "plainfit_database_up 0.0" in api.http.get("/metrics").text
        for refused in (api.http.get("/readyz"), api.submit(dataset, **FIT), api.send(LINE)):
            assert problem_of(refused, 503)["code"] == "database_unavailable"
            assert refused.headers["retry-after"]

        postgres.start()
        assert api.await_ready().train(dataset, name="line", **FIT) == "line@2"
        assert len(api.get("/v1/datasets")["items"]) == 1


def test_sigterm_lets_a_request_in_flight_finish(serve):
    api = serve("--no-jobs")
    head = f"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(LINE)}\r\n"
    with socket.create_connection(("127.0.0.1", api.port), timeout=60) as connection:
        connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
        assert connection.recv(1000).startswith(b"HTTP/1.1 100")
        api.process.terminate()
        eventually(lambda: _refuses_connections(api.port))
        connection.sendall(LINE.encode())
        assert connection.recv(1000).startswith(b"HTTP/1.1 201")
    assert api.process.wait(60) == 0


def _refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0
