"""Postgres as providers and administrators set it up."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
from pytest import approx

from tests.support.service import body_of

LINE = "x,y\n1,2\n2,4\n4,8\n"
MODELS, CALLS = 4, 40


def test_concurrent_calls_lose_nothing_under_repeatable_read_behind_pgbouncer(postgres, serve, tmp_path):
    direct = postgres.new_database(default_transaction_isolation="repeatable read")
    with postgres.pooled(direct, tmp_path) as url:
        with psycopg.connect(url) as connection:
            assert connection.execute("SHOW transaction_isolation").fetchone() == ("repeatable read",)
        api = serve(database_url=url)
        dataset = api.upload(LINE)
        for model in range(MODELS):
            api.train(dataset, "y", "linear_regression", name=f"m{model}", validation="none")

        def learn(call):
            rows = [{"x": call, "y": 2 * call}]
            return body_of(api.http.post(f"/v1/models/m{call % MODELS}/learn", json={"rows": rows}))

        with ThreadPoolExecutor(8) as callers:
            learned = list(callers.map(learn, range(CALLS)))
        for model in range(MODELS):
            assert sorted(answer["rows"] for answer in learned[model::MODELS]) == list(range(4, 14))
            assert api.predict(f"m{model}", [{"x": 5}])[0]["prediction"] == approx(10)
        assert "prepared statement" not in api.log()
