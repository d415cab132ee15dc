"""The report, read as a browser reads it."""

import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx

from tests.support.loans import COSTS, POINTS, loans, policies
from tests.support.service import body_of, unique_name

pytestmark = pytest.mark.parametrize("api", ["sqlite"], indirect=True)
HOSTILE = '</style><script>alert("x")</script>'


class Page(HTMLParser):
    def __init__(self, api, ref):
        super().__init__()
        self.tags, self.attributes, self.rows, self.text, self.cell = set(), set(), [], "", False
        response = api.http.get(f"/v1/models/{ref}/report")
        assert response.status_code == 200, response.text + api.log()[-2000:]
        assert response.headers["content-security-policy"].startswith("default-src 'none'")
        self.feed(response.text)
        assert not self.tags & {"script", "img", "link", "iframe"}
        assert not self.attributes & {"src", "href"}

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()
        self.cell = tag in ("td", "th")
        if tag == "tr":
            self.rows.append([])
        if self.cell:
            self.rows[-1].append("")

    def handle_data(self, data):
        self.text += f"{data} "
        if self.cell:
            self.rows[-1][-1] += data

    def row(self, name):
        return [row for row in self.rows if row[0] == name][-1][1:]


def numbers(*cells):
    return [float(own) for own in re.findall(r"-?[\d.]+", " ".join(cells).replace("−", "-").replace(",", ""))]


def test_a_tariff_has_statsmodels_relativities_and_needs_no_dataset(api):
    frame, dataset = policies(), api.upload(policies())
    ref = api.train(dataset, "claims", "glm", exposure="years", reference={"zone": "town"})
    api.http.delete(f"/v1/datasets/{dataset['id']}").raise_for_status()
    page = Page(api, ref)
    x = sm.add_constant(
        frame[["age", "power"]].join(pd.get_dummies(frame.zone, dtype=float)[["city", "rural"]])
    )
    peer = sm.GLM(frame.claims, x, sm.families.Poisson(), exposure=frame.years).fit()
    against, coefficient, error, _, relativity, interval, _ = page.row("zone=city")
    assert against == "zone=town"
    assert numbers(coefficient, error) == approx([peer.params.city, peer.bse.city], rel=5e-3)
    assert numbers(relativity, interval) == approx(
        np.exp([peer.params.city, *peer.conf_int().loc["city"]]), rel=1e-3
    )
    metrics = api.get(f"/v1/models/{ref}")["metrics"]
    assert numbers(*page.row("Mean deviance")[:2]) == approx(
        [metrics["deviance"], metrics["baseline"]["deviance"]], rel=1e-3
    )
    assert "Cross-validation on 5 folds" in page.text


def test_a_scorecard_has_its_card_and_cut_off_and_text_stays_text(api):
    frame = loans().rename(columns={"debt": HOSTILE}).replace({"yes": f"y{HOSTILE}"})
    params = {"shape": "steps", "pairs": [["income", "branch"]], "monotone": {HOSTILE: "increasing"}}
    ref = api.train(frame, "bad", "additive", params=params, points=POINTS, threshold=COSTS, note=HOSTILE)
    page, version = Page(api, ref), api.get(f"/v1/models/{ref}")
    for text in (
        f"{HOSTILE}, constrained to be increasing",
        "<b>east</b>",
        f"at least {version['threshold']}.",
    ):
        assert text in page.text
    assert numbers(page.row("Gini")[0]) == approx([version["metrics"]["gini"]], rel=1e-3)
    card = api.http.get(f"/v1/models/{ref}/export?format=scorecard").text
    (points,) = (row[1] for row in page.rows if row[0] == "rent" and len(row) == 2)
    assert f"home,rent,{numbers(points)[0]:.0f}\n" in card


@pytest.fixture(scope="module")
def mixed(api):
    frame = loans(150)
    return api.upload(
        frame.assign(
            band=pd.qcut(frame.debt, 3, labels=["low", "mid", "high"]),
            day=pd.date_range("2024-01-01", periods=150, freq="3D"),
            remark=[f"paid {word} in month {at}" for at, word in enumerate(frame.bad)],
        ),
        types="remark:text",
    )


@pytest.mark.parametrize(
    ("target", "algorithm", "fields", "expected"),
    [
        ("debt", "linear_regression", {}, "Standard errors assume independent rows"),
        ("debt", "linear_regression", {"params": {"l1": 0.1}, "validation": "none"}, "A penalty shrinks"),
        ("debt", "additive", {"features": ["income", "day", "remark"]}, "day (weekday)"),
        ("band", "additive", {"params": {"pairs": [["income", "home"]]}}, "income and home, for “low”"),
        ("band", "logistic_regression", {"params": {"l2": 0}}, "“low” against “high”"),
        ("bad", "naive_bayes", {"features": ["remark", "income"]}, "(sd "),
        ("band", "naive_bayes", {"features": ["remark"]}, "weightiest of"),
        ("bad", "gda", {"params": {"covariance": "per_class", "shrinkage": 0.1}}, "no single coefficient"),
        ("bad", "perceptron", {"validation": "none"}, "the margin in favour of “yes”"),
        ("bad", "svm", {"params": {"kernel": "rbf"}, "points": POINTS}, "A kernel model"),
        ("bad", "rate", {"features": ["home"], "points": POINTS}, "95% credible interval"),
        ("band", "rate", {"features": []}, "All rows"),
        ("bad", "auto", {"features": ["home"]}, "Candidates that were compared"),
    ],
)
def test_every_algorithm_has_one(api, mixed, target, algorithm, fields, expected):
    request = {"features": ["income", "home"], "validation": {"folds": 2}} | fields
    page = Page(api, api.train(mixed, target, algorithm, **request))
    assert expected in page.text
    assert not re.search(r"\b(nan|None\b.*None|False(?! (posi|nega)tive))\b", page.text)


def test_learned_and_imported_versions_say_whose_metrics_they_show(api, mixed):
    ref = api.train(mixed, "bad", "naive_bayes", features=["home"])
    body_of(api.http.post(f"/v1/models/{ref}/learn", json={"rows": [{"home": "own", "bad": "no"}]}))
    assert "those of version 1" in Page(api, ref.replace("@1", "@2")).text
    export, name = api.get(f"/v1/models/{ref}/export"), unique_name()
    export["model"]["assessment"]["metrics"]["confusion_matrix"] = [[HOSTILE]]
    body_of(api.http.post(f"/v1/models/{name}/import", content=json.dumps(export)), 201)
    assert "This version is not validated." in Page(api, name).text
