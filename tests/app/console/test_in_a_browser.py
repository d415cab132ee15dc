import csv
import io
import json
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.app.console.visitor import assert_clean, drop, field, follow, press, settled, titles, train, visit
from tests.support.processes import ROOT
from tests.support.service import body_of, unique_name

PENGUINS = ROOT / "examples" / "penguins.csv"
ADMIN = "an admin key; with odd=characters"
ALL_IN_VIEW = """[...document.querySelectorAll(".tabs a, .listing td")]
    .every((one) => one.getBoundingClientRect().right <= innerWidth)"""
on_sqlite = pytest.mark.parametrize("api", ["sqlite"], indirect=True)


@on_sqlite
def test_from_a_dropped_file_to_a_prediction_and_a_rollback(page, api):
    name = unique_name()
    page.goto(api.url)
    drop(page, "penguins.csv", PENGUINS.read_text())
    expect(page.get_by_role("img", name="Histogram from 2700 to 6300")).to_be_visible()
    dataset_page = page.url
    page.get_by_label("Type of year").select_option("category")
    page.get_by_label("Use island").uncheck()
    train(page, "species", name, "auto")

    expect(page.locator(".verdict")).to_contain_text("Much better than guessing.")
    model = api.get(f"/v1/models/{name}")
    assert (model["types"]["year"], "island" in model["features"]) == ("category", False)
    expect(page.locator(".verdict")).to_contain_text(f"guessing “Adelie” would be right {152 / 344:.1%}")
    counts = [str(rows) for actual in model["metrics"]["confusion_matrix"] for rows in actual]
    expect(page.locator(".matrix tbody td")).to_have_text(counts)
    assert {"Methods that were tried", "Would more rows help?", "Where it draws the line"} <= titles(page)

    follow(page, "Predict")
    expect(page.locator(".verdict")).to_have_count(0)
    gentoo = {"bill_length_mm": 48, "bill_depth_mm": 14, "flipper_length_mm": 222, "body_mass_g": 5500}
    for column, value in gentoo.items():
        field(page, column).fill(str(value))
    expect(page.locator(".prediction")).to_have_text("Gentoo")
    expect(page.locator(".bars:not(.shares) li")).to_have_count(len(model["features"]))

    page.goto(dataset_page)
    expect(page.get_by_text(f"Version 1 of {name}")).to_be_visible()
    field(page, "Make it live").select_option("always")
    train(page, "species", name, "naive_bayes")
    expect(page.locator(".heading")).to_contain_text("Version 2")
    follow(page, "Versions")
    press(page, "Roll back to 1")
    expect(page.get_by_role("button", name="Deploy 2")).to_be_visible()
    assert api.get(f"/v1/models/{name}")["version"] == 1

    follow(page, "Score a file")
    drop(page, "new.csv", PENGUINS.read_text())
    with page.expect_download() as scored:
        follow(page, "Download CSV")
    rows = list(csv.DictReader(io.StringIO(scored.value.path().read_text())))
    assert (len(rows), rows[0]["prediction"], rows[0]["island"]) == (344, "Adelie", "Torgersen")

    follow(page, "Export")
    with page.expect_download() as exported:
        press(page, "Download JSON")
    assert json.loads(exported.value.path().read_text()) == api.get(f"/v1/models/{name}/export")
    assert_clean(page, api)


@on_sqlite
def test_html_in_names_and_cells_stays_text(page, api):
    number, category, target = "<img src=x onerror=alert(1)>", "__proto__", "</select><b>y</b>"
    levels = ["<script>alert(1)</script>", 'it\'s "null" $(exit 1) \\']
    labels = ["<marquee>a</marquee>", "<iframe src=x>"]
    table = io.StringIO()
    rows = [[at % 7 + 3 * (at % 2), at % 11, levels[at % 3 % 2], labels[at % 2]] for at in range(60)]
    csv.writer(table).writerows([[number, "a&b #?", category, target], *rows])

    def shows_as_text(*texts):
        settled(page)
        for text in texts:
            expect(page.locator("main")).to_contain_text(text)
        assert page.locator("main :is(img, script, b, marquee, iframe)").count() == 0

    page.goto(api.url)
    drop(page, "<b>bold.csv", table.getvalue())
    shows_as_text("<b>bold", number, target, *levels, *labels)
    train(page, target, unique_name(), "svm")
    expect(page.locator(".dot.support").first).to_be_visible()
    expect(page.locator(".line.margin").first).to_be_attached()
    shows_as_text(number, target, *labels)

    follow(page, "Predict")
    field(page, category).select_option(levels[1])
    field(page, number).fill("12")
    expect(page.locator("pre")).to_contain_text(": 12,")
    expect(page.locator(".prediction")).to_have_text(labels[1])
    shows_as_text(number, category, levels[1])
    for language, program in {"curl": "bash", "Python": sys.executable}.items():
        press(page, language)
        printed = subprocess.check_output([program, "-c", page.locator("pre").inner_text()], text=True)
        assert re.search(f"prediction.: ?.{labels[1]}", printed), language
        assert re.search(r"warnings.: ?\[\]", printed), language
    press(page, "JavaScript")
    with page.expect_response(re.compile("/predict$")) as response:
        page.evaluate(f"async () => {{ {page.locator('pre').inner_text()} }}")
    assert response.value.request.post_data_json["rows"][0][category] == levels[1]
    assert_clean(page, api)


