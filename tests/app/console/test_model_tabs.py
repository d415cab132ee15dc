"""No tab shows an answer that has outlived its input, or offers what its version cannot do."""

import csv
import io
import re
import sqlite3

import pytest
from playwright.sync_api import expect

from tests.app.console.visitor import assert_clean, card, drop, field, follow, press, settled, visit
from tests.support.customers import customers, monitor
from tests.support.service import body_of, unique_name

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)
TABLE = customers(80, 0).assign(id=[f"c-{at}" for at in range(80)])


@pytest.fixture(scope="module")
def trained(api):
    dataset = api.upload(TABLE, f"{unique_name('customers')}.csv", missing="-200")
    ref = api.train(dataset, "left", "logistic_regression", params={"l2": 1}, validation={"folds": 2})
    return ref, dataset


def imported(api, ref, versions=1):
    name, document = unique_name(), api.get(f"/v1/models/{ref}/export")
    for _ in range(versions):
        body_of(api.http.post(f"/v1/models/{name}/import", json=document), 201)
    return name


def hold(page, pattern, action):
    """Gives the request that the action makes, unanswered."""
    held = []
    page.route(re.compile(pattern), lambda route: held.append(route), times=1)
    with page.expect_request(re.compile(pattern)):
        action()
    while not held:
        page.evaluate("0")
    return held[0]


def test_predict_follows_its_fields_and_a_rollback_elsewhere(page, api, trained):
    name = imported(api, trained[0], versions=2)
    page.set_viewport_size({"width": 320, "height": 640})
    visit(page, api, f"models/{name}/predict")
    late = hold(page, "/predict$", lambda: field(page, "calls").fill("-3"))
    expect(page.locator(".prediction")).to_have_count(0)
    expect(page.locator(".echo")).to_have_text("Predicting…")
    field(page, "plan").select_option("plus")
    field(page, "calls").fill("0.7")
    (answer,) = api.predict(name, [{"calls": 0.7, "plan": "plus"}])
    in_short = f"Prediction: yes ({round(100 * answer['probabilities']['yes'], 1):g}% chance)"
    expect(page.locator(".echo")).to_have_text(in_short)
    late.continue_()
    expect(page.locator(".echo")).to_be_in_viewport()

    api.http.put(f"/v1/models/{name}/aliases/live", json={"version": 1}).raise_for_status()
    page.wait_for_function("() => dispatchEvent(new Event('focus')) && document.querySelector('.moved')")
    expect(page.locator(".moved")).to_contain_text("live has moved to version 1")
    expect(page.locator(".heading .badge")).to_have_text(["Version 2"])
    expect(page.locator("pre")).to_contain_text(f"/{name}@2/predict")
    expect(page.locator(".echo")).to_have_text(in_short)
    press(page, "Update the page")
    expect(page.locator(".heading .badge")).to_have_text(["Version 1", "live"])

    follow(page, "Monitor")
    expect(card(page, "Retrain")).to_contain_text("was imported")
    expect(page.get_by_role("button", name="Retrain")).to_have_count(0)
    follow(page, "Predict")
    expect(field(page, "calls")).to_have_value("0.7")
    expect(page.locator(".echo")).to_have_text(in_short)
    press(page, "Back to the example")
    expect(field(page, "calls")).not_to_have_value("0.7")
    assert monitor(api, name)["predictions"] == 1
    assert_clean(page, api)


def test_score_shows_the_last_file_keeps_it_and_leaves_the_training_name(page, api, trained):
    ref, dataset = trained
    visit(page, api, f"models/{ref}/score")
    page.get_by_label("Add the reasons for each row").check()
    late = hold(page, "/score$", lambda: drop(page, "slow.csv", TABLE.to_csv(index=False)))
    page.get_by_text("Say how to read the file").click()
    field(page, "Also means empty").fill("-999")
    drop(page, f"{dataset['name']}.csv", "id,calls,plan\na,3,\nb,-999,\n")
    expect(page.get_by_text("Scored 2 rows.")).to_be_visible()
    late.continue_()
    follow(page, "Export")
    expect(card(page, "JSON")).to_be_visible()
    follow(page, "Score a file")
    preview = page.get_by_label("First predictions")
    titles = ["Prediction", "Chance of no", "Chance of yes", "Why", "id", "calls", "plan"]
    expect(preview.locator("th")).to_have_text(titles)
    with page.expect_download() as saved:
        follow(page, "Download CSV")
    rows = list(csv.DictReader(io.StringIO(saved.value.path().read_text())))
    answers = api.predict(ref, [{"calls": 3}, {"calls": None}])
    assert [float(row["probability_yes"]) for row in rows] == pytest.approx(
        [answer["probabilities"]["yes"] for answer in answers]
    )
    assert rows[0]["explanation"] == "For: calls is 3."
    assert api.get(f"/v1/datasets/{dataset['name']}")["id"] == dataset["id"]

    page.get_by_label("Keep the file's own columns").uncheck()
    expect(preview).to_have_count(0)
    press(page, "Score it again")
    expect(preview.locator("th")).to_have_text(titles[:4])
    assert_clean(page, api)

    api.http.delete(
        page.get_by_role("link", name="Download CSV").get_attribute("href").removesuffix("/download")
    )
    follow(page, "Export")
    expect(card(page, "JSON")).to_be_visible()
    follow(page, "Score a file")
    expect(page.get_by_text("The scored file has been deleted.")).to_be_visible()


