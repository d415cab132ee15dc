import sqlite3

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest
import sqlglot
from psycopg import sql
from pytest import approx

from tests.support.lines import records
from tests.support.service import problem_of


def export(service, ref, **options):
    response = service.http.get(f"/v1/models/{ref}/export", params=options)
    assert response.status_code == 200, response.text
    return response


def assert_as_served(service, ref, frame, predictions, probabilities):
    served = service.predict(ref, records(frame))
    wanted = [answer["prediction"] for answer in served]
    assert list(predictions) == (wanted if isinstance(wanted[0], str) else approx(wanted, rel=1e-9))
    expected = np.array([list(answer.get("probabilities", {}).values()) for answer in served])
    assert np.array(probabilities, float).reshape(expected.shape) == approx(expected, abs=1e-9)


def on_sqlite(frame, query):
    database = sqlite3.connect(":memory:")
    frame.astype({"member": "boolean"}).to_sql("new rows", database, index=False)
    return database.execute(query).fetchall()


def on_duckdb(frame, query):
    return (
        duckdb.connect().register("new rows", frame.astype({"member": "boolean"})).execute(query).fetchall()
    )


@pytest.fixture(scope="module")
def postgres_rows(postgres, probe):
    kinds = {"place": "text", "member": "boolean", "prediction": "integer", "tier": "numeric"}
    columns = [sql.Identifier(name) + sql.SQL(" " + kinds.get(name, "float8")) for name in probe]
    with psycopg.connect(postgres.new_database(), autocommit=True) as connection:
        connection.execute(sql.SQL('CREATE TABLE "new rows" ({})').format(sql.SQL(",").join(columns)))
        for row in records(probe):
            connection.execute('INSERT INTO "new rows" VALUES (%s, %s, %s, %s, %s, %s)', list(row.values()))
        yield connection


@pytest.mark.parametrize(("dialect", "run"), [("sqlite", on_sqlite), ("duckdb", on_duckdb)])
def test_sql_gives_the_services_numbers(exporter, ref, probe, dialect, run):
    found = run(probe, export(exporter, ref, format="sql", dialect=dialect, table="new rows").text)
    assert_as_served(exporter, ref, probe, [row[0] for row in found], [row[1:] for row in found])


def test_sql_gives_the_services_numbers_on_postgres(exporter, ref, probe, postgres_rows):
    found = postgres_rows.execute(
        export(exporter, ref, format="sql", table="public.new rows").text
    ).fetchall()
    assert_as_served(exporter, ref, probe, [row[0] for row in found], [row[1:] for row in found])


def test_bigquery_sql_gives_the_services_numbers_once_translated(exporter, trained, probe):
    ref = trained("logistic")
    query = export(exporter, ref, format="sql", dialect="bigquery", table="new rows").text
    (translated,) = sqlglot.transpile(query, read="bigquery", write="duckdb")
    found = on_duckdb(probe, translated)
    assert_as_served(exporter, ref, probe, [row[0] for row in found], [row[1:] for row in found])


def test_onnx_gives_the_services_numbers(exporter, ref, probe):
    content = export(exporter, ref, format="onnx").content
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content)
    columns = probe.rename(columns={"prediction": "prediction_"})
    feed = {
        one.name: columns[[one.name]].fillna("").map(str).to_numpy(object)
        if "string" in one.type
        else columns[[one.name]].to_numpy(float)
        for one in session.get_inputs()
    }
    predictions, *probabilities = session.run(None, feed)
    assert_as_served(exporter, ref, probe, predictions.ravel().tolist(), probabilities)


def test_sql_keeps_the_columns_asked_for(exporter, trained, probe):
    options = {"format": "sql", "dialect": "sqlite", "table": "new rows"}
    query = export(exporter, trained("least squares"), keep=["place", "tier"], **options).text
    assert [row[:2] for row in on_sqlite(probe, query)] == [(r["place"], r["tier"]) for r in records(probe)]
    clash = exporter.http.get(f"/v1/models/{trained('rate')}/export", params=options | {"keep": "prediction"})
    assert "keep" in problem_of(clash, 422)["detail"]


def test_sqlite_takes_gaps_written_as_text_and_fails_without_a_column(exporter):
    dataset = exporter.upload("x,y\n1,2\n2,4\n3,6\n-200,5\n", missing="-200")
    ref = exporter.train(dataset, "y", "linear_regression", validation="none")
    query = export(exporter, ref, format="sql", dialect="sqlite").text
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE data (x); INSERT INTO data VALUES ('4'), (''), ('NA'), (-200)")
    assert [value for (value,) in database.execute(query)] == approx([8, 5, 5, 5])
    database.execute("ALTER TABLE data RENAME x TO z")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        database.execute(query)


def test_a_wide_model_fits_sqlites_limits(exporter):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(20, 1200))).add_prefix("x").assign(y=rng.normal(size=20))
    ref = exporter.train(frame, "y", "linear_regression", params={"l2": 1}, validation="none")
    database = sqlite3.connect(":memory:")
    frame.to_sql("data", database, index=False)
    found = database.execute(export(exporter, ref, format="sql", dialect="sqlite").text)
    assert_as_served(exporter, ref, frame, [value for (value,) in found], [])


@pytest.mark.parametrize("format_", ["sql", "onnx"])
@pytest.mark.parametrize(
    ("cells", "fields", "cause"),
    [
        ("1 2 8 9", {"params": {"kernel": "rbf"}}, "kernel"),
        ("up up down down", {"types": {"x": "text"}}, '"x" is text'),
        ("2024-01-01 2024-02-01 2025-01-01 2025-02-01", {}, '"x" is a date'),
    ],
)
def test_other_models_are_refused_with_the_reason(exporter, format_, cells, fields, cause):
    table = pd.DataFrame({"x": cells.split(), "y": list("aabb")})
    ref = exporter.train(table, "y", "svm", validation="none", **fields)
    refusal = exporter.http.get(f"/v1/models/{ref}/export", params={"format": format_})
    assert cause in problem_of(refusal, 409)["detail"]
