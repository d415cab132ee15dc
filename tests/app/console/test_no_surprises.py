"""From a file to a job: nothing is replaced, forgotten or kept unawares, and each remedy is a button."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.app.console.visitor import assert_clean, card, drop, field, follow, press, settled, train, visit
from tests.support.service import body_of, unique_name

on_sqlite = pytest.mark.parametrize("api", ["sqlite"], indirect=True)
ROWS = np.arange(120)
NOISE = np.random.default_rng(0).normal(size=(2, len(ROWS))).round(2)
SHOPS = pd.DataFrame(
    {
        "customer_id": [f"c-{row}" for row in ROWS],
        "size": NOISE[0] + 2 * (ROWS % 2),
        "luck": NOISE[1],
        "zip": 8000 + ROWS % 3,
        "shop": [f"s{row % 7}" for row in ROWS],
        "visits": 1 + ROWS % 5 / 10,
        "left": np.where(ROWS % 2, "yes", "no"),
    }
)


def use(page, column):
    return page.get_by_label(f"Use {column}", exact=True)


def sent_on(page, label):
    with page.expect_request(re.compile("/train$")) as sent:
        press(page, label)
    return sent.value.post_data_json


def confirmation(page, button):
    """What it asks first. The answer is no."""
    with page.expect_event("dialog") as asked:
        page.once("dialog", lambda dialog: dialog.dismiss())
        button.click()
    return asked.value.message


@pytest.fixture(scope="module")
def shops(api):
    return api.upload(SHOPS, f"{unique_name()}.csv")


@on_sqlite
def test_a_worse_version_does_not_replace_the_live_one_and_choices_are_kept(page, api, shops):
    name = f"{shops['name']}-left"
    api.train(shops, "left", "naive_bayes", name=name)
    copy = api.upload(SHOPS, f"{shops['name']}.csv")
    visit(page, api, f"datasets/{copy['id']}")
    expect(page.get_by_text("You seem to have uploaded this before")).to_be_visible()
    expect(use(page, "customer_id")).not_to_be_checked()
    use(page, "size").uncheck()
    page.get_by_label("Type of zip").select_option("category")
    field(page, "Column to predict").select_option("left")
    field(page, "Method").select_option("naive_bayes")
    page.get_by_text("More options").click()
    page.get_by_label("Show whether more rows would help").uncheck()
    accuracy = api.get(f"/v1/models/{name}")["metrics"]["accuracy"]
    expect(card(page, "Train a model")).to_contain_text(
        f"Version 1 of {name} is live, and predicts left (accuracy {round(100 * accuracy, 1):g}%). "
        "The new version replaces it only if it does better."
    )
    press(page, "Train")
    expect(page.get_by_text("Version 2 is not deployed.")).to_be_visible()
    assert api.get(f"/v1/models/{name}")["version"] == 1

    promote = field(page, "Make it live")
    promote.select_option("always")
    field(page, "Model name").fill("another")
    field(page, "Model name").fill(name)
    expect(promote).to_have_value("if_better")
    promote.select_option("always")
    field(page, "Column to predict").select_option("shop")
    expect(card(page, "Train a model")).to_contain_text("every caller then gets shop in place of left")
    field(page, "Column to predict").select_option("left")

    follow(page, "Jobs")
    expect(page.locator("h1")).to_have_text("Jobs")
    page.go_back()
    expect(promote).to_have_value("if_better")
    page.reload()
    expect(use(page, "size")).not_to_be_checked()
    expect(page.get_by_label("Type of zip")).to_have_value("category")
    expect(field(page, "Method")).to_have_value("naive_bayes")
    use(page, "customer_id").check()
    assert sent_on(page, "Train")["features"] == ["customer_id", "luck", "zip", "shop", "visits"]
    assert_clean(page, api)


@on_sqlite
def test_a_versions_settings_fill_the_form_and_train_the_same_request(page, api, shops):
    request = {
        "params": {"kernel": "polynomial", "degree": 2, "coef0": 0.5, "C": 3},
        "exclude": ["luck"],
        "types": {"zip": "category"},
        "weight": "visits",
        "validation": {"group": "shop", "folds": 2},
        "threshold": 0.4,
        "positive": "no",
        "seed": 7,
    }
    ref = api.train(shops, "left", "svm", **request)
    visit(page, api, f"datasets/{shops['id']}")
    follow(page, ref)
    shown = {"Method": "svm", "Degree": "2", "Cost of a mistake (C)": "3", "Weight of each row": "visits"}
    for label, value in (shown | {"Groups are in": "shop", "Model name": ref.partition("@")[0]}).items():
        expect(field(page, label)).to_have_value(value)
    expect(page.locator(".column .badge:visible")).to_have_text(["Group", "Weight", "To predict"])
    field(page, "Make it live").select_option("always")
    sent = sent_on(page, "Train")
    assert {name: sent[name] for name in request} == request | {"exclude": ["customer_id", "luck"]}
    expect(page.locator(".heading")).to_contain_text("Version 2")
    assert api.get(f"/v1/models/{ref[:-1]}2")["metrics"] == api.get(f"/v1/models/{ref}")["metrics"]
    assert_clean(page, api)


@on_sqlite
def test_a_refusal_speaks_of_the_form_and_its_button_trains(page, api, shops):
    page.set_viewport_size({"width": 320, "height": 600})
    visit(page, api, f"datasets/{shops['id']}")
    field(page, "Column to predict").select_option("left")
    field(page, "Method").select_option("svm")
    field(page, "Cost of a mistake (C)").fill("-1")
    page.get_by_label("Type of visits").scroll_into_view_if_needed()
    expect(page.get_by_role("button", name="Train", exact=True)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    press(page, "Train")
    expect(page.get_by_role("alert")).to_contain_text("Cost of a mistake (C): Input should be greater than")
    expect(page.get_by_role("alert")).to_be_in_viewport()

    field(page, "Margin").select_option("hard")
    use(page, "size").uncheck()
    page.get_by_text("More options").click()
    field(page, "To test it, hold out").select_option("order_by")
    field(page, "Time is in").select_option("luck")
    page.get_by_label("Show whether more rows would help").uncheck()
    train(page, "left", name := unique_name(), "svm")
    expect(page.get_by_role("alert")).to_contain_text("A soft margin lets some rows fall on the wrong side.")
    press(page, "Allow mistakes")
    expect(page.locator("h1")).to_have_text(name)
    version = api.get(f"/v1/models/{name}")
    assert (version["params"]["margin"], version["validation"]["order_by"]) == ("soft", "luck")
    assert "size" not in version["features"]


@on_sqlite
def test_a_leak_is_left_out_from_the_overview(page, api):
    visit(page, api, f"datasets/{api.upload(SHOPS.assign(told=ROWS % 2))['id']}")
    page.get_by_text("More options").click()
    field(page, "To test it, hold out").select_option("none")
    train(page, "left", name := unique_name(), "naive_bayes")
    follow(page, "Leave out told")
    expect(use(page, "told")).not_to_be_checked()
    expect(card(page, "Train a model")).to_contain_text("a leak in told")
    page.locator("details", has_text="More options").evaluate("(one) => (one.open = true)")
    field(page, "To test it, hold out").select_option(index=0)
    press(page, "Train")
    expect(page.get_by_role("status").filter(has_text="not deployed")).to_contain_text(
        re.compile(r"worse than version 1\. Log loss, where lower is better, is 0\.\d+ against .* kept back")
    )
    expect(page.locator(".caution")).to_contain_text("a leak in told, which this one leaves out")
    with page.expect_request(re.compile("/aliases/live$")) as moved:
        press(page, "Deploy anyway")
    assert moved.value.post_data_json == {"version": 2, "if_version": 1}
    expect(page.locator(".heading")).to_contain_text("Version 2")
    assert api.get(f"/v1/models/{name}")["features"] == ["size", "luck", "zip", "shop", "visits"]
    assert_clean(page, api)


@on_sqlite
def test_reading_options_are_buttons_and_add_up(page, api):
    levels = 100 + np.arange(60) % 17
    table = pd.DataFrame(
        {name: np.where(np.arange(60) % 9 == at, -200, levels) for at, name in enumerate("абв")}
    )
    page.goto(api.url)
    drop(page, "воздух.csv", table.to_csv(index=False))
    expect(page.get_by_label("Warnings").locator("li")).to_have_count(1)
    expect(page.get_by_label("Warnings")).to_contain_text("The same for б, в")
    assert "=" not in page.get_by_label("Warnings").text_content()
    names = set()
    for target in "аб":
        field(page, "Column to predict").select_option(target)
        names.add(field(page, "Model name").input_value())
    assert len(names) == 2
    assert all(re.fullmatch(r"model-\w+", name, re.ASCII) for name in names)

    def read_again(label, value, now):
        page.get_by_text("Was the file read wrongly?").click()
        field(page, label).fill(value)
        press(page, "Read it again, as a new dataset")
        expect(page.locator(".heading")).to_contain_text(f"Read again, and told to {now}.")
        return api.get("/v1/datasets/воздух")["columns"][0]

    press(page, "Treat −200 as empty")
    expect(page.locator(".heading")).to_contain_text("told to treat −200 as empty")
    page.reload()
    expect(field(page, "Also means empty")).to_have_value("-200")
    first = read_again("Types", "а:category", "treat −200 as empty and read а as categories")
    assert (first["type"], first["missing"]) == ("category", 7)
    first = read_again("Types", "", "treat −200 as empty")
    assert (first["type"], first["missing"]) == ("number", 7)
    expect(page.get_by_text("3 other datasets of this name")).to_be_visible()
    assert_clean(page, api)

    follow(page, "Home")
    drop(page, "marks.csv", "x;y\n1,5;a\n2,5;b\n3.5;c\n4.5;d\n")
    press(page, "Take the comma as the decimal mark")
    expect(page.get_by_role("cell", name="2.5")).to_be_visible()


@on_sqlite
def test_no_upload_is_kept_or_lost_unawares(page, api):
    # The whole file has gone, and the answer is held back until `answer` is called.
    page.add_init_script(
        """const own = Object.getOwnPropertyDescriptor(XMLHttpRequestEventTarget.prototype, "onload");
        Object.defineProperty(XMLHttpRequest.prototype, "onload", {
            set(handle) { own.set.call(this, () => (window.answer = () => handle(delete window.answer))); },
        });"""
    )

    def answer():
        page.wait_for_function("() => window.answer")
        page.evaluate("() => window.answer()")

    def kept(name):
        return len(api.get("/v1/datasets", name=name)["items"])

    visit(page, api, "")
    drop(page, f"{(name := unique_name())}.csv", "a,b\n1,2\n", copies=2)
    expect(page.get_by_role("alert")).to_contain_text("2 files were dropped, and none was taken.")
    drop(page, f"{name}.csv", "a,b\n1,2\n")
    page.wait_for_function("() => window.answer")
    assert kept(name) == 1
    press(page, "Cancel")
    expect(page.get_by_text("The upload was cancelled")).to_be_visible()
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        answer()
    assert kept(name) == 0

    drop(page, f"{name}.csv", "a,b\n1,2\n")
    follow(page, "Jobs")
    expect(page.get_by_label("Uploads")).to_contain_text(f"Reading {name}.csv")
    answer()
    expect(page.get_by_label("Uploads")).to_contain_text(f"{name}.csv is uploaded.")
    expect(page.locator("h1")).to_have_text("Jobs")
    follow(page, f"{name}.csv")
    expect(page.locator("h1")).to_have_text(name)
    assert_clean(page, api)


def test_deleting_and_revoking_say_what_is_at_stake(page, serve):
    working = serve()
    dataset = working.upload(SHOPS.join(pd.DataFrame({f"x{at}": ROWS % 4 for at in range(55)})))
    working.train(dataset, "left", "naive_bayes", name="done", validation="none")
    rows = working.get(f"/v1/datasets/{dataset['id']}/rows", limit=1)["items"]
    body_of(working.http.post("/v1/models/done/learn", json={"rows": rows}))
    body_of(working.http.put("/v1/models/done/aliases/live", json={"version": 1}))
    working.kill()
    api = serve("--no-jobs")
    body_of(api.submit(dataset, "left", "naive_bayes", name="waiting", wait=0), 202)
    body_of(api.submit(SHOPS, "left", "naive_bayes", name="unrelated", wait=0), 202)
    visit(page, api, f"datasets/{dataset['id']}")
    asked = confirmation(page, page.get_by_role("button", name="Delete", exact=True))
    assert "trained on it: done@1 (live), done@2." in asked
    assert "may fail: Training waiting." in asked
    press(page, "Show more columns")
    expect(page.locator(":focus h3")).to_have_text("x53")

    follow(page, "Keys")
    field(page, "Who it is for").fill("me")
    press(page, "Make key")
    expect(page.get_by_text("Yours", exact=True)).to_be_visible()
    admin = api.client(page.locator("pre").inner_text())
    for _ in range(20):
        body_of(admin.post("/v1/keys", json={"name": "W" * 200, "scope": "read"}), 201)
    page.reload()
    settled(page)
    revoke = page.get_by_role("button", name="Revoke")
    for width in (320, 768, 1280):
        page.set_viewport_size({"width": width, "height": 700})
        assert revoke.first.evaluate("(one) => one.getBoundingClientRect().right") <= width
    assert not re.search("signed in|last admin", confirmation(page, revoke.first))
    press(page, "Show more")
    expect(page.locator("tr:focus")).to_contain_text("me Yours")
    assert re.search("(?s)signed in with this key.*the last admin key", confirmation(page, revoke.last))

    field(page, "Who it is for").fill("shop")
    field(page, "Only these models, with commas").fill("no/such")
    press(page, "Make key")
    expect(page.get_by_role("alert")).to_have_text(
        "Only these models, with commas holds a character that it may not, or too many or too few."
    )