def test_evaluate_shows_metrics_and_drift_of_the_readable_rows(page, api, trained):
    later = customers(200, 1, shift=2)
    said = [one["prediction"] for one in api.predict(trained[0], later[["calls", "plan"]].to_dict("records"))]
    visit(page, api, f"models/{trained[0]}/evaluate")
    drop(page, "later.csv", later.to_csv(index=False) + "many,plus,no\n" + "-999,plus,\n" * 12)
    press(page, "Treat −999 as empty")
    expect(field(page, "Also means empty")).to_have_value("-999")
    expect(page.get_by_text("Measured on 212 rows. 1 row could not be read.")).to_be_visible()
    accuracy = page.get_by_label("Metrics").locator("tbody td").nth(1)
    expect(accuracy).to_have_text(f"{round(100 * (later.left == said).mean(), 1):g}%")
    expect(page.get_by_label("Drift").locator("li").first).to_contain_text("callsa large shift")
    expect(page.get_by_label("Drift")).to_contain_text("This counts 12 rows with no “left”")

    visit(page, api, f"models/{trained[0]}/evaluate")
    known = later.assign(calls=[-200, *later.calls[1:]], unread=[-999, *range(199)])
    with page.expect_response(re.compile("/v1/datasets")) as uploaded:
        drop(page, "known.csv", known.to_csv(index=False))
    assert [one["column"] for one in uploaded.value.json()["warnings"]] == ["calls", "unread"]
    expect(page.get_by_text("Measured on 200 rows.")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("kept as a number")
    assert_clean(page, api)


def test_the_query_is_that_of_the_form_and_runs(page, api, trained):
    visit(page, api, f"models/{trained[0]}/export")
    press(page, "Write the query")
    expect(page.locator("pre")).to_contain_text("SELECT")
    field(page, "Database").select_option("duckdb")
    expect(page.locator("pre")).to_have_count(0)
    late = hold(page, "format=sql", lambda: press(page, "Write the query"))
    field(page, "Database").select_option("sqlite")
    late.continue_()
    expect(page.locator("#id-columns option")).to_have_attribute("value", "id")
    field(page, "Id column").fill("id")
    with page.expect_download() as saved:
        press(page, "Download SQL")
    query, database = saved.value.path().read_text(), sqlite3.connect(":memory:")
    assert page.locator("pre").text_content() == query
    TABLE.to_sql("data", database)
    answers = api.predict(trained[0], TABLE.to_dict("records"))
    assert [row[:2] for row in database.execute(query)] == [
        (id, answer["prediction"]) for id, answer in zip(TABLE.id, answers, strict=True)
    ]
    database.close()
    assert_clean(page, api)


def test_what_cannot_work_is_not_offered(page, api):
    table = "note,fee\n" + "small job,1\nlarge job,9\nlarge task,8\n" * 3
    options = {"types": {"note": "text"}, "params": {"l2": 1}, "validation": "none"}
    ref = api.train(table, "fee", "linear_regression", **options)
    assert visit(page, api, f"models/{ref}/export") == {"Report", "JSON"}
    expect(page.get_by_text("SQL and ONNX cannot hold the text column “note”.")).to_be_visible()
    follow(page, "Predict")
    expect(page.locator(".prediction")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("coverage")
    follow(page, "Monitor")
    expect(page.get_by_role("button", name="Retrain")).to_be_visible()
    expect(page.get_by_label("Deploy it if it beats the live version")).to_have_count(0)
    settled(page)
    assert_clean(page, api)


def test_an_alias_is_set_moved_and_removed(page, api, trained):
    def staged():
        aliases = api.get(f"/v1/models/{name}/aliases")["items"]
        return {one["alias"]: one["version"] for one in aliases}

    def point(alias, version):
        field(page, "Alias").fill(alias)
        field(page, "Points at").select_option(str(version))
        press(page, "Set the alias")

    name = imported(api, trained[0], versions=2)
    page.on("dialog", lambda dialog: dialog.accept())
    visit(page, api, f"models/{name}/versions")
    listed = page.get_by_label("Aliases", exact=True).locator("tbody tr")
    point("live", 1)
    expect(page.get_by_role("alert")).to_contain_text("To move live, deploy a version")
    point("staging", 1)
    expect(listed).to_contain_text(["stagingVersion 1"])
    point("staging", 2)
    expect(listed).to_contain_text(["stagingVersion 2"])
    assert staged() == {"live": 2, "staging": 2}
    visit(page, api, f"models/{name}@staging/versions")
    press(page, "Remove")
    expect(page.locator(".heading .badge")).to_have_text(["Version 2", "live"])
    assert staged() == {"live": 2}
    assert_clean(page, api)
