"""Cells as databases really hold them get the answer that /predict gives."""

import json
import re
import sqlite3
from contextlib import closing
from functools import cache

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import psycopg
import pytest
import sqlglot
from pytest import approx

from tests.support.service import body_of, problem_of, unique_name

# Each level in the spellings that training sees, the commonest first.
TOWNS = [
    ["Paris", "Paris", "Paris\xa0", "Paris\t", "Paris\r", "\u3000PARIS"],
    ["İstanbul", "İstanbul", "ISTANBUL", "ıstanbul"],
    ["ΟΔΟΣ", "ΟΔΟΣ", "οδος", "Οδοσ"],
    ["Iowa", "Iowa", "IOWA"],
    ["Strasse", "Strasse", "Straße"],
    ["ガス", "ガス", "ｶﾞｽ"],
    ["Việt", "Việt", "Viê\u0323t"],
    ["کتاب", "کتاب", "كتـاب"],
    ["New York", "New York", "New\xa0York"],
    ["two\r\nlines"],
    ["e"],
    ["é"],
]
TRAINED = [spelling for town in TOWNS for spelling in town]
NEVER_TRAINED = ["ＩＯＷＡ", "ıowa", "οΔοΣ", "VIỆt", "كتاب", "É", "è", "Rome", "\xa0", None]
ROWS = pd.DataFrame(
    [
        {"town": spelling, "amount": 10 * at, "kind": "b" if row < at % 5 + 1 + at // 5 else "a"}
        for at, town in enumerate(TOWNS)
        for spelling in town
        for row in range(8)
    ]
)


@pytest.fixture(scope="module")
def postgres_database(postgres):
    with psycopg.connect(postgres.new_database(), autocommit=True) as connection:
        yield connection


@pytest.fixture
def run_sql(request, exporter):
    """The query's rows for a table of one column x, or of the columns that `cells` has."""

    def run(ref, dialect, declared, cells, name="x"):
        query = exporter.http.get(f"/v1/models/{ref}/export", params={"format": "sql", "dialect": dialect})
        assert query.status_code == 200, query.text
        # As a file opened as text gives it.
        text, table = query.text.replace("\r", "\n"), f"CREATE TEMP TABLE data ({name} {declared})"
        if dialect == "postgres":
            database = request.getfixturevalue("postgres_database")
            with database.transaction(force_rollback=True), database.cursor() as cursor:
                cursor.execute(table).executemany("INSERT INTO data VALUES (%s)", [[cell] for cell in cells])
                return cursor.execute(text).fetchall()
        if dialect == "bigquery":
            (text,) = sqlglot.transpile(text, read="bigquery", write="duckdb")
        with closing(sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()) as database:
            database.execute(table)
            database.executemany("INSERT INTO data VALUES (?)", [[cell] for cell in cells])
            return database.execute(text).fetchall()

    return run


@pytest.fixture(scope="module")
def means(exporter):
    """A model that predicts 10 for the first of the cells, 20 for the second, and so on."""

    @cache
    def train(*cells, type="category", **options):
        table = pd.DataFrame({"x": cells * 2, "y": [10 * at for at in range(1, len(cells) + 1)] * 2})
        request = {"features": ["x"], "types": {"x": type}, "params": {"l2": 0}, "validation": "none"}
        return exporter.train(exporter.upload(table, **options), "y", "linear_regression", **request)

    return train


@pytest.fixture(scope="module")
def towns(exporter):
    dataset = exporter.upload(ROWS, types="town:category")

    @cache
    def train(algorithm):
        target = "amount" if algorithm == "linear_regression" else "kind"
        return exporter.train(dataset, target, algorithm, features=["town"], validation="none")

    return train


def served(service, ref, cells, name="x"):
    """The last number of each answer, as the query's last column holds it."""
    answers = service.predict(ref, [{name: cell} for cell in cells])
    return approx([[a["prediction"], *a.get("probabilities", {}).values()][-1] for a in answers], abs=1e-9)


def last(rows):
    return [row[-1] for row in rows]


@pytest.mark.parametrize(
    ("dialect", "declared"),
    [
        ("sqlite", "TEXT"),
        ("sqlite", "TEXT COLLATE NOCASE"),
        ("duckdb", "TEXT"),
        ("duckdb", "TEXT COLLATE NOACCENT"),
        ("bigquery", "TEXT"),
        ("postgres", "TEXT"),
        ("postgres", 'TEXT COLLATE "C"'),
        ("postgres", 'TEXT COLLATE "tr-x-icu"'),
        ("postgres", "CHAR(20)"),
    ],
)
def test_a_level_matches_in_any_spelling_and_collation(exporter, towns, run_sql, dialect, declared):
    cells = TRAINED + NEVER_TRAINED
    for algorithm in ("linear_regression", "naive_bayes", "rate"):
        found = run_sql(towns(algorithm), dialect, declared, cells, "town")
        assert last(found) == served(exporter, towns(algorithm), cells, "town")


def test_onnx_matches_the_spellings_of_training(exporter, towns):
    ref, cells = towns("linear_regression"), [cell for cell in TRAINED if cell != "\u3000PARIS"]
    session = onnxruntime.InferenceSession(exporter.http.get(f"/v1/models/{ref}/export?format=onnx").content)
    (found,) = session.run(None, {"town": np.array(cells, object)[:, None]})
    assert last(found) == served(exporter, ref, cells, "town")


def test_a_version_of_the_first_release_keeps_its_own_folding(exporter, means, run_sql):
    document = exporter.http.get(f"/v1/models/{means('Iowa', 'İzmir', 'ΟΔΟΣ')}/export").text
    old = re.sub(r',"(folding":2|other_spellings":\[\])', "", document)
    ref = body_of(exporter.http.post(f"/v1/models/{unique_name()}/import", content=old), 201)["name"]
    cells = ["IOWA\xa0", "İZMIR", "Οδος", "ıowa", "Ｉowa"]
    assert served(exporter, ref, cells) == [10, 20, 30, 20, 20]
    assert last(run_sql(ref, "sqlite", "TEXT", cells)) == approx([10, 20, 30, 20, 20])


def test_a_spelling_is_learned_and_goes_with_its_level(exporter, run_sql):
    ref = exporter.train("x,y\nMasse,1\nMasse,1\nb,5\nb,5\n", "y", "linear_regression", validation="none")
    name, rows = ref.split("@")[0], [{"x": "Maße", "y": 1}]
    body_of(exporter.http.post(f"/v1/models/{name}/learn", json={"rows": rows}))
    assert last(run_sql(name, "sqlite", "TEXT", ["Maße"])) == served(exporter, name, ["Masse"])
    body_of(exporter.http.post(f"/v1/models/{name}/forget", json={"rows": rows * 3}))
    assert "Maße" not in exporter.http.get(f"/v1/models/{name}/export").text


DIALECTS = ["sqlite", "duckdb", "postgres"]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("declared", ["REAL", "DOUBLE PRECISION", "DECIMAL(9, 2)"])
def test_codes_match_in_any_number_type(means, run_sql, dialect, declared):
    coded, mixed = means(0.1, 0.2, 0.7, -9.9, missing="-9.9"), means("2", "2.5", "100", "3+", "9+", "0")
    assert last(run_sql(coded, dialect, declared, [0.7, 0.1, -9.9, None, 0.3])) == approx(
        [30, 10, 40, 40, 25]
    )
    assert last(run_sql(mixed, dialect, declared, [2.0, 2.5, 100.0, 0.0, 1.0])) == approx(
        [10, 20, 30, 60, 35]
    )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_codes_held_as_text_are_read_as_the_service_reads_them(exporter, means, run_sql, dialect):
    coded, mixed = means(0.1, 0.2, 0.7, -9.9, missing="-9.9"), means("2", "2.5", "100", "3+", "9+", "0")
    cells = ["0.70", "0.1\xa0", "NA", "#DIV/0!", "", "other", "2.0", "2.00", "2.000", "2"]
    for ref in (coded, mixed):
        assert last(run_sql(ref, dialect, "TEXT", cells)) == served(exporter, ref, cells)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_false_and_true_stand_for_0_and_1(means, run_sql, dialect):
    for ref in (means(0, 1, type="number"), means(0, 1), means("no", "yes")):
        assert last(run_sql(ref, dialect, "BOOLEAN", [False, True, None])) == approx([10, 20, 15])
        assert last(run_sql(ref, dialect, "TEXT", ["No", "TRUE", "1"])) == approx([10, 20, 20])
        assert last(run_sql(ref, dialect, "REAL", [0.0, 1.0])) == approx([10, 20])


@pytest.mark.parametrize("cell", ["1,200", "$5", "1O"])
def test_sqlite_fails_on_a_number_that_it_would_misread(means, run_sql, cell):
    ref = means("1%", "2%", "3%", type="number")
    assert last(run_sql(ref, "sqlite", "TEXT", ["5%", " 1e1 "])) == approx([50, 100])
    with pytest.raises(sqlite3.OperationalError, match=re.escape(f"not a plain number: {cell}")):
        run_sql(ref, "sqlite", "TEXT", [cell])


def test_an_export_names_the_class_of_each_probability(exporter, run_sql):
    classes = ["*/ a /*", "b\nDROP", "ç"]
    table = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6], "y": sorted(classes * 2)})
    ref = exporter.train(table, "y", "gda", features=["x"], validation="none")
    query = exporter.http.get(f"/v1/models/{ref}/export?format=sql&dialect=duckdb").text
    named = re.findall(r"(probability_\d) is that of the class (.*)", query)
    assert [(name, json.loads(label)) for name, label in named] == [
        (f"probability_{n}", label) for n, label in enumerate(classes, 1)
    ]
    assert [row[0] for row in run_sql(ref, "duckdb", "REAL", [1, 3, 6])] == classes
    session = onnxruntime.InferenceSession(exporter.http.get(f"/v1/models/{ref}/export?format=onnx").content)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == classes


