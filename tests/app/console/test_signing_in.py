import pytest
from playwright.sync_api import expect

from app.exchange.schemas import EXAMPLE_EXPORT
from tests.app.console.visitor import field, press
from tests.support.service import Service, bearer, body_of, problem_of

ADMIN = "an-admin-key-for-these-tests"


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("keyed"), "--no-jobs", api_key=ADMIN).start()
    yield service
    service.kill()


def signed_in(service, key):
    browser = service.client()
    assert browser.post("/console/session", headers=bearer(key)).status_code == 204
    return browser


def test_both_pages_and_their_files_forbid_inline_code(keyed):
    stranger = keyed.client()
    answers = [stranger.get("/"), keyed.http.get("/"), stranger.get("/console/assets/sign-in.js")]
    assert ["<h1>Sign in" in answer.text for answer in answers] == [True, False, False]
    for answer in answers:
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self';")
        assert "unsafe" not in policy
    assert stranger.get("/console/assets/%2e%2e/routes.py").status_code == 404


@pytest.mark.parametrize(("scheme", "secure"), [("http", False), ("https", True)])
def test_the_cookie_is_hidden_from_scripts_and_other_sites(keyed, scheme, secure):
    answer = keyed.client(ADMIN).post("/console/session", headers={"Origin": f"{scheme}://localhost"})
    attributes = set(answer.headers["set-cookie"].split("; ")[1:])
    assert attributes == {"HttpOnly", "Path=/", "SameSite=strict", *["Secure"] * secure}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 404),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 404),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        (bearer("a-wrong-key"), 401),
        ({"Cookie": "plainfit_key=not-hex"}, 401),
    ],
)
def test_a_cookie_writes_only_from_the_services_own_pages(keyed, headers, status):
    browser = signed_in(keyed, ADMIN)
    assert browser.post("/v1/jobs/none/cancel", headers=headers).status_code == status


def test_a_sign_in_has_its_keys_scope_and_ends_with_it(keyed):
    made = body_of(keyed.http.post("/v1/keys", json={"name": "analyst", "scope": "train"}), 201)
    browser = signed_in(keyed, made["key"])
    assert browser.get("/v1/models").status_code == 200
    assert problem_of(browser.get("/v1/keys"), 403)["code"] == "scope_too_narrow"
    keyed.http.delete(f"/v1/keys/{made['id']}")
    assert problem_of(browser.get("/v1/models"), 401)["code"] == "invalid_key"
    assert "<h1>Sign in" in browser.get("/").text


def test_signing_out_clears_every_tab_and_what_it_kept(page, keyed):
    def sign_in(tab):
        field(tab, "Key").fill(ADMIN)
        press(tab, "Sign in")

    body_of(keyed.http.post("/v1/models/birds/import", json=EXAMPLE_EXPORT), 201)
    page.goto(f"{keyed.url}/#/models/birds/predict")
    sign_in(page)
    field(page, "body_mass_g").fill("1234")
    other = page.context.new_page()
    other.set_viewport_size({"width": 320, "height": 640})
    other.goto(keyed.url)
    expect(other.get_by_role("button", name="Sign out")).to_be_in_viewport(ratio=1)
    menu = other.locator(".top nav > *").all()
    assert len({item.bounding_box()["height"] for item in menu}) == 1
    assert menu[0].bounding_box()["height"] < 45  # One line.
    press(other, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    sign_in(page)
    expect(field(page, "body_mass_g")).not_to_have_value("1234")


def test_without_keys_the_page_refuses_a_foreign_host(api):
    assert problem_of(api.http.get("/", headers={"Host": "elsewhere.example"}), 403)["code"] == "foreign_host"