@on_sqlite
def test_numbers_and_words_get_their_own_pictures_and_fit_a_phone(page, api):
    texts = [f"{mood} parcel came on day {at} of the month,{mood}" for at in range(20) for mood in ("a", "b")]
    words = api.train("\n".join(["note,mood", *texts]), "mood", "naive_bayes", types={"note": "text"})
    numbers = api.train(PENGUINS, "body_mass_g", "linear_regression", features=["flipper_length_mm"])
    page.set_viewport_size({"width": 360, "height": 700})

    def fitting(path):
        shown = visit(page, api, path)
        assert page.evaluate(ALL_IN_VIEW), path
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        return shown

    assert "The most telling words" in fitting(f"models/{words}")
    assert {"Predicted against actual", "How far it misses"} <= fitting(f"models/{numbers}")
    # statsmodels gives 49.69 (46.70 to 52.67) for each millimetre.
    page.get_by_text("The fitted numbers").click()
    expect(page.get_by_label("Coefficients").locator("td")).to_have_text(
        ["flipper_length_mm", "49.69", "one unit less", "46.7 to 52.67"]
    )
    for path in ("", "jobs", "keys", f"models/{numbers}/versions", f"models/{numbers}/predict"):
        fitting(path)
    expect(page.get_by_text("in 90% of such cases")).to_be_visible()
    assert_clean(page, api)

    field(page, "flipper_length_mm").fill("long")
    expect(page.get_by_role("alert")).to_contain_text('"long" is not a number')
    expect(field(page, "flipper_length_mm")).to_have_attribute("aria-invalid", "true")


def test_empty_pages_a_bad_file_a_cancel_and_the_first_key(page, serve):
    api = serve("--no-jobs")
    page.goto(api.url)
    expect(page.get_by_text("No models yet.")).to_be_visible()
    drop(page, "empty.csv", "")
    expect(page.get_by_role("alert")).to_have_text(api.send("", "empty.csv").json()["detail"])
    follow(page, "Jobs")
    expect(page.get_by_text("No jobs yet.")).to_be_visible()
    follow(page, "Home")

    drop(page, "ragged.csv", "a,b\n1,2\n3,4,5,6\n7,8\n")
    page.get_by_text("Say how to read this file").press("Enter")
    field(page, "Separator").select_option("tab")
    press(page, "Read it again")
    expect(page.locator(".heading")).to_contain_text("1 column")

    follow(page, "Home")
    drop(page, "pairs.csv", "a,b\nc,d\ne,f\n")
    page.get_by_text("Was the file read wrongly?").click()
    field(page, "First row").select_option("false")
    press(page, "Read it again, as a new dataset")
    expect(page.locator(".column h3")).to_have_text(["column_1", "column_2"])

    follow(page, "Home")
    press(page, "Try the penguins sample")
    train(page, "species", "waiting", "auto")
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    press(page, "Cancel")
    expect(page.get_by_text("The job was cancelled.")).to_be_visible()
    expect(field(page, "Model name")).to_have_value("waiting")
    expect(page.locator("main :focus")).to_contain_text("The job was cancelled.")
    assert [job["status"] for job in api.get("/v1/jobs")["items"]] == ["cancelled"]
    press(page, "Train")
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    follow(page, "Jobs")
    expect(page.locator(".badge")).to_have_text(["queued", "cancelled"])
    page.get_by_role("link", name="Training waiting").first.press("Enter")
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()

    for nowhere in ("models/gone", "datasets/%zz", "elsewhere"):
        visit(page, api, nowhere)
        expect(page.locator("h1")).to_have_text("Nothing is here")

    follow(page, "Keys")
    field(page, "Who it is for").fill("me")
    press(page, "Make key")
    expect(page.get_by_role("button", name="Revoke")).to_be_visible()
    assert api.http.get("/v1/keys").status_code == 401
    assert body_of(api.client(page.locator("pre").inner_text()).get("/v1/keys"))["items"][0]["name"] == "me"
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Revoke")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_signing_in_under_a_prefix_opens_the_console_and_a_models_own_page(page, serve):
    api = serve(api_key=ADMIN, url_prefix="/ml")
    api.train(PENGUINS, "species", "naive_bayes", name="birds")
    page.goto(f"{api.url}/ml#/models/birds/predict")
    field(page, "Key").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    page.errors.clear()
    field(page, "Key").fill(ADMIN)
    press(page, "Sign in")
    expect(page.locator(".prediction")).to_be_visible()
    expect(page.locator("pre")).to_contain_text(f"{api.url}/ml/v1/models/birds/predict")
    assert page.evaluate("document.cookie + localStorage.length + sessionStorage.length") == "00"
    assert "odd" not in page.content() + "".join(page.requested)

    follow(page, "This model's own API page")
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response(re.compile("/predict$")) as response:
        page.get_by_role("button", name="Execute").click()
    assert response.value.json()["model"] == "birds"
    assert all(url.startswith((f"{api.url}/ml", "data:")) for url in page.requested)

    page.goto(f"{api.url}/ml/")
    settled(page)
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.context.cookies() == []
    assert page.errors == []