@pytest.fixture(scope="module")
def many_levels(exporter):
    @cache
    def train(levels, algorithm, spelled="level {}"):
        rng = np.random.default_rng(0)
        cells = [spelled.format(level) for level in range(levels)] * 3
        table = pd.DataFrame({"x": cells, "y": rng.choice(list("abcde"), len(cells))})
        return exporter.train(table, "y", algorithm, types={"x": "category"}, validation="none")

    return train


@pytest.mark.parametrize("dialect", [*DIALECTS, "bigquery"])
@pytest.mark.parametrize(("algorithm", "spelled"), [("naive_bayes", "level {}"), ("rate", "{}.5")])
def test_a_large_lookup_runs_and_keeps_the_rows_in_order(
    exporter, many_levels, run_sql, dialect, algorithm, spelled
):
    ref, cells = many_levels(250, algorithm, spelled), [None, *map(spelled.format, range(260, 0, -7))]
    assert last(run_sql(ref, dialect, "TEXT", cells)) == served(exporter, ref, cells)


def test_more_large_lookups_than_sqlite_can_join(exporter):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"x{n}": [f"l{level}" for level in rng.permutation(402) // 2] for n in range(66)})
    labelled = table.assign(y=rng.choice(["a", "b"], len(table)))
    ref = exporter.train(labelled, "y", "naive_bayes", validation="none")
    database = sqlite3.connect(":memory:")
    table[:5].to_sql("data", database, index=False)
    found = database.execute(exporter.http.get(f"/v1/models/{ref}/export?format=sql&dialect=sqlite").text)
    answers = exporter.predict(ref, table[:5].to_dict("records"))
    assert last(found) == approx([answer["probabilities"]["b"] for answer in answers], rel=1e-9)


def test_a_query_too_long_for_bigquery_is_refused(exporter, many_levels):
    ref = many_levels(9000, "naive_bayes")
    refusal = exporter.http.get(f"/v1/models/{ref}/export?format=sql&dialect=bigquery")
    assert "over 1 MB" in problem_of(refusal, 409)["detail"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_level_is_matched_as_the_database_prints_it(means, run_sql, dialect):
    ref = means("250.1", "250.10", "V45", "2000000", "401.9")
    assert last(run_sql(ref, dialect, "REAL", [250.1, 2e6])) == approx([10, 40])
    if dialect != "sqlite":  # which has no exact decimals
        assert last(run_sql(ref, dialect, "DECIMAL(9, 2)", [250.1, 401.9])) == approx([20, 50])


@pytest.mark.parametrize("dialect", [*DIALECTS, "bigquery"])
def test_codes_may_have_commas_or_be_unseen_words(exporter, means, run_sql, dialect):
    for ref, cells in [
        (means("500", "1,000", "2,500.5"), ["1,000", "2,500.5", "500", "4+", "1-5", "V45"]),
        (means("1,5", "2", "2,25"), ["1,5", "2,25", "2", "<3"]),
    ]:
        assert last(run_sql(ref, dialect, "TEXT", cells)) == served(exporter, ref, cells)
