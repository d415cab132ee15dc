"""A copy of the source gains a learner and a kind of term, each by one file and one line, and is run."""

import shutil
import sqlite3
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from playwright.sync_api import expect
from pytest import approx

from tests.app.console.conftest import browser, page  # noqa: F401
from tests.app.console.visitor import assert_clean, titles, train, visit
from tests.support.cluster import Cluster
from tests.support.processes import ROOT
from tests.support.service import Service, body_of

rng = np.random.default_rng(0)
CLAIMS = pd.DataFrame({"age": rng.integers(18, 80, 600), "zone": rng.choice(["a", "b", "c"], 600)})
CLAIMS["claims"] = rng.poisson(np.exp(4 - CLAIMS.age / 50 + (CLAIMS.zone == "b") / 2))
ROWS = CLAIMS[:40].drop(columns="claims").to_dict("records")
REFERENCE = smf.poisson("claims ~ age + zone", CLAIMS).fit(disp=False)
EXPECTED = REFERENCE.predict(CLAIMS).tolist()


def add(source, name, folder, table, after, line):
    shutil.copy(Path(__file__).with_name(name), source / "models" / folder)
    file = source / "models" / folder / table
    file.write_text(file.read_text().replace(after, f'{after}\n    "{line}",'))


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extended")
    shutil.copytree(ROOT / "models", (source := folder / "source") / "models")
    add(source, "poisson.py", "learners", "table.py", "_MODULES = (", "poisson")
    add(source, "hinge_terms.py", "features", "encoder.py", "_KINDS = (", "hinge_terms:HingeTerms")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(source), prepend=":")
        patch.setenv("PYTHONSAFEPATH", "1")
        with Cluster(folder, workers=1) as cluster:
            service = Service(folder, dask_scheduler=cluster.address, job_processes=1)
            service.forks = False  # A fork would have the models that are not extended.
            try:
                service.dataset = service.start().upload(CLAIMS)
                service.job = service.finish(service.submit(service.dataset, "claims", "poisson", "claims"))
                service.tasks_done = cluster.tasks_done()
                yield service
            finally:
                service.kill()


def run_sql(service, ref, rows):
    database = sqlite3.connect(":memory:")
    pd.DataFrame(rows).to_sql("data", database)
    query = service.http.get(f"/v1/models/{ref}/export?format=sql&dialect=sqlite").text
    return [prediction for (prediction,) in database.execute(query)]


def predictions(service, ref, rows):
    return [answer["prediction"] for answer in service.predict(ref, rows)]


def test_it_trains_on_dask_and_validates_in_the_targets_units(extended):
    assert (extended.job["result"], extended.tasks_done[0] > 0) == ({"ran_on": "dask"}, True)
    terms = extended.get("/v1/models/claims/parameters")["terms"]
    in_order = REFERENCE.params[["Intercept", "age", "zone[T.b]", "zone[T.c]"]]
    assert [term["coefficient"] for term in terms] == approx(in_order.tolist())
    in_sample = np.sqrt(np.mean((CLAIMS.claims - EXPECTED) ** 2))
    assert in_sample < extended.get("/v1/models/claims")["metrics"]["rmse"] < 1.03 * in_sample
    job = extended.finish(extended.http.post("/v1/models/claims/evaluate", json={"dataset": "table"}))
    assert job["result"]["metrics"]["rmse"] == approx(in_sample)


def test_every_route_and_export_gives_the_mean(extended):
    assert predictions(extended, "claims", ROWS[:1]) == approx(EXPECTED[:1])
    assert predictions(extended, "claims", ROWS) == approx(EXPECTED[:40])
    invoked = extended.http.post("/v1/models/claims/invocations", json={"dataframe_records": ROWS})
    assert body_of(invoked)["predictions"] == approx(EXPECTED[:40])
    job = extended.finish(extended.http.post("/v1/models/claims/score", json={"dataset": "table"}))
    scored = extended.get(f"/v1/datasets/{job['result']['dataset']}/rows")["items"]
    assert [row["prediction"] for row in scored] == approx(EXPECTED[:100])
    assert run_sql(extended, "claims", ROWS) == approx(EXPECTED[:40])
    session = onnxruntime.InferenceSession(extended.http.get("/v1/models/claims/export?format=onnx").content)
    inputs = {"age": CLAIMS[["age"]].to_numpy(float), "zone": CLAIMS[["zone"]].to_numpy(object)}
    assert session.run(None, inputs)[0].ravel() == approx(EXPECTED)
    body_of(extended.http.post("/v1/models/copy/import", json=extended.get("/v1/models/claims/export")), 201)
    assert predictions(extended, "copy", ROWS) == predictions(extended, "claims", ROWS)


def test_an_explanation_adds_up_to_the_mean_in_the_proportions_of_the_log_scale(extended):
    (answer,) = extended.predict("claims", [{"age": 30, "zone": "b"}], explain=True)
    why, weights = answer["explanation"], REFERENCE.params
    shares = {entry["feature"]: entry["contribution"] for entry in why["contributions"]}
    assert why["base"] + sum(shares.values()) == approx(answer["prediction"])
    typical_zone = CLAIMS.zone.map({"a": 0, "b": weights["zone[T.b]"], "c": weights["zone[T.c]"]}).mean()
    ratio = weights["age"] * (30 - CLAIMS.age.mean()) / (weights["zone[T.b]"] - typical_zone)
    assert shares["age"] / shares["zone"] == approx(ratio)


def test_the_console_offers_and_names_it(extended, page):  # noqa: F811
    visit(page, extended, f"datasets/{extended.dataset['id']}")
    train(page, "claims", "by-hand", "poisson")
    expect(page.locator(".heading")).to_contain_text("Poisson regression, fitted on 600 rows")
    expect(page.locator(".verdict")).to_contain_text("Much better than guessing.")
    assert len(titles(page)) > 2
    assert_clean(page, extended)


def test_a_new_kind_of_term_is_stored_scored_explained_and_exported(extended):
    export = extended.get("/v1/models/claims/export")
    score = export["model"]["fit"]["score"]
    score["encoder"]["dense"].append({"kind": "hinge", "column": "age", "knot": 60})
    score["weights"] = {"shape": [4, 1], "values": [*score["weights"]["values"], 0.05]}
    body_of(extended.http.post("/v1/models/hinged/import", json=export), 201)
    expected = [
        mean * np.exp(0.05 * max(row["age"] - 60, 0)) for row, mean in zip(ROWS, EXPECTED, strict=False)
    ]
    explained = [answer["explanation"] for answer in extended.predict("hinged", ROWS, explain=True)]
    totals = [why["base"] + sum(part["contribution"] for part in why["contributions"]) for why in explained]
    quick = predictions(extended, "hinged", ROWS[:20]) + predictions(extended, "hinged", ROWS[20:])
    for found in (quick, totals, run_sql(extended, "hinged", ROWS)):
        assert found == approx(expected)
    assert extended.get("/v1/models/hinged/parameters")["terms"][-1]["term"] == "age above 60"


def test_training_fits_the_new_term(extended):
    table = "speed,fine\n" + "".join(f"{speed},{speed + 5 * max(speed - 60, 0)}\n" for speed in range(30, 90))
    ref = extended.train(table, "fine", "linear_regression", params={"l2": 0})
    assert extended.get(f"/v1/models/{ref}")["metrics"]["r2"] == approx(1)
    assert predictions(extended, ref, [{"speed": 50}, {"speed": 100}]) == approx([50, 300])
