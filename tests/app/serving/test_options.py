"""`top`, `abstain_below` and `on_error`, and the limit on an answer that is mostly warnings."""

import json

import pytest

from app.errors import Problem
from app.serving.answering import parse, respond
from app.serving.served import Served
from app.settings import MEGABYTE, Settings
from tests.models.training.tables import overlapping
from tests.models.training.tables import trained as fitted
from tests.support.lines import post
from tests.support.service import problem_of

on_sqlite = pytest.mark.parametrize("api", ["sqlite"], indirect=True)


@on_sqlite
def test_top_and_abstaining_only_hide_parts_of_the_plain_answer(api, penguins, plane, birds):
    rows = [*birds, {"bill_length_mm": 45}]
    plain, shown = api.predict(penguins, rows), api.predict(penguins, rows, top=2, abstain_below=0.9)
    assert {one["prediction"] is None for one in shown} == {True, False}
    for whole, part in zip(plain, shown, strict=True):
        likeliest = sorted(whole["probabilities"].items(), key=lambda pair: -pair[1])[:2]
        assert list(part["probabilities"]) == [label for label, _ in likeliest]
        assert part["probabilities"] == pytest.approx(dict(likeliest))
        is_unsure = likeliest[0][1] < 0.9
        assert part["prediction"] == (None if is_unsure else whole["prediction"])
        assert ("unsure" in [warning["code"] for warning in part["warnings"]]) == is_unsure
    assert len(api.predict(penguins, rows, top=99)[0]["probabilities"]) == 3
    for option in ({"top": 1}, {"abstain_below": 0.5}):
        assert problem_of(post(api, plane, "predict", rows=[{}], **option), 422)["code"] == "needs_classes"
    problem_of(post(api, penguins, "predict", rows=[{}], top=0), 422)


@on_sqlite
def test_a_bad_row_gets_the_error_that_would_have_refused_the_request(api, plane):
    good = {"price": 1, "quantity": 2}
    bad = [{"price": "dear"}, {"prise": 1}, {"prise": 2}, {"colour": 1}, 7, {"price": 1e308}, {"price": [1]}]
    rows = [*bad, *[good] * 2100, bad[5]]
    answers = api.predict(plane, rows, on_error="row", explain=True, ids=[f"e{n}" for n in range(len(rows))])
    assert [one["prediction"] for one in answers[7:-1]] == pytest.approx([12] * 2100)
    for place in (*range(7), 2107):
        refusal = problem_of(post(api, plane, "predict", rows=[*[good] * place, rows[place]]), 422)
        assert answers[place] == {"prediction": None, "warnings": [], "error": refusal["detail"]}
    kept = [api.http.get(f"/v1/models/{plane}/records/e{n}").status_code for n in (0, 7, 2106, 2107)]
    assert kept == [404, 200, 200, 404]
    compact = api.predict(plane, [[1], {}, [1, "x"], [1, 2]], columns=[*good], on_error="row")
    assert ["error" in one for one in compact] == [True, True, True, False]


def test_an_answer_that_its_warnings_make_too_large_is_refused_before_it_is_made():
    model = fitted(overlapping(), "y", "gda", features=[*"abc"], validation="none")
    served, settings = Served("m", 1, model), Settings(max_answer_mb=20_000 / MEGABYTE)

    def size_of(row):
        body = json.dumps({"rows": [row] * 100}).encode()
        return len(respond(served, parse(served, body, settings), settings))

    assert size_of(dict.fromkeys("abc", 0.5)) < 20_000
    for row in ({}, dict.fromkeys("abc", 1e9)):
        with pytest.raises(Problem, match="PLAINFIT_MAX_ANSWER_MB"):
            size_of(row)
